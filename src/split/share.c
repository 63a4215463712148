#include "split/share.h"

#include "reader/blocks.h"

static bool awaits_reading(const ckpt_job *job, const ckpt_slot *slot)
{
    return slot->state == CKPT_SLOT_WAITING && ckpt_slot_needs_reading(job, slot);
}

static bool is_scanned(const ckpt_job *job)
{
    return !ckpt_interrupted(job) && !ckpt_settings_of(job)->quick;
}

/* A seal's span stays whole, so that one part can name its faulty blocks. */
static bool is_divisible(const ckpt_slot *slot)
{
    return slot->size > CKPT_PAGE_SIZE && !ckpt_slot_is_ordered(slot) && !ckpt_span_of(slot);
}

typedef struct {
    ckpt_arena *arena;
    ckpt_pieces *pieces;
    ckpt_piece open; /* divisible, and not yet added; it starts where the last piece ended */
} cutter;

static void close_at(cutter *self, uint64_t offset)
{
    ckpt_piece piece = self->open;
    piece.end = ckpt_min(piece.end, offset);
    if (piece.start < piece.end)
        (void)CKPT_PUSH(self->arena, self->pieces, piece);
    self->open.start = ckpt_max(self->open.start, offset);
}

/* Indivisible slots that overlap make one piece, with whatever else lies over their bytes. */
static void add_indivisible(cutter *self, const ckpt_slot *slot)
{
    close_at(self, slot->offset);
    if (self->open.start == slot->offset)
        (void)CKPT_PUSH(self->arena, self->pieces,
                        (ckpt_piece){slot->offset, 0, self->open.artifact, slot->member});
    self->open.start = ckpt_max(self->open.start, ckpt_slot_end(slot));
    if (self->arena->state == CKPT_ARENA_OK)
        self->pieces->items[self->pieces->count - 1].end = self->open.start;
}

void ckpt_job_pieces(const ckpt_job *job, size_t artifact, ckpt_arena *arena, ckpt_pieces *pieces)
{
    const ckpt_piece fresh = {.artifact = artifact, .is_divisible = true};
    cutter self = {arena, pieces, fresh};
    CKPT_EACH (slot, &job->slots) {
        if (!slot->size || !is_scanned(job) || !awaits_reading(job, slot) ||
            ckpt_is_private(job, ckpt_slot_file(job, slot)))
            continue;
        if (slot->member != self.open.member) {
            close_at(&self, CKPT_UNKNOWN);
            self.open = fresh;
            self.open.member = slot->member;
        }
        if (!is_divisible(slot)) {
            add_indivisible(&self, slot);
            continue;
        }
        if (slot->offset > self.open.end)
            close_at(&self, slot->offset);
        self.open.end = ckpt_max(self.open.end, ckpt_slot_end(slot));
    }
    close_at(&self, CKPT_UNKNOWN);
}

/* The first range that has some of `wanted` after the range `previous`; NULL if there is none. */
static const ckpt_member_range *range_within(const ckpt_share *share, ckpt_member_range wanted,
                                             const ckpt_member_range *previous)
{
    const ckpt_member_range *ranges = share->ranges.items;
    size_t low = previous ? (size_t)(previous - ranges) + 1 : 0;
    for (size_t high = share->ranges.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = ckpt_order(ranges[middle].member, wanted.member);
        if (order < 0 || (order == 0 && ranges[middle].end <= wanted.start))
            low = middle + 1;
        else
            high = middle;
    }
    bool is_found = low < share->ranges.count && ranges[low].member == wanted.member &&
                    ranges[low].start < wanted.end;
    return is_found ? &ranges[low] : NULL;
}

typedef struct {
    bool has_some, has_start, has_all;
} portion;

static portion portion_of(const ckpt_share *share, const ckpt_job *job, const ckpt_slot *slot)
{
    if (!slot->size || !ckpt_slot_needs_reading(job, slot)) {
        bool is_ours = share->is_home || ckpt_is_private(job, ckpt_slot_file(job, slot));
        return (portion){is_ours, is_ours, is_ours};
    }
    const ckpt_member_range *range = range_within(
        share, (ckpt_member_range){slot->member, slot->offset, ckpt_slot_end(slot)}, NULL);
    bool has_start = range && range->start <= slot->offset;
    return (portion){range != NULL, has_start, has_start && range->end >= ckpt_slot_end(slot)};
}

