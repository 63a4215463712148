/*
 * A zarr array in a folder, versions 2 and 3: https://zarr-specs.readthedocs.io/
 *
 * .zarray or zarr.json gives the shape, the type, the size of chunks and their codecs. Each chunk
 * is a file named after its place in the grid, and decodes to the full chunk size even at an edge.
 * A version 3 shard holds several chunks and an index of them, with a CRC-32C of the index alone.
 *
 * Changed bytes show only where a codec (see pipeline.h) keeps a checksum. Writers may
 * leave out any chunk, so outside a checkpoint a lost one cannot be told from an empty one.
 */
#include "formats.h"
#include "jax/array.h"
#include "jax/layout.h"

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    if (ckpt_is_file(ckpt_child(job, entry, CKPT_ZARR2_METADATA)))
        return (ckpt_bid){CKPT_BID_LIKELY};
    ckpt_entry *metadata = ckpt_child(job, entry, CKPT_ZARR3_METADATA);
    if (!ckpt_is_file(metadata))
        return (ckpt_bid){CKPT_BID_NONE};
    const ckpt_json *root = ckpt_peek_json(job, ckpt_without_bom(job, metadata));
    bool is_array = root ? ckpt_text_is(ckpt_json_string_at(root, "node_type"), "array")
                         : ckpt_child(job, entry, "c") != NULL;
    return (ckpt_bid){is_array ? CKPT_BID_LIKELY : CKPT_BID_NONE};
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_keys keys = ckpt_keys_of_array(job, subject->entry, "");
    ckpt_zarr_describe(job, &keys, &(ckpt_zarr_array){"", CKPT_CHUNKS_OPTIONAL});
}

const ckpt_format ckpt_format_zarr = {
    .name = "zarr",
    .title = "zarr array",
    .stage = CKPT_STAGE_FOLDER,
    .may_hold_data = true,
    .bid = bid,
    .describe = describe,
};
