/* For verbs that want every byte of a target, recognised or not, from the check's own read. */
#ifndef CKPT_CHECK_ONLOOKER_H
#define CKPT_CHECK_ONLOOKER_H

#include "check/survey.h"

/* The first target if it is a folder; for a file or a prefix, the folder that holds it. */
ckpt_entry *ckpt_survey_home(const ckpt_survey *survey, bool *is_target);

/* Scans the extents of a job that has no format, and reports a failure at `folder` at least. */
void ckpt_scan_unclaimed(ckpt_job *job, ckpt_entry *folder);

#endif
