/*
 * A lost index or zip directory takes the checksums with it. So each damaged file takes some of the
 * runs in which a copy differs, the fewest first, until its artifact passes the check.
 */
#include "repair/mend/trial.h"

#include "repair/mend/thrift.h"

static const ckpt_offer *offer_of(ckpt_repair *repair, ckpt_patient *patient, const ckpt_copy *copy)
{
    ckpt_gather_offers(repair, patient);
    CKPT_EACH (offer, &patient->offers)
        if (offer->copy == copy)
            return offer;
    return NULL;
}

static void begin(ckpt_repair *repair, ckpt_patient *patient, const ckpt_offer *offer,
                  bool is_settled)
{
    ckpt_arena *arena = &repair->arena;
    ckpt_trial *trial = patient->trial = CKPT_NEW(arena, ckpt_trial);
    if (!trial)
        return;
    *trial = (ckpt_trial){offer, patient->draft, .choices = {offer->supply, offer->origin}};
    if (is_settled)
        trial->chart = patient->chart;
    if (ckpt_choose_losses(repair, &trial->before, offer, &trial->choices))
        return;
    ckpt_ranges proven = {0};
    CKPT_EACH (proof, &patient->chart.passed)
        (void)CKPT_PUSH(arena, &proven, proof->range);
    ckpt_ranges_tidy(&proven);
    ckpt_ranges suspects = ckpt_ranges_gaps(arena, &proven, (ckpt_range){0, offer->supply->size});
    CKPT_EACH (range, &suspects)
        ckpt_repair_did(repair,
                        ckpt_find_differences(arena, &trial->before.supply, offer->supply, *range,
                                              &trial->choices.runs),
                        patient->shown);
    uint64_t cost = offer->supply->size; /* each choice takes a check of the whole artifact */
    CKPT_EACH (sibling, &patient->chart.ward->data)
        cost += sibling->size;
    ckpt_choices_group(arena, &trial->choices, cost);
}

/* Moves on to the next choice; false if there is none. One more bit stands for the copy's size. */
static bool advance(ckpt_repair *repair, ckpt_patient *patient)
{
    ckpt_trial *trial = patient->trial;
    unsigned groups = trial->choices.group_count;
    uint64_t size = trial->offer->supply->size;
    bool may_shrink = size < trial->before.supply.size;
    trial->set = ckpt_next_choice(trial->set, groups + may_shrink);
    trial->is_exhausted = trial->set == 0;
    patient->draft = ckpt_draft_copy(&repair->arena, &trial->before);
    ckpt_choices_apply(&repair->arena, &trial->choices, trial->set, &patient->draft);
    if (trial->set >> groups)
        patient->draft.supply.size = size;
    return !trial->is_exhausted;
}

static bool advance_all(ckpt_repair *repair, const ckpt_copy *copy, bool is_settled)
{
    bool has_changed = false;
    CKPT_EACH (each, &repair->patients) {
        ckpt_patient *patient = *each;
        bool is_new = !patient->trial && ckpt_patient_is_waiting(patient) && patient->chart.ward;
        const ckpt_offer *offer = is_new ? offer_of(repair, patient, copy) : NULL;
        if (offer)
            begin(repair, patient, offer, is_settled);
        if (patient->trial && !patient->trial->is_exhausted && (offer || patient->chart.is_faulty))
            has_changed |= advance(repair, patient) || offer;
    }
    return has_changed;
}

static const char *doubt_ward(ckpt_repair *repair, ckpt_ward *ward)
{
    ckpt_patients patients = {0};
    bool is_faulty = ward->is_faulty;
    CKPT_EACH (each, &repair->patients) {
        if ((*each)->chart.ward != ward)
            continue;
        is_faulty |= (*each)->trial ? (*each)->chart.is_faulty : !ckpt_patient_is_well(*each);
        if ((*each)->trial)
            (void)CKPT_PUSH(&repair->arena, &patients, *each);
    }
    if (is_faulty)
        return "nothing that the copies have makes the artifact whole: they are of another save, "
               "or damaged too";
    return ckpt_doubt_kinship(repair, ward, &patients);
}

static void try_copy(ckpt_repair *repair, const ckpt_copy *copy, bool takes_unproven)
{
    bool is_settled = true;
    while (advance_all(repair, copy, is_settled) && ckpt_examine(repair, CKPT_EXAMINE_WARDS))
        is_settled = false;
    CKPT_EACH (each, &repair->patients) {
        ckpt_ward *ward = (*each)->trial ? (*each)->chart.ward : NULL;
        if (ward && !ward->is_judged && ckpt_repair_goes_on(repair)) {
            ward->error_text = doubt_ward(repair, ward);
            ward->is_judged = true;
        }
    }
    bool has_failure = false;
    CKPT_EACH (each, &repair->patients) {
        ckpt_patient *patient = *each;
        const ckpt_ward *ward = patient->chart.ward;
        bool fits = patient->trial && ward && ward->is_judged && !ward->error_text;
        if (fits)
            patient->is_unproven = ward->is_unproven;
        if (fits && (takes_unproven || !ward->is_unproven)) {
            patient->is_proven = true;
            patient->model = patient->trial->offer;
        } else if (patient->trial) {
            patient->draft = patient->trial->before;
            if (ward && !(ward->is_faulty && patient->error_text))
                patient->error_text = ward->error_text;
            has_failure = true;
        }
        patient->trial = NULL;
    }
    if (has_failure)
        ckpt_examine(repair, CKPT_EXAMINE_PATIENTS);
}

static bool awaits_force(const ckpt_repair *repair)
{
    CKPT_EACH (patient, &repair->patients)
        if ((*patient)->is_unproven && ckpt_patient_is_waiting(*patient))
            return true;
    return false;
}

/* Even with --force, a copy that can be proven goes before one that cannot. */
void ckpt_mend_by_trial(ckpt_repair *repair)
{
    CKPT_EACH (copy, &repair->copies)
        if (ckpt_repair_goes_on(repair))
            try_copy(repair, copy, false);
    CKPT_EACH (copy, &repair->copies)
        if (repair->flags & CKPT_REPAIR_FORCE && awaits_force(repair) &&
            ckpt_repair_goes_on(repair))
            try_copy(repair, copy, true);
}
