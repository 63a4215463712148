/*
 * A virtual environment, https://peps.python.org/pep-0405/, whose interpreter is a link to one that
 * has been moved or removed. Its packages may all be whole while nothing can start. A venv without
 * that fault is no artifact.
 */
#include "formats.h"

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    if (!ckpt_text_is(entry->name, "pyvenv.cfg"))
        return (ckpt_bid){CKPT_BID_NONE};
    const ckpt_entry *python = ckpt_child(job, entry->parent, "bin/python");
    return (ckpt_bid){python && python->stat.kind == CKPT_KIND_DANGLING ? CKPT_BID_FINAL
                                                                        : CKPT_BID_NONE};
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *python = ckpt_child(job, subject->folder, "bin/python");
    ckpt_entry *hop = ckpt_link_hop(job, python); /* often python3, beside it */
    const char *base = ckpt_link_text(job, hop ? hop : python);
    ckpt_finding *finding =
        ckpt_flag(job, CKPT_MISSING, ckpt_in(python), "it leads to %s, which is gone",
                  base ? base : "an interpreter");
    /* A venv that is copied between images or machines finds its base again there. */
    ckpt_lower(finding, CKPT_WARNING);
    ckpt_advise(job, finding, "install that Python again, or make a new environment");
}

const ckpt_format ckpt_format_venv = {
    .name = "venv",
    .title = "Python virtual environment",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
