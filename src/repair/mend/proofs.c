/*
 * Mends ranges whose checksums the target still has. Where the offer is damaged within the same
 * range, each place in which the two differ is right in one of them, so the choices are tried.
 */
#include "repair/mend/thrift.h"

typedef struct {
    ckpt_repair *repair;
    ckpt_patient *patient;
    const ckpt_proof *proof;
    ckpt_arena scratch;
} search;

/* A whole file's checksum is taken over the draft as long as it is. */
static bool satisfies(search *work, const ckpt_draft *draft)
{
    const ckpt_proof *proof = work->proof;
    ckpt_range range = proof->is_whole ? (ckpt_range){0, draft->supply.size} : proof->range;
    if (!ckpt_fits(range.offset, range.size, draft->supply.size) ||
        (proof->range.size != CKPT_UNKNOWN && proof->range.size != range.size))
        return false;
    ckpt_running_sums sum = {proof->crc_kind, proof->hash_kind};
    int error = ckpt_supply_digest(&draft->supply, range.offset, range.size, &sum);
    return ckpt_repair_did(work->repair, error, work->patient->shown) &&
           (!proof->crc_kind || sum.crc == proof->crc) &&
           (!proof->hash_kind ||
            memcmp(sum.hash, proof->hash, ckpt_hash_size(proof->hash_kind)) == 0);
}

/* Lays the chosen runs in which an offer differs over `under`. */
static ckpt_draft combine(search *work, const ckpt_draft *under, const ckpt_choices *choices,
                          unsigned set)
{
    ckpt_draft draft = ckpt_draft_make(&under->supply);
    ckpt_choices_apply(&work->scratch, choices, set, &draft);
    if (work->proof->is_whole)
        draft.supply.size = ckpt_min(draft.supply.size, work->proof->range.size);
    return draft;
}

static void adopt(search *work, const ckpt_draft *layer, const ckpt_offer *offer)
{
    ckpt_patient *patient = work->patient;
    CKPT_EACH (patch, &layer->patches)
        ckpt_draft_patch(&work->repair->arena, &patient->draft, *patch);
    patient->draft.supply.size = layer->supply.size;
    patient->model = offer;
    patient->is_proven = true;
}

static bool find_choices(search *work, const ckpt_draft *under, const ckpt_offer *offer,
                         ckpt_choices *choices)
{
    *choices = (ckpt_choices){offer->supply, offer->origin};
    int error = ckpt_find_differences(&work->scratch, &under->supply, offer->supply,
                                      work->proof->range, &choices->runs);
    ckpt_choices_group(&work->scratch, choices,
                       ckpt_min(work->proof->range.size, offer->supply->size));
    return ckpt_repair_did(work->repair, error, work->patient->shown);
}

/* Takes every run, and the offer's size where the proof has none. */
static bool try_all(search *work, const ckpt_draft *under, const ckpt_choices *choices,
                    ckpt_draft *layer)
{
    *layer = combine(work, under, choices, UINT_MAX);
    if (work->proof->range.size == CKPT_UNKNOWN)
        layer->supply.size = choices->other->size;
    return (choices->group_count || layer->supply.size != under->supply.size) &&
           satisfies(work, layer);
}

/* A checksum of gigabytes may fail for a lost end or a hole, and then no more need be fetched. */
static bool try_losses(search *work, const ckpt_draft *under, const ckpt_offer *offer,
                       ckpt_draft *layer)
{
    if (!ckpt_offer_is_remote(offer))
        return false;
    ckpt_choices losses = {offer->supply, offer->origin};
    int error = ckpt_find_losses(&work->scratch, &under->supply, offer->supply, work->proof->range,
                                 &losses.runs);
    ckpt_choices_group(&work->scratch, &losses, 0);
    return ckpt_repair_did(work->repair, error, work->patient->shown) &&
           try_all(work, under, &losses, layer);
}

