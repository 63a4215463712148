/* What artifacts say of a manifest's files, and the digests that their scans take on the way. */
#include "engine/manifest/files.h"
#include "engine/manifest/secrets.h"
#include "engine/remote/proof.h"
#include "engine/scan/blank.h"
#include "engine/scan/plan.h"

/* A larger pointer is read like any file. */
#define MOST_HELD CKPT_MIB

static bool is_record(const ckpt_job *job)
{
    return job->format->stage == CKPT_STAGE_RECORD;
}

/* Not before the first artifact of a file or prefix has brought its other files along. */
static uint32_t block_size_of(ckpt_manifest *manifest)
{
    uint64_t size = 0;
    if (manifest->block_size || !manifest->choose_block_size)
        return manifest->block_size;
    CKPT_EACH (file, &manifest->files)
        size += (*file)->stat.size;
    return manifest->block_size = manifest->choose_block_size(size, manifest->files.count);
}

static bool begins_digests(ckpt_manifest *manifest, ckpt_manifest_file *file)
{
    if (file->digests.parts || !ckpt_is_file(file->entry) || file->class == CKPT_FILE_EXCLUDED ||
        file->class == CKPT_FILE_SECRET || !manifest->wants_digests ||
        !manifest->wants_digests(manifest->context, file))
        return false;
    file->digests.size = file->stat.size;
    file->digests.block_size = block_size_of(manifest);
    file->digests.wants_hash = manifest->wants_sha256;
    return true;
}

/* Keeps a pointer in memory: `text`, or if that is empty the file's bytes. */
static void hold(ckpt_manifest *manifest, ckpt_manifest_file *file, ckpt_job *job, ckpt_bytes text)
{
    uint8_t *bytes = text.size ? NULL : ckpt_arena_alloc(manifest->arena, file->stat.size + 1);
    if (text.size)
        file->held = text;
    else if (bytes && ckpt_read(job, file->entry, 0, bytes, file->stat.size))
        file->held = (ckpt_bytes){bytes, file->stat.size};
    else
        return;
    file->digests.size = file->stat.size = file->held.size;
    ckpt_digests_take(&file->digests, file->held, manifest->arena);
}

/* A seal or a signature beside a file or a prefix has its name, and one more ending. */
static bool is_named_after_target(const ckpt_job *job)
{
    const ckpt_entry *record = job->subject.entry;
    CKPT_EACH (target, &job->survey->targets) {
        const ckpt_entry *first = target->entries.items[0];
        const char *name = ckpt_path_name(target->spelling);
        if (!ckpt_is_folder(first) && record->parent == first->parent &&
            ckpt_text_starts(record->name, name) && record->name[strlen(name)] == '.')
            return true;
    }
    return false;
}

/* A file stands for its artifact, with the shards or external data that it names. */
static bool comes_along(const ckpt_job *job, const ckpt_member *member)
{
    if (is_record(job))
        return job->is_outside && is_named_after_target(job);
    return member->role < CKPT_ROLE_POINTER;
}

/* Other litter is content: parity, or the parts of a save that only its writer reads. */
static ckpt_file_class class_of_litter(const ckpt_job *job, const ckpt_manifest_file *file)
{
    CKPT_EACH (finding, &job->findings)
        for (const ckpt_entry *at = file->entry; at && (*finding)->code == CKPT_LEFTOVER;
             at = at->parent)
            if ((*finding)->entry == at)
                return CKPT_FILE_LEFTOVER;
    bool is_hidden =
        ckpt_text_matches(file->name, ".*/*") || ckpt_text_matches(file->name, "*/.*/*");
    return is_hidden ? CKPT_FILE_BOOKKEEPING : file->class;
}

static void assign(ckpt_manifest_file *file, const ckpt_job *job, ckpt_role role)
{
    if (role == CKPT_ROLE_LITTER) {
        file->class = file->is_needed ? file->class : class_of_litter(job, file);
        return;
    }
    file->is_listed = file->entry->expected != NULL;
    if (role <= CKPT_ROLE_POINTER && role > file->role) {
        file->role = role;
        file->format = job->format;
    }
    if (!is_record(job)) {
        file->is_needed = true;
        file->class = CKPT_FILE_CONTENT;
    }
}

static void admit(ckpt_manifest *manifest, ckpt_job *job, const ckpt_member *member,
                  const char *artifact)
{
    ckpt_manifest_file *file = ckpt_manifest_file_of(manifest, member->entry);
    if (!file && comes_along(job, member) && (file = ckpt_manifest_add(manifest, member->entry)))
        file->is_companion = is_record(job);
    if (!file || file->class == CKPT_FILE_EXCLUDED)
        return;
    if (!file->artifact) {
        file->artifact = artifact;
        file->format = job->format;
        file->is_dispensable = member->role > CKPT_ROLE_POINTER;
        file->reader = job;
        file->findings_before_scan = job->findings.count;
    }
    assign(file, job, member->role);
}

