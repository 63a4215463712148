#include "digest/sieve.h"

/*
 * Every variant keeps the least of (lane & mask) ^ match over a stride, which is 0 only for a
 * catch. The body is inlined twice, so that the lane's width is a constant in the loop.
 */
#define DEFINE_PASS(isa, attributes)                                                               \
    attributes static size_t pass_##isa(const ckpt_sieve *sieve, ckpt_bytes bytes)                 \
    {                                                                                              \
        const ckpt_sieve own = *sieve;                                                             \
        size_t at = 0;                                                                             \
        while (bytes.size - at >= CKPT_SIEVE_STRIDE &&                                             \
               !(own.byte_lanes ? catches_##isa(&own, bytes.data + at, true)                       \
                                : catches_##isa(&own, bytes.data + at, false)))                    \
            at += CKPT_SIEVE_STRIDE;                                                               \
        return at;                                                                                 \
    }

#if defined(__x86_64__)
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define AVX512 __attribute__((target("avx512bw")))

AVX2 static inline bool catches_avx2(const ckpt_sieve *sieve, const uint8_t *at, bool byte_lanes)
{
    __m256i mask = _mm256_set1_epi64x((long long)sieve->mask);
    __m256i match = _mm256_set1_epi64x((long long)sieve->match);
    __m256i least = _mm256_set1_epi8(-1);
#pragma GCC unroll 16
    for (size_t i = 0; i < CKPT_SIEVE_STRIDE; i += sizeof least) {
        __m256i lanes = (_mm256_loadu_si256((const void *)(at + i)) & mask) ^ match;
        least = byte_lanes ? _mm256_min_epu8(least, lanes) : _mm256_min_epu16(least, lanes);
    }
    __m256i zero = _mm256_setzero_si256();
    return _mm256_movemask_epi8(byte_lanes ? _mm256_cmpeq_epi8(least, zero)
                                           : _mm256_cmpeq_epi16(least, zero));
}

AVX512 static inline bool catches_avx512(const ckpt_sieve *sieve, const uint8_t *at,
                                         bool byte_lanes)
{
    __m512i mask = _mm512_set1_epi64((long long)sieve->mask);
    __m512i match = _mm512_set1_epi64((long long)sieve->match);
    __m512i least = _mm512_set1_epi8(-1);
#pragma GCC unroll 8
    for (size_t i = 0; i < CKPT_SIEVE_STRIDE; i += sizeof least) {
        __m512i lanes = (_mm512_loadu_si512(at + i) & mask) ^ match;
        least = byte_lanes ? _mm512_min_epu8(least, lanes) : _mm512_min_epu16(least, lanes);
    }
    return byte_lanes ? _mm512_testn_epi8_mask(least, least) != 0
                      : _mm512_testn_epi16_mask(least, least) != 0;
}

DEFINE_PASS(avx2, AVX2)
DEFINE_PASS(avx512, AVX512)

bool ckpt_isa_available(ckpt_isa isa)
{
    return isa == CKPT_ISA_SCALAR || (isa == CKPT_ISA_AVX2 && __builtin_cpu_supports("avx2")) ||
           (isa == CKPT_ISA_AVX512 && __builtin_cpu_supports("avx512bw"));
}

size_t ckpt_sieve_pass(ckpt_isa isa, const ckpt_sieve *sieve, ckpt_bytes bytes)
{
    if (isa == CKPT_ISA_AVX512)
        return pass_avx512(sieve, bytes);
    return isa == CKPT_ISA_AVX2 ? pass_avx2(sieve, bytes) : 0;
}

#elif defined(__aarch64__) && defined(__AARCH64EL__)
#include <arm_neon.h>

static inline bool catches_neon(const ckpt_sieve *sieve, const uint8_t *at, bool byte_lanes)
{
    uint8x16_t mask = vreinterpretq_u8_u64(vdupq_n_u64(sieve->mask));
    uint8x16_t match = vreinterpretq_u8_u64(vdupq_n_u64(sieve->match));
    uint8x16_t least = vdupq_n_u8(UINT8_MAX);
#pragma GCC unroll 8
    for (size_t i = 0; i < CKPT_SIEVE_STRIDE; i += sizeof least) {
        uint8x16_t lanes = veorq_u8(vandq_u8(vld1q_u8(at + i), mask), match);
        least = byte_lanes ? vminq_u8(least, lanes)
                           : vreinterpretq_u8_u16(vminq_u16(vreinterpretq_u16_u8(least),
                                                            vreinterpretq_u16_u8(lanes)));
    }
    return byte_lanes ? vminvq_u8(least) == 0 : vminvq_u16(vreinterpretq_u16_u8(least)) == 0;
}

DEFINE_PASS(neon, )

bool ckpt_isa_available(ckpt_isa isa)
{
    return isa == CKPT_ISA_SCALAR || isa == CKPT_ISA_NEON;
}

size_t ckpt_sieve_pass(ckpt_isa isa, const ckpt_sieve *sieve, ckpt_bytes bytes)
{
    return isa == CKPT_ISA_NEON ? pass_neon(sieve, bytes) : 0;
}

#else

bool ckpt_isa_available(ckpt_isa isa)
{
    return isa == CKPT_ISA_SCALAR;
}

size_t ckpt_sieve_pass(ckpt_isa isa, const ckpt_sieve *sieve, ckpt_bytes bytes)
{
    (void)isa, (void)sieve, (void)bytes;
    return 0;
}

#endif
