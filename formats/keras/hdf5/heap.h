/* The heaps that hold what does not fit an object header. */
#ifndef CKPT_KERAS_HDF5_HEAP_H
#define CKPT_KERAS_HDF5_HEAP_H

#include "keras/hdf5/header.h"
#include "keras/hdf5/index.h"

/*
 * Visits the links or the attributes that `info`, a message of the type CKPT_H5_LINK_INFO or
 * CKPT_H5_ATTRIBUTE_INFO, has moved to a fractal heap. Each record is the body of a message.
 */
CKPT_MUST_USE bool ckpt_h5_walk_dense(ckpt_h5 *h5, const ckpt_h5_message *info,
                                      ckpt_h5_visitor visitor);

/*
 * Follows a reference into a global heap. The string lies in scratch memory. A damaged heap is a
 * fault the first time, and gives empty strings after that.
 */
CKPT_MUST_USE bool ckpt_h5_read_string(ckpt_h5 *h5, ckpt_cursor *reference, ckpt_bytes *string);

#endif
