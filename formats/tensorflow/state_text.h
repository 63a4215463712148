/* The text of the `checkpoint` file (tensorflow/python/training/checkpoint_state.proto). */
#ifndef CKPT_TENSORFLOW_STATE_TEXT_H
#define CKPT_TENSORFLOW_STATE_TEXT_H

#include "reader/format.h"

#define CKPT_TF_STATE_NAME "checkpoint"
#define CKPT_TF_NEWEST_FIELD "model_checkpoint_path"
#define CKPT_TF_KEPT_FIELD "all_model_checkpoint_paths"
#define CKPT_TF_TIME_FIELD "all_model_checkpoint_timestamps"
#define CKPT_TF_PRESERVED_FIELD "last_preserved_timestamp"

typedef struct {
    const char *newest; /* NULL if none is named */
    uint64_t newest_offset;
    ckpt_strings kept;
} ckpt_tf_state;

/* The paths up to the end of the text or a fault. */
ckpt_tf_state ckpt_tf_parse_state(ckpt_arena *arena, ckpt_cursor text);

/* What follows the last slash or backslash. */
const char *ckpt_tf_last_component(const char *path);

/* The prefix of the files that a path stands for: a sharded V1 save is given as a pattern. */
ckpt_bytes ckpt_tf_without_pattern(const char *path);

typedef enum { CKPT_TF_UNLISTED, CKPT_TF_KEPT, CKPT_TF_NEWEST } ckpt_tf_listing;

/* What the start of the state file in `folder` says of a prefix. Cheap enough for a bid. */
ckpt_tf_listing ckpt_tf_listing_of(ckpt_job *job, ckpt_entry *folder, ckpt_bytes prefix);

#endif
