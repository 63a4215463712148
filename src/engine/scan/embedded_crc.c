#include "engine/scan/embedded_crc.h"

#include "engine/conclude.h"
#include "reader/blocks.h"

void ckpt_embedded_crc_learn(ckpt_embedded_crc *embedded, ckpt_job *job, const ckpt_slot *slot)
{
    const ckpt_extent *extent = &slot->extent;
    if (embedded->is_known || !extent->crc_kind || extent->codec || !slot->size ||
        !ckpt_slot_is_own(slot))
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
