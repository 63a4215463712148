/* The data files of a bundle: tensors back to back in the order written, and perhaps padding. */
#ifndef CKPT_TENSORFLOW_SHARD_H
#define CKPT_TENSORFLOW_SHARD_H

#include "reader/format.h"

/* Where the index puts a tensor, or one slice of it. */
typedef struct {
    const ckpt_tensor *tensor;
    uint64_t offset, size;
    uint64_t first_index, element_count;
    const ckpt_box *box; /* of a slice; NULL for a whole tensor */
    uint32_t shard;
    uint32_t crc; /* the entry's, not masked */
} ckpt_tf_span;

typedef CKPT_LIST(ckpt_tf_span) ckpt_tf_spans;

/*
 * Emits the extents of one shard from its spans, which are in order of offset. If they are all
 * that the shard holds, the bytes around them must be zeros. `shard` is NULL if it is lost.
 */
void ckpt_tf_describe_shard(ckpt_job *job, ckpt_entry *shard, ckpt_tf_spans spans, bool are_all);

#endif
