/* Small things that the JAX readers share. */
#ifndef CKPT_JAX_COMMON_H
#define CKPT_JAX_COMMON_H

#include "reader/format.h"

/* The most dimensions that NumPy allows. */
enum { CKPT_JAX_MAX_RANK = 64 };

typedef struct {
    uint32_t rank;
    uint64_t sizes[CKPT_JAX_MAX_RANK];
} ckpt_jax_shape;

/* A type that the engine does not know, in lasting memory. `size` is 0 if it is unknown too. */
const ckpt_dtype *ckpt_jax_other_dtype(ckpt_job *job, ckpt_bytes name, uint32_t size);

/* The type that NumPy and ml_dtypes call `name`. NULL only if memory is short. */
const ckpt_dtype *ckpt_jax_dtype(ckpt_job *job, ckpt_bytes name);

/* "[80, 64]", in scratch memory. */
const char *ckpt_jax_shape_text(ckpt_job *job, const uint64_t *sizes, uint32_t rank);

enum { CKPT_JAX_CRC_SIZE = 4 };

/*
 * Whether `bytes`, loaded from `offset` in `file`, end with the CRC-32C of the rest. If not, that
 * becomes a finding. There are at least CKPT_JAX_CRC_SIZE bytes.
 */
bool ckpt_jax_crc_holds(ckpt_job *job, ckpt_entry *file, uint64_t offset, ckpt_bytes bytes,
                        const char *item);

#endif
