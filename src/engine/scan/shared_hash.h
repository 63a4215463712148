/* Several links may lead to one blob, as in a Hub cache. The first job hashes it for all. */
#ifndef CKPT_ENGINE_SCAN_SHARED_HASH_H
#define CKPT_ENGINE_SCAN_SHARED_HASH_H

#include "engine/conclude.h"

typedef struct {
    ckpt_slot *slot;
    struct ckpt_shared_hash *shared;
    bool is_ours; /* to compute */
} ckpt_hash_share;

typedef CKPT_LIST(ckpt_hash_share) ckpt_hash_shares;

/* Before the scan: takes the slots whose hash another will compute out of it. */
ckpt_hash_shares ckpt_share_hashes(ckpt_job *job, ckpt_arena *arena);

/* After it, however it went: gives out this job's hashes, and only then waits for the others'. */
void ckpt_settle_hashes(ckpt_job *job, ckpt_hash_shares shares);

#endif
