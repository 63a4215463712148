/*
 * TensorFlow's checkpoint since 0.12, and its tf.data cache: the tensor bundle, version 1
 * (tensorflow/core/util/tensor_bundle/tensor_bundle.cc).
 *
 *     PREFIX.index                  a table: a header, then each tensor's type, place and CRC32C
 *     PREFIX.data-00000-of-00002    the tensors' bytes
 *     PREFIX.meta                   the graph, from a TensorFlow 1 Saver only
 *
 * The index is written last and commits the save. A cut inside the padding after a shard's last
 * tensor cannot be seen, nor can slices that overlap by as much as they leave out.
 */
#include "formats.h"
#include "hooks.h"
#include "tensorflow/graph.h"
#include "tensorflow/index.h"
#include "tensorflow/names.h"
#include "tensorflow/state_text.h"
#include "tensorflow/table.h"

static bool has_data(ckpt_job *job, ckpt_entry *folder, ckpt_bytes prefix)
{
    ckpt_entries shards = ckpt_tf_siblings(job, folder, prefix, ".data-");
    CKPT_EACH (shard, &shards)
        if (ckpt_tf_member_of(job, *shard).kind == CKPT_TF_DATA)
            return true;
    return false;
}

/* FAISS and others name files `.index` too. */
static ckpt_score score_index(ckpt_job *job, ckpt_entry *index, ckpt_bytes prefix)
{
    if (!index || ckpt_is_folder(index))
        return CKPT_BID_NONE;
    if (has_data(job, index->parent, prefix))
        return CKPT_BID_FINAL;
    if (ckpt_tf_has_footer(job, index) ||
        ckpt_bytes_ends(ckpt_tf_first_value(job, index), CKPT_TF_VERSION_FIELD))
        return CKPT_BID_MAGIC;
    bool is_promised =
        ckpt_tf_listing_of(job, index->parent, prefix) != CKPT_TF_UNLISTED ||
        ckpt_tf_is_meta_graph(job, ckpt_tf_sibling(job, index->parent, prefix, ".meta"));
    return is_promised ? CKPT_BID_NAME : CKPT_BID_NONE;
}

static ckpt_score score_lock(ckpt_job *job, ckpt_entry *lock)
{
    ckpt_bytes stem = ckpt_bytes_of(lock->name);
    ckpt_tf_strip(&stem, ".lockfile");
    bool is_ours = has_data(job, lock->parent, stem) ||
                   ckpt_bytes_starts(ckpt_head(job, lock), CKPT_LITERAL("Created at: "));
    return is_ours ? CKPT_BID_FINAL : CKPT_BID_NONE;
}

static ckpt_score score_member(ckpt_job *job, ckpt_entry *entry, const ckpt_tf_member *member)
{
    if (member->kind == CKPT_TF_STRANGER)
        return CKPT_BID_NONE;
    if (member->kind == CKPT_TF_LOCK)
        return score_lock(job, entry);
    if (member->kind == CKPT_TF_INDEX)
        return member->is_temporary ? CKPT_BID_LIKELY : score_index(job, entry, member->prefix);
    ckpt_entry *index = ckpt_tf_sibling(job, entry->parent, member->prefix, ".index");
    /* Without an index, a data file's name could be that of a shard of records. */
    if (member->kind == CKPT_TF_DATA)
        return index || member->is_temporary ? CKPT_BID_FINAL : CKPT_BID_NAME;
    bool has_bundle =
        has_data(job, entry->parent, member->prefix) || score_index(job, index, member->prefix);
    return has_bundle && ckpt_tf_is_own_meta(job, entry) ? CKPT_BID_FINAL : CKPT_BID_NONE;
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    ckpt_tf_member member = ckpt_tf_member_of(job, entry);
    return ckpt_tf_bid(job, score_member(job, entry, &member), member.prefix);
}

typedef struct {
    ckpt_job *job;
    ckpt_entry *folder;
    ckpt_bytes prefix;
    ckpt_entry *index, *meta, *lock;
    ckpt_entries data, temporaries;
} bundle;

