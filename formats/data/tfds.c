/*
 * One version of a dataset that TensorFlow Datasets has built: tensorflow_datasets/core/naming.py
 * and proto/dataset_info.proto.
 *
 *     NAME/VERSION/dataset_info.json                  the records in each shard of each split
 *     NAME/VERSION/NAME-SPLIT.FORMAT-00000-of-0000N   TFRecord, ArrayRecord, Riegeli or Parquet
 *     NAME/incomplete.XXXXXX_VERSION/                 the same, until the build has ended
 *
 * The counts show what the shards alone cannot: a cut between records, and a lost split. numBytes
 * is not compared, since writers count it in different ways. Parquet shards only have to be there,
 * and are artifacts of their own.
 */
#include "common/hub_folders.h"
#include "data/records.h"
#include "data/riegeli_chunks.h"
#include "data/sequence.h"
#include "data/tfds_info.h"
#include "formats.h"

#define FEATURES "features.json"

/* The version that a folder is the unfinished build of; NULL if it is none. */
static const char *version_under_way(ckpt_job *job, const ckpt_entry *folder)
{
    const char *name = folder->name;
    if (!strstr(name, "incomplete"))
        return NULL;
    if (ckpt_text_matches(name, "incomplete.??????_[0-9]*.[0-9]*.[0-9]*"))
        return strchr(name, '_') + 1;
    if (!ckpt_text_matches(name, "[0-9]*.[0-9]*.[0-9]*.incomplete??????"))
        return NULL;
    return ckpt_arena_printf(ckpt_scratch(job), "%.*s", (int)(strrchr(name, '.') - name), name);
}

/* Without its info, a folder is known by the features and a shard. */
static bool has_lost_its_info(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entry *features = ckpt_child(job, folder, FEATURES);
    if (!ckpt_is_file(features) || ckpt_hub_is_download(job, folder) ||
        !ckpt_bytes_contain(ckpt_head(job, features), "\"tensorflow_datasets."))
        return false;
    ckpt_entries children = ckpt_children(job, folder);
    CKPT_EACH (child, &children)
        if (ckpt_text_matches((*child)->name, "*-*.*-[0-9]*-of-[0-9]*"))
            return true;
    return false;
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *folder)
{
    if (version_under_way(job, folder))
        return (ckpt_bid){CKPT_BID_MAGIC};
    ckpt_entry *file = ckpt_child(job, folder, CKPT_TFDS_INFO);
    if (!ckpt_is_file(file))
        return (ckpt_bid){has_lost_its_info(job, folder) ? CKPT_BID_LIKELY : CKPT_BID_NONE};
    const ckpt_json *info = ckpt_peek_json(job, file);
    if (info)
        return (ckpt_bid){ckpt_tfds_is_info(info) ? CKPT_BID_MAGIC : CKPT_BID_NONE};
    ckpt_bytes head = ckpt_head(job, file);
    bool is_ours =
        ckpt_child(job, folder, FEATURES) || ckpt_bytes_contain(head, "\"shardLengths\"");
    return (ckpt_bid){is_ours ? CKPT_BID_LIKELY : CKPT_BID_NONE};
}

static const ckpt_grammar *grammar_for(const char *file_format)
{
    static const ckpt_grammar *const grammars[] = {&ckpt_record_grammar, &ckpt_array_record_grammar,
                                                   &ckpt_riegeli_grammar};
    for (size_t i = 0; i < CKPT_COUNT(grammars); i++)
        if (ckpt_text_is(file_format, grammars[i]->tfds_format))
            return grammars[i];
    return NULL;
}

static void flag_absent(ckpt_job *job, ckpt_entry *folder, const ckpt_tfds_shard *shard,
                        bool is_download)
{
    ckpt_finding *finding = ckpt_flag(job, CKPT_MISSING, ckpt_absent(folder, shard->path),
                                      "is absent, and " CKPT_TFDS_INFO " expects %s in it",
                                      ckpt_count_text(shard->record_count, "record").text);
    if (is_download)
        ckpt_lower(finding, CKPT_WARNING);
    ckpt_advise(job, finding,
                "fetch the shard or build the dataset again; if this is a part of it on purpose, "
                "pass --allow missing");
}

static void describe_shards(ckpt_job *job, ckpt_entry *file, const ckpt_json *info)
{
    ckpt_arena *arena = ckpt_scratch(job);
    ckpt_entry *folder = file->parent;
    const char *file_format = ckpt_json_string_at(info, "fileFormat");
    file_format = file_format && file_format[0] ? file_format : ckpt_record_grammar.tfds_format;
    ckpt_recipe recipe = {grammar_for(file_format)};
    ckpt_fault fault = {0};
    ckpt_tfds_shards shards = ckpt_tfds_list_shards(arena, info, file_format, &fault);
    ckpt_flag_fault(job, file, &fault, NULL);
    bool is_download = ckpt_hub_is_download(job, folder);
    ckpt_map seen = {0};
    CKPT_EACH (shard, &shards) {
        ckpt_entry *found = ckpt_child(job, folder, shard->path);
        bool is_new = false;
        if (ckpt_is_marked(found, CKPT_MARK_EXCLUDED))
            continue;
        if (!found && ckpt_path_stays_inside(shard->path))
            flag_absent(job, folder, shard, is_download);
        else if (!ckpt_is_file(found))
            ckpt_require(job, folder, shard->path, CKPT_ROLE_DATA);
        else if (recipe.grammar && ckpt_map_put_number(arena, &seen, (uintptr_t)found, &is_new) &&
                 is_new)
            ckpt_add_counted_sequence(job, found, &recipe, shard->record_count);
    }
}

static void describe_under_way(ckpt_job *job, ckpt_entry *folder, const char *version)
{
    ckpt_take_tree(job, folder, CKPT_ROLE_LITTER);
    if (ckpt_is_folder(ckpt_child(job, folder->parent, version)))
        ckpt_flag(job, CKPT_LEFTOVER, ckpt_in(folder),
                  "remains from an earlier attempt to build %s", version);
    else
        ckpt_flag(job, CKPT_UNFINISHED, ckpt_in(folder),
                  "was never renamed to %s, so the build did not finish", version);
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *folder = subject->entry;
    const char *version = version_under_way(job, folder);
    if (version) {
        describe_under_way(job, folder, version);
        return;
    }
    ckpt_entry *features = ckpt_child(job, folder, FEATURES);
    ckpt_take(job, features, CKPT_ROLE_INDEX);
    ckpt_load_json(job, features);
    ckpt_entry *file = ckpt_require(job, folder, CKPT_TFDS_INFO, CKPT_ROLE_MARKER);
    const ckpt_json *info = ckpt_load_json(job, file);
    if (info)
        describe_shards(job, file, info);
}

const ckpt_format ckpt_format_tfds = {
    .name = "tfds",
    .title = "TFDS dataset",
    .unit = "record",
    .remedy = "fetch the faulty files again, from the same build as the others, or build it again",
    .stage = CKPT_STAGE_FOLDER,
    .bid = bid,
    .describe = describe,
};
