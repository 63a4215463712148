/* Compares the checksums, follows up what differs, and settles what is proven. */
#include "engine/remote/object.h"
#include "engine/scan/plan.h"

void ckpt_in_place_deal_slots(ckpt_in_place *work)
{
    CKPT_EACH (upload, &work->uploads)
        upload->slots.count = 0;
    CKPT_EACH (slot, &work->job->slots) {
        ckpt_upload *upload = &work->uploads.items[slot->member];
        if (upload->slots.count++ == 0)
            upload->slots.items = slot;
    }
}

static ckpt_sums recorded_by(const ckpt_expectation *expected)
{
    if (expected->sums)
        return *expected->sums;
    ckpt_sums sums = {.has_crc32 = expected->crc_kind == CKPT_CRC32,
                      .has_crc32c = expected->crc_kind == CKPT_CRC32C,
                      .crc32 = expected->crc,
                      .crc32c = expected->crc};
    if (expected->hash_kind && ckpt_hash_size(expected->hash_kind) <= sizeof sums.hash) {
        sums.hash_kind = expected->hash_kind;
        memcpy(sums.hash, expected->hash, ckpt_hash_size(expected->hash_kind));
    }
    return sums;
}

/* Another size needs no checksum to tell it, and is left to the record's judge. */
static ckpt_agreement compare_record(const ckpt_upload *upload, const ckpt_expectation *expected,
                                     const char **kind)
{
    ckpt_sums recorded = recorded_by(expected);
    if (expected->size != CKPT_UNKNOWN && expected->size != upload->file->stat.size)
        return CKPT_SUMS_INCOMPARABLE;
    return ckpt_sums_identify(&recorded, &upload->stored, upload->embedded_crc.kind, kind);
}

