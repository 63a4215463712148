#include "engine/scan/payload_reader.h"

#include <errno.h>

/* Cached bytes should still be in L2 when they are digested. A device wants larger requests. */
enum { CACHED_READ = 256 * 1024, DIRECT_READ = 4 * 1024 * 1024, ALIGNMENT = CKPT_DIRECT_ALIGNMENT };

static bool open_handle(ckpt_payload_reader *reader)
{
    bool wants_flush = reader->mode == CKPT_READ_DIRECT;
    reader->error = ckpt_entry_open(reader->file, reader->mode, &reader->handle);
    if (reader->error == EINVAL && reader->mode == CKPT_READ_DIRECT) {
        reader->mode = CKPT_READ_CACHED;
        reader->error = ckpt_entry_open(reader->file, reader->mode, &reader->handle);
    }
    reader->is_open = reader->error == 0;
    const ckpt_store *store = reader->file->tree->store;
    /* Once for a file: each flush stalls the device, and with it the other threads. */
    if (reader->is_open && wants_flush && store->flush &&
        !ckpt_mark_entry(reader->file, CKPT_MARK_FLUSHED))
        reader->error = store->flush(store, reader->handle);
    return reader->error == 0;
}

/* A device takes few fragments in a request, so it fills huge pages much faster than small ones. */
static uint8_t *new_buffer(ckpt_arena *arena, size_t size)
{
    size_t alignment = size >= CKPT_HUGE_PAGE ? CKPT_HUGE_PAGE : ALIGNMENT;
    /* A direct read is widened at both ends. */
    uint8_t *memory = ckpt_arena_alloc(arena, size + 2 * ALIGNMENT + alignment);
    if (!memory)
        return NULL;
    uint8_t *buffer = memory + (-(uintptr_t)memory & (alignment - 1));
    if (alignment == CKPT_HUGE_PAGE)
        ckpt_advise_huge_pages(buffer, size);
    return buffer;
}

bool ckpt_payload_reader_open(ckpt_payload_reader *reader, ckpt_job *job, ckpt_entry *file,
                              ckpt_read_mode mode, ckpt_arena *arena, uint64_t largest)
{
    /* A mounted archive cannot read ahead, so each read from a remote one is a request. */
    bool reads_large =
        mode == CKPT_READ_DIRECT || (file->tree->is_distant && !file->tree->store->is_remote);
    *reader = (ckpt_payload_reader){job, file, mode, reads_large ? DIRECT_READ : CACHED_READ};
    reader->takes_prefetched = mode == CKPT_READ_CACHED && job->prefetched.count;
    reader->buffer = new_buffer(arena, ckpt_min(largest, reader->capacity));
    if (!reader->buffer) {
        reader->error = ENOMEM;
        return false;
    }
    return (reader->takes_prefetched && ckpt_is_prefetched_whole(job, file)) || open_handle(reader);
}

ckpt_ranges ckpt_payload_reader_find_uncached(const ckpt_payload_reader *reader, ckpt_arena *arena)
{
    const ckpt_store *store = reader->file->tree->store;
    return reader->is_open && reader->mode == CKPT_READ_CACHED && store->find_uncached
               ? store->find_uncached(store, reader->handle, reader->file->stat.size, arena)
               : (ckpt_ranges){0};
}

static int compare_with_range(const void *wanted, const void *range)
{
    ckpt_range a = *(const ckpt_range *)wanted, b = *(const ckpt_range *)range;
    return ckpt_range_overlap(a, b).size ? 0 : ckpt_order(a.offset, b.offset);
}

static void evict(ckpt_payload_reader *reader)
{
    const ckpt_store *store = reader->file->tree->store;
    const ckpt_range *all = reader->uncached.items, *end = all + reader->uncached.count;
    ckpt_range done = reader->unevicted;
    const ckpt_range *at =
        bsearch(&done, all, reader->uncached.count, sizeof *all, compare_with_range);
    while (at && at > all && ckpt_range_overlap(at[-1], done).size)
        at--;
    for (; at && at < end && ckpt_range_overlap(*at, done).size; at++)
        store->evict(store, reader->handle, ckpt_range_overlap(*at, done));
    reader->unevicted.size = 0;
}

/* Only pages that lie wholly in a range are dropped, and the kernel's may be as large as this. */
static void note_read(ckpt_payload_reader *reader, uint64_t offset, size_t size)
{
    enum { UNIT = CKPT_HUGE_PAGE };
    ckpt_range *done = &reader->unevicted;
    if (done->size && (offset - done->offset >= 4 * UNIT))
        evict(reader);
    done->offset = done->size ? done->offset : offset - offset % UNIT;
    done->size = (offset + size - done->offset + UNIT - 1) / UNIT * UNIT;
}

void ckpt_payload_reader_close(ckpt_payload_reader *reader)
{
    if (reader->is_open && reader->unevicted.size)
        evict(reader);
    if (reader->is_open)
        reader->file->tree->store->close(reader->file->tree->store, reader->handle);
    reader->is_open = false;
}

void ckpt_payload_reader_prefetch(const ckpt_payload_reader *reader, const ckpt_range *ranges,
                                  size_t count)
{
    const ckpt_store *store = reader->file->tree->store;
    if (reader->is_open && store->prefetch)
        store->prefetch(store, reader->handle, ranges, count);
}

static bool read_once(ckpt_payload_reader *reader, uint64_t offset, size_t size, ckpt_bytes *bytes)
{
    const ckpt_store *store = reader->file->tree->store;
    size_t unit = reader->mode == CKPT_READ_DIRECT ? ALIGNMENT : 1;
    size_t lead = offset & (unit - 1);
    size_t widened = (lead + size + unit - 1) & ~(unit - 1);
    *bytes = (ckpt_bytes){reader->buffer + lead, size};
    if (reader->takes_prefetched &&
        ckpt_prefetched_read(reader->job, reader->file, (ckpt_range){offset, size},
                             reader->buffer) == size)
        return true;
    if (!reader->is_open)
        return false;
    if (reader->uncached.count)
        note_read(reader, offset, size);
    size_t arrived = 0;
    reader->error =
        store->read(store, reader->handle, offset - lead, reader->buffer, widened, &arrived);
    return !reader->error && arrived >= lead + size;
}

bool ckpt_payload_reader_read(ckpt_payload_reader *reader, uint64_t offset, size_t size,
                              ckpt_bytes *bytes)
{
    bool read = read_once(reader, offset, size, bytes);
    /* Some file systems accept direct reading when a file is opened, and refuse it here. */
    if (reader->error == EINVAL && reader->mode == CKPT_READ_DIRECT) {
        ckpt_payload_reader_close(reader);
        reader->mode = CKPT_READ_CACHED;
        read = open_handle(reader) && read_once(reader, offset, size, bytes);
    }
    reader->job->shared->bytes_read += read ? size : 0;
    return read && ckpt_run_goes_on(ckpt_run_of(reader->job));
}
