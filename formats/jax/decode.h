/* Undoes a whole pipeline in memory, for the chunks that the scan cannot decode by itself. */
#ifndef CKPT_JAX_DECODE_H
#define CKPT_JAX_DECODE_H

#include "jax/pipeline.h"

/* An extent's context is the ckpt_pipeline. */
extern const ckpt_consumer ckpt_chunk_decoder;

/* Whether the first CKPT_BLOSC_HEADER_SIZE bytes of a chunk give the sizes that it must have. */
CKPT_MUST_USE bool ckpt_blosc_header_fits(ckpt_bytes header, uint64_t stored_size,
                                          uint64_t plain_size, ckpt_fault *fault);

/* For a fault whose offset counts from the start of the chunk. */
void ckpt_chunk_flag_fault(ckpt_job *job, const ckpt_extent *extent, ckpt_fault fault);

#endif
