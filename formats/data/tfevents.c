/*
 * TensorBoard's event files, "events.out.tfevents.TIME.HOST[.PID.N.v2]": TFRecords that a running
 * job appends to. The host supplies any extension. Nothing tells a writer that is in the middle of
 * a record from one that was killed there, so a torn last record is only a warning.
 */
#include "data/records.h"
#include "data/sequence.h"
#include "formats.h"
#include "hooks.h"

/* Other tools keep files of their own under the same name with a further extension. */
static bool is_sidecar(const char *name)
{
    static const char *const patterns[] = {
        "*.metadata", "*.lock", "*.dvc",  "*.md5", "*.sha1", "*.sha256", "*.crc",
        "*.json",     "*.csv",  "*.txt",  "*.zip", "*.tar*", "*.tgz",    "*.png",
        "*.xz",       "*.bz2",  "*.meta", "*:*",   NULL,
    };
    return ckpt_text_matches_any(name, patterns);
}

/* Loggers link to these files from their own folders, where a link that dangles is no loss. */
static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    if (!ckpt_is_file(entry) || !ckpt_is_event_name(entry->name))
        return (ckpt_bid){CKPT_BID_NONE};
    ckpt_recipe recipe;
    if (ckpt_records_recipe(ckpt_scratch(job), entry->name, ckpt_head(job, entry), &recipe))
        return (ckpt_bid){CKPT_BID_MAGIC};
    /* More than a name's bid, since a host such as "node.pt" promises another format. */
    bool is_promised =
        ckpt_text_starts(entry->name, "events.out.tfevents.") && !is_sidecar(entry->name);
    return (ckpt_bid){is_promised ? CKPT_BID_LIKELY : CKPT_BID_NONE};
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *file = subject->entry;
    ckpt_recipe recipe;
    ckpt_records_recipe(ckpt_scratch(job), file->name, ckpt_head(job, file), &recipe);
    ckpt_add_sequence(job, file, &recipe, NULL);
}

const ckpt_format ckpt_format_tfevents = {
    .name = "tf-events",
    .title = "TensorBoard event file",
    .unit = "event",
    .remedy = "restore the file from a copy; TensorBoard silently shows nothing past the damage",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
    .salvage = ckpt_salvage_records,
};
