/* Asks the store for its checksums, and decides which extents are spared. */
#include "engine/remote/object.h"
#include "engine/scan/pass.h"
#include "reader/remote.h"
#include "store/remote/remote.h"

static void classify(const ckpt_job *job, const ckpt_member *member, ckpt_stored_object *object)
{
    bool has_payload = false;
    CKPT_EACH (slot, &object->slots) {
        object->has_tensors |= slot->extent.tensor != NULL;
        has_payload |= ckpt_slot_needs_reading(job, slot);
    }
    ckpt_entry *file = object->file = member->entry;
    object->is_read = !ckpt_spares_payload(job, file) ||
                      (!object->has_tensors && file->stat.size <= CKPT_SMALL_FILE);
    bool is_aside = member->role == CKPT_ROLE_LITTER || job->format->stage == CKPT_STAGE_RECORD ||
                    member->declared_proven;
    object->wants_sums = object->is_read
                             ? object->slots.count || !is_aside
                             : has_payload || (job->format->stage != CKPT_STAGE_RECORD &&
                                               member->role == CKPT_ROLE_DATA);
}

static void ask_store(void *context, size_t index)
{
    const ckpt_remote_check *work = context;
    ckpt_stored_object *object = &work->objects.items[index];
    const ckpt_store *store = work->job->survey->tree.store;
    if (!object->wants_sums || !store->sums || !ckpt_run_goes_on(ckpt_run_of(work->job)))
        return;
    char path[PATH_MAX];
    int error = ckpt_entry_store_path(object->file, NULL, path);
    if (!error)
        error = store->sums(store, path, &object->stored);
    ckpt_object pinned;
    if (!error && ckpt_remote_service(store) &&
        ckpt_remote_object(store, path, false, &pinned, NULL) == 0)
        object->proof = pinned.proof;
    if (error) {
        object->stored = (ckpt_sums){0};
        ckpt_job_fail(work->job, object->file, error);
    }
}

/* Another size needs no checksum to tell it, and is left to the record's judge. */
ckpt_agreement ckpt_compare_record(const ckpt_stored_object *object,
                                   const ckpt_expectation *expected, const char **kind)
{
    ckpt_sums recorded = expected->sums ? *expected->sums
                                        : ckpt_sums_make(expected->crc_kind, expected->crc,
                                                         expected->hash_kind, expected->hash);
    if (expected->size != CKPT_UNKNOWN && expected->size != object->file->stat.size)
        return CKPT_SUMS_INCOMPARABLE;
    /* A proof, or a seal that matches the store, has kinds of checksum that the store lacks. */
    const ckpt_sums *known[] = {object->proof.exists ? &object->proof.sums : &object->stored,
                                object->matching_record ? object->matching_record->sums : NULL};
    ckpt_agreement agreement = CKPT_SUMS_INCOMPARABLE;
    for (size_t i = 0; i < CKPT_COUNT(known) && known[i] && agreement == CKPT_SUMS_INCOMPARABLE;
         i++)
        agreement = ckpt_sums_identify(&recorded, known[i], object->embedded_crc.kind, kind);
    return agreement;
}

/* Of the records that match the store, a seal says most. */
static void compare_records(ckpt_stored_object *object)
{
    CKPT_EACH (slot, &object->slots) {
        const ckpt_expectation *expected = slot->expected, *best = object->matching_record;
        const char *kind = NULL;
        ckpt_agreement agreement =
            expected ? ckpt_compare_record(object, expected, &kind) : CKPT_SUMS_INCOMPARABLE;
        if (agreement == CKPT_SUMS_DIFFER) {
            object->differing_record = expected;
        } else if (agreement == CKPT_SUMS_AGREE &&
                   (!best || !best->sums || expected->values == CKPT_WAS_CLEAN)) {
            object->matching_record = expected;
            object->matching_kind = kind;
        }
    }
}

/* Whether these very bytes passed a check when sealed or pushed, with all that this seeks. */
static bool passed_before(const ckpt_job *job, const ckpt_stored_object *object)
{
    const ckpt_expectation *seal = object->matching_record;
    return object->proof.exists || (seal && seal->sums &&
                                    (seal->values == CKPT_WAS_CLEAN || !object->has_tensors ||
                                     ckpt_job_has_flag(job, CKPT_FLAG_NO_VALUES)));
}

