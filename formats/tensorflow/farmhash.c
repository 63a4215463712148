#include "tensorflow/farmhash.h"

#define K0 UINT64_C(0xc3a5c85c97cb3127)
#define K1 UINT64_C(0xb492b66fbe98f273)
#define K2 UINT64_C(0x9ae16a3b2f90404f)

enum { BLOCK_SIZE = 64, SEED = 81 };

typedef struct {
    uint64_t low, high;
} pair;

typedef struct {
    uint64_t x, y, z;
    pair v, w;
} state;

static uint64_t word(const uint8_t *block, size_t number)
{
    return ckpt_load_u64le(block + 8 * number);
}

static uint64_t rotate(uint64_t value, unsigned count)
{
    return value >> count | value << (64 - count);
}

static uint64_t shift_mix(uint64_t value)
{
    return value ^ value >> 47;
}

static uint64_t fold(uint64_t a, uint64_t b, uint64_t factor)
{
    return shift_mix((b ^ shift_mix((a ^ b) * factor)) * factor) * factor;
}

static pair mix_half(const uint8_t *half, uint64_t a, uint64_t b)
{
    uint64_t first = a + word(half, 0), sum = first + word(half, 1) + word(half, 2);
    return (pair){sum + word(half, 3),
                  rotate(b + first + word(half, 3), 21) + rotate(sum, 44) + first};
}

static void mix_block(state *s, const uint8_t *block, uint64_t factor, uint64_t weight)
{
    uint64_t x = rotate(s->x + s->y + s->v.low + word(block, 1), 37) * factor ^ s->w.high * weight;
    s->y =
        rotate(s->y + s->v.high + word(block, 6), 42) * factor + s->v.low * weight + word(block, 5);
    s->x = rotate(s->z + s->w.low, 33) * factor;
    s->z = x;
    s->v = mix_half(block, s->v.high * factor, x + s->w.low);
    s->w = mix_half(block + BLOCK_SIZE / 2, s->x + s->w.high, s->y + word(block, 2));
}

bool ckpt_tf_fingerprint64(ckpt_cursor input, uint64_t *hash)
{
    uint64_t size = ckpt_cursor_left(&input);
    const uint8_t *block = size > BLOCK_SIZE ? ckpt_cursor_peek(&input, BLOCK_SIZE) : NULL;
    if (!block)
        return false;
    state s = {.x = SEED * K2 + word(block, 0), .y = SEED * K1 + 113};
    s.z = shift_mix(s.y * K2 + 113) * K2;
    for (; ckpt_cursor_left(&input) > BLOCK_SIZE; input.offset += BLOCK_SIZE) {
        block = ckpt_cursor_peek(&input, BLOCK_SIZE);
        if (!block)
            return false;
        mix_block(&s, block, K1, 1);
    }

    /* The last block is the last 64 bytes, so it may overlap the one before. */
    input.offset = input.end - BLOCK_SIZE;
    block = ckpt_cursor_peek(&input, BLOCK_SIZE);
    if (!block)
        return false;
    uint64_t factor = K1 + 2 * (s.z & 0xff);
    s.w.low += (size - 1) % BLOCK_SIZE;
    s.v.low += s.w.low;
    s.w.low += s.v.low;
    mix_block(&s, block, factor, 9);
    *hash = fold(fold(s.v.low, s.w.low, factor) + shift_mix(s.y) * K0 + s.z,
                 fold(s.v.high, s.w.high, factor) + s.x, factor);
    return true;
}
