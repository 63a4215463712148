#include "engine/scan/embedded_crc.h"

#include "engine/conclude.h"
#include "reader/blocks.h"

static bool has_own_crc(const ckpt_slot *slot)
{
    return slot->extent.crc_kind && !slot->extent.codec && slot->size && ckpt_slot_is_own(slot);
}

void ckpt_embedded_crc_announce(ckpt_embedded_crc *embedded, ckpt_job *job, const ckpt_slot *slot)
{
    if (embedded->is_announced || !has_own_crc(slot))
        return;
    embedded->is_announced = true;
    ckpt_announce(job, ckpt_slot_file(job, slot), ckpt_slot_end(slot), sizeof slot->extent.crc);
}

void ckpt_embedded_crc_learn(ckpt_embedded_crc *embedded, ckpt_job *job, const ckpt_slot *slot)
{
    const ckpt_extent *extent = &slot->extent;
    if (embedded->is_known || !has_own_crc(slot))
        return;
    embedded->is_known = true;
    ckpt_entry *file = ckpt_slot_file(job, slot);
    uint64_t end = slot->offset + slot->size;
    uint8_t behind[sizeof extent->crc];
    if (ckpt_fits(end, sizeof behind, file->stat.size) &&
        (!ckpt_read(job, file, end, behind, sizeof behind) ||
         ckpt_load_u32le(behind) == extent->crc))
        embedded->kind = extent->crc_kind;
}
