/*
 * Seals, parity, records and the origins that they name can come from anyone, and a link can lead
 * to any file of this user's. Changing such a file takes --force.
 */
#include "repair/mend/plan.h"

/* Such a file, as in the Hub cache, can only become what its name says. */
static bool is_named_by_its_hash(ckpt_repair *repair, const ckpt_patient *patient)
{
    CKPT_EACH (proof, &patient->chart.passed) {
        ckpt_bytes hash = {proof->hash, ckpt_hash_size(proof->hash_kind)};
        if (proof->is_whole && hash.size &&
            ckpt_text_is(ckpt_path_name(patient->real), ckpt_hex_encode(&repair->arena, hash)))
            return true;
    }
    return false;
}

/* The Hub client may keep a blob in CACHE/blobs, for all of that cache's repositories. */
static bool is_shared_within_its_cache(ckpt_repair *repair, const ckpt_patient *patient)
{
    const char *cache = ckpt_folder_above(repair, patient->real, 3);
    const char *within = ckpt_path_below(cache, patient->real);
    return patient->origin.kind == CKPT_ORIGIN_HUB && patient->origin.name && within &&
           ckpt_text_starts(within, "blobs/") && ckpt_path_below(cache, repair->home);
}

/* Of a seal that has the file, or else of the target. An environment has no one folder. */
static bool lies_in_its_folder(ckpt_repair *repair, const ckpt_patient *patient)
{
    const ckpt_store *store = repair->request.store;
    char folder[PATH_MAX];
    CKPT_EACH (sealing, &patient->chart.sealings)
        if (!ckpt_repair_did(repair, store->resolve(store, sealing->folder, folder),
                             sealing->folder) ||
            ckpt_path_below(folder, patient->real))
            return true;
    return patient->chart.sealings.count == 0 &&
           (!repair->target || ckpt_path_below(repair->home, patient->real));
}

/* Bytes from a source that the user named are safe, and so are changes that lose nothing. */
static bool is_harmless(const ckpt_patient *patient)
{
    if (patient->download_tries)
        return false;
    return patient->model || (patient->is_proven ? patient->is_rewritten : !!patient->cache.source);
}

void ckpt_hold_outsiders(ckpt_repair *repair)
{
    CKPT_EACH (each, &repair->patients) {
        ckpt_patient *patient = *each;
        if (patient->is_dismissed || repair->flags & CKPT_REPAIR_FORCE || is_harmless(patient) ||
            lies_in_its_folder(repair, patient) || is_named_by_its_hash(repair, patient) ||
            is_shared_within_its_cache(repair, patient))
            continue;
        patient->hold =
            ckpt_arena_printf(&repair->arena, "it leads out of its folder, to %s", patient->real);
        patient->is_dismissed = true;
        patient->draft = ckpt_draft_make(&patient->old.supply);
    }
}
