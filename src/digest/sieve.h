/* The vector code that passes over ordinary floats. */
#ifndef CKPT_DIGEST_SIEVE_H
#define CKPT_DIGEST_SIEVE_H

#include "digest/values.h"

enum { CKPT_SIEVE_STRIDE = 512 };

/*
 * Catches a byte for which (byte & mask) ^ flip is over `limit`. The mask repeats every 8 bytes,
 * and picks the top of each float's exponent, so one loop serves all types and byte orders.
 */
typedef struct {
    uint64_t mask;
    uint8_t flip, limit;
} ckpt_sieve;

static inline ckpt_bytes ckpt_whole_strides(ckpt_bytes bytes)
{
    return ckpt_bytes_first(bytes, bytes.size - bytes.size % CKPT_SIEVE_STRIDE);
}

/* How many leading bytes, in whole strides, hold nothing that the sieve catches. */
size_t ckpt_sieve_pass(ckpt_isa isa, const ckpt_sieve *sieve, ckpt_bytes bytes);

#endif
