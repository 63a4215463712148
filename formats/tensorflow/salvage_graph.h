/*
 * The object graph of a tf.train.Checkpoint (trackable_object_graph.proto). A restore fails on any
 * key that the graph names and the bundle lacks, so a salvaged bundle's graph leaves those out.
 */
#ifndef CKPT_TENSORFLOW_SALVAGE_GRAPH_H
#define CKPT_TENSORFLOW_SALVAGE_GRAPH_H

#include "reader/format.h"

#define CKPT_TF_OBJECT_GRAPH_KEY "_CHECKPOINTABLE_OBJECT_GRAPH"

typedef struct {
    /* Whether there are tensors whose keys begin so, and none of them is lost. */
    bool (*has)(const void *context, ckpt_bytes prefix);
    const void *context;
} ckpt_tf_survivors;

/*
 * From a stored scalar string that holds a graph, one without the objects' values that are not
 * whole, and the CRC for its entry. Empty if it holds no graph.
 */
ckpt_bytes ckpt_tf_prune_graph(ckpt_arena *arena, ckpt_bytes stored, const ckpt_tf_survivors *whole,
                               uint32_t *crc);

#endif