static bundle gather(ckpt_job *job, const ckpt_subject *subject)
{
    bundle files = {job, subject->folder, ckpt_tf_member_of(job, subject->entry).prefix};
    ckpt_entries siblings = ckpt_tf_siblings(job, files.folder, files.prefix, "");
    CKPT_EACH (sibling, &siblings) {
        ckpt_tf_member member = ckpt_tf_member_of(job, *sibling);
        if (member.kind == CKPT_TF_STRANGER || !ckpt_bytes_equal(member.prefix, files.prefix))
            continue;
        if (member.kind == CKPT_TF_LOCK && !files.lock)
            files.lock = *sibling;
        if (member.is_temporary)
            CKPT_PUSH(ckpt_scratch(job), &files.temporaries, *sibling);
        else if (member.kind == CKPT_TF_DATA)
            CKPT_PUSH(ckpt_scratch(job), &files.data, *sibling);
        else if (member.kind == CKPT_TF_INDEX)
            files.index = *sibling;
        else if (ckpt_tf_is_own_meta(job, *sibling) || ckpt_reject_placeholder(job, *sibling))
            files.meta = *sibling;
    }
    return files;
}

static const char *name_with(const bundle *files, const char *ending)
{
    return ckpt_arena_printf(ckpt_scratch(files->job), "%.*s%s", (int)files->prefix.size,
                             files->prefix.data, ending);
}

static void take_all(ckpt_job *job, const ckpt_entries *files, ckpt_role role)
{
    CKPT_EACH (file, files)
        ckpt_take(job, *file, role);
}

/* Saves that were never committed */

/* The graph, the state file and a SavedModel's own files are all written after the index. */
static bool was_committed(const bundle *files)
{
    return files->meta ||
           (ckpt_is_included(files->job) && ckpt_bytes_is(files->prefix, "variables")) ||
           ckpt_tf_listing_of(files->job, files->folder, files->prefix) == CKPT_TF_NEWEST;
}

/* The merge writes the index under its final name, and only then removes the parts. */
static bool was_killed_in_merge(const bundle *files)
{
    if (ckpt_tf_has_footer(files->job, files->index) || was_committed(files) ||
        ckpt_tf_listing_of(files->job, files->folder, files->prefix) != CKPT_TF_UNLISTED)
        return false;
    ckpt_entries folders = ckpt_tf_siblings(files->job, files->folder, files->prefix, "_temp");
    CKPT_EACH (folder, &folders)
        if (ckpt_tf_is_temp_folder(files->job, *folder))
            return true;
    return false;
}

static void describe_unfinished_cache(const bundle *files)
{
    ckpt_job *job = files->job;
    ckpt_arena *arena = ckpt_scratch(job);
    ckpt_declare_title(job, "tf.data cache");
    ckpt_buffer words = {0};
    CKPT_EACH (file, &files->temporaries) {
        const char *word = ckpt_shell_quote(arena, ckpt_path_of(job, *file));
        ckpt_buffer_append(arena, &words, ckpt_bytes_of(ckpt_arena_printf(arena, " %s", word)));
    }
    ckpt_finding *finding =
        ckpt_flag(job, CKPT_UNFINISHED, ckpt_in(files->lock),
                  "the cache was never read to its end, and this lock stops the next run");
    ckpt_advise(job, finding, "once no job is filling the cache, remove its parts: rm --%s",
                ckpt_arena_text(arena, ckpt_buffer_bytes(&words)));
}

static void describe_uncommitted(const bundle *files)
{
    ckpt_job *job = files->job;
    take_all(job, &files->data, CKPT_ROLE_DATA);
    take_all(job, &files->temporaries, CKPT_ROLE_LITTER);
    ckpt_take(job, files->index, CKPT_ROLE_INDEX);
    if (files->lock) {
        describe_unfinished_cache(files);
        return;
    }
    ckpt_declare_save(job, NULL);
    ckpt_place absent = ckpt_absent(files->folder, name_with(files, ".index"));
    if (files->index)
        ckpt_flag(job, CKPT_UNFINISHED, ckpt_at(files->index, files->index->stat.size),
                  "the save stopped while it was writing this index");
    else if (was_committed(files))
        ckpt_flag(job, CKPT_MISSING, absent,
                  "the index is absent, and the data cannot be read without it");
    else if (files->temporaries.count)
        ckpt_flag(job, CKPT_UNFINISHED, ckpt_in(files->temporaries.items[0]),
                  "the save stopped before it gave this file its final name and wrote an index");
    else
        ckpt_flag(job, CKPT_UNFINISHED, absent,
                  "there is data but no index: the save was interrupted, or the index was lost");
}

