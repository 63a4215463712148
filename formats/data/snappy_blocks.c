#include "data/snappy_blocks.h"

#include <snappy-c.h>

enum {
    PREFIX_SIZE = 4,
    MAX_RATIO = 22, /* at best, 3 bytes stand for 64 */
};

/* The unpacked size that a block's first bytes declare, if its packed size allows that. */
static bool declared_size(ckpt_bytes block, size_t *size)
{
    uint64_t packed_size = ckpt_load_u32be(block.data);
    return snappy_uncompressed_length((const char *)block.data + PREFIX_SIZE,
                                      block.size - PREFIX_SIZE, size) == SNAPPY_OK &&
           *size <= MAX_RATIO * packed_size && packed_size <= snappy_max_compressed_length(*size);
}

bool ckpt_snappy_blocks_begin(ckpt_bytes head)
{
    size_t size;
    return head.size > PREFIX_SIZE && declared_size(head, &size);
}

static bool unpack(ckpt_snappy_blocks *blocks, ckpt_arena *arena, ckpt_sink *sink, void *context)
{
    ckpt_bytes block = ckpt_buffer_bytes(&blocks->packed);
    size_t size;
    bool sound = declared_size(block, &size);
    if (sound && size >= blocks->capacity) {
        blocks->output = ckpt_arena_grow(arena, blocks->output, blocks->capacity, size + 1);
        blocks->capacity = size + 1;
        if (!blocks->output)
            return false;
    }
    if (!sound || snappy_uncompress((const char *)block.data + PREFIX_SIZE,
                                    block.size - PREFIX_SIZE, blocks->output, &size) != SNAPPY_OK)
        return ckpt_fault_set(&blocks->fault, CKPT_FAULT_MALFORMED, blocks->offset,
                              "a snappy block does not decompress");
    blocks->offset += block.size;
    blocks->packed.count = 0;
    return sink(context, (ckpt_bytes){(const uint8_t *)blocks->output, size});
}

static uint64_t size_wanted(const ckpt_buffer *packed)
{
    return PREFIX_SIZE +
           (uint64_t)(packed->count < PREFIX_SIZE ? 0 : ckpt_load_u32be(packed->items));
}

bool ckpt_snappy_blocks_feed(ckpt_snappy_blocks *blocks, ckpt_arena *arena, ckpt_bytes input,
                             ckpt_sink *sink, void *context)
{
    ckpt_buffer *packed = &blocks->packed;
    while (input.size) {
        ckpt_bytes part = ckpt_bytes_first(input, size_wanted(packed) - packed->count);
        input = ckpt_bytes_after(input, part.size);
        if (!ckpt_buffer_append(arena, packed, part))
            return false;
        if (packed->count == size_wanted(packed) && !unpack(blocks, arena, sink, context))
            return false;
    }
    return true;
}

bool ckpt_snappy_blocks_finish(ckpt_snappy_blocks *blocks)
{
    return blocks->packed.count == 0 || ckpt_fault_set(&blocks->fault, CKPT_FAULT_CUT,
                                                       blocks->offset + blocks->packed.count, NULL);
}
