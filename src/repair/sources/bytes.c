#include "repair/sources/bytes.h"

#include <errno.h>

#define STASH_MEMORY (64 * CKPT_MIB)

int ckpt_source_feed(const ckpt_source *source, uint64_t offset, uint64_t size, ckpt_sink *sink,
                     void *context)
{
    uint8_t *buffer = malloc(ckpt_min(size, CKPT_FEED_SIZE) + 1);
    int error = buffer ? 0 : ENOMEM;
    for (uint64_t done = 0; !error && done < size; done += CKPT_FEED_SIZE) {
        ckpt_bytes chunk = {buffer, ckpt_min(size - done, CKPT_FEED_SIZE)};
        error = ckpt_source_read(source, offset + done, buffer, chunk.size);
        if (!error && !sink(context, chunk))
            break;
    }
    free(buffer);
    return error;
}

static int read_file(const ckpt_source *source, uint64_t offset, void *buffer, size_t *size)
{
    const ckpt_file_source *file = (const ckpt_file_source *)source;
    ckpt_handle handle;
    int error = file->store->open(file->store, file->path, CKPT_READ_CACHED, &handle);
    if (error)
        return error;
    error = file->store->read(file->store, handle, offset, buffer, *size, size);
    file->store->close(file->store, handle);
    return error;
}

ckpt_file_source ckpt_file_source_make(const ckpt_store *store, const char *path, uint64_t size)
{
    return (ckpt_file_source){{read_file, .size = size}, store, path};
}

ckpt_file_source *ckpt_file_source_new(ckpt_arena *arena, const ckpt_store *store, const char *path,
                                       uint64_t size)
{
    ckpt_file_source *file = CKPT_NEW(arena, ckpt_file_source);
    if (file)
        *file = ckpt_file_source_make(store, path, size);
    return file;
}

static int read_stash(const ckpt_source *source, uint64_t offset, void *buffer, size_t *size)
{
    const ckpt_stash *stash = (const ckpt_stash *)source;
    ckpt_bytes held = ckpt_bytes_after((ckpt_bytes){stash->memory, STASH_MEMORY}, offset);
    held = ckpt_bytes_first(held, *size);
    if (held.size)
        memcpy(buffer, held.data, held.size);
    if (held.size == *size)
        return 0;
    return ckpt_spool_read(&stash->spool, offset + held.size - STASH_MEMORY,
                           (uint8_t *)buffer + held.size, *size - held.size);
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
    uint64_t size = stash->source.size;
    size_t held = ckpt_min(bytes.size, STASH_MEMORY - ckpt_min(size, STASH_MEMORY));
    if (held)
        memcpy(stash->memory + size, bytes.data, held);
    stash->source.size += bytes.size;
    return held < bytes.size ? ckpt_spool_append(&stash->spool, ckpt_bytes_after(bytes, held)) : 0;
}

const ckpt_source *ckpt_stash_since(ckpt_stash *stash, uint64_t start)
{
    ckpt_subsource *part = CKPT_NEW(stash->arena, ckpt_subsource);
    ckpt_source *source = CKPT_NEW(stash->arena, ckpt_source);
    if (!part || !source)
        return NULL;
    *part = (ckpt_subsource){&stash->source, {start, stash->source.size - start}};
    *source = ckpt_source_of_part(part);
    return source;
}
