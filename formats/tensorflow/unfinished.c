/*
 * The folders that a killed save leaves (tensorflow/python/checkpoint/functional_saver.py and
 * saved_model/save.py):
 *
 *     PREFIX_temp/part-00000-of-00002.*    a bundle from each device, not yet merged
 *     EXPORT/variables/, EXPORT/assets/    a SavedModel without its graph
 *
 * No loader reads either, so their contents are not checked.
 */
#include "formats.h"
#include "tensorflow/names.h"

typedef enum { NO_EXPORT, GRAPH_LOST, INTERRUPTED } export_state;

/* A folder that holds anything else may be a Hub module, or just a place to keep the weights. */
static export_state state_of_export(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entry *variables = ckpt_child(job, folder, "variables");
    if (!ckpt_is_folder(variables))
        return NO_EXPORT;
    bool has_index = ckpt_child(job, variables, "variables.index");
    bool is_interrupted =
        !has_index && ckpt_tf_is_temp_folder(job, ckpt_child(job, variables, "variables_temp"));
    ckpt_entries children = ckpt_children(job, folder);
    CKPT_EACH (child, &children) {
        ckpt_bytes name = ckpt_bytes_of((*child)->name);
        if (ckpt_tf_strip_tmp(&name) && ckpt_bytes_is(name, "saved_model.pb"))
            is_interrupted = true;
        else if (*child != variables && !ckpt_text_is((*child)->name, "assets"))
            return NO_EXPORT;
    }
    if (is_interrupted)
        return INTERRUPTED;
    return has_index && children.count > 1 ? GRAPH_LOST : NO_EXPORT;
}

static ckpt_bytes prefix_of(const ckpt_entry *temp_folder)
{
    ckpt_bytes prefix = ckpt_bytes_of(temp_folder->name);
    ckpt_tf_strip_temp_folder(&prefix);
    return prefix;
}

/* The report names the parts by their prefix, unless that is the name of another artifact. */
static bool stands_for_prefix(ckpt_job *job, const ckpt_entry *temp_folder)
{
    ckpt_bytes prefix = prefix_of(temp_folder);
    return prefix.size && !ckpt_tf_sibling(job, temp_folder->parent, prefix, "") &&
           !ckpt_tf_siblings(job, temp_folder->parent, prefix, ".").count &&
           ckpt_tf_siblings(job, temp_folder->parent, prefix, "_temp").count == 1;
}

/* The SavedModel reports it then, knowing whether its variables were written after all. */
static bool lies_in_export(ckpt_job *job, const ckpt_entry *temp_folder)
{
    ckpt_entry *export = temp_folder->parent->parent;
    if (!ckpt_text_is(temp_folder->parent->name, "variables") || !ckpt_is_wanted(export) ||
        !ckpt_bytes_is(prefix_of(temp_folder), "variables"))
        return false;
    ckpt_entries children = ckpt_children(job, export);
    CKPT_EACH (child, &children)
        if (ckpt_format_tf_saved_model.bid(job, *child).score)
            return true;
    return false;
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    if (!ckpt_tf_is_temp_folder(job, entry))
        return (ckpt_bid){state_of_export(job, entry) == NO_EXPORT ? CKPT_BID_NONE
                                                                   : CKPT_BID_MAGIC};
    if (lies_in_export(job, entry))
        return (ckpt_bid){CKPT_BID_NONE};
    return stands_for_prefix(job, entry) ? ckpt_tf_bid(job, CKPT_BID_MAGIC, prefix_of(entry))
                                         : (ckpt_bid){CKPT_BID_MAGIC};
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *folder = subject->entry;
    ckpt_take_tree(job, folder, CKPT_ROLE_DATA);
    if (ckpt_tf_is_temp_folder(job, folder)) {
        ckpt_declare_save(job, ckpt_arena_text(ckpt_scratch(job), prefix_of(folder)));
        ckpt_flag(job, CKPT_UNFINISHED, ckpt_in(folder),
                  "the save stopped before it had merged these parts into a checkpoint");
        return;
    }
    ckpt_declare_save(job, NULL);
    ckpt_place graph = ckpt_absent(folder, "saved_model.pb");
    if (state_of_export(job, folder) == INTERRUPTED)
        ckpt_flag(job, CKPT_UNFINISHED, graph,
                  "the export stopped before it had written its graph");
    else
        ckpt_flag(job, CKPT_MISSING, graph, "the export has variables and assets, but no graph");
}

const ckpt_format ckpt_format_tf_unfinished = {
    .name = "tf-unfinished",
    .title = "unfinished TensorFlow save",
    .stage = CKPT_STAGE_FOLDER,
    .bid = bid,
    .describe = describe,
};
