/*
 * The verdict on a shared artifact from its views alone. It is that of a single run if all is
 * sound. After damage it has the status, codes and places, but lacks the causes that only the bytes
 * around a cut could tell.
 */
#include "engine/remote/check.h"
#include "engine/scan/outliers.h"
#include "registry.h"
#include "split/part.h"

typedef struct {
    ckpt_job job; /* holds the findings, and the memory for all that is below */
    const ckpt_options *options;
    const ckpt_artifact *const *views;
    size_t count;
    ckpt_map faulted; /* see fault_key */
} combiner;

static ckpt_bytes fault_key(combiner *self, const char *file, const char *item)
{
    return ckpt_bytes_of(ckpt_arena_printf(&self->job.lasting, "%zu:%s:%s", file ? strlen(file) : 0,
                                           file ? file : "", item ? item : ""));
}

/* `item` is a tensor, "" for the file's structure, or "*" for anything in it. */
static bool is_faulted(combiner *self, const char *file, const char *item)
{
    return ckpt_map_get(&self->faulted, fault_key(self, file, item)) != NULL;
}

static void enrol(combiner *self, ckpt_finding *finding)
{
    ckpt_arena *arena = &self->job.lasting;
    if (finding->severity != CKPT_ERROR &&
        !(finding->is_allowed && finding->code <= CKPT_MALFORMED))
        return;
    ckpt_map_put(arena, &self->faulted, fault_key(self, finding->file, "*"), NULL);
    if (finding->item && finding->code != CKPT_TRUNCATED)
        ckpt_map_put(arena, &self->faulted, fault_key(self, finding->file, finding->item), NULL);
    if (finding->code == CKPT_MALFORMED && !finding->item)
        ckpt_map_put(arena, &self->faulted, fault_key(self, finding->file, ""), NULL);
}

/* What the description found is in every view. */
static void unite_findings(combiner *self)
{
    ckpt_arena *arena = &self->job.lasting;
    ckpt_map first_views = {0};
    for (size_t view = 0; view < self->count; view++)
        CKPT_EACH (finding, &self->views[view]->findings) {
            const char *key =
                ckpt_arena_printf(arena, "%d:%d:%" PRIu64 ":%" PRIu64 ":%s", finding->code,
                                  finding->severity, finding->offset, finding->length,
                                  fault_key(self, finding->file, finding->item).data);
            bool added = false;
            ckpt_map_value *first = ckpt_map_put(arena, &first_views, ckpt_bytes_of(key), &added);
            if (first && added)
                first->number = view;
            if (first && first->number == view && CKPT_PUSH(arena, &self->job.findings, finding))
                enrol(self, finding);
        }
}

/* Does for the findings from `first` on what publishing would. */
static void adopt_findings(combiner *self, size_t first, const char *file)
{
    const ckpt_artifact *view = self->views[0];
    for (size_t i = first; i < self->job.findings.count; i++) {
        ckpt_finding *finding = self->job.findings.items[i];
        finding->file = file;
        if (view->share->is_downgraded)
            ckpt_lower(finding, CKPT_WARNING);
        if (!finding->next && finding->severity == ckpt_code_severity(finding->code))
            finding->next = ckpt_code_remedy(finding->code);
        enrol(self, finding);
        ckpt_options_grade(self->options, finding, view->path);
    }
}

/* By key, for the extents that every part could read its share of. */
static ckpt_map sum_differences(combiner *self)
{
    ckpt_map sums = {0};
    for (size_t view = 0; view < self->count; view++)
        CKPT_EACH (result, &self->views[view]->share->results) {
            ckpt_map_value *sum = ckpt_map_put_number(&self->job.lasting, &sums, result->key, NULL);
            if (sum)
                sum->number ^= result->difference;
        }
    for (size_t view = 0; view < self->count; view++)
        CKPT_EACH (result, &self->views[view]->share->results) {
            ckpt_map_value *sum = ckpt_map_get_number(&sums, result->key);
            if (sum && result->state != CKPT_SLOT_READ)
                sum->number = 0;
        }
    return sums;
}

static void flag_cut(combiner *self, const ckpt_cut *cut, uint64_t difference)
{
    size_t first = self->job.findings.count;
    ckpt_place place = ckpt_over(NULL, cut->offset, cut->length);
    if (cut->kind)
        ckpt_flag_crc(&self->job, ckpt_item(place, cut->item), cut->kind,
                      cut->stored ^ (uint32_t)difference, cut->stored);
    else if (!is_faulted(self, cut->file, "*"))
        ckpt_flag_served(&self->job, place, cut->item);
    adopt_findings(self, first, cut->file);
}

/* False if one does not match. The store's CRCs come last, and speak where nothing else has. */
static bool judge_cuts(combiner *self)
{
    ckpt_map sums = sum_differences(self);
    bool all_match = true;
    for (size_t turn = 0; turn < 2 * self->count; turn++)
        CKPT_EACH (cut, &self->views[turn % self->count]->share->cuts) {
            const ckpt_map_value *sum = ckpt_map_get_number(&sums, cut->key);
            if (!sum || sum->number == 0 || (cut->kind == CKPT_CRC_NONE) != (turn >= self->count))
                continue;
            flag_cut(self, cut, sum->number);
            all_match = false;
        }
    return all_match;
}

static bool adds_nothing(const ckpt_odd_tensor *odd)
{
    return !ckpt_bad_values_any(&odd->found);
}

/* The entry that comes first for a tensor names the file of its findings. */
static int compare_tensors(const void *a, const void *b)
{
    int order = ckpt_order(((const ckpt_odd_tensor *)a)->slot, ((const ckpt_odd_tensor *)b)->slot);
    return order ? order : adds_nothing(a) - adds_nothing(b);
}

