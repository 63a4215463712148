/* Keeps a check from filling the page cache, which the training job beside it needs. */
#ifndef CKPT_STORE_LOCAL_CACHE_H
#define CKPT_STORE_LOCAL_CACHE_H

#include "store/store.h"

/* As pread. Where the kernel can, it leaves the cache as it found it. */
ssize_t ckpt_cache_read_through(int descriptor, void *buffer, size_t size, off_t offset);

/* Elsewhere the scan does that, with these two operations of the local store. */
ckpt_ranges ckpt_cache_find_uncached(const ckpt_store *store, ckpt_handle handle, uint64_t size,
                                     ckpt_arena *arena);
void ckpt_cache_evict(const ckpt_store *store, ckpt_handle handle, ckpt_range range);

#endif
