/* The user's keys, and what the signatures of one check have come to cover. */
#ifndef CKPT_SEAL_SIGNATURE_TRUST_H
#define CKPT_SEAL_SIGNATURE_TRUST_H

#include "digest/ecdsa.h"
#include "reader/format.h"

/* What reports show of the format, for a signature that is absent too. */
#define CKPT_SIGNATURE_FORMAT                                                                      \
    .name = "signature", .title = "signature", .unit = "file",                                     \
    .remedy = "do not load it; get the model and its signature from the signer again"

typedef struct ckpt_trust {
    CKPT_LIST(ckpt_key *) keys;
    ckpt_arena arena;
    pthread_mutex_t lock; /* over the arena and the maps, while records are described */

    /* All by an entry's address. */
    ckpt_map consulted;  /* files that may be signatures of the targets */
    ckpt_map signatures; /* those that a key has verified */
    ckpt_map answered;   /* what these speak for; for a folder, all that is in it */

    _Atomic bool is_incomplete; /* one could not be read, so an unsigned file proves nothing */
} ckpt_trust;

/* Whether a signature answers for the entry, or it needs none. */
bool ckpt_trust_covers(const ckpt_trust *trust, const ckpt_entry *entry);

#endif
