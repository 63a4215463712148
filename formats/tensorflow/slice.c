#include "tensorflow/slice.h"

enum { SLICE_EXTENT = 1 };
enum { EXTENT_START = 1, EXTENT_LENGTH };

#define NAME_END CKPT_LITERAL("\x00\x01")

static bool add_extent(ckpt_cursor extent, uint64_t whole, ckpt_tf_slice *slice)
{
    uint64_t start = 0, length = UINT64_MAX;
    for (ckpt_proto_field field; ckpt_proto_next(&extent, &field);) {
        if (ckpt_proto_is(&field, EXTENT_START, CKPT_PROTO_VARINT))
            start = field.value;
        else if (ckpt_proto_is(&field, EXTENT_LENGTH, CKPT_PROTO_VARINT))
            length = field.value;
    }
    uint32_t axis = slice->shape.rank++;
    slice->is_whole[axis] = length == UINT64_MAX;
    slice->starts[axis] = start;
    slice->shape.dims[axis] = slice->is_whole[axis] ? whole : length;
    slice->shape.count *= slice->shape.dims[axis];
    slice->first_index = slice->first_index * whole + start;
    return ckpt_fits(start, slice->shape.dims[axis], whole) ||
           ckpt_cursor_malformed(&extent, "a slice reaches outside the variable's shape");
}

/* Whether its elements are also in a row within the variable. */
static bool is_contiguous(const ckpt_tf_slice *slice, const uint64_t *whole)
{
    bool is_spread = false;
    for (uint32_t axis = 0; axis < slice->shape.rank; axis++) {
        if (is_spread && slice->shape.dims[axis] != whole[axis])
            return false;
        is_spread |= slice->shape.dims[axis] > 1;
    }
    return true;
}

bool ckpt_tf_parse_slice(ckpt_cursor message, const ckpt_tensor *variable, ckpt_tf_slice *slice)
{
    slice->shape.rank = 0;
    slice->shape.count = 1;
    slice->first_index = 0;
    for (ckpt_proto_field field; ckpt_proto_next(&message, &field);) {
        if (!ckpt_proto_is(&field, SLICE_EXTENT, CKPT_PROTO_BYTES))
            continue;
        if (slice->shape.rank == variable->rank)
            return ckpt_cursor_malformed(&message, "a slice has more axes than its variable");
        if (!add_extent(field.body, variable->shape[slice->shape.rank], slice))
            return false;
    }
    if (slice->shape.rank < variable->rank)
        return ckpt_cursor_malformed(&message, "a slice has fewer axes than its variable");
    if (!is_contiguous(slice, variable->shape))
        slice->first_index = CKPT_UNKNOWN;
    return !ckpt_cursor_failed(&message);
}

/* In k bytes, big-endian: k one-bits, a zero bit, and the value. */
static bool append_number(ckpt_arena *arena, ckpt_buffer *key, uint64_t value)
{
    enum { LONGEST = 10 };
    size_t size = 1;
    while (size < LONGEST && value >> (7 * size - 1))
        size++;
    uint8_t bytes[LONGEST] = {0};
    for (size_t i = 0; i < size && i < sizeof value; i++)
        bytes[size - 1 - i] = (uint8_t)(value >> 8 * i);
    for (size_t bit = 0; bit < size; bit++)
        bytes[bit / 8] |= (uint8_t)(0x80 >> bit % 8);
    return ckpt_buffer_append(arena, key, (ckpt_bytes){bytes, size});
}

static bool needs_escape(uint8_t byte)
{
    return byte == 0x00 || byte == 0xff;
}

bool ckpt_tf_slice_key(ckpt_arena *arena, ckpt_bytes name, const ckpt_tf_slice *slice,
                       ckpt_buffer *key)
{
    uint8_t rank = (uint8_t)slice->shape.rank;
    key->count = 0;
    bool fits = CKPT_PUSH(arena, key, 0);
    for (size_t i = 0; fits && i < name.size; i++) {
        uint8_t escaped[] = {name.data[i], (uint8_t)~name.data[i]};
        fits = ckpt_buffer_append(arena, key, (ckpt_bytes){escaped, 1 + needs_escape(escaped[0])});
    }
    uint8_t counted_rank[] = {rank != 0, rank};
    fits = fits && ckpt_buffer_append(arena, key, NAME_END) &&
           ckpt_buffer_append(arena, key, (ckpt_bytes){counted_rank, 1 + counted_rank[0]});
    for (size_t axis = 0; fits && axis < rank; axis++) {
        const uint8_t minus_one = 0x7f;
        fits = append_number(arena, key, slice->starts[axis]) &&
               (slice->is_whole[axis] ? CKPT_PUSH(arena, key, minus_one)
                                      : append_number(arena, key, slice->shape.dims[axis]));
    }
    return fits;
}

const char *ckpt_tf_sliced_name(ckpt_arena *arena, ckpt_bytes key)
{
    if (key.size == 0 || key.data[0] != 0)
        return NULL;
    ckpt_buffer name = {0};
    for (size_t at = 1; at + 1 < key.size; at += 1 + needs_escape(key.data[at])) {
        if (ckpt_bytes_starts(ckpt_bytes_after(key, at), NAME_END))
            return ckpt_arena_text(arena, ckpt_buffer_bytes(&name));
        if (!CKPT_PUSH(arena, &name, key.data[at]))
            break;
    }
    return NULL;
}

const char *ckpt_tf_slice_text(ckpt_arena *arena, const ckpt_tf_slice *slice)
{
    ckpt_buffer text = {0};
    for (uint32_t axis = 0; axis < slice->shape.rank; axis++) {
        uint64_t start = slice->starts[axis], end = start + slice->shape.dims[axis];
        const char *range = slice->is_whole[axis]
                                ? ":"
                                : ckpt_arena_printf(arena, "%" PRIu64 ":%" PRIu64, start, end);
        ckpt_buffer_append(arena, &text, ckpt_bytes_of(axis ? ", " : ""));
        ckpt_buffer_append(arena, &text, ckpt_bytes_of(range));
    }
    return ckpt_arena_printf(arena, "[%s]", ckpt_arena_text(arena, ckpt_buffer_bytes(&text)));
}
