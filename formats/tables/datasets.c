/*
 * What `save_to_disk` of Hugging Face's `datasets` writes, in this order:
 *
 *     dataset_dict.json                  of a DatasetDict only: its splits, a folder each
 *     data-0000K-of-0000N.arrow          Arrow streams, each with the end mark
 *     state.json, dataset_info.json      the names of the streams; the features
 *
 * Nothing records sizes or hashes. The counts in dataset_info.json are those from before any
 * `filter`, so a shard of another save with the same columns cannot be told.
 */
#include "common/hub_folders.h"
#include "common/shards.h"
#include "formats.h"
#include "tables/datasets_folder.h"

#define SPLITS_NAME "dataset_dict.json"

static ckpt_entries shards_in(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entries named = ckpt_children_from(job, folder, "data-"), shards = {0};
    CKPT_EACH (file, &named)
        if (ckpt_is_file(*file) &&
            ckpt_text_matches((*file)->name, "data-[0-9]*-of-[0-9]*.arrow") &&
            !ckpt_is_marked(*file, CKPT_MARK_EXCLUDED))
            (void)CKPT_PUSH(ckpt_scratch(job), &shards, *file);
    return shards;
}

static bool head_contains(ckpt_job *job, ckpt_entry *file, const char *text)
{
    return ckpt_is_file(file) && ckpt_bytes_contain(ckpt_head(job, file), text);
}

/* A repository on the Hub may hold the shards alone, for `load_dataset`. */
static bool holds_dataset(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entry *state = ckpt_child(job, folder, CKPT_DATASETS_STATE);
    if (head_contains(job, state, "\"_data_files\""))
        return true;
    ckpt_entries shards = shards_in(job, folder);
    if (shards.count == 0)
        return false;
    return state || ((ckpt_child(job, folder, CKPT_DATASETS_INFO) ||
                      head_contains(job, shards.items[0], "{\"info\": {")) &&
                     !ckpt_hub_is_download(job, folder));
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    ckpt_entry *splits = ckpt_child(job, entry, SPLITS_NAME);
    bool is_saved = head_contains(job, splits, "{\"splits\":") || holds_dataset(job, entry);
    ckpt_entries children = splits && !is_saved ? ckpt_children(job, entry) : (ckpt_entries){0};
    CKPT_EACH (child, &children)
        is_saved = is_saved || (ckpt_is_folder(*child) && holds_dataset(job, *child));
    return (ckpt_bid){is_saved ? CKPT_BID_MAGIC : CKPT_BID_NONE};
}

/* Returns whether the state lists its files. Those that it does are put into `listed`. */
static bool add_listed(ckpt_job *job, ckpt_entry *folder, const ckpt_arrow_run *shard,
                       ckpt_map *listed)
{
    const ckpt_json *state = ckpt_datasets_load(job, folder, CKPT_DATASETS_STATE, CKPT_ROLE_MARKER);
    const ckpt_json *files = ckpt_json_member(state, "_data_files");
    bool is_valid = ckpt_json_is(files, CKPT_JSON_ARRAY);
    CKPT_JSON_EACH (item, files)
        is_valid = is_valid && ckpt_json_string_at(item, "filename");
    if (state && !is_valid)
        ckpt_flag(job, CKPT_MALFORMED, ckpt_in(ckpt_child(job, folder, CKPT_DATASETS_STATE)),
                  "it has no valid list of data files");
    if (is_valid && files->count == 0)
        ckpt_advise(
            job,
            ckpt_flag(
                job, CKPT_MALFORMED, ckpt_in(ckpt_child(job, folder, CKPT_DATASETS_STATE)),
                "it lists no data file, as after saving no rows, and load_from_disk fails on that"),
            "leave out the empty dataset, or save it with num_shards=1");
    CKPT_JSON_EACH (item, is_valid ? files : NULL) {
        ckpt_entry *file =
            ckpt_require(job, folder, ckpt_json_string_at(item, "filename"), CKPT_ROLE_DATA);
        bool is_new = false;
        if (file && ckpt_map_put_number(ckpt_scratch(job), listed, (uintptr_t)file, &is_new) &&
            is_new)
            ckpt_arrow_add_stream(job, file, shard);
    }
    return is_valid;
}

