/* What the walk over objects (marshal.c) and over code objects (marshal_code.c) share. */
#ifndef CKPT_WIRE_MARSHAL_WALK_H
#define CKPT_WIRE_MARSHAL_WALK_H

#include "base/list.h"
#include "wire/marshal.h"

/* What an object is good for. A failed read has no traits at all. */
typedef enum {
    MARSHAL_READ = 1 << 0,
    MARSHAL_HASHABLE = 1 << 1,
    MARSHAL_BYTES = 1 << 2,
    MARSHAL_NAME = 1 << 3, /* str, which in Python 2 is the type of bytes */
    MARSHAL_TUPLE = 1 << 4,
    MARSHAL_NAMES = 1 << 5, /* a tuple of nothing but names */
    MARSHAL_CODE = 1 << 6,
    MARSHAL_NULL = 1 << 7,   /* no object, but the end of a dict */
    MARSHAL_SHARED = 1 << 8, /* reached through a reference */
} marshal_trait;

typedef struct {
    uint32_t traits;
    uint32_t size; /* of a tuple or of bytes */
    const uint8_t *data;
} marshal_object;

/* Plain pointers, not a cursor: objects average a dozen bytes, so each step has to be cheap. */
typedef struct {
    const uint8_t *start, *at, *end;
    const uint8_t *shortcuts_end; /* before it, the commonest objects need no test of bounds */
    unsigned version, depth;
    bool is_pypy;
    uint64_t effort; /* bytes that may still be looked at a second time */
    ckpt_arena *arena;
    CKPT_LIST(marshal_object) shared; /* what references name */
    ckpt_marshal_result result;
} marshal_walk;

/* Records that the input breaks a rule at `at`, and returns a failed read. */
marshal_object ckpt_marshal_reject(marshal_walk *walk, const uint8_t *at, const char *reason,
                                   const char *exception);

void ckpt_marshal_remark(marshal_walk *walk, const uint8_t *at, const char *reason);

/* Records that the input ends within an integer, and returns false. */
bool ckpt_marshal_lack_i32(marshal_walk *walk);

CKPT_MUST_USE static inline bool ckpt_marshal_i32(marshal_walk *walk, int32_t *value)
{
    *value = 0;
    if ((size_t)(walk->end - walk->at) < sizeof *value)
        return ckpt_marshal_lack_i32(walk);
    *value = (int32_t)ckpt_load_u32le(walk->at);
    walk->at += sizeof *value;
    return true;
}

/* Any object but the end of a dict. */
marshal_object ckpt_marshal_object(marshal_walk *walk);

/* What follows the type byte of a code object. */
marshal_object ckpt_marshal_code(marshal_walk *walk);

#endif
