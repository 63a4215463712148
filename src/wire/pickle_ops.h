/* The opcodes of a pickle with their operands, one at a time. */
#ifndef CKPT_WIRE_PICKLE_OPS_H
#define CKPT_WIRE_PICKLE_OPS_H

#include "wire/cursor.h"

typedef enum {
    CKPT_OP_UNKNOWN,
    CKPT_OP_PROTO,
    CKPT_OP_FRAME,
    CKPT_OP_STOP,
    CKPT_OP_MARK,
    CKPT_OP_POP,
    CKPT_OP_DROP, /* its operands, for no effect */
    CKPT_OP_DUP,
    CKPT_OP_PUT,
    CKPT_OP_MEMOIZE,
    CKPT_OP_GET,
    CKPT_OP_OTHER,
    CKPT_OP_NONE,
    CKPT_OP_NUMBER,
    CKPT_OP_STRING,
    CKPT_OP_OLD_STRING,
    CKPT_OP_BYTES,
    CKPT_OP_GLOBAL,
    CKPT_OP_STACK_GLOBAL,
    CKPT_OP_TUPLE,
    CKPT_OP_LIST,
    CKPT_OP_DICT,
    CKPT_OP_APPEND,
    CKPT_OP_SET_ITEMS,
    CKPT_OP_CALL,
    CKPT_OP_INSTANCE,
    CKPT_OP_BUILD,
    CKPT_OP_PERSISTENT,
} ckpt_pickle_action;

enum { CKPT_OP_TO_MARK = UINT8_MAX, CKPT_OP_MAX_TEXT = 1024 };

typedef struct {
    ckpt_pickle_action action;
    uint8_t pops;          /* how many operands it takes off the stack, or CKPT_OP_TO_MARK */
    int64_t number;        /* a value, a memo index or a frame's size */
    uint64_t offset, size; /* of a string or of bytes, in the file */
    bool has_text;
    size_t text_size;
    uint8_t text[CKPT_OP_MAX_TEXT]; /* a short string, or "module.name" */
} ckpt_pickle_op;

/* Long operands are skipped without being read. */
CKPT_MUST_USE bool ckpt_pickle_take_op(ckpt_cursor *cursor, ckpt_pickle_op *op);

#endif
