/*
 * CRCs of one kind add up, so those that a file stores of its parts give the CRC that all of it
 * ought to have. Only the bytes between the parts have to be fetched.
 */
#include "engine/remote/object.h"

/* The most that is fetched of a file for a fold. */
static uint64_t allowance(uint64_t size)
{
    return 4 * CKPT_MIB + size / 64;
}

static bool ignore_bytes(ckpt_stream *stream, ckpt_bytes bytes)
{
    (void)stream, (void)bytes;
    return true;
}

/* The scan takes the CRC of such an extent, and holds it against nothing. */
static const ckpt_consumer gap = {.feed = ignore_bytes, .takes_pieces = true, .is_passive = true};

static void choose_kind(ckpt_stored_object *object)
{
    CKPT_EACH (slot, &object->slots) {
        const ckpt_consumer *consumer = slot->extent.consumer;
        ckpt_crc_kind kind =
            slot->extent.crc_kind || !consumer ? slot->extent.crc_kind : consumer->crc_kind;
        if (!kind || !slot->size || !ckpt_slot_is_own(slot))
            continue;
        object->own_kind = kind;
        if ((object->is_folding = ckpt_sums_crc(&object->stored, kind, &(uint32_t){0})))
            return;
    }
}

/* Marks the outermost extents that only a CRC of their stored bytes checks. Returns their size. */
static uint64_t choose_parts(ckpt_stored_object *object)
{
    uint64_t end = 0, size = 0;
    CKPT_EACH (slot, &object->slots) {
        const ckpt_extent *extent = &slot->extent;
        slot->is_folded = slot->is_spared && slot->offset >= end && ckpt_slot_is_own(slot) &&
                          extent->crc_kind == object->own_kind && !extent->codec &&
                          !extent->hash_kind && !extent->consumer;
        if (slot->is_folded) {
            end = slot->offset + slot->size;
            size += slot->size;
        }
    }
    return size;
}

/* What lies wholly in a gap is fetched anyway, so it is checked by its own rules. */
static void read_within(ckpt_slot *first, const ckpt_slot *last, uint64_t start, uint64_t end)
{
    for (ckpt_slot *slot = first; slot < last; slot++)
        if (ckpt_slot_is_own(slot) && slot->offset >= start && slot->offset + slot->size <= end)
            slot->is_spared = false;
}

void ckpt_fold_plan(ckpt_job *job, ckpt_stored_object *object, ckpt_extents *wanted)
{
    choose_kind(object);
    if (!object->is_folding)
        return;
    uint64_t size = object->file->stat.size;
    object->uncovered = size - choose_parts(object);
    object->is_folding = object->uncovered <= allowance(size);
    ckpt_slot *first = object->slots.items, *last = first + object->slots.count;
    uint64_t start = 0;
    for (ckpt_slot *next = first; object->is_folding && next <= last; next++) {
        if (next < last && !next->is_folded)
            continue;
        uint64_t end = next < last ? next->offset : size;
        read_within(first, next, start, end);
        if (end > start)
            (void)CKPT_PUSH(&job->lasting, wanted,
                            (ckpt_extent){object->file, start, end - start,
                                          .crc_kind = object->own_kind, .consumer = &gap});
        if (next == last)
            break;
        start = next->offset + next->size;
        first = next + 1;
    }
}

ckpt_agreement ckpt_fold_compare(const ckpt_stored_object *object)
{
    uint32_t stored, folded = 0;
    if (!object->is_folding || !ckpt_sums_crc(&object->stored, object->own_kind, &stored))
        return CKPT_SUMS_INCOMPARABLE;
    CKPT_EACH (slot, &object->slots) {
        bool is_gap = slot->extent.consumer == &gap;
        if (is_gap && slot->state != CKPT_SLOT_READ)
            return CKPT_SUMS_INCOMPARABLE;
        if (is_gap || slot->is_folded)
            folded ^= ckpt_crc_shift(object->own_kind, is_gap ? slot->crc : slot->extent.crc,
                                     object->file->stat.size - slot->offset - slot->size);
    }
    return folded == stored ? CKPT_SUMS_AGREE : CKPT_SUMS_DIFFER;
}
