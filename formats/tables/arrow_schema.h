/* An Arrow schema, as far as it says which buffers a batch has: apache/arrow, format/Schema.fbs. */
#ifndef CKPT_TABLES_ARROW_SCHEMA_H
#define CKPT_TABLES_ARROW_SCHEMA_H

#include "base/map.h"
#include "wire/flatbuffer.h"

/* The buffers of an array, each a letter of its `layout`. */
enum {
    CKPT_ARROW_VALIDITY = 'v',
    CKPT_ARROW_VALUES = 'f',   /* of `bits` each */
    CKPT_ARROW_OFFSETS = 'o',  /* the same and one more, into the next buffer or the child */
    CKPT_ARROW_BYTES = 'b',    /* that offsets point into */
    CKPT_ARROW_TEXT = 's',     /* the same in UTF-8 */
    CKPT_ARROW_TAGS = 't',     /* of a union, a byte each, after a validity buffer in version 4 */
    CKPT_ARROW_VARIADIC = '*', /* as many as the batch says */
};

typedef struct ckpt_arrow_field {
    const char *name; /* of its column */
    const char *layout;
    uint64_t bits;
    uint64_t stride; /* the values that each child has for one of its own; 0 if that varies */
    const struct ckpt_arrow_field *children;
    size_t child_count;
} ckpt_arrow_field;

typedef struct {
    const ckpt_arrow_field *fields;
    size_t field_count;
    ckpt_map dictionaries; /* the field of its values, by a dictionary's id */
    bool is_big_endian;
    bool is_from_datasets;
} ckpt_arrow_schema;

/* NULL on a fault, which the table's cursor has, or if the arena fails. */
const ckpt_arrow_schema *ckpt_arrow_schema_read(ckpt_arena *arena, const ckpt_flat_table *table);

/* Added up over the columns, these tell one set of names from another. Never 0. */
uint64_t ckpt_arrow_hash_name(const char *name);

/* Whether a vector of KeyValue has the key. `value` may be NULL. */
bool ckpt_arrow_find_key(const ckpt_flat_table *table, unsigned slot, const char *key,
                         ckpt_bytes *value);

/* Records a fault unless a message or a footer is of version 4 or 5. Gives that number. */
unsigned ckpt_arrow_version(const ckpt_flat_table *root);

#endif
