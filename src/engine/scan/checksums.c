/* Turns the state of the slots into findings, and works out what checksums have proven. */
#include "engine/remote/check.h"
#include "reader/blocks.h"

static bool has_checksum(const ckpt_slot *slot)
{
    return slot->extent.crc_kind || slot->extent.hash_kind || ckpt_slot_has_spans(slot);
}

/* An extent comes before those within it, and lost ones after all others of their file. */
static int compare_slots(const void *a, const void *b)
{
    const ckpt_slot *first = a;
    const ckpt_slot *second = b;
    int order = ckpt_order(first->member, second->member);
    order = order ? order : ckpt_order(first->offset, second->offset);
    if (!order && first->offset == CKPT_UNKNOWN)
        return ckpt_order(first->sequence, second->sequence);
    order = order ? order : ckpt_order(second->size, first->size);
    order = order ? order : ckpt_order(has_checksum(second), has_checksum(first));
    return order ? order : ckpt_order(first->sequence, second->sequence);
}

/* `slots` are the lost extents of one file. */
static void flag_lost(ckpt_job *job, const ckpt_slot *slots, size_t count)
{
    const ckpt_extent *first = NULL;
    uint64_t needed = 0;
    uint64_t tensors = 0;
    for (const ckpt_slot *slot = slots; slot < slots + count; slot++) {
        const ckpt_extent *extent = &slot->extent;
        uint64_t end;
        needed = ckpt_max(needed, ckpt_add(extent->offset, extent->size, &end) ? end : UINT64_MAX);
        if (ckpt_extent_item(extent) && (!first || extent->offset < first->offset))
            first = extent;
        if (extent->tensor && !ckpt_tensor_state_of(extent->tensor)->is_lost)
            tensors += ckpt_tensor_state_of(extent->tensor)->is_lost = true;
    }
    ckpt_entry *file = slots->extent.file;
    uint64_t size = file->stat.size;
    ckpt_phrase has = ckpt_size_text(size);
    ckpt_phrase needs = ckpt_size_text(needed);
    if (ckpt_text_is(has.text, needs.text)) {
        has = ckpt_count_text(size, "");
        needs = ckpt_count_text(needed, "byte");
    }
    const char *item = first ? ckpt_extent_item(first) : NULL;
    const char *loss = "";
    if (item && tensors > 1)
        loss = ckpt_arena_printf(&job->lasting, "; %s are lost, from %s on",
                                 ckpt_count_text(tensors, "tensor").text, item);
    else if (item)
        loss = ckpt_arena_printf(&job->lasting, "; %s is lost", item);
    ckpt_flag(job, CKPT_TRUNCATED, ckpt_item(ckpt_over(file, size, needed - size), item),
              "it has %s of %s%s", has.text, needs.text, loss);
}

void ckpt_sort_slots(ckpt_job *job)
{
    ckpt_slot *slots = job->slots.items;
    bool sorted = true;
    for (size_t i = 1; sorted && i < job->slots.count; i++)
        sorted = compare_slots(&slots[i - 1], &slots[i]) < 0;
    if (!sorted)
        CKPT_SORT(&job->slots, compare_slots);
}

void ckpt_flag_lost_extents(ckpt_job *job)
{
    ckpt_sort_slots(job);
    const ckpt_slot *slots = job->slots.items;
    for (size_t i = 0, count = 1; i < job->slots.count; i += count, count = 1) {
        if (slots[i].offset != CKPT_UNKNOWN)
            continue;
        while (i + count < job->slots.count && slots[i + count].offset == CKPT_UNKNOWN &&
               slots[i + count].extent.file == slots[i].extent.file)
            count++;
        flag_lost(job, &slots[i], count);
    }
}

static bool crc_matches(const ckpt_slot *slot)
{
    return !slot->extent.crc_kind || slot->crc == slot->extent.crc;
}

bool ckpt_job_is_mendable(const ckpt_job *job)
{
    const ckpt_store *store = job->survey->tree.store;
    CKPT_EACH (slot, &job->slots)
        if (has_checksum(slot))
            return job->survey->depth == 0 && store->is_live && !store->is_remote &&
                   !job->is_outside;
    return false;
}

bool ckpt_slot_matches(const ckpt_slot *slot)
{
    size_t size = ckpt_hash_size(slot->extent.hash_kind);
    return crc_matches(slot) && (size == 0 || memcmp(slot->hash, slot->extent.hash, size) == 0);
}

