/* What Ollama's store and its models share. */
#ifndef CKPT_SUMS_OLLAMA_H
#define CKPT_SUMS_OLLAMA_H

#include "sums/listed.h"

#define CKPT_OLLAMA_BLOB_PREFIX "sha256-"

/* The store's folder for an entry at manifests/HOST/NAMESPACE/NAME/TAG; otherwise NULL. */
ckpt_entry *ckpt_ollama_store_of(ckpt_job *job, const ckpt_entry *manifest);

/* What `ollama pull` calls the model of such an entry. */
const char *ckpt_ollama_model_name(ckpt_arena *arena, const ckpt_entry *manifest);

typedef CKPT_LIST(const ckpt_json *) ckpt_ollama_layers;

/* The descriptors of a manifest's config and layers, in scratch memory. */
ckpt_ollama_layers ckpt_ollama_layers_of(ckpt_job *job, const ckpt_json *manifest);

/* NULL unless the store has a file for the descriptor. */
ckpt_entry *ckpt_ollama_blob(ckpt_job *job, ckpt_entry *store, const ckpt_descriptor *descriptor);

#endif
