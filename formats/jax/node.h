/* What OCDBT's manifests and nodes have in common: the envelope, the file table and columns. */
#ifndef CKPT_JAX_NODE_H
#define CKPT_JAX_NODE_H

#include "jax/common.h"

typedef enum { CKPT_NODE_MANIFEST, CKPT_NODE_BTREE } ckpt_node_kind;

/* It must not move once it is open. */
typedef struct {
    ckpt_entry *body; /* without the envelope, and decompressed */
    ckpt_cursor cursor;
    ckpt_fault fault;
    ckpt_arena *arena;
} ckpt_node;

/* Checks an envelope and loads its body. False after a finding. */
CKPT_MUST_USE bool ckpt_node_open(ckpt_job *job, ckpt_entry *file, uint64_t offset, uint64_t size,
                                  ckpt_node_kind kind, ckpt_node *node);

/* Each of the following gives NULL or false on a fault, and also once there has been one. */

/* The number of entries, which the rest of the body could hold. */
CKPT_MUST_USE bool ckpt_node_count(ckpt_node *node, uint64_t *count);

/* `count` varints in a row. */
const uint64_t *ckpt_node_column(ckpt_node *node, uint64_t count);

/*
 * Reads the suffixes of `count` names and puts each together: `inherited`, the first `shared[i-1]`
 * bytes of the name before it, and `sizes[i]` new bytes. Each name is followed by a NUL.
 */
const ckpt_bytes *ckpt_node_names(ckpt_node *node, ckpt_bytes inherited, uint64_t count,
                                  const uint64_t *shared, const uint64_t *sizes);

typedef struct {
    uint64_t count;
    const ckpt_bytes *paths; /* from the manifest's folder, which they do not leave */
    ckpt_bytes *bases;       /* what a node in that file puts before its own paths */
} ckpt_node_files;

CKPT_MUST_USE bool ckpt_node_read_files(ckpt_node *node, ckpt_bytes inherited,
                                        ckpt_node_files *files);

/* A column of positions in the file table. */
const uint64_t *ckpt_node_file_ids(ckpt_node *node, const ckpt_node_files *files, uint64_t count);

/* Whether the body was read exactly to its end. */
CKPT_MUST_USE bool ckpt_node_finish(ckpt_node *node);

#endif
