/*
 * One file of a torch.distributed.checkpoint folder, named as a target. It means nothing without
 * the others, and a .distcp file is not the one zip that it looks like, so the folder is checked.
 */
#include "formats.h"
#include "torch/torch.h"

static ckpt_bid bid(ckpt_job *job, ckpt_entry *file)
{
    bool is_named = ckpt_text_ends(file->name, ".distcp") || ckpt_dcp_is_metadata(file);
    if (!is_named || file->is_embedded || !ckpt_dcp_is_folder(job, file->parent))
        return (ckpt_bid){CKPT_BID_NONE};
    return (ckpt_bid){CKPT_BID_FINAL, "."};
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_dcp_describe(job, subject->folder);
}

const ckpt_format ckpt_format_torch_dcp_file = {
    .name = "torch-dcp-file",
    .title = "PyTorch distributed checkpoint",
    .stage = CKPT_STAGE_INDEX,
    .bid = bid,
    .describe = describe,
};
