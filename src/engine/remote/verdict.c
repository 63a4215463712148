/* Compares the checksums, follows up what differs, and settles what is proven. */
#include "engine/remote/object.h"
#include "engine/scan/plan.h"
#include "reader/remote.h"

void ckpt_remote_check_group_slots(ckpt_remote_check *work)
{
    CKPT_EACH (object, &work->objects)
        object->slots.count = 0;
    CKPT_EACH (slot, &work->job->slots) {
        ckpt_stored_object *object = &work->objects.items[slot->member];
        if (object->slots.count++ == 0)
            object->slots.items = slot;
    }
}

/* Leaves the slot as a scan of the right bytes would have. */
static void take_as_read(ckpt_slot *slot)
{
    slot->state = CKPT_SLOT_READ;
    slot->crc = slot->extent.crc;
    if (slot->extent.hash_kind)
        memcpy(slot->hash, slot->extent.hash, ckpt_hash_size(slot->extent.hash_kind));
}

static void credit(ckpt_stored_object *object)
{
    CKPT_EACH (slot, &object->slots) {
        const ckpt_expectation *expected = slot->expected ? slot->expected : ckpt_span_of(slot);
        bool agrees =
            expected ? ckpt_compare_record(object, expected, NULL) == CKPT_SUMS_AGREE
                     : object->proof.exists || (slot->is_folded && object->fold == CKPT_SUMS_AGREE);
        if (slot->is_spared && agrees && !ckpt_slot_is_passive(slot))
            take_as_read(slot);
    }
}

/* Returns whether the file must be read after all. */
static bool compare_unread(ckpt_job *job, ckpt_stored_object *object)
{
    object->fold = ckpt_fold_compare(object);
    if (object->fold == CKPT_SUMS_DIFFER)
        ckpt_read_object(job, object);
    else
        credit(object);
    return object->is_read;
}

/* Whether some of the artifact's own extents in the file were neither read nor proven. */
static bool has_unseen(const ckpt_stored_object *object)
{
    CKPT_EACH (slot, &object->slots)
        if (slot->is_spared && slot->state == CKPT_SLOT_WAITING && ckpt_slot_is_own(slot) &&
            !slot->is_covered)
            return true;
    return false;
}

static void scan(ckpt_scanner *scanner, ckpt_job *job, ckpt_zero_runs *zeros)
{
    ckpt_remote_check *work = (ckpt_remote_check *)scanner;
    ckpt_remote_check_group_slots(work);
    ckpt_scan(job, zeros, NULL, NULL);
    bool has_mismatch = false;
    CKPT_EACH (object, &work->objects)
        if (object->file && !object->is_read && !ckpt_interrupted(job))
            has_mismatch |= compare_unread(job, object);
    if (has_mismatch && ckpt_run_goes_on(ckpt_run_of(job)))
        ckpt_scan(job, zeros, NULL, NULL);
    ckpt_remote_check_settle(scanner);
}

void ckpt_remote_check_settle(ckpt_scanner *scanner)
{
    if (scanner->scan != scan)
        return;
    ckpt_remote_check *work = (ckpt_remote_check *)scanner;
    ckpt_job *job = work->job;
    ckpt_remote_check_group_slots(work);
    for (size_t i = 0; i < work->objects.count && !ckpt_interrupted(job); i++) {
        ckpt_stored_object *object = &work->objects.items[i];
        object->served = ckpt_served_compare(object);
        /* What a reader declares proven, it counts on the scan to have seen the rest of. */
        if (has_unseen(object))
            job->members.items[i].declared_proven = false;
        bool is_as_served = object->served == CKPT_SUMS_AGREE;
        bool is_as_pushed = object->proof.exists && (is_as_served || !object->is_read);
        if (is_as_pushed || (is_as_served && object->stored.is_identity))
            ckpt_declare_proven(job, object->file);
    }
}

/* The judge of a record knows which changes are harmless, but only of a file that was read. */
static void flag_unexplained(ckpt_job *job, const ckpt_stored_object *object, ckpt_role role)
{
    ckpt_place place = ckpt_over(object->file, 0, object->file->stat.size);
    bool is_unread = object->is_read && object->served == CKPT_SUMS_INCOMPARABLE;
    if (ckpt_error_count(job, object->file))
        return;
    if (object->served == CKPT_SUMS_DIFFER)
        ckpt_flag_served(job, place, ckpt_sums_name(&object->stored));
    else if (is_unread && object->fold == CKPT_SUMS_DIFFER)
        ckpt_flag(job, CKPT_CHECKSUM, place,
                  "its own checksums do not add up to the store's %s; it could not be read to "
                  "find out where",
                  ckpt_crc_name(object->own_kind));
    else if (is_unread && object->differing_record && object->fold != CKPT_SUMS_AGREE &&
             role == CKPT_ROLE_DATA)
        ckpt_flag(job, CKPT_CHECKSUM, place,
                  "the store's checksum of it is not the one in the %s; it could not be read to "
                  "find out where",
                  object->differing_record->record->format->title);
}

/* A record that could not be compared takes nothing from what the file's own CRCs prove. */
static void settle_coverage(const ckpt_stored_object *object, ckpt_member *member)
{
    bool is_proven = object->fold == CKPT_SUMS_AGREE && !member->declared_unproven;
    CKPT_EACH (slot, &object->slots)
        is_proven &= slot->is_covered || !ckpt_slot_is_own(slot);
    member->is_covered = (member->is_covered || is_proven) && !has_unseen(object);
}

static void flag_deferred(ckpt_job *job)
{
    uint64_t size = 0;
    CKPT_EACH (member, &job->members)
        size += member->is_deferred ? member->entry->stat.size : 0;
    if (size)
        ckpt_advise(job,
                    ckpt_flag(job, CKPT_LIMIT, ckpt_in(job->subject.entry),
                              "%s of it must be read, and the check would download more than %s",
                              ckpt_size_text(size).text, ckpt_size_text(CKPT_DOWNLOAD_LIMIT).text),
                    "add --deep to read it all, or --no-values or --quick to do without");
}

/* Flags a mismatch that no finding explains, and gives the verdict's reason. */
static void judge(ckpt_scanner *scanner, ckpt_job *job)
{
    ckpt_remote_check *work = (ckpt_remote_check *)scanner;
    for (size_t i = 0; i < work->objects.count && !ckpt_interrupted(job); i++) {
        const ckpt_stored_object *object = &work->objects.items[i];
        if (!object->file)
            continue;
        flag_unexplained(job, object, job->members.items[i].role);
        settle_coverage(object, &job->members.items[i]);
    }
    if (ckpt_interrupted(job))
        return;
    ckpt_remote_check_explain(work);
    if (!ckpt_settings_of(job)->quick)
        flag_deferred(job);
}

static void annotate(ckpt_scanner *scanner, ckpt_arena *arena, ckpt_artifact *artifact)
{
    const ckpt_remote_check *work = (ckpt_remote_check *)scanner;
    artifact->reason = ckpt_arena_string(arena, work->reason);
    artifact->values = work->values;
}

const ckpt_scanner ckpt_remote_check_scanner = {scan, judge, annotate};
