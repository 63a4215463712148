/*
 * How a survey of the targets runs as one part, or as the merge's replay.
 *
 * Every part walks, takes bids and describes records, folders and indexes, because what those take
 * decides what is left. Of single files, the many small ones and the archives are shared out whole
 * and unparsed. All else is described by every part, and its payload is shared out.
 */
#ifndef CKPT_SPLIT_SPLIT_H
#define CKPT_SPLIT_SPLIT_H

#include "engine/scheduler.h"
#include "split/identity.h"
#include "split/part.h"

/* An artifact that the merge concludes anew. */
typedef struct {
    ckpt_shares shares;
    ckpt_share *token; /* what the outcome has for a share; NULL until its turn has come */
} ckpt_replayed;

typedef struct {
    ckpt_scheduler scheduler;
    ckpt_part part; /* a replay has only `count` and `state` */
    ckpt_arena arena;
    pthread_mutex_t lock; /* over the arena and the part, while jobs run */
    CKPT_LIST(ckpt_arena *) share_arenas;
    ckpt_anchors anchors;
    uint64_t *loads; /* in bytes, for each part; NULL in a replay */

    /* For a replay, each by key. */
    ckpt_map replayed; /* ckpt_replayed */
    ckpt_map unadopted, adopted;
} ckpt_split;

void ckpt_split_init(ckpt_split *split, const ckpt_heap *heap, size_t count);
void ckpt_split_release(ckpt_split *split);

/* As ckpt_check_part and ckpt_merge. */
ckpt_error ckpt_split_check(ckpt_request request, const char *const *targets, size_t target_count,
                            size_t index, size_t count, ckpt_report **report);
ckpt_error ckpt_split_merge(ckpt_request request, const char *const *texts, const size_t *sizes,
                            size_t count, ckpt_report **report);

#endif
