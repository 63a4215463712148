/* The trees and arrays that index links, attributes and chunks. Each is walked in order. */
#ifndef CKPT_KERAS_HDF5_INDEX_H
#define CKPT_KERAS_HDF5_INDEX_H

#include "keras/hdf5/file.h"

typedef struct {
    /* Gets each record and, in an array, its position. False stops the walk. */
    bool (*visit)(void *context, ckpt_cursor record, uint64_t position);
    void *context;
} ckpt_h5_visitor;

typedef enum { CKPT_H5_GROUP_TREE, CKPT_H5_CHUNK_TREE } ckpt_h5_tree_type;

/* A version 1 B-tree. A record is a key, the address of a leaf's child, and the next key. */
CKPT_MUST_USE bool ckpt_h5_walk_old_tree(ckpt_h5 *h5, uint64_t address, ckpt_h5_tree_type type,
                                         size_t key_size, ckpt_h5_visitor visitor);

/* A version 2 B-tree. Without a function to visit them, only its checksums are tested. */
CKPT_MUST_USE bool ckpt_h5_walk_new_tree(ckpt_h5 *h5, uint64_t address, ckpt_h5_visitor visitor);

/* Blocks and pages of an array that were never written are left out. */
CKPT_MUST_USE bool ckpt_h5_walk_fixed_array(ckpt_h5 *h5, uint64_t address, ckpt_h5_visitor visitor);
CKPT_MUST_USE bool ckpt_h5_walk_extensible_array(ckpt_h5 *h5, uint64_t address,
                                                 ckpt_h5_visitor visitor);

#endif
