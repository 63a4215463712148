/* The storages that a torch pickle refers to, and the tensors that are views of them. */
#ifndef CKPT_TORCH_CONTENTS_H
#define CKPT_TORCH_CONTENTS_H

#include "reader/format.h"
#include "wire/pickle.h"

typedef struct {
    const char *key;
    const ckpt_dtype *dtype; /* NULL if the type is unknown, and with it the size */
    uint64_t count, size;
    const char *name; /* of its owner, for findings */
    size_t owner;     /* the first view that fills it, or else the first view */

    /* Where its bytes lie and their checksum, for the container to fill in. */
    ckpt_extent extent;

    const ckpt_tensor *tensor; /* the owner, once declared */
    uint64_t scanned_size;     /* by views that have extents of their own */
} ckpt_torch_storage;

typedef struct {
    ckpt_tensor tensor;
    ckpt_torch_storage *storage;
    uint64_t offset, span;   /* the bytes of the storage from its first element to its last */
    bool is_dense;           /* all of those belong to it */
    bool is_reordered;       /* its elements do not lie in the order of their indexes */
    const uint64_t *strides; /* in elements; NULL if it shows all of the storage as it is */
} ckpt_torch_view;

/* Set `arena` and leave the rest zero. */
typedef struct {
    ckpt_arena *arena;
    const ckpt_pickle *root;
    bool is_partial; /* the pickle was too large to keep, so storages may be unknown */
    bool big_endian;
    CKPT_LIST(ckpt_torch_storage *) storages;
    CKPT_LIST(ckpt_torch_view) views;
    ckpt_map by_key;
} ckpt_torch_contents;

/* Takes one pickle, and keeps as much of it as the memory limit allows. NULL on a fault. */
const ckpt_pickle *ckpt_torch_unpickle(ckpt_job *job, ckpt_cursor *cursor, ckpt_arena *arena);

/* Takes one pickle and finds its tensors. False on a fault, which is left for the caller. */
CKPT_MUST_USE bool ckpt_torch_read_contents(ckpt_job *job, ckpt_cursor *cursor,
                                            ckpt_torch_contents *contents);

/* NULL if the pickle has no storage with that key. */
ckpt_torch_storage *ckpt_torch_storage_of(const ckpt_torch_contents *contents, const char *key);

/* The arguments of a call that rebuilds a tensor, its storage first; NULL for any other node. */
const ckpt_pickle *ckpt_torch_tensor_arguments(const ckpt_pickle *node);

/* The storage with that key, which is borrowed; a new one on first sight. NULL on failure. */
ckpt_torch_storage *ckpt_torch_add_storage(ckpt_torch_contents *contents, const char *key,
                                           const ckpt_dtype *dtype, uint64_t count);

/* Where a tensor lies in its storage, counted in its own items. */
typedef struct {
    const ckpt_dtype *dtype;
    uint64_t first;
    ckpt_pickle_shape shape, strides;
} ckpt_torch_layout;

/* False if memory is short. */
bool ckpt_torch_add_view(ckpt_torch_contents *contents, ckpt_torch_storage *storage,
                         const ckpt_torch_layout *layout, ckpt_bytes name);

/* The same from a rebuilding call's arguments. Without them, the storage itself is shown. */
bool ckpt_torch_add_rebuilt(ckpt_torch_contents *contents, ckpt_torch_storage *storage,
                            const ckpt_pickle *arguments, ckpt_bytes name);

/* The attributes of a pickled module that names leave out. Ends with NULL. */
extern const char *const ckpt_torch_omitted_keys[];

/* The type that a global such as torch.bfloat16 names, or NULL. */
const ckpt_dtype *ckpt_torch_dtype(const ckpt_pickle *global);

/* Declares every view and adds the storages' extents. Flags views that leave their storage. */
void ckpt_torch_declare_tensors(ckpt_job *job, ckpt_entry *file, ckpt_torch_contents *contents);

/* Declares a save, with the step and the writer if the framework that made it recorded them. */
void ckpt_torch_declare_save(ckpt_job *job, const ckpt_pickle *root);

#endif
