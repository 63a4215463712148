/* What a tensor's values are like: their range, their size, and how many are zero. */
#ifndef CKPT_DIGEST_STATS_H
#define CKPT_DIGEST_STATS_H

#include "ckptcheck.h"
#include "digest/dtype.h"

/* Starts zeroed. All but `count` is about the finite values. */
typedef struct {
    uint64_t count, finite_count, zero_count;
    double minimum, maximum;
    double squares;
    double vast_squares; /* of values that were scaled down first, so that they do not overflow */
    uint64_t magnitudes[CKPT_MAGNITUDE_BINS];
} ckpt_value_stats;

/* Whether each element is one real number that the functions below can read. */
bool ckpt_dtype_is_real(const ckpt_dtype *dtype);

double ckpt_value_of(ckpt_dtype_id id, uint64_t bits);

/* Takes whole elements. */
void ckpt_value_stats_feed(ckpt_value_stats *stats, const ckpt_dtype *dtype, bool big_endian,
                           ckpt_bytes elements);
void ckpt_value_stats_add(ckpt_value_stats *total, const ckpt_value_stats *more);

/* NaN if there is no such value, or if `stats` is NULL. */
double ckpt_value_stats_get(const ckpt_value_stats *stats, ckpt_statistic which);

static inline uint64_t ckpt_load_element(const uint8_t *at, size_t width, bool big_endian)
{
    switch (width) {
    case 1:
        return *at;
    case 2:
        return big_endian ? ckpt_load_u16be(at) : ckpt_load_u16le(at);
    case 4:
        return big_endian ? ckpt_load_u32be(at) : ckpt_load_u32le(at);
    default:
        return big_endian ? ckpt_load_u64be(at) : ckpt_load_u64le(at);
    }
}

#endif
