/* Copies what a concluded job knows of its damaged files into the manifest. */
#include "engine/diagnosis/causes.h"
#include "engine/manifest/manifest.h"
#include "reader/blocks.h"

typedef struct {
    ckpt_job *job;
    ckpt_arena *arena;
    ckpt_outcomes *all;
    ckpt_artifact_outcome artifact;
    ckpt_map files; /* by an entry's address */
} collector;

/* NULL if the path is too long. */
static const char *source_of(collector *work, const ckpt_entry *entry, const char *absent)
{
    char source[PATH_MAX];
    return ckpt_entry_store_path(entry, absent, source) ? NULL
                                                        : ckpt_arena_string(work->arena, source);
}

/* For a file, or for `absent` below a folder. NULL if no file could stand there. */
static ckpt_file_outcome *add_file(collector *work, const ckpt_entry *entry, const char *absent)
{
    if (absent ? !ckpt_is_folder(entry) || !ckpt_path_stays_inside(absent)
               : !entry || ckpt_is_folder(entry))
        return NULL;
    ckpt_map_value *known =
        absent ? &(ckpt_map_value){0}
               : ckpt_map_put_number(&work->job->lasting, &work->files, (uintptr_t)entry, NULL);
    if (!known || known->pointer)
        return known ? known->pointer : NULL;
    ckpt_file_outcome *file = CKPT_NEW(work->arena, ckpt_file_outcome);
    if (!file || !(file->source = source_of(work, entry, absent)) ||
        !CKPT_PUSH(work->arena, &work->artifact.files, file))
        return NULL;
    file->path = absent ? ckpt_entry_path_in(work->arena, entry, absent)
                        : ckpt_entry_path(work->arena, entry);
    return known->pointer = file;
}

/* An error that the user does not allow, or a warning that shows the bytes to be other ones. */
static bool is_fault(ckpt_job *job, const ckpt_finding *finding)
{
    const ckpt_member *member = finding->entry ? ckpt_job_member(job, finding->entry) : NULL;
    bool is_grave = finding->severity == CKPT_ERROR;
    if (finding->severity == CKPT_WARNING)
        is_grave = member && member->role == CKPT_ROLE_CACHE
                       ? finding->code == CKPT_MALFORMED
                       : finding->code == CKPT_MODIFIED || finding->cause == CKPT_CAUSE_DOUBLED;
    if (!is_grave || ckpt_job_is_downgraded(job) || ckpt_finding_is_out_of_scope(finding, job))
        return false;
    ckpt_finding graded = *finding;
    ckpt_options_grade(ckpt_run_of(job)->options, &graded, ckpt_job_path(job, &job->lasting));
    return !graded.is_allowed;
}

static void note_fault(collector *work, const ckpt_finding *finding)
{
    ckpt_job *job = work->job;
    ckpt_entry *entry = ckpt_stored_file(finding->entry);
    ckpt_file_outcome *file = add_file(work, entry, finding->absent);
    const ckpt_slot *slot = finding->slot;
    work->artifact.is_faulty = true;
    if (!file)
        return;
    file->found |= CKPT_FOUND_FAULT;
    if (finding->code == CKPT_MODIFIED)
        file->found |= CKPT_FOUND_MODIFIED;
    else if (!slot || !(slot->expected || ckpt_span_of(slot)))
        file->found |= CKPT_FOUND_OWN_FAULT;
    if (!finding->absent)
        ckpt_map_put_number(work->arena, &work->all->damaged_inodes, entry->stat.inode, NULL);
    if (!ckpt_is_file(entry))
        return;
    ckpt_frame frame;
    ckpt_frame_enter(job, &frame);
    if (finding->code == CKPT_PLACEHOLDER && entry == finding->entry) {
        file->found |= CKPT_FOUND_PLACEHOLDER | CKPT_FOUND_OWN_FAULT;
        file->head = ckpt_arena_copy(work->arena, ckpt_head(job, entry));
    }
    if (finding->cause == CKPT_CAUSE_DOUBLED && !file->restart) {
        bool is_placed = finding->offset > 0 && finding->offset < entry->stat.size;
        uint64_t restart = ckpt_find_restart(
            job, entry, is_placed ? entry->stat.size - finding->offset : CKPT_UNKNOWN);
        file->restart = restart == CKPT_UNKNOWN ? 0 : restart;
    }
    ckpt_frame_leave(job);
    if (finding->crc_kind && !slot && entry == finding->entry)
        (void)CKPT_PUSH(work->arena, &file->differences,
                        (ckpt_range_sum){{finding->offset, finding->length},
                                         finding->crc_kind,
                                         finding->crc_difference,
                                         .is_plain = true});
}

