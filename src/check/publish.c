/* From a job, which is about to be freed, to an artifact of the report. */
#include "check/conclude.h"
#include "check/listing.h"
#include "check/series.h"

/* More findings than this with one code and severity are summed up. */
enum { MOST_ALIKE = 10, CODE_COUNT = CKPT_SECRET + 1, GRADE_COUNT = 2 * (CKPT_ERROR + 1) };

const char *ckpt_job_path(const ckpt_job *job, ckpt_arena *arena)
{
    const ckpt_subject *subject = &job->subject;
    if (!subject->entry)
        return ckpt_arena_string(arena, subject->name);
    if (ckpt_text_is(subject->name, subject->entry->name) || !subject->folder)
        return ckpt_entry_path(arena, subject->entry);
    return ckpt_entry_path_in(arena, subject->folder,
                              ckpt_text_is(subject->name, ".") ? "" : subject->name);
}

bool ckpt_finding_is_out_of_scope(const ckpt_finding *finding, const void *context)
{
    const ckpt_job *job = context;
    const ckpt_entry *file = ckpt_stored_file(finding->entry);
    if (finding->severity == CKPT_TROUBLE)
        return false;
    if (job->is_outside && !ckpt_is_wanted(file))
        return true;
    return job->format->stage == CKPT_STAGE_RECORD && file &&
           (ckpt_is_marked_above(file, CKPT_MARK_EXCLUDED) ||
            (finding->absent && ckpt_options_exclude(ckpt_run_of(job)->options, finding->file)));
}

/* Whether the finding means that some of the artifact was not looked at. */
static bool leaves_unchecked(const ckpt_finding *finding)
{
    return finding->severity == CKPT_TROUBLE || finding->code == CKPT_ROTATED ||
           (finding->code == CKPT_UNSUPPORTED && finding->severity == CKPT_WARNING);
}

/* What `repair` can mend from another copy: local files with checksums to prove the result. */
static const char *repair_command(ckpt_job *job, const ckpt_artifact *artifact)
{
    if (ckpt_error_count(job, NULL) == 0 || !ckpt_job_is_mendable(job))
        return NULL;
    return ckpt_arena_printf(&job->lasting,
                             "with another copy in DIR: ckptcheck repair --from DIR %s",
                             ckpt_shell_path(&job->lasting, artifact->path));
}

static bool wants_another_copy(const ckpt_finding *finding)
{
    return finding->severity == CKPT_ERROR && !finding->has_own_next &&
           (finding->code == CKPT_CHECKSUM || finding->code == CKPT_TRUNCATED);
}

bool ckpt_job_is_excused(const ckpt_job *job)
{
    return job->format->stage != CKPT_STAGE_RECORD &&
           ckpt_is_marked_above(job->subject.entry, CKPT_MARK_EXCUSED);
}

static void grade_findings(ckpt_job *job, ckpt_artifact *artifact)
{
    bool excused = ckpt_job_is_excused(job);
    const char *repair = repair_command(job, artifact);
    CKPT_EACH (each, &job->findings) {
        ckpt_finding *finding = *each;
        artifact->is_incomplete |= leaves_unchecked(finding);
        /* Forgiven or not, such a file has not been proven whole. */
        artifact->is_proven &= finding->severity != CKPT_ERROR;
        artifact->save.is_committed &= finding->code != CKPT_UNFINISHED;
        if (excused && finding->severity >= CKPT_TROUBLE)
            ckpt_lower(finding, CKPT_WARNING);
        else if (repair && wants_another_copy(finding))
            finding->next = repair;
        else if (!finding->next && finding->severity == ckpt_code_severity(finding->code))
            finding->next = ckpt_code_remedy(finding->code);
        ckpt_options_grade(ckpt_run_of(job)->options, finding, artifact->path);
    }
}

static size_t grade_of(const ckpt_finding *finding)
{
    return 2 * (size_t)finding->severity + finding->is_denied;
}

