#include "wire/flatbuffer.h"

enum { VTABLE_HEADER_SIZE = 4, STEPS_A_BYTE = 4, BYTES_A_STEP = 16 };

#define MOST_STEPS (UINT64_C(1) << 26)

static bool fail(ckpt_flatbuffer *buffer, uint64_t offset, const char *reason)
{
    return ckpt_fault_set(buffer->cursor.fault, CKPT_FAULT_MALFORMED, offset, reason);
}

/* Whether the range lies within the buffer. If so, the cursor stands at it. */
static bool reach(ckpt_flatbuffer *buffer, uint64_t offset, uint64_t size)
{
    ckpt_cursor *cursor = &buffer->cursor;
    if (ckpt_cursor_failed(cursor))
        return false;
    if (ckpt_fits(offset, size, cursor->end)) {
        cursor->offset = offset;
        return true;
    }
    if (cursor->nested)
        return ckpt_cursor_malformed(cursor, "an offset points past the end of its flatbuffer");
    return ckpt_fault_set(cursor->fault, CKPT_FAULT_CUT, cursor->end,
                          "its tables point past the end");
}

static const uint8_t *bytes_at(ckpt_flatbuffer *buffer, uint64_t offset, size_t size)
{
    uint64_t steps = 1 + size / BYTES_A_STEP;
    if (!reach(buffer, offset, size))
        return NULL;
    if (steps > buffer->steps_left) {
        ckpt_cursor_fail(&buffer->cursor, CKPT_FAULT_LIMIT,
                         "its tables are too many, or are shared too often, to be walked");
        return NULL;
    }
    buffer->steps_left -= steps;
    return ckpt_cursor_peek(&buffer->cursor, size);
}

static uint64_t number_at(ckpt_flatbuffer *buffer, uint64_t offset, size_t size)
{
    const uint8_t *at = bytes_at(buffer, offset, size);
    uint64_t number = 0;
    for (size_t i = 0; at && i < size; i++)
        number |= (uint64_t)at[i] << 8 * i;
    return number;
}

/* Moves from a stored offset to the object that it points to. */
static bool follow(ckpt_flatbuffer *buffer, uint64_t *offset)
{
    uint64_t distance = number_at(buffer, *offset, CKPT_FLAT_OFFSET_SIZE);
    if (distance == 0 || distance > INT32_MAX ||
        (*offset + distance - buffer->start) % CKPT_FLAT_OFFSET_SIZE)
        return fail(buffer, *offset, "an offset in its flatbuffer is invalid");
    *offset += distance;
    return true;
}

static ckpt_flat_table table_behind(ckpt_flatbuffer *buffer, uint64_t offset)
{
    if (!follow(buffer, &offset))
        return (ckpt_flat_table){0};
    int64_t back = (int32_t)number_at(buffer, offset, sizeof(int32_t));
    uint64_t vtable = offset - back;
    uint64_t sizes = back > (int64_t)(offset - buffer->start) ||
                             vtable % sizeof(uint16_t) != buffer->start % sizeof(uint16_t)
                         ? 0
                         : number_at(buffer, vtable, VTABLE_HEADER_SIZE);
    uint16_t vtable_size = (uint16_t)sizes, table_size = (uint16_t)(sizes >> 16);
    if (vtable_size < VTABLE_HEADER_SIZE || vtable_size % sizeof(uint16_t)) {
        fail(buffer, offset, "a table in its flatbuffer has no valid list of fields");
        return (ckpt_flat_table){0};
    }
    size_t count = ckpt_min((vtable_size - VTABLE_HEADER_SIZE) / sizeof(uint16_t), CKPT_FLAT_SLOTS);
    const uint8_t *slots =
        reach(buffer, vtable, vtable_size) && reach(buffer, offset, table_size)
            ? bytes_at(buffer, vtable + VTABLE_HEADER_SIZE, count * sizeof(uint16_t))
            : NULL;
    ckpt_flat_table table = {slots ? buffer : NULL, offset};
    for (size_t i = 0; slots && i < count; i++)
        table.slots[i] = ckpt_load_u16le(slots + i * sizeof(uint16_t));
    return table;
}

