/* The names that Keras gives its files. */
#ifndef CKPT_KERAS_NAMES_H
#define CKPT_KERAS_NAMES_H

#include "base/text.h"

#define CKPT_KERAS_CONFIG "config.json"
#define CKPT_KERAS_METADATA "metadata.json"
#define CKPT_KERAS_WEIGHTS "model.weights.h5"
#define CKPT_KERAS_NPZ_WEIGHTS "model.weights.npz"
#define CKPT_KERAS_MAP "model.weights.json"
#define CKPT_KERAS_ASSETS "assets"

#define CKPT_KERAS_WEIGHTS_SUFFIX ".weights.h5"
#define CKPT_KERAS_MAP_SUFFIX ".weights.json"

/* "model_00002.weights.h5" */
typedef struct {
    ckpt_bytes stem;
    uint64_t number;
} ckpt_keras_shard;

CKPT_MUST_USE bool ckpt_keras_parse_shard(const char *name, ckpt_keras_shard *shard);

/* The name of a shard of the map that is called `map_name`, which ends in ".json". */
const char *ckpt_keras_shard_name(ckpt_arena *arena, const char *map_name, uint64_t number);

#endif
