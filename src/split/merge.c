/* From the parts of a check to the report of a single run. */
#include "saves/saves.h"
#include "split/revisit.h"

typedef struct {
    ckpt_artifact *artifact;
    size_t part;
} part_view;

typedef struct {
    ckpt_report *report;
    ckpt_arena *arena;
    ckpt_parts parts;
    ckpt_request request; /* with the parts' options, and the merge's own rules */
    ckpt_pending_replays pending_replays;
} merger;

#define SAY(self, list, ...)                                                                       \
    (void)CKPT_PUSH((self)->arena, &(self)->report->list,                                          \
                    ckpt_arena_printf((self)->arena, __VA_ARGS__))

static bool is_same_list(const ckpt_strings *a, const ckpt_strings *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (!ckpt_text_is(a->items[i], b->items[i]))
            return false;
    return a->count == b->count;
}

static bool are_same_options(const ckpt_options *a, const ckpt_options *b)
{
    for (size_t id = 0; id < CKPT_RULE_COUNT; id++)
        if (!is_same_list(&a->rules[id], &b->rules[id]))
            return false;
    return memcmp(a->flags, b->flags, sizeof a->flags) == 0 &&
           memcmp(a->numbers, b->numbers, sizeof a->numbers) == 0;
}

static bool parts_agree(merger *self)
{
    const ckpt_part *first = self->parts.items;
    CKPT_EACH (part, &self->parts) {
        if (!ckpt_text_is(part->release, first->release))
            SAY(self, complaints, "part %" PRIu64 " is from ckptcheck %s, and part 0 from %s",
                part->index, part->release, first->release);
        else if (!are_same_options(&first->options, &part->options))
            SAY(self, complaints, "part %" PRIu64 " was made with other options than part 0",
                part->index);
        else if (part->state != first->state || part->assignment != first->assignment ||
                 part->targets.count != first->targets.count)
            SAY(self, complaints,
                "part %" PRIu64 " saw another target than part 0, or another state of it",
                part->index);
        else
            continue;
        CKPT_EACH (complaint, &part->report.complaints)
            SAY(self, complaints, "part %" PRIu64 ": %s", part->index, *complaint);
        return false;
    }
    return true;
}

static bool is_grading(size_t rule)
{
    return rule == CKPT_RULE_ALLOW || rule == CKPT_RULE_DENY;
}

/* The merge can grade anew, but cannot make up for what the parts were not asked to look at. */
static bool blend_options(merger *self, const ckpt_options *given)
{
    const ckpt_options *theirs = &self->parts.items->options;
    ckpt_options *ours = &self->request.options;
    bool agree = true;
    for (size_t id = 0; id < CKPT_FLAG_COUNT; id++) {
        agree &= !given->flags[id] || theirs->flags[id] || id == CKPT_FLAG_STRICT ||
                 id == CKPT_FLAG_DIRECT || id == CKPT_FLAG_INSTANCE_CREDENTIALS;
        ours->flags[id] |= theirs->flags[id] && id != CKPT_FLAG_LISTINGS;
    }
    for (size_t id = 0; id < CKPT_RULE_COUNT; id++) {
        agree &= is_grading(id) || given->rules[id].count == 0 ||
                 is_same_list(&given->rules[id], &theirs->rules[id]);
        ours->rules[id] = (ckpt_strings){0};
        CKPT_EACH (rule, &theirs->rules[id])
            (void)CKPT_PUSH(self->arena, &ours->rules[id], *rule);
        for (size_t i = 0; is_grading(id) && i < given->rules[id].count; i++)
            (void)CKPT_PUSH(self->arena, &ours->rules[id], given->rules[id].items[i]);
    }
    /* Limits guard this process, so a report can lower them and never raise them. */
    for (size_t id = CKPT_NUMBER_MAX_MEMORY; id <= CKPT_NUMBER_MAX_SPOOL; id++)
        ours->numbers[id] = ckpt_min(ours->numbers[id], theirs->numbers[id]);
    if (!agree)
        SAY(self, complaints, "%s",
            "the parts were made with other options than these; a merge can add only --allow, "
            "--deny and --strict");
    return agree;
}

