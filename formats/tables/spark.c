/*
 * The output of a Spark or Hadoop job, as FileOutputCommitter leaves it. Tasks write below
 * `_temporary/N`. The commit moves their parts up, also into folders named COLUMN=VALUE, deletes
 * `_temporary` and writes the empty `_SUCCESS`.
 *
 * The names of parts give no total, so only a sidecar (see hadoop_crc.c) shows that one is lost.
 */
#include "formats.h"
#include "tables/parquet_table.h"

#define MARKER "_SUCCESS"

enum { DEEPEST = 32 };

static bool is_part(const ckpt_entry *entry)
{
    return !ckpt_is_folder(entry) && ckpt_text_starts(entry->name, "part-") &&
           ckpt_text_ends(entry->name, ".parquet");
}

static bool is_partition(const ckpt_entry *entry, unsigned depth)
{
    return ckpt_is_folder(entry) && !entry->stat.is_link && depth < DEEPEST &&
           strchr(entry->name, '=') && !ckpt_is_marked(entry, CKPT_MARK_EXCLUDED);
}

/* Up to `most`. */
static void find_parts(ckpt_job *job, ckpt_entry *folder, unsigned depth, size_t most,
                       ckpt_entries *parts)
{
    ckpt_entries children = ckpt_children(job, folder);
    for (size_t i = 0; i < children.count && parts->count < most; i++)
        if (is_partition(children.items[i], depth))
            find_parts(job, children.items[i], depth + 1, most, parts);
        else if (is_part(children.items[i]) && ckpt_is_file(children.items[i]))
            (void)CKPT_PUSH(ckpt_scratch(job), parts, children.items[i]);
}

/* NULL unless it holds the attempt of a job. */
static ckpt_entry *staging_of(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entry *staging = ckpt_child(job, folder, "_temporary");
    ckpt_entries attempts = ckpt_children(job, staging);
    uint64_t number;
    CKPT_EACH (attempt, &attempts)
        if (ckpt_is_folder(*attempt) &&
            ckpt_bytes_decimal(ckpt_bytes_of((*attempt)->name), &number))
            return staging;
    return NULL;
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    ckpt_entries parts = {0};
    bool is_committed = ckpt_is_file(ckpt_child(job, entry, MARKER));
    if (is_committed)
        find_parts(job, entry, 0, 1, &parts);
    return (ckpt_bid){parts.count || staging_of(job, entry) ? CKPT_BID_LIKELY : CKPT_BID_NONE};
}

static void flag_staging(ckpt_job *job, ckpt_entry *staging, bool is_committed)
{
    ckpt_take_tree(job, staging, CKPT_ROLE_LITTER);
    if (is_committed)
        ckpt_advise(
            job,
            ckpt_flag(job, CKPT_LEFTOVER, ckpt_in(staging),
                      "a later job has not added its rows: it stopped, or is still running"),
            "once no job is running: rm -r -- %s",
            ckpt_shell_quote(ckpt_scratch(job), ckpt_path_of(job, staging)));
    else
        ckpt_advise(job,
                    ckpt_flag(job, CKPT_UNFINISHED, ckpt_in(staging),
                              "the job did not commit, so there is no " MARKER
                              ", and loaders pass over the rows in here"),
                    "wait for the job, or run it again");
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *folder = subject->entry, *marker = ckpt_child(job, folder, MARKER);
    ckpt_entry *staging = staging_of(job, folder);
    if (ckpt_is_file(marker))
        ckpt_take(job, marker, CKPT_ROLE_MARKER);
    if (staging && !ckpt_is_marked(staging, CKPT_MARK_EXCLUDED))
        flag_staging(job, staging, marker != NULL);
    ckpt_parquet_table table = {job};
    ckpt_entries parts = {0};
    find_parts(job, folder, 0, SIZE_MAX, &parts);
    if (parts.count)
        ckpt_parquet_add_summaries(&table, folder);
    ckpt_parquet_add_files(&table, parts);
}

const ckpt_format ckpt_format_spark = {
    .name = "spark",
    .title = "Spark output",
    .unit = "row",
    .remedy = "fetch the damaged part again, or run the job again",
    .stage = CKPT_STAGE_FOLDER,
    .bid = bid,
    .describe = describe,
};
