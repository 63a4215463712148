#include "split/identity.h"

uint64_t ckpt_mix(uint64_t key, uint64_t number)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    key = (key + odd) * odd ^ number;
    key = (key ^ key >> 32) * odd;
    return key ^ key >> 29;
}

static uint64_t mix_bytes(uint64_t key, const uint8_t *data, size_t size)
{
    for (; size >= sizeof key; size -= sizeof key, data += sizeof key)
        key = ckpt_mix(key, ckpt_load_u64le(data));
    uint64_t rest = size;
    for (size_t i = 0; i < size; i++)
        rest = rest << 8 | data[i];
    return ckpt_mix(key, rest);
}

static uint64_t mix_text(uint64_t key, const char *text)
{
    return mix_bytes(key, (const uint8_t *)text, text ? strlen(text) : 0);
}

void ckpt_anchor_targets(ckpt_anchors *anchors, ckpt_survey *survey)
{
    anchors->keys = (ckpt_map){0};
    CKPT_EACH (entry, &survey->wanted) {
        if (ckpt_is_wanted((*entry)->parent))
            continue;
        bool added = true;
        uint64_t key = ckpt_mix(0, anchors->count++);
        for (const ckpt_entry *above = *entry; above && added; above = above->parent) {
            ckpt_map_value *value =
                ckpt_map_put_number(&survey->arena, &anchors->keys, (uintptr_t)above, &added);
            if (value && added)
                value->number = key =
                    ckpt_mix(key, ckpt_is_file(above) ? mix_text(0, above->name) : 0);
        }
    }
}

uint64_t ckpt_entry_key(const ckpt_anchors *anchors, const ckpt_entry *entry)
{
    uint64_t key = 0;
    for (; entry; entry = entry->parent) {
        const ckpt_map_value *anchor = ckpt_map_get_number(&anchors->keys, (uintptr_t)entry);
        if (anchor)
            return ckpt_mix(key, anchor->number);
        key = ckpt_mix(mix_text(key, entry->name), entry->embedded_offset);
    }
    return key;
}

uint64_t ckpt_claim_key(const ckpt_anchors *anchors, const ckpt_claim *claim)
{
    return mix_text(ckpt_entry_key(anchors, claim->subject.entry), claim->format->name);
}

uint64_t ckpt_slot_key(const ckpt_anchors *anchors, const ckpt_slot *slot)
{
    const ckpt_extent *extent = &slot->extent;
    const uint64_t traits[] = {extent->offset,          extent->size,      extent->crc,
                               extent->crc_kind,        extent->hash_kind, extent->codec,
                               extent->consumer != NULL};
    uint64_t key = mix_text(ckpt_entry_key(anchors, extent->file), ckpt_extent_item(extent));
    for (size_t i = 0; i < CKPT_COUNT(traits); i++)
        key = ckpt_mix(key, traits[i]);
    return mix_bytes(key, extent->hash, ckpt_hash_size(extent->hash_kind));
}

/* A folder's time moves with every log that is started in it. */
static uint64_t entry_digest(const ckpt_anchors *anchors, const ckpt_entry *entry)
{
    uint64_t key = ckpt_mix(ckpt_entry_key(anchors, entry), entry->stat.kind);
    if (!ckpt_is_file(entry))
        return key;
    /* An object's version is exact, but its time is coarser in some replies than in others. */
    bool has_version = entry->tree->store->is_remote;
    return ckpt_mix(ckpt_mix(key, entry->stat.size),
                    has_version ? entry->stat.inode : (uint64_t)entry->stat.mtime);
}

uint64_t ckpt_claim_digest(const ckpt_anchors *anchors, const ckpt_claim *claim)
{
    uint64_t sum = ckpt_claim_key(anchors, claim);
    CKPT_EACH (entry, &claim->entries)
        sum += entry_digest(anchors, *entry);
    return sum;
}

static uint64_t expectation_digest(const ckpt_anchors *anchors, const ckpt_expectation *expected)
{
    uint64_t key = ckpt_mix(entry_digest(anchors, expected->file), expected->crc);
    return mix_bytes(key, expected->hash, ckpt_hash_size(expected->hash_kind));
}

uint64_t ckpt_job_digest(const ckpt_anchors *anchors, const ckpt_job *job)
{
    uint64_t sum = ckpt_interrupted(job);
    CKPT_EACH (member, &job->members)
        if (member->role != CKPT_ROLE_LITTER)
            sum += entry_digest(anchors, member->entry);
    CKPT_EACH (slot, &job->slots)
        sum += ckpt_slot_key(anchors, slot);
    CKPT_EACH (expected, &job->expectations)
        if (!job->is_outside || ckpt_is_wanted((*expected)->file))
            sum += expectation_digest(anchors, *expected);
    return sum;
}
