/* Taking an artifact from one report into another. */
#ifndef CKPT_ENGINE_ARTIFACT_COPY_H
#define CKPT_ENGINE_ARTIFACT_COPY_H

#include "engine/report.h"

/* A copy in `arena` that outlives the original. It has no listings. */
ckpt_artifact ckpt_artifact_copy(ckpt_arena *arena, const ckpt_artifact *original);

/* Adds an unrecognised file to a report, which it leaves unsorted. */
void ckpt_report_add_unrecognised(ckpt_report *report, const char *path, uint64_t size);

#endif
