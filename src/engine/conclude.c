#include "engine/manifest/manifest.h"
#include "engine/remote/check.h"
#include "engine/salvage.h"
#include "engine/scan/plan.h"
#include "reader/remote.h"

bool ckpt_filter_selects(const ckpt_job *job, const ckpt_entry *file)
{
    const ckpt_scan_filter *filter = &ckpt_run_of(job)->request->filter;
    char source[PATH_MAX];
    return filter->selects && !ckpt_is_folder(file) &&
           ckpt_entry_store_path(file, NULL, source) == 0 &&
           filter->selects(filter->context, source);
}

static void apply_filter(ckpt_job *job)
{
    const ckpt_scan_filter *filter = &ckpt_run_of(job)->request->filter;
    if (!filter->selects || job->survey->depth)
        return;
    bool *is_selected = ckpt_arena_array(&job->lasting, job->members.count + 1, sizeof(bool));
    if (!is_selected)
        return;
    for (size_t i = 0; i < job->members.count; i++) {
        const ckpt_member *member = &job->members.items[i];
        is_selected[i] = ckpt_filter_selects(job, member->entry);
        if (is_selected[i] && job->format->stage != CKPT_STAGE_RECORD &&
            (filter->takes_artifacts || member->role != CKPT_ROLE_DATA))
            return;
    }
    size_t kept = 0;
    CKPT_EACH (slot, &job->slots)
        if (is_selected[slot->member] || slot->state == CKPT_SLOT_DAMAGED)
            job->slots.items[kept++] = *slot;
    job->slots.count = kept;
}

void ckpt_prepare(ckpt_job *job)
{
    const ckpt_format *auditor = ckpt_run_of(job)->auditor;
    if (auditor)
        auditor->audit(job);
    ckpt_box_rows(job);
    ckpt_manifest_prepare(job);
    apply_filter(job);
}

static void scan_all(ckpt_scanner *self, ckpt_job *job, ckpt_zero_runs *zeros)
{
    (void)self;
    ckpt_scan(job, zeros, NULL, NULL);
}

/* A request for a whole object brings its checksum too, which spares asking for that. */
static void prefetch_small_files(ckpt_job *job)
{
    ckpt_map seen = {0};
    ckpt_entries files = {0};
    CKPT_EACH (slot, &job->slots) {
        ckpt_entry *file = ckpt_slot_file(job, slot);
        bool is_new = false;
        if (file->stat.size <= CKPT_SMALL_FILE && ckpt_slot_needs_reading(job, slot))
            ckpt_map_put_number(&job->lasting, &seen, slot->member, &is_new);
        if (is_new)
            (void)CKPT_PUSH(&job->lasting, &files, file);
    }
    ckpt_prefetch_whole_files(job, files.items, files.count);
}

ckpt_scanner *ckpt_scanner_for(ckpt_job *job)
{
    static const ckpt_scanner full = {scan_all};
    if (job->survey->tree.store->is_at_hand && !ckpt_interrupted(job))
        prefetch_small_files(job);
    ckpt_scanner *remote = ckpt_remote_check_plan(job);
    return remote ? remote : (ckpt_scanner *)&full;
}

void ckpt_conclude_with(ckpt_job *job, ckpt_scanner *scanner)
{
    ckpt_zero_runs zeros = {0};
    ckpt_flag_lost_extents(job);
    if (!ckpt_interrupted(job) && !ckpt_settings_of(job)->quick)
        scanner->scan(scanner, job, &zeros);
    if (ckpt_run_of(job)->error)
        return;
    ckpt_compare_checksums(job);
    ckpt_judge_expectations(job);
    if (scanner->judge)
        scanner->judge(scanner, job);
    ckpt_flag_values(job);
    ckpt_flag_zeros(job, &zeros);
    ckpt_look_again(job);
    ckpt_diagnose(job);
    ckpt_manifest_conclude(job);
    ckpt_manifest_note_outcome(job);
    ckpt_salvage_artifact(job);
    ckpt_publish(job, scanner);
    ckpt_job_close_files(job);
}

void ckpt_conclude(ckpt_job *job)
{
    ckpt_prepare(job);
    ckpt_conclude_with(job, ckpt_scanner_for(job));
}
