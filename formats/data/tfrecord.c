/*
 * TFRecord files, alone or as a set of shards: tensorflow/core/lib/io/record_reader.cc.
 *
 *     (u64 length, u32 masked CRC32C of the length, payload, u32 masked CRC32C of the payload)...
 *
 * The whole may be wrapped in gzip or zlib, whatever its name says. There is no header, count or
 * end marker, so a cut between two records cannot be seen, nor can whole records that are lost or
 * repeated, unless TensorFlow Datasets has counted them. An empty file holds no records.
 */
#include "common/shards.h"
#include "data/records.h"
#include "data/sequence.h"
#include "formats.h"
#include "hooks.h"

#define UNCOMMITTED_SUFFIX ".incomplete"

static bool shows_records(ckpt_job *job, ckpt_entry *file)
{
    return ckpt_records_recipe(ckpt_scratch(job), file->name, ckpt_head(job, file),
                               &(ckpt_recipe){0});
}

static ckpt_recipe recipe_of(ckpt_job *job, ckpt_entry *file)
{
    ckpt_recipe recipe;
    ckpt_records_recipe(ckpt_scratch(job), file->name, ckpt_head(job, file), &recipe);
    return recipe;
}

/* Without a shard's numbers, and without the suffix of a compression or of an uncommitted file. */
static ckpt_bytes stem_of(const char *name)
{
    ckpt_bytes stem = ckpt_bytes_of(name);
    if (ckpt_codec_named(name) != CKPT_CODEC_NONE || ckpt_text_ends(name, UNCOMMITTED_SUFFIX))
        stem.size = strrchr(name, '.') - name;
    ckpt_shard_name shard;
    if (ckpt_shard_name_parse(name, &shard) && shard.suffix == name + stem.size)
        stem.size = shard.prefix.size - (shard.prefix.size > 0);
    return stem;
}

static bool has_record_name(const char *name)
{
    ckpt_bytes stem = stem_of(name);
    return ckpt_bytes_ends(stem, CKPT_LITERAL(".tfrecord")) ||
           ckpt_bytes_ends(stem, CKPT_LITERAL(".tfrecords")) ||
           ckpt_bytes_ends(stem, CKPT_LITERAL(".tfrec"));
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    if (ckpt_is_event_name(entry->name))
        return (ckpt_bid){CKPT_BID_NONE};
    const char *set_name = ckpt_shard_set_name(job, entry);
    if (shows_records(job, entry))
        return (ckpt_bid){CKPT_BID_MAGIC, set_name};
    bool is_promised = has_record_name(entry->name) ||
                       (set_name && ckpt_has_telling_neighbour(job, entry, shows_records));
    is_promised &= !ckpt_text_starts(entry->name, "._");
    return (ckpt_bid){is_promised ? CKPT_BID_NAME : CKPT_BID_NONE, set_name};
}

static void describe_uncommitted(ckpt_job *job, ckpt_entry *file)
{
    ckpt_entries set = ckpt_shard_set(job, file, SIZE_MAX);
    CKPT_EACH (shard, &set) {
        const char *name = (*shard)->name;
        int size = (int)(strlen(name) - strlen(UNCOMMITTED_SUFFIX));
        ckpt_take(job, *shard, CKPT_ROLE_LITTER);
        if (ckpt_childf(job, file->parent, "%.*s", size, name))
            ckpt_flag(job, CKPT_LEFTOVER, ckpt_in(*shard), "remains from an earlier attempt");
        else
            ckpt_flag(job, CKPT_UNFINISHED, ckpt_in(*shard),
                      "was never given its final name, so its writer did not finish");
    }
}

/* TensorFlow goes by neither name nor content, and calls such a file corrupted at byte 0. */
static void remark_on_compression(ckpt_job *job, ckpt_packed_shard packed)
{
    if (!packed.file)
        return;
    const char *need = "must be unpacked before TensorFlow can read it";
    if (packed.codec != CKPT_CODEC_ZSTD)
        need = packed.codec == CKPT_CODEC_GZIP ? "must be read with compression_type='GZIP'"
                                               : "must be read with compression_type='ZLIB'";
    ckpt_declare_title(job, "TFRecord data in %s", ckpt_codec_name(packed.codec));
    ckpt_flag(job, CKPT_REMARK, ckpt_in(packed.file), "is compressed, and %s", need);
    ckpt_declare_advice(job, "%s is compressed, and %s", ckpt_path_of(job, packed.file), need);
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    if (ckpt_text_ends(subject->entry->name, UNCOMMITTED_SUFFIX))
        describe_uncommitted(job, subject->entry);
    else
        remark_on_compression(job, ckpt_describe_sequences(job, subject->entry, recipe_of));
}

const ckpt_format ckpt_format_tfrecord = {
    .name = "tfrecord",
    .title = "TFRecord data",
    .unit = "record",
    .remedy = "fetch or write the damaged file again",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
    .salvage = ckpt_salvage_records,
};