ckpt_finding ckpt_finding_copy(ckpt_arena *arena, const ckpt_finding *finding)
{
    ckpt_finding copy = *finding;
    copy.file = ckpt_arena_string(arena, finding->file);
    copy.item = ckpt_arena_string(arena, finding->item);
    copy.message = ckpt_arena_string(arena, finding->message);
    copy.next = ckpt_arena_string(arena, finding->next);
    copy.job = NULL;
    copy.entry = NULL;
    copy.absent = NULL;
    copy.slot = NULL;
    return copy;
}

typedef struct {
    size_t count;
    ckpt_finding *first_left_out;
    bool in_many_files;
} flood;

static ckpt_finding sum_of(ckpt_arena *arena, const flood *alike)
{
    ckpt_finding sum = ckpt_finding_copy(arena, alike->first_left_out);
    if (alike->count == MOST_ALIKE + 1)
        return sum;
    const char *first = alike->in_many_files || !sum.item ? sum.file : sum.item;
    sum.message = ckpt_arena_printf(arena, "%s more like these%s%s%s",
                                    ckpt_count_text(alike->count - MOST_ALIKE, "").text,
                                    first ? ", from " : "", first ? first : "", first ? " on" : "");
    sum.file = alike->in_many_files ? NULL : sum.file;
    sum.item = sum.cause = NULL;
    sum.offset = sum.length = CKPT_UNKNOWN;
    return sum;
}

static void copy_findings_of_grade(const ckpt_job *job, size_t grade, ckpt_arena *arena,
                                   ckpt_artifact *artifact)
{
    flood floods[CODE_COUNT] = {0};
    CKPT_EACH (each, &job->findings) {
        flood *alike = &floods[(*each)->code];
        if (grade_of(*each) != grade)
            continue;
        if (++alike->count <= MOST_ALIKE)
            (void)CKPT_PUSH(arena, &artifact->findings, ckpt_finding_copy(arena, *each));
        else if (!alike->first_left_out)
            alike->first_left_out = *each;
        else
            alike->in_many_files |=
                (*each)->entry != alike->first_left_out->entry || (*each)->absent;
    }
    for (const flood *alike = floods; alike < floods + CODE_COUNT; alike++)
        if (alike->first_left_out)
            (void)CKPT_PUSH(arena, &artifact->findings, sum_of(arena, alike));
}

void ckpt_copy_findings(const ckpt_job *job, ckpt_arena *arena, ckpt_artifact *artifact)
{
    for (size_t grade = GRADE_COUNT; job->findings.count && grade-- > 0;)
        copy_findings_of_grade(job, grade, arena, artifact);
}

/* Nothing that was concluded without enough memory can be trusted. */
static void report_exhaustion(const ckpt_job *job, ckpt_arena *arena, ckpt_artifact *artifact)
{
    ckpt_finding finding = {.code = CKPT_LIMIT,
                            .severity = CKPT_TROUBLE,
                            .offset = CKPT_UNKNOWN,
                            .length = CKPT_UNKNOWN,
                            .message = "there is not enough memory to check it"};
    if (job->lasting.state == CKPT_ARENA_OVER_BUDGET) {
        finding.message = ckpt_arena_printf(arena,
                                            "checking it takes more memory than %s, or than a "
                                            "quarter of that for one piece of metadata",
                                            ckpt_size_text(job->lasting.budget).text);
        finding.next = "raise the limit with --max-memory";
    }
    ckpt_options_grade(ckpt_run_of(job)->options, &finding, artifact->path);
    (void)CKPT_PUSH(arena, &artifact->findings, finding);
    artifact->is_incomplete = true;
}

void ckpt_mark_yielded(ckpt_entry *entry)
{
    while (entry && !ckpt_mark_entry(entry, CKPT_MARK_YIELDED))
        entry = entry->parent;
}

