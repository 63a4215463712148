#include "engine/scan/payload_reader.h"

#include <errno.h>
#include <sys/mman.h>

/* Cached bytes should still be in L2 when they are digested. A device wants larger requests. */
enum { CACHED_READ = 256 * 1024, DIRECT_READ = 4 * 1024 * 1024, ALIGNMENT = CKPT_DIRECT_ALIGNMENT };

static bool open_handle(ckpt_tap *tap)
{
    bool wants_flush = tap->mode == CKPT_READ_DIRECT;
    tap->error = ckpt_entry_open(tap->file, tap->mode, &tap->handle);
    if (tap->error == EINVAL && tap->mode == CKPT_READ_DIRECT) {
        tap->mode = CKPT_READ_CACHED;
        tap->error = ckpt_entry_open(tap->file, tap->mode, &tap->handle);
    }
    tap->is_open = tap->error == 0;
    const ckpt_store *store = tap->file->tree->store;
    /* Once for a file: each flush stalls the device, and with it the other threads. */
    if (tap->is_open && wants_flush && store->flush &&
        !ckpt_mark_entry(tap->file, CKPT_MARK_FLUSHED))
        tap->error = store->flush(store, tap->handle);
    return tap->error == 0;
}

/* A device takes few fragments in a request, so it fills huge pages much faster than small ones. */
static uint8_t *new_buffer(ckpt_arena *arena, size_t size)
{
    enum { HUGE_PAGE = 2 * 1024 * 1024 };
    size_t alignment = size >= HUGE_PAGE ? HUGE_PAGE : ALIGNMENT;
    /* A direct read is widened at both ends. */
    uint8_t *memory = ckpt_arena_alloc(arena, size + 2 * ALIGNMENT + alignment);
    if (!memory)
        return NULL;
    uint8_t *buffer = memory + (-(uintptr_t)memory & (alignment - 1));
    if (alignment == HUGE_PAGE)
        (void)madvise(buffer, size - size % HUGE_PAGE, MADV_HUGEPAGE);
    return buffer;
}

bool ckpt_tap_open(ckpt_tap *tap, ckpt_job *job, ckpt_entry *file, ckpt_read_mode mode,
                   ckpt_arena *arena, uint64_t largest)
{
    *tap = (ckpt_tap){job, file, mode, mode == CKPT_READ_DIRECT ? DIRECT_READ : CACHED_READ};
    tap->buffer = new_buffer(arena, ckpt_min(largest, tap->capacity));
    if (!tap->buffer) {
        tap->error = ENOMEM;
        return false;
    }
    return open_handle(tap);
}

void ckpt_tap_close(ckpt_tap *tap)
{
    if (tap->is_open)
        tap->file->tree->store->close(tap->file->tree->store, tap->handle);
    tap->is_open = false;
}

void ckpt_tap_expect(const ckpt_tap *tap, uint64_t end)
{
    const ckpt_store *store = tap->file->tree->store;
    if (tap->is_open && store->expect)
        store->expect(store, tap->handle, end);
}

static bool read_once(ckpt_tap *tap, uint64_t offset, size_t size, ckpt_bytes *bytes)
{
    const ckpt_store *store = tap->file->tree->store;
    size_t unit = tap->mode == CKPT_READ_DIRECT ? ALIGNMENT : 1;
    size_t lead = offset & (unit - 1);
    size_t widened = (lead + size + unit - 1) & ~(unit - 1);
    size_t arrived = 0;
    tap->error = store->read(store, tap->handle, offset - lead, tap->buffer, widened, &arrived);
    *bytes = (ckpt_bytes){tap->buffer + lead, size};
    return !tap->error && arrived >= lead + size;
}

bool ckpt_tap_read(ckpt_tap *tap, uint64_t offset, size_t size, ckpt_bytes *bytes)
{
    bool read = read_once(tap, offset, size, bytes);
    /* Some file systems accept O_DIRECT when a file is opened, and refuse it here. */
    if (tap->error == EINVAL && tap->mode == CKPT_READ_DIRECT) {
        ckpt_tap_close(tap);
        tap->mode = CKPT_READ_CACHED;
        read = open_handle(tap) && read_once(tap, offset, size, bytes);
    }
    tap->job->commons->bytes_read += read ? size : 0;
    return read && ckpt_run_goes_on(ckpt_run_of(tap->job));
}
