/* CRC64NVME, which ISA-L lacks before 2.31. Inside, a CRC is the bare register. */
#include "digest/crc.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define POLYNOMIAL UINT64_C(0x9a6c9329ac4bc9b5) /* reflected: bit 63 is x^0 */
#define ONE (UINT64_C(1) << 63)

/* Below this, building the tables takes longer than going bit by bit. */
enum { LEAST_FOR_TABLES = 512 };

static uint64_t times_x(uint64_t value)
{
    return value >> 1 ^ (POLYNOMIAL & -(value & 1));
}

static uint64_t update_by_bits(uint64_t crc, ckpt_bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        crc ^= bytes.data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = times_x(crc);
    }
    return crc;
}

static uint64_t update_by_tables(uint64_t crc, ckpt_bytes bytes)
{
    uint64_t tables[8][256]; /* what each byte of a word adds */
    uint64_t effect = 1;
    for (size_t place = 8; place-- > 0;) {
        uint64_t *table = tables[place];
        table[0] = 0;
        for (size_t bit = 128; bit; bit >>= 1) {
            effect = times_x(effect);
            for (size_t above = 0; above < 256; above += 2 * bit)
                table[above + bit] = table[above] ^ effect;
        }
    }
    for (; bytes.size >= 8; bytes = ckpt_bytes_after(bytes, 8)) {
        uint64_t word = crc ^ ckpt_load_u64le(bytes.data);
        crc = 0;
#pragma GCC unroll 8
        for (size_t place = 0; place < 8; place++)
            crc ^= tables[place][word >> 8 * place & 0xff];
    }
    return update_by_bits(crc, bytes);
}

#ifdef __x86_64__

/* x^(8n + 63) and x^(8n - 1): they carry the two halves of 16 bytes forward by n bytes. */
static const uint64_t by_16[] = {0xeadc41fd2ba3d420, 0x21e9761e252621ac};
static const uint64_t by_128[] = {0xa1ca681e733f9c40, 0x5f852fb61e8d92dc};
static const uint64_t by_256[] = {0x37ccd3e14069cabc, 0xa043808c0f782663};

#define NARROW __attribute__((target("pclmul")))

enum { LANE = 16, NARROW_LANES = 8, NARROW_STEP = 128, WIDE_STEP = 256 };

static __m128i load(const void *bytes)
{
    return _mm_loadu_si128(bytes);
}

NARROW static __m128i fold(__m128i sum, __m128i factors, __m128i next)
{
    return _mm_clmulepi64_si128(sum, factors, 0x00) ^ _mm_clmulepi64_si128(sum, factors, 0x11) ^
           next;
}

/* `sums` stand for all that came before `rest`. */
NARROW static uint64_t finish(ckpt_bytes sums, ckpt_bytes rest)
{
    __m128i sum = _mm_setzero_si128();
    for (size_t at = 0; at < sums.size; at += LANE)
        sum = fold(sum, load(by_16), load(sums.data + at));
    for (; rest.size >= LANE; rest = ckpt_bytes_after(rest, LANE))
        sum = fold(sum, load(by_16), load(rest.data));
    return update_by_bits(update_by_bits(0, (ckpt_bytes){(const uint8_t *)&sum, LANE}), rest);
}

NARROW static uint64_t update_narrow(uint64_t crc, ckpt_bytes bytes)
{
    __m128i sums[NARROW_LANES];
    memcpy(sums, bytes.data, sizeof sums);
    sums[0] ^= _mm_cvtsi64_si128((int64_t)crc);
    size_t at = NARROW_STEP;
    for (; at + NARROW_STEP <= bytes.size; at += NARROW_STEP)
#pragma GCC unroll 8
        for (size_t i = 0; i < NARROW_LANES; i++)
            sums[i] = fold(sums[i], load(by_128), load(bytes.data + at + i * LANE));
    return finish((ckpt_bytes){(const uint8_t *)sums, sizeof sums}, ckpt_bytes_after(bytes, at));
}

