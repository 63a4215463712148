/* From a job, which is about to be freed, to an artifact of the report. */
#include "engine/conclude.h"
#include "engine/listing.h"
#include "engine/scan/blank.h"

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

bool ckpt_job_is_downgraded(const ckpt_job *job)
{
    return job->format->stage != CKPT_STAGE_RECORD &&
           ckpt_is_marked_above(job->subject.entry, CKPT_MARK_DOWNGRADED);
}

/* An edited configuration or tokenizer beside the weights leaves those as they were. */
static void mark_modified_weights(ckpt_job *job)
{
    bool is_modified = false;
    CKPT_EACH (each, &job->findings)
        is_modified |= (*each)->code == CKPT_MODIFIED;
    if (!is_modified || job->tensors.count == 0)
        return;
    ckpt_map weights = {0};
    CKPT_EACH (slot, &job->slots)
        if (slot->extent.tensor)
            ckpt_map_put_number(&job->lasting, &weights,
                                (uintptr_t)ckpt_stored_file(ckpt_slot_file(job, slot)), NULL);
    CKPT_EACH (each, &job->findings)
        (*each)->is_in_weights = job->members.count == 1 ||
                                 ckpt_map_get_number(&weights, (uintptr_t)(*each)->entry) != NULL;
}

static void grade_findings(ckpt_job *job, ckpt_artifact *artifact)
{
    bool downgraded = ckpt_job_is_downgraded(job);
    const char *repair = repair_command(job, artifact);
    mark_modified_weights(job);
    CKPT_EACH (each, &job->findings) {
        ckpt_finding *finding = *each;
        artifact->is_incomplete |= ckpt_finding_leaves_unchecked(finding);
        /* Forgiven or not, such a file has not been proven whole. */
        artifact->is_proven &= finding->severity != CKPT_ERROR;
        artifact->save.is_committed &= finding->code != CKPT_UNFINISHED;
        if (downgraded)
            ckpt_lower(finding, CKPT_NOTE);
        else if (repair && wants_another_copy(finding))
            finding->next = repair;
        else if (!finding->next && finding->severity == ckpt_code_severity(finding->code))
            finding->next = ckpt_code_remedy(finding->code);
        ckpt_options_grade(ckpt_run_of(job)->options, finding, artifact->path);
    }
}

