/* Bytes from a copy that the target has no checksum for: they bring their own. */
#ifndef CKPT_REPAIR_PLAN_TRIAL_H
#define CKPT_REPAIR_PLAN_TRIAL_H

#include "repair/plan/plan.h"

typedef struct ckpt_trial {
    const ckpt_mend_candidate *candidate;
    ckpt_draft before;
    ckpt_diagnosis diagnosis; /* of `before`; empty if only the trial showed the damage */
    ckpt_choices choices;
    unsigned set; /* that is being tried */
    bool is_exhausted;
} ckpt_trial;

/*
 * For the damaged files on trial in one artifact that passes with the copy's bytes: why the copy is
 * of no use, or NULL. It also says whether the artifact is unproven, so that it may have become
 * another save.
 */
const char *ckpt_why_not_same_save(ckpt_repair *repair, ckpt_artifact_state *artifact,
                                   const ckpt_damaged_files *files);

#endif
