/*
 * JSON lines (https://jsonlines.org), plain or in gzip or zstd, alone or as a set of shards.
 *
 * Each line is parsed as Python's json.loads would, so NaN, Infinity and values other than objects
 * pass, as do blank lines, CRLF, a byte order mark and a missing last newline. A cut at the end of
 * a line cannot be seen unless the file is compressed, nor can a changed byte that leaves valid
 * JSON unless the compression has a checksum.
 */
#include "common/shards.h"
#include "data/contents.h"
#include "data/lines.h"
#include "data/sequence.h"
#include "formats.h"

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    ckpt_recipe recipe;
    if (ckpt_is_misnamed_lines(entry->name, ckpt_head(job, entry)))
        return (ckpt_bid){CKPT_BID_LIKELY};
    if (!ckpt_lines_may_be_named(entry->name) ||
        !ckpt_lines_recipe(entry->name, ckpt_head(job, entry), &recipe))
        return (ckpt_bid){CKPT_BID_NONE};
    bool is_packed = ckpt_codec_shown(ckpt_head(job, entry)) != CKPT_CODEC_NONE;
    return (ckpt_bid){is_packed ? CKPT_BID_LIKELY : CKPT_BID_NAME, ckpt_shard_set_name(job, entry)};
}

static ckpt_recipe recipe_of(ckpt_job *job, ckpt_entry *file)
{
    ckpt_recipe recipe;
    ckpt_lines_recipe(file->name, ckpt_head(job, file), &recipe);
    /* An error reply is a valid line, but a lone one is no dataset that a browser has unpacked. */
    if (recipe.codec != ckpt_codec_named(file->name) &&
        (recipe.codec != CKPT_CODEC_NONE || !ckpt_reject_placeholder(job, file)))
        ckpt_flag(job, CKPT_REMARK, ckpt_in(file), "holds %s data, which its name does not say",
                  ckpt_codec_name(recipe.codec));
    return recipe;
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_describe_sequences(job, subject->entry, recipe_of);
}

const ckpt_format ckpt_format_jsonl = {
    .name = "jsonl",
    .title = "JSON lines",
    .unit = "line",
    .remedy = "fetch or write the damaged file again",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
