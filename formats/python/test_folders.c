/*
 * Folders of a Python installation whose files may be broken without harm: tests that no record
 * has hashes of, as in the standard library and in egg-info packages, and what pip was removing
 * when it was stopped. They are no artifacts; damage found in them is only a note.
 */
#include "formats.h"
#include "python/installed.h"

static bool is_installed(const ckpt_entry *folder)
{
    for (const ckpt_entry *above = folder->parent; above; above = above->parent)
        if (ckpt_is_site_folder(above) || ckpt_is_library_folder(above))
            return true;
    return false;
}

static bool is_parked(const ckpt_entry *folder)
{
    return folder->name[0] == '~' && ckpt_is_folder(folder) && ckpt_is_site_folder(folder->parent);
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    (void)job;
    bool fits = is_parked(entry) || (ckpt_is_test_folder(entry) && is_installed(entry));
    return (ckpt_bid){fits ? CKPT_BID_FINAL : CKPT_BID_NONE};
}

static bool has_hashes(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entries children = ckpt_children(job, folder);
    CKPT_EACH (child, &children)
        if ((*child)->expected)
            return true;
    return false;
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_disown(job);
    if (!has_hashes(job, subject->entry))
        ckpt_downgrade_errors(subject->entry);
}

const ckpt_format ckpt_format_python_tests = {
    .name = "python-tests",
    .title = "tests of a Python package",
    .stage = CKPT_STAGE_RECORD,
    .bid = bid,
    .describe = describe,
};
