/*
 * Python pickles of protocols 0 to 5 as graphs of inert nodes. Nothing is imported or called.
 * https://github.com/python/cpython/blob/main/Lib/pickletools.py
 */
#ifndef CKPT_WIRE_PICKLE_H
#define CKPT_WIRE_PICKLE_H

#include "base/list.h"
#include "wire/cursor.h"

typedef enum {
    CKPT_PICKLE_OTHER, /* a float, a huge number, or whatever did not fit the budget */
    CKPT_PICKLE_NONE,
    CKPT_PICKLE_NUMBER, /* True and False too */
    CKPT_PICKLE_STRING,
    CKPT_PICKLE_BYTES, /* also Python 2's str, which has its text as well */
    CKPT_PICKLE_GLOBAL,
    CKPT_PICKLE_TUPLE,
    CKPT_PICKLE_LIST, /* or a set */
    CKPT_PICKLE_DICT,
    CKPT_PICKLE_CALL,       /* an object that `callee` would make */
    CKPT_PICKLE_PERSISTENT, /* its id is in `arguments` */
} ckpt_pickle_type;

typedef struct ckpt_pickle {
    ckpt_pickle_type type;
    bool is_keyed; /* `items` holds keys and values in turn */
    bool is_visited;
    union {
        int64_t number;
        struct {
            const char *text; /* NULL if long or binary; "module.name" for a global */
            uint64_t offset, size;
        };
        struct {
            struct ckpt_pickle *callee, *arguments, *state; /* each may be NULL */
        };
    };
    CKPT_LIST(struct ckpt_pickle *) items;
} ckpt_pickle;

typedef struct {
    /* Bytes to spend on nodes. Beyond them the pickle is still checked, but no longer kept. */
    uint64_t budget;
    /*
     * Further bytes for only the nodes that give the size of joblib's arrays, which stand between
     * the opcodes. With 0 the pickle is read as Python's own loader reads it.
     */
    uint64_t joblib_budget;

    ckpt_pickle *root;
    CKPT_LIST(ckpt_pickle *) persistent; /* every such id, whether or not the root leads to it */
    /* Every wrapper of joblib's in the same way. Its `arguments` are the array's bytes. */
    CKPT_LIST(ckpt_pickle *) joblib_arrays;
    bool is_partial; /* the budget ran out, so a reference to an unknown object is no fault */
} ckpt_unpickling;

/* Takes one pickle, through its STOP. Set the budgets and leave the other members zero. */
CKPT_MUST_USE bool ckpt_pickle_parse(ckpt_cursor *cursor, ckpt_arena *arena,
                                     ckpt_unpickling *unpickling);

/* Whether the bytes open a pickle of protocol 2 or later. Earlier ones have no magic. */
static inline bool ckpt_pickle_has_magic(ckpt_bytes bytes)
{
    return bytes.size >= 2 && bytes.data[0] == 0x80 && bytes.data[1] >= 2 && bytes.data[1] <= 5;
}

/* Everything below takes NULL, or a node of another type, as "absent". */

static inline bool ckpt_pickle_is(const ckpt_pickle *node, ckpt_pickle_type type)
{
    return node && node->type == type;
}

/* Of a tuple or a list. */
size_t ckpt_pickle_count(const ckpt_pickle *sequence);
ckpt_pickle *ckpt_pickle_at(const ckpt_pickle *sequence, size_t index);

/* The value under a string key in a dict, or an object's attribute. Linear in their number. */
ckpt_pickle *ckpt_pickle_get(const ckpt_pickle *node, const char *key);

const char *ckpt_pickle_string(const ckpt_pickle *node);
const char *ckpt_pickle_global(const ckpt_pickle *node);

/* The global that a call names. */
const char *ckpt_pickle_callee(const ckpt_pickle *call);

/* False unless it is a number that is not negative. */
CKPT_MUST_USE bool ckpt_pickle_u64(const ckpt_pickle *node, uint64_t *number);

enum { CKPT_PICKLE_MAX_RANK = 64 };

typedef struct {
    uint64_t sizes[CKPT_PICKLE_MAX_RANK];
    uint32_t rank;
} ckpt_pickle_shape;

/* A sequence of such numbers, bare or as the argument of a call such as torch.Size. */
CKPT_MUST_USE bool ckpt_pickle_shape_of(const ckpt_pickle *node, ckpt_pickle_shape *shape);

/* `path` is the keys and indexes from the root, with dots, and lasts for the call. False stops. */
typedef bool ckpt_pickle_visitor(void *context, ckpt_pickle *node, ckpt_bytes path);

/*
 * Shows the visitor every call and persistent id, once for each reference to it, and enters each
 * node once. A graph can be walked only once. Keys in `omitted_keys`, which ends with NULL, are
 * left out of paths. False if it was stopped or memory ran out.
 */
bool ckpt_pickle_walk(ckpt_pickle *root, ckpt_arena *arena, const char *const *omitted_keys,
                      ckpt_pickle_visitor *visitor, void *context);

#endif
