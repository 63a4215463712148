/*
 * The protobufs that hold graphs (tensorflow/core/protobuf/meta_graph.proto and those it imports),
 * in binary or as text. None has a checksum. The walk follows the nesting down to the attributes of
 * each node, so it sees a cut or a zeroed run anywhere but in the bytes of a constant.
 */
#ifndef CKPT_TENSORFLOW_GRAPH_H
#define CKPT_TENSORFLOW_GRAPH_H

#include "reader/format.h"

typedef enum {
    CKPT_TF_SAVED_MODEL,
    CKPT_TF_META_GRAPH,
    CKPT_TF_GRAPH,
    CKPT_TF_KERAS_METADATA,
} ckpt_tf_document;

typedef struct {
    uint64_t graph_count, node_count;
    bool has_saver;
    ckpt_strings assets; /* file names, perhaps repeated; in scratch memory */
} ckpt_tf_graph;

/* Flags any fault, and declares the writer. */
ckpt_tf_graph ckpt_tf_read_graph(ckpt_job *job, ckpt_entry *file, ckpt_tf_document document,
                                 bool is_text);

/* Whether the bytes open fields with these tags, each the first in the one before. */
bool ckpt_tf_opens_fields(ckpt_bytes head, const char *tags);

/* Whether the file begins as a MetaGraphDef does. Many other programs write `.meta` files. */
bool ckpt_tf_is_meta_graph(ckpt_job *job, ckpt_entry *file);

/* Whether a `.meta` file beside a save is the save's, be it sound or not. NULL is not. */
bool ckpt_tf_is_own_meta(ckpt_job *job, ckpt_entry *file);

/* Takes and checks a `.meta` file. */
ckpt_tf_graph ckpt_tf_take_meta(ckpt_job *job, ckpt_entry *file, ckpt_role role);

#endif
