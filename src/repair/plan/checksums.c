/*
 * Mends ranges whose checksums the target still has. Where the candidate is damaged within the same
 * range, each place in which the two differ is right in one of them, so the choices are tried.
 */
#include "repair/plan/plan.h"

typedef struct {
    ckpt_repair *repair;
    ckpt_damaged_file *damaged;
    const ckpt_range_sum *sum;
    ckpt_arena scratch;
} search;

/* A whole file's checksum is taken over the draft as long as it is. */
static bool satisfies(search *work, const ckpt_draft *draft)
{
    const ckpt_range_sum *sum = work->sum;
    ckpt_range range = sum->is_whole ? (ckpt_range){0, draft->source.size} : sum->range;
    if (!ckpt_fits(range.offset, range.size, draft->source.size) ||
        (sum->range.size != CKPT_UNKNOWN && sum->range.size != range.size))
        return false;
    ckpt_sums stored = ckpt_sums_make(sum->crc_kind, sum->crc, sum->hash_kind, sum->hash);
    ckpt_sums taken = stored;
    return ckpt_repair_ok(work->repair, ckpt_sums_take(&taken, &draft->source, range),
                          work->damaged->shown) &&
           ckpt_sums_compare(&taken, &stored, NULL) == CKPT_SUMS_AGREE;
}

/* Lays the chosen runs in which a candidate differs over `under`. */
static ckpt_draft combine(search *work, const ckpt_draft *under, const ckpt_choices *choices,
                          unsigned set)
{
    ckpt_draft draft = ckpt_draft_make(&under->source);
    ckpt_choices_apply(&work->scratch, choices, set, &draft);
    if (work->sum->is_whole)
        draft.source.size = ckpt_min(draft.source.size, work->sum->range.size);
    return draft;
}

static void adopt(search *work, const ckpt_draft *layer, const ckpt_mend_candidate *candidate)
{
    ckpt_damaged_file *damaged = work->damaged;
    CKPT_EACH (patch, &layer->patches)
        ckpt_draft_patch(&work->repair->arena, &damaged->draft, *patch);
    damaged->draft.source.size = layer->source.size;
    damaged->search.chosen = candidate;
    damaged->state = CKPT_STATE_MENDED;
}

static bool find_choices(search *work, const ckpt_draft *under,
                         const ckpt_mend_candidate *candidate, ckpt_choices *choices)
{
    *choices = (ckpt_choices){candidate->source, candidate->origin};
    int error = ckpt_find_differences(&work->scratch, &under->source, candidate->source,
                                      work->sum->range, &choices->runs);
    ckpt_choices_group(&work->scratch, choices,
                       ckpt_min(work->sum->range.size, candidate->source->size));
    return ckpt_repair_ok(work->repair, error, work->damaged->shown);
}

/* Takes every run, and the candidate's size where the checksum has none. */
static bool try_all(search *work, const ckpt_draft *under, const ckpt_choices *choices,
                    ckpt_draft *layer)
{
    *layer = combine(work, under, choices, UINT_MAX);
    if (work->sum->range.size == CKPT_UNKNOWN)
        layer->source.size = choices->other->size;
    return (choices->group_count || layer->source.size != under->source.size) &&
           satisfies(work, layer);
}

/* A checksum of gigabytes may fail for a lost end or a hole, and then no more need be fetched. */
static bool try_losses(search *work, const ckpt_draft *under, const ckpt_mend_candidate *candidate,
                       ckpt_draft *layer)
{
    if (!ckpt_candidate_is_remote(candidate))
        return false;
    ckpt_choices losses = {candidate->source, candidate->origin};
    int error = ckpt_find_losses(&work->scratch, &under->source, candidate->source,
                                 work->sum->range, &losses.runs);
    ckpt_choices_group(&work->scratch, &losses, 0);
    return ckpt_repair_ok(work->repair, error, work->damaged->shown) &&
           try_all(work, under, &losses, layer);
}

