#ifndef CKPT_ENGINE_MOUNT_H
#define CKPT_ENGINE_MOUNT_H

#include "engine/run.h"

/* The engine's side of ckpt_mount. */
void ckpt_survey_mount(ckpt_job *job, ckpt_entry *file, const ckpt_store *store);

/* Checks what arrives on standard input, into the run's report. */
void ckpt_survey_pipe(ckpt_run *run);

#endif
