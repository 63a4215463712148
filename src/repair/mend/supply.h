/* Where the bytes of a mended file come from. */
#ifndef CKPT_REPAIR_SUPPLY_H
#define CKPT_REPAIR_SUPPLY_H

#include "base/list.h"
#include "digest/codec.h"
#include "digest/crc.h"
#include "digest/hash.h"
#include "store/local/spool.h"
#include "store/store.h"

/* An implementation embeds this as its first member. */
typedef struct ckpt_supply ckpt_supply;
struct ckpt_supply {
    /* Reads all of a range within `size`, from any thread. Returns 0 or an errno value. */
    int (*read)(const ckpt_supply *supply, uint64_t offset, void *buffer, size_t count);
    uint64_t size;
    /* A hint that all of a range will be read; may be NULL. */
    void (*foresee)(const ckpt_supply *supply, uint64_t offset, uint64_t size);
};

enum { CKPT_SUPPLY_CHUNK = 256 * 1024 };

/* Feeds a range to `sink` in chunks, until that says stop. */
int ckpt_supply_feed(const ckpt_supply *supply, uint64_t offset, uint64_t size, ckpt_sink *sink,
                     void *context);

/* Set the kinds that are wanted, and leave the rest zero. */
typedef struct {
    ckpt_crc_kind crc_kind;
    ckpt_hash_kind hash_kind;
    bool has_crc64;
    uint32_t crc;
    uint64_t crc64;
    uint8_t hash[CKPT_HASH_MAX_SIZE];
} ckpt_running_sums;

int ckpt_supply_digest(const ckpt_supply *supply, uint64_t offset, uint64_t size,
                       ckpt_running_sums *digests);

/* A file of any store. It is opened for each read, so there can be any number of them. */
typedef struct {
    ckpt_supply supply;
    const ckpt_store *store;
    const char *path;
} ckpt_file_supply;

/* The path is borrowed. */
ckpt_file_supply ckpt_file_supply_make(const ckpt_store *store, const char *path, uint64_t size);

/* Bytes that had to be computed: the first in memory, and the rest in temporary space. */
typedef struct {
    ckpt_supply supply;
    ckpt_arena *arena;
    uint8_t *memory;
    ckpt_spool spool;
} ckpt_stash;

void ckpt_stash_init(ckpt_stash *stash, ckpt_arena *arena);
void ckpt_stash_release(ckpt_stash *stash);

/* The bytes go where `supply.size` was before. Reads may run beside one writer. */
int ckpt_stash_append(ckpt_stash *stash, ckpt_bytes bytes);

/* What was appended from `start` on, as a supply of its own. NULL if memory is short. */
const ckpt_supply *ckpt_stash_since(ckpt_stash *stash, uint64_t start);

/*
 * What `text` was before each LF became CR LF. `*plain` is NULL if it has no LF, or one that
 * follows no CR. Returns 0 or an errno value.
 */
int ckpt_supply_without_crs(ckpt_arena *arena, const ckpt_supply *text, const ckpt_supply **plain);

#endif
