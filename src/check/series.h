/* Saves of one folder whose names differ only in numbers are a series, ordered by step. */
#ifndef CKPT_CHECK_SERIES_H
#define CKPT_CHECK_SERIES_H

#include "check/survey.h"

/* Fills the artifact's step and time, and its series if the job declared a save. */
void ckpt_place_in_series(const ckpt_job *job, ckpt_arena *arena, ckpt_artifact *artifact);

#endif
