/* Puts back what repairs replaced, and tidies up after those that were stopped. */
#include "repair/mend/undo.h"

#include <errno.h>

const ckpt_change *ckpt_undo_find_interrupted(const ckpt_repair *repair, const char *path)
{
    CKPT_EACH (record, &repair->records)
        for (size_t i = 0; (*record)->state == CKPT_UNDO_WRITING && i < (*record)->changes.count;
             i++)
            if (ckpt_text_is((*record)->changes.items[i].path, path))
                return &(*record)->changes.items[i];
    return NULL;
}

/* How far a file has got with a change. */
typedef struct {
    bool is_old, is_new;
    bool is_between; /* each chunk is one or the other, but for one that a kill may have torn */
} progress;

static progress progress_of(ckpt_repair *repair, const ckpt_supply *file, const ckpt_change *change)
{
    progress found = {file->size == change->old_size, file->size == change->new_size};
    size_t torn = 0;
    CKPT_EACH (chunk, &change->chunks) {
        ckpt_range before = ckpt_range_overlap(chunk->range, (ckpt_range){0, change->old_size});
        ckpt_range after = ckpt_range_overlap(chunk->range, (ckpt_range){0, change->new_size});
        bool is_old =
            ckpt_crc_of_range(repair, file, CKPT_CRC32C, before, change->path) == chunk->old_crc;
        bool is_new =
            ckpt_crc_of_range(repair, file, CKPT_CRC32C, after, change->path) == chunk->new_crc;
        found.is_old &= is_old;
        found.is_new &= is_new;
        torn += !is_old && !is_new;
    }
    found.is_between = torn <= 1 && file->size >= ckpt_min(change->old_size, change->new_size) &&
                       file->size <= ckpt_max(change->old_size, change->new_size);
    return found;
}

static void restore_bytes(ckpt_repair *repair, ckpt_undo *record, const ckpt_change *change,
                          ckpt_patient *patient)
{
    const ckpt_supply *kept = &record->file.supply;
    CKPT_EACH (chunk, &change->chunks) {
        ckpt_range range = ckpt_range_overlap(chunk->range, (ckpt_range){0, change->old_size});
        if (ckpt_crc_of_range(repair, kept, CKPT_CRC32C, (ckpt_range){chunk->kept_at, range.size},
                              record->file.path) != chunk->old_crc)
            ckpt_repair_refuse(repair, "%s: the undo record is damaged", record->file.path);
        ckpt_draft_patch(&repair->arena, &patient->draft,
                         (ckpt_patch){range, kept, chunk->kept_at});
    }
    patient->draft.supply.size = change->old_size;
    patient->mtime = change->old_mtime;
    patient->account = "its old bytes are put back";
    patient->is_dismissed = patient->is_removed = false;
}

static bool may_undo(ckpt_repair *repair, const ckpt_undo *record, const ckpt_change *change,
                     ckpt_patient *patient)
{
    progress found = progress_of(repair, &patient->draft.supply, change);
    bool is_finished = record->state == CKPT_UNDO_FINISHED;
    if (change->action == CKPT_ACTION_MEND && found.is_old && patient->mtime == change->old_mtime)
        return false;
    /* A repair keeps the mtime, so any later save shows. File systems round it. */
    bool is_untouched = patient->mtime / CKPT_SECOND == change->new_mtime / CKPT_SECOND;
    if (repair->flags & CKPT_REPAIR_FORCE ||
        (found.is_new ? is_untouched || !is_finished
                      : found.is_between && !is_finished && change->action == CKPT_ACTION_MEND))
        return true;
    patient->hold = "it has been written to since the repair";
    patient->is_dismissed = true;
    return false;
}

static void undo_change(ckpt_repair *repair, ckpt_undo *record, const ckpt_change *change)
{
    const char *below = ckpt_path_below(repair->home, change->path);
    const char *shown =
        below ? ckpt_path_join(&repair->arena, repair->shown_home, below) : change->path;
    ckpt_patient *patient = ckpt_patient_admit_path(repair, change->path, shown);
    if (record->has_moved && (!patient || !ckpt_path_below(repair->home, patient->real))) {
        ckpt_repair_refuse(repair, "%s was made elsewhere, and names a file outside its folder: %s",
                           record->file.path, shown);
        return;
    }
    if (!patient || patient->hold)
        return;
    bool exists = patient->is_dismissed ? !patient->is_absent : !patient->is_removed;
    /* What was removed may have been written anew, and what was mended rotated away. */
    if (exists == (change->action == CKPT_ACTION_REMOVE) ||
        (exists && !may_undo(repair, record, change, patient)))
        return;
    restore_bytes(repair, record, change, patient);
    patient->model = NULL;
    if (change->action == CKPT_ACTION_CREATE) {
        patient->is_removed = true;
        patient->is_dismissed = patient->is_absent;
        patient->account = "the repair created it";
    } else if (change->action == CKPT_ACTION_REMOVE) {
        ckpt_offer *model = CKPT_NEW(&repair->arena, ckpt_offer);
        if (model)
            *model = (ckpt_offer){.mtime = change->old_mtime, .mode = change->mode};
        patient->model = model;
    }
}

