#include "digest/sieve.h"

/* Every variant keeps the greatest of the masked bytes over a stride, and then compares once. */
#define DEFINE_PASS(isa, attributes)                                                               \
    attributes static size_t pass_##isa(const ckpt_sieve *sieve, ckpt_bytes bytes)                 \
    {                                                                                              \
        const ckpt_sieve own = *sieve;                                                             \
        size_t at = 0;                                                                             \
        while (bytes.size - at >= CKPT_SIEVE_STRIDE && !catches_##isa(&own, bytes.data + at))      \
            at += CKPT_SIEVE_STRIDE;                                                               \
        return at;                                                                                 \
    }

#if defined(__x86_64__)
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define AVX512 __attribute__((target("avx512bw")))

AVX2 static inline bool catches_avx2(const ckpt_sieve *sieve, const uint8_t *at)
{
    __m256i mask = _mm256_set1_epi64x((long long)sieve->mask);
    __m256i flip = _mm256_set1_epi8((char)sieve->flip);
    __m256i limit = _mm256_set1_epi8((char)sieve->limit), most = limit;
#pragma GCC unroll 16
    for (size_t i = 0; i < CKPT_SIEVE_STRIDE; i += sizeof most)
        most = _mm256_max_epu8(most, (_mm256_loadu_si256((const void *)(at + i)) & mask) ^ flip);
    return _mm256_movemask_epi8(_mm256_cmpeq_epi8(most, limit)) != -1;
}

AVX512 static inline bool catches_avx512(const ckpt_sieve *sieve, const uint8_t *at)
{
    __m512i mask = _mm512_set1_epi64((long long)sieve->mask);
    __m512i flip = _mm512_set1_epi8((char)sieve->flip);
    __m512i limit = _mm512_set1_epi8((char)sieve->limit), most = limit;
#pragma GCC unroll 8
    for (size_t i = 0; i < CKPT_SIEVE_STRIDE; i += sizeof most)
        most = _mm512_max_epu8(most, (_mm512_loadu_si512(at + i) & mask) ^ flip);
    return _mm512_cmpneq_epi8_mask(most, limit) != 0;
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

static inline bool catches_neon(const ckpt_sieve *sieve, const uint8_t *at)
{
    uint8x16_t mask = vreinterpretq_u8_u64(vdupq_n_u64(sieve->mask));
    uint8x16_t flip = vdupq_n_u8(sieve->flip), most = vdupq_n_u8(0);
#pragma GCC unroll 8
    for (size_t i = 0; i < CKPT_SIEVE_STRIDE; i += sizeof most)
        most = vmaxq_u8(most, veorq_u8(vandq_u8(vld1q_u8(at + i), mask), flip));
    return vmaxvq_u8(most) > sieve->limit;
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
