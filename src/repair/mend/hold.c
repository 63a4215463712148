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

/* Many file systems and archives keep whole seconds, so a later write can have the record's time.
 */
static bool may_be_newer(const ckpt_patient *patient)
{
    const ckpt_chart *chart = &patient->first_chart;
    return !patient->is_absent && chart->record && patient->stat.mtime >= chart->record_mtime;
}

/* Of a file with checksums, a seal has said already whether it is modified. */
static bool may_be_sound(const ckpt_chart *chart)
{
    return !chart->has_own_fault && !(chart->has_own_checksums && chart->sealings.count);
}

static const char *reason_to_hold(ckpt_repair *repair, const ckpt_patient *patient)
{
    const ckpt_chart *chart = &patient->first_chart;
    if (chart->is_modified && (patient->is_installed || !chart->has_own_fault))
        return patient->is_installed ? "it seems to have been edited on purpose"
                                     : "it is sound, so it may be a newer save";
    if (chart->is_written_later && ckpt_text_ends(patient->path, ".py"))
        return "it was written long after its install, so it may have been edited on purpose";
    if (!may_be_sound(chart) || !is_newer(patient))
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
        if (!(*each)->hold && ward && ward->is_held && may_be_newer(*each))
            (*each)->hold = "it is damaged, but belongs to a save that is newer than its checksums";
    }
}

/* Whether the draft does nothing but finish the interrupted repair, in the file that it left. */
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
    ckpt_change_state found =
        ckpt_change_state_of(repair, &patient->old.supply, earlier, &patient->draft.supply);
    return earlier->is_replaced ? found.is_old : found.is_between;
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
    if (!may_be_newer(patient) || !patient->first_chart.tensors.count || patient->is_rewritten ||
        !differs_throughout(repair, patient))
        return false;
    bool is_blank = true;
    uint64_t half = old->size / 2;
    ckpt_repair_did(repair, ckpt_supply_feed(old, half, old->size - half, is_lost, &is_blank),
                    patient->shown);
    return !is_blank;
}

static bool is_one_flipped_bit(ckpt_repair *repair, const ckpt_patient *patient,
                               const ckpt_ranges *runs)
{
    const ckpt_supply *old = &patient->old.supply, *draft = &patient->draft.supply;
    uint8_t was = 0, is = 0;
    if (runs->count != 1 || runs->items->size != 1 || old->size != draft->size)
        return false;
    int error = old->read(old, runs->items->offset, &was, 1);
    error = error ? error : draft->read(draft, runs->items->offset, &is, 1);
    return ckpt_repair_did(repair, error, patient->shown) && __builtin_popcount(was ^ is) == 1;
}

/* Anything but zeros, or a single bit among tensors, may be somebody's work. */
static bool overwrites_work(ckpt_repair *repair, const ckpt_patient *patient)
{
    const ckpt_supply *old = &patient->old.supply;
    bool is_blank = patient->draft.supply.size >= old->size;
    ckpt_ranges runs = ckpt_differences_of(repair, patient);
    for (size_t i = 0; is_blank && i < runs.count; i++) {
        ckpt_range run = ckpt_range_overlap(runs.items[i], (ckpt_range){0, old->size});
        ckpt_repair_did(repair, ckpt_supply_feed(old, run.offset, run.size, is_lost, &is_blank),
                        patient->shown);
    }
    return !is_blank &&
           !(patient->first_chart.tensors.count && is_one_flipped_bit(repair, patient, &runs));
}

static bool undoes_an_edit(ckpt_repair *repair, const ckpt_patient *patient)
{
    const ckpt_chart *chart = &patient->first_chart;
    return (chart->is_modified || chart->is_written_later) && !chart->is_placeholder &&
           overwrites_work(repair, patient);
}

void ckpt_review_hold(ckpt_repair *repair, ckpt_patient *patient)
{
    if (only_resumes(repair, patient)) {
        patient->hold = NULL;
        patient->mtime = patient->interrupted->new_mtime;
        return;
    }
    if (patient->is_unproven && patient->is_unmended && !patient->hold)
        patient->hold =
            "no surviving checksum covers the lost bytes, so the copy may be of another save";
    if (patient->hold || !patient->is_proven || repair->flags & CKPT_REPAIR_FORCE)
        return;
    if (looks_resaved(repair, patient))
        patient->hold = "it is newer than its checksums and differs throughout, so it may be a "
                        "damaged newer save";
    else if (undoes_an_edit(repair, patient))
        patient->hold = "it is damaged, but was also changed later, which may have been on purpose";
    else if (may_be_newer(patient) && may_be_sound(&patient->first_chart) &&
             !patient->is_rewritten && overwrites_work(repair, patient))
        patient->hold = ckpt_arena_printf(
            &repair->arena, "it is well formed and no older than %s, so it may be a newer save",
            patient->first_chart.record);
}