/* Parts may spell a target in different ways. The report follows the first. */
static void respell(const merger *self, const ckpt_part *part, const char **path)
{
    const char *rest = NULL;
    size_t nearest = 0;
    for (size_t i = 0; *path && i < part->targets.count; i++) {
        const char *own = part->targets.items[i].folder;
        const char *inside =
            ckpt_text_is(*path, own) ? strchr(*path, '\0') : ckpt_path_below(own, *path);
        if (inside && (!rest || inside > rest)) {
            rest = inside;
            nearest = i;
        }
    }
    if (!rest)
        return;
    const char *folder = self->parts.items->targets.items[nearest].folder;
    if (ckpt_text_is(folder, part->targets.items[nearest].folder))
        return;
    const char *start = ckpt_text_is(folder, ".") ? "" : folder;
    *path = rest[0] ? ckpt_path_join(self->arena, start, rest) : folder;
}

static void respell_part(const merger *self, ckpt_part *part)
{
    if (is_same_list(&part->spellings, &self->parts.items->spellings))
        return;
    CKPT_EACH (artifact, &part->report.artifacts) {
        if (ckpt_text_is(artifact->format, "required")) /* its path is a pattern */
            continue;
        respell(self, part, &artifact->path);
        respell(self, part, &artifact->save.series);
        CKPT_EACH (finding, &artifact->findings)
            respell(self, part, &finding->file);
        if (!artifact->share)
            continue;
        CKPT_EACH (cut, &artifact->share->cuts)
            respell(self, part, &cut->file);
        CKPT_EACH (tensor, &artifact->share->tensors) {
            respell(self, part, &tensor->file);
            respell(self, part, &tensor->huge_file);
        }
    }
    CKPT_EACH (path, &part->report.unrecognised) {
        uint64_t size = ckpt_unrecognised_size(&part->report, *path);
        respell(self, part, path);
        ckpt_report_note_size(self->arena, &part->report, *path, size);
    }
    CKPT_EACH (file, &part->unclaimed)
        respell(self, part, &file->path);
}

static void add_unseen(merger *self, ckpt_map *seen, ckpt_strings *into, const ckpt_strings *from)
{
    CKPT_EACH (text, from) {
        bool added = false;
        ckpt_map_put(self->arena, seen, ckpt_bytes_of(*text), &added);
        if (added)
            (void)CKPT_PUSH(self->arena, into, *text);
    }
}

static void merge_lists(merger *self)
{
    ckpt_report *report = self->report;
    ckpt_map paths = {0};
    ckpt_map sentences = {0};
    CKPT_EACH (part, &self->parts)
        CKPT_EACH (file, &part->unclaimed)
            ckpt_map_put(self->arena, &paths, ckpt_bytes_of(file->path), NULL);
    CKPT_EACH (part, &self->parts) {
        add_unseen(self, &paths, &report->unrecognised, &part->report.unrecognised);
        add_unseen(self, &sentences, &report->complaints, &part->report.complaints);
        add_unseen(self, &sentences, &report->notices, &part->report.notices);
        CKPT_EACH (path, &part->report.unrecognised)
            ckpt_report_note_size(self->arena, report, *path,
                                  ckpt_unrecognised_size(&part->report, *path));
        report->bytes_read += part->report.bytes_read;
    }
    for (size_t i = 0; i < self->parts.items->targets.count; i++) {
        bool is_fruitless = true;
        CKPT_EACH (part, &self->parts)
            is_fruitless &= part->targets.items[i].complaint != NULL;
        if (is_fruitless)
            (void)CKPT_PUSH(self->arena, &report->complaints,
                            self->parts.items->targets.items[i].complaint);
    }
}

