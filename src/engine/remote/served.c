/* Holds the bytes that a store serves against the checksum that it keeps of them. */
#include "engine/remote/object.h"

static bool feed(ckpt_stream *stream, ckpt_bytes bytes)
{
    const ckpt_stored_object *object = stream->extent->context;
    uint64_t *crc64 = stream->state;
    if (object->stored.has_crc64)
        *crc64 = ckpt_crc64_update(*crc64, bytes);
    return true;
}

static void end(ckpt_stream *stream)
{
    ckpt_stored_object *object = (ckpt_stored_object *)stream->extent->context;
    object->crc64 ^=
        ckpt_crc64_shift(*(uint64_t *)stream->state, stream->extent->size - stream->position);
}

/* The scan itself takes the other kinds. */
static const ckpt_consumer served = {sizeof(uint64_t), feed, end, .takes_pieces = true,
                                     .is_passive = true};

ckpt_extent ckpt_served_extent(ckpt_stored_object *object)
{
    ckpt_sums one = ckpt_sums_handiest(&object->stored);
    ckpt_extent whole = {object->file,
                         .size = object->file->stat.size,
                         .hash = object->stored.hash,
                         .hash_kind = one.hash_kind,
                         .consumer = &served,
                         .context = object};
    if (one.has_crc32 || one.has_crc32c)
        whole.crc_kind = one.has_crc32 ? CKPT_CRC32 : CKPT_CRC32C;
    ckpt_sums_crc(&one, whole.crc_kind, &whole.crc);
    return whole;
}

bool ckpt_slot_is_served(const ckpt_slot *slot)
{
    return slot->extent.consumer == &served;
}

const char *ckpt_served_name(const ckpt_slot *slot)
{
    return ckpt_sums_name(&((const ckpt_stored_object *)slot->extent.context)->stored);
}

uint64_t ckpt_served_withhold_crc64(const ckpt_slot *slot, bool has_start)
{
    ckpt_stored_object *object = (ckpt_stored_object *)slot->extent.context;
    if (!ckpt_slot_is_served(slot) || !object->stored.has_crc64)
        return 0;
    uint64_t difference = object->crc64 ^ (has_start ? object->stored.crc64 : 0);
    object->crc64 = object->stored.crc64;
    return difference;
}

bool ckpt_served_is_matched_hash(const ckpt_slot *slot)
{
    const ckpt_stored_object *object = slot->extent.context;
    return ckpt_slot_is_served(slot) && object->served == CKPT_SUMS_AGREE &&
           object->stored.is_identity && !object->file->expected;
}

void ckpt_flag_served(ckpt_job *job, ckpt_place place, const char *checksum_name)
{
    ckpt_advise(job,
                ckpt_flag(job, CKPT_CHECKSUM, place,
                          "the bytes that the store serves do not have the %s that it keeps",
                          checksum_name),
                "upload it again");
}

ckpt_agreement ckpt_served_compare(const ckpt_stored_object *object)
{
    const ckpt_sums *stored = &object->stored;
    CKPT_EACH (slot, &object->slots)
        if (ckpt_slot_is_served(slot) && slot->state == CKPT_SLOT_READ)
            return ckpt_slot_matches(slot) && (!stored->has_crc64 || object->crc64 == stored->crc64)
                       ? CKPT_SUMS_AGREE
                       : CKPT_SUMS_DIFFER;
    return CKPT_SUMS_INCOMPARABLE;
}
