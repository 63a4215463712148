#include "wire/ubjson.h"

typedef struct ckpt_ubjson_container container;

static const uint8_t number_sizes[UINT8_MAX + 1] = {
    ['i'] = 1, ['U'] = 1, ['C'] = 1, ['I'] = 2, ['l'] = 4, ['L'] = 8, ['d'] = 4, ['D'] = 8,
};

static bool take_number(ckpt_cursor *cursor, uint8_t marker, ckpt_ubjson_token *token)
{
    union {
        uint64_t bits;
        double real;
    } wide;
    unsigned unused_bits = 64 - 8 * number_sizes[marker];
    if (!ckpt_cursor_uint_be(cursor, number_sizes[marker], &wide.bits))
        return false;
    union {
        uint32_t bits;
        float real;
    } narrow = {(uint32_t)wide.bits};
    token->type = CKPT_JSON_NUMBER;
    if (marker == 'd' || marker == 'D')
        token->number = marker == 'd' ? narrow.real : wide.real;
    else if (marker == 'U')
        token->number = (double)wide.bits;
    else
        token->number = (double)((int64_t)(wide.bits << unused_bits) >> unused_bits);
    return true;
}

/* Each item takes at least a byte, so a count is never larger than the rest of the input. */
static bool take_count(ckpt_cursor *cursor, uint64_t *count)
{
    return ckpt_cursor_expect(cursor, CKPT_LITERAL("L"), "expected a length in UBJSON") &&
           ckpt_cursor_u64be(cursor, count) && ckpt_cursor_holds(cursor, *count, 1);
}

static bool take_string(ckpt_cursor *cursor, ckpt_ubjson_token *token)
{
    uint64_t size;
    token->type = CKPT_JSON_STRING;
    return take_count(cursor, &size) && ckpt_cursor_take(cursor, size, &token->text);
}

static bool accept(ckpt_cursor *cursor, uint8_t marker)
{
    const uint8_t *next = ckpt_cursor_peek(cursor, 1);
    return next && *next == marker && ckpt_cursor_skip(cursor, 1);
}

static bool take_array_header(ckpt_cursor *cursor, container *array)
{
    if (!accept(cursor, '$'))
        return accept(cursor, '#') ? take_count(cursor, &array->left) : !ckpt_cursor_failed(cursor);
    if (!ckpt_cursor_u8(cursor, &array->item_type))
        return false;
    if (!number_sizes[array->item_type])
        return ckpt_cursor_malformed(cursor, "a typed array in UBJSON is not of numbers");
    return ckpt_cursor_expect(cursor, CKPT_LITERAL("#"), "a typed array in UBJSON has no count") &&
           take_count(cursor, &array->left);
}

static bool open_container(ckpt_ubjson_reader *reader, bool is_object, ckpt_ubjson_token *token)
{
    if (reader->depth == CKPT_UBJSON_MAX_DEPTH)
        return ckpt_cursor_fail(reader->cursor, CKPT_FAULT_LIMIT, "it nests more than 64 deep");
    container *opened = &reader->open[reader->depth++];
    *opened = (container){CKPT_UNKNOWN, .is_object = is_object};
    token->type = is_object ? CKPT_JSON_OBJECT : CKPT_JSON_ARRAY;
    return is_object || take_array_header(reader->cursor, opened);
}

static bool take_value(ckpt_ubjson_reader *reader, ckpt_ubjson_token *token)
{
    uint8_t marker;
    if (!ckpt_cursor_u8(reader->cursor, &marker))
        return false;
    if (number_sizes[marker])
        return take_number(reader->cursor, marker, token);
    if (marker == 'S')
        return take_string(reader->cursor, token);
    if (marker == '{' || marker == '[')
        return open_container(reader, marker == '{', token);
    token->type = marker == 'T' ? CKPT_JSON_TRUE : marker == 'F' ? CKPT_JSON_FALSE : CKPT_JSON_NULL;
    return token->type != CKPT_JSON_NULL || marker == 'Z' ||
           ckpt_fault_set(reader->cursor->fault, CKPT_FAULT_MALFORMED, token->offset,
                          "expected a value in UBJSON");
}

static bool is_at_end(ckpt_cursor *cursor, container *inner)
{
    if (inner->left != CKPT_UNKNOWN)
        return inner->left-- == 0;
    return !inner->has_key && accept(cursor, inner->is_object ? '}' : ']');
}

bool ckpt_ubjson_next(ckpt_ubjson_reader *reader, ckpt_ubjson_token *token)
{
    ckpt_cursor *cursor = reader->cursor;
    *token = (ckpt_ubjson_token){.offset = cursor->offset};
    if (ckpt_cursor_failed(cursor) || (reader->has_begun && reader->depth == 0))
        return false;
    reader->has_begun = true;
    if (reader->depth == 0)
        return take_value(reader, token);
    container *inner = &reader->open[reader->depth - 1];
    if (is_at_end(cursor, inner)) {
        reader->depth--;
        return false;
    }
    if (inner->item_type)
        return take_number(cursor, inner->item_type, token);
    inner->has_key = inner->is_object && !inner->has_key;
    return inner->has_key ? take_string(cursor, token) : take_value(reader, token);
}
