/* The names that models have. One format under another's name is still sound. */
#ifndef CKPT_COMMON_MODEL_NAMES_H
#define CKPT_COMMON_MODEL_NAMES_H

#include "reader/format.h"

/*
 * Whether a file may hold a model of any format, so that its first bytes should decide. A file
 * with a further extension is usually a download or a save that is under way.
 */
bool ckpt_may_be_any_model(const ckpt_entry *entry);

/* Whether a name is one that a loader looks for in a model's folder. */
bool ckpt_names_weights(const char *name);
bool ckpt_names_shard_index(const char *name);

#endif
