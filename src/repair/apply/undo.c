/* Puts back what repairs replaced, and cleans up after those that were stopped. */
#include "repair/apply/undo.h"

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

static void restore_bytes(ckpt_repair *repair, ckpt_undo *record, const ckpt_change *change,
                          ckpt_damaged_file *damaged)
{
    const ckpt_source *kept = &record->file.source;
    CKPT_EACH (chunk, &change->chunks) {
        ckpt_range range = ckpt_range_overlap(chunk->range, (ckpt_range){0, change->old_size});
        if (ckpt_crc_of_range(repair, kept, CKPT_CRC32C, (ckpt_range){chunk->kept_at, range.size},
                              record->file.path) != chunk->old_crc)
            ckpt_repair_fail(repair, "%s: the undo record is damaged", record->file.path);
        ckpt_draft_patch(&repair->arena, &damaged->draft,
                         (ckpt_patch){range, kept, chunk->kept_at});
    }
    damaged->draft.source.size = change->old_size;
    damaged->mtime = change->old_mtime;
    damaged->summary = "its old bytes are put back";
    damaged->state = CKPT_STATE_REGENERATED;
}

/* A repair keeps the mtime, so any later save shows. File systems round it. */
static bool is_same_time(int64_t a, int64_t b)
{
    return a / CKPT_SECOND == b / CKPT_SECOND;
}

/* Where times cannot be set, the file has that of the repair, which wrote its record last. */
static bool has_time_of_repair(const ckpt_repair *repair, const ckpt_undo *record,
                               const ckpt_damaged_file *damaged)
{
    const ckpt_store *store = repair->request.store;
    ckpt_stat finished;
    if (record->state != CKPT_UNDO_FINISHED || store->stat(store, record->file.path, &finished))
        return false;
    bool has_later_repair = damaged->mtime != damaged->stat.mtime;
    return damaged->mtime <= finished.mtime &&
           (has_later_repair || is_same_time(damaged->stat.ctime - damaged->mtime, 0));
}

static bool may_undo(ckpt_repair *repair, const ckpt_undo *record, const ckpt_change *change,
                     ckpt_damaged_file *damaged)
{
    ckpt_change_state found =
        ckpt_change_state_of(repair, &damaged->draft.source, change, &damaged->old.source);
    if (change->action == CKPT_ACTION_MEND && found.is_old && damaged->mtime == change->old_mtime)
        return false;
    /* Only writing in place can stop halfway, which also leaves the time of the stop. */
    bool may_be_halfway = record->state != CKPT_UNDO_FINISHED && !change->is_replaced;
    if (repair->flags & CKPT_REPAIR_FORCE ||
        (found.is_new && is_same_time(damaged->mtime, change->new_mtime)) ||
        (found.is_new && found.is_certain && has_time_of_repair(repair, record, damaged)) ||
        (may_be_halfway && found.is_between && found.is_certain))
        return true;
    damaged->hold = may_be_halfway ? "its repair was stopped, and it may have been written to since"
                                   : "it has been written to since the repair";
    damaged->state = CKPT_STATE_UNTOUCHED;
    return false;
}

static void undo_change(ckpt_repair *repair, ckpt_undo *record, const ckpt_change *change)
{
    const char *below = ckpt_path_below(repair->home, change->path);
    const char *shown =
        below ? ckpt_path_join(&repair->arena, repair->shown_home, below) : change->path;
    ckpt_damaged_file *damaged = ckpt_damaged_add(repair, change->path, shown);
    if (record->has_moved && (!damaged || !ckpt_path_below(repair->home, damaged->real))) {
        ckpt_repair_fail(repair, "%s was made elsewhere, and names a file outside its folder: %s",
                         record->file.path, shown);
        return;
    }
    if (!damaged || damaged->hold)
        return;
    bool exists =
        ckpt_damaged_stays(damaged) ? !damaged->is_absent : damaged->state != CKPT_STATE_REMOVED;
    /* What was removed may have been written anew, and what was mended rotated away. */
    if (exists == (change->action == CKPT_ACTION_REMOVE) ||
        (exists && !may_undo(repair, record, change, damaged)))
        return;
    restore_bytes(repair, record, change, damaged);
    damaged->is_rewritten |= change->is_replaced;
    if (change->action == CKPT_ACTION_CREATE) {
        damaged->state = damaged->is_absent ? CKPT_STATE_UNTOUCHED : CKPT_STATE_REMOVED;
        damaged->summary = "the repair created it";
    } else if (change->action == CKPT_ACTION_REMOVE) {
        damaged->removal = change;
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
            ckpt_repair_fail(repair, "%s: %s", record->file.path, record->fault);
        CKPT_EACH (change, &record->changes)
            if (ckpt_repair_goes_on(repair))
                undo_change(repair, record, change);
    }
    if (!has_any)
        ckpt_repair_fail(repair, "%s has no undo record",
                         repair->target ? repair->target : repair->home);
}

bool ckpt_undo_begin(ckpt_repair *repair)
{
    bool has_changes = false;
    CKPT_EACH (step, &repair->steps)
        has_changes |= step->damaged != NULL;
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
    const ckpt_store *store = repair->request.store;
    ckpt_stat stat;
    int error = store->stat(store, change->path, &stat);
    if (error || stat.kind != CKPT_KIND_FILE || stat.mtime == change->new_mtime ||
        change->is_replaced || ckpt_damaged_at(repair, change->path))
        return ckpt_repair_ok(repair, error == ENOENT ? 0 : error, change->path);
    ckpt_file_source file = ckpt_file_source_make(store, change->path, stat.size);
    ckpt_change_state found = ckpt_change_state_of(repair, &file.source, change, &file.source);
    if (!found.is_new || !found.is_certain)
        return ckpt_repair_goes_on(repair);
    int descriptor;
    error = ckpt_disk_open(repair->disk, change->path, &descriptor);
    if (!error)
        error = ckpt_disk_set_mtime(repair->disk, descriptor, change->new_mtime);
    if (!error)
        error = ckpt_disk_sync(repair->disk, descriptor);
    (void)ckpt_disk_close(NULL, &descriptor);
    return ckpt_repair_ok(repair, error == EPERM || error == EACCES ? 0 : error, change->path);
}

/* Whether a stopped repair has work left, which a later one with the right sources may resume. */
static bool is_pending(const ckpt_repair *repair, const ckpt_undo *record)
{
    CKPT_EACH (change, &record->changes) {
        const ckpt_damaged_file *damaged = ckpt_damaged_at(repair, change->path);
        if (damaged && ckpt_damaged_stays(damaged))
            return true;
    }
    return false;
}

static bool clean_up_after(ckpt_repair *repair, const ckpt_undo *record)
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
               (clean_up_after(repair, record) && ckpt_remove_file(repair, record->file.path));
    bool is_earlier = record != repair->own_record;
    if (record->state != CKPT_UNDO_WRITING || (is_earlier && is_pending(repair, record)))
        return true;
    if (is_earlier && !clean_up_after(repair, record))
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
