/* The JSON files that transformers and its relatives keep beside weights. */
#ifndef CKPT_HUB_MODEL_CONFIG_H
#define CKPT_HUB_MODEL_CONFIG_H

#include "formats.h"

bool ckpt_names_model_config(const char *name);

/* Checks one that the job has taken. Returns its global_step, or CKPT_UNKNOWN. */
uint64_t ckpt_model_config_read(ckpt_job *job, ckpt_entry *file);

/* Whether the folder's config.json is a serialised Keras object, which is another format. */
bool ckpt_has_keras_config(ckpt_job *job, ckpt_entry *folder);

#endif