static const ckpt_manifest_record *record_of(collector *work, const ckpt_expectation *expected,
                                             const ckpt_record_note *note)
{
    char source[PATH_MAX];
    if (ckpt_entry_store_path(note->holder, NULL, source) != 0)
        source[0] = '\0';
    ckpt_map_value *known = ckpt_map_get(&work->all->records, ckpt_bytes_of(source));
    if (known)
        return known->pointer;
    ckpt_manifest_record *record = CKPT_NEW(work->arena, ckpt_manifest_record);
    if (!record)
        return NULL;
    *record = (ckpt_manifest_record){ckpt_arena_string(work->arena, source),
                                     .mtime = note->holder->stat.mtime};
    if (ckpt_is_file(note->holder)) {
        record->path = ckpt_entry_path(work->arena, note->holder);
        record->folder = source_of(work, note->holder->parent, NULL);
    }
    if (note->copy && record->folder)
        record->contents = note->copy(work->arena, expected);
    known = ckpt_map_put(work->arena, &work->all->records, ckpt_bytes_of(record->source), NULL);
    return known ? known->pointer = record : NULL;
}

/* NULL if memory is short. */
static ckpt_expected *note_expectation(collector *work, const ckpt_expectation *expected,
                                       ckpt_file_outcome *file)
{
    ckpt_record_note note = {expected->record->subject.entry};
    for (const ckpt_repair_hooks *const *hooks = work->all->hooks; hooks && *hooks; hooks++)
        (*hooks)->note_record(expected, &note);
    const ckpt_manifest_record *record = record_of(work, expected, &note);
    CKPT_EACH (known, &file->expected)
        if (known->record == record &&
            (note.name ? ckpt_text_is(known->name, note.name) : known->size == expected->size))
            return known;
    ckpt_expected added = {record, ckpt_arena_string(work->arena, note.name), expected->size,
                           note.is_written_later, note.is_source_code};
    return record && CKPT_PUSH(work->arena, &file->expected, added)
               ? &file->expected.items[file->expected.count - 1]
               : NULL;
}

static void note_extent(collector *work, const ckpt_slot *slot, ckpt_file_outcome *file)
{
    const ckpt_extent *extent = &slot->extent;
    ckpt_range_sum sum = {{extent->offset, extent->size},
                          extent->crc_kind,
                          extent->crc,
                          extent->hash_kind,
                          .is_plain = (extent->crc_kind || extent->hash_kind) && !extent->codec,
                          .is_whole = slot->expected != NULL,
                          .is_tensor = extent->tensor != NULL,
                          .is_trailing = extent->codec && !extent->crc_kind && !extent->hash_kind};
    if (ckpt_holder(extent->file, &sum.range.offset)->unpacked ||
        !ckpt_fits(sum.range.offset, sum.range.size, INT64_MAX))
        return;
    if (slot->expected)
        sum.range.size = slot->expected->size;
    if (sum.is_tensor)
        (void)CKPT_PUSH(work->arena, &file->tensors, sum.range);
    if (!sum.is_plain && !extent->codec && !extent->consumer)
        return;
    if (!slot->expected && slot->is_proven)
        file->found |= CKPT_FOUND_OWN_SUMS;
    if (sum.hash_kind)
        sum.hash =
            ckpt_arena_copy(work->arena, (ckpt_bytes){extent->hash, ckpt_hash_size(sum.hash_kind)})
                .data;
    ckpt_range_sums *sums = slot->is_proven ? &file->passed : &file->failed;
    (void)CKPT_PUSH(work->arena, sums, sum);
}

static void note_slot(collector *work, const ckpt_slot *slot, ckpt_file_outcome *file)
{
    const ckpt_expectation *expected = slot->expected ? slot->expected : ckpt_span_of(slot);
    ckpt_expected *noted = expected ? note_expectation(work, expected, file) : NULL;
    if (!expected || !expected->block_size) {
        note_extent(work, slot, file);
        return;
    }
    uint64_t size = expected->file->stat.size;
    ckpt_range suspect = {slot->offset, slot->is_proven ? 0 : slot->size};
    if (slot->expected) { /* no span covers what was cut off */
        suspect.offset = size - size % expected->block_size;
        suspect.size = size < expected->size ? expected->size - suspect.offset : 0;
    }
    if (noted && suspect.size)
        (void)CKPT_PUSH(work->arena, &noted->suspects, suspect);
}

