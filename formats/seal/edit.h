/* Tells what a person or a trainer does to sealed files from what damage does. */
#ifndef FORMATS_SEAL_EDIT_H
#define FORMATS_SEAL_EDIT_H

#include "seal/seal.h"

/* Whether it is the name of a configuration, a tokenizer or a document. */
bool ckpt_names_editable(const char *name);

/* Whether a file that differs from its seal is such a one, is sound, and shows no damage. */
bool ckpt_is_edited(ckpt_job *owner, const ckpt_comparison *comparison);

/* Whether a later save of the same run lies beside the save that this seal is for. */
bool ckpt_seal_is_superseded(ckpt_job *job, const ckpt_entry *seal);

#endif
