/* Keys and where their values lie: what zarr arrays are kept in, be it OCDBT or a folder. */
#ifndef CKPT_JAX_KEYS_H
#define CKPT_JAX_KEYS_H

#include "jax/common.h"

typedef struct {
    ckpt_bytes key;
    ckpt_entry *file; /* NULL if it is lost, which has been flagged */
    uint64_t offset, size;
    bool is_described; /* an array has accounted for it */
} ckpt_stored;

/* In scratch memory. */
typedef struct {
    CKPT_LIST(ckpt_stored) values; /* in ascending order of their keys */
    ckpt_entry *folder;
    ckpt_entry *manifest; /* NULL if each key is the path of a file below `folder` */
    bool is_partial;      /* damage hid some keys, so an absent one proves nothing */
} ckpt_keys;

/* The position of the first key that is not less than `key`. */
size_t ckpt_keys_seek(const ckpt_keys *keys, ckpt_bytes key);

/* NULL if absent. */
ckpt_stored *ckpt_keys_find(const ckpt_keys *keys, const char *key);

/* Where to report that a key is absent. */
ckpt_place ckpt_keys_absence(const ckpt_keys *keys, const char *key, const char *item);

/* The files in the folder `path`, and in the subfolders that zarr makes for chunks. */
ckpt_keys ckpt_keys_of_array(ckpt_job *job, ckpt_entry *folder, const char *path);

#endif
