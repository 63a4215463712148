/* The interpreters whose bytecode can be read. */
#ifndef CKPT_PYTHON_RELEASE_H
#define CKPT_PYTHON_RELEASE_H

#include "wire/marshal.h"

typedef struct {
    const char *name;     /* "CPython 3.11" */
    const char *tag;      /* in the names of its caches */
    unsigned version;     /* CKPT_PYTHON(3, 11) */
    uint16_t magic;       /* of every final release */
    uint16_t first_magic; /* of its first pre-release; layouts changed among those */
    bool is_pypy;
} ckpt_python_release;

/* NULL if there is none. */
const ckpt_python_release *ckpt_python_release_of_magic(uint16_t magic);
const ckpt_python_release *ckpt_python_release_of_tag(ckpt_bytes tag);

#endif
