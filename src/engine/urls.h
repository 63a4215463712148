/* Targets that are URLs. */
#ifndef CKPT_ENGINE_URLS_H
#define CKPT_ENGINE_URLS_H

#include "engine/run.h"
#include "store/remote/remote.h"

/* What the options and the environment say. Nothing cancels it yet. */
ckpt_service_settings ckpt_service_settings_of(const ckpt_options *options);

/* Checks those of the targets that are URLs, with one survey for each store. */
void ckpt_survey_urls(ckpt_run *run, const char *const *targets, size_t target_count);

#endif