ckpt_flat_table ckpt_flat_root(ckpt_flatbuffer *buffer, ckpt_cursor cursor)
{
    uint64_t steps = ckpt_min(ckpt_cursor_left(&cursor), MOST_STEPS / STEPS_A_BYTE) * STEPS_A_BYTE;
    *buffer = (ckpt_flatbuffer){cursor, cursor.offset, steps};
    return table_behind(buffer, cursor.offset);
}

uint64_t ckpt_flat_number(const ckpt_flat_table *table, unsigned slot, size_t size,
                          uint64_t fallback)
{
    return table->buffer && table->slots[slot]
               ? number_at(table->buffer, table->offset + table->slots[slot], size)
               : fallback;
}

ckpt_flat_table ckpt_flat_child(const ckpt_flat_table *table, unsigned slot)
{
    return table->buffer && table->slots[slot]
               ? table_behind(table->buffer, table->offset + table->slots[slot])
               : (ckpt_flat_table){0};
}

ckpt_flat_vector ckpt_flat_items(const ckpt_flat_table *table, unsigned slot, size_t item_size)
{
    uint64_t offset = table->offset + table->slots[slot];
    if (!table->buffer || !table->slots[slot] || !follow(table->buffer, &offset))
        return (ckpt_flat_vector){0};
    uint64_t count = number_at(table->buffer, offset, sizeof(uint32_t));
    offset += sizeof(uint32_t);
    return reach(table->buffer, offset, count * item_size)
               ? (ckpt_flat_vector){table->buffer, offset, count, item_size}
               : (ckpt_flat_vector){0};
}

ckpt_bytes ckpt_flat_string(const ckpt_flat_table *table, unsigned slot, size_t most)
{
    ckpt_flat_vector text = ckpt_flat_items(table, slot, 1);
    if (!text.buffer)
        return CKPT_LITERAL("");
    if (number_at(text.buffer, text.offset + text.count, 1))
        fail(text.buffer, text.offset, "a string in its flatbuffer is not terminated");
    size_t size = ckpt_min(text.count, most);
    const uint8_t *at = bytes_at(text.buffer, text.offset, size);
    return at ? (ckpt_bytes){at, size} : CKPT_LITERAL("");
}

uint64_t ckpt_flat_number_at(const ckpt_flat_vector *vector, uint64_t index, size_t inside,
                             size_t size)
{
    return index < vector->count
               ? number_at(vector->buffer, vector->offset + index * vector->item_size + inside,
                           size)
               : 0;
}

ckpt_flat_table ckpt_flat_table_at(const ckpt_flat_vector *vector, uint64_t index)
{
    return index < vector->count
               ? table_behind(vector->buffer, vector->offset + index * CKPT_FLAT_OFFSET_SIZE)
               : (ckpt_flat_table){0};
}

void ckpt_flat_malformed(const ckpt_flat_table *table, const char *reason)
{
    if (table->buffer)
        fail(table->buffer, table->offset, reason);
}

static void verify_field(const ckpt_flat_table *table, const ckpt_flat_field *field)
{
    if (field->kind == CKPT_FLAT_STRING) {
        ckpt_flat_string(table, field->slot, 0);
    } else if (field->kind == CKPT_FLAT_NUMBERS) {
        ckpt_flat_items(table, field->slot, field->detail);
    } else if (field->kind == CKPT_FLAT_TABLES) {
        ckpt_flat_vector tables = ckpt_flat_items(table, field->slot, CKPT_FLAT_OFFSET_SIZE);
        for (uint64_t i = 0; ckpt_flat_has(&tables, i); i++) {
            ckpt_flat_table item = ckpt_flat_table_at(&tables, i);
            ckpt_flat_verify(&item, field->type);
        }
    } else if (field->kind == CKPT_FLAT_TABLE ||
               ckpt_flat_number(table, field->slot - 1U, 1, 0) == field->detail) {
        ckpt_flat_table child = ckpt_flat_child(table, field->slot);
        ckpt_flat_verify(&child, field->type);
    }
}

void ckpt_flat_verify(const ckpt_flat_table *table, const ckpt_flat_field *type)
{
    for (; table->buffer && type && type->kind != CKPT_FLAT_END; type++)
        if (table->slots[type->slot])
            verify_field(table, type);
}
