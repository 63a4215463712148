#include "digest/stats.h"

#include <float.h>
#include <math.h>

enum { F64_FRACTION_BITS = 52, F64_BIAS = 1023, LEAST_BIN_EXPONENT = -24, DOUBLINGS_A_BIN = 2 };

#define LEAST_VAST 0x1p400
#define VAST_SCALE 0x1p600

/* The floats that C has no type for. Magnitudes above `most` are not finite. */
static const struct {
    uint8_t sign_bit, fraction_bits, bias;
    uint16_t most;
} small_floats[CKPT_DTYPE_COUNT] = {
    [CKPT_F16] = {15, 10, 15, 0x7bff},        [CKPT_F8_E5M2] = {7, 2, 15, 0x7b},
    [CKPT_F8_E4M3FN] = {7, 3, 7, 0x7e},       [CKPT_F8_E4M3FNUZ] = {7, 3, 8, 0x7f},
    [CKPT_F8_E4M3B11FNUZ] = {7, 3, 11, 0x7f}, [CKPT_F8_E5M2FNUZ] = {7, 2, 16, 0x7f},
};

bool ckpt_dtype_is_real(const ckpt_dtype *dtype)
{
    ckpt_dtype_id id = ckpt_dtype_id_of(dtype);
    return id >= CKPT_BOOL && id != CKPT_I4 && id != CKPT_U4 && dtype->float_count <= 1;
}

static inline double double_of(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline double float_of(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline double power_of_two(int exponent)
{
    return double_of((uint64_t)(exponent + F64_BIAS) << F64_FRACTION_BITS);
}

static inline double small_float_of(ckpt_dtype_id id, uint64_t bits)
{
    uint64_t sign = UINT64_C(1) << small_floats[id].sign_bit, magnitude = bits & (sign - 1);
    if (magnitude > small_floats[id].most ||
        (bits == sign && ckpt_dtypes[id].float_kind == CKPT_FLOAT_FNUZ))
        return NAN;
    int fraction_bits = small_floats[id].fraction_bits,
        exponent = (int)(magnitude >> fraction_bits);
    uint64_t one = UINT64_C(1) << fraction_bits,
             digits = (magnitude & (one - 1)) | (exponent ? one : 0);
    double value = (double)digits *
                   power_of_two((exponent ? exponent : 1) - small_floats[id].bias - fraction_bits);
    return bits & sign ? -value : value;
}

double ckpt_value_of(ckpt_dtype_id id, uint64_t bits)
{
    enum { E8M0_BIAS = 127 };
    if (id == CKPT_F32 || id == CKPT_BF16)
        return float_of((uint32_t)(id == CKPT_F32 ? bits : bits << 16));
    if (id == CKPT_F64)
        return double_of(bits);
    if (small_floats[id].most)
        return small_float_of(id, bits);
    if (id == CKPT_F8_E8M0)
        return bits >= UINT8_MAX ? NAN : power_of_two((int)bits - E8M0_BIAS);
    if (id < CKPT_I8 || id > CKPT_I64)
        return (double)bits;
    uint64_t sign = UINT64_C(1) << (8 * ckpt_dtypes[id].block_size - 1);
    return (double)(int64_t)((bits ^ sign) - sign);
}

static inline size_t bin_of(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    int above = (int)(bits << 1 >> (F64_FRACTION_BITS + 1)) - F64_BIAS - LEAST_BIN_EXPONENT;
    return above < 0 ? 0 : ckpt_min(above / DOUBLINGS_A_BIN, CKPT_MAGNITUDE_BINS - 1);
}

void ckpt_value_stats_feed(ckpt_value_stats *stats, const ckpt_dtype *dtype, bool big_endian,
                           ckpt_bytes elements)
{
    const ckpt_dtype_id id = ckpt_dtype_id_of(dtype);
    const size_t width = dtype->block_size;
    ckpt_value_stats more = {elements.size / width, .minimum = INFINITY, .maximum = -INFINITY};
    for (size_t at = 0; at < elements.size; at += width) {
        double value = ckpt_value_of(id, ckpt_load_element(elements.data + at, width, big_endian));
        if (!isfinite(value))
            continue;
        more.finite_count++;
        more.zero_count += value == 0;
        more.magnitudes[bin_of(value)] += value != 0;
        more.minimum = value < more.minimum ? value : more.minimum;
        more.maximum = value > more.maximum ? value : more.maximum;
        if (fabs(value) < LEAST_VAST)
            more.squares += value * value;
        else
            more.vast_squares += (value / VAST_SCALE) * (value / VAST_SCALE);
    }
    ckpt_value_stats_add(stats, &more);
}

void ckpt_value_stats_add(ckpt_value_stats *total, const ckpt_value_stats *more)
{
    if (more->finite_count) {
        total->minimum = total->finite_count ? fmin(total->minimum, more->minimum) : more->minimum;
        total->maximum = total->finite_count ? fmax(total->maximum, more->maximum) : more->maximum;
    }
    total->count += more->count;
    total->finite_count += more->finite_count;
    total->zero_count += more->zero_count;
    total->squares += more->squares;
    total->vast_squares += more->vast_squares;
    for (size_t i = 0; i < CKPT_MAGNITUDE_BINS; i++)
        total->magnitudes[i] += more->magnitudes[i];
}

/* Threads add their squares up in any order, which must not show in the last digits. */
static double rounded(double value)
{
    int exponent;
    double fraction = (float)frexp(value, &exponent);
    return fmin(ldexp(fraction, exponent), DBL_MAX);
}

double ckpt_value_stats_get(const ckpt_value_stats *stats, ckpt_statistic which)
{
    if (!stats || stats->finite_count == 0)
        return NAN;
    switch (which) {
    case CKPT_MINIMUM:
        return stats->minimum;
    case CKPT_MAXIMUM:
        return stats->maximum;
    case CKPT_RMS:
        return rounded(hypot(sqrt(stats->squares / (double)stats->finite_count),
                             sqrt(stats->vast_squares / (double)stats->finite_count) * VAST_SCALE));
    case CKPT_ZERO_SHARE:
        return (double)stats->zero_count / (double)stats->count;
    }
    return NAN;
}
