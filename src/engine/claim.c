/* Lets the formats bid for entries, and groups what they win into claims. */
#include "engine/survey.h"
#include "reader/detect.h"
#include "registry.h"

enum { ENTRIES_A_STEP = 32, SMALL_CLAIM = 256 * 1024 };

typedef struct {
    ckpt_entry *entry;
    ckpt_detection detection;
} candidate;

typedef struct {
    ckpt_survey *survey;
    const ckpt_format *const *formats;
    ckpt_stage stage;
    CKPT_LIST(candidate) candidates;
    size_t step_size;
} detection_round;

/* A name must not win a file whose content belongs to a later stage, or to a format left out. */
static bool is_outbid(const detection_round *round, ckpt_job *job, ckpt_entry *entry,
                      ckpt_detection detection)
{
    unsigned rivals = CKPT_STAGE_BIT(round->stage) | CKPT_STAGE_BIT(CKPT_STAGE_FILE);
    bool all_have_bid = round->stage == CKPT_STAGE_FILE && round->formats == ckpt_registry;
    if (all_have_bid || round->stage < CKPT_STAGE_INDEX || detection.score == CKPT_BID_FINAL)
        return false;
    ckpt_detection rival = ckpt_detect_format(job, entry, ckpt_registry, rivals);
    /* A format that --only leaves out, and that just groups files, must not hide them. */
    return rival.score > detection.score &&
           (round->formats == ckpt_registry || ckpt_text_is(rival.name, entry->name));
}

static void detect(const detection_round *round, candidate *item)
{
    ckpt_survey *survey = round->survey;
    ckpt_entry *entry = item->entry;
    ckpt_job job;
    ckpt_frame frame;
    ckpt_survey_start_job(survey, &job);
    job.is_outside = !ckpt_is_wanted(entry);
    ckpt_frame_enter(&job, &frame);
    if (round->stage >= CKPT_STAGE_INDEX)
        ckpt_anticipate_bids(&job, entry, round->formats, ckpt_stages_for(entry));
    ckpt_detection detection =
        ckpt_detect_format(&job, entry, round->formats, CKPT_STAGE_BIT(round->stage));
    if (detection.format && !is_outbid(round, &job, entry, detection) && !ckpt_interrupted(&job)) {
        item->detection = detection;
        pthread_mutex_lock(&survey->lock);
        if (detection.name != entry->name)
            item->detection.name = ckpt_arena_string(&survey->arena, detection.name);
        pthread_mutex_unlock(&survey->lock);
    }
    ckpt_frame_leave(&job);
    if (ckpt_interrupted(&job))
        ckpt_survey_give_up(&job, entry);
    ckpt_job_release(&job);
}

/* Bids may wait, so they go together only where that leaves many steps for every thread. */
static size_t step_size(const ckpt_survey *survey, size_t count)
{
    enum { LEAST_STEPS = 256 };
    return survey->tree.is_distant ? 1 : ckpt_min(count / LEAST_STEPS + 1, ENTRIES_A_STEP);
}

static void detect_some(void *context, size_t step)
{
    const detection_round *round = context;
    size_t end = ckpt_min((step + 1) * round->step_size, round->candidates.count);
    for (size_t i = step * round->step_size; i < end && ckpt_run_goes_on(round->survey->run); i++)
        detect(round, &round->candidates.items[i]);
}

static int compare_artifact_of(const candidate *a, const candidate *b)
{
    int order = ckpt_order((uintptr_t)a->entry->parent, (uintptr_t)b->entry->parent);
    order =
        order ? order : ckpt_order((uintptr_t)a->detection.format, (uintptr_t)b->detection.format);
    return order ? order : strcmp(a->detection.name, b->detection.name);
}

static int compare_candidates(const void *a, const void *b)
{
    int order = compare_artifact_of(a, b);
    return order ? order
                 : strcmp(((const candidate *)a)->entry->name, ((const candidate *)b)->entry->name);
}

/*
 * Large ones first, so that no thread is left alone with one at the end. Small ones stay folder by
 * folder, which keeps their paths in the processor's cache and their reads close on a disk.
 */
static int compare_claims(const void *a, const void *b)
{
    const ckpt_claim *first = a;
    const ckpt_claim *second = b;
    int order = ckpt_order(ckpt_max(second->size, SMALL_CLAIM), ckpt_max(first->size, SMALL_CLAIM));
    return order ? order
                 : ckpt_order((uintptr_t)first->entries.items, (uintptr_t)second->entries.items);
}

static ckpt_claims group(ckpt_survey *survey, const candidate *candidates, size_t count)
{
    ckpt_claims claims = {0};
    ckpt_entry **entries = ckpt_arena_array(&survey->arena, count, sizeof(ckpt_entry *));
    for (size_t i = 0; entries && i < count; i++) {
        ckpt_entry *entry = entries[i] = candidates[i].entry;
        ckpt_claim fresh = {candidates[i].detection.format,
                            {entry, entry->parent, candidates[i].detection.name},
                            .entries.items = &entries[i]};
        if ((i == 0 || compare_artifact_of(&candidates[i - 1], &candidates[i]) != 0) &&
            !CKPT_PUSH(&survey->arena, &claims, fresh))
            break;
        ckpt_claim *claim = &claims.items[claims.count - 1];
        claim->entries.count++;
        claim->size += entry->stat.size;
        if (!ckpt_is_file(claim->subject.entry) && ckpt_is_file(entry))
            claim->subject.entry = entry;
    }
    CKPT_SORT(&claims, compare_claims);
    return claims;
}

static bool is_on_offer(const ckpt_entry *entry, ckpt_stage stage)
{
    unsigned stages = ckpt_stages_for(entry);
    return stages && !ckpt_is_marked(entry, CKPT_MARK_TAKEN) &&
           (stage == CKPT_STAGE_RECORD || (stages & CKPT_STAGE_BIT(stage)));
}

ckpt_claims ckpt_survey_claim(ckpt_survey *survey, ckpt_entries entries,
                              const ckpt_format *const *formats, ckpt_stage stage)
{
    const ckpt_format *const *bidder = formats;
    while (*bidder && (*bidder)->stage != stage)
        bidder++;
    ckpt_arena scratch;
    ckpt_arena_init(&scratch, survey->arena.heap, CKPT_UNKNOWN);
    detection_round round = {survey, formats, stage};
    CKPT_EACH (entry, &entries)
        if (*bidder && is_on_offer(*entry, stage) &&
            !CKPT_PUSH(&scratch, &round.candidates, (candidate){*entry}))
            ckpt_run_stop(survey->run, CKPT_ERROR_MEMORY);
    round.step_size = step_size(survey, round.candidates.count);
    ckpt_survey_loop(survey, (round.candidates.count + round.step_size - 1) / round.step_size,
                     detect_some, &round);
    size_t won = 0;
    CKPT_EACH (item, &round.candidates)
        if (item->detection.format)
            round.candidates.items[won++] = *item;
    round.candidates.count = won;
    CKPT_SORT(&round.candidates, compare_candidates);
    ckpt_claims claims = group(survey, round.candidates.items, won);
    ckpt_arena_release(&scratch);
    return claims;
}
