/*
 * Megatron's latest_checkpointed_iteration.txt: a number for the folder iter_NNNNNNN, or "release".
 * See read_metadata in megatron/training/checkpointing.py.
 */
#include "formats.h"
#include "torch/ranks.h"

static ckpt_bid bid(ckpt_job *job, ckpt_entry *file)
{
    (void)job;
    bool is_named = ckpt_text_is(file->name, CKPT_MEGATRON_TRACKER);
    return (ckpt_bid){is_named ? CKPT_BID_FINAL : CKPT_BID_NONE};
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *file = subject->entry;
    const char *save = ckpt_ranks_read_pointer(job, file);
    uint64_t iteration;
    if (!save)
        return;
    if (ckpt_ranks_match(save, "#", &iteration)) {
        /* Megatron-DeepSpeed keeps this pointer, and lets DeepSpeed name the folder. */
        if (ckpt_is_folder(ckpt_childf(job, file->parent, "global_step%" PRIu64, iteration)))
            return;
        save = ckpt_arena_printf(ckpt_scratch(job), "iter_%07" PRIu64, iteration);
    } else if (!ckpt_text_is(save, "release")) {
        ckpt_flag(job, CKPT_MALFORMED, ckpt_at(file, 0),
                  "expected an iteration or \"release\", found \"%.40s\"", save);
        return;
    }
    if (!ckpt_is_folder(ckpt_child(job, file->parent, save)))
        ckpt_ranks_flag_dangling(job, file, save);
}

const ckpt_format ckpt_format_megatron_latest = {
    .name = "megatron-latest",
    .title = "Megatron pointer",
    .unit = "path",
    .remedy = "write the iteration of a save that verifies into the pointer",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
