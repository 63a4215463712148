/* Where the elements of a dataset lie. */
#ifndef CKPT_KERAS_HDF5_DATASET_H
#define CKPT_KERAS_HDF5_DATASET_H

#include "keras/hdf5/elements.h"

enum { CKPT_H5_MAX_FILTERS = 32 };

typedef struct {
    ckpt_h5 *h5;
    const ckpt_tensor *tensor;
    ckpt_h5_type type;
    ckpt_h5_space space;

    /* The rest concerns chunks. */
    uint64_t chunk_shape[CKPT_H5_MAX_RANK];
    uint64_t chunk_size;                   /* in bytes, before any filter */
    uint16_t filters[CKPT_H5_MAX_FILTERS]; /* in the order of writing */
    size_t filter_count;
    bool spares_edges; /* chunks that reach past the shape are not filtered */
} ckpt_h5_dataset;

typedef struct {
    uint64_t address, size;
    uint32_t skipped_filters;         /* a bit for each */
    uint64_t start[CKPT_H5_MAX_RANK]; /* its first element */
} ckpt_h5_chunk;

CKPT_MUST_USE bool ckpt_h5_read_filters(ckpt_h5_dataset *dataset, const ckpt_h5_message *message);

/* Reads a chunked layout of version 3 or later, from after its class, and adds every chunk. */
CKPT_MUST_USE bool ckpt_h5_read_chunks(ckpt_h5_dataset *dataset, ckpt_cursor layout,
                                       unsigned version);

/* Adds the extents by which the scan tests the chunk's checksums and values. */
CKPT_MUST_USE bool ckpt_h5_add_chunk(const ckpt_h5_dataset *dataset, const ckpt_h5_chunk *chunk);

/* Places an extent of the dataset, whose `size` is set, at `address`, and adds it. */
CKPT_MUST_USE bool ckpt_h5_add_elements(const ckpt_h5_dataset *dataset, uint64_t address,
                                        ckpt_extent *extent);

#endif
