/*
 * A lost index or zip directory takes the checksums with it. So each damaged file takes some of the
 * runs in which a copy differs, the fewest first, until its artifact passes the check.
 */
#include "repair/plan/trial.h"

static const ckpt_mend_candidate *candidate_of(ckpt_repair *repair, ckpt_damaged_file *damaged,
                                               const ckpt_copy *copy)
{
    ckpt_find_candidates(repair, damaged);
    CKPT_EACH (candidate, &damaged->search.candidates)
        if (candidate->copy == copy)
            return candidate;
    return NULL;
}

static void begin(ckpt_repair *repair, ckpt_damaged_file *damaged,
                  const ckpt_mend_candidate *candidate, bool is_settled)
{
    ckpt_arena *arena = &repair->arena;
    ckpt_trial *trial = damaged->search.trial = CKPT_NEW(arena, ckpt_trial);
    if (!trial)
        return;
    *trial =
        (ckpt_trial){candidate, damaged->draft, .choices = {candidate->source, candidate->origin}};
    if (is_settled)
        trial->diagnosis = damaged->diagnosis;
    if (ckpt_choose_losses(repair, &trial->before, candidate, &trial->choices))
        return;
    ckpt_ranges proven = {0};
    CKPT_EACH (sum, &damaged->diagnosis.passed)
        (void)CKPT_PUSH(arena, &proven, sum->range);
    ckpt_ranges_merge(&proven);
    ckpt_ranges suspects =
        ckpt_ranges_gaps(arena, &proven, (ckpt_range){0, candidate->source->size});
    CKPT_EACH (range, &suspects)
        ckpt_repair_ok(repair,
                       ckpt_find_differences(arena, &trial->before.source, candidate->source,
                                             *range, &trial->choices.runs),
                       damaged->shown);
    uint64_t cost = candidate->source->size; /* each choice takes a check of the whole artifact */
    CKPT_EACH (sibling, &damaged->diagnosis.artifact->outcome->data)
        cost += sibling->size;
    ckpt_choices_group(arena, &trial->choices, cost);
}

/* Moves on to the next choice; false if there is none. One more bit stands for the copy's size. */
static bool advance(ckpt_repair *repair, ckpt_damaged_file *damaged)
{
    ckpt_trial *trial = damaged->search.trial;
    unsigned groups = trial->choices.group_count;
    uint64_t size = trial->candidate->source->size;
    bool may_shrink = size < trial->before.source.size;
    trial->set = ckpt_next_choice(trial->set, groups + may_shrink);
    trial->is_exhausted = trial->set == 0;
    damaged->draft = ckpt_draft_copy(&repair->arena, &trial->before);
    ckpt_choices_apply(&repair->arena, &trial->choices, trial->set, &damaged->draft);
    if (trial->set >> groups)
        damaged->draft.source.size = size;
    return !trial->is_exhausted;
}

static bool advance_all(ckpt_repair *repair, const ckpt_copy *copy, bool is_settled)
{
    bool has_changed = false;
    CKPT_EACH (each, &repair->files) {
        ckpt_damaged_file *damaged = *each;
        bool is_new = !damaged->search.trial && ckpt_damaged_is_pending(damaged) &&
                      damaged->diagnosis.artifact;
        const ckpt_mend_candidate *candidate = is_new ? candidate_of(repair, damaged, copy) : NULL;
        if (candidate)
            begin(repair, damaged, candidate, is_settled);
        if (damaged->search.trial && !damaged->search.trial->is_exhausted &&
            (candidate || damaged->diagnosis.found & CKPT_FOUND_FAULT))
            has_changed |= advance(repair, damaged) || candidate;
    }
    return has_changed;
}

static const char *why_rejected(ckpt_repair *repair, ckpt_artifact_state *artifact)
{
    ckpt_damaged_files files = {0};
    bool is_faulty = artifact->outcome->is_faulty;
    CKPT_EACH (each, &repair->files) {
        if ((*each)->diagnosis.artifact != artifact)
            continue;
        is_faulty |= (*each)->search.trial ? (*each)->diagnosis.found & CKPT_FOUND_FAULT
                                           : !ckpt_damaged_is_sound(*each);
        if ((*each)->search.trial)
            (void)CKPT_PUSH(&repair->arena, &files, *each);
    }
    if (is_faulty)
        return "nothing that the copies have makes the artifact whole: they are of another save, "
               "or damaged too";
    return ckpt_why_not_same_save(repair, artifact, &files);
}

static void try_copy(ckpt_repair *repair, const ckpt_copy *copy, bool takes_unproven)
{
    bool is_settled = true;
    while (advance_all(repair, copy, is_settled) && ckpt_repair_check(repair, CKPT_CHECK_ARTIFACTS))
        is_settled = false;
    CKPT_EACH (each, &repair->files) {
        ckpt_artifact_state *artifact = (*each)->search.trial ? (*each)->diagnosis.artifact : NULL;
        if (artifact && !artifact->is_judged && ckpt_repair_goes_on(repair)) {
            artifact->error_text = why_rejected(repair, artifact);
            artifact->is_judged = true;
        }
    }
    bool has_failure = false;
    CKPT_EACH (each, &repair->files) {
        ckpt_damaged_file *damaged = *each;
        const ckpt_artifact_state *artifact = damaged->diagnosis.artifact;
        bool fits =
            damaged->search.trial && artifact && artifact->is_judged && !artifact->error_text;
        if (fits)
            damaged->search.is_unproven = artifact->is_unproven;
        if (fits && (takes_unproven || !artifact->is_unproven)) {
            damaged->state = CKPT_STATE_MENDED;
            damaged->search.chosen = damaged->search.trial->candidate;
        } else if (damaged->search.trial) {
            damaged->draft = damaged->search.trial->before;
            if (artifact && !(artifact->outcome->is_faulty && damaged->error_text))
                damaged->error_text = artifact->error_text;
            has_failure = true;
        }
        damaged->search.trial = NULL;
    }
    if (has_failure)
        ckpt_repair_check(repair, CKPT_CHECK_DRAFTS);
}

static bool awaits_force(const ckpt_repair *repair)
{
    CKPT_EACH (damaged, &repair->files)
        if ((*damaged)->search.is_unproven && ckpt_damaged_is_pending(*damaged))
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
