/*
 * Where each read waits, a reader that follows offsets would wait for one after another. So its
 * description is rehearsed in a job that is thrown away, in which a read of bytes that are not at
 * hand is noted and fails. Readers go on to the next member or shard after a fault, so one round
 * shows all that is wanted next. That is fetched together, and another round goes a level deeper.
 */
#ifndef CKPT_READER_REHEARSAL_H
#define CKPT_READER_REHEARSAL_H

#include "base/map.h"
#include "reader/prefetch.h"

typedef struct ckpt_rehearsal {
    ckpt_job *real; /* which holds what has been fetched */
    ckpt_wanted_ranges misses;
    ckpt_wanted_range run; /* the latest reads that went straight on */
    CKPT_LIST(struct ckpt_missed_name {
        ckpt_entry *folder;
        const char *name;
    })
    missed_names;
    ckpt_map *asked_names; /* in earlier rounds, by path */
} ckpt_rehearsal;

/* Starts a job that does nothing but note in `rehearsal` what `real` lacks. */
void ckpt_rehearsal_begin(ckpt_job *trial, ckpt_rehearsal *rehearsal, ckpt_job *real);

/* These are for such a job. They note a read that succeeded, and one that lacks its `rest`. */
void ckpt_rehearsal_hit(ckpt_job *trial, ckpt_entry *file, ckpt_range range);
void ckpt_rehearsal_miss(ckpt_job *trial, ckpt_entry *file, ckpt_range range, ckpt_range rest);

/* Whether a name must wait, for a store that has to be asked about each. */
bool ckpt_rehearsal_defers_name(ckpt_job *trial, ckpt_entry *folder, const char *name);

/* Fetches what the description in progress will read, unless that was done or may not be. */
void ckpt_rehearse(ckpt_job *job);

/* Whether the check will read all of the file, as far as that can be told without a request. */
bool ckpt_expects_to_read(const ckpt_job *job, const ckpt_entry *file);

/* Up to this size, a file that will be read comes whole with its first bytes. */
#define CKPT_WHOLE_AT_ONCE (256 * CKPT_KIB)

#endif
