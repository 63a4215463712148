/*
 * TensorFlow's checkpoint before 0.12, which a Saver still writes on request
 * (tensorflow/core/util/tensor_slice_writer.cc and saved_tensor_slice.proto).
 *
 * One table named PREFIX, or one for each device named PREFIX-00000-of-00002. The value under the
 * empty key lists the file's tensors and their slices; each other value holds one slice. The CRCs
 * of the table's blocks are the only checksums, so damage is placed no closer than a block.
 *
 * A file lists only its own slices, so whether they make up their tensor cannot be seen.
 */
#include "formats.h"
#include "hooks.h"
#include "tensorflow/graph.h"
#include "tensorflow/names.h"
#include "tensorflow/state_text.h"
#include "tensorflow/table.h"
#include "tensorflow/v1_table.h"

typedef struct {
    ckpt_bytes prefix;
    ckpt_tf_numbering shard;
    bool is_temporary;
} member;

static member member_of(const ckpt_entry *entry)
{
    member found = {ckpt_bytes_of(entry->name)};
    found.is_temporary = ckpt_tf_strip_tempstate(&found.prefix);
    ckpt_tf_strip_numbering(&found.prefix, &found.shard);
    return found;
}

/* The list of tensors, then its first tensor, then that one's name. */
static bool begins_with_tensor_list(ckpt_job *job, ckpt_entry *file)
{
    return ckpt_tf_opens_fields(ckpt_tf_first_value(job, file), "\x0a\x0a\x0a");
}

/* Whether a graph or the state file tells of a save that nothing but this file could be. */
static bool is_promised(ckpt_job *job, ckpt_entry *folder, const member *file)
{
    ckpt_bytes prefix = file->prefix;
    return (ckpt_tf_is_meta_graph(job, ckpt_tf_sibling(job, folder, prefix, ".meta")) ||
            ckpt_tf_listing_of(job, folder, prefix) != CKPT_TF_UNLISTED) &&
           !ckpt_tf_sibling(job, folder, prefix, ".index") &&
           (file->shard.count || !ckpt_tf_siblings(job, folder, prefix, "-00000-of-").count);
}

/* LevelDB's own tables end alike, so the footer counts only together with the name. */
static ckpt_score score_table(ckpt_job *job, ckpt_entry *file)
{
    member found = member_of(file);
    if (ckpt_tf_member_of(job, file).kind != CKPT_TF_STRANGER)
        return CKPT_BID_NONE;
    if (begins_with_tensor_list(job, file))
        return CKPT_BID_MAGIC;
    bool is_named = found.is_temporary || is_promised(job, file->parent, &found);
    if ((is_named || found.shard.count || strstr(file->name, ".ckpt")) &&
        ckpt_tf_has_footer(job, file))
        return is_named ? CKPT_BID_MAGIC : CKPT_BID_LIKELY;
    return is_named ? CKPT_BID_NAME : CKPT_BID_NONE;
}

/* The files that are named as tables of this prefix, whatever they hold. */
static ckpt_entries tables_of(ckpt_job *job, ckpt_entry *folder, ckpt_bytes prefix)
{
    ckpt_entries siblings = ckpt_tf_siblings(job, folder, prefix, ""), tables = {0};
    CKPT_EACH (sibling, &siblings)
        if (ckpt_bytes_equal(member_of(*sibling).prefix, prefix) && !ckpt_is_folder(*sibling))
            CKPT_PUSH(ckpt_scratch(job), &tables, *sibling);
    /* Beside shards, a file that is named just like their prefix may be anything. */
    if (tables.count > 1 && !member_of(tables.items[0]).shard.count &&
        member_of(tables.items[1]).shard.count &&
        score_table(job, tables.items[0]) < CKPT_BID_LIKELY)
        return (ckpt_entries){tables.items + 1, tables.count - 1};
    return tables;
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    ckpt_bytes prefix = ckpt_bytes_of(entry->name);
    if (!ckpt_tf_strip(&prefix, ".meta"))
        return ckpt_tf_bid(job, score_table(job, entry), member_of(entry).prefix);
    ckpt_entries tables = tables_of(job, entry->parent, prefix);
    bool has_table = tables.count && score_table(job, tables.items[0]) >= CKPT_BID_LIKELY;
    bool is_ours = has_table && ckpt_tf_is_own_meta(job, entry);
    return ckpt_tf_bid(job, is_ours ? CKPT_BID_MAGIC : CKPT_BID_NONE, prefix);
}

/* The loader takes whatever shards match its pattern, and does not notice one that is absent. */
static void require_shards(ckpt_job *job, ckpt_entry *folder, const char *prefix, uint64_t count)
{
    enum { MOST_NAMED = 100 };
    size_t absent = 0;
    for (uint64_t number = 0; number < count && absent < MOST_NAMED; number++) {
        const char *name = ckpt_arena_printf(ckpt_scratch(job), "%s-%05" PRIu64 "-of-%05" PRIu64,
                                             prefix, number, count);
        absent += !ckpt_require(job, folder, name, CKPT_ROLE_DATA);
    }
    const char *pattern = ckpt_arena_printf(ckpt_scratch(job), "-????\?-of-%05" PRIu64, count);
    ckpt_declare_load_suffix(job, pattern);
    ckpt_declare_advice(job, "TensorFlow loads this save by the pattern %s%s",
                        ckpt_entry_path_in(ckpt_scratch(job), folder, prefix), pattern);
}

/* Returns how many of the files have their final names. */
static size_t read_tables(ckpt_job *job, const ckpt_entries *tables, const char *prefix)
{
    ckpt_map tensors = {0}, shard_counts = {0};
    size_t final_count = 0;
    CKPT_EACH (table, tables) {
        member found = member_of(*table);
        if (found.is_temporary)
            continue;
        final_count++;
        ckpt_take(job, *table, CKPT_ROLE_DATA);
        ckpt_tf_read_v1_table(job, *table, &tensors);
        bool is_new_set = false;
        if (found.shard.count &&
            ckpt_map_put_number(ckpt_scratch(job), &shard_counts, found.shard.count, &is_new_set) &&
            is_new_set)
            require_shards(job, (*table)->parent, prefix, found.shard.count);
    }
    return final_count;
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_bytes prefix = ckpt_bytes_of(subject->entry->name);
    if (!ckpt_tf_strip(&prefix, ".meta"))
        prefix = member_of(subject->entry).prefix;
    ckpt_entries tables = tables_of(job, subject->folder, prefix);
    ckpt_declare_save(job, NULL);
    bool is_committed = read_tables(job, &tables, ckpt_arena_text(ckpt_scratch(job), prefix));
    CKPT_EACH (table, &tables) {
        if (!member_of(*table).is_temporary)
            continue;
        ckpt_take(job, *table, CKPT_ROLE_LITTER);
        if (is_committed)
            ckpt_tf_take_leftover(job, *table,
                                  "it is left from an interrupted save to this prefix");
        else
            ckpt_flag(job, CKPT_UNFINISHED, ckpt_in(*table),
                      "the save stopped before it gave this file its final name");
    }
    ckpt_entry *meta = ckpt_tf_sibling(job, subject->folder, prefix, ".meta");
    if (ckpt_tf_is_own_meta(job, meta))
        ckpt_tf_take_meta(job, meta, CKPT_ROLE_INDEX);
}

const ckpt_format ckpt_format_tf_v1 = {
    .name = "tf-v1",
    .title = "TensorFlow V1 checkpoint",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
    .repoint = ckpt_repoint_tensorflow,
    .read_pointer = ckpt_read_pointer_tensorflow,
};
