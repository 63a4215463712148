/*
 * An expectation with a CRC for each block is scanned as spans: ordinary extents of many blocks,
 * whose CRCs are joined from theirs. So it costs no more than one CRC of the whole file, and only a
 * span that fails is read again to find the blocks. For the engine.
 */
#ifndef CKPT_READER_BLOCKS_H
#define CKPT_READER_BLOCKS_H

#include "reader/job.h"

void ckpt_add_spans(ckpt_job *job, const ckpt_expectation *expectation);

/* The expectation that the slot is a span of, or NULL. */
const ckpt_expectation *ckpt_span_of(const ckpt_slot *slot);

static inline bool ckpt_slot_has_spans(const ckpt_slot *slot)
{
    return slot->expected && slot->expected->block_size;
}

static inline bool ckpt_slot_is_passive(const ckpt_slot *slot)
{
    return slot->extent.consumer && slot->extent.consumer->is_passive;
}

/* Whether the slot is the artifact's, and not a record's or a passive consumer's. */
static inline bool ckpt_slot_is_own(const ckpt_slot *slot)
{
    return !slot->expected && !ckpt_span_of(slot) && !ckpt_slot_is_passive(slot);
}

/* After the scan. Both hold for a slot that has no spans. */
bool ckpt_spans_were_read(const ckpt_job *job, const ckpt_slot *slot);
bool ckpt_spans_match(const ckpt_job *job, const ckpt_slot *slot);

#endif
