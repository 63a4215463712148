#include "digest/siphash.h"

static uint64_t rotate(uint64_t word, unsigned bits)
{
    return word << bits | word >> (64 - bits);
}

static inline void mix(uint64_t v[4], unsigned rounds)
{
    while (rounds--) {
        v[0] += v[1];
        v[2] += v[3];
        v[1] = rotate(v[1], 13) ^ v[0];
        v[3] = rotate(v[3], 16) ^ v[2];
        v[0] = rotate(v[0], 32) + v[3];
        v[2] += v[1];
        v[1] = rotate(v[1], 17) ^ v[2];
        v[3] = rotate(v[3], 21) ^ v[0];
        v[2] = rotate(v[2], 32);
    }
}

static inline void absorb(uint64_t v[4], uint64_t word, unsigned rounds)
{
    v[3] ^= word;
    mix(v, rounds);
    v[0] ^= word;
}

uint64_t ckpt_siphash(ckpt_siphash_kind kind, uint64_t k0, uint64_t k1, ckpt_bytes bytes)
{
    unsigned rounds = kind == CKPT_SIPHASH_2_4 ? 2 : 1;
    uint64_t v[4] = {k0 ^ UINT64_C(0x736f6d6570736575), k1 ^ UINT64_C(0x646f72616e646f6d),
                     k0 ^ UINT64_C(0x6c7967656e657261), k1 ^ UINT64_C(0x7465646279746573)};
    uint64_t last = (uint64_t)bytes.size << 56;
    for (; bytes.size >= 8; bytes = ckpt_bytes_after(bytes, 8))
        absorb(v, ckpt_load_u64le(bytes.data), rounds);
    for (size_t i = 0; i < bytes.size; i++)
        last |= (uint64_t)bytes.data[i] << 8 * i;
    absorb(v, last, rounds);
    v[2] ^= 0xff;
    mix(v, rounds + 2);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}
