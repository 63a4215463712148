/* MessagePack, head by head: https://github.com/msgpack/msgpack/blob/master/spec.md */
#ifndef CKPT_WIRE_MSGPACK_H
#define CKPT_WIRE_MSGPACK_H

#include "wire/cursor.h"

typedef enum {
    CKPT_MSGPACK_NIL,
    CKPT_MSGPACK_BOOL,
    CKPT_MSGPACK_UINT, /* any integer from zero up, however it is spelled */
    CKPT_MSGPACK_NEGATIVE,
    CKPT_MSGPACK_FLOAT,
    CKPT_MSGPACK_STRING, /* `value` bytes follow, for this and the next two */
    CKPT_MSGPACK_BINARY,
    CKPT_MSGPACK_EXTENSION,
    CKPT_MSGPACK_ARRAY, /* `value` items follow */
    CKPT_MSGPACK_MAP,   /* `value` pairs of a key and an item follow */
} ckpt_msgpack_type;

typedef struct {
    ckpt_msgpack_type type;
    uint8_t extension;
    uint64_t offset;
    uint64_t value; /* a length, a count, or the bits of a number */
} ckpt_msgpack_head;

/* Reads a value's head, and leaves the cursor at what follows it. */
CKPT_MUST_USE bool ckpt_msgpack_next(ckpt_cursor *cursor, ckpt_msgpack_head *head);

/* The bytes that follow the head of a string, a binary or an extension; 0 for other types. */
uint64_t ckpt_msgpack_body_size(const ckpt_msgpack_head *head);

/* Reads a head that must be of `type`, or fails as malformed for `reason`. */
CKPT_MUST_USE bool ckpt_msgpack_expect(ckpt_cursor *cursor, ckpt_msgpack_type type, uint64_t *value,
                                       const char *reason);

/* Reads a whole string or binary, or fails as malformed for `reason`. */
CKPT_MUST_USE bool ckpt_msgpack_text(ckpt_cursor *cursor, ckpt_bytes *text, const char *reason);

/* Passes one whole value, however deeply it nests. */
CKPT_MUST_USE bool ckpt_msgpack_skip(ckpt_cursor *cursor);

/* Moves from the head of a map to the item under `key`. False if there is none, or no map. */
CKPT_MUST_USE bool ckpt_msgpack_find(ckpt_cursor *cursor, const char *key);

#endif
