/*
 * Seals, parity, records and the origins that they name can come from anyone, and a link can lead
 * to any file of this user's. Changing such a file takes --force.
 */
#include "repair/plan/plan.h"

/* Such a file, as in the Hub cache, can only become what its name says. */
static bool is_named_by_its_hash(ckpt_repair *repair, const ckpt_damaged_file *damaged)
{
    CKPT_EACH (sum, &damaged->diagnosis.passed) {
        ckpt_bytes hash = {sum->hash, ckpt_hash_size(sum->hash_kind)};
        if (sum->is_whole && hash.size &&
            ckpt_text_is(ckpt_path_name(damaged->real), ckpt_hex_encode(&repair->arena, hash)))
            return true;
    }
    return false;
}

/* Of a seal that has the file, or else of the target. An environment has no one folder. */
static bool lies_in_its_folder(ckpt_repair *repair, const ckpt_damaged_file *damaged)
{
    const ckpt_store *store = repair->request.store;
    char folder[PATH_MAX];
    CKPT_EACH (sealed, &damaged->diagnosis.seals)
        if (!ckpt_repair_ok(repair, store->resolve(store, sealed->folder, folder),
                            sealed->folder) ||
            ckpt_path_below(folder, damaged->real))
            return true;
    return damaged->diagnosis.seals.count == 0 &&
           (!repair->target || ckpt_path_below(repair->home, damaged->real));
}

/* Bytes from a source that the user named are safe, and so are changes that lose nothing. */
static bool is_harmless(const ckpt_damaged_file *damaged)
{
    if (damaged->search.download_tries)
        return false;
    return damaged->search.chosen ||
           (damaged->state == CKPT_STATE_MENDED ? damaged->is_rewritten
                                                : !!damaged->from.cache.source);
}

void ckpt_hold_link_escapes(ckpt_repair *repair)
{
    CKPT_EACH (each, &repair->files) {
        ckpt_damaged_file *damaged = *each;
        const ckpt_provider *provider = ckpt_provider_of(damaged);
        if (ckpt_damaged_stays(damaged) || repair->flags & CKPT_REPAIR_FORCE ||
            is_harmless(damaged) || lies_in_its_folder(repair, damaged) ||
            is_named_by_its_hash(repair, damaged) ||
            (provider->is_shared && provider->is_shared(repair, damaged)))
            continue;
        damaged->hold =
            ckpt_arena_printf(&repair->arena, "it leads out of its folder, to %s", damaged->real);
        ckpt_damaged_reset(damaged, CKPT_STATE_UNTOUCHED);
    }
}
