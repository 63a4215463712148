/* Runs the ordinary check, and notes from inside it what is wrong with which file. */
#include "engine/conclude.h"
#include "engine/scan/embedded_crc.h"
#include "repair/download/download.h"
#include "repair/mend/chart.h"
#include "repair/mend/overlay.h"

typedef struct {
    ckpt_repair *repair;
    ckpt_examination kind;
    ckpt_overlay overlay;
} examination;

static ckpt_patient *patient_of(const ckpt_repair *repair, const ckpt_entry *file)
{
    char path[PATH_MAX];
    if (ckpt_is_folder(file) || ckpt_entry_store_path(file, NULL, path) != 0)
        return NULL;
    return ckpt_patient_at(repair, path);
}

/* Drops the extents of files that no draft can have changed anything for. */
static void spare_payload(void *context, ckpt_job *job)
{
    const examination *exam = context;
    ckpt_repair *repair = exam->repair;
    bool *is_patient = ckpt_arena_array(&job->lasting, job->members.count + 1, sizeof(bool));
    if (!is_patient)
        return;
    bool needs_all = false;
    pthread_mutex_lock(&repair->lock);
    for (size_t i = 0; i < job->members.count; i++) {
        const ckpt_member *member = &job->members.items[i];
        is_patient[i] = patient_of(repair, member->entry) != NULL;
        needs_all |= is_patient[i] && job->format->stage != CKPT_STAGE_RECORD &&
                     (exam->kind == CKPT_EXAMINE_WARDS || member->role != CKPT_ROLE_DATA);
    }
    pthread_mutex_unlock(&repair->lock);
    size_t kept = 0;
    CKPT_EACH (slot, &job->slots)
        if (needs_all || is_patient[slot->member] || slot->state == CKPT_SLOT_DAMAGED)
            job->slots.items[kept++] = *slot;
    job->slots.count = kept;
}

/* An error that the user does not forgive, or a warning that shows the bytes to be other ones. */
static bool calls_for_repair(ckpt_job *job, const ckpt_finding *finding)
{
    const ckpt_member *member = finding->entry ? ckpt_job_member(job, finding->entry) : NULL;
    bool is_cache = member && member->role == CKPT_ROLE_CACHE;
    bool is_grave = finding->severity == CKPT_ERROR;
    if (finding->severity == CKPT_WARNING)
        is_grave = is_cache
                       ? finding->code == CKPT_MALFORMED
                       : finding->code == CKPT_MODIFIED || ckpt_text_is(finding->cause, "doubled");
    if (!is_grave || ckpt_job_is_downgraded(job) || ckpt_finding_is_out_of_scope(finding, job))
        return false;
    ckpt_finding graded = *finding;
    ckpt_options_grade(ckpt_run_of(job)->options, &graded, ckpt_job_path(job, &job->lasting));
    return !graded.is_allowed;
}

/* What could not be read of the real files is the report's to tell. False if the job is no use. */
static bool heed_trouble(const examination *exam, ckpt_job *job)
{
    ckpt_repair *repair = exam->repair;
    const ckpt_finding *trouble = NULL;
    CKPT_EACH (finding, &job->findings)
        if ((*finding)->severity == CKPT_TROUBLE || (*finding)->code == CKPT_ROTATED)
            trouble = *finding;
    const char *name = trouble && trouble->file ? trouble->file : job->subject.name;
    if (trouble && trouble->code == CKPT_CHANGING)
        return ckpt_repair_refuse(repair, "%s is still being written", name);
    if (!trouble && !ckpt_interrupted(job))
        return true;
    CKPT_EACH (member, &job->members)
        if (exam->kind != CKPT_EXAMINE_FILES && patient_of(repair, member->entry))
            ckpt_repair_refuse(repair, "%s: %s", name,
                               trouble ? trouble->message : "there is not enough memory");
    return false;
}

static ckpt_ward *describe_ward(ckpt_repair *repair, ckpt_job *job)
{
    ckpt_ward *ward = CKPT_NEW(&repair->arena, ckpt_ward);
    bool *has_tensors = ckpt_arena_array(&repair->arena, job->members.count + 1, sizeof(bool));
    ckpt_embedded_crc *embedded =
        ckpt_arena_array(&repair->arena, job->members.count + 1, sizeof *embedded);
    if (!ward || !has_tensors || !embedded)
        return NULL;
    ward->has_proof = job->has_proof;
    CKPT_EACH (slot, &job->slots) {
        has_tensors[slot->member] |= slot->extent.tensor && slot->extent.size;
        if (repair->fetching)
            ckpt_embedded_crc_learn(&embedded[slot->member], job, slot);
    }
    char path[PATH_MAX];
    CKPT_EACH (member, &job->members)
        if (member->role == CKPT_ROLE_DATA && ckpt_is_file(member->entry) &&
            ckpt_entry_store_path(member->entry, NULL, path) == 0)
            (void)CKPT_PUSH(&repair->arena, &ward->data,
                            (ckpt_sibling){ckpt_arena_string(&repair->arena, path),
                                           member->entry->stat.size, member->is_covered,
                                           has_tensors[member - job->members.items],
                                           embedded[member - job->members.items].kind});
    return ward;
}

