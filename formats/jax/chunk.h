/* Turns what one key of a zarr array holds into extents. */
#ifndef CKPT_JAX_CHUNK_H
#define CKPT_JAX_CHUNK_H

#include "jax/keys.h"
#include "jax/layout.h"

typedef struct {
    ckpt_job *job;
    const ckpt_zarr_layout *layout;
    const ckpt_tensor *tensor;
    bool is_dense; /* the writer stored every chunk */
} ckpt_chunk_owner;

/* `origin` is the position of the value's first element in the array. */
void ckpt_chunk_describe(const ckpt_chunk_owner *array, const ckpt_stored *value,
                         const uint64_t *origin);

/* Whether the scan decodes such chunks by itself, as it must to see their values. */
bool ckpt_chunk_is_streamed(const ckpt_pipeline *pipeline);

/* Some of the array is not there to be scanned, for a reason that is flagged elsewhere. */
void ckpt_chunk_declare_lost(const ckpt_chunk_owner *array);

#endif