/* Committed saves */

static ckpt_tf_spans take_spans_of_shard(ckpt_tf_spans *rest)
{
    ckpt_tf_spans first = {.items = rest->items};
    while (first.count < rest->count && first.items[first.count].shard == first.items[0].shard)
        first.count++;
    rest->items += first.count;
    rest->count -= first.count;
    return first;
}

static void describe_shards(const bundle *files, const ckpt_tf_index *index)
{
    ckpt_job *job = files->job;
    ckpt_arena *arena = ckpt_scratch(job);
    /* If the header's block is lost, the names of the shards still tell how many there are. */
    uint64_t count = index->header.shard_count;
    if (!index->has_header && files->data.count)
        count = ckpt_tf_member_of(job, files->data.items[0]).shard.count;
    ckpt_map used = {0};
    for (ckpt_tf_spans rest = index->spans; rest.count && count && !ckpt_interrupted(job);) {
        ckpt_tf_spans spans = take_spans_of_shard(&rest);
        const char *name =
            name_with(files, ckpt_arena_printf(arena, ".data-%05" PRIu32 "-of-%05" PRIu64,
                                               spans.items->shard, count));
        ckpt_entry *shard = ckpt_require(job, files->folder, name, CKPT_ROLE_DATA);
        if (ckpt_map_put(arena, &used, ckpt_bytes_of(name), NULL))
            ckpt_tf_describe_shard(job, shard, spans, index->is_complete);
    }
    CKPT_EACH (file, &files->data) {
        if (ckpt_map_get(&used, ckpt_bytes_of((*file)->name)))
            continue;
        if (!index->is_complete)
            ckpt_take(job, *file, CKPT_ROLE_DATA);
        else if ((*file)->stat.size == 0)
            ckpt_take(job, *file, CKPT_ROLE_LITTER);
        else
            ckpt_tf_take_leftover(job, *file, "the index does not use it: it is of another save");
    }
}

/* If not all of the files are wanted, the target was one of them and not the prefix. */
static void advise_on_prefix(const bundle *files)
{
    if (!files->data.count ||
        (ckpt_is_wanted(files->index) && ckpt_is_wanted(files->data.items[0])))
        return;
    ckpt_declare_advice(
        files->job, "TensorFlow loads the prefix %s, not one of its files",
        ckpt_entry_path_in(ckpt_scratch(files->job), files->folder, name_with(files, "")));
}

static void describe_committed(const bundle *files)
{
    ckpt_job *job = files->job;
    ckpt_tf_index index = {0};
    if (ckpt_require(job, files->folder, files->index->name, CKPT_ROLE_INDEX))
        index = ckpt_tf_read_index(job, files->index, ckpt_tf_is_temp_folder(job, files->folder));
    if (index.is_foreign && files->data.count)
        ckpt_flag(job, CKPT_MALFORMED, ckpt_in(files->index),
                  "it is a table with no bundle's header");
    else if (index.is_foreign)
        ckpt_flag(job, CKPT_UNSUPPORTED, ckpt_in(files->index),
                  "it is a sorted table, but no bundle's index");
    if (index.is_complete)
        ckpt_declare_proven(job, files->index);
    if (index.is_cache)
        ckpt_declare_title(job, "tf.data cache");
    else if (index.spans.count || !index.is_complete)
        ckpt_declare_save(job, NULL);
    describe_shards(files, &index);
    CKPT_EACH (file, &files->temporaries)
        ckpt_tf_take_leftover(job, *file, "it is left from an interrupted save to this prefix");
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    bundle files = gather(job, subject);
    if (files.index && !was_killed_in_merge(&files))
        describe_committed(&files);
    else
        describe_uncommitted(&files);
    if (files.meta)
        ckpt_tf_take_meta(job, files.meta, CKPT_ROLE_INDEX);
    advise_on_prefix(&files);
}

const ckpt_format ckpt_format_tf_bundle = {
    .name = "tf-bundle",
    .title = "TensorFlow checkpoint",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
    .salvage = ckpt_salvage_bundle,
    .repoint = ckpt_repoint_tensorflow,
    .read_pointer = ckpt_read_pointer_tensorflow,
};