/* Nothing that was concluded without enough memory can be trusted. */
static void report_exhaustion(const ckpt_job *job, ckpt_arena *arena, ckpt_artifact *artifact)
{
    ckpt_finding finding =
        ckpt_finding_make(CKPT_LIMIT, NULL, "there is not enough memory to check it");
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

void ckpt_mark_reported(ckpt_entry *entry)
{
    while (entry && !ckpt_mark_entry(entry, CKPT_MARK_REPORTED))
        entry = entry->parent;
}

static void summarise_members(const ckpt_job *job, ckpt_artifact *artifact)
{
    uint64_t litter = 0;
    ckpt_mark_reported(job->subject.entry);
    artifact->is_proven = job->has_proof && !ckpt_settings_of(job)->quick;
    CKPT_EACH (member, &job->members) {
        ckpt_entry *entry = member->entry;
        ckpt_mark_reported(entry);
        *(member->role == CKPT_ROLE_LITTER ? &litter : &artifact->size) += entry->stat.size;
        artifact->is_target |= ckpt_is_marked(entry, CKPT_MARK_TARGET);
        artifact->has_pointer |= member->role == CKPT_ROLE_POINTER;
        artifact->save.stamp += ckpt_entry_stamp(entry);
        artifact->save.touch_stamp += ckpt_touch_stamp(entry);
        if (member->role == CKPT_ROLE_DATA && ckpt_is_file(entry))
            artifact->is_proven &= member->is_covered;
    }
    artifact->is_cache = job->members.count && job->members.items->role == CKPT_ROLE_CACHE;
    artifact->has_tensors = job->tensors.count > 0;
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

/* Of files alone: a folder's time also moves while the save is being deleted. */
static int64_t last_written(const ckpt_job *job)
{
    int64_t newest = 0;
    CKPT_EACH (member, &job->members)
        if (ckpt_is_file(member->entry) && member->entry->stat.mtime > newest)
            newest = member->entry->stat.mtime;
    return newest ? newest : ckpt_job_mtime(job);
}

static void describe_save(const ckpt_job *job, ckpt_arena *arena, ckpt_save_info *save)
{
    save->mtime = last_written(job);
    save->load_suffix = ckpt_arena_string(arena, job->load_suffix);
    save->kind = job->save_kind;
    save->has_recorded_step = job->step != CKPT_UNKNOWN;
    if (!job->save_name)
        return;
    const ckpt_entry *folder = job->subject.folder;
    bool is_own_folder = folder && ckpt_text_is(job->subject.name, ".");
    save->own_name = ckpt_arena_string(arena, is_own_folder ? folder->name : job->subject.name);
    folder = is_own_folder ? folder->parent : folder;
    save->name = folder ? ckpt_entry_path_in(arena, folder, job->save_name)
                        : ckpt_arena_string(arena, job->save_name);
}

/* Leaves out scores, counters and the states of random generators, which vary between saves. */
static void keep_tensor_names(const ckpt_job *job, ckpt_arena *arena, ckpt_artifact *artifact)
{
    enum { MOST_INCIDENTAL_INTEGERS = 16 * 1024 };
    bool (*keeps)(const char *) = ckpt_run_of(job)->request->keeps_tensor_names;
    if (job->tensors.count == 0 || !keeps || !keeps(artifact->path))
        return;
    CKPT_EACH (state, &job->tensors) {
        const ckpt_tensor *tensor = &(*state)->tensor;
        uint64_t count = ckpt_element_count(tensor);
        bool is_float = tensor->dtype && tensor->dtype->float_count;
        if (count > (is_float ? 1 : MOST_INCIDENTAL_INTEGERS) &&
            CKPT_PUSH(arena, &artifact->tensor_names, ckpt_arena_string(arena, tensor->name)))
            artifact->element_count += count;
    }
}

void ckpt_publish(ckpt_job *job, ckpt_scanner *scanner)
{
    ckpt_run *run = ckpt_run_of(job);
    ckpt_arena *arena = &run->report->arena;
    ckpt_job_drop_findings(job, ckpt_finding_is_out_of_scope, job);
    ckpt_artifact artifact = {.format = job->format->name, .save.is_committed = true};
    if (has_nothing_to_say(job) ||
        (job->is_outside && job->was_interrupted && !job->findings.count)) {
        ckpt_mark_reported(job->is_outside ? NULL : job->subject.entry);
        return;
    }
    summarise_members(job, &artifact);
    artifact.awaits_merge = run->request->scheduler != NULL;
    artifact.hashes_matched = ckpt_interrupted(job) ? 0 : ckpt_count_matched_files(job, NULL, NULL);
    pthread_mutex_lock(&run->lock);
    artifact.path = ckpt_job_path(job, arena);
    artifact.description =
        ckpt_description(arena, job->title ? job->title : job->format->title, job->format->unit,
                         job->count, job->tensors.count, artifact.size);
    artifact.step = job->step;
    artifact.written_by = ckpt_arena_string(arena, job->writer);
    artifact.advice = ckpt_arena_string(arena, job->advice);
    artifact.absent_marker = ckpt_arena_string(arena, job->absent_marker);
    describe_save(job, arena, &artifact.save);
    artifact.blank_matrices = ckpt_blank_matrices(job, arena);
    keep_tensor_names(job, arena, &artifact);
    if (scanner && scanner->annotate)
        scanner->annotate(scanner, arena, &artifact);
    grade_findings(job, &artifact);
    bool exhausted = job->lasting.state != CKPT_ARENA_OK;
    if (exhausted)
        report_exhaustion(job, arena, &artifact);
    else
        ckpt_artifact_copy_findings(&artifact, arena, job->findings);
    ckpt_artifact_settle(&artifact);
    if (ckpt_job_has_flag(job, CKPT_FLAG_LISTINGS) && !exhausted)
        ckpt_list_contents(job, arena, &artifact);
    run->report->hashes_matched += artifact.hashes_matched;
    (void)CKPT_PUSH(arena, &run->report->artifacts, artifact);
    pthread_mutex_unlock(&run->lock);
}
