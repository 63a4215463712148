/* A tokenizer.json, read in one pass with no findings, for its own reader and its neighbours'. */
#ifndef CKPT_TOKENIZER_DOCUMENT_H
#define CKPT_TOKENIZER_DOCUMENT_H

#include "tokenizer/vocabulary.h"

typedef enum {
    CKPT_MODEL_BPE,
    CKPT_MODEL_UNIGRAM,
    CKPT_MODEL_WORDPIECE,
    CKPT_MODEL_WORDLEVEL,
    CKPT_MODEL_OTHER,
} ckpt_model_kind;

/* The members of `model` that are small enough to keep. */
typedef enum {
    CKPT_SETTING_TYPE,
    CKPT_SETTING_DROPOUT,
    CKPT_SETTING_UNK_TOKEN,
    CKPT_SETTING_UNK_ID,
    CKPT_SETTING_PREFIX,
    CKPT_SETTING_SUFFIX,
    CKPT_SETTING_WORD_LIMIT,
    CKPT_SETTING_FUSE_UNK,
    CKPT_SETTING_BYTE_FALLBACK,
    CKPT_SETTING_IGNORE_MERGES,
    CKPT_SETTING_COUNT
} ckpt_model_setting;

typedef struct {
    ckpt_bytes content;
    uint64_t id; /* as stated, which the loader does not honour */
} ckpt_added_token;

typedef struct {
    ckpt_fault fault;   /* where the loader would stop, short of holding merges against tokens */
    bool is_from_keras; /* a serialised Keras object, which shares only the file's name */
    ckpt_model_kind kind;
    ckpt_vocabulary vocabulary;
    CKPT_LIST(ckpt_added_token) added;
    const ckpt_json *settings[CKPT_SETTING_COUNT];
    uint64_t merges_offset; /* of their array; 0 if there is none */
    uint64_t merge_count;
} ckpt_tokenizer_document;

/* Into scratch memory. False if there is a fault, or if `file` is NULL. */
CKPT_MUST_USE bool ckpt_tokenizer_document_read(ckpt_job *job, ckpt_entry *file,
                                                ckpt_tokenizer_document *document);

#endif
