/* Why a parser or a decoder stopped, and where. It starts zeroed, and the first fault stays. */
#ifndef CKPT_BASE_FAULT_H
#define CKPT_BASE_FAULT_H

#include "base/common.h"

typedef enum {
    CKPT_FAULT_NONE,
    CKPT_FAULT_CUT,         /* the input ends too early */
    CKPT_FAULT_MALFORMED,   /* the input breaks a rule */
    CKPT_FAULT_CHECKSUM,    /* the input disagrees with a checksum in it */
    CKPT_FAULT_UNSUPPORTED, /* the input may be sound, but uses something unknown here */
    CKPT_FAULT_LIMIT,       /* the input may be sound, but exceeds a stated limit */
    CKPT_FAULT_INTERRUPTED, /* a read or an allocation failed; that is recorded elsewhere */
} ckpt_fault_kind;

typedef struct {
    ckpt_fault_kind kind;
    uint64_t offset;
    const char *reason; /* a clause such as "a string is not closed"; NULL for a plain cut */
} ckpt_fault;

/* Returns false, for `return ckpt_fault_set(...)`. `reason` is borrowed. */
static inline bool ckpt_fault_set(ckpt_fault *fault, ckpt_fault_kind kind, uint64_t offset,
                                  const char *reason)
{
    if (fault->kind == CKPT_FAULT_NONE)
        *fault = (ckpt_fault){kind, offset, reason};
    return false;
}

#endif
