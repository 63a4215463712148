/* Follows the check: chooses the files, and takes the CRCs of each in the scan that reads it. */
#include "check/conclude.h"
#include "check/onlooker.h"
#include "check/secrets.h"
#include "store/output.h"
#include "upload/changes.h"
#include "upload/withheld.h"

/* A larger pointer is read when it is sent, like any file. */
#define MOST_HELD CKPT_MIB

#define LEFTOVER "it is a leftover"

static bool is_followed(const ckpt_transfer *transfer, const ckpt_survey *survey)
{
    return transfer->folder && survey->depth == 0 && !survey->run->options->flags[CKPT_FLAG_QUICK];
}

const char *ckpt_inventory_name(const ckpt_transfer *transfer, ckpt_arena *arena,
                                const ckpt_entry *entry)
{
    const char *path = ckpt_entry_path(arena, entry), *folder = transfer->folder;
    if (ckpt_text_is(path, folder))
        return "";
    if (ckpt_text_is(folder, ".") && !ckpt_text_starts(path, "./"))
        return path[0] == '/' ? NULL : path;
    size_t size = ckpt_text_is(folder, "/") ? 0 : strlen(folder);
    return strncmp(path, folder, size) == 0 && path[size] == '/' ? path + size + 1 : NULL;
}

ckpt_transfer_file *ckpt_inventory_find(ckpt_transfer *transfer, const ckpt_entry *entry)
{
    ckpt_arena scratch;
    ckpt_arena_init_child(&scratch, &transfer->arena);
    const char *name = ckpt_inventory_name(transfer, &scratch, entry);
    const ckpt_map_value *known =
        name ? ckpt_map_get(&transfer->by_name, ckpt_bytes_of(name)) : NULL;
    ckpt_arena_release(&scratch);
    return known ? known->pointer : NULL;
}

void ckpt_inventory_leave(ckpt_transfer_file *file, const char *reason)
{
    file->outcome = CKPT_OUTCOME_LEFT;
    file->message = reason;
}

ckpt_transfer_file *ckpt_inventory_add(ckpt_transfer *transfer, const ckpt_entry *entry)
{
    ckpt_arena *arena = &transfer->arena;
    const char *name = ckpt_inventory_name(transfer, arena, entry);
    ckpt_map_value *known =
        name ? ckpt_map_put(arena, &transfer->by_name, ckpt_bytes_of(name), NULL) : NULL;
    if (!known || known->pointer)
        return known ? known->pointer : NULL;
    ckpt_transfer_file *file = CKPT_NEW(arena, ckpt_transfer_file);
    if (!file || !CKPT_PUSH(arena, &transfer->files, file))
        return NULL;
    known->pointer = file;
    char source[PATH_MAX];
    file->name = name;
    file->path = ckpt_entry_path(arena, entry);
    file->source =
        ckpt_entry_store_path(entry, NULL, source) ? "" : ckpt_arena_string(arena, source);
    file->stat = entry->stat;
    file->ctime = ckpt_change_time(file->source);
    if (ckpt_is_folder(entry))
        ckpt_inventory_leave(
            file, "it is a link to a folder that goes under another name, or lies above");
    else if (!ckpt_is_file(entry))
        ckpt_inventory_leave(file, "it is not a regular file, nor a link to one");
    else if (ckpt_text_ends(name, CKPT_OUTPUT_SUFFIX))
        ckpt_inventory_leave(file, LEFTOVER);
    return file;
}

static void add_folder(ckpt_transfer *transfer, ckpt_entry *folder)
{
    ckpt_arena *arena = &transfer->arena;
    const char *name = ckpt_inventory_name(transfer, arena, folder);
    ckpt_entries children;
    if (!name || ckpt_is_marked(folder, CKPT_MARK_TAKEN) || ckpt_entry_list(folder, &children) != 0)
        return;
    ckpt_map_put(arena, &transfer->by_name, ckpt_bytes_of(name), NULL);
    (void)CKPT_PUSH(arena, &transfer->folders,
                    name[0] ? ckpt_arena_printf(arena, "%s/", name) : "");
    /* Links that the walk did not follow. */
    CKPT_EACH (child, &children)
        if (!((*child)->marks & (CKPT_MARK_WANTED | CKPT_MARK_EXCLUDED)))
            ckpt_inventory_add(transfer, *child);
}

