/* Fletcher-32 as HDF5 computes it: over big-endian words, with sums that start at zero. */
#ifndef CKPT_DIGEST_FLETCHER32_H
#define CKPT_DIGEST_FLETCHER32_H

#include "base/bytes.h"

/* It starts zeroed. */
typedef struct {
    uint64_t words, sums;
    bool is_odd; /* the last word lacks its low byte so far */
} ckpt_fletcher32;

void ckpt_fletcher32_update(ckpt_fletcher32 *state, ckpt_bytes bytes);
uint32_t ckpt_fletcher32_value(const ckpt_fletcher32 *state);

#endif
