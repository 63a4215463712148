/*
 * A virtual environment, https://peps.python.org/pep-0405/, whose interpreter has been moved or
 * removed. Its packages may all be whole while nothing can start. A venv without that fault is no
 * artifact.
 */
#include "formats.h"
#include "reader/mount.h"

/* In an archive every link to the system dangles, and a bucket holds no links. */
static bool is_on_disk(const ckpt_entry *file)
{
    return !file->tree->store->is_remote && !ckpt_member_content(file);
}

static bool lacks_interpreter(ckpt_job *job, ckpt_entry *bin)
{
    const ckpt_entry *python = ckpt_child(job, bin, "python");
    if (python)
        return python->stat.kind == CKPT_KIND_DANGLING;
    ckpt_entries others = ckpt_children_from(job, bin, "python");
    CKPT_EACH (other, &others)
        if (ckpt_is_file(*other))
            return false;
    return ckpt_child(job, bin, "activate") != NULL;
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    bool is_broken = ckpt_text_is(entry->name, "pyvenv.cfg") && is_on_disk(entry) &&
                     lacks_interpreter(job, ckpt_child(job, entry->parent, "bin"));
    return (ckpt_bid){is_broken ? CKPT_BID_FINAL : CKPT_BID_NONE};
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *python = ckpt_child(job, subject->folder, "bin/python");
    if (!python) {
        ckpt_flag(job, CKPT_MISSING, ckpt_absent(subject->folder, "bin/python"),
                  "the environment has no interpreter");
        return;
    }
    ckpt_entry *hop = ckpt_link_hop(job, python); /* often python3, beside it */
    const char *base = ckpt_link_text(job, hop ? hop : python);
    ckpt_flag(job, CKPT_MISSING, ckpt_in(python), "it leads to %s, which is gone",
              base ? base : "an interpreter");
}

const ckpt_format ckpt_format_venv = {
    .name = "venv",
    .title = "Python virtual environment",
    .remedy = "install that Python again, or make a new environment",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
