#include "support/tensors.h"

#include "base/list.h"
#include "digest/crc.h"

static void put(ckpt_buffer *file, ckpt_bytes bytes)
{
    REQUIRE(ckpt_buffer_append(test_arena(), file, bytes), "no memory");
}

static void put_number(ckpt_buffer *file, uint64_t value, size_t width)
{
    uint8_t bytes[8];
    ckpt_store_le(bytes, value, width);
    put(file, (ckpt_bytes){bytes, width});
}

/* The header's odd length puts the values off every boundary, as the loader allows. */
static ckpt_bytes safetensors(ckpt_bytes values, uint64_t rows, uint64_t columns)
{
    const char *header = text_of("{\"w\":{\"dtype\":\"F32\",\"shape\":[%" PRIu64 ",%" PRIu64
                                 "],\"data_offsets\":[0,%zu]}}",
                                 rows, columns, values.size);
    ckpt_buffer file = {0};
    put_number(&file, 101, 8);
    put(&file, ckpt_bytes_of(text_of("%-101s", header)));
    put(&file, values);
    return ckpt_buffer_bytes(&file);
}

static ckpt_bytes npy(ckpt_bytes values, uint64_t rows, uint64_t columns)
{
    const char *header =
        text_of("{'descr': '<f4', 'fortran_order': False, 'shape': (%" PRIu64 ", %" PRIu64 "), }",
                rows, columns);
    ckpt_buffer file = {0};
    put(&file, CKPT_LITERAL("\x93NUMPY\x01\x00\x76\x00"));
    put(&file, ckpt_bytes_of(text_of("%-117s\n", header)));
    put(&file, values);
    return ckpt_buffer_bytes(&file);
}

static ckpt_bytes gguf(ckpt_bytes values, uint64_t rows, uint64_t columns)
{
    ckpt_buffer file = {0};
    put(&file, CKPT_LITERAL("GGUF\x03\0\0\0"));
    put_number(&file, 1, 8); /* tensors */
    put_number(&file, 0, 8); /* keys */
    put_number(&file, 1, 8);
    put(&file, CKPT_LITERAL("w\x02\0\0\0"));
    put_number(&file, columns, 8);
    put_number(&file, rows, 8);
    while (file.count < 96) /* the type F32, the offset 0 and the padding */
        put_number(&file, 0, 1);
    put(&file, values);
    return ckpt_buffer_bytes(&file);
}

/* What the local header and the directory entry of a stored member have in common. */
static void put_member_fields(ckpt_buffer *file, ckpt_bytes member)
{
    put_number(file, 20, 6); /* version, flags, method */
    put_number(file, 0, 4);
    put_number(file, ckpt_crc_update(CKPT_CRC32, 0, member), 4);
    put_number(file, member.size, 4);
    put_number(file, member.size, 4);
    put_number(file, strlen("w.npy"), 4);
}

static ckpt_bytes npz(ckpt_bytes values, uint64_t rows, uint64_t columns)
{
    ckpt_bytes member = npy(values, rows, columns);
    ckpt_buffer file = {0};
    put(&file, CKPT_LITERAL("PK\x03\x04"));
    put_member_fields(&file, member);
    put(&file, CKPT_LITERAL("w.npy"));
    put(&file, member);
    size_t directory = file.count;
    put(&file, CKPT_LITERAL("PK\x01\x02\x14\0"));
    put_member_fields(&file, member);
    put(&file, CKPT_LITERAL("\0\0\0\0\0\0\0\0\0\0\0\0\0\0w.npy"));
    size_t directory_size = file.count - directory;
    put(&file, CKPT_LITERAL("PK\x05\x06\0\0\0\0\x01\0\x01\0"));
    put_number(&file, directory_size, 4);
    put_number(&file, directory, 6);
    return ckpt_buffer_bytes(&file);
}

const tensor_container containers[CONTAINER_COUNT] = {
    [SAFETENSORS] = {"m.safetensors", "safetensors", "w", false, safetensors},
    [NPY] = {"m.npy", "npy", NULL, false, npy},
    [GGUF] = {"m.gguf", "gguf", "w", false, gguf},
    [NPZ] = {"m.npz", "npz", "w", true, npz},
};

float *dense_values(uint64_t count)
{
    float *values = ckpt_arena_array(test_arena(), count, sizeof *values);
    REQUIRE(values, "no memory");
    for (uint64_t i = 0; i < count; i++)
        values[i] = 1 + (float)random_below(1 << 23) / (1 << 23);
    return values;
}

uint64_t write_matrix(const tensor_container *container, const float *values, uint64_t rows,
                      uint64_t columns)
{
    ckpt_bytes bytes = {(const uint8_t *)values, rows * columns * sizeof *values};
    ckpt_bytes file = container->wrap(bytes, rows, columns);
    write_file(container->file, file);
    return ckpt_bytes_find(file, ckpt_bytes_first(bytes, 16));
}

void write_tensors(const char *path, const named_tensor *tensors)
{
    const char *header = "";
    ckpt_buffer values = {0}, file = {0};
    for (const named_tensor *each = tensors; each->name; each++) {
        size_t start = values.count;
        put(&values, (ckpt_bytes){(const uint8_t *)each->values,
                                  each->rows * each->columns * sizeof(float)});
        header = text_of("%s%s\"%s\":{\"dtype\":\"F32\",\"shape\":[%" PRIu64 ",%" PRIu64
                         "],\"data_offsets\":[%zu,%zu]}",
                         header, header[0] ? "," : "", each->name, each->rows, each->columns, start,
                         values.count);
    }
    put_number(&file, 4088, 8);
    put(&file, ckpt_bytes_of(text_of("%-4088s", text_of("{%s}", header))));
    put(&file, ckpt_buffer_bytes(&values));
    write_file(path, ckpt_buffer_bytes(&file));
}
