/* The merge's one look at the target: for the exact findings of shared artifacts with faults. */
#ifndef CKPT_SPLIT_REVISIT_H
#define CKPT_SPLIT_REVISIT_H

#include "split/split.h"

typedef struct {
    ckpt_replayed replayed;
    size_t artifact; /* its index in the report */
} ckpt_pending_replay;

typedef CKPT_LIST(ckpt_pending_replay) ckpt_pending_replays;

/*
 * Describes the targets again, and replaces those artifacts by what a single run makes of their
 * shares; one that it would not report loses its path. If the targets are out of reach or have
 * changed, the artifacts stay and `*is_done` is false.
 */
ckpt_error ckpt_revisit(ckpt_report *report, const ckpt_request *request, ckpt_parts parts,
                        ckpt_pending_replays pending_replays, bool *is_done);

#endif