static void compare_records(ckpt_upload *upload)
{
    CKPT_EACH (slot, &upload->slots) {
        const char *kind = NULL;
        if (!slot->expected || !slot->is_spared)
            continue;
        ckpt_agreement agreement = compare_record(upload, slot->expected, &kind);
        if (agreement == CKPT_SUMS_DIFFER) {
            upload->dissenter = slot->expected;
        } else if (agreement == CKPT_SUMS_INCOMPARABLE) {
            upload->uncompared = slot->expected;
        } else if (!upload->voucher || slot->expected->values > upload->voucher->values) {
            upload->voucher = slot->expected;
            upload->voucher_kind = kind;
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

static void credit(ckpt_upload *upload)
{
    CKPT_EACH (slot, &upload->slots) {
        const ckpt_expectation *expected = slot->expected ? slot->expected : ckpt_span_of(slot);
        bool agrees = expected ? compare_record(upload, expected, NULL) == CKPT_SUMS_AGREE
                               : slot->is_folded && upload->fold == CKPT_SUMS_AGREE;
        if (slot->is_spared && agrees)
            take_as_read(slot);
    }
}

/* Returns whether the file must be read after all. */
static bool compare_unread(ckpt_upload *upload)
{
    upload->fold = ckpt_fold_compare(upload);
    compare_records(upload);
    upload->is_read = upload->fold == CKPT_SUMS_DIFFER || upload->dissenter;
    if (!upload->is_read)
        credit(upload);
    CKPT_EACH (slot, &upload->slots)
        slot->is_spared &= !upload->is_read;
    return upload->is_read;
}

/* Whether some of the artifact's own extents in the file were neither read nor proven. */
static bool has_unseen(const ckpt_upload *upload)
{
    CKPT_EACH (slot, &upload->slots)
        if (slot->is_spared && slot->state == CKPT_SLOT_WAITING && ckpt_slot_is_own(slot) &&
            !slot->is_covered)
            return true;
    return false;
}

static void scan(ckpt_scanner *scanner, ckpt_job *job, ckpt_zero_runs *zeros)
{
    ckpt_in_place *work = (ckpt_in_place *)scanner;
    ckpt_in_place_deal_slots(work);
    ckpt_scan(job, zeros, NULL, NULL);
    bool has_mismatch = false;
    CKPT_EACH (upload, &work->uploads)
        if (upload->file && !upload->is_read && !ckpt_interrupted(job))
            has_mismatch |= compare_unread(upload);
    if (has_mismatch && ckpt_run_goes_on(ckpt_run_of(job)))
        ckpt_scan(job, zeros, NULL, NULL);
    ckpt_in_place_settle(scanner);
}

void ckpt_in_place_settle(ckpt_scanner *scanner)
{
    if (scanner->scan != scan)
        return;
    ckpt_in_place *work = (ckpt_in_place *)scanner;
    ckpt_job *job = work->job;
    ckpt_in_place_deal_slots(work);
    for (size_t i = 0; i < work->uploads.count && !ckpt_interrupted(job); i++) {
        ckpt_upload *upload = &work->uploads.items[i];
        upload->served = ckpt_served_compare(upload);
        /* What a reader declares proven, it counts on the scan to have seen the rest of. */
        if (has_unseen(upload))
            job->members.items[i].declared_proven = false;
        if (upload->served == CKPT_SUMS_AGREE && upload->stored.is_identity)
            ckpt_declare_proven(job, upload->file);
    }
}

/* The judge of a record knows which changes are harmless, but only of a file that was read. */
static void flag_unexplained(ckpt_job *job, const ckpt_upload *upload, ckpt_role role)
{
    ckpt_place place = ckpt_over(upload->file, 0, upload->file->stat.size);
    bool is_unread = upload->is_read && upload->served == CKPT_SUMS_INCOMPARABLE;
    if (ckpt_error_count(job, upload->file))
        return;
    if (upload->served == CKPT_SUMS_DIFFER)
        ckpt_flag_served(job, place, ckpt_sums_name(&upload->stored));
    else if (is_unread && upload->fold == CKPT_SUMS_DIFFER)
        ckpt_flag(job, CKPT_CHECKSUM, place,
                  "its own checksums do not add up to the store's %s; it could not be read to "
                  "find out where",
                  ckpt_crc_name(upload->own_kind));
    else if (is_unread && upload->dissenter && upload->fold != CKPT_SUMS_AGREE &&
             role == CKPT_ROLE_DATA)
        ckpt_flag(job, CKPT_CHECKSUM, place,
                  "the store's checksum of it is not the one in the %s; it could not be read to "
                  "find out where",
                  upload->dissenter->record->format->title);
}

/* A record that could not be compared takes nothing from what the file's own CRCs prove. */
static void settle_coverage(const ckpt_upload *upload, ckpt_member *member)
{
    bool is_proven = upload->fold == CKPT_SUMS_AGREE && !member->declared_unproven;
    CKPT_EACH (slot, &upload->slots)
        is_proven &= slot->is_covered || !ckpt_slot_is_own(slot);
    member->is_covered = (member->is_covered || is_proven) && !has_unseen(upload);
}

/* Flags a mismatch that no finding explains, and gives the verdict's reason. */
static void judge(ckpt_scanner *scanner, ckpt_job *job)
{
    ckpt_in_place *work = (ckpt_in_place *)scanner;
    for (size_t i = 0; i < work->uploads.count && !ckpt_interrupted(job); i++) {
        const ckpt_upload *upload = &work->uploads.items[i];
        if (!upload->file)
            continue;
        flag_unexplained(job, upload, job->members.items[i].role);
        settle_coverage(upload, &job->members.items[i]);
        if (!upload->is_read && upload->voucher && upload->voucher->values == CKPT_HAD_NAN &&
            !ckpt_job_has_flag(job, CKPT_FLAG_NO_VALUES))
            ckpt_advise(job,
                        ckpt_flag(job, CKPT_NAN, ckpt_in(upload->file),
                                  "its %s records that some of its values are NaN",
                                  upload->voucher->record->format->title),
                        "--deep names the tensors");
    }
    if (!ckpt_interrupted(job))
        ckpt_in_place_explain(work);
}

static void annotate(ckpt_scanner *scanner, ckpt_arena *arena, ckpt_artifact *artifact)
{
    const ckpt_in_place *work = (ckpt_in_place *)scanner;
    artifact->reason = ckpt_arena_string(arena, work->reason);
    artifact->values = work->values;
}

const ckpt_scanner ckpt_in_place_scanner = {scan, judge, annotate};
