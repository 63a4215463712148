/* Compares the checksums, follows up what differs, and settles what is proven. */
#include "engine/remote/object.h"
#include "engine/scan/plan.h"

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

/* Another size needs no checksum to tell it, and is left to the record's judge. */
static ckpt_agreement compare_record(const ckpt_stored_object *object,
                                     const ckpt_expectation *expected, const char **kind)
{
    ckpt_sums recorded = expected->sums ? *expected->sums
                                        : ckpt_sums_make(expected->crc_kind, expected->crc,
                                                         expected->hash_kind, expected->hash);
    if (expected->size != CKPT_UNKNOWN && expected->size != object->file->stat.size)
        return CKPT_SUMS_INCOMPARABLE;
    return ckpt_sums_identify(&recorded, &object->stored, object->embedded_crc.kind, kind);
}

static void compare_records(ckpt_stored_object *object)
{
    CKPT_EACH (slot, &object->slots) {
        const char *kind = NULL;
        if (!slot->expected || !slot->is_spared)
            continue;
        ckpt_agreement agreement = compare_record(object, slot->expected, &kind);
        if (agreement == CKPT_SUMS_DIFFER) {
            object->differing_record = slot->expected;
        } else if (agreement == CKPT_SUMS_INCOMPARABLE) {
            object->uncompared = slot->expected;
        } else if (!object->matching_record ||
                   slot->expected->values > object->matching_record->values) {
            object->matching_record = slot->expected;
            object->matching_kind = kind;
        }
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
        bool agrees = expected ? compare_record(object, expected, NULL) == CKPT_SUMS_AGREE
                               : slot->is_folded && object->fold == CKPT_SUMS_AGREE;
        if (slot->is_spared && agrees)
            take_as_read(slot);
    }
}

/* Returns whether the file must be read after all. */
static bool compare_unread(ckpt_stored_object *object)
{
    object->fold = ckpt_fold_compare(object);
    compare_records(object);
    object->is_read = object->fold == CKPT_SUMS_DIFFER || object->differing_record;
    if (!object->is_read)
        credit(object);
    CKPT_EACH (slot, &object->slots)
        slot->is_spared &= !object->is_read;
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
            has_mismatch |= compare_unread(object);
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
        if (object->served == CKPT_SUMS_AGREE && object->stored.is_identity)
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
        if (!object->is_read && object->matching_record &&
            object->matching_record->values == CKPT_HAD_NAN &&
            !ckpt_job_has_flag(job, CKPT_FLAG_NO_VALUES))
            ckpt_advise(job,
                        ckpt_flag(job, CKPT_NAN, ckpt_in(object->file),
                                  "its %s records that some of its values are NaN",
                                  object->matching_record->record->format->title),
                        "--deep names the tensors");
    }
    if (!ckpt_interrupted(job))
        ckpt_remote_check_explain(work);
}

static void annotate(ckpt_scanner *scanner, ckpt_arena *arena, ckpt_artifact *artifact)
{
    const ckpt_remote_check *work = (ckpt_remote_check *)scanner;
    artifact->reason = ckpt_arena_string(arena, work->reason);
    artifact->values = work->values;
}

const ckpt_scanner ckpt_remote_check_scanner = {scan, judge, annotate};