static void flag_mismatch(ckpt_job *job, ckpt_slot *slot)
{
    const ckpt_extent *extent = &slot->extent;
    slot->state = CKPT_SLOT_DAMAGED;
    ckpt_place place = ckpt_extent_place(extent);
    ckpt_finding *finding =
        crc_matches(slot) ? ckpt_flag(job, CKPT_CHECKSUM, place, "its %s is not the recorded one",
                                      ckpt_hash_name(extent->hash_kind))
                          : ckpt_flag_crc(job, place, extent->crc_kind, slot->crc, extent->crc);
    if (finding)
        finding->slot = slot;
}

static void note_in_tensor(const ckpt_slot *slot, bool is_damaged)
{
    ckpt_tensor_state *of_tensor = ckpt_tensor_state_of(slot->extent.tensor);
    if (!of_tensor)
        return;
    of_tensor->is_uncovered |= !slot->is_covered;
    of_tensor->is_damaged |= is_damaged;
    of_tensor->is_unread |= slot->state == CKPT_SLOT_UNREAD;
}

/* `slots` are all that the member has. */
static void compare_member(ckpt_job *job, ckpt_member *member, ckpt_slot *slots, size_t count)
{
    uint64_t proven_end = member->declared_proven ? CKPT_UNKNOWN : 0;
    uint64_t damaged_end = 0;
    bool all_covered = !member->declared_unproven;
    size_t judged = 0;
    for (ckpt_slot *slot = slots; slot < slots + count; slot++) {
        if (ckpt_slot_is_passive(slot))
            continue;
        judged++;
        bool was_read = slot->state == CKPT_SLOT_READ;
        bool matches = was_read && ckpt_slot_matches(slot) && ckpt_spans_match(job, slot);
        if (was_read && !matches && !slot->expected && !ckpt_span_of(slot))
            flag_mismatch(job, slot);
        slot->is_proven = matches && (slot->is_proven || has_checksum(slot));
        job->has_proof |= slot->is_proven;
        if (slot->is_proven)
            proven_end =
                slot->expected ? CKPT_UNKNOWN : ckpt_max(proven_end, slot->offset + slot->size);
        bool inside = slot->offset < proven_end && slot->size <= proven_end - slot->offset;
        slot->is_covered = slot->is_proven || inside || (slot->extent.size == 0 && !slot->expected);
        all_covered &= slot->is_covered;
        if (slot->state == CKPT_SLOT_DAMAGED && slot->size)
            damaged_end = ckpt_max(damaged_end, slot->offset + slot->size);
        note_in_tensor(slot, slot->state == CKPT_SLOT_DAMAGED ||
                                 (slot->offset < damaged_end && !slot->is_covered));
    }
    all_covered &= judged || member->entry->stat.size == 0;
    member->is_covered = all_covered || proven_end == CKPT_UNKNOWN;
}

void ckpt_compare_checksums(ckpt_job *job)
{
    size_t first = 0;
    for (size_t member = 0; member < job->members.count && !ckpt_interrupted(job); member++) {
        size_t count = 0;
        while (first + count < job->slots.count && job->slots.items[first + count].member == member)
            count++;
        ckpt_slot none;
        compare_member(job, &job->members.items[member], count ? &job->slots.items[first] : &none,
                       count);
        first += count;
    }
}

uint64_t ckpt_count_matched_files(const ckpt_job *job,
                                  bool (*counts)(const void *context, const ckpt_slot *slot),
                                  const void *context)
{
    uint64_t count = 0;
    size_t counted = SIZE_MAX;
    CKPT_EACH (slot, &job->slots) {
        bool matches = slot->expected ? slot->is_proven : ckpt_served_is_matched_hash(slot);
        if (!matches || slot->member == counted)
            continue;
        counted = slot->member;
        count += !counts || counts(context, slot);
    }
    return count;
}

void ckpt_judge_expectations(ckpt_job *job)
{
    for (size_t i = 0; i < job->slots.count && !ckpt_interrupted(job); i++) {
        const ckpt_slot *slot = &job->slots.items[i];
        if (!slot->expected || slot->state == CKPT_SLOT_UNREAD)
            continue;
        bool scanned = slot->state == CKPT_SLOT_READ && ckpt_spans_were_read(job, slot);
        ckpt_comparison comparison = {slot->expected, scanned, slot->is_proven,
                                      scanned ? slot->hash : NULL, slot};
        const ckpt_format *record = slot->expected->record->format;
        size_t first_finding = job->findings.count;
        ckpt_frame frame;
        ckpt_frame_enter(job, &frame);
        frame.format = record;
        if (record->judge)
            record->judge(job, &comparison);
        else
            ckpt_flag_mismatch(job, &comparison);
        ckpt_frame_leave(job);
        if (scanned && !comparison.matches && first_finding < job->findings.count &&
            !job->findings.items[first_finding]->slot)
            job->findings.items[first_finding]->slot = slot;
    }
}
