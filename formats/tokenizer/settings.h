/* The settings that each kind of model in a tokenizer.json takes. */
#ifndef CKPT_TOKENIZER_SETTINGS_H
#define CKPT_TOKENIZER_SETTINGS_H

#include "tokenizer/document.h"

/* CKPT_SETTING_COUNT for any other key. */
ckpt_model_setting ckpt_model_setting_named(const ckpt_json_token *key);

/* CKPT_MODEL_OTHER for any other name, and for NULL. */
ckpt_model_kind ckpt_model_kind_named(const char *name);
const char *ckpt_model_kind_name(ckpt_model_kind kind);

/* Records a fault in the document for a setting that its kind of model lacks or refuses. */
void ckpt_model_check_settings(ckpt_job *job, ckpt_tokenizer_document *document,
                               uint64_t model_offset);

#endif
