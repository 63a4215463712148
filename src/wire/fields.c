#include "wire/fields.h"

static void write_number(ckpt_fields *fields, uint64_t value)
{
    for (; value > 0x7f; value >>= 7)
        (void)CKPT_PUSH(fields->arena, &fields->written, (uint8_t)(value | 0x80));
    (void)CKPT_PUSH(fields->arena, &fields->written, (uint8_t)value);
}

uint64_t ckpt_field_number(ckpt_fields *fields, uint64_t value, uint64_t most)
{
    if (!fields->is_reading) {
        write_number(fields, value);
        fields->has_failed |= value > most;
        return value;
    }
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_cursor_over(fields->rest, 0, &fault);
    fields->has_failed |= !ckpt_cursor_varint(&cursor, &value) || value > most;
    fields->rest = ckpt_bytes_after(fields->rest, cursor.offset);
    return fields->has_failed ? 0 : value;
}

/* Of things that take at least a byte each. */
static size_t field_count(ckpt_fields *fields, size_t count)
{
    count = ckpt_field_number(fields, count, SIZE_MAX);
    fields->has_failed |= fields->is_reading && count > fields->rest.size;
    return fields->is_reading && fields->has_failed ? 0 : count;
}

void ckpt_field_bytes(ckpt_fields *fields, ckpt_bytes *bytes)
{
    size_t size = field_count(fields, bytes->size);
    if (!fields->is_reading) {
        ckpt_buffer_append(fields->arena, &fields->written, *bytes);
        return;
    }
    *bytes = ckpt_bytes_first(fields->rest, size);
    fields->rest = ckpt_bytes_after(fields->rest, size);
}

void ckpt_field_text(ckpt_fields *fields, const char **text)
{
    ckpt_bytes bytes = ckpt_bytes_of(*text ? *text : "");
    bool is_there = ckpt_field_number(fields, *text != NULL, 1);
    if (is_there)
        ckpt_field_bytes(fields, &bytes);
    if (fields->is_reading)
        *text = is_there ? ckpt_arena_text(fields->arena, bytes) : NULL;
}

void ckpt_field_texts(ckpt_fields *fields, ckpt_strings *texts)
{
    CKPT_FIELD_COUNT(fields, texts);
    CKPT_EACH (text, texts) {
        ckpt_field_text(fields, text);
        fields->has_failed |= !*text;
    }
}

void *ckpt_field_items(ckpt_fields *fields, void *items, size_t *count, size_t item_size)
{
    *count = field_count(fields, *count);
    if (fields->is_reading)
        items = *count ? ckpt_arena_array(fields->arena, *count, item_size) : NULL;
    *count = items ? *count : 0;
    return items;
}
