/*
 * Protobuf's text format, field by field and without a schema:
 * https://protobuf.dev/reference/protobuf/textformat-spec/
 */
#ifndef CKPT_TENSORFLOW_TEXTPROTO_H
#define CKPT_TENSORFLOW_TEXTPROTO_H

#include "wire/cursor.h"

enum { CKPT_TEXTPROTO_DEEPEST = 100, CKPT_TEXTPROTO_NAME = 80, CKPT_TEXTPROTO_VALUE = 4096 };

typedef enum {
    CKPT_TEXTPROTO_STRING,
    CKPT_TEXTPROTO_WORD, /* a number or an enumerator */
    CKPT_TEXTPROTO_OPEN,
    CKPT_TEXTPROTO_CLOSE,
} ckpt_textproto_kind;

/* Valid until the next field. Longer names and values than the sizes above lose their ends. */
typedef struct {
    ckpt_textproto_kind kind;
    const char *name; /* an extension's is what stands in its brackets */
    ckpt_bytes value; /* unescaped */
    uint64_t offset;
    size_t depth; /* of the message that has the field; 0 at the top */
} ckpt_textproto_field;

/* It starts zeroed but for `cursor`. */
typedef struct {
    ckpt_cursor cursor;
    size_t depth, value_size;
    struct {
        char name[CKPT_TEXTPROTO_NAME];
        uint8_t closer;
        bool in_list;
        bool after_value;
    } levels[CKPT_TEXTPROTO_DEEPEST + 1];
    uint8_t value[CKPT_TEXTPROTO_VALUE];
} ckpt_textproto;

/* Each item of a list is a field. False at the end of the text, and after a fault. */
CKPT_MUST_USE bool ckpt_textproto_next(ckpt_textproto *text, ckpt_textproto_field *field);

#endif
