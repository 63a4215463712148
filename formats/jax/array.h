/* Describes zarr arrays, wherever their keys are kept. */
#ifndef CKPT_JAX_ARRAY_H
#define CKPT_JAX_ARRAY_H

#include "jax/keys.h"

/* What is known of the writer, which decides whether an absent chunk is damage. */
typedef enum {
    CKPT_CHUNKS_OPTIONAL,
    CKPT_CHUNKS_UNLESS_FILL, /* TensorStore stores them all if the array has no fill value */
    CKPT_CHUNKS_ALL,
} ckpt_chunk_rule;

typedef struct {
    const char *path; /* what its keys begin with, before a '/'; may be empty */
    ckpt_chunk_rule rule;
    bool is_v3; /* the version to look for first, and to name if there is neither */
} ckpt_zarr_array;

/* Whether the array's metadata is among the keys. */
bool ckpt_zarr_exists(ckpt_job *job, const ckpt_keys *keys, const char *path);

/* Declares the array and its chunks. NULL, after a finding, without sound metadata. */
const ckpt_tensor *ckpt_zarr_describe(ckpt_job *job, ckpt_keys *keys, const ckpt_zarr_array *array);

/* Describes the arrays not described yet, in which any chunk may be absent, and other values. */
void ckpt_zarr_describe_rest(ckpt_job *job, ckpt_keys *keys);

#endif
