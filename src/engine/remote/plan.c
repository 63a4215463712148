/* Asks the store for its checksums, and decides which extents are spared. */
#include "engine/remote/object.h"
#include "reader/remote.h"

static void classify(const ckpt_job *job, const ckpt_member *member, ckpt_stored_object *object)
{
    bool has_tensors = false, has_checksums = false;
    CKPT_EACH (slot, &object->slots) {
        const ckpt_extent *extent = &slot->extent;
        has_tensors |= extent->tensor != NULL;
        has_checksums |= extent->crc_kind || extent->hash_kind ||
                         (extent->consumer && extent->consumer->crc_kind);
    }
    ckpt_entry *file = object->file = member->entry;
    object->is_read =
        !ckpt_spares_payload(job, file) || (!has_tensors && file->stat.size <= CKPT_SMALL_FILE);
    bool is_aside = member->role == CKPT_ROLE_LITTER || job->format->stage == CKPT_STAGE_RECORD ||
                    member->declared_proven;
    object->wants_sums = object->is_read ? object->slots.count || !is_aside : has_checksums;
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
    if (error) {
        object->stored = (ckpt_sums){0};
        ckpt_job_fail(work->job, object->file, error);
    }
}

static void plan_object(ckpt_job *job, ckpt_stored_object *object, ckpt_extents *wanted)
{
    CKPT_EACH (slot, &object->slots)
        slot->is_spared = !object->is_read && slot->size && !ckpt_slot_is_passive(slot);
    if (!ckpt_sums_name(&object->stored))
        return;
    if (!object->is_read)
        ckpt_fold_plan(job, object, wanted);
    /* A CRC within the file would lie among the bytes that none covers. */
    if (object->uncovered && object->file->expected)
        CKPT_EACH (slot, &object->slots)
            ckpt_embedded_crc_learn(&object->embedded_crc, job, slot);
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
        slot->is_spared |= ckpt_slot_is_served(slot) && !objects[slot->member].is_read;
    return &work->scanner;
}
