/* All that a seal records of one file, taken from the bytes that a job's scan reads anyway. */
#ifndef CKPT_REPAIR_SEAL_DIGEST_H
#define CKPT_REPAIR_SEAL_DIGEST_H

#include "seal/seal.h"

typedef struct {
    ckpt_sealed_file sealed; /* its path, size, flags and seal are set beforehand */
    ckpt_entry *entry;
    const ckpt_job *reader; /* while it lasts */

    /* Pieces add their share in any order. */
    _Atomic uint32_t *block_crcs; /* NULL until it has begun */
    _Atomic uint32_t crc32;
    _Atomic uint64_t crc64nvme, bytes_seen;
    bool is_hashed;
} ckpt_file_digest;

/* Adds the extents to a job that is about to be scanned. The block CRCs go into `arena`. */
void ckpt_file_digest_begin(ckpt_file_digest *digest, ckpt_job *job, ckpt_arena *arena);

/* Completes `sealed`. False unless all of the file went by. */
bool ckpt_file_digest_finish(ckpt_file_digest *digest);

#endif
