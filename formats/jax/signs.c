#include "jax/signs.h"

#define NOT_A_SHAPE "a shape is not a list of sizes"

static bool read_position(ckpt_cursor *cursor, uint64_t expected)
{
    ckpt_bytes key;
    uint64_t position;
    return ckpt_msgpack_text(cursor, &key, NOT_A_SHAPE) &&
           ((ckpt_bytes_decimal(key, &position) && position == expected) ||
            ckpt_cursor_malformed(cursor, NOT_A_SHAPE));
}

bool ckpt_state_read_shape(ckpt_cursor *cursor, ckpt_msgpack_type container, ckpt_jax_shape *shape)
{
    uint64_t rank;
    if (!ckpt_msgpack_expect(cursor, container, &rank, NOT_A_SHAPE))
        return false;
    if (rank > CKPT_JAX_MAX_RANK)
        return ckpt_cursor_malformed(cursor, "a shape has more dimensions than NumPy allows");
    shape->rank = (uint32_t)rank;
    for (uint64_t i = 0; i < rank; i++)
        if ((container == CKPT_MSGPACK_MAP && !read_position(cursor, i)) ||
            !ckpt_msgpack_expect(cursor, CKPT_MSGPACK_UINT, &shape->sizes[i], NOT_A_SHAPE))
            return false;
    return true;
}

bool ckpt_state_begins(ckpt_bytes head)
{
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_cursor_over(head, 0, &fault);
    uint64_t count, size;
    return ckpt_msgpack_expect(&cursor, CKPT_MSGPACK_MAP, &count, NULL) && count > 0 &&
           ckpt_msgpack_expect(&cursor, CKPT_MSGPACK_STRING, &size, NULL);
}

bool ckpt_state_shows_array(ckpt_bytes head)
{
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_cursor_over(head, 0, &fault);
    ckpt_msgpack_head value;
    ckpt_jax_shape shape;
    ckpt_bytes name;
    do {
        if (!ckpt_msgpack_next(&cursor, &value))
            return false;
        if (value.type == CKPT_MSGPACK_EXTENSION &&
            (value.extension == CKPT_FLAX_ARRAY || value.extension == CKPT_FLAX_SCALAR))
            return ckpt_cursor_expect(&cursor, CKPT_LITERAL("\x93"), NULL) &&
                   ckpt_state_read_shape(&cursor, CKPT_MSGPACK_ARRAY, &shape) &&
                   ckpt_msgpack_text(&cursor, &name, NULL) && ckpt_dtype_named(name);
    } while (ckpt_state_begins(head) && ckpt_cursor_skip(&cursor, ckpt_msgpack_body_size(&value)));
    return false;
}

bool ckpt_state_may_be_damaged(ckpt_bytes head)
{
    return ckpt_bytes_all_zero(head) || head.data[0] == '<' ||
           ckpt_bytes_starts(head, CKPT_LITERAL("version https://")) || ckpt_state_begins(head);
}
