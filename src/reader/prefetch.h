/* Ranges of a job's files that were read together, before they were needed one by one. */
#ifndef CKPT_READER_PREFETCH_H
#define CKPT_READER_PREFETCH_H

#include "base/waiting.h"
#include "reader/input.h"

/* The file is a stored one, and the range lies within it. */
typedef struct {
    ckpt_entry *file;
    ckpt_range range;
} ckpt_wanted_range;

typedef CKPT_LIST(ckpt_wanted_range) ckpt_wanted_ranges;

/* A job's. Only its own thread changes it, and not while others scan. It starts zeroed. */
typedef struct {
    struct ckpt_prefetched_block *blocks; /* by file and place */
    size_t count;
    uint64_t size;
    ckpt_wanted_ranges upcoming; /* in the job's lasting memory, in the order they will be read */
    size_t next;                 /* the first of those that is not fetched yet */
} ckpt_prefetched;

/* How many of the first bytes of the range are held. They are copied, unless `buffer` is NULL. */
uint64_t ckpt_prefetched_read(const ckpt_job *job, const ckpt_entry *file, ckpt_range range,
                              void *buffer);

static inline bool ckpt_is_prefetched_whole(const ckpt_job *job, const ckpt_entry *file)
{
    return ckpt_prefetched_read(job, file, (ckpt_range){0, file->stat.size}, NULL) ==
           file->stat.size;
}

/* Whether whole files of this size would leave the jobs of the check enough for their metadata. */
bool ckpt_prefetch_has_room(const ckpt_job *job, uint64_t size);

/*
 * Reads as many of the first ranges as there is memory for, all at once, and returns their number.
 * It is only a hint: what fails is not held, gives 0, and shows when it is really read.
 */
size_t ckpt_prefetch(ckpt_job *job, const ckpt_wanted_range *ranges, size_t count);

/* If the byte is in an upcoming range, fetches that and those that follow it. */
void ckpt_prefetch_upcoming(ckpt_job *job, const ckpt_entry *file, uint64_t offset);

void ckpt_prefetched_release(ckpt_job *job);

#endif
