/* Counts NaN, infinity and huge values among the elements of a tensor, and tells blank ones. */
#ifndef CKPT_DIGEST_VALUES_H
#define CKPT_DIGEST_VALUES_H

#include "digest/crc.h"
#include "digest/stats.h"

/*
 * Finite values from 2^40 up (2^15 in F16) are huge, and the others from 2^19 up (2^10) are large.
 * All but the two counts is about the huge ones.
 */
typedef struct {
    uint64_t count, large_count, negative_count;
    uint64_t least, most; /* the bits of magnitudes */
    uint64_t first, last; /* indexes; within their tiles, if the tensor has such */
    /* Where the first lies. The scan leaves these to its caller. */
    uint64_t slot, index, offset;
} ckpt_huge_values;

/* Starts zeroed. An index means something only if its count is not 0. */
typedef struct {
    uint64_t nan_count, first_nan;
    uint64_t inf_count, first_inf;
    uint64_t negative_inf_count;
    ckpt_huge_values huge;
} ckpt_bad_values;

static inline bool ckpt_bad_values_any(const ckpt_bad_values *found)
{
    return found->nan_count || found->inf_count || found->huge.count || found->huge.large_count;
}

void ckpt_bad_values_add(ckpt_bad_values *total, const ckpt_bad_values *more);

typedef enum {
    CKPT_ISA_SCALAR,
    CKPT_ISA_NEON,
    CKPT_ISA_AVX2,
    CKPT_ISA_AVX512,
    CKPT_ISA_COUNT
} ckpt_isa;

bool ckpt_isa_available(ckpt_isa isa);

/* Larger blocks than this are not scanned. */
enum { CKPT_MAX_BLOCK_SIZE = 512 };

/* One pass over elements that arrive in pieces of any size. */
typedef struct {
    const ckpt_dtype *dtype;
    bool big_endian;
    bool has_normal; /* not all were zero or denormal */
    ckpt_isa isa;
    uint64_t index; /* of the next element */
    ckpt_bad_values found;
    ckpt_value_stats *stats; /* NULL unless the caller sets it; then the type need have no floats */
    size_t held;             /* bytes of a block that has not yet arrived in full */
    uint8_t partial[CKPT_MAX_BLOCK_SIZE];
} ckpt_value_scan;

static inline bool ckpt_dtype_has_floats(const ckpt_dtype *dtype)
{
    return dtype && dtype->float_kind != CKPT_NO_FLOAT && dtype->block_size > 0 &&
           dtype->block_size <= CKPT_MAX_BLOCK_SIZE;
}

/* Chooses the best instructions that this processor has. */
void ckpt_value_scan_init(ckpt_value_scan *scan, const ckpt_dtype *dtype, bool big_endian,
                          uint64_t first_index);
void ckpt_value_scan_feed(ckpt_value_scan *scan, ckpt_bytes bytes);

/* The same and ckpt_crc_update, in one loop where that is faster. */
uint32_t ckpt_value_scan_feed_with_crc(ckpt_value_scan *scan, ckpt_crc_kind kind, uint32_t crc,
                                       ckpt_bytes bytes);

#endif
