/*
 * TensorStore's key-value store, version 0:
 * https://google.github.io/tensorstore/kvstore/ocdbt/index.html
 *
 * manifest.ocdbt lists versions, and the last one names the root of a b-tree. Nodes and large
 * values lie anywhere in data files, among stale ones; small values are inline in the leaves.
 * The manifest and each node have a CRC-32C. Values outside the nodes have none.
 *
 * This descriptor is for a store on its own, such as one host's part of an Orbax checkpoint. It
 * need not hold every chunk of its arrays. Older versions are not checked.
 */
#include "formats.h"
#include "jax/array.h"
#include "jax/btree.h"

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    return (ckpt_bid){ckpt_child(job, entry, CKPT_OCDBT_MANIFEST) ? CKPT_BID_NAME : CKPT_BID_NONE};
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_keys keys = ckpt_btree_read(job, subject->entry);
    ckpt_zarr_describe_rest(job, &keys);
    ckpt_declare_count(job, keys.values.count);
}

const ckpt_format ckpt_format_ocdbt = {
    .name = "ocdbt",
    .title = "OCDBT store",
    .unit = "key",
    .stage = CKPT_STAGE_FOLDER,
    .bid = bid,
    .describe = describe,
};
