/* Writes one step. Stopped anywhere, it leaves each byte either as it was or as it should be. */
#include <errno.h>

#include "repair/apply/change.h"

static bool has_changed(ckpt_repair *repair, const char *shown)
{
    return ckpt_repair_fail(repair, "%s has changed since the plan was made", shown);
}

bool ckpt_step_is_current(ckpt_repair *repair, const ckpt_repair_step *step)
{
    const ckpt_store *store = repair->request.store;
    const ckpt_damaged_file *damaged = step->damaged;
    ckpt_stat now = {0};
    int error = store->stat(store, damaged->real, &now);
    if (!ckpt_repair_ok(repair, error == ENOENT ? 0 : error, step->file))
        return false;
    return ckpt_stat_is_same_file(&damaged->stat, &now) || has_changed(repair, step->file);
}

typedef struct {
    ckpt_repair *repair;
    const ckpt_repair_step *step;
    int descriptor;
    uint64_t position;
    int error;
} writer;

static bool write_on(void *context, ckpt_bytes bytes)
{
    writer *out = context;
    out->error = ckpt_disk_write(out->repair->disk, out->descriptor, out->position, bytes);
    out->position += bytes.size;
    return !out->error;
}

/* Copies what lies between the chunks into a file that replaces the old one. */
static bool copy_until(writer *out, uint64_t end)
{
    int error = ckpt_source_feed(&out->step->damaged->draft.source, out->position,
                                 end - out->position, write_on, out);
    return ckpt_repair_ok(out->repair, error ? error : out->error, out->step->file);
}

/* A save that begins meanwhile empties the file first, and must not get the rest of the chunks. */
static bool has_own_size(const writer *out)
{
    const ckpt_change *change = &out->step->change;
    struct stat status;
    return ckpt_repair_ok(out->repair, fstat(out->descriptor, &status) ? errno : 0,
                          out->step->file) &&
           ((uint64_t)status.st_size == ckpt_max(change->old_size, out->position) ||
            has_changed(out->repair, out->step->file));
}

/* A source may have changed since it was proven, so its bytes are held against the plan's CRC. */
static bool write_chunk(writer *out, const ckpt_chunk *chunk, ckpt_range range)
{
    ckpt_repair *repair = out->repair;
    const ckpt_source *draft = &out->step->damaged->draft.source;
    uint8_t *buffer = malloc(range.size);
    ckpt_bytes bytes = {buffer, range.size};
    int error = buffer ? ckpt_source_read(draft, range.offset, buffer, range.size) : ENOMEM;
    bool is_right = ckpt_repair_ok(repair, error, out->step->file) &&
                    (ckpt_crc32c(0, bytes) == chunk->new_crc ||
                     has_changed(repair, ckpt_arena_printf(&repair->arena, "the source of %s",
                                                           out->step->file)));
    out->position = range.offset;
    if (is_right)
        write_on(out, bytes);
    free(buffer);
    /* Half of an appended chunk could not be told from a newer save. */
    if (out->error && range.offset >= out->step->change.old_size)
        (void)ckpt_disk_truncate(repair->disk, out->descriptor, range.offset);
    return is_right && ckpt_repair_ok(repair, out->error, out->step->file);
}

static bool write_contents(writer *out, bool is_new)
{
    const ckpt_change *change = &out->step->change;
    CKPT_EACH (chunk, &change->chunks) {
        ckpt_range range = ckpt_range_overlap(chunk->range, (ckpt_range){0, change->new_size});
        if (range.size && !((is_new ? copy_until(out, range.offset) : has_own_size(out)) &&
                            write_chunk(out, chunk, range)))
            return false;
    }
    if (!(is_new ? copy_until(out, change->new_size) : has_own_size(out)))
        return false;
    const ckpt_disk *disk = out->repair->disk;
    int error = 0;
    if (!is_new && change->new_size < change->old_size)
        error = ckpt_disk_truncate(disk, out->descriptor, change->new_size);
    if (!error)
        error = ckpt_disk_set_mtime(disk, out->descriptor, change->new_mtime);
    /* Only its owner may set a file's time. */
    return ckpt_repair_ok(out->repair, error == EPERM ? 0 : error, out->step->file);
}

