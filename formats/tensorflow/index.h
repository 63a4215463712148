/* Reads a bundle's index into tensors and the spans that hold them. */
#ifndef CKPT_TENSORFLOW_INDEX_H
#define CKPT_TENSORFLOW_INDEX_H

#include "tensorflow/entry.h"
#include "tensorflow/shard.h"

typedef struct {
    ckpt_tf_header header;
    ckpt_tf_spans spans; /* in order of shard and offset; in scratch memory */
    bool has_header;
    bool is_complete; /* every entry was read */
    bool is_foreign;  /* a sound table, but no bundle's */
    bool is_cache;    /* its keys are those of a tf.data cache */
} ckpt_tf_index;

/*
 * Adds the tensors of every sound block, and flags the rest. In the part that one device wrote for
 * a later merge, the slices of a variable need not make up all of it.
 */
ckpt_tf_index ckpt_tf_read_index(ckpt_job *job, ckpt_entry *file, bool is_part);

#endif
