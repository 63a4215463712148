/* Checksums that stand between untrusted bytes and their parser. */
#ifndef CKPT_DIGEST_GUARD_H
#define CKPT_DIGEST_GUARD_H

#include "base/common.h"

/*
 * Whether the bytes may be parsed. A fuzzer cannot keep a checksum right, as a crafted file can, so
 * its build lets all but one stored value in 256 pass.
 */
static inline bool ckpt_guard_passes(uint64_t computed, uint64_t stored)
{
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    if ((uint8_t)stored)
        return true;
#endif
    return computed == stored;
}

#endif
