/*
 * DeepSpeed's `latest` or `latest_universal`: the name of the newest save's folder, written once
 * every rank has finished. A pointer to an older save is legal, since saving may leave it alone.
 */
#include "formats.h"
#include "torch/ranks.h"

/* The name is a common one, so the content or a neighbour must show that it is DeepSpeed's. */
static bool is_among_saves(ckpt_job *job, ckpt_entry *file)
{
    if (ckpt_bytes_starts(ckpt_head(job, file), CKPT_LITERAL("global_step")) ||
        ckpt_child(job, file->parent, "zero_to_fp32.py"))
        return true;
    ckpt_entries siblings = ckpt_children(job, file->parent);
    CKPT_EACH (sibling, &siblings)
        if (ckpt_deepspeed_is_save(job, *sibling))
            return true;
    return false;
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *file)
{
    bool is_named =
        ckpt_text_is(file->name, "latest") || ckpt_text_is(file->name, "latest_universal");
    return (ckpt_bid){is_named && is_among_saves(job, file) ? CKPT_BID_LIKELY : CKPT_BID_NONE};
}

/* Trainer puts gathered weights beside the pointer, and people then delete the raw save. */
static bool has_gathered_weights(ckpt_job *job, ckpt_entry *folder)
{
    static const char *const names[] = {"*.safetensors", "pytorch_model*.bin", "adapter_model.bin",
                                        NULL};
    ckpt_entries children = ckpt_children(job, folder);
    CKPT_EACH (child, &children)
        if (ckpt_text_matches_any((*child)->name, names))
            return true;
    return false;
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    const char *tag = ckpt_ranks_read_pointer(job, subject->entry);
    if (!tag)
        return;
    if (!ckpt_path_stays_inside(tag)) {
        ckpt_flag(job, CKPT_REMARK, ckpt_in(subject->entry),
                  "names a save outside its folder, which was not looked for");
        return;
    }
    if (ckpt_is_folder(ckpt_child(job, subject->folder, tag)))
        return;
    ckpt_finding *finding = ckpt_ranks_flag_dangling(job, subject->entry, tag);
    if (has_gathered_weights(job, subject->folder))
        ckpt_advise(job, ckpt_lower(finding, CKPT_WARNING),
                    "the weights beside it load, but training cannot resume from here");
}

const ckpt_format ckpt_format_deepspeed_latest = {
    .name = "deepspeed-latest",
    .title = "DeepSpeed pointer",
    .unit = "path",
    .remedy = "write the folder name of a save that verifies into the pointer",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
