/* Thrift's compact protocol: apache/thrift, doc/specs/thrift-compact-protocol.md. */
#ifndef CKPT_WIRE_THRIFT_H
#define CKPT_WIRE_THRIFT_H

#include "wire/cursor.h"

enum { CKPT_THRIFT_KEPT_IDS = 16 };

/* The integers and booleans of one struct, by their ids. An absent one is 0. */
typedef struct {
    uint32_t present; /* a bit for each id, whatever the type of its field */
    int64_t values[CKPT_THRIFT_KEPT_IDS];
} ckpt_thrift_struct;

#define CKPT_THRIFT_BIT(id) (UINT32_C(1) << (id))

/* Whether it has every field in `bits`. */
static inline bool ckpt_thrift_has(const ckpt_thrift_struct *fields, uint32_t bits)
{
    return (fields->present & bits) == bits;
}

/* Either hook may be NULL. Each is called for a field of its type, and for each item of a list. */
typedef struct {
    /* Reads the struct at the cursor, or returns false to have it skipped. */
    bool (*on_struct)(void *context, ckpt_cursor *cursor, int id);
    void (*on_bytes)(void *context, ckpt_bytes bytes, int id);
    void *context;
} ckpt_thrift_visitor;

/* Reads one struct. False once any cursor that shares the fault has failed. */
bool ckpt_thrift_read(ckpt_cursor *cursor, ckpt_thrift_struct *fields, ckpt_thrift_visitor visitor);

#endif
