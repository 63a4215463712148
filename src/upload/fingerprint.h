/* The CRCs of a file and of each part in which it is uploaded. */
#ifndef CKPT_UPLOAD_FINGERPRINT_H
#define CKPT_UPLOAD_FINGERPRINT_H

#include "reader/job.h"
#include "store/sums.h"

typedef struct {
    uint64_t size, part_size, part_count;
    ckpt_sums *parts; /* NULL until it has begun */
    ckpt_sums whole;  /* once it is finished */
    _Atomic uint64_t bytes_seen;
} ckpt_fingerprint;

/* Adds an extent to a job that is about to be scanned. The parts' CRCs go into `arena`. */
void ckpt_fingerprint_follow(ckpt_fingerprint *print, ckpt_job *job, ckpt_entry *file,
                             ckpt_arena *arena);

/* The same for bytes in memory. */
void ckpt_fingerprint_take(ckpt_fingerprint *print, ckpt_bytes bytes, ckpt_arena *arena);

/* Fills `whole`. False unless all of the file went by. */
bool ckpt_fingerprint_finish(ckpt_fingerprint *print);

static inline uint64_t ckpt_part_end(const ckpt_fingerprint *print, uint64_t part)
{
    return ckpt_min((part + 1) * print->part_size, print->size);
}

#endif
