/* The checksums of one whole file and of its pieces, taken from bytes that a scan reads anyway. */
#ifndef CKPT_ENGINE_MANIFEST_DIGESTS_H
#define CKPT_ENGINE_MANIFEST_DIGESTS_H

#include "digest/sums.h"
#include "reader/job.h"

typedef struct {
    uint64_t size;
    bool is_complete; /* all of the file went by; nothing below counts otherwise */
    ckpt_sums whole;  /* every CRC, and the SHA-256 if that was wanted */

    /* In pieces of a size that suits an upload. With blocks, they lack the CRC32C. */
    uint64_t part_size, part_count;
    ckpt_sums *parts; /* NULL until it has begun */

    uint32_t block_size; /* 0 for no blocks */
    uint8_t *block_crcs; /* the CRC32C of each, in four little-endian bytes */

    _Atomic uint64_t bytes_seen;
    bool wants_hash;
} ckpt_digests;

/*
 * Set `size`, `block_size` and `wants_hash` first, and zero the rest. The pieces go into `arena`.
 */

/* Adds extents to a job that is about to be scanned. */
void ckpt_digests_follow(ckpt_digests *digests, ckpt_job *job, ckpt_entry *file, ckpt_arena *arena);

/* The same for a file in memory. */
void ckpt_digests_take(ckpt_digests *digests, ckpt_bytes bytes, ckpt_arena *arena);

/* After either. */
void ckpt_digests_finish(ckpt_digests *digests);

static inline uint64_t ckpt_part_end(const ckpt_digests *digests, uint64_t part)
{
    return ckpt_min((part + 1) * digests->part_size, digests->size);
}

#endif
