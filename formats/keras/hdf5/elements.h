/* The type and the shape of what a dataset or an attribute holds. */
#ifndef CKPT_KERAS_HDF5_ELEMENTS_H
#define CKPT_KERAS_HDF5_ELEMENTS_H

#include "keras/hdf5/header.h"

typedef struct {
    const ckpt_dtype *dtype; /* opaque for whatever has no plainer name */
    uint32_t size;           /* of an element in the file */
    bool big_endian;
    bool is_untyped;  /* of the class that HDF5 itself calls opaque */
    bool is_indirect; /* an element only refers to its content, which lies in a heap */
} ckpt_h5_type;

typedef struct {
    uint32_t rank;
    uint64_t count; /* of elements */
    uint64_t shape[CKPT_H5_MAX_RANK];
    uint64_t limits[CKPT_H5_MAX_RANK]; /* CKPT_H5_UNDEFINED where it can grow without end */
} ckpt_h5_space;

CKPT_MUST_USE bool ckpt_h5_read_type(ckpt_h5 *h5, const ckpt_h5_message *message,
                                     ckpt_h5_type *type);
CKPT_MUST_USE bool ckpt_h5_read_space(ckpt_h5 *h5, const ckpt_h5_message *message,
                                      ckpt_h5_space *space);

#endif
