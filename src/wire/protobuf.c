#include "wire/protobuf.h"

enum { END_GROUP = 4 };

/* A group's start and its end each count as one field here. */
static bool read_field(ckpt_cursor *message, ckpt_proto_field *field)
{
    ckpt_cursor start = *message;
    uint64_t tag;
    if (!ckpt_cursor_varint(message, &tag))
        return false;
    if (tag >> 3 == 0 || tag > UINT32_MAX || (tag & 7) > CKPT_PROTO_FIXED32)
        return ckpt_cursor_malformed(&start, "a protobuf tag is invalid");
    field->number = (uint32_t)(tag >> 3);
    field->type = (ckpt_proto_type)(tag & 7);
    field->offset = start.offset;
    field->value = 0;
    bool read = true;
    if (field->type == CKPT_PROTO_VARINT || field->type == CKPT_PROTO_BYTES)
        read = ckpt_cursor_varint(message, &field->value);
    else if (field->type == CKPT_PROTO_FIXED32 || field->type == CKPT_PROTO_FIXED64)
        read =
            ckpt_cursor_uint_le(message, field->type == CKPT_PROTO_FIXED32 ? 4 : 8, &field->value);
    uint64_t size = field->type == CKPT_PROTO_BYTES ? field->value : 0;
    return read && ckpt_cursor_sub(message, size, &field->body);
}

static bool skip_group(ckpt_cursor *message, uint32_t number)
{
    enum { DEEPEST = 100 }; /* as in protobuf's own parser */
    uint32_t open[DEEPEST] = {number};
    for (size_t depth = 1; depth;) {
        ckpt_proto_field inner;
        if (!read_field(message, &inner))
            return false;
        if ((int)inner.type == END_GROUP && open[--depth] != inner.number)
            return ckpt_cursor_malformed(message, "a protobuf group ends with another's tag");
        if (inner.type == CKPT_PROTO_GROUP && depth == DEEPEST)
            return ckpt_cursor_malformed(message, "protobuf groups nest too deeply");
        if (inner.type == CKPT_PROTO_GROUP)
            open[depth++] = inner.number;
    }
    return true;
}

bool ckpt_proto_next(ckpt_cursor *message, ckpt_proto_field *field)
{
    if (ckpt_cursor_left(message) == 0 || ckpt_cursor_failed(message) ||
        !read_field(message, field))
        return false;
    if ((int)field->type == END_GROUP)
        return ckpt_fault_set(message->fault, CKPT_FAULT_MALFORMED, field->offset,
                              "a protobuf group ends that never began");
    return field->type != CKPT_PROTO_GROUP || skip_group(message, field->number);
}

ckpt_bytes ckpt_proto_bytes(const ckpt_proto_field *field)
{
    ckpt_cursor body = field->body;
    ckpt_bytes bytes;
    return ckpt_cursor_take(&body, ckpt_cursor_left(&body), &bytes) ? bytes : CKPT_LITERAL("");
}
