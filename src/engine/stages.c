/* The stages of a survey: records first, then folders, indexes and files, and the records again. */
#include <errno.h>

#include "engine/conclude.h"
#include "engine/dead_link.h"
#include "engine/manifest/manifest.h"
#include "engine/remote/limit.h"
#include "engine/remote/proof.h"
#include "engine/scheduler.h"
#include "reader/detect.h"

bool ckpt_describe_claim(ckpt_job *job, const ckpt_claim *claim)
{
    job->format = claim->format;
    job->subject = claim->subject;
    job->is_outside = !ckpt_is_wanted(claim->subject.entry);
    if (ckpt_is_idle_link(job, claim))
        return false;
    ckpt_proof_spare_archive(job, claim->subject.entry);
    /* What a record says of other files has its effect at once. */
    job->may_rehearse = claim->format->stage != CKPT_STAGE_RECORD;
    ckpt_describe(job, claim->format, &claim->subject);
    job->may_rehearse = false;
    if (job->is_disowned && !ckpt_interrupted(job))
        return false;
    CKPT_EACH (entry, &claim->entries) {
        if (!ckpt_job_member(job, *entry) && (*entry)->stat.kind == CKPT_KIND_DANGLING &&
            *entry != claim->subject.entry)
            ckpt_flag_not_a_file(job, *entry);
        ckpt_job_admit(job, *entry);
    }
    bool is_record = claim->format->stage == CKPT_STAGE_RECORD;
    bool is_exclusive = false;
    CKPT_EACH (member, &job->members) {
        /* The folder that a record stands for may be an artifact as well. */
        if (!is_record || member->entry != claim->subject.entry || !ckpt_is_folder(member->entry))
            ckpt_mark_entry(member->entry, CKPT_MARK_TAKEN);
        is_exclusive |= ckpt_is_marked(member->entry, CKPT_MARK_EXCLUSIVE);
    }
    return is_record || !is_exclusive;
}

static bool has_crcs_of_blocks(const ckpt_job *job, const ckpt_slot *slot)
{
    const ckpt_expectation *expected = ckpt_slot_file(job, slot)->expected;
    while (expected && !expected->block_size)
        expected = expected->next;
    return expected && slot->extent.crc_kind == expected->crc_kind;
}

/* It takes a small read of each file, so only of those that a record has CRCs of blocks for. */
static void find_embedded_crcs(ckpt_job *job)
{
    ckpt_embedded_crc *found = NULL;
    CKPT_EACH (slot, &job->slots) {
        if (!has_crcs_of_blocks(job, slot))
            continue;
        found = found ? found : ckpt_arena_array(&job->lasting, job->members.count, sizeof *found);
        if (!found)
            return;
        ckpt_embedded_crc_announce(&found[slot->member], job, slot);
    }
    for (size_t i = 0; found && i < job->slots.count; i++) {
        const ckpt_slot *slot = &job->slots.items[i];
        if (!has_crcs_of_blocks(job, slot))
            continue;
        ckpt_embedded_crc_learn(&found[slot->member], job, slot);
        job->members.items[slot->member].has_embedded_crc =
            found[slot->member].kind != CKPT_CRC_NONE;
    }
}

void ckpt_adopt_expectations(ckpt_job *job)
{
    if (!ckpt_settings_of(job)->quick)
        find_embedded_crcs(job);
    for (size_t i = 0; i < job->members.count; i++) {
        ckpt_entry *file = job->members.items[i].entry;
        if (job->members.items[i].role == CKPT_ROLE_LITTER || !file->expected)
            continue;
        ckpt_mark_entry(file, CKPT_MARK_ADOPTED);
        for (const ckpt_expectation *each = file->expected; each; each = each->next)
            ckpt_job_adopt(job, each);
    }
}

typedef struct {
    ckpt_survey *survey;
    ckpt_claim *claims;
} batch;

/* The bytes in and below an entry that the walk has seen, up to `most`. */
static uint64_t size_below(ckpt_entry *entry, uint64_t most)
{
    ckpt_entries children = {0};
    if (ckpt_is_folder(entry) && ckpt_is_wanted(entry) && !ckpt_is_marked(entry, CKPT_MARK_TAKEN))
        (void)ckpt_entry_list(entry, &children);
    uint64_t size = ckpt_min(entry->stat.size, most);
    for (size_t i = 0; i < children.count && size < most; i++)
        size += size_below(children.items[i], most - size);
    return size;
}

/* An index may bring in files of any size. */
uint64_t ckpt_claim_weight(const ckpt_survey *survey, const ckpt_claim *claim)
{
    if (!survey->tree.store->is_remote)
        return 0;
    if (claim->format->stage == CKPT_STAGE_INDEX)
        return CKPT_HEAVIEST;
    return ckpt_max(ckpt_min(claim->size, CKPT_HEAVIEST),
                    size_below(claim->subject.entry, CKPT_HEAVIEST));
}

