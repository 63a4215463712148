/* Reed-Solomon parity over the blocks of a seal's files; ckptcheck-seal(5) has the layout. */
#ifndef CKPT_SEAL_PARITY_H
#define CKPT_SEAL_PARITY_H

#include "base/pool.h"
#include "seal/seal.h"

/* Memory use does not depend on the size of the files. */
typedef struct {
    const ckpt_seal *seal;
    const ckpt_store *store; /* from which the files and the parity are read */
    const char *folder;      /* the seal's, as the store spells it */
    const ckpt_heap *heap;
    ckpt_pool *pool; /* NULL works on the calling thread */
    unsigned level;  /* for ckpt_pool_run */

    /* Gets each finished block, in any order and on any thread. An errno value ends the work. */
    int (*deliver)(void *context, const ckpt_sealed_file *file, uint64_t block, ckpt_bytes bytes);
    /* Told of each read in the same way; may be NULL. */
    int (*count_read)(void *context, size_t size);
    void *context;
} ckpt_parity_work;

typedef struct {
    const ckpt_sealed_file *file; /* one of the seal's `files` */
    uint64_t block;
    bool is_rebuilt;
} ckpt_lost_block;

/*
 * Rebuilds as many of these blocks as the parity reaches, and reorders them. It finds out by itself
 * which other blocks, of the files or the parity, are absent, unreadable (EIO) or wrong, and uses
 * none of them. What it delivers has matched the seal. `deliver` may be NULL, to learn only what is
 * within reach. Returns 0 or an errno value.
 */
int ckpt_parity_rebuild(const ckpt_parity_work *work, ckpt_lost_block *lost, size_t count);

/* Delivers each block of the seal's `parity`. ESTALE if a file does not match its block CRCs. */
int ckpt_parity_encode(const ckpt_parity_work *work);

#endif