static void add_dataset(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_map listed = {0};
    bool has_list = false;
    ckpt_arrow_run shard = ckpt_datasets_shard(NULL);
    if (!ckpt_child(job, folder, CKPT_DATASETS_STATE) &&
        !ckpt_child(job, folder, CKPT_DATASETS_INFO)) {
        ckpt_flag(job, CKPT_UNFINISHED, ckpt_absent(folder, CKPT_DATASETS_STATE),
                  "it is written after the shards, so the save or the copy stopped early");
    } else {
        shard = ckpt_datasets_shard(
            ckpt_datasets_load(job, folder, CKPT_DATASETS_INFO, CKPT_ROLE_INDEX));
        has_list = add_listed(job, folder, &shard, &listed);
    }
    ckpt_entries shards = shards_in(job, folder);
    CKPT_EACH (file, &shards)
        if (!has_list) {
            ckpt_arrow_add_stream(job, *file, &shard);
        } else if (!ckpt_map_get_number(&listed, (uintptr_t)*file)) {
            ckpt_take(job, *file, CKPT_ROLE_LITTER);
            ckpt_flag(job, CKPT_LEFTOVER, ckpt_in(*file),
                      CKPT_DATASETS_STATE " does not list it, so it is from another save");
        }
    if (!has_list && shards.count)
        ckpt_shard_set_flag_missing(job, ckpt_shard_set(job, shards.items[0], SIZE_MAX));
    ckpt_datasets_add_results(job, folder);
}

static void add_splits(ckpt_job *job, ckpt_entry *folder)
{
    const ckpt_json *dictionary = ckpt_datasets_load(job, folder, SPLITS_NAME, CKPT_ROLE_INDEX);
    const ckpt_json *splits = ckpt_json_member(dictionary, "splits");
    bool is_valid = ckpt_json_is(splits, CKPT_JSON_ARRAY);
    CKPT_JSON_EACH (split, splits)
        is_valid = is_valid && ckpt_json_string(split);
    if (dictionary && !is_valid)
        ckpt_flag(job, CKPT_MALFORMED, ckpt_in(ckpt_child(job, folder, SPLITS_NAME)),
                  "it has no valid list of splits");
    ckpt_map seen = {0};
    CKPT_JSON_EACH (split, is_valid ? splits : NULL) {
        const char *name = ckpt_json_string(split);
        ckpt_entry *inner = ckpt_child(job, folder, name);
        bool is_new = false;
        if (!ckpt_is_folder(inner))
            ckpt_lower(ckpt_flag(job, CKPT_MISSING, ckpt_absent(folder, name),
                                 SPLITS_NAME " lists this split, but its folder is absent"),
                       ckpt_hub_is_download(job, folder) ? CKPT_WARNING : CKPT_ERROR);
        else if (!ckpt_is_marked(inner, CKPT_MARK_EXCLUDED))
            ckpt_map_put_number(ckpt_scratch(job), &seen, (uintptr_t)inner, &is_new);
        if (is_new) {
            ckpt_take(job, inner, CKPT_ROLE_DATA);
            add_dataset(job, inner);
        }
    }
}

/* Like load_from_disk, it prefers a dataset to a dictionary that was saved to the same folder. */
static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *folder = subject->entry;
    if (ckpt_child(job, folder, SPLITS_NAME) && !ckpt_child(job, folder, CKPT_DATASETS_STATE))
        add_splits(job, folder);
    else
        add_dataset(job, folder);
}

const ckpt_format ckpt_format_datasets = {
    .name = "datasets",
    .title = "saved dataset",
    .unit = "row",
    .remedy = "copy the faulty files again, or run save_to_disk again",
    .stage = CKPT_STAGE_FOLDER,
    .bid = bid,
    .describe = describe,
};
