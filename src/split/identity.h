/*
 * Numbers by which parts name the same things. They depend on no address, device or inode, nor on
 * where a target is mounted or how it is spelled.
 */
#ifndef CKPT_SPLIT_IDENTITY_H
#define CKPT_SPLIT_IDENTITY_H

#include "engine/survey.h"

uint64_t ckpt_mix(uint64_t key, uint64_t number);

/* The keys of the targets and the folders above them. All else is named from these. */
typedef struct {
    ckpt_map keys; /* by an entry's address */
    uint64_t count;
} ckpt_anchors;

/* Replaces those of an earlier survey, whose keys it does not use again. */
void ckpt_anchor_targets(ckpt_anchors *anchors, ckpt_survey *survey);

uint64_t ckpt_entry_key(const ckpt_anchors *anchors, const ckpt_entry *entry);
uint64_t ckpt_claim_key(const ckpt_anchors *anchors, const ckpt_claim *claim);

/* Equal for two slots only if they ask the same of the same bytes. */
uint64_t ckpt_slot_key(const ckpt_anchors *anchors, const ckpt_slot *slot);

/* These change with a file's size or time, and with any checksum that a job has come across. */
uint64_t ckpt_claim_digest(const ckpt_anchors *anchors, const ckpt_claim *claim);
uint64_t ckpt_job_digest(const ckpt_anchors *anchors, const ckpt_job *job);

#endif
