/* Rules between the files of a model, each of which is whole. */
#ifndef CKPT_HUB_MODEL_PARTS_H
#define CKPT_HUB_MODEL_PARTS_H

#include "hub/weights.h"

/* Holds config.json and the tokenizer against the tensors that transformers would load. */
void ckpt_model_check_shapes(ckpt_job *job, ckpt_entry *folder, ckpt_shard_tensors tensors);

/* Flags a PEFT adapter that would leave its base model as it is. */
void ckpt_adapter_check(ckpt_job *job, ckpt_entry *file, ckpt_shard_tensors tensors);

/* Flags an earlier model.safetensors that transformers loads in place of the shards beside it. */
void ckpt_model_check_shadowing(ckpt_job *job, ckpt_entry *folder);

/* Flags the components that a pipeline's model_index.json lists and that cannot be loaded. */
void ckpt_pipeline_check(ckpt_job *job, ckpt_entry *index);

/* Generous, since a subclass of the Trainer may save its model in any way. */
bool ckpt_may_hold_weights(ckpt_job *job, ckpt_entry *folder);

/* A neighbour's JSON; NULL if it is absent, excluded or faulty. */
static inline const ckpt_json *ckpt_model_json(ckpt_job *job, ckpt_entry *folder, const char *name)
{
    ckpt_entry *file = ckpt_child(job, folder, name);
    bool is_usable = ckpt_is_file(file) && !ckpt_is_marked(file, CKPT_MARK_EXCLUDED);
    return is_usable ? ckpt_peek_json(job, file) : NULL;
}

#endif