static void on_walked(void *context, ckpt_survey *survey)
{
    ckpt_transfer *transfer = context;
    ckpt_arena *arena = &transfer->arena;
    if (!transfer->folder && survey->depth == 0 && survey->targets.count) {
        bool is_folder;
        transfer->folder = ckpt_entry_path(arena, ckpt_survey_home(survey, &is_folder));
        transfer->name = is_folder ? NULL : ckpt_path_name(ckpt_path_trim(arena, transfer->target));
    }
    if (!is_followed(transfer, survey))
        return;
    CKPT_EACH (entry, &survey->wanted) {
        if ((*entry)->stat.kind == CKPT_KIND_FOLDER)
            add_folder(transfer, *entry);
        else
            ckpt_inventory_add(transfer, *entry);
    }
}

void ckpt_inventory_hold(ckpt_transfer *transfer, ckpt_transfer_file *file, ckpt_job *job,
                         ckpt_entry *entry, ckpt_bytes text)
{
    if (text.size) {
        file->held = ckpt_arena_copy(&transfer->arena, text);
    } else {
        uint8_t *bytes = ckpt_arena_alloc(&transfer->arena, entry->stat.size + 1);
        if (!bytes || !ckpt_read(job, entry, 0, bytes, entry->stat.size))
            return;
        file->held = (ckpt_bytes){bytes, entry->stat.size};
    }
    file->role = CKPT_ROLE_POINTER;
    file->stat.size = file->held.size;
    ckpt_fingerprint_take(&file->print, file->held, &transfer->arena);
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
    if (ckpt_is_marked_above(member->entry, CKPT_MARK_EXCLUDED))
        return false;
    if (job->format->stage == CKPT_STAGE_RECORD)
        return job->is_outside && is_named_after_target(job);
    return member->role < CKPT_ROLE_POINTER;
}

/* Other litter goes along: parity, or the parts of a save that only its writer reads. */
static const char *why_litter_stays(const ckpt_job *job, const ckpt_entry *entry, const char *name)
{
    CKPT_EACH (finding, &job->findings)
        for (const ckpt_entry *at = entry; at && (*finding)->code == CKPT_LEFTOVER; at = at->parent)
            if ((*finding)->entry == at)
                return LEFTOVER;
    return ckpt_text_matches(name, ".*/*") || ckpt_text_matches(name, "*/.*/*")
               ? "it is a downloader's bookkeeping"
               : NULL;
}

static void assign(ckpt_transfer_file *file, const ckpt_job *job, const ckpt_member *member)
{
    bool is_record = job->format->stage == CKPT_STAGE_RECORD;
    if (member->role == CKPT_ROLE_LITTER) {
        const char *reason = why_litter_stays(job, member->entry, file->name);
        if (reason && !file->is_needed)
            ckpt_inventory_leave(file, reason);
        return;
    }
    file->is_listed = member->entry->expected != NULL;
    if (member->role == CKPT_ROLE_POINTER)
        file->pointer_format = job->format;
    if (member->role <= CKPT_ROLE_POINTER && member->role > file->role)
        file->role = member->role;
    if (!is_record) {
        file->is_needed = true;
        file->outcome = CKPT_OUTCOME_PENDING;
        file->message = NULL;
    }
}

static void take_member(ckpt_transfer *transfer, ckpt_job *job, size_t index, const char *artifact)
{
    const ckpt_member *member = &job->members.items[index];
    ckpt_entry *entry = member->entry;
    if (!ckpt_is_file(entry))
        return;
    ckpt_transfer_file *file = ckpt_inventory_find(transfer, entry);
    if (!file && comes_along(job, member))
        file = ckpt_inventory_add(transfer, entry);
    if (!file)
        return;
    file->artifact = file->artifact ? file->artifact : artifact;
    assign(file, job, member);
    if (file->print.parts || file->outcome == CKPT_OUTCOME_LEFT)
        return;
    if (file->role == CKPT_ROLE_POINTER && entry->stat.size <= MOST_HELD)
        ckpt_inventory_hold(transfer, file, job, entry, CKPT_LITERAL(""));
    else
        ckpt_fingerprint_follow(&file->print, job, entry, &transfer->arena);
}

