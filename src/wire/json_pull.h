/*
 * JSON token by token, for documents too large to hold as a tree. Memory is bounded by the longest
 * string or number. A fault is a cut exactly when the input is the beginning of a valid document.
 *
 *     ckpt_json_reader reader = ckpt_json_begin(&cursor, CKPT_JSON_STRICT);
 *     if (ckpt_json_next(&reader, &root) && root.type == CKPT_JSON_OBJECT)
 *         while (ckpt_json_next(&reader, &key)) {
 *             bool wanted = ckpt_json_token_is(&key, "model");
 *             if (ckpt_json_next(&reader, &value) && !wanted)
 *                 ckpt_json_skip(&reader, &value);
 *             ...
 *         }
 *     bool sound = ckpt_json_finish(&reader);
 */
#ifndef CKPT_WIRE_JSON_PULL_H
#define CKPT_WIRE_JSON_PULL_H

#include "wire/json.h"

/* Deeper nesting is CKPT_FAULT_LIMIT. */
enum { CKPT_JSON_MAX_DEPTH = 1024 };

/* A scalar, a key (as a string), or the opening of an array or an object. */
typedef struct {
    ckpt_json_type type;
    bool has_escapes;
    uint64_t offset;
    ckpt_bytes spelling; /* without quotes; lasts as long as bytes taken from the cursor do */
} ckpt_json_token;

typedef struct {
    ckpt_cursor *cursor;
    ckpt_json_dialect dialect;
    unsigned expected;
    unsigned depth;                               /* how many arrays and objects are open */
    uint64_t is_object[CKPT_JSON_MAX_DEPTH / 64]; /* a bit for each of them */
} ckpt_json_reader;

/* Reads one value with only white space around it, up to the cursor's end. */
static inline ckpt_json_reader ckpt_json_begin(ckpt_cursor *cursor, ckpt_json_dialect dialect)
{
    return (ckpt_json_reader){.cursor = cursor, .dialect = dialect};
}

/*
 * The next token; in an object, keys and values take turns. False at the bracket that closes the
 * innermost array or object, which is consumed, at the end of the document, and on a fault.
 */
CKPT_MUST_USE bool ckpt_json_next(ckpt_json_reader *reader, ckpt_json_token *token);

/* Passes over the contents of `token`, the latest one, if it opens an array or an object. */
void ckpt_json_skip(ckpt_json_reader *reader, const ckpt_json_token *token);

/* The value that `token`, the latest one, begins, as a tree. NULL on a fault. */
const ckpt_json *ckpt_json_subtree(ckpt_json_reader *reader, const ckpt_json_token *token,
                                   ckpt_arena *arena);

/* Passes over all that is left, and says whether the document was sound. */
CKPT_MUST_USE bool ckpt_json_finish(ckpt_json_reader *reader);

/*
 * Writes a token's text to `out`, which has room for its spelling, and returns the size. A lone
 * surrogate takes the three bytes that UTF-8 would give it.
 */
size_t ckpt_json_unescape(const ckpt_json_token *token, uint8_t *out);

/* The same in the arena, followed by a NUL. Empty on failure. */
ckpt_bytes ckpt_json_token_text(const ckpt_json_token *token, ckpt_arena *arena);

/* Whether the token is a string that says `text`, however it is escaped. */
bool ckpt_json_token_is(const ckpt_json_token *token, const char *text);

/* False unless it is spelled as an integer from 0 to 2^64 - 1. */
CKPT_MUST_USE static inline bool ckpt_json_token_u64(const ckpt_json_token *token, uint64_t *number)
{
    return token->type == CKPT_JSON_NUMBER && ckpt_bytes_decimal(token->spelling, number);
}

/*
 * Whether `bytes`, whose first stands at `origin` in its file, are one value with only white space
 * around it. Allocates nothing, and is quicker than reading the tokens.
 */
CKPT_MUST_USE bool ckpt_json_validate(ckpt_bytes bytes, uint64_t origin, ckpt_json_dialect dialect,
                                      ckpt_fault *fault);

#endif
