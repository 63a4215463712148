#include "reader/detect.h"

enum { DEEPEST_INCLUSION = 16 };

unsigned ckpt_stages_for(const ckpt_entry *entry)
{
    if (ckpt_is_folder(entry))
        return CKPT_STAGE_BIT(CKPT_STAGE_FOLDER);
    bool reads_as_file = ckpt_is_file(entry) || entry->stat.kind == CKPT_KIND_DANGLING;
    return reads_as_file ? CKPT_STAGE_BIT(CKPT_STAGE_INDEX) | CKPT_STAGE_BIT(CKPT_STAGE_FILE) : 0;
}

/* macOS leaves "._NAME" beside NAME on other systems' disks and in archives. */
static bool is_apple_double(ckpt_job *job, ckpt_entry *entry)
{
    return ckpt_text_starts(entry->name, "._") && ckpt_is_file(entry) &&
           ckpt_bytes_starts(ckpt_head(job, entry), CKPT_LITERAL("\x00\x05\x16\x07"));
}

/* An index that names itself, or another index, must not be followed round in circles. */
static bool is_busy(const ckpt_job *job, const ckpt_format *format, const ckpt_entry *entry)
{
    for (const ckpt_frame *frame = job->frame; frame; frame = frame->outer)
        if (frame->format == format && (frame->entry == entry || format->stage == CKPT_STAGE_INDEX))
            return true;
    return false;
}

ckpt_detection ckpt_detect_format(ckpt_job *job, ckpt_entry *entry,
                                  const ckpt_format *const *bidders, unsigned stages)
{
    ckpt_detection best = {0};
    if (is_apple_double(job, entry))
        return best;
    for (; *bidders && best.score < CKPT_BID_FINAL; bidders++) {
        if (!(stages & CKPT_STAGE_BIT((*bidders)->stage)) || is_busy(job, *bidders, entry))
            continue;
        ckpt_bid bid = (*bidders)->bid(job, entry);
        if (bid.score > best.score)
            best = (ckpt_detection){*bidders, bid.score, bid.name ? bid.name : entry->name};
    }
    return best;
}

void ckpt_anticipate_bids(ckpt_job *job, ckpt_entry *entry, const ckpt_format *const *bidders,
                          unsigned stages)
{
    const ckpt_store *store = entry->tree->store;
    ckpt_range whole = {0, entry->stat.size};
    if (!store->is_at_hand || !store->prefetch || whole.size <= CKPT_HEAD_SIZE ||
        whole.size > CKPT_WHOLE_AT_ONCE || !ckpt_expects_to_read(job, entry))
        return;
    ckpt_job trial;
    ckpt_rehearsal rehearsal;
    ckpt_frame frame;
    ckpt_rehearsal_begin(&trial, &rehearsal, job);
    ckpt_frame_enter(&trial, &frame);
    bool is_promised = ckpt_detect_format(&trial, entry, bidders, stages).format != NULL;
    ckpt_frame_leave(&trial);
    ckpt_job_release(&trial);
    ckpt_handle handle;
    if (!is_promised || ckpt_entry_open(entry, CKPT_READ_CACHED, &handle) != 0)
        return;
    store->prefetch(store, handle, &whole, 1);
    (void)store->read(store, handle, 0, &(uint8_t){0}, 1, &(size_t){0});
    store->close(store, handle);
}

void ckpt_describe(ckpt_job *job, const ckpt_format *format, const ckpt_subject *subject)
{
    ckpt_frame frame;
    ckpt_frame_enter(job, &frame);
    frame.format = format;
    frame.entry = subject->entry;
    if (ckpt_is_file(subject->entry) || ckpt_is_folder(subject->entry))
        format->describe(job, subject);
    else
        ckpt_flag_not_a_file(job, subject->entry);
    ckpt_frame_leave(job);
}

static const ckpt_format *describe_part(ckpt_job *job, ckpt_entry *entry, ckpt_detection detection)
{
    if (!detection.format || ckpt_interrupted(job) || is_busy(job, detection.format, entry))
        return NULL;
    if (job->include_depth == DEEPEST_INCLUSION) {
        ckpt_flag(job, CKPT_LIMIT, ckpt_in(entry), "its parts nest more than %d deep",
                  DEEPEST_INCLUSION);
        return NULL;
    }
    job->include_depth++;
    ckpt_describe(job, detection.format, &(ckpt_subject){entry, entry->parent, detection.name});
    job->include_depth--;
    if (job->is_disowned) {
        job->is_disowned = false;
        return NULL;
    }
    if (!entry->is_embedded)
        ckpt_job_admit(job, entry);
    return detection.format;
}

static ckpt_detection detect_expected(ckpt_job *job, ckpt_entry *entry, const ckpt_format *format)
{
    const ckpt_format *const alone[] = {format, NULL};
    unsigned stages = ckpt_stages_for(entry);
    ckpt_detection own = ckpt_detect_format(job, entry, alone, stages);
    if (own.score >= CKPT_BID_LIKELY)
        return own;
    /* The entry is one file here, so a format that would make it part of a group has no say. */
    for (const ckpt_format *const *each = job->shared->formats; *each; each++) {
        ckpt_detection rival =
            ckpt_detect_format(job, entry, (const ckpt_format *const[]){*each, NULL},
                               stages & CKPT_STAGE_BIT(CKPT_STAGE_FILE));
        if (rival.score >= CKPT_BID_MAGIC && ckpt_text_is(rival.name, entry->name))
            return rival;
    }
    return own.format ? own : (ckpt_detection){format, CKPT_BID_NAME, entry->name};
}

const ckpt_format *ckpt_include_as(ckpt_job *job, ckpt_entry *entry, const ckpt_format *format)
{
    if (!entry || ckpt_job_member(job, entry) || ckpt_is_marked(entry, CKPT_MARK_EXCLUDED))
        return NULL;
    if (format && ckpt_is_folder(entry) && format->stage != CKPT_STAGE_FOLDER) {
        ckpt_flag_not_a_file(job, entry);
        return NULL;
    }
    ckpt_frame frame;
    ckpt_frame_enter(job, &frame);
    ckpt_detection detection =
        format ? detect_expected(job, entry, format)
               : ckpt_detect_format(job, entry, job->shared->formats, ckpt_stages_for(entry));
    const ckpt_format *described = describe_part(job, entry, detection);
    ckpt_frame_leave(job);
    return described;
}

const ckpt_format *ckpt_include(ckpt_job *job, ckpt_entry *entry)
{
    return ckpt_include_as(job, entry, NULL);
}
