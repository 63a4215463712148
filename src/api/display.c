/* Text for people, for programs that show a report in their own way. */
#include "base/text.h"
#include "ckptcheck.h"
#include "store/remote/remote.h"

/* The size of the character that `text` starts with, or 0 if it must not be shown as it is. */
static size_t harmless_size(ckpt_bytes text)
{
    size_t size = ckpt_utf8_character(text);
    const uint8_t *at = text.data;
    if (size == 1)
        return at[0] >= ' ' && at[0] != 0x7f;
    if (size == 2)
        return at[0] == 0xc2 && at[1] < 0xa0 ? 0 : size;
    unsigned point = size == 3 ? (at[0] & 0xfU) << 12 | (at[1] & 0x3fU) << 6 | (at[2] & 0x3fU) : 0;
    bool reorders = point == 0x200e || point == 0x200f || (point >= 0x2028 && point <= 0x202e) ||
                    (point >= 0x2066 && point <= 0x2069);
    return reorders ? 0 : size;
}

bool ckpt_write_escaped(const char *text, ckpt_writer *write, void *context)
{
    for (ckpt_bytes rest = ckpt_bytes_of(text); rest.size;) {
        size_t plain = 0;
        for (size_t step = 1; step; plain += step)
            step = harmless_size(ckpt_bytes_after(rest, plain));
        char escape[8];
        (void)snprintf(escape, sizeof escape, "\\x%02x", rest.data[0]);
        if (!write(context, plain ? (const char *)rest.data : escape, plain ? plain : 4))
            return false;
        rest = ckpt_bytes_after(rest, ckpt_max(plain, 1));
    }
    return true;
}

static const char *spell(ckpt_phrase phrase, char text[CKPT_SPELLING_SIZE])
{
    (void)snprintf(text, CKPT_SPELLING_SIZE, "%.*s", CKPT_SPELLING_SIZE - 1, phrase.text);
    return text;
}

const char *ckpt_spell_size(uint64_t size, char text[CKPT_SPELLING_SIZE])
{
    return spell(ckpt_size_text(size), text);
}

const char *ckpt_spell_count(uint64_t count, char text[CKPT_SPELLING_SIZE])
{
    return spell(ckpt_count_text(count, ""), text);
}

const char *ckpt_phase_name(ckpt_phase phase)
{
    static const char *const names[] = {
        [CKPT_PHASE_LISTING] = "listing",
        [CKPT_PHASE_HEADERS] = "reading headers",
        [CKPT_PHASE_CHECKING] = "checking",
        [CKPT_PHASE_EARLIER_SAVE] = "reading an earlier save",
        [CKPT_PHASE_PARITY] = "writing parity",
        [CKPT_PHASE_COMPARING] = "comparing",
        [CKPT_PHASE_UPLOADING] = "uploading",
        [CKPT_PHASE_DOWNLOADING] = "fetching",
    };
    return (size_t)phase < CKPT_COUNT(names) ? names[phase] : NULL;
}

const char *ckpt_spell_target(const char *target, char text[CKPT_TARGET_SIZE])
{
    ckpt_arena arena;
    ckpt_arena_init(&arena, NULL, CKPT_UNKNOWN);
    const char *shown = ckpt_target_shown(&arena, target);
    (void)snprintf(text, CKPT_TARGET_SIZE, "%s", arena.state == CKPT_ARENA_OK ? shown : "");
    ckpt_arena_release(&arena);
    return text;
}
