/* Decompression of one Parquet page after another. */
#ifndef CKPT_TABLES_PARQUET_UNPACK_H
#define CKPT_TABLES_PARQUET_UNPACK_H

#include "digest/codec.h"

typedef struct {
    ckpt_arena *arena;
    uint64_t limit; /* --max-unpacked */
    uint8_t *output;
    size_t capacity;
} ckpt_parquet_unpacker;

bool ckpt_parquet_unpacks(unsigned codec);

/* Gives `size` bytes, valid until the next call. Without `plain`, it only tests that it could. */
ckpt_decoding ckpt_parquet_unpack(ckpt_parquet_unpacker *unpacker, unsigned codec,
                                  ckpt_bytes packed, size_t size, ckpt_bytes *plain);

#endif