static void note_member(collector *work, const ckpt_member *member, ckpt_file_outcome *file)
{
    file->is_member = true;
    file->role = member->role;
    file->found |= (member->is_covered ? CKPT_FOUND_COVERED : 0) |
                   (member->declared_proven ? CKPT_FOUND_OWN_SUMS : 0);
    file->is_exclusive = ckpt_is_marked(member->entry, CKPT_MARK_EXCLUSIVE);
    ckpt_frame frame;
    ckpt_frame_enter(work->job, &frame);
    if (work->all->wants_origins)
        file->origin = ckpt_trace_origin(work->job, member->entry, work->arena);
    for (const ckpt_repair_hooks *const *hooks = work->all->hooks; hooks && *hooks; hooks++)
        if (member->role == CKPT_ROLE_CACHE && (*hooks)->note_cache)
            (*hooks)->note_cache(work->job, member->entry, work->arena, &file->cache);
    ckpt_frame_leave(work->job);
}

/* The slots are in the order of the members. */
static void note_members(collector *work)
{
    ckpt_job *job = work->job;
    size_t next = 0;
    for (size_t i = 0; i < job->members.count; i++) {
        const ckpt_member *member = &job->members.items[i];
        bool is_wanted =
            ckpt_map_get_number(&work->all->damaged_inodes, member->entry->stat.inode) ||
            ckpt_filter_selects(job, member->entry);
        ckpt_file_outcome *file = is_wanted ? add_file(work, member->entry, NULL) : NULL;
        if (work->artifact.trouble)
            continue;
        for (; next < job->slots.count && job->slots.items[next].member == i; next++)
            if (file)
                note_slot(work, &job->slots.items[next], file);
        if (file && member->role != CKPT_ROLE_LITTER)
            note_member(work, member, file);
    }
}

static void note_data_files(collector *work)
{
    ckpt_job *job = work->job;
    size_t next = 0;
    for (size_t i = 0; i < job->members.count; i++) {
        const ckpt_member *member = &job->members.items[i];
        ckpt_sibling data = {NULL, member->entry->stat.size, member->is_covered};
        ckpt_embedded_crc embedded = {0};
        for (; next < job->slots.count && job->slots.items[next].member == i; next++) {
            const ckpt_slot *slot = &job->slots.items[next];
            data.has_tensors |= slot->extent.tensor && slot->extent.size;
            if (work->all->wants_embedded_crcs)
                ckpt_embedded_crc_learn(&embedded, job, slot);
        }
        data.embedded_crc = embedded.kind;
        if (member->role == CKPT_ROLE_DATA && ckpt_is_file(member->entry) &&
            (data.path = source_of(work, member->entry, NULL)))
            (void)CKPT_PUSH(work->arena, &work->artifact.data, data);
    }
}

static void note_trouble(collector *work)
{
    const ckpt_finding *last = NULL;
    CKPT_EACH (finding, &work->job->findings)
        if ((*finding)->severity == CKPT_TROUBLE || (*finding)->code == CKPT_ROTATED)
            last = *finding;
    if (!last && !ckpt_interrupted(work->job))
        return;
    work->artifact.trouble_path =
        ckpt_arena_string(work->arena, last && last->file ? last->file : work->job->subject.name);
    work->artifact.trouble =
        last ? ckpt_arena_string(work->arena, last->message) : "there is not enough memory";
    work->artifact.is_changing = last && last->code == CKPT_CHANGING;
}

void ckpt_manifest_note_outcome(ckpt_job *job)
{
    const ckpt_manifest *manifest = ckpt_run_of(job)->request->manifest;
    if (!manifest || !manifest->outcomes || job->survey->depth)
        return;
    collector work = {job, manifest->arena, manifest->outcomes};
    work.artifact.is_record = job->format->stage == CKPT_STAGE_RECORD;
    work.artifact.has_proof = job->has_proof;
    pthread_mutex_lock(&job->survey->manifest_lock);
    work.all->has_findings |= job->findings.count > 0;
    note_trouble(&work);
    /* A failed read adds a finding. */
    for (size_t i = 0, count = job->findings.count; i < count && !work.artifact.trouble; i++)
        if (is_fault(job, job->findings.items[i]))
            note_fault(&work, job->findings.items[i]);
    note_members(&work);
    if (work.artifact.files.count && !work.artifact.is_record && !work.artifact.trouble)
        note_data_files(&work);
    if (work.artifact.files.count || work.artifact.trouble)
        (void)CKPT_PUSH(work.arena, &work.all->artifacts, work.artifact);
    pthread_mutex_unlock(&job->survey->manifest_lock);
}
