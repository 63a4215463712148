/*
 * Walks Python's marshal format as its loader does, without building or running anything.
 * The specification is CPython's Python/marshal.c, with the tests of Objects/codeobject.c.
 */
#ifndef CKPT_WIRE_MARSHAL_H
#define CKPT_WIRE_MARSHAL_H

#include "base/arena.h"
#include "base/fault.h"

/* A language version, in a form that can be compared. */
#define CKPT_PYTHON(major, minor) ((major)*100U + (minor))

typedef struct {
    unsigned version;
    bool is_pypy; /* which tests strings more than CPython does, and counts less */
} ckpt_marshal_dialect;

typedef struct {
    ckpt_fault fault;
    const char *exception; /* what CPython raises for the fault; NULL if it dies instead */
    ckpt_fault oddity;     /* the first thing that CPython accepts but no compiler writes */
    uint64_t end;          /* of the code object, if there is no fault */
} ckpt_marshal_result;

/* The one code object that starts at `offset` in `file`. */
ckpt_marshal_result ckpt_marshal_walk_code(ckpt_arena *arena, ckpt_bytes file, size_t offset,
                                           ckpt_marshal_dialect dialect);

#endif
