#include "check/onlooker.h"

#include "check/conclude.h"

ckpt_entry *ckpt_survey_home(const ckpt_survey *survey, bool *is_target)
{
    ckpt_entry *first = survey->targets.items[0].entries.items[0];
    /* The first entry of a prefix may be a folder too, but not one that the user spelled. */
    *is_target = ckpt_is_folder(first) && (!first->parent || first->shown);
    return *is_target ? first : first->parent;
}

void ckpt_scan_unclaimed(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_flag_lost_extents(job);
    if (!ckpt_interrupted(job))
        ckpt_scan(job, &(ckpt_zero_runs){0});
    ckpt_entry *culprit = job->findings.count ? job->findings.items[0]->entry : NULL;
    ckpt_survey_give_up(job, culprit ? culprit : folder);
}
