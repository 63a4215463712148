/*
 * A MetaGraphDef that stands alone, as tf.compat.v1.train.export_meta_graph writes one. Beside a
 * checkpoint of the same prefix it is part of that instead. See graph.h for the layout.
 *
 * A cut between two top-level fields after the graph cannot be seen, nor can a changed constant.
 */
#include "formats.h"
#include "tensorflow/graph.h"

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    bool is_graph = ckpt_text_ends(entry->name, ".meta") && ckpt_tf_is_meta_graph(job, entry);
    return (ckpt_bid){is_graph ? CKPT_BID_LIKELY : CKPT_BID_NONE};
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_declare_count(job, ckpt_tf_take_meta(job, subject->entry, CKPT_ROLE_DATA).node_count);
}

const ckpt_format ckpt_format_tf_meta = {
    .name = "tf-meta",
    .title = "TensorFlow MetaGraph",
    .unit = "node",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
