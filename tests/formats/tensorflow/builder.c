#include "builder.h"

#include <snappy-c.h>

#include "base/list.h"
#include "digest/crc.h"

ckpt_bytes tf_join(const ckpt_bytes *parts, size_t count)
{
    ckpt_buffer joined = {0};
    for (size_t i = 0; i < count; i++)
        cr_assert(ckpt_buffer_append(test_arena(), &joined, parts[i]));
    return ckpt_buffer_bytes(&joined);
}

ckpt_bytes tf_zeros(size_t size)
{
    return (ckpt_bytes){ckpt_arena_array(test_arena(), size, 1), size};
}

ckpt_bytes tf_varint(uint64_t value)
{
    uint8_t bytes[10];
    size_t size = 0;
    do {
        bytes[size++] = (uint8_t)(value | (value >= 0x80 ? 0x80 : 0));
    } while (value >>= 7);
    return ckpt_arena_copy(test_arena(), (ckpt_bytes){bytes, size});
}

ckpt_bytes tf_u32le(uint32_t value)
{
    uint8_t bytes[4];
    ckpt_store_le(bytes, value, sizeof bytes);
    return ckpt_arena_copy(test_arena(), (ckpt_bytes){bytes, sizeof bytes});
}

ckpt_bytes tf_number(uint32_t field, uint64_t value)
{
    return TF_JOIN(tf_varint(field << 3), tf_varint(value));
}

ckpt_bytes tf_message(uint32_t field, ckpt_bytes body)
{
    return TF_JOIN(tf_varint(field << 3 | 2), tf_varint(body.size), body);
}

ckpt_bytes tf_header(uint64_t shard_count)
{
    return TF_JOIN(tf_number(1, shard_count), tf_message(3, tf_number(1, 1)));
}

ckpt_bytes tf_vector(uint64_t dtype, uint64_t count)
{
    return TF_JOIN(tf_number(1, dtype), tf_message(2, tf_message(2, tf_number(1, count))));
}

ckpt_bytes tf_stored_as(uint64_t offset, uint64_t size, uint32_t crc)
{
    return TF_JOIN(tf_number(4, offset), tf_number(5, size), tf_varint(6 << 3 | 5),
                   tf_u32le(ckpt_crc_mask(crc)));
}

ckpt_bytes tf_bytes_entry(uint64_t offset, const char *bytes)
{
    return TF_JOIN(tf_vector(TF_UINT8, strlen(bytes)),
                   tf_stored_as(offset, strlen(bytes), ckpt_crc32c(0, ckpt_bytes_of(bytes))));
}

static ckpt_bytes compressed(ckpt_bytes plain)
{
    size_t size = snappy_max_compressed_length(plain.size);
    char *packed = ckpt_arena_alloc(test_arena(), size);
    cr_assert_eq(snappy_compress((const char *)plain.data, plain.size, packed, &size), SNAPPY_OK);
    return (ckpt_bytes){(const uint8_t *)packed, size};
}

/* Returns the block's handle. */
static ckpt_bytes add_block(ckpt_bytes *table, const tf_row *rows, size_t count, bool is_snappy)
{
    ckpt_bytes block = {0};
    for (const tf_row *row = rows; count--; row++)
        block = TF_JOIN(block, tf_varint(0), tf_varint(row->key.size), tf_varint(row->value.size),
                        row->key, row->value);
    block = TF_JOIN(block, tf_u32le(0), tf_u32le(1));
    block = TF_JOIN(is_snappy ? compressed(block) : block, tf_varint(is_snappy));
    ckpt_bytes handle = TF_JOIN(tf_varint(table->size), tf_varint(block.size - 1));
    *table = TF_JOIN(*table, block, tf_u32le(ckpt_crc_mask(ckpt_crc32c(0, block))));
    return handle;
}

void tf_write_table(const char *path, tf_layout layout, const tf_row *rows, size_t count)
{
    ckpt_bytes table = {0};
    CKPT_LIST(tf_row) index = {0};
    size_t step = layout.rows_per_block ? layout.rows_per_block : count;
    for (size_t first = 0; first < count; first += step) {
        size_t taken = ckpt_min(step, count - first);
        bool is_snappy = layout.is_snappy && index.count % 2 == 0;
        tf_row row = {rows[first + taken - 1].key,
                      add_block(&table, rows + first, taken, is_snappy)};
        cr_assert(CKPT_PUSH(test_arena(), &index, row));
    }
    ckpt_bytes handles = add_block(&table, NULL, 0, false);
    handles = TF_JOIN(handles, add_block(&table, index.items, index.count, layout.is_snappy));
    write_file(path, TF_JOIN(table, handles, tf_zeros(40 - handles.size),
                             CKPT_LITERAL("\x57\xfb\x80\x8b\x24\x75\x47\xdb")));
}