void ckpt_undo_plan(ckpt_repair *repair)
{
    bool has_any = false;
    repair->is_settled = true;
    for (size_t i = repair->records.count; i-- > 0 && ckpt_repair_goes_on(repair);) {
        ckpt_undo *record = repair->records.items[i];
        if (!record->is_own)
            continue;
        has_any = true;
        if (record->fault)
            ckpt_repair_refuse(repair, "%s: %s", record->file.path, record->fault);
        CKPT_EACH (change, &record->changes)
            if (ckpt_repair_goes_on(repair))
                undo_change(repair, record, change);
    }
    if (!has_any)
        ckpt_repair_refuse(repair, "%s has no undo record",
                           repair->target ? repair->target : repair->home);
}

bool ckpt_undo_begin(ckpt_repair *repair)
{
    bool has_changes = false;
    CKPT_EACH (step, &repair->steps)
        has_changes |= step->patient != NULL;
    if (!has_changes)
        return true;
    if (!(repair->flags & CKPT_REPAIR_UNDO))
        return (repair->own_record = ckpt_undo_write(repair)) != NULL;
    CKPT_EACH (record, &repair->records)
        if ((*record)->is_own && !repair->has_holds &&
            !ckpt_undo_set_state(repair, *record, CKPT_UNDO_MIXED))
            return false;
    return true;
}

/* A file that got all of its new bytes before the stop needs no step, but lacks its mtime. */
static bool restore_mtime(ckpt_repair *repair, const ckpt_change *change)
{
    const ckpt_store *store = repair->options.store;
    ckpt_stat stat;
    int error = store->stat(store, change->path, &stat);
    if (error || stat.kind != CKPT_KIND_FILE || stat.mtime == change->new_mtime ||
        ckpt_patient_at(repair, change->path))
        return ckpt_repair_did(repair, error == ENOENT ? 0 : error, change->path);
    ckpt_file_supply file = ckpt_file_supply_make(store, change->path, stat.size);
    if (!progress_of(repair, &file.supply, change).is_new)
        return ckpt_repair_goes_on(repair);
    int descriptor;
    error = ckpt_disk_open(repair->disk, change->path, &descriptor);
    if (!error)
        error = ckpt_disk_set_mtime(repair->disk, descriptor, change->new_mtime);
    if (!error)
        error = ckpt_disk_sync(repair->disk, descriptor);
    (void)ckpt_disk_close(NULL, &descriptor);
    return ckpt_repair_did(repair, error == EPERM || error == EACCES ? 0 : error, change->path);
}

/* Whether a stopped repair has work left, which a later one with the right sources may resume. */
static bool is_pending(const ckpt_repair *repair, const ckpt_undo *record)
{
    CKPT_EACH (change, &record->changes) {
        const ckpt_patient *patient = ckpt_patient_at(repair, change->path);
        if (patient && patient->is_dismissed)
            return true;
    }
    return false;
}

static bool tidy_up_after(ckpt_repair *repair, const ckpt_undo *record)
{
    bool is_undone = repair->flags & CKPT_REPAIR_UNDO;
    /* Only the plan of an undo has made sure of the paths in a record from elsewhere. */
    for (size_t i = record->changes.count; i-- > 0 && (is_undone || !record->has_moved);) {
        const ckpt_change *change = &record->changes.items[i];
        const char *temporary =
            ckpt_arena_printf(&repair->arena, "%s" CKPT_OUTPUT_SUFFIX, change->path);
        if (!ckpt_remove_file(repair, temporary) || (!is_undone && !restore_mtime(repair, change)))
            return false;
        /* A folder that holds more by now stays. */
        for (uint32_t level = 1; is_undone && level <= change->folder_count; level++)
            (void)ckpt_disk_rmdir(repair->disk, ckpt_folder_above(repair, change->path, level));
    }
    return true;
}

static bool close_record(ckpt_repair *repair, ckpt_undo *record)
{
    if (repair->flags & CKPT_REPAIR_UNDO)
        return repair->has_holds ||
               (tidy_up_after(repair, record) && ckpt_remove_file(repair, record->file.path));
    bool is_earlier = record != repair->own_record;
    if (record->state != CKPT_UNDO_WRITING || (is_earlier && is_pending(repair, record)))
        return true;
    if (is_earlier && !tidy_up_after(repair, record))
        return false;
    if (repair->flags & CKPT_REPAIR_NO_UNDO)
        return ckpt_remove_file(repair, record->file.path);
    repair->undo_record =
        ckpt_path_join(&repair->arena, repair->shown_home, ckpt_path_name(record->file.path));
    return ckpt_undo_set_state(repair, record, is_earlier ? CKPT_UNDO_MIXED : CKPT_UNDO_FINISHED);
}

/* The newest first, so that those which a stop leaves still describe the files. */
bool ckpt_undo_finish(ckpt_repair *repair)
{
    const char *newest = NULL;
    for (size_t i = repair->records.count; i-- > 0;) {
        ckpt_undo *record = repair->records.items[i];
        if (record->is_own && !close_record(repair, record))
            return false;
        newest = newest ? newest : repair->undo_record;
    }
    repair->undo_record = newest;
    return true;
}
