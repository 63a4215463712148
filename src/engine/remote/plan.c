/* Asks the store for its checksums, and decides which extents are spared. */
#include "engine/remote/object.h"
#include "reader/remote.h"

static void classify(const ckpt_job *job, const ckpt_member *member, ckpt_upload *upload)
{
    bool has_tensors = false, has_checksums = false;
    CKPT_EACH (slot, &upload->slots) {
        const ckpt_extent *extent = &slot->extent;
        has_tensors |= extent->tensor != NULL;
        has_checksums |= extent->crc_kind || extent->hash_kind ||
                         (extent->consumer && extent->consumer->crc_kind);
    }
    ckpt_entry *file = upload->file = member->entry;
    upload->is_read =
        !ckpt_spares_payload(job, file) || (!has_tensors && file->stat.size <= CKPT_SMALL_FILE);
    bool is_aside = member->role == CKPT_ROLE_LITTER || job->format->stage == CKPT_STAGE_RECORD ||
                    member->declared_proven;
    upload->wants_sums = upload->is_read ? upload->slots.count || !is_aside : has_checksums;
}

static void ask_store(void *context, size_t index)
{
    const ckpt_in_place *work = context;
    ckpt_upload *upload = &work->uploads.items[index];
    const ckpt_store *store = work->job->survey->tree.store;
    if (!upload->wants_sums || !store->sums || !ckpt_run_goes_on(ckpt_run_of(work->job)))
        return;
    char path[PATH_MAX];
    int error = ckpt_entry_store_path(upload->file, NULL, path);
    if (!error)
        error = store->sums(store, path, &upload->stored);
    if (error) {
        upload->stored = (ckpt_sums){0};
        ckpt_job_fail(work->job, upload->file, error);
    }
}

static void plan_upload(ckpt_job *job, ckpt_upload *upload, ckpt_extents *wanted)
{
    CKPT_EACH (slot, &upload->slots)
        slot->is_spared = !upload->is_read && slot->size && !ckpt_slot_is_onlooker(slot);
    if (!ckpt_sums_name(&upload->stored))
        return;
    if (!upload->is_read)
        ckpt_fold_plan(job, upload, wanted);
    /* A CRC within the file would lie among the bytes that none covers. */
    if (upload->uncovered && upload->file->expected)
        CKPT_EACH (slot, &upload->slots)
            ckpt_embedded_crc_learn(&upload->embedded_crc, job, slot);
    (void)CKPT_PUSH(&job->lasting, wanted, ckpt_served_extent(upload));
}

ckpt_scanner *ckpt_in_place_plan(ckpt_job *job)
{
    if (!job->survey->tree.store->is_remote || ckpt_interrupted(job))
        return NULL;
    ckpt_in_place *work = CKPT_NEW(&job->lasting, ckpt_in_place);
    ckpt_upload *uploads = ckpt_arena_array(&job->lasting, job->members.count + 1, sizeof *uploads);
    if (!work || !uploads)
        return NULL;
    *work = (ckpt_in_place){ckpt_in_place_scanner, job, {uploads, job->members.count}};
    if (ckpt_settings_of(job)->quick)
        return &work->scanner;
    ckpt_sort_slots(job);
    ckpt_in_place_deal_slots(work);
    for (size_t i = 0; i < job->members.count; i++)
        if (ckpt_is_file(job->members.items[i].entry))
            classify(job, &job->members.items[i], &uploads[i]);
    job->is_scanning = true;
    ckpt_job_loop(job, work->uploads.count, ask_store, work);
    job->is_scanning = false;
    ckpt_extents wanted = {0};
    CKPT_EACH (upload, &work->uploads)
        if (upload->file)
            plan_upload(job, upload, &wanted);
    CKPT_EACH (extent, &wanted)
        ckpt_add_extent(job, extent);
    CKPT_EACH (slot, &job->slots)
        slot->is_spared |= ckpt_slot_is_served(slot) && !uploads[slot->member].is_read;
    return &work->scanner;
}
