/*
 * A digest of a tensor that does not depend on how its bytes are stored. It is the CRC-64 algebra:
 * each byte adds a term that depends only on its value and on its offset in the tensor, so pieces
 * add up by XOR in any order. It tells accidents apart, not forgeries.
 */
#ifndef CKPT_DIGEST_FINGERPRINT_H
#define CKPT_DIGEST_FINGERPRINT_H

#include "base/bytes.h"

typedef struct {
    uint64_t count;
    uint64_t stored_stride; /* in bytes, and at least the span of the axes within it */
    uint64_t stride;        /* in bytes of the tensor; a negative one wraps around */
} ckpt_axis;

/* Where stored bytes belong in a tensor. Those between or beyond the runs belong nowhere. */
typedef struct {
    uint64_t base;         /* the tensor's offset of the first byte */
    uint64_t run_size;     /* so many bytes are in a row on both sides */
    const ckpt_axis *axes; /* the outermost first */
    size_t rank;
} ckpt_layout;

/* What the stored bytes from `position` on add to the fingerprint. */
uint64_t ckpt_fingerprint(const ckpt_layout *layout, uint64_t position, ckpt_bytes bytes);

/* The fingerprint of `count` copies of what `sum` is of, each `stride` bytes after the last. */
uint64_t ckpt_fingerprint_repeat(uint64_t sum, uint64_t count, uint64_t stride);

#endif
