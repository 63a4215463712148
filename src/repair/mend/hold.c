/*
 * What takes --force. Above all, a newer save differs from its seal as damage does, and must never
 * be turned back into the old.
 */
#include "repair/mend/undo.h"

static bool is_newer(const ckpt_patient *patient)
{
    const ckpt_chart *chart = &patient->first_chart;
    return !patient->is_absent && chart->record && patient->stat.mtime > chart->record_mtime;
}

static const char *reason_to_hold(ckpt_repair *repair, const ckpt_patient *patient)
{
    const ckpt_chart *chart = &patient->first_chart;
    if (chart->is_modified && (patient->is_installed || !chart->has_own_fault))
        return patient->is_installed ? "it seems to have been edited on purpose"
                                     : "it is sound, so it may be a newer save";
    /* Of a file with checksums, a seal has said already whether it is modified. */
    if (chart->has_own_fault || !is_newer(patient) ||
        (chart->has_own_checksums && chart->sealings.count))
        return NULL;
    return ckpt_arena_printf(&repair->arena,
                             "it is well formed and newer than %s, so it may be a newer save",
                             chart->record);
}

void ckpt_hold_newer_saves(ckpt_repair *repair)
{
    bool is_forced = repair->flags & CKPT_REPAIR_FORCE;
    CKPT_EACH (each, &repair->patients) {
        ckpt_patient *patient = *each;
        if (patient->has_first_chart)
            continue;
        patient->first_chart = patient->chart;
        patient->has_first_chart = true;
        patient->interrupted = ckpt_undo_find_interrupted(repair, patient->real);
        patient->hold = is_forced ? NULL : reason_to_hold(repair, patient);
        if (patient->hold && patient->chart.is_modified && patient->chart.ward &&
            patient->chart.has_own_checksums)
            patient->chart.ward->is_held = true;
    }
    CKPT_EACH (each, &repair->patients) {
        const ckpt_ward *ward = (*each)->first_chart.ward;
        if (!(*each)->hold && ward && ward->is_held && is_newer(*each))
            (*each)->hold = "it is damaged, but belongs to a save that is newer than its checksums";
    }
}

/* Whether the draft does nothing that the interrupted repair had not set out to do. */
static bool only_resumes(ckpt_repair *repair, const ckpt_patient *patient)
{
    const ckpt_change *earlier = patient->interrupted;
    if (!earlier || !patient->is_proven || earlier->new_size != patient->draft.supply.size)
        return false;
    ckpt_ranges allowed = {0};
    CKPT_EACH (chunk, &earlier->chunks)
        (void)CKPT_PUSH(&repair->arena, &allowed, chunk->range);
    ckpt_ranges_tidy(&allowed);
    ckpt_ranges runs = ckpt_differences_of(repair, patient);
    CKPT_EACH (run, &runs)
        if (ckpt_ranges_gaps(&repair->arena, &allowed, *run).count)
            return false;
    return patient->stat.size <= ckpt_max(earlier->old_size, earlier->new_size);
}

static bool differs_throughout(ckpt_repair *repair, const ckpt_patient *patient)
{
    ckpt_ranges runs = ckpt_differences_of(repair, patient);
    ckpt_ranges kept = ckpt_ranges_gaps(&repair->arena, &runs, (ckpt_range){0, patient->stat.size});
    return patient->is_absent || 2 * ckpt_ranges_size(&kept) < patient->stat.size;
}

static bool is_lost(void *context, ckpt_bytes bytes)
{
    return *(bool *)context = ckpt_bytes_all_zero(bytes);
}

/* A newer save that was cut short starts as the old one does, and then has other bytes to its end.
 */
static bool looks_resaved(ckpt_repair *repair, const ckpt_patient *patient)
{
    const ckpt_supply *old = &patient->old.supply;
    if (!is_newer(patient) || !patient->first_chart.tensors.count || patient->is_rewritten ||
        !differs_throughout(repair, patient))
        return false;
    bool is_blank = true;
    uint64_t half = old->size / 2;
    ckpt_repair_did(repair, ckpt_supply_feed(old, half, old->size - half, is_lost, &is_blank),
                    patient->shown);
    return !is_blank;
}

/* Of a broken file that was written after its record, all but zeros may be somebody's work. */
static bool undoes_an_edit(ckpt_repair *repair, const ckpt_patient *patient)
{
    if (!patient->first_chart.is_modified || patient->first_chart.is_placeholder)
        return false;
    const ckpt_supply *old = &patient->old.supply;
    bool is_blank = patient->draft.supply.size >= old->size;
    ckpt_ranges runs = ckpt_differences_of(repair, patient);
    for (size_t i = 0; is_blank && i < runs.count; i++) {
        ckpt_range run = ckpt_range_overlap(runs.items[i], (ckpt_range){0, old->size});
        ckpt_repair_did(repair, ckpt_supply_feed(old, run.offset, run.size, is_lost, &is_blank),
                        patient->shown);
    }
    return !is_blank;
}

void ckpt_review_hold(ckpt_repair *repair, ckpt_patient *patient)
{
    if (only_resumes(repair, patient)) {
        patient->hold = NULL;
        patient->mtime = patient->interrupted->new_mtime;
        return;
    }
    if (patient->hold || !patient->is_proven || repair->flags & CKPT_REPAIR_FORCE)
        return;
    if (looks_resaved(repair, patient))
        patient->hold = "it is newer than its checksums and differs throughout, so it may be a "
                        "damaged newer save";
    else if (undoes_an_edit(repair, patient))
        patient->hold = "it is damaged, but was also changed later, which may have been on purpose";
}
