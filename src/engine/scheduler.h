/* Stands in for the steps of a survey at which this process would check every artifact. */
#ifndef CKPT_ENGINE_SCHEDULER_H
#define CKPT_ENGINE_SCHEDULER_H

#include "engine/survey.h"

/* An implementation embeds this as its first member. Archives are never scheduled within. */
struct ckpt_scheduler {
    /* After the walk. */
    void (*begin)(ckpt_scheduler *self, ckpt_survey *survey);
    /* Describes and concludes the claims of one stage, or some of them. */
    void (*check)(ckpt_scheduler *self, ckpt_survey *survey, ckpt_claims claims, ckpt_stage stage);
    /* In place of complaints about targets that gave no artifact. */
    void (*account)(ckpt_scheduler *self, ckpt_survey *survey);
};

#endif
