/*
 * Parquet files, alone or as a set of shards: apache/parquet-format, README.md and parquet.thrift.
 *
 *     "PAR1"  (page header, page)...  indexes  footer  u32 size of the footer  "PAR1"
 *
 * The footer and the page headers are Thrift structs. A page may have a CRC-32, which few writers
 * add and fewer loaders test. Without one, a changed value goes unseen if its page still unpacks
 * and adds up. Indexes and statistics are not checked, and a writer that was closed early leaves a
 * sound but shorter file.
 */
#include "common/shards.h"
#include "formats.h"
#include "tables/parquet_table.h"

/* A text may begin with those letters too. What follows them is the first field of a struct. */
static bool has_magic(ckpt_job *job, ckpt_entry *file)
{
    ckpt_bytes head = ckpt_head(job, file);
    if (ckpt_bytes_starts(head, CKPT_LITERAL(CKPT_PARQUET_MAGIC "\x15")))
        return true;
    return (ckpt_bytes_starts(head, CKPT_LITERAL(CKPT_PARQUET_MAGIC)) ||
            ckpt_bytes_starts(head, CKPT_LITERAL(CKPT_PARQUET_ENCRYPTED_MAGIC))) &&
           head.size > 8 && ckpt_bytes_ends(ckpt_tail(job, file), ckpt_bytes_first(head, 4));
}

/* The magic is final, since other formats of shards would read the neighbours of each. */
static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    bool is_named = ckpt_text_ends(entry->name, ".parquet") || ckpt_text_ends(entry->name, ".parq");
    if (has_magic(job, entry))
        return (ckpt_bid){CKPT_BID_FINAL, ckpt_shard_set_name(job, entry)};
    return is_named ? (ckpt_bid){CKPT_BID_NAME, ckpt_shard_set_name(job, entry)}
                    : (ckpt_bid){CKPT_BID_NONE};
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_parquet_add_files(&(ckpt_parquet_table){job, .has_one_schema = true},
                           ckpt_shards_to_check(job, subject->entry));
}

const ckpt_format ckpt_format_parquet = {
    .name = "parquet",
    .title = "Parquet table",
    .unit = "row",
    .remedy = CKPT_PARQUET_REMEDY,
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
