#include "digest/lookup3.h"

enum { GROUP_SIZE = 12 };

static uint32_t rotate(uint32_t value, unsigned bits)
{
    return value << bits | value >> (32 - bits);
}

static void absorb(uint32_t state[3], const uint8_t *group)
{
    for (size_t i = 0; i < 3; i++)
        state[i] += ckpt_load_u32le(group + 4 * i);
}

static void mix(uint32_t state[3])
{
    static const uint8_t rotations[] = {4, 6, 8, 16, 19, 4};
#pragma GCC unroll 6
    for (size_t i = 0; i < CKPT_COUNT(rotations); i++) {
        uint32_t *changed = &state[i % 3], *previous = &state[(i + 2) % 3];
        *changed = (*changed - *previous) ^ rotate(*previous, rotations[i]);
        *previous += state[(i + 1) % 3];
    }
}

static void finish(uint32_t state[3])
{
    static const uint8_t rotations[] = {14, 11, 25, 16, 4, 14, 24};
    for (size_t i = 0; i < CKPT_COUNT(rotations); i++) {
        uint32_t *changed = &state[(i + 2) % 3], previous = state[(i + 1) % 3];
        *changed = (*changed ^ previous) - rotate(previous, rotations[i]);
    }
}

uint32_t ckpt_lookup3(ckpt_bytes bytes)
{
    uint32_t start = UINT32_C(0xdeadbeef) + (uint32_t)bytes.size;
    if (bytes.size == 0)
        return start;
    uint32_t state[3] = {start, start, start};
    for (; bytes.size > GROUP_SIZE; bytes = ckpt_bytes_after(bytes, GROUP_SIZE)) {
        absorb(state, bytes.data);
        mix(state);
    }
    uint8_t last[GROUP_SIZE] = {0};
    memcpy(last, bytes.data, bytes.size);
    absorb(state, last);
    finish(state);
    return state[2];
}
