/* One way through a document in JSON or in UBJSON, between which XGBoost lets its users choose. */
#ifndef CKPT_TREES_DOCUMENT_H
#define CKPT_TREES_DOCUMENT_H

#include "wire/json_pull.h"
#include "wire/ubjson.h"

typedef struct {
    bool is_binary;
    ckpt_json_reader json;
    ckpt_ubjson_reader ubjson;
} ckpt_either_json;

typedef struct {
    char key[32]; /* empty if it is longer */
    ckpt_ubjson_token value;
} ckpt_either_member;

ckpt_either_json ckpt_either_begin(ckpt_cursor *cursor, bool is_binary);

/* As ckpt_ubjson_next. Numbers are as exact as ckpt_forest_parse_number makes them. */
CKPT_MUST_USE bool ckpt_either_next(ckpt_either_json *document, ckpt_ubjson_token *token);

/* The next key of an object, with the first token of its value. */
CKPT_MUST_USE bool ckpt_either_next_member(ckpt_either_json *document, ckpt_either_member *member);

/* Passes over the contents of `token`, the latest one, and returns how many tokens it held. */
uint64_t ckpt_either_skip(ckpt_either_json *document, const ckpt_ubjson_token *token);

#endif
