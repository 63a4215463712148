/* One litdata chunk, without any compression of the whole file, checked as it goes by. */
#ifndef CKPT_TOKENS_LITDATA_CHUNK_H
#define CKPT_TOKENS_LITDATA_CHUNK_H

#include "tokens/items.h"

#define CKPT_LITDATA_FRAMED_MAGIC CKPT_LITERAL("LDFZ01\0\0")

/* It lies in lasting memory. */
typedef struct {
    ckpt_item_layout layout;
    uint64_t recorded_size;
} ckpt_litdata_chunk;

/* Early writers left the table of offsets out of the size that they recorded. */
static inline bool ckpt_litdata_has_size(const ckpt_litdata_chunk *chunk, uint64_t size)
{
    return size == chunk->recorded_size ||
           size == chunk->recorded_size + ckpt_item_table_size(chunk->layout.count);
}

enum { CKPT_LITDATA_TRAILER_SIZE = 12 };

/* The size of the Arrow file before the trailer that ends `tail`; CKPT_UNKNOWN without one. */
uint64_t ckpt_litdata_arrow_size(ckpt_bytes tail);

/* Its context is a ckpt_litdata_chunk. An extent without a codec may end with the offsets. */
extern const ckpt_consumer ckpt_litdata_consumer;

#endif
