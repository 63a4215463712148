/* The order in which the remedies are tried. */
#include "repair/plan/plan.h"

/* Each round may bring a file to light that only a mended index names. */
enum { MOST_ROUNDS = 32 };

static bool mend_each_by_checksums(ckpt_repair *repair)
{
    bool has_changed = ckpt_mend_blocks(repair);
    CKPT_EACH (damaged, &repair->files)
        if (ckpt_damaged_is_pending(*damaged) && !(*damaged)->diagnosis.seals.count)
            has_changed |= ckpt_mend_by_checksums(repair, *damaged);
    return has_changed;
}

/* The network comes last. */
static bool mend_by_any_source(ckpt_repair *repair)
{
    while (!mend_each_by_checksums(repair))
        if (!ckpt_download_next(repair))
            return false;
    return true;
}

static bool has_new_absent_file(ckpt_repair *repair)
{
    bool has_any = false;
    CKPT_EACH (damaged, &repair->files) {
        has_any |= (*damaged)->is_absent && !(*damaged)->search.was_checked;
        (*damaged)->search.was_checked = true;
    }
    return has_any;
}

/* If not, a name that promises a million shards would have them sought for nothing. */
static bool may_find_absent_files(const ckpt_repair *repair)
{
    return repair->copies.count || repair->has_seals || repair->flags & CKPT_REPAIR_DOWNLOAD;
}

/* Shown as an empty file, an absent one gets the checksums that a cut one would have. */
static void mend_all(ckpt_repair *repair)
{
    for (int round = 0; round < MOST_ROUNDS && ckpt_repair_goes_on(repair); round++) {
        /* Only the first round can show that there are seals. */
        bool is_seeking = round == 0 || may_find_absent_files(repair);
        if (!is_seeking || !has_new_absent_file(repair)) {
            ckpt_mend_by_inverting(repair);
            if (!mend_by_any_source(repair))
                break;
        }
        ckpt_repair_check(repair, CKPT_CHECK_DRAFTS);
    }
    ckpt_mend_by_trial(repair);
}

/* A file is mended wholly or not at all. */
static void settle(ckpt_repair *repair, ckpt_damaged_file *damaged)
{
    if (!ckpt_damaged_is_sound(damaged))
        damaged->state = CKPT_STATE_UNMENDED;
    ckpt_review_hold(repair, damaged);
    if (damaged->state != CKPT_STATE_MENDED || damaged->hold)
        ckpt_damaged_reset(damaged,
                           ckpt_damaged_stays(damaged) ? damaged->state : CKPT_STATE_UNTOUCHED);
    /* A cache may have been made from the edit, and must not pass for current. */
    else if (damaged->from.is_installed && damaged->initial.found & CKPT_FOUND_MODIFIED)
        damaged->mtime = ckpt_wall_clock();
}

/* A damaged index may have named files that never were. */
static void forget_unneeded_files(ckpt_repair *repair)
{
    bool has_change = false, has_absent_file = false;
    CKPT_EACH (damaged, &repair->files) {
        has_change |= !ckpt_damaged_stays(*damaged);
        has_absent_file |= ckpt_damaged_stays(*damaged) && (*damaged)->is_absent;
    }
    if (has_change && has_absent_file && ckpt_repair_check(repair, CKPT_CHECK_DRAFTS))
        CKPT_EACH (damaged, &repair->files)
            if ((*damaged)->state == CKPT_STATE_UNMENDED &&
                !((*damaged)->diagnosis.found & CKPT_FOUND_FAULT))
                (*damaged)->state = CKPT_STATE_UNTOUCHED;
}

void ckpt_plan_mending(ckpt_repair *repair)
{
    if (!ckpt_repair_check(repair, CKPT_CHECK_TARGET))
        return;
    mend_all(repair);
    CKPT_EACH (damaged, &repair->files)
        if (ckpt_repair_goes_on(repair))
            settle(repair, *damaged);
    repair->is_settled = true;
    ckpt_hold_link_escapes(repair);
    forget_unneeded_files(repair);
    ckpt_mend_caches(repair);
    if (repair->flags & CKPT_REPAIR_ROLLBACK)
        ckpt_mend_pointers(repair);
}
