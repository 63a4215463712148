/*
 * FlatBuffers: https://flatbuffers.dev/internals/
 *
 * Whatever is absent, or follows a fault, reads as an absent table, an empty vector or the default.
 * So a caller walks on regardless, and asks the cursor for the fault before it concludes anything.
 */
#ifndef CKPT_WIRE_FLATBUFFER_H
#define CKPT_WIRE_FLATBUFFER_H

#include "wire/cursor.h"

typedef struct {
    ckpt_cursor cursor;
    uint64_t start;
    uint64_t steps_left; /* objects can be shared, so the bytes alone do not bound a walk */
} ckpt_flatbuffer;

enum { CKPT_FLAT_SLOTS = 20 };

typedef struct {
    ckpt_flatbuffer *buffer; /* NULL if the table is absent */
    uint64_t offset;
    uint16_t slots[CKPT_FLAT_SLOTS];
} ckpt_flat_table;

typedef struct {
    ckpt_flatbuffer *buffer; /* NULL if the vector is absent */
    uint64_t offset, count;  /* of its items, which lie within the buffer */
    size_t item_size;
} ckpt_flat_vector;

/* Starts `buffer` on what is left of the cursor, and gives its root. */
ckpt_flat_table ckpt_flat_root(ckpt_flatbuffer *buffer, ckpt_cursor cursor);

/* An unsigned field of `size` bytes. */
uint64_t ckpt_flat_number(const ckpt_flat_table *table, unsigned slot, size_t size,
                          uint64_t fallback);

ckpt_flat_table ckpt_flat_child(const ckpt_flat_table *table, unsigned slot);

/* For a vector of tables, `item_size` is CKPT_FLAT_OFFSET_SIZE. */
enum { CKPT_FLAT_OFFSET_SIZE = 4 };
ckpt_flat_vector ckpt_flat_items(const ckpt_flat_table *table, unsigned slot, size_t item_size);

/* At most the first `most` bytes, valid as long as bytes taken from the cursor are. */
ckpt_bytes ckpt_flat_string(const ckpt_flat_table *table, unsigned slot, size_t most);

/* The `size` bytes from `inside` on, of a number or a struct in a vector. */
uint64_t ckpt_flat_number_at(const ckpt_flat_vector *vector, uint64_t index, size_t inside,
                             size_t size);

ckpt_flat_table ckpt_flat_table_at(const ckpt_flat_vector *vector, uint64_t index);

/* Whether there is such an item, and no fault so far: the condition of a loop. */
static inline bool ckpt_flat_has(const ckpt_flat_vector *vector, uint64_t index)
{
    return index < vector->count && !ckpt_cursor_failed(&vector->buffer->cursor);
}

/* Records a fault at the table, unless it is absent. */
void ckpt_flat_malformed(const ckpt_flat_table *table, const char *reason);

typedef enum {
    CKPT_FLAT_END,
    CKPT_FLAT_STRING,
    CKPT_FLAT_NUMBERS, /* a vector whose items have `detail` bytes */
    CKPT_FLAT_TABLE,
    CKPT_FLAT_TABLES,
    CKPT_FLAT_UNION, /* a table, if the slot before it holds the tag `detail` */
} ckpt_flat_kind;

/* A table's type is an array of its fields that point elsewhere, up to CKPT_FLAT_END. */
typedef struct ckpt_flat_field {
    ckpt_flat_kind kind;
    uint8_t slot, detail;
    const struct ckpt_flat_field *type; /* NULL for a table that points nowhere */
} ckpt_flat_field;

/* Visits all that the table leads to. The types must not be recursive. */
void ckpt_flat_verify(const ckpt_flat_table *table, const ckpt_flat_field *type);

#endif
