#include "digest/crc_fold.h"

#ifdef __x86_64__
#include <immintrin.h>

enum { LANES = 4 };

/*
 * For a step of LANES vectors, x^(8 step + 63) and x^(8 step - 1): they carry the two halves of 16
 * bytes forward by that much.
 */
static const uint64_t by_step_256[][2] = {[CKPT_CRC32] = {0x7d657a1000000000, 0x7406fa9500000000},
                                          [CKPT_CRC32C] = {0x6577b24500000000, 0x7417153f00000000}};
static const uint64_t by_step_512[][2] = {[CKPT_CRC32] = {0x7cc8e1e700000000, 0x03f9f86300000000},
                                          [CKPT_CRC32C] = {0xe9a5d8be00000000, 0x1426a81500000000}};

#define EACH_LANE(i) _Pragma("GCC unroll 4") for (size_t i = 0; (i) < LANES; (i)++)

#define DEFINE_FOLD(bits, features)                                                                \
    __attribute__((target(features ",pclmul,vpclmulqdq"))) static bool fold_##bits(                \
        ckpt_crc_kind kind, uint32_t *crc, const ckpt_sieve *sieve, ckpt_bytes strides)            \
    {                                                                                              \
        typedef __m##bits##i vector;                                                               \
        vector sums[LANES], factors = {0}, zero = {0},                                             \
                            limit = _mm##bits##_set1_epi8((char)sieve->limit);                     \
        vector mask = zero + (long long)sieve->mask, most = limit;                                 \
        for (size_t i = 0; i < sizeof factors / sizeof factors[0]; i++)                            \
            factors[i] = (long long)by_step_##bits[kind][i % 2];                                   \
        EACH_LANE (i) {                                                                            \
            sums[i] = _mm##bits##_loadu_si##bits((const void *)(strides.data + i * sizeof most));  \
            most = _mm##bits##_max_epu8(most, sums[i] & mask);                                     \
        }                                                                                          \
        sums[0] ^= (vector){(uint32_t) ~*crc};                                                     \
        for (size_t at = sizeof sums; at < strides.size; at += sizeof sums)                        \
            EACH_LANE (i) {                                                                        \
                vector next = _mm##bits##_loadu_si##bits(                                          \
                    (const void *)(strides.data + at + i * sizeof next));                          \
                sums[i] = _mm##bits##_clmulepi64_epi128(sums[i], factors, 0x00) ^                  \
                          (_mm##bits##_clmulepi64_epi128(sums[i], factors, 0x11) ^ next);          \
                most = _mm##bits##_max_epu8(most, next & mask);                                    \
            }                                                                                      \
        bool caught = DIFFER_##bits(most, limit);                                                  \
        uint8_t folded[sizeof sums];                                                               \
        EACH_LANE (i)                                                                              \
            _mm##bits##_storeu_si##bits((void *)(folded + i * sizeof most), sums[i]);              \
        _mm256_zeroupper();                                                                        \
        /* These bytes stand for all the strides: their CRC from an empty register is the same. */ \
        *crc = ckpt_crc_update(kind, UINT32_MAX, (ckpt_bytes){folded, sizeof folded});             \
        return caught;                                                                             \
    }

#define DIFFER_256(a, b) (_mm256_movemask_epi8(_mm256_cmpeq_epi8(a, b)) != -1)
#define DIFFER_512(a, b) _mm512_cmpneq_epi8_mask(a, b)

DEFINE_FOLD(256, "avx2")
DEFINE_FOLD(512, "avx512bw")

bool ckpt_crc_fold_available(ckpt_isa isa)
{
    return isa != CKPT_ISA_SCALAR && __builtin_cpu_supports("vpclmulqdq") &&
           ckpt_isa_available(isa);
}

bool ckpt_crc_fold(ckpt_isa isa, ckpt_crc_kind kind, uint32_t *crc, const ckpt_sieve *sieve,
                   ckpt_bytes strides)
{
    return (isa == CKPT_ISA_AVX512 ? fold_512 : fold_256)(kind, crc, sieve, strides);
}

#else

bool ckpt_crc_fold_available(ckpt_isa isa)
{
    (void)isa;
    return false;
}

bool ckpt_crc_fold(ckpt_isa isa, ckpt_crc_kind kind, uint32_t *crc, const ckpt_sieve *sieve,
                   ckpt_bytes strides)
{
    (void)isa, (void)sieve;
    *crc = ckpt_crc_update(kind, *crc, strides);
    return true;
}

#endif