static int compare_identities(const ckpt_artifact *first, const ckpt_artifact *second)
{
    if (first->share || second->share)
        return first->share && second->share ? ckpt_order(first->share->key, second->share->key)
                                             : ckpt_order(!first->share, !second->share);
    int order = strcmp(first->path, second->path);
    return order ? order : strcmp(first->format, second->format);
}

static int compare_part_views(const void *a, const void *b)
{
    const part_view *first = a;
    const part_view *second = b;
    int order = compare_identities(first->artifact, second->artifact);
    order = order ? order : ckpt_order(first->part, second->part);
    return order ? order : ckpt_order((uintptr_t)first->artifact, (uintptr_t)second->artifact);
}

/* Some things every part reports in full, such as a folder that it cannot list. */
static void keep_gravest(merger *self, const part_view *seen, size_t count)
{
    static const int gravity[] = {[CKPT_WELLFORMED] = 1, [CKPT_UNCHECKED] = 2, [CKPT_DAMAGED] = 3};
    const part_view *gravest = seen;
    for (size_t i = 1; i < count; i++)
        if (gravity[seen[i].artifact->status] > gravity[gravest->artifact->status])
            gravest = &seen[i];
    for (size_t i = 0; i < count; i++)
        if (seen[i].part == gravest->part)
            (void)CKPT_PUSH(self->arena, &self->report->artifacts, *seen[i].artifact);
}

/* Then the records have read some files that a single run leaves to an artifact. */
static bool has_unclaimed_expectations(const merger *self)
{
    CKPT_EACH (part, &self->parts)
        CKPT_EACH (file, &part->unclaimed)
            if (file->is_adopted)
                return true;
    return false;
}

static void combine(merger *self, const part_view *seen, size_t count, bool replays_all)
{
    CKPT_LIST(const ckpt_artifact *) views = {0};
    ckpt_pending_replay pending_replay = {.artifact = self->report->artifacts.count};
    uint64_t size = 0;
    bool is_final = false;
    bool needs_replay = replays_all;
    for (size_t i = 0; i < count; i++) {
        const ckpt_share *share = seen[i].artifact->share;
        if (!CKPT_PUSH(self->arena, &views, seen[i].artifact) ||
            !CKPT_PUSH(self->arena, &pending_replay.replayed.shares, share))
            return;
        size += share->size;
        is_final |= share->is_final;
        needs_replay |= share->has_open_zeros || share->tensors.count;
    }
    if (size != seen->artifact->share->total_size)
        SAY(self, complaints, "%s: the parts do not cover it", seen->artifact->path);
    ckpt_artifact artifact =
        ckpt_combine_views(self->arena, &self->request.options, views.items, count);
    artifact.is_incomplete |= size != seen->artifact->share->total_size;
    ckpt_artifact_settle(&artifact);
    needs_replay |= count > 1 && artifact.findings.count;
    if (CKPT_PUSH(self->arena, &self->report->artifacts, artifact) && needs_replay && !is_final &&
        size == artifact.share->total_size)
        (void)CKPT_PUSH(self->arena, &self->pending_replays, pending_replay);
}

static void merge_artifacts(merger *self)
{
    CKPT_LIST(part_view) all = {0};
    CKPT_EACH (part, &self->parts)
        CKPT_EACH (artifact, &part->report.artifacts)
            (void)CKPT_PUSH(self->arena, &all, (part_view){artifact, part->index});
    CKPT_SORT(&all, compare_part_views);
    bool replays_all = has_unclaimed_expectations(self);
    for (size_t first = 0, count = 1; first < all.count; first += count, count = 1) {
        const part_view *seen = &all.items[first];
        while (first + count < all.count &&
               !compare_identities(seen->artifact, seen[count].artifact))
            count++;
        if (seen->artifact->share)
            combine(self, seen, count, replays_all);
        else
            keep_gravest(self, seen, count);
    }
}

static bool may_lack_causes(const merger *self)
{
    CKPT_EACH (pending_replay, &self->pending_replays)
        CKPT_EACH (finding, &self->report->artifacts.items[pending_replay->artifact].findings)
            if (finding->severity == CKPT_ERROR || finding->code == CKPT_ZEROS)
                return true;
    return false;
}