static void check_artifact(void *context, size_t index)
{
    const batch *work = context;
    ckpt_run *run = work->survey->run;
    const ckpt_claim *claim = &work->claims[index];
    uint64_t weight = ckpt_claim_weight(work->survey, claim);
    if (weight)
        ckpt_semaphore_take(&run->remote_jobs, weight);
    ckpt_job job;
    ckpt_survey_start_job(work->survey, &job);
    if (ckpt_run_goes_on(run) && ckpt_describe_claim(&job, claim)) {
        ckpt_adopt_expectations(&job);
        ckpt_conclude(&job);
    }
    ckpt_job_release(&job);
    if (weight)
        ckpt_semaphore_give(&run->remote_jobs, weight);
}

static ckpt_scheduler *scheduler_of(const ckpt_survey *survey)
{
    return survey->depth == 0 ? survey->run->request->scheduler : NULL;
}

static void check_claims(ckpt_survey *survey, ckpt_claims claims, ckpt_stage stage, ckpt_step *step)
{
    ckpt_scheduler *scheduler = scheduler_of(survey);
    if (!scheduler && survey->depth == 0)
        scheduler = survey->run->request->receipts;
    if (scheduler)
        scheduler->check(scheduler, survey, claims, stage);
    else
        ckpt_survey_loop(survey, claims.count, step, &(batch){survey, claims.items});
}

static void check_stage(ckpt_survey *survey, ckpt_entries entries, ckpt_stage stage)
{
    ckpt_claims claims = ckpt_survey_claim(survey, entries, survey->run->formats, stage);
    check_claims(survey, claims, stage, check_artifact);
}

static int compare_depths(const void *a, const void *b)
{
    return ckpt_order((*(ckpt_entry *const *)a)->depth, (*(ckpt_entry *const *)b)->depth);
}

/* Level by level, so that an outer artifact can take the folders within it. */
static void check_folders(ckpt_survey *survey)
{
    ckpt_entries folders = {0};
    CKPT_EACH (entry, &survey->wanted)
        if (ckpt_is_folder(*entry))
            (void)CKPT_PUSH(&survey->arena, &folders, *entry);
    CKPT_SORT(&folders, compare_depths);
    for (size_t first = 0, count = 1; first < folders.count; first += count, count = 1) {
        ckpt_entry **level = folders.items + first;
        while (first + count < folders.count && level[count]->depth == level[0]->depth)
            count++;
        check_stage(survey, (ckpt_entries){level, count}, CKPT_STAGE_FOLDER);
    }
}

static void describe_record(void *context, size_t index)
{
    const batch *work = context;
    ckpt_claim *claim = &work->claims[index];
    if (!ckpt_run_goes_on(work->survey->run) || !ckpt_describe_claim(claim->record, claim))
        claim->record->is_disowned = true;
    ckpt_job_close_files(claim->record);
    ckpt_prefetched_release(claim->record);
    CKPT_EACH (each, &claim->record->expectations)
        claim->size = ckpt_max(claim->size, (*each)->file->stat.size);
}

static void describe_records(ckpt_survey *survey, ckpt_entries entries, const ckpt_format *format)
{
    const ckpt_format *const alone[] = {format, NULL};
    ckpt_claims claims = ckpt_survey_claim(survey, entries, alone, CKPT_STAGE_RECORD);
    size_t first = survey->records.count;
    CKPT_EACH (claim, &claims) {
        claim->record = CKPT_NEW(&survey->arena, ckpt_job);
        if (claim->record && CKPT_PUSH(&survey->arena, &survey->records, *claim))
            ckpt_survey_start_job(survey, claim->record);
    }
    if (survey->records.count > first)
        ckpt_survey_loop(survey, survey->records.count - first, describe_record,
                         &(batch){survey, survey->records.items + first});
}

bool ckpt_adopt_unclaimed_files(ckpt_job *record)
{
    if ((record->is_disowned && !ckpt_interrupted(record)) ||
        !ckpt_run_goes_on(ckpt_run_of(record)))
        return false;
    CKPT_EACH (each, &record->expectations) {
        ckpt_entry *file = (*each)->file;
        if (ckpt_is_marked(file, CKPT_MARK_ADOPTED) ||
            (record->is_outside && !ckpt_is_wanted(file)) ||
            ckpt_is_marked_above(file, CKPT_MARK_EXCLUDED))
            continue;
        ckpt_mark_entry(file, CKPT_MARK_TAKEN);
        ckpt_job_adopt(record, *each);
    }
    return true;
}

