/* Puts what the parts read into a job, in place of its scan. Nothing in a share is trusted. */
#include "split/share.h"

typedef struct {
    ckpt_scanner scanner;
    ckpt_job *job;
    const ckpt_anchors *anchors;
    ckpt_shares shares;
    ckpt_share *token;
    ckpt_map slots;   /* by key; of twins, the first */
    ckpt_map entries; /* by key */
    ckpt_zero_runs zeros;
} replay;

static void remember(ckpt_job *job, ckpt_map *map, uint64_t key, void *pointer)
{
    ckpt_map_value *value = ckpt_map_put_number(&job->lasting, map, key, NULL);
    if (value && !value->pointer)
        value->pointer = pointer;
}

static void *recall(const ckpt_map *map, uint64_t key)
{
    const ckpt_map_value *value = ckpt_map_get_number(map, key);
    return value ? value->pointer : NULL;
}

static void assume_all_sound(replay *self)
{
    ckpt_job *job = self->job;
    CKPT_EACH (slot, &job->slots) {
        if (slot->state != CKPT_SLOT_WAITING)
            continue;
        ckpt_assume_sound(slot);
        remember(job, &self->slots, ckpt_slot_key(self->anchors, slot), slot);
        for (ckpt_entry *file = slot->extent.file; file;
             file = file->is_embedded ? file->parent : NULL)
            remember(job, &self->entries, ckpt_entry_key(self->anchors, file), file);
    }
}

static void apply_result(const replay *self, const ckpt_reading_result *result)
{
    ckpt_slot *slot = recall(&self->slots, result->key);
    if (!slot)
        return;
    slot->crc ^= (uint32_t)result->difference;
    slot->state = (uint8_t)ckpt_max(slot->state, result->state);
    slot->is_proven &= !result->is_unproven;
    if (slot->hash && result->hash.size == ckpt_hash_size(slot->extent.hash_kind))
        memcpy(slot->hash, result->hash.data, result->hash.size);
}

static void copy_to_twins(const replay *self)
{
    CKPT_EACH (slot, &self->job->slots) {
        const ckpt_slot *first = recall(&self->slots, ckpt_slot_key(self->anchors, slot));
        if (!first || first == slot)
            continue;
        slot->crc = first->crc;
        slot->state = first->state;
        slot->is_proven = first->is_proven;
        if (slot->hash && slot->extent.hash_kind == first->extent.hash_kind)
            memcpy(slot->hash, first->hash, ckpt_hash_size(slot->extent.hash_kind));
    }
}

static bool has_floats(const ckpt_slot *slot)
{
    return slot && slot->extent.tensor && ckpt_dtype_has_floats(slot->extent.tensor->dtype);
}

/* NULL unless there is such a slot, and it has floats. */
static ckpt_tensor_state *tensor_at(const ckpt_job *job, uint64_t slot)
{
    return slot < job->slots.count && has_floats(&job->slots.items[slot])
               ? ckpt_tensor_state_of(job->slots.items[slot].extent.tensor)
               : NULL;
}

static void apply_values(ckpt_job *job, const ckpt_odd_tensor *odd)
{
    ckpt_tensor_state *tensor_state = tensor_at(job, odd->slot);
    if (!tensor_state ||
        (odd->found.huge.count && tensor_at(job, odd->found.huge.slot) != tensor_state))
        return;
    if (!tensor_state->bad_values)
        tensor_state->bad_values = CKPT_NEW(&job->lasting, ckpt_bad_values);
    if (tensor_state->bad_values)
        ckpt_bad_values_add(tensor_state->bad_values, &odd->found);
}

static void apply_zeros(replay *self, const ckpt_zero_pages *pages)
{
    const ckpt_slot *slot = recall(&self->slots, pages->key);
    if (has_floats(slot) && slot->offset <= pages->start && pages->start < pages->end &&
        pages->end <= slot->offset + slot->size)
        (void)CKPT_PUSH(&self->job->lasting, &self->zeros,
                        (ckpt_zero_run){slot, pages->start, pages->end});
}

static void apply_finding(const replay *self, const ckpt_scan_finding *found)
{
    const ckpt_finding *told = &found->finding;
    ckpt_entry *entry = recall(&self->entries, found->entry_key);
    ckpt_finding *finding =
        ckpt_lower(ckpt_flag(self->job, told->code, ckpt_item(ckpt_in(entry), told->item), "%s",
                             told->message),
                   told->severity);
    if (!finding)
        return;
    finding->file = entry ? finding->file : told->file;
    finding->offset = told->offset;
    finding->length = told->length;
    finding->cause = told->cause;
    finding->next = told->next;
    finding->has_own_next = told->has_own_next;
    finding->crc_kind = told->crc_kind;
    finding->crc_difference = told->crc_difference;
}

/* A pass keeps only its first runs. Where a cut made two passes of one, the surplus goes. */
static void drop_surplus_zeros(const ckpt_job *job, ckpt_zero_runs *zeros)
{
    CKPT_SORT(zeros, ckpt_compare_zero_runs);
    ckpt_zero_run previous = {0};
    size_t kept = 0;
    size_t in_pass = 0;
    CKPT_EACH (run, zeros) {
        uint64_t stride = ckpt_task_stride(ckpt_slot_file(job, run->slot));
        if (run->slot != previous.slot || run->start / stride != previous.start / stride)
            in_pass = 1;
        else
            in_pass += run->start != previous.end;
        previous = *run;
        if (in_pass <= CKPT_MOST_ZERO_RUNS)
            zeros->items[kept++] = previous;
    }
    zeros->count = kept;
}

static void apply_share(replay *self, const ckpt_share *share)
{
    ckpt_job *job = self->job;
    CKPT_EACH (result, &share->results)
        apply_result(self, result);
    CKPT_EACH (odd, &share->tensors)
        apply_values(job, odd);
    CKPT_EACH (blank, &share->blanks)
        if (tensor_at(job, blank->slot))
            tensor_at(job, blank->slot)->blank_size += blank->size;
    CKPT_EACH (pages, &share->zeros)
        apply_zeros(self, pages);
    CKPT_EACH (found, &share->findings)
        apply_finding(self, found);
    if (share->counted)
        job->count = (job->count == CKPT_UNKNOWN ? 0 : job->count) + share->counted;
}

static void scan(ckpt_scanner *scanner, ckpt_job *job, ckpt_zero_runs *zeros)
{
    replay *self = (replay *)scanner;
    size_t first_finding = job->findings.count;
    assume_all_sound(self);
    CKPT_EACH (share, &self->shares)
        apply_share(self, *share);
    copy_to_twins(self);
    ckpt_tidy_findings(job, first_finding);
    drop_surplus_zeros(job, &self->zeros);
    *zeros = self->zeros;
}

static void annotate(ckpt_scanner *scanner, ckpt_arena *arena, ckpt_artifact *artifact)
{
    (void)arena;
    artifact->share = ((replay *)scanner)->token;
}

void ckpt_replay_shares(ckpt_job *job, const ckpt_anchors *anchors, ckpt_shares shares,
                        ckpt_share *token)
{
    replay self = {{scan, .annotate = annotate}, job, anchors, shares, token};
    job->is_replayed = true;
    ckpt_conclude_with(job, &self.scanner);
}
