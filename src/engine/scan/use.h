/* What each tensor is for. No format records that, but frameworks use the same words. */
#ifndef CKPT_ENGINE_SCAN_USE_H
#define CKPT_ENGINE_SCAN_USE_H

#include "engine/conclude.h"

/* Fewer elements than this are too few to tell what is usual among them. */
enum { CKPT_LEAST_JUDGED = 256 };

/* Sets the use and the scanned size of every tensor, once. */
void ckpt_classify_tensors(ckpt_job *job);

/* Whether the name is that of a layer's weight, or of optimizer state that is filed under it. */
bool ckpt_names_a_weight(const char *name);

/* Whether the name says so, as "attention_mask" does and "mask_head.bias" does not. */
bool ckpt_names_a_mask(const char *name);

static inline ckpt_severity ckpt_severity_for(const ckpt_tensor_state *tensor_state)
{
    return tensor_state->use == CKPT_USE_DATA ? CKPT_NOTE : CKPT_WARNING;
}

#endif
