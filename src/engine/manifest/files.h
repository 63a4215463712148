/* The files of a manifest. During jobs, call these with the survey's `manifest_lock` held. */
#ifndef CKPT_ENGINE_MANIFEST_FILES_H
#define CKPT_ENGINE_MANIFEST_FILES_H

#include "engine/manifest/manifest.h"
#include "engine/survey.h"

/* NULL if the request has none, and within an archive. */
static inline ckpt_manifest *ckpt_manifest_of(const ckpt_survey *survey)
{
    ckpt_manifest *manifest = survey->run->request->manifest;
    return manifest && !manifest->outcomes && survey->depth == 0 && survey->targets.count ? manifest
                                                                                          : NULL;
}

/* The first target if it is a folder; for a file or a prefix, the folder that holds it. */
ckpt_entry *ckpt_survey_home(const ckpt_survey *survey);

/* NULL unless the manifest has the entry. */
ckpt_manifest_file *ckpt_manifest_file_of(ckpt_manifest *manifest, const ckpt_entry *entry);

/* Finds or adds it. NULL if it lies outside the manifest's folder, or on failure. */
ckpt_manifest_file *ckpt_manifest_add(ckpt_manifest *manifest, ckpt_entry *entry);

void ckpt_manifest_sort(ckpt_manifest *manifest);

#endif
