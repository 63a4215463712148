/*
 * What has no receipt is read as it comes. What has an old one waits until all claims are through,
 * and then the longest unread goes first, so that a scrub which is cut short still gets round.
 */
#include "engine/manifest/credentials.h"
#include "engine/manifest/files.h"
#include "receipts/receipt.h"

typedef enum { UNPROVEN, OVERDUE, PROVEN } standing;

typedef struct {
    ckpt_receipts *receipts;
    ckpt_survey *survey;
    const ckpt_claim *claims;
} batch;

/* One artifact on its way. */
typedef struct {
    ckpt_receipts *receipts;
    ckpt_job *job;
    bool is_archive;
    bool is_due; /* it has waited for its turn */
    ckpt_arena arena;
    int64_t started;
    ckpt_report_mark mark;
    ckpt_evidence evidence;
    ckpt_ledger_key key;
    ckpt_receipt found;
    ckpt_manifest_files files;
    CKPT_LIST(ckpt_digests *) digests; /* for each member: those that this job's scan takes */
} visit;

static visit begin_visit(ckpt_receipts *receipts, ckpt_job *job, bool is_due)
{
    visit self = {receipts, job, .is_due = is_due, .started = ckpt_wall_clock(),
                  .mark = ckpt_mark_report(ckpt_run_of(job))};
    ckpt_arena_init(&self.arena, NULL, CKPT_UNKNOWN);
    return self;
}

/* Findings hold paths, and globs go by them. */
static bool suits_spelling(visit *self)
{
    bool has_paths = ckpt_run_of(self->job)->options->rules[CKPT_RULE_EXCLUDE].count > 0;
    CKPT_EACH (artifact, &self->found.artifacts)
        has_paths |= artifact->findings.count > 0;
    return !has_paths || ckpt_text_is(self->found.path, ckpt_job_path(self->job, &self->arena));
}

static bool is_overdue(const ckpt_receipts *receipts, const ckpt_receipt *receipt, int64_t now)
{
    return now - receipt->read_time >= receipts->longest_age;
}

static standing look_up(visit *self, ckpt_evidence evidence)
{
    self->evidence = evidence;
    self->key = ckpt_key_of_job(&self->arena, self->job, self->receipts->scope);
    if (self->is_due || evidence.settled == INT64_MAX || ckpt_interrupted(self->job) ||
        !ckpt_receipts_find(self->receipts, &self->arena, &self->key, evidence.hash,
                            &self->found) ||
        self->found.artifacts.count == 0 || !suits_spelling(self))
        return UNPROVEN;
    if (!is_overdue(self->receipts, &self->found, self->started))
        return PROVEN;
    return ckpt_manifest_of(self->job->survey) ? UNPROVEN : OVERDUE;
}

static void find_files(visit *self)
{
    ckpt_job *job = self->job;
    ckpt_manifest *manifest = ckpt_manifest_of(job->survey);
    if (!manifest)
        return;
    ckpt_map followed = {0};
    CKPT_EACH (slot, &job->slots)
        if (slot->extent.consumer && slot->extent.consumer->is_passive)
            ckpt_map_put_number(&self->arena, &followed, (uintptr_t)slot->extent.context, NULL);
    pthread_mutex_lock(&job->survey->manifest_lock);
    CKPT_EACH (member, &job->members) {
        ckpt_manifest_file *file = ckpt_manifest_file_of(manifest, member->entry);
        bool is_ours = file && ckpt_map_get_number(&followed, (uintptr_t)&file->digests);
        (void)CKPT_PUSH(&self->arena, &self->digests, is_ours ? &file->digests : NULL);
        if (file)
            (void)CKPT_PUSH(&self->arena, &self->files, file);
    }
    pthread_mutex_unlock(&job->survey->manifest_lock);
    ckpt_job_inherit_failure(job, self->arena.state);
}

/* Whether the receipt has all the digests that the scan would take. */
static bool has_digests(const visit *self)
{
    for (size_t i = 0; i < self->digests.count; i++) {
        const ckpt_digests *wanted = self->digests.items[i];
        if (wanted && (i >= self->found.digests.count || !self->found.digests.items[i] ||
                       wanted->wants_hash || wanted->block_size))
            return false;
    }
    return true;
}

