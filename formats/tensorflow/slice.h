/*
 * The boxes into which a partitioned variable is cut, and the keys under which tables store them
 * (tensorflow/core/util/saved_tensor_slice_util.cc).
 */
#ifndef CKPT_TENSORFLOW_SLICE_H
#define CKPT_TENSORFLOW_SLICE_H

#include "reader/extent.h"
#include "tensorflow/entry.h"

typedef struct {
    ckpt_tf_shape shape;
    uint64_t first_index; /* in the flattened variable; CKPT_UNKNOWN if it is scattered there */
    uint64_t starts[CKPT_TF_MAX_RANK];
    bool is_whole[CKPT_TF_MAX_RANK]; /* no length was given, which the key spells differently */
} ckpt_tf_slice;

/* A TensorSliceProto, which must lie inside `variable`. False after a fault in the cursor. */
CKPT_MUST_USE bool ckpt_tf_parse_slice(ckpt_cursor message, const ckpt_tensor *variable,
                                       ckpt_tf_slice *slice);

/* Replaces the contents of `key`. False if memory is short. */
CKPT_MUST_USE bool ckpt_tf_slice_key(ckpt_arena *arena, ckpt_bytes name, const ckpt_tf_slice *slice,
                                     ckpt_buffer *key);

/* The name of the variable that a key holds a slice of; NULL for any other key. */
const char *ckpt_tf_sliced_name(ckpt_arena *arena, ckpt_bytes key);

/* As in "[0:70, :]". */
const char *ckpt_tf_slice_text(ckpt_arena *arena, const ckpt_tf_slice *slice);

#endif