/* A bucket that keeps a CRC of the file's own kind can later verify it without a download. */
static void study_extents(ckpt_manifest *manifest, ckpt_job *job)
{
    const ckpt_entry *last = NULL;
    ckpt_manifest_file *file = NULL;
    CKPT_EACH (slot, &job->slots) {
        const ckpt_entry *entry = ckpt_slot_file(job, slot);
        if (slot->expected)
            continue;
        file = entry == last ? file : ckpt_manifest_file_of(manifest, entry);
        last = entry;
        if (!file)
            continue;
        file->has_tensors |= slot->extent.tensor != NULL;
        file->own_crc = file->own_crc ? file->own_crc : slot->extent.crc_kind;
        ckpt_embedded_crc_learn(&file->embedded_crc, job, slot);
    }
}

void ckpt_manifest_prepare(ckpt_job *job)
{
    ckpt_manifest *manifest = ckpt_manifest_of(job->survey);
    if (!manifest)
        return;
    ckpt_secrets_note_artifact(job);
    pthread_mutex_lock(&job->survey->manifest_lock);
    const char *artifact = ckpt_job_path(job, manifest->arena);
    CKPT_EACH (member, &job->members)
        if (ckpt_is_file(member->entry))
            admit(manifest, job, member, artifact);
    study_extents(manifest, job);
    for (size_t i = 0; i < job->members.count; i++) {
        ckpt_manifest_file *file = ckpt_manifest_file_of(manifest, job->members.items[i].entry);
        if (!file || !begins_digests(manifest, file))
            continue;
        if (file->role == CKPT_ROLE_POINTER && file->stat.size <= MOST_HELD)
            hold(manifest, file, job, CKPT_LITERAL(""));
        else
            ckpt_digests_follow(&file->digests, job, file->entry, manifest->arena);
    }
    pthread_mutex_unlock(&job->survey->manifest_lock);
}

static ckpt_past_values values_of(ckpt_job *job)
{
    if (ckpt_job_has_flag(job, CKPT_FLAG_NO_VALUES) || ckpt_tensor_count(job) == 0)
        return CKPT_WAS_UNSCANNED;
    CKPT_EACH (finding, &job->findings) {
        ckpt_code code = (*finding)->code;
        if (code == CKPT_NAN || code == CKPT_INF || code == CKPT_ZEROS || code == CKPT_OUTLIER ||
            code == CKPT_BLANK || code == CKPT_UNSUPPORTED)
            return CKPT_HAD_BAD_VALUES;
    }
    /* Only the save before tells whether such a matrix is harmless. */
    CKPT_EACH (tensor_state, &job->tensors)
        if (ckpt_is_blank_matrix(job, *tensor_state))
            return CKPT_HAD_BAD_VALUES;
    return CKPT_WAS_CLEAN;
}

static void note_values(ckpt_manifest *manifest, ckpt_job *job)
{
    ckpt_past_values values = values_of(job);
    ckpt_manifest_file *file;
    const ckpt_proof *proofs = NULL;
    CKPT_EACH (member, &job->members)
        if ((file = ckpt_manifest_file_of(manifest, member->entry)) && file->reader == job) {
            proofs = proofs ? proofs : ckpt_proofs_make(job, file->findings_before_scan);
            file->proof = proofs ? proofs[member - job->members.items] : file->proof;
            file->values = file->values == CKPT_HAD_NAN ? CKPT_HAD_NAN : values;
            file->reader = NULL;
        }
    CKPT_EACH (finding, &job->findings)
        if ((*finding)->code == CKPT_NAN && (*finding)->severity == CKPT_WARNING &&
            (*finding)->entry &&
            (file = ckpt_manifest_file_of(manifest, ckpt_stored_file((*finding)->entry))))
            file->values = CKPT_HAD_NAN;
}

static void add_pointer(ckpt_manifest *manifest, ckpt_job *job, const ckpt_pointer_text *text)
{
    ckpt_arena *arena = manifest->arena;
    ckpt_entry *folder = job->subject.folder, *entry = ckpt_child(job, folder, text->name);
    char source[PATH_MAX];
    int error = ckpt_entry_store_path(folder, text->name, source);
    if (error) {
        ckpt_job_fail(job, folder, error);
        return;
    }
    ckpt_pointer pointer = {ckpt_arena_string(arena, text->name), ckpt_arena_string(arena, source),
                            ckpt_arena_copy(arena, text->contents), entry != NULL,
                            entry ? entry->stat : (ckpt_stat){0}};
    ckpt_manifest_file *file =
        ckpt_is_file(entry) && !ckpt_is_wanted(entry) ? ckpt_manifest_add(manifest, entry) : NULL;
    if (file && begins_digests(manifest, file)) {
        pointer.file = file;
        file->artifact = file->path;
        file->format = job->format;
        file->role = CKPT_ROLE_POINTER;
        hold(manifest, file, job, pointer.contents);
    }
    (void)CKPT_PUSH(arena, &manifest->pointers, pointer);
}

