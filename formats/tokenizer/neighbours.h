/* What the names and the neighbours of a tokenizer's files say about them. */
#ifndef CKPT_TOKENIZER_NEIGHBOURS_H
#define CKPT_TOKENIZER_NEIGHBOURS_H

#include "tokenizer/vocabulary.h"

#define CKPT_TOKENIZER_REMEDY "fetch or save all of the tokenizer's files again, from one source"

/* Whether a SentencePiece model or a rank file may go by this name, so that it is worth a look. */
bool ckpt_may_be_tokenizer_model(const ckpt_entry *entry);

/* The file of that name in the same folder, or NULL. */
ckpt_entry *ckpt_tokenizer_sibling(ckpt_job *job, const ckpt_entry *file, const char *name);

/* Whether the files beside one with a generic name, such as vocab.txt, are a tokenizer's. */
bool ckpt_is_among_tokenizer_files(ckpt_job *job, const ckpt_entry *file);

/* Whether it lies in the assets/NAME/ of a KerasHub preset, which has a NAME.json as well. */
bool ckpt_is_preset_asset(ckpt_job *job, const ckpt_entry *file);

typedef enum {
    CKPT_MERGES_UNKNOWN, /* the tokenizer may have none */
    CKPT_MERGES_CHECKED, /* it needs them, and its loader holds them against the vocabulary */
    CKPT_MERGES_LOOSE,   /* it needs them, and its loader takes any text */
} ckpt_merges_use;

/* By the class that tokenizer_config.json or config.json names. */
ckpt_merges_use ckpt_merges_use_of(ckpt_job *job, const ckpt_entry *file);

/* Marks the added and special tokens that the small files beside `file` list, and counts them. */
uint64_t ckpt_mark_configured_tokens(ckpt_job *job, const ckpt_entry *file,
                                     ckpt_vocabulary *vocabulary);

/* The embedding rows by config.json; CKPT_UNKNOWN unless it describes a plain text model. */
uint64_t ckpt_configured_rows(ckpt_job *job, const ckpt_entry *file);

/* Flags ids beyond those rows. `full_size` includes added tokens. */
void ckpt_check_rows(ckpt_job *job, ckpt_entry *file, uint64_t base_size, uint64_t full_size);

/* Whether a tokenizer.json beside `file` is loaded in its place. */
static inline bool ckpt_is_superseded(ckpt_job *job, const ckpt_entry *file)
{
    return ckpt_tokenizer_sibling(job, file, "tokenizer.json") != NULL;
}

#endif