/* A bucket that keeps a CRC of the file's own kind can later verify it without a download. */
static void study_extents(ckpt_transfer *transfer, ckpt_job *job)
{
    const ckpt_entry *last = NULL;
    ckpt_transfer_file *file = NULL;
    CKPT_EACH (slot, &job->slots) {
        const ckpt_entry *entry = ckpt_slot_file(job, slot);
        if (slot->expected)
            continue;
        file = entry == last ? file : ckpt_inventory_find(transfer, entry);
        last = entry;
        if (file && !file->own_crc)
            file->own_crc = slot->extent.crc_kind;
        if (file)
            ckpt_embedded_crc_learn(&file->embedded_crc, job, slot);
        if (slot->extent.tensor && !transfer->excluded_payload &&
            ckpt_is_marked_above(entry, CKPT_MARK_EXCLUDED))
            transfer->excluded_payload = ckpt_entry_path(&transfer->arena, entry);
    }
}

static void on_described(void *context, ckpt_job *job)
{
    ckpt_transfer *transfer = context;
    if (!is_followed(transfer, job->survey))
        return;
    ckpt_secrets_note_artifact(job);
    pthread_mutex_lock(&transfer->lock);
    ckpt_arena *arena = &transfer->arena;
    const char *artifact = ckpt_job_path(job, arena);
    for (size_t i = 0; i < job->members.count; i++)
        take_member(transfer, job, i, artifact);
    study_extents(transfer, job);
    if (job->absent_marker)
        (void)CKPT_PUSH(
            arena, &transfer->absent_markers,
            (ckpt_absent_marker){artifact, ckpt_arena_string(arena, job->absent_marker)});
    pthread_mutex_unlock(&transfer->lock);
}

static void on_surveyed(void *context, ckpt_survey *survey)
{
    ckpt_transfer *transfer = context;
    if (!is_followed(transfer, survey) || survey->run->error || survey->targets.count == 0)
        return;
    ckpt_withhold(transfer, survey);
    ckpt_job job;
    ckpt_survey_start_job(survey, &job);
    CKPT_EACH (entry, &survey->wanted) {
        ckpt_transfer_file *file =
            ckpt_is_file(*entry) ? ckpt_inventory_find(transfer, *entry) : NULL;
        if (file && !file->print.parts && file->outcome != CKPT_OUTCOME_LEFT)
            ckpt_fingerprint_follow(&file->print, &job, *entry, &transfer->arena);
    }
    bool is_folder;
    ckpt_scan_unclaimed(&job, ckpt_survey_home(survey, &is_folder));
    ckpt_job_release(&job);
}

ckpt_observer ckpt_inventory_observer(ckpt_transfer *transfer)
{
    return (ckpt_observer){transfer, .walked = on_walked, .described = on_described,
                           .surveyed = on_surveyed};
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp((*(ckpt_transfer_file *const *)a)->path, (*(ckpt_transfer_file *const *)b)->path);
}

void ckpt_inventory_sort(ckpt_transfer *transfer)
{
    CKPT_SORT(&transfer->files, compare_paths);
}

void ckpt_inventory_close(ckpt_transfer *transfer)
{
    ckpt_map abandoned = {0};
    CKPT_EACH (artifact, &transfer->report->artifacts)
        if (artifact->save.is_abandoned)
            ckpt_map_put(&transfer->arena, &abandoned, ckpt_bytes_of(artifact->path), NULL);
    ckpt_inventory_sort(transfer);
    CKPT_EACH (each, &transfer->files) {
        ckpt_transfer_file *file = *each;
        if (file->artifact && !(file->is_needed && file->is_listed) &&
            ckpt_map_get(&abandoned, ckpt_bytes_of(file->artifact)))
            ckpt_inventory_leave(file, LEFTOVER);
        if (file->outcome != CKPT_OUTCOME_LEFT && !ckpt_fingerprint_finish(&file->print))
            ckpt_transfer_note(transfer, file, CKPT_OUTCOME_FAILED,
                               "it could not be read to its end");
    }
}

bool ckpt_inventory_take(ckpt_transfer *transfer)
{
    const char *target = transfer->target;
    if (strstr(target, "://") || ckpt_text_is(target, "-"))
        return ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE,
                                  "the files to upload or to compare with must be local");
    ckpt_options observed = transfer->options;
    observed.observer = ckpt_inventory_observer(transfer);
    transfer->error = ckpt_check(&observed, &target, 1, &transfer->report);
    if (!ckpt_transfer_error(transfer))
        ckpt_inventory_close(transfer);
    return ckpt_transfer_goes_on(transfer);
}
