/*
 * TensorFlow's sorted table, a dialect of LevelDB's (tensorflow/core/lib/io/format.cc):
 *
 *     data blocks | metaindex block | index block | footer
 *
 * A block is its contents, a compression byte and a masked CRC32C of both. The contents are rows
 * with prefix-compressed keys, then the offsets of the rows that spell their key in full.
 */
#ifndef CKPT_TENSORFLOW_TABLE_H
#define CKPT_TENSORFLOW_TABLE_H

#include "common/table_footer.h"
#include "reader/format.h"

typedef struct {
    uint64_t offset, size; /* of the contents */
    ckpt_bytes limit;      /* no key of this block is above it, and all of the next are */
} ckpt_tf_block;

typedef struct {
    ckpt_job *job;
    ckpt_entry *file;
    CKPT_LIST(ckpt_tf_block) blocks; /* the data blocks, which lie within the file */
    ckpt_buffer stored, unpacked;    /* of the block that was loaded last */
} ckpt_tf_table;

/* The start of the value under the empty key, if the file begins with one in a plain block. */
ckpt_bytes ckpt_tf_first_value(ckpt_job *job, ckpt_entry *file);

/* Checks all but the data blocks, and lists those. False after a finding that hides them. */
CKPT_MUST_USE bool ckpt_tf_table_open(ckpt_job *job, ckpt_entry *file, ckpt_tf_table *table);

enum { CKPT_TF_PLAIN, CKPT_TF_SNAPPY };

typedef struct {
    uint8_t compression;
    uint32_t crc; /* of the contents and the compression byte; not masked */
} ckpt_tf_trailer;

CKPT_MUST_USE bool ckpt_tf_block_trailer(ckpt_tf_table *table, const ckpt_tf_block *block,
                                         ckpt_tf_trailer *trailer);

/* The proven and unpacked contents, valid until the next load. False after a finding. */
CKPT_MUST_USE bool ckpt_tf_block_load(ckpt_tf_table *table, const ckpt_tf_block *block,
                                      ckpt_bytes *contents);

ckpt_place ckpt_tf_block_place(const ckpt_tf_table *table, const ckpt_tf_block *block);

/* Flags what stopped the walk over a block's rows, if anything did. */
void ckpt_tf_block_flag(const ckpt_tf_table *table, const ckpt_tf_block *block,
                        const ckpt_fault *fault);

/* A walk over rows, which checks their order. It starts zeroed but for `arena`. */
typedef struct {
    ckpt_arena *arena;
    ckpt_buffer key;   /* of the current row */
    ckpt_cursor value; /* of the current row, not yet read */

    ckpt_cursor rest, restarts;
    uint64_t start, next_restart;
    const ckpt_bytes *limit;
    bool has_key;
} ckpt_tf_rows;

/* Turns to a block's contents. `table` is NULL for a block that no index bounds. */
void ckpt_tf_rows_enter(ckpt_tf_rows *rows, ckpt_cursor contents, const ckpt_tf_table *table,
                        const ckpt_tf_block *block);

/* False at the end of the block, and on a fault of its cursor. */
CKPT_MUST_USE bool ckpt_tf_rows_next(ckpt_tf_rows *rows);

#endif
