/*
 * Riegeli/records files (google/riegeli, doc/riegeli_records_file_format.md), and ArrayRecord
 * files, which are one kind of them (google/array_record, cpp/layout.proto), alone or as a set of
 * shards.
 *
 *     (chunk header, data, padding)...      interrupted by a block header at every 64 KiB
 *     ..., footer, padding, postscript      the end of an ArrayRecord file
 *
 * Each header and each chunk's stored data has a HighwayHash, so nothing is decompressed. Plain
 * Riegeli has no end marker, and a cut between two of its chunks cannot be seen.
 */
#include "common/shards.h"
#include "data/riegeli_chunks.h"
#include "data/sequence.h"
#include "formats.h"

static bool shows_signature(ckpt_job *job, ckpt_entry *file)
{
    return ckpt_riegeli_recipe(file->name, ckpt_head(job, file), &(ckpt_recipe){0});
}

static ckpt_recipe recipe_of(ckpt_job *job, ckpt_entry *file)
{
    (void)job;
    ckpt_recipe recipe;
    ckpt_riegeli_recipe(file->name, CKPT_LITERAL(""), &recipe);
    return recipe;
}

static ckpt_bid bid_array_record(ckpt_job *job, ckpt_entry *entry)
{
    if (!ckpt_is_array_record_name(entry->name))
        return (ckpt_bid){CKPT_BID_NONE};
    return (ckpt_bid){shows_signature(job, entry) ? CKPT_BID_MAGIC : CKPT_BID_NAME,
                      ckpt_shard_set_name(job, entry)};
}

static ckpt_bid bid_riegeli(ckpt_job *job, ckpt_entry *entry)
{
    if (ckpt_is_array_record_name(entry->name))
        return (ckpt_bid){CKPT_BID_NONE};
    const char *set_name = ckpt_shard_set_name(job, entry);
    if (shows_signature(job, entry))
        return (ckpt_bid){CKPT_BID_MAGIC, set_name};
    bool is_promised = ckpt_text_ends(entry->name, ".riegeli") ||
                       (set_name && (strstr(entry->name, ".riegeli-") ||
                                     ckpt_has_telling_neighbour(job, entry, shows_signature)));
    return (ckpt_bid){is_promised ? CKPT_BID_NAME : CKPT_BID_NONE, set_name};
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_describe_sequences(job, subject->entry, recipe_of);
}

const ckpt_format ckpt_format_array_record = {
    .name = "array-record",
    .title = "ArrayRecord data",
    .unit = "record",
    .remedy = "fetch or write the damaged file again",
    .stage = CKPT_STAGE_FILE,
    .bid = bid_array_record,
    .describe = describe,
};

const ckpt_format ckpt_format_riegeli = {
    .name = "riegeli",
    .title = "Riegeli data",
    .unit = "record",
    .remedy = "fetch or write the damaged file again",
    .stage = CKPT_STAGE_FILE,
    .bid = bid_riegeli,
    .describe = describe,
};