static void flag_tensor(combiner *self, ckpt_odd_tensor *odd, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (is_faulted(self, odd[i].file, odd->name))
            return;
    if (is_faulted(self, odd->file, ""))
        return;
    ckpt_dtype dtype = {.block_items = odd->is_quantised ? 2 : 1,
                        .float_kind = ckpt_dtypes[odd->dtype].float_kind};
    ckpt_tensor_state tensor_state = {{odd->name, &dtype, &odd->element_count, 1},
                                      &odd->found,
                                      .use = odd->is_data ? CKPT_USE_DATA : CKPT_USE_WEIGHT};
    size_t first = self->job.findings.count;
    ckpt_flag_bad_values(&self->job, &(ckpt_slot){.extent.tensor = &tensor_state.tensor},
                         &tensor_state);
    adopt_findings(self, first, odd->file);
    first = self->job.findings.count;
    ckpt_flag_outliers(&self->job, NULL, &tensor_state);
    adopt_findings(self, first, odd->huge_file);
}

static void judge_values(combiner *self)
{
    CKPT_LIST(ckpt_odd_tensor) all = {0};
    for (size_t view = 0; view < self->count; view++)
        CKPT_EACH (odd, &self->views[view]->share->tensors)
            (void)CKPT_PUSH(&self->job.lasting, &all, *odd);
    CKPT_SORT(&all, compare_tensors);
    for (size_t first = 0, count = 1; first < all.count; first += count, count = 1) {
        ckpt_odd_tensor *total = &all.items[first];
        for (; first + count < all.count && total[count].slot == total->slot; count++) {
            const ckpt_huge_values *huge = &total[count].found.huge;
            ckpt_bad_values_add(&total->found, &total[count].found);
            if (huge->count && huge->slot == total->found.huge.slot)
                total->huge_file = total[count].huge_file;
        }
        flag_tensor(self, total, count);
    }
}

static void judge_blanks(combiner *self)
{
    ckpt_blank_totals totals = self->views[0]->share->totals;
    for (size_t view = 1; view < self->count; view++) {
        totals.weights.blank_size += self->views[view]->share->totals.weights.blank_size;
        totals.adapter.blank_size += self->views[view]->share->totals.adapter.blank_size;
    }
    size_t first = self->job.findings.count;
    if (self->faulted.count == 0)
        ckpt_flag_blank_totals(&self->job, &totals);
    adopt_findings(self, first, NULL);
}

/* A view may take a file for another sound save, only because its fault lies in a cut extent. */
static bool is_overruled(const ckpt_finding *finding, const void *context)
{
    return finding->code == CKPT_MODIFIED && finding->severity != CKPT_ERROR &&
           is_faulted((combiner *)context, finding->file, "*");
}

static void add_up(const combiner *self, ckpt_arena *arena, ckpt_artifact *artifact)
{
    const ckpt_share *first = artifact->share;
    uint64_t counted = 0;
    artifact->size -= first->own_size;
    artifact->hashes_matched = 0;
    for (size_t i = 0; i < self->count; i++) {
        const ckpt_artifact *view = self->views[i];
        counted += view->share->counted;
        artifact->size += view->share->own_size;
        artifact->hashes_matched += view->share->hashes_matched;
        artifact->is_proven &= view->is_proven;
        artifact->is_incomplete |= view->is_incomplete;
        artifact->is_target |= view->is_target;
        artifact->values = view->values > artifact->values ? view->values : artifact->values;
    }
    uint64_t count = first->count == CKPT_UNKNOWN && counted ? counted : first->count + counted;
    artifact->description = ckpt_description(arena, first->title, first->unit, count,
                                             first->tensor_count, artifact->size);
}

/* As in a single run, an artifact that moved under the check is no more than that. */
static const ckpt_artifact *moving_view(const ckpt_artifact *const *views, size_t count)
{
    for (size_t i = 0; i < count; i++)
        CKPT_EACH (finding, &views[i]->findings)
            if (finding->code == CKPT_CHANGING || finding->code == CKPT_ROTATED)
                return views[i];
    return NULL;
}

ckpt_artifact ckpt_combine_views(ckpt_arena *arena, const ckpt_options *options,
                                 const ckpt_artifact *const *views, size_t count)
{
    const ckpt_artifact *moving = moving_view(views, count);
    if (moving)
        return *moving;
    ckpt_artifact artifact = *views[0];
    ckpt_shared shared = {.settings.max_memory = CKPT_UNKNOWN, .heap = arena->heap};
    combiner self = {.options = options, .views = views, .count = count};
    ckpt_job_init(&self.job, &shared);
    for (const ckpt_format *const *format = ckpt_registry; *format; format++)
        if (ckpt_text_is(artifact.format, (*format)->name))
            self.job.format = *format;
    add_up(&self, arena, &artifact);
    unite_findings(&self);
    if (!judge_cuts(&self)) {
        artifact.is_proven = false;
        ckpt_job_drop_findings(&self.job, is_overruled, &self);
    }
    judge_values(&self);
    judge_blanks(&self);
    if (artifact.reason && self.faulted.count)
        artifact.reason = CKPT_REASON_ERRORS;
    memset(&artifact.findings, 0, sizeof artifact.findings);
    ckpt_artifact_copy_findings(&artifact, arena, self.job.findings);
    ckpt_artifact_settle(&artifact);
    if (self.job.lasting.state != CKPT_ARENA_OK)
        arena->state = self.job.lasting.state;
    ckpt_job_release(&self.job);
    return artifact;
}
