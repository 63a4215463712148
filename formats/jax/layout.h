/* What .zarray or zarr.json says about an array; zarr.c describes the format. */
#ifndef CKPT_JAX_LAYOUT_H
#define CKPT_JAX_LAYOUT_H

#include "jax/common.h"

#define CKPT_ZARR2_METADATA ".zarray"
#define CKPT_ZARR3_METADATA "zarr.json"

typedef struct {
    ckpt_jax_shape shape;
    ckpt_jax_shape outer; /* of what one key holds: a chunk, or a shard */
    ckpt_jax_shape inner; /* of what is encoded in one piece */
    const ckpt_dtype *dtype;
    bool big_endian;

    bool has_key_prefix; /* keys begin with "c" */
    char separator;
    bool has_fill;      /* so a chunk of nothing but that value may be left out */
    bool has_wild_fill; /* NaN or an infinity, which then says nothing about the data */

    bool is_sharded, index_is_first, index_has_crc;
    bool is_transposed;
    ckpt_codec codec;
    bool is_blosc;
    bool has_crc;              /* a CRC-32C follows each encoded piece */
    const char *unknown_codec; /* if set, nothing is known of a value but its place */
} ckpt_zarr_layout;

/* False after a finding about `file`, which holds the document. */
CKPT_MUST_USE bool ckpt_zarr_layout_read(ckpt_job *job, ckpt_entry *file, const char *item,
                                         bool is_v3, ckpt_zarr_layout *layout);

#endif
