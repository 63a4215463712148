/* Bytes from a copy that the target has no checksum for: they bring their own. */
#ifndef CKPT_REPAIR_TRIAL_H
#define CKPT_REPAIR_TRIAL_H

#include "repair/mend/plan.h"

typedef struct ckpt_trial {
    const ckpt_offer *offer;
    ckpt_draft before;
    ckpt_chart chart; /* of `before`; empty if the trial itself brought the patient in */
    ckpt_choices choices;
    unsigned set; /* that is being tried */
    bool is_exhausted;
} ckpt_trial;

/*
 * For the patients on trial in one ward that passes with the copy's bytes: why the copy is of no
 * use, or NULL. It also says whether the ward is unproven, so that it may have become another save.
 */
const char *ckpt_doubt_kinship(ckpt_repair *repair, ckpt_ward *ward, const ckpt_patients *patients);

#endif
