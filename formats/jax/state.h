/* A Flax state in MessagePack: a file of its own, or the `checkpoint` of T5X and early Orbax. */
#ifndef CKPT_JAX_STATE_H
#define CKPT_JAX_STATE_H

#include "jax/common.h"

/* A leaf that stands for a zarr array stored elsewhere. */
typedef struct {
    const char *path;
    bool is_multiprocess;  /* Flax's own kind: the path starts in the folder "FILE_gda" */
    const uint64_t *shape; /* NULL unless the leaf records it */
    uint32_t rank;
} ckpt_state_link;

typedef struct {
    CKPT_LIST(ckpt_state_link) links; /* in scratch memory */
    bool is_flax;                     /* it was promised to be, or holds a Flax array */
    bool is_whole;                    /* it parsed to its end, so no link is left out */
} ckpt_state;

/*
 * Declares the file's arrays and flags its faults. Unless `is_promised`, a file without Flax arrays
 * only has to be MessagePack.
 */
ckpt_state ckpt_state_describe(ckpt_job *job, ckpt_entry *file, bool is_promised);

#endif