static bool may_spare(visit *self)
{
    ckpt_strings paths = {0};
    CKPT_EACH (file, &self->files)
        (void)CKPT_PUSH(&self->arena, &paths, (*file)->path);
    if (self->is_archive && ckpt_manifest_of(self->job->survey))
        (void)CKPT_PUSH(&self->arena, &paths, ckpt_job_path(self->job, &self->arena));
    return self->arena.state == CKPT_ARENA_OK && ckpt_receipts_spare(self->receipts, paths);
}

static void spare(visit *self)
{
    ckpt_job *job = self->job;
    pthread_mutex_lock(&job->survey->manifest_lock);
    for (size_t i = 0; i < ckpt_min(self->digests.count, self->found.digests.count); i++)
        if (self->digests.items[i] && self->found.digests.items[i])
            ckpt_digests_restore(self->digests.items[i], self->found.digests.items[i],
                                 ckpt_manifest_of(job->survey)->arena);
    pthread_mutex_unlock(&job->survey->manifest_lock);
    ckpt_receipt_replay(&self->found, job);
}

static void read_and_keep(visit *self)
{
    ckpt_job *job = self->job;
    bool has_payload = self->is_archive ? job->members.count == 1 : job->slots.count > 0;
    ckpt_conclude_with(job, ckpt_scanner_for(job));
    ckpt_receipt receipt = {self->evidence.hash, self->started,
                            .digests = {self->digests.items, self->digests.count}};
    if (has_payload && self->key.folder && self->evidence.settled <= self->started &&
        ckpt_receipt_take(&receipt, &self->arena, job, self->mark, self->is_archive))
        ckpt_receipts_keep(self->receipts, &self->key, &receipt, self->files);
}

static void defer(const visit *self, const ckpt_claim *claim)
{
    ckpt_survey *survey = self->job->survey;
    pthread_mutex_lock(&survey->lock);
    (void)CKPT_PUSH(&survey->arena, &self->receipts->due,
                    (ckpt_due_claim){*claim, self->found.read_time});
    pthread_mutex_unlock(&survey->lock);
    ckpt_job_close_files(self->job);
}

/* What lies in an archive among its files is reported during its description, so only once. */
static bool may_be_described_again(const ckpt_job *job)
{
    CKPT_EACH (member, &job->members)
        if (ckpt_is_file(member->entry) && ckpt_is_marked(member->entry, CKPT_MARK_REPORTED))
            return false;
    return true;
}

/* For a job that is prepared. */
static void conclude(visit *self, const ckpt_claim *claim)
{
    standing found = look_up(self, ckpt_evidence_of_job(self->job));
    find_files(self);
    if (found == OVERDUE && (claim->record || may_be_described_again(self->job)))
        defer(self, claim);
    else if (found == PROVEN && has_digests(self) && may_spare(self))
        spare(self);
    else
        read_and_keep(self);
}

static void check_archive(visit *self, const ckpt_claim *claim)
{
    ckpt_job *job = self->job;
    job->format = claim->format;
    job->subject = claim->subject;
    self->is_archive = true;
    standing found = look_up(self, ckpt_evidence_of_archive(job));
    found = found == PROVEN && !may_spare(self) ? UNPROVEN : found;
    if (found != UNPROVEN) {
        ckpt_job_admit(job, claim->subject.entry);
        ckpt_mark_entry(claim->subject.entry, CKPT_MARK_TAKEN);
    } else if (!ckpt_describe_claim(job, claim)) {
        return;
    }
    ckpt_adopt_expectations(job);
    ckpt_prepare(job);
    find_files(self);
    if (found == OVERDUE)
        defer(self, claim);
    else if (found == PROVEN)
        spare(self);
    else
        read_and_keep(self);
}

static void check_artifact(visit *self, const ckpt_claim *claim)
{
    if (claim->format->names_archive && claim->entries.count == 1) {
        check_archive(self, claim);
    } else if (ckpt_describe_claim(self->job, claim)) {
        ckpt_adopt_expectations(self->job);
        ckpt_prepare(self->job);
        conclude(self, claim);
    }
}

