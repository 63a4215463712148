/*
 * Records that only we write and read: numbers as LEB128, and bytes after their size. Each call
 * writes a field or reads it, so that one function describes a record in both directions.
 */
#ifndef CKPT_WIRE_FIELDS_H
#define CKPT_WIRE_FIELDS_H

#include "base/list.h"
#include "wire/cursor.h"

typedef struct {
    ckpt_arena *arena; /* for what is written, and for the texts and lists that are read */
    ckpt_buffer written;
    bool is_reading;
    ckpt_bytes rest;
    bool has_failed; /* from then on, each field reads as zero or empty */
} ckpt_fields;

static inline ckpt_fields ckpt_fields_to_read(ckpt_arena *arena, ckpt_bytes bytes)
{
    return (ckpt_fields){arena, .is_reading = true, .rest = bytes};
}

/* Whether all went well, and nothing is left to read. */
static inline bool ckpt_fields_end(const ckpt_fields *fields)
{
    return !fields->has_failed && fields->rest.size == 0 && fields->arena->state == CKPT_ARENA_OK;
}

/* Returns `value` when writing. More than `most` is a failure. */
uint64_t ckpt_field_number(ckpt_fields *fields, uint64_t value, uint64_t most);

/* For an integer, an enumeration or a bool. */
#define CKPT_FIELD(fields, member, most)                                                           \
    ((member) = (__typeof__(member))ckpt_field_number(fields, (uint64_t)(member), most))

/* What is read points into the record. */
void ckpt_field_bytes(ckpt_fields *fields, ckpt_bytes *bytes);

/* The text may be NULL. */
void ckpt_field_text(ckpt_fields *fields, const char **text);
void ckpt_field_texts(ckpt_fields *fields, ckpt_strings *texts);

/* For CKPT_FIELD_COUNT: the items to go through, which are new and zeroed when reading. */
void *ckpt_field_items(ckpt_fields *fields, void *items, size_t *count, size_t item_size);

/* The length of a list. Each of its items must follow, with at least one field. */
#define CKPT_FIELD_COUNT(fields, list)                                                             \
    ((list)->items = ckpt_field_items(fields, (list)->items, &(list)->count,                       \
                                      sizeof(__typeof__(*(list)->items))))

#endif
