/*
 * Completing a file that has no checksums from other copies. Copies must agree wherever neither has
 * ended or holds zeros. That makes it likely, but never certain, that they are of one save.
 */
#include <errno.h>

#include "repair/salvage/salvage.h"
#include "store/remote/remote.h"

enum { PAGE_SIZE = 4096 };

typedef struct {
    const char *path;
    ckpt_handle handle;
} copy;

typedef struct {
    ckpt_salvage_writer *writer;
    const ckpt_store *store;
    ckpt_entry *file;
    CKPT_LIST(copy) copies;
    uint64_t size; /* of the longest */
    uint8_t *theirs;
    bool has_gained;
} completion;

static void fail(completion *work, const char *path, int error)
{
    ckpt_salvage_stop(work->writer, CKPT_SALVAGE_TROUBLE, "%s cannot be read: %s", path,
                      ckpt_errno_text(error).text);
}

/* `place` is the copy itself, or a folder in which it lies as the file does in the target. */
static void open_copy(completion *work, ckpt_job *job, const char *place, const char *inner)
{
    const ckpt_store *store = work->store;
    copy found = {place};
    ckpt_stat stat;
    if (ckpt_is_url(place)) {
        ckpt_salvage_stop(work->writer, CKPT_SALVAGE_TROUBLE,
                          "--salvage takes only local copies; without it, a URL will do");
        return;
    }
    int error = store->stat(store, place, &stat);
    if (!error && stat.kind == CKPT_KIND_FOLDER) {
        found.path = ckpt_path_join(ckpt_scratch(job), place, inner);
        error = store->stat(store, found.path, &stat);
        if (error == ENOENT)
            return;
    }
    if (!error && stat.kind != CKPT_KIND_FILE)
        return;
    error = error ? error : store->open(store, found.path, CKPT_READ_CACHED, &found.handle);
    if (error)
        fail(work, found.path, error);
    else if (CKPT_PUSH(ckpt_scratch(job), &work->copies, found))
        work->size = ckpt_max(work->size, stat.size);
    else
        store->close(store, found.handle);
}

/* From the first difference to the last, one of the two must be a hole. */
static bool merge_page(completion *work, uint8_t *ours, const uint8_t *theirs, size_t size)
{
    if (memcmp(ours, theirs, size) == 0)
        return true;
    for (; *ours == *theirs; size--)
        ours++, theirs++;
    while (ours[size - 1] == theirs[size - 1])
        size--;
    if (!ckpt_bytes_all_zero((ckpt_bytes){ours, size}))
        return ckpt_bytes_all_zero((ckpt_bytes){theirs, size});
    memcpy(ours, theirs, size);
    return work->has_gained = true;
}

static void merge_copy(completion *work, const copy *other, uint64_t offset, size_t size)
{
    size_t arrived = 0;
    int error = work->store->read(work->store, other->handle, offset, work->theirs, size, &arrived);
    if (error)
        fail(work, other->path, error);
    for (size_t at = 0; !error && at < arrived; at += PAGE_SIZE)
        if (!merge_page(work, work->writer->chunk + at, work->theirs + at,
                        ckpt_min(arrived - at, PAGE_SIZE))) {
            ckpt_salvage_stop(work->writer, CKPT_SALVAGE_HOPELESS,
                              "%s is not a copy of the same save: it differs after byte %" PRIu64,
                              other->path, offset + at);
            return;
        }
}

static void merge_all(completion *work, ckpt_job *job)
{
    ckpt_salvage_writer *writer = work->writer;
    uint64_t own_size = work->file->stat.size;
    ckpt_salvage_writer_begin(writer, "", CKPT_CODEC_NONE);
    for (uint64_t offset = 0; offset < work->size; offset += CKPT_SALVAGE_CHUNK) {
        size_t size = ckpt_min(work->size - offset, CKPT_SALVAGE_CHUNK);
        size_t own = ckpt_min(own_size - ckpt_min(offset, own_size), size);
        memset(writer->chunk + own, 0, size - own);
        if (own && !ckpt_read(job, work->file, offset, writer->chunk, own))
            return;
        CKPT_EACH (other, &work->copies)
            merge_copy(work, other, offset, size);
        if (!ckpt_salvage_writer_put(writer, (ckpt_bytes){writer->chunk, size}))
            return;
    }
    if (!work->has_gained && work->size == own_size)
        ckpt_salvage_writer_refuse(writer, "no copy has anything that it lacks");
}

void ckpt_salvage_complete(ckpt_salvage_writer *writer)
{
    ckpt_job *job = writer->input->job;
    completion work = {writer, writer->request.store, writer->input->file,
                       .theirs = ckpt_arena_alloc(ckpt_scratch(job), CKPT_SALVAGE_CHUNK)};
    if (!work.file)
        ckpt_salvage_writer_refuse(writer, "copies complete one file at a time; name one");
    else if (writer->input->has_checksums)
        ckpt_salvage_writer_refuse(
            writer, "its checksums can prove a copy, so use --from without --salvage");
    if (!work.file || writer->input->has_checksums || !work.theirs)
        return;
    const char *target = ckpt_path_trim(ckpt_scratch(job), writer->target);
    const char *inner = ckpt_path_below(target, ckpt_path_of(job, work.file));
    work.size = work.file->stat.size;
    CKPT_EACH (place, &writer->copies)
        open_copy(&work, job, *place, inner ? inner : work.file->name);
    if (work.copies.count == 0)
        ckpt_salvage_writer_refuse(writer, "no copy of it is in the folders given");
    ckpt_salvage_inherit_access(writer, work.file);
    CKPT_EACH (other, &work.copies)
        ckpt_salvage_narrow_access(writer, other->path);
    writer->result->kept = CKPT_UNKNOWN;
    merge_all(&work, job);
    CKPT_EACH (other, &work.copies)
        work.store->close(work.store, other->handle);
}