/* The trainer's own pointer may have moved on to a save that is unusable, or not uploaded yet. */
static void ask_for_pointers(ckpt_manifest *manifest, ckpt_job *job)
{
    const ckpt_subject *subject = &job->subject;
    if (!manifest->passed_over || !job->format->repoint || !job->save_name || !subject->folder ||
        !ckpt_is_marked(subject->entry, CKPT_MARK_TARGET) || ckpt_interrupted(job))
        return;
    ckpt_frame frame;
    ckpt_frame_enter(job, &frame);
    const char *name = ckpt_arena_printf(ckpt_scratch(job), "%s%s",
                                         subject->name ? subject->name : subject->entry->name,
                                         job->load_suffix ? job->load_suffix : "");
    ckpt_repointing answer = {name, *manifest->passed_over};
    job->format->repoint(job, subject, &answer);
    CKPT_EACH (text, &answer.files)
        add_pointer(manifest, job, text);
    ckpt_frame_leave(job);
}

void ckpt_manifest_conclude(ckpt_job *job)
{
    ckpt_manifest *manifest = ckpt_manifest_of(job->survey);
    if (!manifest)
        return;
    pthread_mutex_lock(&job->survey->manifest_lock);
    note_values(manifest, job);
    ask_for_pointers(manifest, job);
    pthread_mutex_unlock(&job->survey->manifest_lock);
}

static void note_listed(ckpt_manifest *manifest, const ckpt_job *record)
{
    ckpt_manifest_file *list = NULL, *file;
    CKPT_EACH (member, &record->members)
        if (!list && member->role == CKPT_ROLE_INDEX && ckpt_is_file(member->entry))
            list = ckpt_manifest_file_of(manifest, member->entry);
    for (size_t i = 0; list && i < record->expectations.count; i++) {
        ckpt_entry *entry = record->expectations.items[i]->file;
        file = ckpt_is_marked_above(entry, CKPT_MARK_EXCLUDED)
                   ? ckpt_manifest_add(manifest, entry)
                   : ckpt_manifest_file_of(manifest, entry);
        if (file && CKPT_PUSH(manifest->arena, &list->listed, file))
            list->format = record->format;
    }
}

/* Files of no artifact are scanned by a job that has no format. */
static void read_unclaimed(ckpt_manifest *manifest, ckpt_survey *survey)
{
    ckpt_job job;
    ckpt_survey_start_job(survey, &job);
    CKPT_EACH (file, &manifest->files)
        if (begins_digests(manifest, *file))
            ckpt_digests_follow(&(*file)->digests, &job, (*file)->entry, manifest->arena);
    ckpt_flag_lost_extents(&job);
    if (!ckpt_interrupted(&job))
        ckpt_scan(&job, &(ckpt_zero_runs){0}, NULL, NULL);
    ckpt_entry *culprit = job.findings.count ? job.findings.items[0]->entry : NULL;
    ckpt_survey_give_up(&job, culprit ? culprit : ckpt_survey_home(survey));
    ckpt_job_release(&job);
}

/* The path of what lies in an archive goes on from the archive's with "!/". */
static void note_archives_around(ckpt_arena *arena, ckpt_map *archives, const char *path)
{
    for (const char *end = path; (end = strstr(end, "!/")); end++)
        ckpt_map_put(arena, archives, (ckpt_bytes){(const uint8_t *)path, end - path}, NULL);
}

/* An archive must be opened if it holds findings, or what saves are compared by. */
static void withdraw_archive_proofs(ckpt_manifest *manifest, const ckpt_report *report)
{
    ckpt_map doubtful = {0};
    CKPT_EACH (artifact, &report->artifacts)
        if (artifact->findings.count || artifact->has_tensors || artifact->save.name)
            note_archives_around(manifest->arena, &doubtful, artifact->path);
    CKPT_EACH (path, &report->unrecognised)
        note_archives_around(manifest->arena, &doubtful, *path);
    CKPT_EACH (file, &manifest->files)
        if (ckpt_map_get(&doubtful, ckpt_bytes_of((*file)->path)))
            ckpt_proof_withdraw_members(&(*file)->proof);
}

void ckpt_manifest_complete(ckpt_survey *survey)
{
    ckpt_manifest *manifest = ckpt_manifest_of(survey);
    if (!manifest || !manifest->wants_digests || survey->run->error)
        return;
    CKPT_EACH (claim, &survey->records)
        note_listed(manifest, claim->record);
    ckpt_manifest_sort(manifest);
    ckpt_secrets_find(manifest, survey);
    read_unclaimed(manifest, survey);
    withdraw_archive_proofs(manifest, survey->run->report);
    bool has_digests = false;
    CKPT_EACH (file, &manifest->files) {
        ckpt_digests_finish(&(*file)->digests);
        ckpt_proof_finish(&(*file)->proof, &(*file)->digests.whole, (*file)->embedded_crc.kind);
        has_digests |= (*file)->digests.parts && (*file)->class != CKPT_FILE_SECRET;
    }
    CKPT_EACH (entry, &survey->targets.items->entries)
        if (has_digests && manifest->accepts_unrecognised)
            ckpt_mark_reported(*entry);
}
