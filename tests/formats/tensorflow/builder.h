/* Builds the tables and bundles that TensorFlow's Python cannot write, all with right CRCs. */
#ifndef TESTS_TENSORFLOW_BUILDER_H
#define TESTS_TENSORFLOW_BUILDER_H

#include "support/support.h"

#define TF_JOIN(...)                                                                               \
    tf_join((ckpt_bytes[]){__VA_ARGS__}, sizeof((ckpt_bytes[]){__VA_ARGS__}) / sizeof(ckpt_bytes))
ckpt_bytes tf_join(const ckpt_bytes *parts, size_t count);
ckpt_bytes tf_zeros(size_t size);
ckpt_bytes tf_varint(uint64_t value);
ckpt_bytes tf_u32le(uint32_t value);

/* Protobuf fields. */
ckpt_bytes tf_number(uint32_t field, uint64_t value);
ckpt_bytes tf_message(uint32_t field, ckpt_bytes body);

enum { TF_FLOAT = 1, TF_UINT8 = 4, TF_STRING = 7, TF_VARIANT = 21 };

ckpt_bytes tf_header(uint64_t shard_count);

/* The type and shape of a vector. */
ckpt_bytes tf_vector(uint64_t dtype, uint64_t count);

/* The rest of an entry. `crc` is not masked. */
ckpt_bytes tf_stored_as(uint64_t offset, uint64_t size, uint32_t crc);

/* The entry of a uint8 vector with these bytes. */
ckpt_bytes tf_bytes_entry(uint64_t offset, const char *bytes);

typedef struct {
    ckpt_bytes key, value;
} tf_row;

#define TF_ROW(key, value) ((tf_row){CKPT_LITERAL(key), value})

typedef struct {
    size_t rows_per_block; /* 0 for all */
    bool is_snappy;        /* every other data block, from the first */
} tf_layout;

#define TF_WRITE_TABLE(path, layout, ...)                                                          \
    tf_write_table(path, layout, (tf_row[]){__VA_ARGS__},                                          \
                   sizeof((tf_row[]){__VA_ARGS__}) / sizeof(tf_row))
void tf_write_table(const char *path, tf_layout layout, const tf_row *rows, size_t count);

/* The bundle "t", of one shard. */
#define TF_INDEX "t.index"
#define TF_DATA "t.data-00000-of-00001"
#define TF_WRITE_BUNDLE(data, ...)                                                                 \
    (write_file(TF_DATA, data),                                                                    \
     TF_WRITE_TABLE(TF_INDEX, (tf_layout){0}, TF_ROW("", tf_header(1)), __VA_ARGS__))

#endif
