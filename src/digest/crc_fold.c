#include "digest/crc_fold.h"

#ifdef __x86_64__
#include <immintrin.h>

enum { LANES = 4, STEP = LANES * sizeof(__m256i), LEAST_WORTH_FOLDING = 2048 };

/* x^(8 STEP + 63) and x^(8 STEP - 1): they carry the two halves of 16 bytes forward by a step. */
static const uint64_t by_step[][2] = {
    [CKPT_CRC32] = {0x7d657a1000000000, 0x7406fa9500000000},
    [CKPT_CRC32C] = {0x6577b24500000000, 0x7417153f00000000},
};

bool ckpt_crc_fold_available(void)
{
    return __builtin_cpu_supports("vpclmulqdq") && __builtin_cpu_supports("avx2");
}

bool ckpt_crc_fold_pays(size_t size)
{
    return size >= LEAST_WORTH_FOLDING && ckpt_crc_fold_available() &&
           !__builtin_cpu_supports("avx512f");
}

__attribute__((target("avx2,pclmul,vpclmulqdq"))) bool
ckpt_crc_fold(ckpt_crc_kind kind, uint32_t *crc, const ckpt_sieve *sieve, ckpt_bytes strides)
{
    __m256i factors = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)by_step[kind]));
    __m256i mask = _mm256_set1_epi64x((long long)sieve->mask);
    __m256i match = _mm256_set1_epi64x((long long)sieve->match);
    __m256i least = _mm256_set1_epi8(-1);
    __m256i sums[LANES];
#pragma GCC unroll 4
    for (size_t i = 0; i < LANES; i++) {
        sums[i] = _mm256_loadu_si256((const void *)(strides.data + i * sizeof least));
        least = _mm256_min_epu16(least, (sums[i] & mask) ^ match);
    }
    sums[0] ^= _mm256_set_epi64x(0, 0, 0, (uint32_t) ~*crc);
    for (size_t at = STEP; at < strides.size; at += STEP)
#pragma GCC unroll 4
        for (size_t i = 0; i < LANES; i++) {
            __m256i next = _mm256_loadu_si256((const void *)(strides.data + at + i * sizeof next));
            sums[i] = _mm256_clmulepi64_epi128(sums[i], factors, 0x00) ^
                      (_mm256_clmulepi64_epi128(sums[i], factors, 0x11) ^ next);
            least = _mm256_min_epu16(least, (next & mask) ^ match);
        }
    bool caught = _mm256_movemask_epi8(_mm256_cmpeq_epi16(least, _mm256_setzero_si256()));
    /* These bytes stand for all the strides, so their CRC from an empty register is the answer. */
    uint8_t stored[STEP];
#pragma GCC unroll 4
    for (size_t i = 0; i < LANES; i++)
        _mm256_storeu_si256((void *)(stored + i * sizeof least), sums[i]);
    _mm256_zeroupper();
    *crc = ckpt_crc_update(kind, UINT32_MAX, (ckpt_bytes){stored, sizeof stored});
    return caught;
}

#else

bool ckpt_crc_fold_available(void)
{
    return false;
}

bool ckpt_crc_fold_pays(size_t size)
{
    (void)size;
    return false;
}

bool ckpt_crc_fold(ckpt_crc_kind kind, uint32_t *crc, const ckpt_sieve *sieve, ckpt_bytes strides)
{
    (void)sieve;
    *crc = ckpt_crc_update(kind, *crc, strides);
    return true;
}

#endif
