/* TensorFlow's own framing of snappy: blocks, each after its packed size as a big-endian u32. */
#ifndef CKPT_DATA_SNAPPY_BLOCKS_H
#define CKPT_DATA_SNAPPY_BLOCKS_H

#include "base/list.h"
#include "digest/codec.h"

/* It starts zeroed. */
typedef struct {
    ckpt_fault fault;
    uint64_t offset;    /* of the current block */
    ckpt_buffer packed; /* as much of it as has arrived, with its size */
    char *output;
    size_t capacity;
} ckpt_snappy_blocks;

/* Whether a stream could begin so. The framing has no magic. */
bool ckpt_snappy_blocks_begin(ckpt_bytes head);

/* As ckpt_decoder_feed and ckpt_decoder_finish. */
bool ckpt_snappy_blocks_feed(ckpt_snappy_blocks *blocks, ckpt_arena *arena, ckpt_bytes input,
                             ckpt_sink *sink, void *context);
bool ckpt_snappy_blocks_finish(ckpt_snappy_blocks *blocks);

#endif
