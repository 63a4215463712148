/* Damage that lost nothing: the bytes are all there, and a checksum tells when they are back. */
#include "repair/plan/plan.h"

static bool invert(ckpt_repair *repair, ckpt_damaged_file *damaged)
{
    const ckpt_source *old = &damaged->old.source;
    uint64_t restart = damaged->diagnosis.restart;
    ckpt_patch patch = {{0, old->size - restart}, old, restart, "without its false start"};
    if (!restart) {
        patch.origin = "with its line endings restored";
        int error = ckpt_source_without_crs(&repair->arena, old, &patch.source);
        if (!ckpt_repair_ok(repair, error, damaged->shown) || !patch.source)
            return false;
        patch.range.size = patch.source->size;
    }
    ckpt_damaged_replace(repair, damaged, patch);
    return true;
}

void ckpt_mend_by_inverting(ckpt_repair *repair)
{
    ckpt_damaged_files tried = {0};
    CKPT_EACH (each, &repair->files) {
        ckpt_damaged_file *damaged = *each;
        if (!ckpt_damaged_is_pending(damaged) || damaged->search.has_tried_inverting ||
            !ckpt_draft_is_plain(&damaged->draft))
            continue;
        damaged->search.has_tried_inverting = true;
        if (invert(repair, damaged))
            (void)CKPT_PUSH(&repair->arena, &tried, damaged);
    }
    if (tried.count == 0 || !ckpt_repair_check(repair, CKPT_CHECK_DRAFTS))
        return;
    bool has_failure = false;
    CKPT_EACH (each, &tried) {
        ckpt_damaged_file *damaged = *each;
        damaged->is_rewritten = !(damaged->diagnosis.found & CKPT_FOUND_FAULT) &&
                                damaged->diagnosis.found & CKPT_FOUND_COVERED;
        damaged->state = CKPT_STATE_MENDED;
        if (damaged->is_rewritten)
            continue;
        if (!(damaged->diagnosis.found & CKPT_FOUND_FAULT))
            damaged->error_text =
                "the damage seems reversible, but no checksum could prove the result";
        ckpt_damaged_reset(damaged, CKPT_STATE_DAMAGED);
        has_failure = true;
    }
    if (has_failure)
        ckpt_repair_check(repair, CKPT_CHECK_DRAFTS);
}