/* Whether the scan would learn something of a spared extent that nothing else tells. */
static bool is_unproven(const ckpt_job *job, const ckpt_stored_object *object,
                        const ckpt_slot *slot)
{
    const ckpt_expectation *expected = slot->expected ? slot->expected : ckpt_span_of(slot);
    if (expected)
        return ckpt_compare_record(object, expected, NULL) != CKPT_SUMS_AGREE;
    ckpt_slot rest = {.extent = slot->extent};
    if (object->is_folding && slot->is_folded)
        rest.extent.crc_kind = CKPT_CRC_NONE;
    return !passed_before(job, object) && ckpt_slot_needs_reading(job, &rest);
}

void ckpt_read_object(ckpt_job *job, ckpt_stored_object *object)
{
    bool is_deferred = !ckpt_may_download(job, object->file);
    object->is_read = true;
    CKPT_EACH (slot, &object->slots)
        slot->is_spared = is_deferred && slot->size;
}

/* Returns whether the file can stay unread, but for the extents that this adds to `wanted`. */
static bool spare(ckpt_job *job, ckpt_stored_object *object, ckpt_extents *wanted)
{
    size_t wanted_before = wanted->count;
    CKPT_EACH (slot, &object->slots)
        slot->is_spared = slot->size && !ckpt_slot_is_passive(slot) &&
                          !ckpt_proof_excepts(&object->proof, job, slot);
    if (!object->proof.exists)
        ckpt_fold_plan(job, object, wanted);
    /* A CRC within the file would lie among the bytes that none covers. */
    if (object->uncovered && object->file->expected)
        CKPT_EACH (slot, &object->slots)
            ckpt_embedded_crc_learn(&object->embedded_crc, job, slot);
    compare_records(object);
    CKPT_EACH (slot, &object->slots)
        if (slot->is_spared && is_unproven(job, object, slot)) {
            wanted->count = wanted_before;
            object->is_folding = false;
            object->matching_record = NULL;
            return false;
        }
    return true;
}

/* What a record disputes is judged as on disk, where no proof covers it. */
static bool is_proof_enough(ckpt_job *job, const ckpt_stored_object *object)
{
    if (!ckpt_proof_covers(&object->proof, job, object->slots.items, object->slots.count))
        return false;
    CKPT_EACH (slot, &object->slots)
        if (slot->expected && ckpt_compare_record(object, slot->expected, NULL) != CKPT_SUMS_AGREE)
            return false;
    return true;
}

static void plan_object(ckpt_job *job, ckpt_stored_object *object, ckpt_extents *wanted)
{
    if (!is_proof_enough(job, object))
        object->proof = (ckpt_proof){0};
    bool has_sums = ckpt_sums_name(&object->stored) != NULL;
    if (object->is_read ? has_sums || object->slots.count : !spare(job, object, wanted))
        ckpt_read_object(job, object);
    if (has_sums)
        (void)CKPT_PUSH(&job->lasting, wanted, ckpt_served_extent(object));
}

ckpt_scanner *ckpt_remote_check_plan(ckpt_job *job)
{
    if (!job->survey->tree.store->is_remote || ckpt_interrupted(job))
        return NULL;
    ckpt_remote_check *work = CKPT_NEW(&job->lasting, ckpt_remote_check);
    ckpt_stored_object *objects =
        ckpt_arena_array(&job->lasting, job->members.count + 1, sizeof *objects);
    if (!work || !objects)
        return NULL;
    *work = (ckpt_remote_check){ckpt_remote_check_scanner, job, {objects, job->members.count}};
    if (ckpt_settings_of(job)->quick)
        return &work->scanner;
    ckpt_sort_slots(job);
    ckpt_remote_check_group_slots(work);
    for (size_t i = 0; i < job->members.count; i++)
        if (ckpt_is_file(job->members.items[i].entry))
            classify(job, &job->members.items[i], &objects[i]);
    job->is_scanning = true;
    ckpt_job_loop(job, work->objects.count, ask_store, work);
    job->is_scanning = false;
    ckpt_extents wanted = {0};
    CKPT_EACH (object, &work->objects)
        if (object->file)
            plan_object(job, object, &wanted);
    CKPT_EACH (extent, &wanted)
        ckpt_add_extent(job, extent);
    CKPT_EACH (slot, &job->slots)
        slot->is_spared |=
            ckpt_slot_is_served(slot) &&
            (!objects[slot->member].is_read || job->members.items[slot->member].is_deferred);
    return &work->scanner;
}
