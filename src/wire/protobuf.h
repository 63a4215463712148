/* The protobuf wire format, field by field: https://protobuf.dev/programming-guides/encoding/ */
#ifndef CKPT_WIRE_PROTOBUF_H
#define CKPT_WIRE_PROTOBUF_H

#include "wire/cursor.h"

typedef enum {
    CKPT_PROTO_VARINT = 0,
    CKPT_PROTO_FIXED64 = 1,
    CKPT_PROTO_BYTES = 2,
    CKPT_PROTO_GROUP = 3, /* skipped whole */
    CKPT_PROTO_FIXED32 = 5,
} ckpt_proto_type;

typedef struct {
    uint32_t number;
    ckpt_proto_type type;
    uint64_t offset;  /* of the tag */
    uint64_t value;   /* the number, or the length of `body` */
    ckpt_cursor body; /* not yet read; empty unless the type is CKPT_PROTO_BYTES */
} ckpt_proto_field;

/* False at the end of the message, and once any cursor that shares its fault has failed. */
CKPT_MUST_USE bool ckpt_proto_next(ckpt_cursor *message, ckpt_proto_field *field);

/* Real parsers skip a known number of the wrong type as unknown, so test both. */
static inline bool ckpt_proto_is(const ckpt_proto_field *field, uint32_t number,
                                 ckpt_proto_type type)
{
    return field->number == number && field->type == type;
}

/* The body, valid as long as bytes taken from its cursor are; empty on failure. */
ckpt_bytes ckpt_proto_bytes(const ckpt_proto_field *field);

#endif
