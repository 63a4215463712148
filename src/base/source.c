#include "base/source.h"

#include <errno.h>

int ckpt_source_read(const ckpt_source *source, uint64_t offset, void *buffer, size_t size)
{
    size_t arrived = size;
    int error = 0;
    if (source->read)
        error = source->read(source, offset, buffer, &arrived);
    else if (size)
        memcpy(buffer, (const uint8_t *)source->context + offset, size);
    return !error && arrived < size ? ESTALE : error;
}

static int read_part(const ckpt_source *source, uint64_t offset, void *buffer, size_t *size)
{
    const ckpt_subsource *part = source->context;
    return ckpt_source_read(part->whole, part->range.offset + offset, buffer, *size);
}

ckpt_source ckpt_source_of_part(const ckpt_subsource *part)
{
    return (ckpt_source){read_part, (void *)part, part->range.size};
}