static void survey_members(const ckpt_job *job, ckpt_artifact *artifact)
{
    uint64_t litter = 0;
    ckpt_mark_yielded(job->subject.entry);
    artifact->is_proven = job->has_proof && !ckpt_settings_of(job)->quick;
    CKPT_EACH (member, &job->members) {
        ckpt_entry *entry = member->entry;
        ckpt_mark_yielded(entry);
        *(member->role == CKPT_ROLE_LITTER ? &litter : &artifact->size) += entry->stat.size;
        artifact->is_target |= ckpt_is_marked(entry, CKPT_MARK_TARGET);
        artifact->has_pointer |= member->role == CKPT_ROLE_POINTER;
        artifact->save.stamp += ckpt_entry_stamp(entry);
        if (member->role == CKPT_ROLE_DATA && ckpt_is_file(entry))
            artifact->is_proven &= member->is_covered;
    }
    artifact->has_tensors = job->tallies.count > 0;
    artifact->is_record = job->format->stage == CKPT_STAGE_RECORD && job->subject.entry;
    artifact->is_folder =
        ckpt_is_folder(job->subject.entry) || ckpt_text_is(job->subject.name, ".");
    if (ckpt_text_is(job->subject.name, "."))
        artifact->is_target |= ckpt_is_marked(job->subject.folder, CKPT_MARK_TARGET);
    artifact->size = artifact->size ? artifact->size : litter;
}

const char *ckpt_description(ckpt_arena *arena, const char *title, const char *unit, uint64_t count,
                             uint64_t tensor_count, uint64_t size)
{
    count = count == CKPT_UNKNOWN && tensor_count ? tensor_count : count;
    if (count == CKPT_UNKNOWN && size == 0)
        return ckpt_arena_string(arena, title);
    if (count == CKPT_UNKNOWN)
        return ckpt_arena_printf(arena, "%s, %s", title, ckpt_size_text(size).text);
    ckpt_phrase counted = ckpt_count_text(count, unit ? unit : "tensor");
    if (count && size == 0) /* a pipe has none */
        return ckpt_arena_printf(arena, "%s, %s", title, counted.text);
    return ckpt_arena_printf(arena, "%s, %s, %s", title, counted.text, ckpt_size_text(size).text);
}

/* A record whose files other artifacts have checked, or that lies outside, adds nothing. */
static bool has_nothing_to_say(const ckpt_job *job)
{
    return job->findings.count == 0 && job->slots.count == 0 && !ckpt_interrupted(job) &&
           (job->is_outside || job->expectations.count);
}

void ckpt_publish(ckpt_job *job)
{
    ckpt_run *run = ckpt_run_of(job);
    ckpt_arena *arena = &run->report->arena;
    ckpt_job_drop_findings(job, ckpt_finding_is_out_of_scope, job);
    ckpt_artifact artifact = {.format = job->format->name, .save.is_committed = true};
    if (has_nothing_to_say(job) ||
        (job->is_outside && job->was_interrupted && !job->findings.count)) {
        ckpt_mark_yielded(job->is_outside ? NULL : job->subject.entry);
        return;
    }
    survey_members(job, &artifact);
    pthread_mutex_lock(&run->lock);
    artifact.path = ckpt_job_path(job, arena);
    artifact.description =
        ckpt_description(arena, job->title ? job->title : job->format->title, job->format->unit,
                         job->count, job->tallies.count, artifact.size);
    artifact.hashes_matched = job->hashes_matched;
    artifact.share = job->share;
    artifact.written_by = ckpt_arena_string(arena, job->writer);
    artifact.advice = ckpt_arena_string(arena, job->advice);
    artifact.reason = ckpt_arena_string(arena, job->reason);
    artifact.values = job->values;
    ckpt_place_in_series(job, arena, &artifact);
    grade_findings(job, &artifact);
    bool exhausted = job->lasting.state != CKPT_ARENA_OK;
    if (exhausted)
        report_exhaustion(job, arena, &artifact);
    else
        ckpt_copy_findings(job, arena, &artifact);
    ckpt_artifact_settle(&artifact);
    if (ckpt_job_has_flag(job, CKPT_FLAG_LISTINGS) && !exhausted)
        ckpt_list_contents(job, arena, &artifact);
    run->report->hashes_matched += job->hashes_matched;
    (void)CKPT_PUSH(arena, &run->report->artifacts, artifact);
    pthread_mutex_unlock(&run->lock);
}
