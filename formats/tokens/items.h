/*
 * The layout that MDS shards and litdata chunks share, checked as its bytes go by:
 *
 *     u32 count, count + 1 u32 offsets, the items
 *
 * Most items begin with the u32 sizes of their fields, which shows a hole of zeros without a hash.
 */
#ifndef CKPT_TOKENS_ITEMS_H
#define CKPT_TOKENS_ITEMS_H

#include "reader/format.h"

enum { CKPT_ITEM_WORD_SIZE = 4 };

#define CKPT_ZSTD_MAGIC CKPT_LITERAL("\x28\xb5\x2f\xfd")

/* What the index says of one file. */
typedef struct {
    uint32_t count;
    bool has_sizes;      /* so that an item's own size can be held against the next two */
    uint64_t size_count; /* of the sizes with which it begins */
    uint64_t fixed_size; /* of its fields that have none */
    bool has_preamble;   /* something may lie between the offsets and the first item */
    bool may_be_zstd;    /* the items may be one frame each instead */
} ckpt_item_layout;

/* It starts zeroed, but for `layout` and perhaps the next two. */
typedef struct {
    const ckpt_item_layout *layout;
    bool is_unpacked; /* positions are not the file's */
    uint64_t base;    /* is added to each offset */

    ckpt_buffer table;
    uint64_t position;
    uint64_t number, head_size, sum; /* of the current item, and how much of its sizes is read */
    uint32_t word;
    bool is_zstd;
} ckpt_items;

static inline uint64_t ckpt_item_table_size(uint32_t count)
{
    return CKPT_ITEM_WORD_SIZE * ((uint64_t)count + 2);
}

/* Moves bytes from `input` until the buffer has `size`, and says whether it does. */
bool ckpt_gather(ckpt_arena *arena, ckpt_buffer *buffer, ckpt_bytes *input, uint64_t size);

/* False after a finding, or if memory is short. */
CKPT_MUST_USE bool ckpt_items_feed(ckpt_stream *stream, ckpt_items *items, ckpt_bytes bytes);

/* Where an item begins, or for `count` where the last ends. CKPT_UNKNOWN without the table. */
uint64_t ckpt_items_offset(const ckpt_items *items, uint64_t number);

/* Flags items that do not end at `size`. */
void ckpt_items_finish(ckpt_stream *stream, const ckpt_items *items, uint64_t size);

#endif
