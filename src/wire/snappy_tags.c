/*
 * After the size come tags, whose low two bits say what each is:
 *
 *     0  a literal of (tag >> 2) + 1 bytes; from 60 on, that number follows in 1 to 4 bytes
 *     1  a copy of 4 to 11 bytes, with 11 bits of distance
 *     2  a copy of 1 to 64 bytes, with 16 bits of distance; 3 has 32, but no compressor uses it
 *
 * Each tag waits for the one before, and no branch between their kinds can be predicted. So the
 * step from every byte, as if it were a tag, is worked out in vectors first, and the walk has none.
 */
#include "wire/snappy_tags.h"

#include "wire/cursor.h"

enum { WINDOW = 4096, OPERAND_SIZE = 2, LONG_LITERAL = 60 << 2, LOST_PAGE = 4096 };

typedef struct {
    uint16_t operand_mask, high_distance;
    uint8_t length;
} tag_meaning;

/* A literal counts as a copy from a distance of 1, so that every tag gets the same test. */
#define MEANING(tag)                                                                               \
    {                                                                                              \
        (tag) % 4 == 0   ? 0                                                                       \
        : (tag) % 4 == 1 ? 0xff                                                                    \
                         : 0xffff,                                                                 \
            (tag) % 4 == 1 ? (tag) >> 5 << 8 : (tag) % 4 == 0,                                     \
            (tag) % 4 == 1 ? 4 + ((tag) >> 2 & 7) : ((tag) >> 2) + 1                               \
    }
#define MEANINGS_4(first)                                                                          \
    MEANING(first), MEANING((first) + 1), MEANING((first) + 2), MEANING((first) + 3)
#define MEANINGS_16(first)                                                                         \
    MEANINGS_4(first), MEANINGS_4((first) + 4), MEANINGS_4((first) + 8), MEANINGS_4((first) + 12)
#define MEANINGS_64(first)                                                                         \
    MEANINGS_16(first), MEANINGS_16((first) + 16), MEANINGS_16((first) + 32),                      \
        MEANINGS_16((first) + 48)

static const tag_meaning meanings[256] = {MEANINGS_64(0), MEANINGS_64(64), MEANINGS_64(128),
                                          MEANINGS_64(192)};

/* 0 for the rare tags. */
static uint8_t step_of(uint8_t tag)
{
    uint8_t kind = tag & 3;
    uint8_t literal = tag < LONG_LITERAL ? (uint8_t)((tag >> 2) + 2) : 0;
    return kind ? (uint8_t)((kind + 1) & 3) : literal;
}

/* Walks the tags that begin in the first bytes of `rest`. Returns the bytes passed, or 0. */
static size_t walk_window(ckpt_bytes rest, uint64_t *output_size)
{
    uint8_t bytes[WINDOW + OPERAND_SIZE], steps[WINDOW];
    size_t copied = ckpt_min(rest.size, sizeof bytes), end = ckpt_min(rest.size, WINDOW), at = 0;
    memcpy(bytes, rest.data, copied);
    memset(bytes + copied, 0, sizeof bytes - copied);
    for (size_t i = 0; i < WINDOW; i++)
        steps[i] = step_of(bytes[i]);
    uint64_t made = *output_size;
    while (at < end) {
        uint8_t tag = bytes[at];
        uint64_t operand = ckpt_load_u16le(bytes + at + 1);
        if (__builtin_expect(steps[at] == 0, 0)) {
            size_t width = (size_t)(tag - LONG_LITERAL) / 4 + 1;
            uint64_t length = (width == 1 ? operand & 0xff : operand) + 1;
            if (tag % 4 || width > OPERAND_SIZE || length >= LOST_PAGE)
                return 0;
            made += length;
            at += 1 + width + length;
            continue;
        }
        const tag_meaning *meaning = &meanings[tag];
        uint64_t distance = (operand & meaning->operand_mask) | meaning->high_distance;
        if (__builtin_expect(distance - 1 >= made, 0) && tag % 4)
            return 0;
        made += meaning->length;
        at += steps[at];
    }
    *output_size = made;
    return at;
}

bool ckpt_snappy_is_sound_and_dense(ckpt_bytes block, uint64_t size)
{
    enum { LONGEST_SIZE = 4 };
    ckpt_cursor cursor = ckpt_cursor_over(block, 0, &(ckpt_fault){0});
    uint64_t declared, made = 0;
    if (!ckpt_cursor_varint(&cursor, &declared) || declared != size || cursor.offset > LONGEST_SIZE)
        return false;
    while (ckpt_cursor_left(&cursor)) {
        size_t passed = walk_window(ckpt_cursor_available(&cursor), &made);
        if (passed == 0 || !ckpt_cursor_skip(&cursor, passed))
            return false;
    }
    return made == size;
}
