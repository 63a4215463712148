/* Bytes that are read by offset: a file, a member of an archive, the body of a request. */
#ifndef CKPT_BASE_SOURCE_H
#define CKPT_BASE_SOURCE_H

#include "base/bytes.h"
#include "base/list.h"

typedef struct {
    uint64_t offset, size;
} ckpt_range;

typedef CKPT_LIST(ckpt_range) ckpt_ranges;

static inline uint64_t ckpt_range_end(ckpt_range range)
{
    return range.offset + range.size;
}

/* Its size is 0 if they have nothing in common. */
static inline ckpt_range ckpt_range_overlap(ckpt_range a, ckpt_range b)
{
    uint64_t start = ckpt_max(a.offset, b.offset);
    return (ckpt_range){start,
                        ckpt_max(start, ckpt_min(ckpt_range_end(a), ckpt_range_end(b))) - start};
}

/* An implementation keeps its state in `context`, or embeds this as its first member. */
typedef struct ckpt_source ckpt_source;
struct ckpt_source {
    /*
     * Reads `*size` bytes, and lowers that only if the bytes end first. Returns 0 or an errno
     * value. NULL if `context` points to the bytes themselves.
     */
    int (*read)(const ckpt_source *source, uint64_t offset, void *buffer, size_t *size);
    void *context;
    uint64_t size; /* CKPT_UNKNOWN for a pipe, which is read in order and from one thread */
    /* As a store's prefetch; may be NULL. */
    void (*prefetch)(const ckpt_source *source, const ckpt_range *ranges, size_t count);
};

/* The bytes are borrowed. */
static inline ckpt_source ckpt_source_of(ckpt_bytes bytes)
{
    return (ckpt_source){.context = (void *)bytes.data, .size = bytes.size};
}

/* All of a range that lies within the source. ESTALE if the source has shrunk. */
int ckpt_source_read(const ckpt_source *source, uint64_t offset, void *buffer, size_t size);

/* Says which ranges will be read next, so that a remote source can fetch them together. */
static inline void ckpt_source_prefetch(const ckpt_source *source, const ckpt_range *ranges,
                                        size_t count)
{
    if (source->prefetch)
        source->prefetch(source, ranges, count);
}

/* A range of another source. */
typedef struct {
    const ckpt_source *whole;
    ckpt_range range;
} ckpt_subsource;

/* `part` is borrowed. It passes no prefetch on. */
ckpt_source ckpt_source_of_part(const ckpt_subsource *part);

#endif
