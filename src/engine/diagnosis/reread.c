#include "engine/diagnosis/causes.h"
#include "engine/scan/payload_reader.h"

bool ckpt_reread(ckpt_job *job, ckpt_entry *file, uint64_t offset, uint64_t size,
                 ckpt_read_mode mode, ckpt_sink *sink, void *context)
{
    ckpt_arena arena;
    ckpt_arena_init(&arena, job->shared->heap, CKPT_UNKNOWN);
    ckpt_payload_reader reader;
    bool read = ckpt_payload_reader_open(&reader, job, file, mode, &arena, size);
    ckpt_payload_reader_prefetch(&reader, &(ckpt_range){offset, size}, 1);
    ckpt_bytes bytes = {0};
    for (uint64_t end = offset + size; read && offset < end; offset += bytes.size) {
        read = ckpt_payload_reader_read(
            &reader, offset, ckpt_min(end, ckpt_payload_reader_limit(&reader, offset)) - offset,
            &bytes);
        if (read && !sink(context, bytes))
            break;
    }
    ckpt_payload_reader_close(&reader);
    ckpt_arena_release(&arena);
    return read;
}

static bool copy_on(void *context, ckpt_bytes bytes)
{
    uint8_t **next = context;
    *next = mempcpy(*next, bytes.data, bytes.size);
    return true;
}

ckpt_bytes ckpt_sample(ckpt_job *job, ckpt_entry *file, uint64_t offset, size_t size)
{
    size = ckpt_min(size, file->stat.size - ckpt_min(offset, file->stat.size));
    uint8_t *buffer = ckpt_arena_alloc(ckpt_scratch(job), size);
    uint8_t *next = buffer;
    if (!buffer || !ckpt_reread(job, file, offset, size, CKPT_READ_CACHED, copy_on, &next))
        return CKPT_LITERAL("");
    return (ckpt_bytes){buffer, size};
}
