#include "tensorflow/salvage_writer.h"

#include "tensorflow/table.h"

/* The loader reads a whole block to find one key. */
enum { BLOCK_SIZE = 64 * 1024, FOOTER_HANDLES_SIZE = 40 };

void ckpt_tf_add_bytes(ckpt_tf_draft *draft, ckpt_bytes bytes)
{
    ckpt_buffer_append(draft->arena, &draft->buffer, bytes);
}

static void add_fixed(ckpt_tf_draft *draft, uint64_t value, size_t width)
{
    uint8_t bytes[sizeof value];
    ckpt_store_le(bytes, value, width);
    ckpt_tf_add_bytes(draft, (ckpt_bytes){bytes, width});
}

void ckpt_tf_add_varint(ckpt_tf_draft *draft, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        add_fixed(draft, value | 0x80, 1);
    add_fixed(draft, value, 1);
}

void ckpt_tf_add_u32le(ckpt_tf_draft *draft, uint32_t value)
{
    add_fixed(draft, value, sizeof value);
}

void ckpt_tf_add_field(ckpt_tf_draft *draft, uint32_t number, ckpt_proto_type type, uint64_t value)
{
    ckpt_tf_add_varint(draft, (uint64_t)number << 3 | type);
    if (type == CKPT_PROTO_FIXED32)
        ckpt_tf_add_u32le(draft, (uint32_t)value);
    else
        ckpt_tf_add_varint(draft, value);
}

void ckpt_tf_add_passed(ckpt_tf_draft *draft, const ckpt_cursor *message,
                        const ckpt_proto_field *field)
{
    ckpt_tf_add_bytes(draft, (ckpt_bytes){message->memory + (field->offset - message->origin),
                                          message->offset - field->offset});
}

ckpt_tf_table_writer ckpt_tf_table_begin(ckpt_arena *arena, ckpt_salvager *salvager)
{
    return (ckpt_tf_table_writer){salvager, {{arena}, {arena}}, {{arena}, {arena}}, {arena}};
}

/* Every row spells its key in full, and so is a restart point. */
static void add_row(ckpt_tf_block_draft *block, ckpt_bytes key, ckpt_bytes value)
{
    ckpt_tf_add_u32le(&block->restarts, (uint32_t)block->rows.buffer.count);
    ckpt_tf_add_varint(&block->rows, 0);
    ckpt_tf_add_varint(&block->rows, key.size);
    ckpt_tf_add_varint(&block->rows, value.size);
    ckpt_tf_add_bytes(&block->rows, key);
    ckpt_tf_add_bytes(&block->rows, value);
}

/* Writes and empties the block, and adds its place to `handles`. */
static void put_block(ckpt_tf_table_writer *table, ckpt_tf_block_draft *block)
{
    ckpt_tf_draft *rows = &block->rows;
    if (block->restarts.buffer.count == 0)
        ckpt_tf_add_u32le(&block->restarts, 0);
    ckpt_tf_add_bytes(rows, ckpt_tf_draft_bytes(&block->restarts));
    ckpt_tf_add_u32le(rows, (uint32_t)(block->restarts.buffer.count / sizeof(uint32_t)));
    ckpt_tf_add_varint(&table->handles, table->size);
    ckpt_tf_add_varint(&table->handles, rows->buffer.count);
    add_fixed(rows, CKPT_TF_PLAIN, 1);
    ckpt_tf_add_u32le(rows, ckpt_crc_mask(ckpt_crc32c(0, ckpt_tf_draft_bytes(rows))));
    ckpt_salvage_put(table->salvager, ckpt_tf_draft_bytes(rows));
    table->size += rows->buffer.count;
    rows->buffer.count = block->restarts.buffer.count = 0;
}

static void put_data_block(ckpt_tf_table_writer *table)
{
    put_block(table, &table->data);
    add_row(&table->index, table->last_key, ckpt_tf_draft_bytes(&table->handles));
    table->handles.buffer.count = 0;
}

void ckpt_tf_table_add(ckpt_tf_table_writer *table, ckpt_bytes key, ckpt_bytes value)
{
    if (table->data.rows.buffer.count >= BLOCK_SIZE)
        put_data_block(table);
    add_row(&table->data, key, value);
    table->last_key = key;
}

void ckpt_tf_table_finish(ckpt_tf_table_writer *table)
{
    put_data_block(table);
    put_block(table, &table->data); /* empty by now, it serves as the metaindex block */
    put_block(table, &table->index);
    for (size_t size = table->handles.buffer.count; size < FOOTER_HANDLES_SIZE; size++)
        add_fixed(&table->handles, 0, 1);
    ckpt_tf_add_bytes(&table->handles, CKPT_TF_TABLE_MAGIC);
    ckpt_salvage_put(table->salvager, ckpt_tf_draft_bytes(&table->handles));
}