#define DEFINE_UPDATE(bits, features)                                                              \
    __attribute__((target(features ",pclmul,vpclmulqdq"))) static uint64_t update_##bits(          \
        uint64_t crc, ckpt_bytes bytes)                                                            \
    {                                                                                              \
        typedef __m##bits##i vector;                                                               \
        enum { COUNT = WIDE_STEP / sizeof(vector) };                                               \
        vector sums[COUNT], factors = {0};                                                         \
        for (size_t i = 0; i < sizeof factors / sizeof factors[0]; i++)                            \
            factors[i] = (long long)by_256[i % 2];                                                 \
        memcpy(sums, bytes.data, sizeof sums);                                                     \
        sums[0] ^= (vector){(long long)crc};                                                       \
        size_t at = WIDE_STEP;                                                                     \
        for (; at + WIDE_STEP <= bytes.size; at += WIDE_STEP)                                      \
            _Pragma("GCC unroll 8") for (size_t i = 0; i < COUNT; i++)                             \
            {                                                                                      \
                const void *next = bytes.data + at + i * sizeof factors;                           \
                sums[i] = _mm##bits##_clmulepi64_epi128(sums[i], factors, 0x00) ^                  \
                          _mm##bits##_clmulepi64_epi128(sums[i], factors, 0x11) ^                  \
                          _mm##bits##_loadu_si##bits(next);                                        \
            }                                                                                      \
        uint8_t stored[WIDE_STEP];                                                                 \
        memcpy(stored, sums, sizeof stored);                                                       \
        _mm256_zeroupper();                                                                        \
        return finish((ckpt_bytes){stored, sizeof stored}, ckpt_bytes_after(bytes, at));           \
    }

DEFINE_UPDATE(256, "avx2")
DEFINE_UPDATE(512, "avx512f")

/* Montgomery's reduction: a multiple of the polynomial clears the product's low half. */
NARROW static uint64_t multiply_narrow(uint64_t a, uint64_t b)
{
    static const uint64_t inverse_and_polynomial[] = {0x27ecfa329aef9f77, POLYNOMIAL << 1 | 1};
    __m128i constants = load(inverse_and_polynomial);
    __m128i product =
        _mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)a), _mm_cvtsi64_si128((int64_t)b), 0x00);
    product = _mm_slli_epi64(product, 1) | _mm_slli_si128(_mm_srli_epi64(product, 63), 8);
    __m128i factor = _mm_clmulepi64_si128(product, constants, 0x00);
    product ^= _mm_clmulepi64_si128(factor, constants, 0x10);
    return (uint64_t)_mm_cvtsi128_si64(_mm_srli_si128(product, 8) ^ factor);
}

#endif

uint64_t ckpt_crc64_update_portably(uint64_t crc, ckpt_bytes bytes)
{
    return ~(bytes.size < LEAST_FOR_TABLES ? update_by_bits : update_by_tables)(~crc, bytes);
}

uint64_t ckpt_crc64_update(uint64_t crc, ckpt_bytes bytes)
{
#ifdef __x86_64__
    if (bytes.size >= 4 * (size_t)WIDE_STEP && __builtin_cpu_supports("vpclmulqdq") &&
        __builtin_cpu_supports("avx2"))
        return ~(__builtin_cpu_supports("avx512f") ? update_512 : update_256)(~crc, bytes);
    if (bytes.size >= NARROW_STEP && __builtin_cpu_supports("pclmul"))
        return ~update_narrow(~crc, bytes);
#endif
    return ckpt_crc64_update_portably(crc, bytes);
}

uint64_t ckpt_crc64_multiply_portably(uint64_t a, uint64_t b)
{
    uint64_t product = 0;
    for (; a; a <<= 1) {
        product ^= b & -(a >> 63);
        b = times_x(b);
    }
    return product;
}

uint64_t ckpt_crc64_multiply(uint64_t a, uint64_t b)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("pclmul"))
        return multiply_narrow(a, b);
#endif
    return ckpt_crc64_multiply_portably(a, b);
}

static uint64_t times_power(uint64_t value, uint64_t base, uint64_t exponent)
{
    for (; exponent; exponent >>= 1) {
        if (exponent & 1)
            value = ckpt_crc64_multiply(value, base);
        base = ckpt_crc64_multiply(base, base);
    }
    return value;
}

uint64_t ckpt_crc64_shift(uint64_t crc, uint64_t size)
{
    return times_power(crc, ONE >> 8, size);
}

uint64_t ckpt_crc64_power(int64_t size)
{
    if (size >= 0)
        return ckpt_crc64_shift(ONE, (uint64_t)size);
    const uint64_t inverse_of_x = POLYNOMIAL << 1 | 1;
    return times_power(ONE, times_power(ONE, inverse_of_x, 8), -(uint64_t)size);
}
