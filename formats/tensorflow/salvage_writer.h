/* Writing what a bundle is made of: protobuf fields, and the table that table.h reads. */
#ifndef CKPT_TENSORFLOW_SALVAGE_WRITER_H
#define CKPT_TENSORFLOW_SALVAGE_WRITER_H

#include "reader/format.h"
#include "wire/protobuf.h"

/* Bytes under construction. A failure shows in the arena. */
typedef struct {
    ckpt_arena *arena;
    ckpt_buffer buffer;
} ckpt_tf_draft;

static inline ckpt_bytes ckpt_tf_draft_bytes(const ckpt_tf_draft *draft)
{
    return ckpt_buffer_bytes(&draft->buffer);
}

void ckpt_tf_add_bytes(ckpt_tf_draft *draft, ckpt_bytes bytes);
void ckpt_tf_add_varint(ckpt_tf_draft *draft, uint64_t value);
void ckpt_tf_add_u32le(ckpt_tf_draft *draft, uint32_t value);

/* A field with a number, or with the size of a body that the caller adds. */
void ckpt_tf_add_field(ckpt_tf_draft *draft, uint32_t number, ckpt_proto_type type, uint64_t value);

/* The field that a cursor over memory has just passed, as it was spelled. */
void ckpt_tf_add_passed(ckpt_tf_draft *draft, const ckpt_cursor *message,
                        const ckpt_proto_field *field);

typedef struct {
    ckpt_tf_draft rows, restarts;
} ckpt_tf_block_draft;

typedef struct {
    ckpt_salvager *salvager;
    ckpt_tf_block_draft data, index;
    ckpt_tf_draft handles;
    ckpt_bytes last_key;
    uint64_t size; /* written so far */
} ckpt_tf_table_writer;

/* The table goes into the salvager's current file. Keys ascend, and are borrowed. */
ckpt_tf_table_writer ckpt_tf_table_begin(ckpt_arena *arena, ckpt_salvager *salvager);
void ckpt_tf_table_add(ckpt_tf_table_writer *table, ckpt_bytes key, ckpt_bytes value);
void ckpt_tf_table_finish(ckpt_tf_table_writer *table);

#endif
