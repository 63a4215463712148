/* Looks at what failed and names the cause, once for all formats. */
#include "engine/diagnosis/causes.h"
#include "reader/mount.h"

/* Reports show only the first few findings of a kind, so only those are worth more reading. */
enum { MOST_FILES = 12, MOST_FINDINGS = 12 };

static bool is_symptom_of_placeholder(const ckpt_finding *finding, const void *context)
{
    const ckpt_map *placeholders = context;
    return finding->code != CKPT_PLACEHOLDER && finding->severity != CKPT_TROUBLE &&
           ckpt_map_get_number(placeholders, (uintptr_t)finding->entry);
}

/* A placeholder explains everything else that was said of its file. */
static void unmask_placeholders(ckpt_job *job)
{
    ckpt_map seen = {0};
    ckpt_map placeholders = {0};
    CKPT_EACH (finding, &job->findings) {
        if ((*finding)->code != CKPT_PLACEHOLDER)
            continue;
        ckpt_map_put_number(&job->lasting, &seen, (uintptr_t)(*finding)->entry, NULL);
        ckpt_map_put_number(&job->lasting, &placeholders, (uintptr_t)(*finding)->entry, NULL);
    }
    for (size_t i = 0, count = job->findings.count; i < count; i++) {
        const ckpt_finding *finding = job->findings.items[i];
        bool is_new = false;
        if (finding->severity == CKPT_ERROR && ckpt_is_file(finding->entry))
            ckpt_map_put_number(&job->lasting, &seen, (uintptr_t)finding->entry, &is_new);
        ckpt_frame frame;
        ckpt_frame_enter(job, &frame);
        if (is_new && ckpt_reject_placeholder(job, finding->entry))
            ckpt_map_put_number(&job->lasting, &placeholders, (uintptr_t)finding->entry, NULL);
        ckpt_frame_leave(job);
    }
    ckpt_job_drop_findings(job, is_symptom_of_placeholder, &placeholders);
}

/* A member that was checked as its archive went by could only be read by unpacking it again. */
static bool was_checked_in_passing(ckpt_entry *entry)
{
    return ckpt_member_note(ckpt_stored_file(entry)) != NULL;
}

static bool wants_cause(const ckpt_finding *finding)
{
    ckpt_code code = finding->code;
    bool is_fault = finding->severity == CKPT_ERROR &&
                    (code == CKPT_TRUNCATED || code == CKPT_CHECKSUM || code == CKPT_MALFORMED);
    return (is_fault || code == CKPT_TRAILING) && !finding->cause && !finding->absent &&
           ckpt_is_file(finding->entry) && !was_checked_in_passing(finding->entry);
}

static bool wants_cause_in(const ckpt_finding *finding, const ckpt_entry *file)
{
    return wants_cause(finding) && ckpt_stored_file(finding->entry) == file;
}

static void attribute(ckpt_job *job, ckpt_finding *finding, ckpt_explanation found)
{
    if (!found.cause)
        return;
    finding->cause = found.cause;
    finding->message = ckpt_arena_printf(&job->lasting, "%s; %s", finding->message, found.clause);
    if (found.next && !finding->has_own_next) {
        finding->next = found.next;
        finding->has_own_next = true;
    }
}

static void attribute_all(ckpt_job *job, const ckpt_entry *file, ckpt_code code,
                          ckpt_explanation found)
{
    CKPT_EACH (finding, &job->findings)
        if (wants_cause_in(*finding, file) && (*finding)->code == code)
            attribute(job, *finding, found);
}

/* A plain cut: a known amount is missing after the end. */
static bool is_plain_cut(const ckpt_finding *finding)
{
    return finding->code == CKPT_TRUNCATED &&
           (finding->slot ||
            (finding->length != CKPT_UNKNOWN && finding->offset == finding->entry->stat.size));
}

