/* What .zarray or zarr.json says about an array; zarr.c describes the format. */
#ifndef CKPT_JAX_LAYOUT_H
#define CKPT_JAX_LAYOUT_H

#include "jax/pipeline.h"

#define CKPT_ZARR2_METADATA ".zarray"
#define CKPT_ZARR3_METADATA "zarr.json"

typedef struct {
    ckpt_jax_shape shape;
    ckpt_jax_shape outer; /* of what one key holds: a chunk, or a shard */
    ckpt_jax_shape inner; /* of what is encoded in one piece */
    const ckpt_dtype *dtype;

    bool has_key_prefix; /* keys begin with "c" */
    char separator;
    bool has_fill;      /* so a chunk of nothing but that value may be left out */
    bool has_wild_fill; /* NaN or an infinity, which then says nothing about the data */

    bool is_sharded, index_is_first, index_has_crc;
    ckpt_pipeline *pipeline; /* of each piece; in lasting memory */
} ckpt_zarr_layout;

/* False after a finding about `file`, which holds the document. */
CKPT_MUST_USE bool ckpt_zarr_layout_read(ckpt_job *job, ckpt_entry *file, const char *item,
                                         bool is_v3, ckpt_zarr_layout *layout);

#endif
