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
    *reader = (ckpt_payload_reader){job, file, mode,
                                    mode == CKPT_READ_DIRECT ? DIRECT_READ : CACHED_READ};
    reader->buffer = new_buffer(arena, ckpt_min(largest, reader->capacity));
    if (!reader->buffer) {
        reader->error = ENOMEM;
        return false;
    }
    return open_handle(reader);
}

void ckpt_payload_reader_close(ckpt_payload_reader *reader)
{
    if (reader->is_open)
        reader->file->tree->store->close(reader->file->tree->store, reader->handle);
    reader->is_open = false;
}

void ckpt_payload_reader_prefetch(const ckpt_payload_reader *reader, ckpt_range range)
{
    const ckpt_store *store = reader->file->tree->store;
    if (reader->is_open && store->prefetch)
        store->prefetch(store, reader->handle, &range, 1);
}

static bool read_once(ckpt_payload_reader *reader, uint64_t offset, size_t size, ckpt_bytes *bytes)
{
    const ckpt_store *store = reader->file->tree->store;
    size_t unit = reader->mode == CKPT_READ_DIRECT ? ALIGNMENT : 1;
    size_t lead = offset & (unit - 1);
    size_t widened = (lead + size + unit - 1) & ~(unit - 1);
    size_t arrived = 0;
    reader->error =
        store->read(store, reader->handle, offset - lead, reader->buffer, widened, &arrived);
    *bytes = (ckpt_bytes){reader->buffer + lead, size};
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
