/* The kinds of source that a draft is made of. */
#ifndef CKPT_REPAIR_SOURCES_BYTES_H
#define CKPT_REPAIR_SOURCES_BYTES_H

#include "digest/codec.h"
#include "digest/sums.h"
#include "store/local/spool.h"
#include "store/store.h"

enum { CKPT_FEED_SIZE = 256 * 1024 };

/* Feeds a range to `sink` in chunks, until that says stop. */
int ckpt_source_feed(const ckpt_source *source, uint64_t offset, uint64_t size, ckpt_sink *sink,
                     void *context);

/* A file of any store. It is opened for each read, so there can be any number of them. */
typedef struct {
    ckpt_source source;
    const ckpt_store *store;
    const char *path;
} ckpt_file_source;

/* The path is borrowed. */
ckpt_file_source ckpt_file_source_make(const ckpt_store *store, const char *path, uint64_t size);

/* The same in an arena. NULL if memory is short. */
ckpt_file_source *ckpt_file_source_new(ckpt_arena *arena, const ckpt_store *store, const char *path,
                                       uint64_t size);

/* Bytes that had to be computed: the first in memory, and the rest in temporary space. */
typedef struct {
    ckpt_source source;
    ckpt_arena *arena;
    uint8_t *memory;
    ckpt_spool spool;
} ckpt_stash;

void ckpt_stash_init(ckpt_stash *stash, ckpt_arena *arena);
void ckpt_stash_release(ckpt_stash *stash);

/* The bytes go where `source.size` was before. Reads may run beside one writer. */
int ckpt_stash_append(ckpt_stash *stash, ckpt_bytes bytes);

/* What was appended from `start` on, as a source of its own. NULL if memory is short. */
const ckpt_source *ckpt_stash_since(ckpt_stash *stash, uint64_t start);

/*
 * What `text` was before each LF became CR LF. `*plain` is NULL if it has no LF, or one that
 * follows no CR. Returns 0 or an errno value.
 */
int ckpt_source_without_crs(ckpt_arena *arena, const ckpt_source *text, const ckpt_source **plain);

#endif