static int make_folders(ckpt_repair *repair, const ckpt_change *change)
{
    int error = 0;
    for (uint32_t level = change->folder_count; level && !error; level--) {
        error = ckpt_access_make_folder(
            repair->disk, ckpt_folder_above(repair, change->path, level), &change->access);
        error = error == EEXIST ? 0 : error; /* for an earlier step */
    }
    return error;
}

/* A chmod since the plan must hold too, and it leaves the mtime alone. */
static bool has_same_access(ckpt_repair *repair, const ckpt_repair_step *step)
{
    const ckpt_access *planned = &step->change.access;
    ckpt_access now;
    if (!planned->original)
        return true;
    return ckpt_repair_ok(repair, ckpt_access_of(repair->disk, planned->original, &now),
                          step->file) &&
           ((now.mode == planned->mode && now.owner == planned->owner &&
             now.group == planned->group) ||
            has_changed(repair, step->file));
}

static bool replace(ckpt_repair *repair, const ckpt_repair_step *step)
{
    const ckpt_change *change = &step->change;
    ckpt_output output = {0};
    int error = make_folders(repair, change);
    if (!error)
        error = ckpt_output_open(&output, repair->disk, change->path, &change->access);
    bool is_done = ckpt_repair_ok(repair, error, step->file) &&
                   write_contents(&(writer){repair, step, output.descriptor}, true) &&
                   has_same_access(repair, step);
    /* Syncing takes long, so the last look for a newer save comes after it. */
    is_done = is_done && ckpt_repair_ok(repair, ckpt_output_finish(&output), step->file) &&
              ckpt_step_is_current(repair, step) &&
              ckpt_repair_ok(repair,
                             change->action == CKPT_ACTION_CREATE ? ckpt_output_commit_new(&output)
                                                                  : ckpt_output_commit(&output),
                             step->file);
    ckpt_output_abort(&output);
    return is_done;
}

static bool write_in_place(ckpt_repair *repair, const ckpt_repair_step *step)
{
    writer out = {repair, step};
    int error = ckpt_disk_open(repair->disk, step->change.path, &out.descriptor);
    /* A read-only file, or a running program, can still be replaced. */
    if (error == EACCES || error == ETXTBSY)
        return replace(repair, step);
    bool is_done = ckpt_repair_ok(repair, error, step->file) &&
                   ckpt_step_is_current(repair, step) && write_contents(&out, false) &&
                   ckpt_repair_ok(repair, ckpt_disk_sync(repair->disk, out.descriptor), step->file);
    error = ckpt_disk_close(repair->disk, &out.descriptor);
    return ckpt_repair_ok(repair, error, step->file) && is_done;
}

bool ckpt_remove_file(ckpt_repair *repair, const char *path)
{
    int error = ckpt_disk_unlink(repair->disk, path);
    if (!error)
        error = ckpt_disk_sync_name(repair->disk, path);
    return ckpt_repair_ok(repair, error == ENOENT ? 0 : error, path);
}

bool ckpt_commit_step(ckpt_repair *repair, const ckpt_repair_step *step)
{
    const ckpt_change *change = &step->change;
    /* A repair of a folder within the target holds that folder's lock. */
    const char *folder = ckpt_folder_above(repair, change->path, change->folder_count + 1);
    int lock = CKPT_NO_DESCRIPTOR;
    bool is_done =
        (ckpt_text_is(folder, repair->home) || ckpt_repair_lock(repair, folder, &lock)) &&
        ckpt_step_is_current(repair, step);
    if (is_done && change->action == CKPT_ACTION_REMOVE)
        is_done = ckpt_remove_file(repair, change->path);
    else if (is_done)
        is_done = change->is_replaced ? replace(repair, step) : write_in_place(repair, step);
    (void)ckpt_disk_close(NULL, &lock);
    return is_done;
}
