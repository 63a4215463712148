/*
 * The summaries that Dask, fastparquet and pyarrow write beside the parts of a table: Parquet files
 * with a footer and no pages. `_metadata` repeats the row groups of every part with its path, so it
 * shows a part that is lost or replaced. `_common_metadata` has only the schema.
 */
#include "formats.h"
#include "tables/parquet_table.h"

/* Flink's checkpoints have a `_metadata` too. */
static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    if (!ckpt_parquet_names_summary(entry->name))
        return (ckpt_bid){CKPT_BID_NONE};
    if (ckpt_bytes_starts(ckpt_head(job, entry), CKPT_LITERAL(CKPT_PARQUET_MAGIC)))
        return (ckpt_bid){CKPT_BID_FINAL, "."};
    return (ckpt_bid){
        ckpt_child(job, entry->parent, "part.0.parquet") ? CKPT_BID_NAME : CKPT_BID_NONE, "."};
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_parquet_add_summaries(&(ckpt_parquet_table){job}, subject->folder);
}

const ckpt_format ckpt_format_parquet_summary = {
    .name = "parquet-summary",
    .title = "Parquet table with a summary",
    .unit = "row",
    .remedy = CKPT_PARQUET_REMEDY,
    .stage = CKPT_STAGE_INDEX,
    .bid = bid,
    .describe = describe,
};