/* On success `*layer` is what must be laid over `under`. */
static bool try_candidate(search *work, const ckpt_draft *under,
                          const ckpt_mend_candidate *candidate, ckpt_draft *layer)
{
    ckpt_choices choices;
    if (try_losses(work, under, candidate, layer))
        return true;
    if (!ckpt_repair_goes_on(work->repair) || !find_choices(work, under, candidate, &choices))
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

/* For a range that is lost here, and damaged in different places in two candidates. */
static bool try_pairs(search *work, const ckpt_mend_candidate *first)
{
    const ckpt_damaged_file *damaged = work->damaged;
    ckpt_choices choices;
    if (damaged->search.candidates.count < 2 ||
        !find_choices(work, &damaged->draft, first, &choices))
        return false;
    ckpt_draft lower = combine(work, &damaged->draft, &choices, UINT_MAX);
    ckpt_draft upper;
    CKPT_EACH (second, &damaged->search.candidates) {
        if (second > first && try_candidate(work, &lower, second, &upper)) {
            adopt(work, &lower, first);
            adopt(work, &upper, second);
            return true;
        }
    }
    return false;
}

static bool mend_range(search *work)
{
    ckpt_damaged_file *damaged = work->damaged;
    ckpt_draft layer = combine(work, &damaged->draft, &(ckpt_choices){0}, 0);
    /* A file may only have grown, or be meant to be empty. */
    bool may_fit = layer.source.size < damaged->draft.source.size ||
                   (damaged->is_absent && damaged->state != CKPT_STATE_MENDED);
    if (work->sum->is_whole && may_fit && satisfies(work, &layer)) {
        adopt(work, &layer, NULL);
        return true;
    }
    CKPT_EACH (candidate, &damaged->search.candidates) {
        if (try_candidate(work, &damaged->draft, candidate, &layer)) {
            adopt(work, &layer, candidate);
            return true;
        }
    }
    CKPT_EACH (candidate, &damaged->search.candidates)
        if (try_pairs(work, candidate))
            return true;
    return false;
}

bool ckpt_mend_range(ckpt_repair *repair, ckpt_damaged_file *damaged, const ckpt_range_sum *sum)
{
    search work = {repair, damaged, sum};
    ckpt_find_candidates(repair, damaged);
    ckpt_arena_init_child(&work.scratch, &repair->arena);
    bool is_mended = mend_range(&work);
    if (!is_mended && damaged->search.candidates.count)
        damaged->error_text =
            "what the copies have there fails the checksum too: they are of another "
            "save, or damaged in the same place";
    ckpt_arena_release(&work.scratch);
    return is_mended;
}

static bool mend_ranges(ckpt_repair *repair, ckpt_damaged_file *damaged,
                        const ckpt_range_sums *sums, bool whole)
{
    bool has_changed = false;
    CKPT_EACH (sum, sums) {
        if (!sum->is_plain || sum->is_whole != whole || (whole && has_changed) ||
            !ckpt_repair_goes_on(repair))
            continue;
        /* Ranges nest, so an earlier one may have mended this. */
        if (!has_changed || !satisfies(&(search){repair, damaged, sum}, &damaged->draft))
            has_changed |= ckpt_mend_range(repair, damaged, sum);
    }
    return has_changed;
}

bool ckpt_mend_by_checksums(ckpt_repair *repair, ckpt_damaged_file *damaged)
{
    const ckpt_diagnosis *diagnosis = &damaged->diagnosis;
    if (diagnosis->failed.count)
        ckpt_announce_range(repair, damaged,
                            (ckpt_range){damaged->draft.source.size, CKPT_UNKNOWN});
    /* The finer checksums first, which need less of a copy to be read. */
    return mend_ranges(repair, damaged, &diagnosis->failed, false) ||
           mend_ranges(repair, damaged, &diagnosis->failed, true) ||
           (damaged->is_absent && damaged->state != CKPT_STATE_MENDED &&
            mend_ranges(repair, damaged, &diagnosis->passed, true));
}
