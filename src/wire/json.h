/* JSON as a tree, with byte offsets, telling a document that is cut from one that is malformed. */
#ifndef CKPT_WIRE_JSON_H
#define CKPT_WIRE_JSON_H

#include "wire/cursor.h"

typedef enum {
    CKPT_JSON_STRICT, /* RFC 8259 as serde_json reads it: no lone surrogate escapes */
    CKPT_JSON_PYTHON, /* also NaN, Infinity, -Infinity and lone surrogate escapes */
} ckpt_json_dialect;

typedef enum {
    CKPT_JSON_NULL,
    CKPT_JSON_FALSE,
    CKPT_JSON_TRUE,
    CKPT_JSON_NUMBER,
    CKPT_JSON_STRING,
    CKPT_JSON_ARRAY,
    CKPT_JSON_OBJECT,
} ckpt_json_type;

typedef struct ckpt_json {
    ckpt_json_type type;
    uint64_t offset;
    ckpt_bytes key;  /* in an object: unescaped, and followed by a NUL */
    ckpt_bytes text; /* a string unescaped, or a number as spelled; followed by a NUL */
    size_t count;    /* of an array's or an object's children */
    const struct ckpt_json *first, *next;
} ckpt_json;

/* One value with only white space around it, up to the cursor's end. NULL on a fault. */
const ckpt_json *ckpt_json_parse(ckpt_cursor *cursor, ckpt_arena *arena, ckpt_json_dialect dialect);

/* Everything below takes NULL, or a value of another type, as "absent". */

static inline bool ckpt_json_is(const ckpt_json *value, ckpt_json_type type)
{
    return value && value->type == type;
}

/* The last member under `key`, as loaders take it. Linear in the number of members. */
const ckpt_json *ckpt_json_member(const ckpt_json *object, const char *key);

/* NULL unless it is a string. */
const char *ckpt_json_string(const ckpt_json *value);

static inline const char *ckpt_json_string_at(const ckpt_json *object, const char *key)
{
    return ckpt_json_string(ckpt_json_member(object, key));
}

/* False unless it is spelled as an integer from 0 to 2^64 - 1. */
CKPT_MUST_USE bool ckpt_json_u64(const ckpt_json *value, uint64_t *number);

/* Declares `child`, each element or member in turn. */
#define CKPT_JSON_EACH(child, parent)                                                              \
    for (const ckpt_json *(child) = ckpt_json_first(parent); (child); (child) = (child)->next)

static inline const ckpt_json *ckpt_json_first(const ckpt_json *parent)
{
    return parent ? parent->first : NULL;
}

#endif
