/* Damage that lost nothing: the bytes are all there, and a checksum tells when they are back. */
#include "repair/mend/plan.h"

static bool invert(ckpt_repair *repair, ckpt_patient *patient)
{
    const ckpt_supply *old = &patient->old.supply;
    uint64_t restart = patient->chart.restart;
    ckpt_patch patch = {{0, old->size - restart}, old, restart, "without its false start"};
    if (!restart) {
        patch.origin = "with its line endings restored";
        int error = ckpt_supply_without_crs(&repair->arena, old, &patch.supply);
        if (!ckpt_repair_did(repair, error, patient->shown) || !patch.supply)
            return false;
        patch.range.size = patch.supply->size;
    }
    ckpt_draft_patch(&repair->arena, &patient->draft, patch);
    patient->draft.supply.size = patch.range.size;
    return true;
}

void ckpt_mend_by_inverting(ckpt_repair *repair)
{
    ckpt_patients tried = {0};
    CKPT_EACH (each, &repair->patients) {
        ckpt_patient *patient = *each;
        if (!ckpt_patient_is_waiting(patient) || patient->has_tried_inverting ||
            !ckpt_draft_is_plain(&patient->draft))
            continue;
        patient->has_tried_inverting = true;
        if (invert(repair, patient))
            (void)CKPT_PUSH(&repair->arena, &tried, patient);
    }
    if (tried.count == 0 || !ckpt_examine(repair, CKPT_EXAMINE_PATIENTS))
        return;
    bool has_failure = false;
    CKPT_EACH (each, &tried) {
        ckpt_patient *patient = *each;
        patient->is_proven = !patient->chart.is_faulty && patient->chart.is_covered;
        patient->is_rewritten = patient->is_proven;
        if (patient->is_proven)
            continue;
        if (!patient->chart.is_faulty)
            patient->error_text =
                "the damage seems reversible, but no checksum could prove the result";
        patient->draft = ckpt_draft_make(&patient->old.supply);
        has_failure = true;
    }
    if (has_failure)
        ckpt_examine(repair, CKPT_EXAMINE_PATIENTS);
}
