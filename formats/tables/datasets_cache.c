/*
 * One build in the cache of Hugging Face's `datasets`, the folder NAME/CONFIG/VERSION/HASH:
 *
 *     NAME-SPLIT.arrow, or NAME-SPLIT-0000K-of-0000N.arrow     Arrow streams
 *     dataset_info.json                                        the rows of each split and shard
 *
 * It is built in HASH.incomplete and then renamed. From then on `load_dataset` uses it untested.
 */
#include "formats.h"
#include "tables/datasets_folder.h"

#define UNCOMMITTED_SUFFIX ".incomplete"

static bool has_file_ending(ckpt_job *job, ckpt_entry *folder, const char *prefix,
                            const char *suffix)
{
    ckpt_entries children = ckpt_children_from(job, folder, prefix);
    CKPT_EACH (child, &children)
        if (ckpt_text_ends((*child)->name, suffix))
            return true;
    return false;
}

static bool has_cache_path(const ckpt_entry *folder)
{
    enum { SHORTEST_HASH = 16 };
    size_t size = strspn(folder->name, "0123456789abcdef");
    return size >= SHORTEST_HASH &&
           (!folder->name[size] || ckpt_text_is(folder->name + size, UNCOMMITTED_SUFFIX)) &&
           folder->parent && ckpt_text_matches(folder->parent->name, "[0-9]*.[0-9]*.[0-9]*");
}

/* How its files begin. Early releases use the builder's name, whatever the dataset's is. */
static const char *prefix_of(ckpt_job *job, ckpt_entry *folder, const ckpt_json *info,
                             bool *is_seen)
{
    static const char *const keys[] = {"dataset_name", "builder_name"};
    const char *first = NULL;
    for (size_t i = 0; i < CKPT_COUNT(keys); i++) {
        const char *name = ckpt_json_string_at(info, keys[i]);
        const char *prefix = name ? ckpt_arena_printf(ckpt_scratch(job), "%s-", name) : NULL;
        *is_seen = prefix && has_file_ending(job, folder, prefix, ".arrow");
        if (*is_seen)
            return prefix;
        first = first ? first : prefix;
    }
    return first;
}

/* A build may also be written as Parquet, whose files then stand for themselves. */
static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    ckpt_entry *file = ckpt_child(job, entry, CKPT_DATASETS_INFO);
    bool has_path = has_cache_path(entry), is_seen = false;
    if ((!file && !has_path) || ckpt_child(job, entry, CKPT_DATASETS_STATE))
        return (ckpt_bid){CKPT_BID_NONE};
    const ckpt_json *info = ckpt_peek_json(job, file);
    bool is_named = prefix_of(job, entry, info, &is_seen) && ckpt_json_member(info, "splits");
    bool is_cache = (is_named && is_seen) ||
                    (has_path && (has_file_ending(job, entry, "", ".arrow") ||
                                  (is_named && !has_file_ending(job, entry, "", ".parquet"))));
    return (ckpt_bid){is_cache ? CKPT_BID_LIKELY : CKPT_BID_NONE};
}

typedef struct {
    ckpt_job *job;
    ckpt_entry *folder;
    ckpt_arrow_run shard;
    ckpt_map added;
} build;

static void add_shard(build *self, const char *name, const ckpt_json *count)
{
    ckpt_job *job = self->job;
    ckpt_arrow_run run = self->shard;
    /* The loader opens no file of which it wants no rows. */
    if (ckpt_json_u64(count, &run.row_count) && run.row_count == 0) {
        ckpt_entry *unused = ckpt_child(job, self->folder, name);
        ckpt_take(job, ckpt_is_file(unused) ? unused : NULL, CKPT_ROLE_LITTER);
        return;
    }
    ckpt_entry *file = ckpt_require(job, self->folder, name, CKPT_ROLE_DATA);
    bool is_new = false;
    if (file && ckpt_map_put_number(ckpt_scratch(job), &self->added, (uintptr_t)file, &is_new) &&
        is_new)
        ckpt_arrow_add_stream(job, file, &run);
}

static void add_splits(build *self, const char *prefix, const ckpt_json *splits)
{
    ckpt_arena *scratch = ckpt_scratch(self->job);
    CKPT_JSON_EACH (split, splits) {
        const char *stem =
            ckpt_arena_printf(scratch, "%.255s%.255s", prefix, (const char *)split->key.data);
        const ckpt_json *lengths = ckpt_json_member(split, "shard_lengths");
        size_t index = 0;
        if (!ckpt_json_is(lengths, CKPT_JSON_ARRAY) || lengths->count < 2)
            add_shard(self, ckpt_arena_printf(scratch, "%s.arrow", stem),
                      ckpt_json_member(split, "num_examples"));
        else
            CKPT_JSON_EACH (length, lengths)
                add_shard(self,
                          ckpt_arena_printf(scratch, "%s-%05zu-of-%05zu.arrow", stem, index++,
                                            lengths->count),
                          length);
    }
}

static void describe_uncommitted(ckpt_job *job, ckpt_entry *folder)
{
    int size = (int)(strlen(folder->name) - strlen(UNCOMMITTED_SUFFIX));
    bool is_replaced = ckpt_childf(job, folder->parent, "%.*s", size, folder->name) != NULL;
    ckpt_take_tree(job, folder, CKPT_ROLE_LITTER);
    ckpt_advise(job,
                ckpt_flag(job, is_replaced ? CKPT_LEFTOVER : CKPT_UNFINISHED, ckpt_in(folder),
                          "this build of a dataset stopped, or is still running"),
                "once no load_dataset is running: rm -r -- %s",
                ckpt_shell_quote(ckpt_scratch(job), ckpt_path_of(job, folder)));
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *folder = subject->entry;
    if (ckpt_text_ends(folder->name, UNCOMMITTED_SUFFIX)) {
        describe_uncommitted(job, folder);
        return;
    }
    const ckpt_json *info = ckpt_datasets_load(job, folder, CKPT_DATASETS_INFO, CKPT_ROLE_INDEX);
    const ckpt_json *splits = ckpt_json_member(info, "splits");
    bool is_seen;
    const char *prefix = prefix_of(job, folder, info, &is_seen);
    if (prefix && ckpt_json_is(splits, CKPT_JSON_OBJECT))
        add_splits(&(build){job, folder, ckpt_datasets_shard(info)}, prefix, splits);
    else if (info)
        ckpt_flag(job, CKPT_MALFORMED, ckpt_in(ckpt_child(job, folder, CKPT_DATASETS_INFO)),
                  "it does not name the dataset and its splits");
    ckpt_datasets_add_results(job, folder);
}

const ckpt_format ckpt_format_datasets_cache = {
    .name = "datasets-cache",
    .title = "cached dataset",
    .unit = "row",
    .remedy = "build it again: load_dataset(..., download_mode=\"force_redownload\")",
    .stage = CKPT_STAGE_FOLDER,
    .bid = bid,
    .describe = describe,
};