typedef struct {
    ckpt_repair *repair;
    ckpt_job *job;
    ckpt_ward *ward; /* once it has a patient */
    bool is_faulty;
} visit;

static void assign_ward(visit *round, ckpt_patient *patient)
{
    if (round->job->format->stage == CKPT_STAGE_RECORD)
        return;
    if (!round->ward)
        round->ward = describe_ward(round->repair, round->job);
    patient->chart.ward = round->ward;
}

static void chart_findings(visit *round)
{
    ckpt_job *job = round->job;
    for (size_t i = 0, count = job->findings.count; i < count; i++) {
        const ckpt_finding *finding = job->findings.items[i];
        if (!calls_for_repair(job, finding))
            continue;
        round->is_faulty = true;
        ckpt_patient *patient =
            ckpt_patient_admit(round->repair, ckpt_stored_file(finding->entry), finding->absent);
        if (!patient)
            continue;
        ckpt_chart_finding(round->repair, finding, patient);
        assign_ward(round, patient);
    }
}

static void chart_members(visit *round)
{
    ckpt_job *job = round->job;
    const ckpt_slot *slot = job->slots.items;
    size_t left = job->slots.count;
    for (size_t i = 0; i < job->members.count && round->repair->patients.count; i++) {
        const ckpt_member *member = &job->members.items[i];
        ckpt_patient *patient = patient_of(round->repair, member->entry);
        for (; left && slot->member == i; slot++, left--)
            if (patient)
                ckpt_chart_slot(round->repair, slot, patient);
        if (!patient || member->role == CKPT_ROLE_LITTER)
            continue;
        assign_ward(round, patient);
        ckpt_chart *chart = &patient->chart;
        chart->role = job->format->stage == CKPT_STAGE_RECORD ? chart->role : member->role;
        chart->is_covered |= member->is_covered;
        chart->has_own_checksums |= member->declared_proven;
        patient->is_installed |= ckpt_is_marked(member->entry, CKPT_MARK_EXCLUSIVE);
        ckpt_note_origin(round->repair, job, member->entry, patient);
        if (member->role == CKPT_ROLE_CACHE && !patient->has_first_chart)
            ckpt_note_cache(round->repair, job, member->entry, patient);
    }
}

static void chart_job(void *context, ckpt_job *job)
{
    const examination *exam = context;
    visit round = {exam->repair, job};
    pthread_mutex_lock(&round.repair->lock);
    if (heed_trouble(exam, job)) {
        chart_findings(&round);
        chart_members(&round);
    }
    if (round.ward)
        round.ward->is_faulty = round.is_faulty;
    pthread_mutex_unlock(&round.repair->lock);
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(ckpt_patient *const *)a)->shown, (*(ckpt_patient *const *)b)->shown);
}

bool ckpt_examine(ckpt_repair *repair, ckpt_examination kind)
{
    examination exam = {repair, kind};
    ckpt_arena scratch;
    ckpt_arena_init(&scratch, repair->request.options.heap, CKPT_UNKNOWN);
    ckpt_request request = repair->request;
    ckpt_listener listener = {&exam, .concluded = chart_job};
    ckpt_request_listen(&request, &listener);
    if (kind != CKPT_EXAMINE_FILES) {
        ckpt_overlay_init(&exam.overlay, &scratch, repair);
        request.store = &exam.overlay.store;
        listener.described = spare_payload;
        request.options.flags[CKPT_FLAG_NO_VALUES] = true;
        request.options.flags[CKPT_FLAG_DIRECT] = request.options.flags[CKPT_FLAG_LISTINGS] = false;
    }
    CKPT_EACH (patient, &repair->patients)
        (*patient)->chart = (ckpt_chart){0};
    ckpt_report *report = NULL;
    if (scratch.state != CKPT_ARENA_OK)
        repair->error = CKPT_ERROR_MEMORY;
    if (ckpt_repair_goes_on(repair))
        repair->error =
            ckpt_request_run(&request, &repair->target, repair->target != NULL, &report);
    if (kind == CKPT_EXAMINE_FILES)
        repair->report = report;
    else
        ckpt_report_free(report);
    ckpt_arena_release(&scratch);
    if (!ckpt_repair_goes_on(repair))
        return false;
    CKPT_SORT(&repair->patients, by_name);
    ckpt_hold_newer_saves(repair);
    return true;
}
