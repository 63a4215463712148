/* Feeds a piece of one extent to everything that wants it: codec, CRC, hash, values, consumer. */
#ifndef CKPT_ENGINE_SCAN_PASS_H
#define CKPT_ENGINE_SCAN_PASS_H

#include "engine/conclude.h"

typedef struct ckpt_pass {
    struct ckpt_pass *next;
    ckpt_job *job;
    ckpt_slot *slot;
    uint64_t start, position; /* in the extent's stored bytes */
    ckpt_arena arena;
    ckpt_decoder *decoder;

    uint64_t plain_size; /* what has come out of the codec, or the position if there is none */
    uint32_t crc;
    ckpt_hasher *hasher;
    ckpt_stream stream;
    bool is_stopped, scans_values;

    ckpt_zero_runs *zeros; /* NULL unless it looks for them */
    ckpt_zero_run zero_run;
    size_t zero_run_count;

    struct ckpt_pass *host; /* only within ckpt_pass_feed_both */
    uint64_t values_from;   /* where the first whole element of the piece starts */
    ckpt_value_scan values;
} ckpt_pass;

static inline bool ckpt_extent_has_values(const ckpt_extent *extent)
{
    return extent->tensor && !extent->is_opaque && ckpt_dtype_has_floats(extent->tensor->dtype);
}

/* Whether anything wants the slot's bytes at all. */
bool ckpt_slot_needs_reading(const ckpt_job *job, const ckpt_slot *slot);

/* Whether it needs them in one piece and in order. */
static inline bool ckpt_slot_is_ordered(const ckpt_slot *slot)
{
    const ckpt_consumer *consumer = slot->extent.consumer;
    return slot->extent.hash_kind || slot->extent.codec || (consumer && !consumer->takes_pieces);
}

/* For the piece from `position` on. Every pass that begins is ended. */
void ckpt_pass_begin(ckpt_pass *pass, ckpt_job *job, ckpt_slot *slot, uint64_t position,
                     ckpt_arena *parent, ckpt_zero_runs *zeros);

/* False once it wants no more. */
bool ckpt_pass_feed(ckpt_pass *pass, ckpt_bytes bytes);

/* Whether it wants nothing but a CRC, as for a span of a seal, or nothing but values. */
bool ckpt_pass_only_sums(const ckpt_pass *pass);
bool ckpt_pass_only_scans(const ckpt_pass *pass);

/* Feeds the same bytes to one pass of each of these kinds, in a single loop. */
void ckpt_pass_feed_both(ckpt_pass *pass, ckpt_pass *host, ckpt_bytes bytes);

/* How many bytes past its piece the pass needs to see its last element whole. */
size_t ckpt_pass_overhang(const ckpt_pass *pass);

/* Adds the piece's results to the slot and its tensor, unless the piece could not be read. */
void ckpt_pass_end(ckpt_pass *pass, bool was_read);

#endif
