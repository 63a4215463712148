/*
 * The store of large files that the repositories of a Hugging Face cache share
 * (huggingface_hub, utils/_shared_blobs.py).
 *
 *     blobs/.huggingface-shared-blobs
 *     blobs/XX/XET_HASH         the bytes; the name is no SHA-256, though it looks like one
 *     blobs/XX/XET_HASH.refs    a line for each link to it: REPOSITORY/blobs/SHA256
 *
 * Each repository checks the files that it links to, so this matters only when the store alone is
 * the target. A file without references has no known hash.
 */
#include "common/outer_records.h"
#include "hub/download.h"

static bool expect_referenced(ckpt_job *job, ckpt_entry *blob)
{
    ckpt_entry *refs = ckpt_childf(job, blob->parent, "%s.refs", blob->name);
    if (!ckpt_is_file(refs))
        return false;
    /* A line counts only while its link is there, since the list may be out of date. */
    for (ckpt_bytes rest = ckpt_head(job, refs); rest.size;) {
        ckpt_bytes line = ckpt_bytes_trim(ckpt_bytes_split(&rest, '\n'));
        ckpt_entry *cache = blob->parent->parent->parent;
        ckpt_entry *link = ckpt_child(job, cache, ckpt_arena_text(ckpt_scratch(job), line));
        if (link && link->stat.is_link && ckpt_link_hop(job, link) == blob)
            return !ckpt_is_wanted(link) && ckpt_hub_expect(job, blob, ckpt_bytes_of(link->name),
                                                            &(ckpt_hub_listing){0}, "", link);
    }
    return false;
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    uint64_t count = 0;
    ckpt_entries folders = ckpt_children(job, subject->entry);
    CKPT_EACH (folder, &folders) {
        ckpt_entries files = ckpt_children(job, ckpt_is_of_concern(*folder) ? *folder : NULL);
        CKPT_EACH (file, &files)
            if (ckpt_is_wanted(*file) && ckpt_is_file(*file) && !strchr((*file)->name, '.'))
                count += expect_referenced(job, *file);
    }
    if (count == 0)
        ckpt_disown(job);
    ckpt_declare_count(job, count);
}

static void judge(ckpt_job *owner, const ckpt_comparison *comparison)
{
    const ckpt_entry *link = comparison->expected->context;
    if (ckpt_hub_agrees(owner, comparison, NULL))
        return;
    ckpt_flag_mismatch(owner, comparison);
    const char *repository = ckpt_path_of(owner, link->parent->parent);
    ckpt_advise_all(owner, comparison->expected->file,
                    "for the file's name and how to fetch it again: ckptcheck %s",
                    ckpt_shell_quote(ckpt_scratch(owner), repository));
}

static ckpt_origin trace(ckpt_job *job, ckpt_entry *file)
{
    const ckpt_expectation *expected = ckpt_judged_by(file->expected, judge);
    return expected ? ckpt_hub_trace(job, (ckpt_entry *)expected->context) : (ckpt_origin){0};
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    bool is_store = ckpt_text_is(entry->name, "blobs") && !ckpt_is_wanted(entry->parent) &&
                    ckpt_child(job, entry, ".huggingface-shared-blobs");
    return (ckpt_bid){is_store ? CKPT_BID_FINAL : CKPT_BID_NONE};
}

const ckpt_format ckpt_format_hub_shared_blobs = {
    .name = "hub-shared-blobs",
    .title = "Hugging Face cache",
    .unit = "file",
    .stage = CKPT_STAGE_RECORD,
    .bid = bid,
    .describe = describe,
    .judge = judge,
    .trace = trace,
};
