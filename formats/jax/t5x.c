/*
 * T5X's own checkpoints, as t5x/checkpoints.py writes them.
 *
 * checkpoint_STEP/checkpoint is a Flax state in which each large array is replaced by a TensorStore
 * spec that names a zarr folder beside it. The save is written to checkpoint_STEP.tmp-TIME and then
 * renamed. Chunks are gzip and so have a CRC; the small arrays within `checkpoint` have none.
 */
#include "formats.h"
#include "jax/btree.h"
#include "jax/pytree.h"

#define TEMPORARY_MARK ".tmp-"

static bool is_temporary(const ckpt_entry *folder)
{
    return ckpt_text_matches(folder->name, "checkpoint_[0-9]*" TEMPORARY_MARK "[0-9]*");
}

/* The state is {"version": 3, "optimizer": ...}, in either order. */
static bool has_t5x_state(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entry *file = ckpt_pytree_aggregate(job, folder);
    if (!file)
        return false;
    ckpt_bytes head = ckpt_head(job, file);
    return ckpt_bytes_starts(head, CKPT_LITERAL("\x82\xa7version")) ||
           (ckpt_bytes_starts(head, CKPT_LITERAL("\x82\xa9optimizer")) &&
            ckpt_bytes_contain(ckpt_tail(job, file), "\xa7version"));
}

static bool has_array_folders(ckpt_job *job, ckpt_entry *folder, const char *prefix)
{
    ckpt_entries found = ckpt_children_from(job, folder, prefix);
    return found.count && ckpt_is_folder(found.items[0]);
}

/* Early Orbax gives its saves and their arrays the same names, but leaves placeholders. */
static bool has_placeholders(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entry *file = ckpt_pytree_aggregate(job, folder);
    return file && ckpt_bytes_contain(ckpt_head(job, file), "PLACEHOLDER://");
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    bool is_named = ckpt_text_matches(entry->name, "checkpoint_[0-9]*") &&
                    (is_temporary(entry) || has_array_folders(job, entry, "target.") ||
                     has_array_folders(job, entry, "state.param_states."));
    bool is_likely = (is_named || has_t5x_state(job, entry)) && !has_placeholders(job, entry) &&
                     !ckpt_child(job, entry, CKPT_OCDBT_MANIFEST);
    return (ckpt_bid){is_likely ? CKPT_BID_LIKELY : CKPT_BID_NONE};
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *folder = subject->entry;
    ckpt_bytes name = ckpt_bytes_of(folder->name);
    if (is_temporary(folder)) {
        name.size = ckpt_bytes_find(name, CKPT_LITERAL(TEMPORARY_MARK));
        ckpt_flag(job, CKPT_UNFINISHED, ckpt_in(folder),
                  "it still has the name that T5X uses until a save is complete");
    }
    ckpt_declare_save(job, ckpt_arena_text(ckpt_scratch(job), name));
    ckpt_pytree_describe_aggregate(job, folder);
    /* The state of the input pipeline is a TensorFlow checkpoint for each host. */
    ckpt_entries inputs = ckpt_children_from(job, folder, "train_ds");
    CKPT_EACH (file, &inputs)
        ckpt_include(job, *file);
    if (is_temporary(folder))
        ckpt_take_tree(job, folder, CKPT_ROLE_DATA);
}

const ckpt_format ckpt_format_t5x = {
    .name = "t5x",
    .title = "T5X checkpoint",
    .stage = CKPT_STAGE_FOLDER,
    .bid = bid,
    .describe = describe,
};
