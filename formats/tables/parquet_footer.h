/* A Parquet file's FileMetaData, as far as it says where pages lie and what they hold. */
#ifndef CKPT_TABLES_PARQUET_FOOTER_H
#define CKPT_TABLES_PARQUET_FOOTER_H

#include "base/list.h"
#include "wire/cursor.h"

typedef enum {
    CKPT_PARQUET_BOOLEAN,
    CKPT_PARQUET_INT32,
    CKPT_PARQUET_INT64,
    CKPT_PARQUET_INT96,
    CKPT_PARQUET_FLOAT,
    CKPT_PARQUET_DOUBLE,
    CKPT_PARQUET_BYTE_ARRAY,
    CKPT_PARQUET_FIXED_LEN_BYTE_ARRAY,
} ckpt_parquet_type;

typedef enum {
    CKPT_PARQUET_UNCOMPRESSED,
    CKPT_PARQUET_SNAPPY,
    CKPT_PARQUET_GZIP,
    CKPT_PARQUET_LZO,
    CKPT_PARQUET_BROTLI,
    CKPT_PARQUET_LZ4,
    CKPT_PARQUET_ZSTD,
    CKPT_PARQUET_LZ4_RAW,
} ckpt_parquet_codec;

/* A leaf of the schema. */
typedef struct {
    const char *name; /* its path, with dots */
    ckpt_parquet_type type;
    uint32_t value_size; /* 0 for booleans and byte arrays */
    uint32_t max_definition, max_repetition;
} ckpt_parquet_column;

/* The pages of one column in one row group. */
typedef struct {
    uint64_t offset, size;
    uint64_t value_count, row_count;
    uint32_t group, column;
    uint8_t codec;
    bool is_always_compressed; /* whatever the headers of its pages say */
} ckpt_parquet_chunk;

/* A row group that a summary places in another file. */
typedef struct {
    ckpt_bytes path;
    uint64_t row_count, layout;
} ckpt_parquet_reference;

/* Bytes are borrowed from the footer. */
typedef struct {
    CKPT_LIST(ckpt_parquet_column) columns;
    CKPT_LIST(ckpt_parquet_chunk) chunks; /* of this file, other than empty and encrypted ones */
    CKPT_LIST(ckpt_parquet_reference) references;
    ckpt_bytes writer;
    uint64_t row_count, recorded_row_count; /* by the row groups, and by the file's own field */
    uint64_t layout;                        /* a sum over the places of the chunks */
    uint64_t schema;                        /* a sum over the names of the table's columns */
    uint64_t index_end;                     /* of the last page index or Bloom filter */
    bool has_encrypted_columns;
} ckpt_parquet_metadata;

/* False on a fault, or if the arena fails. */
CKPT_MUST_USE bool ckpt_parquet_metadata_read(ckpt_cursor *cursor, ckpt_arena *arena,
                                              ckpt_parquet_metadata *metadata);

#endif