bool ckpt_share_reaches(const ckpt_share *share, const ckpt_job *job, const ckpt_slot *slot)
{
    return portion_of(share, job, slot).has_some;
}

/* The scanner of one share. */
typedef struct {
    ckpt_scanner scanner;
    ckpt_scanner *whole; /* that would scan all of the job */
    ckpt_job *job;
    ckpt_share *share;
    const ckpt_anchors *anchors;
    ckpt_arena *arena;
} share_scanner;

static void add_clipped(ckpt_arena *arena, ckpt_plan *plan, ckpt_task task, ckpt_slot *const *slots)
{
    size_t first = plan->slots.count;
    for (size_t i = 0; i < task.count; i++)
        if (!task.file || (slots[i]->offset < task.end && ckpt_slot_end(slots[i]) > task.start))
            (void)CKPT_PUSH(arena, &plan->slots, slots[i]);
    task.first = first;
    task.count = plan->slots.count - first;
    if (task.count)
        (void)CKPT_PUSH(arena, &plan->tasks, task);
}

/* Narrows a plan to the ranges of the share. */
static ckpt_plan clip(const void *share, ckpt_plan whole, ckpt_arena *arena)
{
    ckpt_plan plan = {0};
    CKPT_EACH (task, &whole.tasks) {
        if (task->count == 0)
            continue;
        ckpt_slot *const *slots = whole.slots.items + task->first;
        ckpt_member_range wanted = {slots[0]->member, task->start, task->end};
        if (!task->file)
            add_clipped(arena, &plan, *task, slots);
        for (const ckpt_member_range *range = NULL;
             task->file && (range = range_within(share, wanted, range));) {
            ckpt_task clipped = *task;
            clipped.start = ckpt_max(task->start, range->start);
            clipped.end = ckpt_min(task->end, range->end);
            add_clipped(arena, &plan, clipped, slots);
        }
    }
    return plan;
}

static bool may_prove_itself(const ckpt_slot *slot)
{
    return slot->extent.consumer || slot->extent.codec;
}

void ckpt_assume_sound(ckpt_slot *slot)
{
    slot->state = CKPT_SLOT_READ;
    slot->crc = slot->extent.crc;
    slot->is_proven = may_prove_itself(slot);
    (void)ckpt_served_withhold_crc64(slot, false);
    if (slot->hash)
        memcpy(slot->hash, slot->extent.hash, ckpt_hash_size(slot->extent.hash_kind));
}

static const char *file_of(const share_scanner *self, const ckpt_slot *slot)
{
    const ckpt_entry *shown = slot->extent.file;
    while (shown->is_embedded && !shown->name[0])
        shown = shown->parent;
    return ckpt_entry_path(self->arena, shown);
}

static void note_cut(const share_scanner *self, const ckpt_slot *slot, uint64_t key)
{
    const ckpt_extent *extent = &slot->extent;
    bool is_served = ckpt_slot_is_served(slot);
    const char *item = is_served ? ckpt_served_name(slot) : ckpt_extent_item(extent);
    (void)CKPT_PUSH(self->arena, &self->share->cuts,
                    (ckpt_cut){key, extent->offset, extent->size, file_of(self, slot),
                               ckpt_arena_string(self->arena, item),
                               is_served ? CKPT_CRC_NONE : extent->crc_kind, extent->crc});
}

static void note_result(const share_scanner *self, ckpt_slot *slot)
{
    const ckpt_extent *extent = &slot->extent;
    portion ours = portion_of(self->share, self->job, slot);
    ckpt_reading_result result = {ckpt_slot_key(self->anchors, slot), .state = slot->state,
                                  .is_unproven = may_prove_itself(slot) && !slot->is_proven};
    if (extent->crc_kind)
        result.difference = slot->crc ^ (ours.has_start ? extent->crc : 0);
    if (!ours.has_all)
        result.difference ^= ckpt_served_withhold_crc64(slot, ours.has_start);
    size_t size = ckpt_hash_size(extent->hash_kind);
    if (size && slot->state == CKPT_SLOT_READ && memcmp(slot->hash, extent->hash, size) != 0)
        result.hash = ckpt_arena_copy(self->arena, (ckpt_bytes){slot->hash, size});
    if (result.difference || result.state != CKPT_SLOT_READ || result.is_unproven ||
        result.hash.size)
        (void)CKPT_PUSH(self->arena, &self->share->results, result);
    if (ours.has_all)
        return;
    slot->crc = extent->crc;
    if (ours.has_start && (extent->crc_kind || ckpt_slot_is_served(slot)))
        note_cut(self, slot, result.key);
}

