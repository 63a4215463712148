/* Looks at paths in a store before any check has begun, when there is no tree of entries yet. */
#ifndef CKPT_STORE_PROBE_H
#define CKPT_STORE_PROBE_H

#include "base/list.h"
#include "store/store.h"

/* What is absent or forbidden gives false, NULL or nothing. So does a NULL path. */
typedef struct {
    ckpt_arena *arena; /* holds every result */
    const ckpt_store *store;
    const char *failure; /* a sentence about the first call that failed for another reason */
} ckpt_probe;

/* A dangling link exists. */
bool ckpt_probe_exists(ckpt_probe *probe, const char *path);
bool ckpt_probe_is(ckpt_probe *probe, const char *path, ckpt_kind kind);

/* Absolute and free of links. */
const char *ckpt_probe_resolve(ckpt_probe *probe, const char *path);

/* The names in a folder, in strcmp order. */
ckpt_strings ckpt_probe_list(ckpt_probe *probe, const char *folder);

/* Enough for all of any file of settings. */
#define CKPT_SETTINGS_SIZE (64 * CKPT_KIB)

/* The start of a regular file. */
ckpt_bytes ckpt_probe_read(ckpt_probe *probe, const char *path, uint64_t most);

/* These only spell paths. A NULL folder gives NULL, and the root is its own parent. */
const char *ckpt_probe_join(ckpt_probe *probe, const char *folder, const char *name);
const char *ckpt_probe_parent(ckpt_probe *probe, const char *path);

#endif