static ckpt_explanation whole_file_cause(ckpt_job *job, ckpt_entry *file)
{
    uint64_t surplus = CKPT_UNKNOWN;
    bool may_be_long = false;
    CKPT_EACH (each, &job->findings) {
        const ckpt_finding *finding = *each;
        if (!wants_cause_in(finding, file) || is_plain_cut(finding) || finding->crc_kind)
            continue;
        may_be_long = true;
        if (finding->offset < file->stat.size && finding->offset > 0)
            surplus = file->stat.size - finding->offset;
    }
    ckpt_explanation found = ckpt_cause_conversion(job, file);
    return found.cause || !may_be_long ? found : ckpt_cause_doubling(job, file, surplus);
}

static ckpt_explanation other_save(const ckpt_job *job, const ckpt_entry *file)
{
    enum { LEAST_FAILURES = 3 };
    struct tally {
        uint64_t count, size;
    } failed = {0}, passed = {0};
    CKPT_EACH (slot, &job->slots) {
        if (!slot->extent.tensor || !slot->extent.crc_kind || !slot->size ||
            ckpt_slot_file(job, slot) != file)
            continue;
        struct tally *tally = slot->state == CKPT_SLOT_DAMAGED ? &failed : &passed;
        tally->count++;
        tally->size += slot->size;
    }
    /* Counters, untouched biases and the object graph are small, and the same in both saves. */
    if (failed.count < LEAST_FAILURES || failed.count < passed.count ||
        failed.size / 4 < passed.size)
        return (ckpt_explanation){0};
    return (ckpt_explanation){
        CKPT_CAUSE_OTHER_SAVE,
        "nearly every CRC in the file fails, so its data is from another save"};
}

static ckpt_explanation full_disk(ckpt_job *job, const ckpt_entry *file)
{
    const ckpt_store *store = file->tree->store;
    char path[PATH_MAX];
    uint64_t available = 0;
    uint64_t total = 0;
    if (!store->space || ckpt_entry_store_path(file, NULL, path) != 0 ||
        store->space(store, path, &available, &total) != 0 || total == 0 ||
        available > ckpt_min(total / 50, 16 * CKPT_GIB))
        return (ckpt_explanation){0};
    return (ckpt_explanation){
        CKPT_CAUSE_DISK_FULL,
        ckpt_arena_printf(&job->lasting, "the disk is nearly full (%s of %s free)",
                          ckpt_size_text(available).text, ckpt_size_text(total).text)};
}

static void diagnose_file(ckpt_job *job, ckpt_entry *file, size_t *budget)
{
    ckpt_explanation whole = whole_file_cause(job, file);
    bool explained = false;
    for (size_t i = 0; i < job->findings.count; i++) {
        ckpt_finding *finding = job->findings.items[i];
        if (!wants_cause_in(finding, file))
            continue;
        attribute(job, finding, whole);
        if (finding->cause || is_plain_cut(finding) || finding->code == CKPT_TRAILING || !*budget)
            continue;
        --*budget;
        attribute(job, finding, ckpt_cause_in_bytes(job, finding));
        explained |= ckpt_causes[finding->cause].explains_many_sums;
    }
    if (!explained)
        attribute_all(job, file, CKPT_CHECKSUM, other_save(job, file));
    attribute_all(job, file, CKPT_TRUNCATED, full_disk(job, file));
}

void ckpt_diagnose(ckpt_job *job)
{
    if (job->findings.count == 0 || ckpt_interrupted(job))
        return;
    unmask_placeholders(job);
    ckpt_map files = {0};
    size_t budget = MOST_FINDINGS;
    for (size_t i = 0; i < job->findings.count && files.count < MOST_FILES; i++) {
        ckpt_entry *file = ckpt_stored_file(job->findings.items[i]->entry);
        bool is_new = false;
        if (wants_cause(job->findings.items[i]))
            ckpt_map_put_number(&job->lasting, &files, (uintptr_t)file, &is_new);
        ckpt_frame frame;
        ckpt_frame_enter(job, &frame);
        if (is_new)
            diagnose_file(job, file, &budget);
        ckpt_frame_leave(job);
    }
}