static int compare_results(const void *a, const void *b)
{
    const ckpt_reading_result *first = a;
    const ckpt_reading_result *second = b;
    int order = ckpt_order(first->key, second->key);
    order = order ? order : ckpt_order(second->state, first->state);
    return order ? order : ckpt_order(second->is_unproven, first->is_unproven);
}

/* Twin slots have one key, and their differences would cancel. The gravest result stays. */
static void drop_twins(ckpt_share *share)
{
    size_t kept = 0;
    CKPT_SORT(&share->results, compare_results);
    CKPT_EACH (result, &share->results)
        if (kept == 0 || share->results.items[kept - 1].key != result->key)
            share->results.items[kept++] = *result;
    share->results.count = kept;
}

/* Damage in any of a tensor's files explains its values, so each gets an entry that adds none. */
static void note_further_file(const share_scanner *self, ckpt_odd_tensor odd, const ckpt_slot *slot)
{
    if (slot->member == self->job->slots.items[odd.slot].member)
        return;
    odd.file = file_of(self, slot);
    odd.found = (ckpt_bad_values){.first_nan = CKPT_UNKNOWN, .first_inf = CKPT_UNKNOWN};
    (void)CKPT_PUSH(self->arena, &self->share->tensors, odd);
}

/* Only the totals of a tensor mean something, so the view is left without them. */
static void withhold_values(const share_scanner *self)
{
    ckpt_map firsts = {0}; /* for each tensor, its first index in the share */
    for (size_t i = 0; i < self->job->slots.count; i++) {
        const ckpt_slot *slot = &self->job->slots.items[i];
        ckpt_tensor_state *tensor_state = ckpt_tensor_state_of(slot->extent.tensor);
        ckpt_map_value *first = ckpt_map_get_number(&firsts, (uintptr_t)tensor_state);
        if (first && first->number < self->share->tensors.count)
            note_further_file(self, self->share->tensors.items[first->number], slot);
        if (!tensor_state || !tensor_state->bad_values)
            continue;
        first = ckpt_map_put_number(&self->job->lasting, &firsts, (uintptr_t)tensor_state, NULL);
        if (first)
            first->number = self->share->tensors.count;
        const ckpt_tensor *tensor = &tensor_state->tensor;
        (void)CKPT_PUSH(
            self->arena, &self->share->tensors,
            (ckpt_odd_tensor){
                i, file_of(self, slot), ckpt_arena_string(self->arena, tensor->name),
                ckpt_element_count(tensor), tensor->dtype->block_items > 1,
                *tensor_state->bad_values, tensor_state->use == CKPT_USE_DATA,
                ckpt_dtype_id_of(tensor->dtype),
                file_of(self, &self->job->slots.items[tensor_state->bad_values->huge.slot])});
        tensor_state->bad_values = NULL;
    }
}

/* The same holds for blank bytes. */
static void withhold_blanks(const share_scanner *self)
{
    ckpt_share *share = self->share;
    share->totals = ckpt_blank_totals_of(self->job);
    share->totals.weights.first = ckpt_arena_string(self->arena, share->totals.weights.first);
    share->totals.adapter.first = ckpt_arena_string(self->arena, share->totals.adapter.first);
    for (size_t i = 0; i < self->job->slots.count; i++) {
        ckpt_tensor_state *tensor_state =
            ckpt_tensor_state_of(self->job->slots.items[i].extent.tensor);
        if (!tensor_state || !tensor_state->blank_size)
            continue;
        if (tensor_state->use <= CKPT_USE_ADAPTER)
            (void)CKPT_PUSH(self->arena, &share->blanks,
                            (ckpt_blank_bytes){i, tensor_state->blank_size});
        share->has_open_zeros |=
            tensor_state->use == CKPT_USE_WEIGHT && tensor_state->tensor.rank >= 2;
        tensor_state->blank_size = 0;
    }
}

