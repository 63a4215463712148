#include "store/local/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { PAGES_AT_ONCE = 16 * 1024, MOST_RANGES = 64 * 1024 };

ssize_t ckpt_cache_read_through(int descriptor, void *buffer, size_t size, off_t offset)
{
    ssize_t got = ckpt_read_uncached(descriptor, buffer, size, offset);
    return got < 0 && errno == EOPNOTSUPP ? pread(descriptor, buffer, size, offset) : got;
}

static void add_range(ckpt_arena *arena, ckpt_ranges *ranges, ckpt_range range)
{
    ckpt_range *last = ranges->count ? &ranges->items[ranges->count - 1] : NULL;
    if (last && ckpt_range_end(*last) == range.offset)
        last->size += range.size;
    else if (ranges->count < MOST_RANGES)
        (void)CKPT_PUSH(arena, ranges, range);
}

ckpt_ranges ckpt_cache_find_uncached(const ckpt_store *store, ckpt_handle handle, uint64_t size,
                                     ckpt_arena *arena)
{
    (void)store;
    ckpt_ranges uncached = {0};
    uint8_t pages[PAGES_AT_ONCE];
    if (ckpt_read_uncached(handle.descriptor, pages, 1, (off_t)size) >= 0 || errno != EOPNOTSUPP)
        return uncached;
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    for (uint64_t offset = 0; offset < size; offset += PAGES_AT_ONCE * page) {
        size_t count = ckpt_min(PAGES_AT_ONCE, (size - offset + page - 1) / page);
        if (ckpt_find_cached_pages(handle.descriptor, offset, count * page, pages) != 0)
            break;
        for (size_t i = 0; i < count; i++)
            if (!(pages[i] & 1))
                add_range(arena, &uncached, (ckpt_range){offset + i * page, page});
    }
    return uncached;
}

void ckpt_cache_evict(const ckpt_store *store, ckpt_handle handle, ckpt_range range)
{
    (void)store;
    (void)posix_fadvise(handle.descriptor, (off_t)range.offset, (off_t)range.size,
                        POSIX_FADV_DONTNEED);
}
