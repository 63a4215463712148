/*
 * The filters and codecs through which a zarr chunk goes, in either version and under each of their
 * names: https://numcodecs.readthedocs.io/ and https://github.com/zarr-developers/zarr-extensions
 *
 * Those that turn elements into other elements only bear on a chunk's size. Those that work on
 * bytes are steps, which can be undone.
 */
#ifndef CKPT_JAX_PIPELINE_H
#define CKPT_JAX_PIPELINE_H

#include "jax/common.h"

typedef enum {
    CKPT_STEP_STREAM,  /* any ckpt_codec that has a decoder */
    CKPT_STEP_BLOSCLZ, /* Blosc, of which only the header can be read */
    CKPT_STEP_LZ4,     /* a u32 size and one block */
    CKPT_STEP_SHUFFLE,
    /* Checksums of four bytes, from here on. */
    CKPT_STEP_CRC,
    CKPT_STEP_ADLER32,
    CKPT_STEP_FLETCHER32,
    CKPT_STEP_LOOKUP3,
} ckpt_step_kind;

typedef struct {
    ckpt_step_kind kind;
    ckpt_codec codec;
    ckpt_crc_kind crc_kind;
    bool is_first;       /* a checksum stands before the bytes that it covers */
    uint64_t item_size;  /* of a shuffle */
    uint64_t plain_size; /* of what went in, or CKPT_UNKNOWN */
} ckpt_step;

typedef enum { CKPT_ITEMS_FIXED, CKPT_ITEMS_BYTES, CKPT_ITEMS_TEXT } ckpt_item_kind;

enum { CKPT_MOST_STEPS = 8 };

typedef struct {
    uint64_t item_count;
    uint64_t size;        /* after all that was added so far, or CKPT_UNKNOWN */
    ckpt_item_kind items; /* unless fixed: a u32 count, then a u32 size before each */
    bool hides_values;    /* what the steps get is not the elements */
    bool is_transposed, big_endian;
    ckpt_step steps[CKPT_MOST_STEPS]; /* in the writer's order */
    size_t step_count;
    const char *unknown; /* the name of a codec; if set, nothing is known of a chunk */
} ckpt_pipeline;

/* `settings` may be NULL. `name` is borrowed. */
void ckpt_pipeline_add(ckpt_pipeline *pipeline, const char *name, const ckpt_json *settings);

/*
 * The size of an item of a type that either version describes: as NumPy does, by a name with
 * settings, or as a list of fields. 0 if it is not known.
 */
uint64_t ckpt_zarr_item_size(const ckpt_json *type);

#endif