/* A record's job lasts, so one that has waited is prepared already. */
static void check_record(visit *self, const ckpt_claim *claim)
{
    if (!self->is_due && !ckpt_adopt_unclaimed_files(self->job))
        return;
    if (!self->is_due)
        ckpt_prepare(self->job);
    conclude(self, claim);
}

static void check_claim(const batch *work, const ckpt_claim *claim, bool is_due)
{
    if (!ckpt_run_goes_on(work->survey->run))
        return;
    uint64_t weight = claim->record ? 0 : ckpt_claim_weight(work->survey, claim);
    if (weight)
        ckpt_semaphore_take(&work->survey->run->remote_jobs, weight);
    ckpt_job own;
    ckpt_survey_start_job(work->survey, &own);
    visit self = begin_visit(work->receipts, claim->record ? claim->record : &own, is_due);
    /* A record has read its own files since the run began. */
    if (claim->record && !is_due)
        self.started -= ckpt_steady_clock() - work->survey->run->started;
    (claim->record ? check_record : check_artifact)(&self, claim);
    ckpt_arena_release(&self.arena);
    ckpt_job_release(&own);
    if (weight)
        ckpt_semaphore_give(&work->survey->run->remote_jobs, weight);
}

static void check_new(void *context, size_t index)
{
    const batch *work = context;
    check_claim(work, &work->claims[index], false);
}

static void check_due(void *context, size_t index)
{
    const batch *work = context;
    check_claim(work, &work->receipts->due.items[index].claim, true);
}

static int compare_due(const void *a, const void *b)
{
    return ckpt_order((uint64_t)((const ckpt_due_claim *)a)->read_time,
                      (uint64_t)((const ckpt_due_claim *)b)->read_time);
}

/* A push needs the digests of these too, which the manifest takes unless they are there. */
static void spare_unclaimed(ckpt_receipts *self, ckpt_manifest *manifest, ckpt_manifest_file *file)
{
    ckpt_arena arena;
    ckpt_arena_init(&arena, NULL, CKPT_UNKNOWN);
    ckpt_evidence evidence = ckpt_evidence_of_file(file->entry);
    ckpt_ledger_key key = ckpt_key_of_file(&arena, file->entry, self->scope);
    ckpt_digests *digests = &file->digests;
    ckpt_receipt found,
        fresh = {evidence.hash, ckpt_wall_clock(), file->path, .digests = {&digests, 1}};
    if (ckpt_receipts_find(self, &arena, &key, evidence.hash, &found) && found.digests.count &&
        found.digests.items[0] && !is_overdue(self, &found, fresh.read_time) &&
        ckpt_receipts_spare(self, (ckpt_strings){&file->path, 1}))
        ckpt_digests_restore(digests, found.digests.items[0], manifest->arena);
    else if (key.folder && evidence.settled <= fresh.read_time)
        ckpt_receipts_keep(self, &key, &fresh, (ckpt_manifest_files){&file, 1});
    ckpt_arena_release(&arena);
}

void ckpt_receipts_check(ckpt_scheduler *scheduler, ckpt_survey *survey, ckpt_claims claims,
                         ckpt_stage stage)
{
    ckpt_receipts *self = (ckpt_receipts *)scheduler;
    batch work = {self, survey, claims.items};
    ckpt_survey_loop(survey, claims.count, check_new, &work);
    if (stage != CKPT_STAGE_RECORD) /* which is the last */
        return;
    CKPT_SORT(&self->due, compare_due);
    ckpt_survey_loop(survey, self->due.count, check_due, &work);
    memset(&self->due, 0, sizeof self->due);
    ckpt_manifest *manifest = ckpt_manifest_of(survey);
    if (!manifest || manifest->wants_sha256)
        return;
    /* A smaller one is read in any case, in the search for keys. */
    CKPT_EACH (file, &manifest->files)
        if (!(*file)->artifact && (*file)->class == CKPT_FILE_CONTENT &&
            (*file)->stat.size > CKPT_LARGEST_CREDENTIAL)
            spare_unclaimed(self, manifest, *file);
}