/* On success `*layer` is what must be laid over `under`. */
static bool try_offer(search *work, const ckpt_draft *under, const ckpt_offer *offer,
                      ckpt_draft *layer)
{
    ckpt_choices choices;
    if (try_losses(work, under, offer, layer))
        return true;
    if (!ckpt_repair_goes_on(work->repair) || !find_choices(work, under, offer, &choices))
        return false;
    if (try_all(work, under, &choices, layer))
        return true;
    for (unsigned set = 0;
         (set = ckpt_next_choice(set, choices.group_count)) && ckpt_repair_goes_on(work->repair);) {
        *layer = combine(work, under, &choices, set);
        if (satisfies(work, layer))
            return true;
    }
    return false;
}

/* For a range that is lost here, and damaged in different places in two offers. */
static bool try_pairs(search *work, const ckpt_offer *first)
{
    const ckpt_patient *patient = work->patient;
    ckpt_choices choices;
    if (patient->offers.count < 2 || !find_choices(work, &patient->draft, first, &choices))
        return false;
    ckpt_draft lower = combine(work, &patient->draft, &choices, UINT_MAX);
    ckpt_draft upper;
    CKPT_EACH (second, &patient->offers) {
        if (second > first && try_offer(work, &lower, second, &upper)) {
            adopt(work, &lower, first);
            adopt(work, &upper, second);
            return true;
        }
    }
    return false;
}

static bool mend_range(search *work)
{
    ckpt_patient *patient = work->patient;
    ckpt_draft layer = combine(work, &patient->draft, &(ckpt_choices){0}, 0);
    /* A file may only have grown, or be meant to be empty. */
    bool may_fit = layer.supply.size < patient->draft.supply.size ||
                   (patient->is_absent && !patient->is_proven);
    if (work->proof->is_whole && may_fit && satisfies(work, &layer)) {
        adopt(work, &layer, NULL);
        return true;
    }
    CKPT_EACH (offer, &patient->offers) {
        if (try_offer(work, &patient->draft, offer, &layer)) {
            adopt(work, &layer, offer);
            return true;
        }
    }
    CKPT_EACH (offer, &patient->offers)
        if (try_pairs(work, offer))
            return true;
    return false;
}

bool ckpt_mend_range(ckpt_repair *repair, ckpt_patient *patient, const ckpt_proof *proof)
{
    search work = {repair, patient, proof};
    ckpt_gather_offers(repair, patient);
    ckpt_arena_init_child(&work.scratch, &repair->arena);
    bool is_mended = mend_range(&work);
    if (!is_mended && patient->offers.count)
        patient->error_text =
            "what the copies have there fails the checksum too: they are of another "
            "save, or damaged in the same place";
    ckpt_arena_release(&work.scratch);
    return is_mended;
}

static bool mend_ranges(ckpt_repair *repair, ckpt_patient *patient, const ckpt_proofs *proofs,
                        bool whole)
{
    bool has_changed = false;
    CKPT_EACH (proof, proofs) {
        if (!proof->is_plain || proof->is_whole != whole || (whole && has_changed) ||
            !ckpt_repair_goes_on(repair))
            continue;
        /* Ranges nest, so an earlier one may have mended this. */
        if (!has_changed || !satisfies(&(search){repair, patient, proof}, &patient->draft))
            has_changed |= ckpt_mend_range(repair, patient, proof);
    }
    return has_changed;
}

bool ckpt_mend_by_proofs(ckpt_repair *repair, ckpt_patient *patient)
{
    const ckpt_chart *chart = &patient->chart;
    if (chart->failed.count)
        ckpt_foresee(repair, patient, (ckpt_range){patient->draft.supply.size, CKPT_UNKNOWN});
    /* The finer checksums first, which need less of a copy to be read. */
    return mend_ranges(repair, patient, &chart->failed, false) ||
           mend_ranges(repair, patient, &chart->failed, true) ||
           (patient->is_absent && !patient->is_proven &&
            mend_ranges(repair, patient, &chart->passed, true));
}
