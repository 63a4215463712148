/*
 * Universal Binary JSON (https://ubjson.org) token by token, in the dialect that XGBoost reads:
 * every length and count is an int64, and only arrays may be counted or typed. Numbers are
 * big-endian. Tokens come as those of wire/json_pull.h do.
 */
#ifndef CKPT_WIRE_UBJSON_H
#define CKPT_WIRE_UBJSON_H

#include "wire/json.h"

/* Deeper nesting is CKPT_FAULT_LIMIT. */
enum { CKPT_UBJSON_MAX_DEPTH = 64 };

/* A scalar, a key (as a string), or the opening of an array or an object. */
typedef struct {
    ckpt_json_type type;
    uint64_t offset;
    ckpt_bytes text; /* lasts as long as bytes taken from the cursor do */
    double number;
} ckpt_ubjson_token;

/* Set `cursor` and leave the rest zero. */
typedef struct {
    ckpt_cursor *cursor;
    unsigned depth;
    bool has_begun;
    struct ckpt_ubjson_container {
        uint64_t left;     /* items of a counted array; CKPT_UNKNOWN if a bracket closes it */
        uint8_t item_type; /* of a typed array, whose items are bare; otherwise 0 */
        bool is_object, has_key;
    } open[CKPT_UBJSON_MAX_DEPTH];
} ckpt_ubjson_reader;

/* False at the end of the innermost array or object, after the one top value, and on a fault. */
CKPT_MUST_USE bool ckpt_ubjson_next(ckpt_ubjson_reader *reader, ckpt_ubjson_token *token);

#endif