static int compare_zeros(const void *a, const void *b)
{
    const ckpt_zero_pages *first = a;
    const ckpt_zero_pages *second = b;
    int order = ckpt_order(first->key, second->key);
    return order ? order : ckpt_order(first->start, second->start);
}

static void note_zeros(const share_scanner *self, const ckpt_zero_runs *zeros)
{
    ckpt_share *share = self->share;
    CKPT_EACH (run, zeros) {
        const ckpt_slot *slot = run->slot;
        const ckpt_member_range *range =
            range_within(share, (ckpt_member_range){slot->member, run->start, run->end}, NULL);
        share->has_open_zeros |= range && range->end == run->end && run->end < ckpt_slot_end(slot);
        (void)CKPT_PUSH(
            self->arena, &share->zeros,
            (ckpt_zero_pages){ckpt_slot_key(self->anchors, slot), run->start, run->end});
    }
    CKPT_SORT(&share->zeros, compare_zeros);
}

static void note_findings(const share_scanner *self, size_t first)
{
    for (size_t i = first; i < self->job->findings.count; i++) {
        const ckpt_finding *finding = self->job->findings.items[i];
        (void)CKPT_PUSH(self->arena, &self->share->findings,
                        (ckpt_scan_finding){ckpt_entry_key(self->anchors, finding->entry),
                                            ckpt_finding_copy(self->arena, finding)});
    }
}

static void scan(ckpt_scanner *scanner, ckpt_job *job, ckpt_zero_runs *zeros)
{
    const share_scanner *self = (share_scanner *)scanner;
    CKPT_LIST(ckpt_slot *) ours = {0};
    CKPT_EACH (slot, &job->slots) {
        if (!awaits_reading(job, slot))
            continue;
        if (ckpt_share_reaches(self->share, job, slot))
            (void)CKPT_PUSH(&job->lasting, &ours, slot);
        else
            ckpt_assume_sound(slot);
    }
    size_t first_finding = job->findings.count;
    ckpt_scan(job, zeros, clip, self->share);
    if (ckpt_interrupted(job) || ckpt_run_of(job)->error)
        return;
    CKPT_EACH (slot, &ours)
        note_result(self, *slot);
    drop_twins(self->share);
    ckpt_classify_tensors(job);
    withhold_values(self);
    withhold_blanks(self);
    note_zeros(self, zeros);
    note_findings(self, first_finding);
    ckpt_remote_check_settle(self->whole);
}

static void judge(ckpt_scanner *scanner, ckpt_job *job)
{
    ckpt_scanner *whole = ((share_scanner *)scanner)->whole;
    if (whole->judge)
        whole->judge(whole, job);
}

static void annotate(ckpt_scanner *scanner, ckpt_arena *arena, ckpt_artifact *artifact)
{
    const share_scanner *self = (share_scanner *)scanner;
    if (self->whole->annotate)
        self->whole->annotate(self->whole, arena, artifact);
    artifact->share = self->share;
}

static bool starts_here(const void *context, const ckpt_slot *slot)
{
    const share_scanner *self = context;
    return portion_of(self->share, self->job, slot).has_start;
}

void ckpt_conclude_share(ckpt_job *job, ckpt_share *share, ckpt_scanner *whole,
                         const ckpt_anchors *anchors, ckpt_arena *arena)
{
    share->title = ckpt_arena_string(arena, job->title ? job->title : job->format->title);
    share->unit = job->format->unit;
    share->count = job->count;
    share->tensor_count = job->tensors.count;
    share->is_downgraded = ckpt_job_is_downgraded(job);
    share_scanner self = {{scan, judge, annotate}, whole, job, share, anchors, arena};
    ckpt_conclude_with(job, &self.scanner);
    if (job->count != share->count)
        share->counted = job->count - (share->count == CKPT_UNKNOWN ? 0 : share->count);
    share->hashes_matched += ckpt_count_matched_files(job, starts_here, &self);
    share->is_final |= ckpt_interrupted(job);
    CKPT_EACH (finding, &job->findings)
        share->is_final |= (*finding)->code == CKPT_CHANGING || (*finding)->code == CKPT_ROTATED;
}