static ckpt_error run_replays(merger *self)
{
    bool is_done = self->pending_replays.count == 0;
    if (is_done || self->arena->state != CKPT_ARENA_OK)
        return CKPT_OK;
    ckpt_error error =
        ckpt_revisit(self->report, &self->request, self->parts, self->pending_replays, &is_done);
    if (!is_done && may_lack_causes(self))
        SAY(self, notices, "%s",
            "the target could not be read again as the parts saw it, so causes may be missing");
    return error;
}

/* Applies the merge's own rules, keeps the gravest first, and sums up what the parts left apart. */
static void regrade(merger *self, ckpt_artifact *artifact, bool has_rules)
{
    ckpt_findings graded = {0};
    CKPT_EACH (finding, &artifact->findings) {
        finding->is_denied &= !has_rules;
        if (has_rules && !finding->is_allowed)
            ckpt_options_grade(&self->request.options, finding, artifact->path);
        (void)CKPT_PUSH(self->arena, &graded, finding);
    }
    artifact->awaits_merge = false;
    memset(&artifact->findings, 0, sizeof artifact->findings);
    ckpt_artifact_copy_findings(artifact, self->arena, graded);
    ckpt_artifact_settle(artifact);
}

static ckpt_error finish(merger *self, const ckpt_options *given)
{
    ckpt_report *report = self->report;
    bool has_rules = given->flags[CKPT_FLAG_STRICT] || given->rules[CKPT_RULE_ALLOW].count ||
                     given->rules[CKPT_RULE_DENY].count;
    size_t kept = 0;
    CKPT_EACH (artifact, &report->artifacts) {
        if (!artifact->path)
            continue;
        regrade(self, artifact, has_rules);
        report->hashes_matched += artifact->hashes_matched;
        report->artifacts.items[kept++] = *artifact;
    }
    report->artifacts.count = kept;
    ckpt_report_sort(report);
    ckpt_relate_saves(report, &self->request.options);
    const ckpt_strings *targets = &self->parts.items->spellings;
    return ckpt_judge_targets(self->request, self->parts.items->directory, targets->items,
                              targets->count, report);
}

static ckpt_error merge_texts(ckpt_report *report, const ckpt_request *request,
                              const ckpt_bytes *texts, size_t count)
{
    merger self = {report, &report->arena, ckpt_parts_read(report, texts, count), *request};
    const ckpt_options *given = &request->options;
    if (report->complaints.count || report->arena.state != CKPT_ARENA_OK || !self.parts.count ||
        !parts_agree(&self) || !blend_options(&self, given))
        return CKPT_OK;
    CKPT_EACH (part, &self.parts)
        respell_part(&self, part);
    merge_lists(&self);
    merge_artifacts(&self);
    ckpt_error error = run_replays(&self);
    if (!error && report->arena.state == CKPT_ARENA_OK)
        error = finish(&self, given);
    return error;
}

ckpt_error ckpt_split_merge(ckpt_request request, const char *const *texts, const size_t *sizes,
                            size_t count, ckpt_report **report)
{
    *report = NULL;
    if (count == 0)
        return CKPT_ERROR_ARGUMENT;
    ckpt_report *merged = ckpt_report_new(request.options.heap);
    ckpt_bytes *inputs = merged ? ckpt_arena_array(&merged->arena, count, sizeof *inputs) : NULL;
    for (size_t i = 0; inputs && i < count; i++)
        inputs[i] = (ckpt_bytes){(const uint8_t *)texts[i], sizes[i]};
    ckpt_error error = inputs ? merge_texts(merged, &request, inputs, count) : CKPT_ERROR_MEMORY;
    if (!error && merged->arena.state != CKPT_ARENA_OK)
        error = CKPT_ERROR_MEMORY;
    if (error)
        ckpt_report_free(merged);
    else
        *report = merged;
    return error;
}
