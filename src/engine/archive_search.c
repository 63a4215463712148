#include "engine/archive_search.h"

#include "reader/detect.h"
#include "registry.h"

/* Goes by the name first, so that --only still opens few of the files that it passes. */
static ckpt_detection detect_archive(ckpt_job *job, ckpt_entry *entry)
{
    ckpt_detection best = {0};
    for (const ckpt_format *const *each = ckpt_registry; *each; each++) {
        const ckpt_format *const alone[] = {*each, NULL};
        if (!(*each)->names_archive ||
            !(ckpt_is_marked(entry, CKPT_MARK_TARGET) || (*each)->names_archive(entry->name)))
            continue;
        ckpt_detection detection =
            ckpt_detect_format(job, entry, alone, CKPT_STAGE_BIT(CKPT_STAGE_FILE));
        best = detection.score > best.score ? detection : best;
    }
    return best;
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    return (ckpt_bid){detect_archive(job, entry).score};
}

/* Its checksums cover what was chosen, and its trouble may have hidden some of that. */
static bool is_worth_reporting(const ckpt_job *job, const ckpt_entry *archive)
{
    CKPT_EACH (finding, &job->findings)
        if ((*finding)->severity == CKPT_TROUBLE)
            return true;
    return ckpt_is_marked(archive, CKPT_MARK_REPORTED) ||
           (ckpt_is_marked(archive, CKPT_MARK_TARGET) && ckpt_error_count(job, NULL));
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    const ckpt_format *format = detect_archive(job, subject->entry).format;
    if (format) {
        job->format = format;
        ckpt_describe(job, format, subject);
    }
    if (!is_worth_reporting(job, subject->entry))
        ckpt_disown(job);
}

const ckpt_format ckpt_archive_search = {
    .name = "unknown",
    .title = "archive",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
