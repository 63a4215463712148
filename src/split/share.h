/* The scan of one artifact in shares, and its replay from what they found. */
#ifndef CKPT_SPLIT_SHARE_H
#define CKPT_SPLIT_SHARE_H

#include "engine/remote/check.h"
#include "engine/scan/plan.h"
#include "split/assign.h"
#include "split/identity.h"
#include "split/part.h"

/* A record's file that only its assigned part reads, since only that knows no artifact took it. */
static inline bool ckpt_is_private(const ckpt_job *job, const ckpt_entry *file)
{
    return job->format->stage == CKPT_STAGE_RECORD && ckpt_is_marked(file, CKPT_MARK_ASSIGNED);
}

/* Appends the payload of a prepared job, but for its private files. */
void ckpt_job_pieces(const ckpt_job *job, size_t artifact, ckpt_arena *arena, ckpt_pieces *pieces);

/* Whether the share has any of the slot to answer for. */
bool ckpt_share_reaches(const ckpt_share *share, const ckpt_job *job, const ckpt_slot *slot);

/* Gives a slot that needs reading the outcome that it has in a sound file. */
void ckpt_assume_sound(ckpt_slot *slot);

/*
 * Scans a prepared job's share in place of `whole`, fills that in from `arena`, and publishes the
 * view.
 */
void ckpt_conclude_share(ckpt_job *job, ckpt_share *share, ckpt_scanner *whole,
                         const ckpt_anchors *anchors, ckpt_arena *arena);

/*
 * Concludes a prepared job as if it had itself scanned what these untrusted shares tell of. The
 * artifact gets `token` for its share.
 */
void ckpt_replay_shares(ckpt_job *job, const ckpt_anchors *anchors, ckpt_shares shares,
                        ckpt_share *token);

#endif
