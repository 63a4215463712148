/* The vector code that passes over ordinary floats. */
#ifndef CKPT_DIGEST_SIEVE_H
#define CKPT_DIGEST_SIEVE_H

#include "digest/values.h"

enum { CKPT_SIEVE_STRIDE = 512 };

/*
 * Catches a lane for which (lane & mask) == match, with both repeating every 8 bytes. The exponent
 * of every float lies within 16 bits, so lanes of 1 or 2 bytes serve all types and byte orders.
 */
typedef struct {
    uint64_t mask, match;
    bool byte_lanes;
} ckpt_sieve;

static inline ckpt_bytes ckpt_whole_strides(ckpt_bytes bytes)
{
    return ckpt_bytes_first(bytes, bytes.size - bytes.size % CKPT_SIEVE_STRIDE);
}

/* How many leading bytes, in whole strides, hold nothing that the sieve catches. */
size_t ckpt_sieve_pass(ckpt_isa isa, const ckpt_sieve *sieve, ckpt_bytes bytes);

#endif
