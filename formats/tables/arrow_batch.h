/* What the header of an Arrow batch promises of its buffers: apache/arrow, format/Message.fbs. */
#ifndef CKPT_TABLES_ARROW_BATCH_H
#define CKPT_TABLES_ARROW_BATCH_H

#include "base/list.h"
#include "digest/codec.h"
#include "tables/arrow_schema.h"

typedef struct {
    const ckpt_arrow_field *field;
    char role;                  /* a letter of the field's layout */
    uint64_t offset, size;      /* in the body, as stored */
    uint64_t count, null_count; /* of its array */
    uint64_t child_count;       /* to which offsets may rise; CKPT_UNKNOWN if bytes follow */
} ckpt_arrow_buffer;

typedef struct {
    CKPT_LIST(ckpt_arrow_buffer) buffers;
    uint64_t row_count; /* 0 for a dictionary */
    ckpt_codec codec;
} ckpt_arrow_batch;

enum { CKPT_ARROW_SCHEMA = 1, CKPT_ARROW_DICTIONARY, CKPT_ARROW_BATCH };
enum { CKPT_ARROW_MESSAGE_KIND = 1, CKPT_ARROW_MESSAGE_HEADER, CKPT_ARROW_MESSAGE_BODY_SIZE };

/* Fills `batch` anew from a message of either kind. A fault is in the message's cursor. */
void ckpt_arrow_batch_read(ckpt_arena *arena, const ckpt_arrow_schema *schema,
                           const ckpt_flat_table *message, ckpt_arrow_batch *batch);

#endif
