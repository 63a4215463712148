#ifndef CKPT_CHECK_MOUNT_H
#define CKPT_CHECK_MOUNT_H

#include "check/run.h"

/* Checks what arrives on standard input, into the run's report. */
void ckpt_survey_pipe(ckpt_run *run);

#endif