static void conclude_record(void *context, size_t index)
{
    ckpt_job *record = ((const batch *)context)->claims[index].record;
    if (ckpt_adopt_unclaimed_files(record))
        ckpt_conclude(record);
}

/* The record with the largest file first: a hash cannot be shared among threads. */
static int compare_records(const void *a, const void *b)
{
    return ckpt_order(((const ckpt_claim *)b)->size, ((const ckpt_claim *)a)->size);
}

static void note_path(ckpt_survey *survey, ckpt_strings *list, const ckpt_entry *entry)
{
    ckpt_arena *arena = &survey->run->report->arena;
    pthread_mutex_lock(&survey->run->lock);
    (void)CKPT_PUSH(arena, list, ckpt_entry_path(arena, entry));
    pthread_mutex_unlock(&survey->run->lock);
}

static void note_unrecognised(ckpt_survey *survey, const ckpt_entry *entry)
{
    ckpt_report *report = survey->run->report;
    pthread_mutex_lock(&survey->run->lock);
    const char *path = ckpt_entry_path(&report->arena, entry);
    if (CKPT_PUSH(&report->arena, &report->unrecognised, path) && ckpt_is_file(entry))
        ckpt_report_note_size(&report->arena, report, path, entry->stat.size);
    pthread_mutex_unlock(&survey->run->lock);
}

static void list_unrecognised(ckpt_survey *survey)
{
    ckpt_report *report = survey->run->report;
    size_t count = 0;
    CKPT_EACH (each, &survey->wanted)
        count += ckpt_is_file(*each) && !ckpt_is_marked(*each, CKPT_MARK_TAKEN);
    /* With --only these are most of the files, and a table that grows is filled twice over. */
    pthread_mutex_lock(&survey->run->lock);
    if (count)
        (void)ckpt_map_reserve(&report->arena, &report->sizes, report->sizes.count + count);
    pthread_mutex_unlock(&survey->run->lock);
    CKPT_EACH (each, &survey->wanted) {
        ckpt_entry *entry = *each;
        if (ckpt_is_marked(entry, CKPT_MARK_TAKEN))
            continue;
        if (entry->stat.kind == CKPT_KIND_DENIED)
            ckpt_survey_report_failure(survey, entry, EACCES);
        else if (!ckpt_is_folder(entry))
            note_unrecognised(survey, entry);
        else if (!ckpt_is_marked(entry, CKPT_MARK_REPORTED))
            note_path(survey, &report->bare_folders, entry);
        if (entry->stat.kind == CKPT_KIND_DANGLING)
            note_path(survey, &report->dangling, entry);
    }
}

static ckpt_phase phase_of(const ckpt_request *request)
{
    if (request->options.flags[CKPT_FLAG_QUICK])
        return CKPT_PHASE_HEADERS;
    return request->is_side_look ? CKPT_PHASE_EARLIER_SAVE : CKPT_PHASE_CHECKING;
}

void ckpt_survey_check(ckpt_survey *survey)
{
    ckpt_survey_walk(survey);
    /* The local store comes first, even if every target is a URL. */
    if (survey->wanted.count)
        survey->run->phase = phase_of(survey->run->request);
    ckpt_manifest_list(survey);
    if (survey->run->request->only_walks) {
        CKPT_EACH (entry, &survey->wanted)
            survey->run->report->stamp += ckpt_entry_stamp(*entry) + ckpt_touch_stamp(*entry);
        return;
    }
    ckpt_limit_downloads(survey);
    CKPT_NOTIFY(survey, walked, survey);
    ckpt_scheduler *scheduler = scheduler_of(survey);
    if (scheduler)
        scheduler->begin(scheduler, survey);
    ckpt_entries near = {0};
    CKPT_EACH (entry, &survey->around)
        if (!ckpt_is_wanted(*entry))
            (void)CKPT_PUSH(&survey->arena, &near, *entry);
    CKPT_EACH (entry, &survey->wanted)
        (void)CKPT_PUSH(&survey->arena, &near, *entry);
    for (const ckpt_format *const *format = survey->run->formats; *format; format++)
        if ((*format)->stage == CKPT_STAGE_RECORD)
            describe_records(survey, near, *format);
    check_folders(survey);
    check_stage(survey, survey->wanted, CKPT_STAGE_INDEX);
    check_stage(survey, survey->wanted, CKPT_STAGE_FILE);
    CKPT_SORT(&survey->records, compare_records);
    check_claims(survey, survey->records, CKPT_STAGE_RECORD, conclude_record);
    CKPT_NOTIFY(survey, surveyed, survey);
    ckpt_manifest_complete(survey);
    if (survey->run->error)
        return; /* what it has not reached is not unrecognised */
    list_unrecognised(survey);
    if (scheduler)
        scheduler->account(scheduler, survey);
    else
        ckpt_survey_account(survey);
}
