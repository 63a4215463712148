#include "repair/mend/supply.h"

#include <errno.h>

#define STASH_MEMORY (64 * CKPT_MIB)

int ckpt_supply_feed(const ckpt_supply *supply, uint64_t offset, uint64_t size, ckpt_sink *sink,
                     void *context)
{
    uint8_t *buffer = malloc(ckpt_min(size, CKPT_SUPPLY_CHUNK) + 1);
    int error = buffer ? 0 : ENOMEM;
    for (uint64_t done = 0; !error && done < size; done += CKPT_SUPPLY_CHUNK) {
        ckpt_bytes chunk = {buffer, ckpt_min(size - done, CKPT_SUPPLY_CHUNK)};
        error = supply->read(supply, offset + done, buffer, chunk.size);
        if (!error && !sink(context, chunk))
            break;
    }
    free(buffer);
    return error;
}

typedef struct {
    ckpt_running_sums *digests;
    ckpt_hasher *hasher;
    bool has_failed;
} digestion;

static bool digest_chunk(void *context, ckpt_bytes bytes)
{
    digestion *work = context;
    ckpt_running_sums *sums = work->digests;
    if (sums->crc_kind)
        sums->crc = ckpt_crc_update(sums->crc_kind, sums->crc, bytes);
    if (sums->has_crc64)
        sums->crc64 = ckpt_crc64_update(sums->crc64, bytes);
    work->has_failed = work->hasher && !ckpt_hasher_update(work->hasher, bytes);
    return !work->has_failed;
}

int ckpt_supply_digest(const ckpt_supply *supply, uint64_t offset, uint64_t size,
                       ckpt_running_sums *digests)
{
    digestion work = {digests};
    if (digests->hash_kind && !(work.hasher = ckpt_hasher_new(digests->hash_kind, size)))
        return ENOMEM;
    int error = ckpt_supply_feed(supply, offset, size, digest_chunk, &work);
    if (!error && work.hasher &&
        (work.has_failed || !ckpt_hasher_finish(work.hasher, digests->hash)))
        error = ENOMEM;
    ckpt_hasher_free(work.hasher);
    return error;
}

static int read_file(const ckpt_supply *supply, uint64_t offset, void *buffer, size_t count)
{
    const ckpt_file_supply *file = (const ckpt_file_supply *)supply;
    ckpt_handle handle;
    size_t arrived = 0;
    int error = file->store->open(file->store, file->path, CKPT_READ_CACHED, &handle);
    if (error)
        return error;
    error = file->store->read(file->store, handle, offset, buffer, count, &arrived);
    file->store->close(file->store, handle);
    return !error && arrived < count ? ESTALE : error;
}

ckpt_file_supply ckpt_file_supply_make(const ckpt_store *store, const char *path, uint64_t size)
{
    return (ckpt_file_supply){{read_file, size}, store, path};
}

static int read_stash(const ckpt_supply *supply, uint64_t offset, void *buffer, size_t count)
{
    const ckpt_stash *stash = (const ckpt_stash *)supply;
    ckpt_bytes held = ckpt_bytes_after((ckpt_bytes){stash->memory, STASH_MEMORY}, offset);
    held = ckpt_bytes_first(held, count);
    if (held.size)
        memcpy(buffer, held.data, held.size);
    if (held.size == count)
        return 0;
    return ckpt_spool_read(&stash->spool, offset + held.size - STASH_MEMORY,
                           (uint8_t *)buffer + held.size, count - held.size);
}

void ckpt_stash_init(ckpt_stash *stash, ckpt_arena *arena)
{
    *stash = (ckpt_stash){{read_stash}, arena, .spool = ckpt_spool_make(CKPT_UNKNOWN)};
}

void ckpt_stash_release(ckpt_stash *stash)
{
    ckpt_spool_release(&stash->spool);
}

int ckpt_stash_append(ckpt_stash *stash, ckpt_bytes bytes)
{
    /* Pages that are never touched cost nothing. */
    if (!stash->memory && !(stash->memory = ckpt_arena_alloc(stash->arena, STASH_MEMORY)))
        return ENOMEM;
    uint64_t size = stash->supply.size;
    size_t held = ckpt_min(bytes.size, STASH_MEMORY - ckpt_min(size, STASH_MEMORY));
    if (held)
        memcpy(stash->memory + size, bytes.data, held);
    stash->supply.size += bytes.size;
    return held < bytes.size ? ckpt_spool_append(&stash->spool, ckpt_bytes_after(bytes, held)) : 0;
}

typedef struct {
    ckpt_supply supply;
    const ckpt_supply *whole;
    uint64_t start;
} window;

static int read_window(const ckpt_supply *supply, uint64_t offset, void *buffer, size_t count)
{
    const window *part = (const window *)supply;
    return part->whole->read(part->whole, part->start + offset, buffer, count);
}

const ckpt_supply *ckpt_stash_since(ckpt_stash *stash, uint64_t start)
{
    window *part = CKPT_NEW(stash->arena, window);
    if (!part)
        return NULL;
    *part = (window){{read_window, stash->supply.size - start}, &stash->supply, start};
    return &part->supply;
}
