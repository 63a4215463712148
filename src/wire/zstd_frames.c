#include "wire/zstd_frames.h"

#include <zstd.h>

enum { SINGLE_SEGMENT_FLAG = 0x20, CHECKSUM_FLAG = 0x04, CHECKSUM_SIZE = 4, BLOCK_HEADER_SIZE = 3 };
enum { RAW_BLOCK, RUN_BLOCK, COMPRESSED_BLOCK, RESERVED_BLOCK };

/* Of the window descriptor, the dictionary id and the content size. */
static size_t header_rest_size(uint8_t descriptor)
{
    static const uint8_t id_sizes[] = {0, 1, 2, 4}, content_sizes[] = {0, 2, 4, 8};
    size_t content_size = content_sizes[descriptor >> 6];
    bool has_short_field = !(descriptor & SINGLE_SEGMENT_FLAG) || content_size == 0;
    return has_short_field + id_sizes[descriptor & 3] + content_size;
}

static bool skip_data_frame(ckpt_cursor *cursor)
{
    uint8_t descriptor;
    if (!ckpt_cursor_u8(cursor, &descriptor) ||
        !ckpt_cursor_skip(cursor, header_rest_size(descriptor)))
        return false;
    uint64_t header;
    do {
        if (!ckpt_cursor_uint_le(cursor, BLOCK_HEADER_SIZE, &header))
            return false;
        uint64_t type = header >> 1 & 3, size = header >> 3;
        if (type == RESERVED_BLOCK || size > ZSTD_BLOCKSIZE_MAX)
            return ckpt_cursor_malformed(cursor, "a zstd block has an impossible header");
        if (!ckpt_cursor_skip(cursor, type == RUN_BLOCK ? 1 : size))
            return false;
    } while (!(header & 1));
    return ckpt_cursor_skip(cursor, descriptor & CHECKSUM_FLAG ? CHECKSUM_SIZE : 0);
}

static bool skip_frame(ckpt_cursor *cursor)
{
    uint32_t magic, size;
    if (!ckpt_cursor_u32le(cursor, &magic))
        return false;
    if (magic == ZSTD_MAGICNUMBER)
        return skip_data_frame(cursor);
    if ((magic & ZSTD_MAGIC_SKIPPABLE_MASK) != ZSTD_MAGIC_SKIPPABLE_START)
        return ckpt_cursor_malformed(cursor, "expected a zstd frame");
    return ckpt_cursor_u32le(cursor, &size) && ckpt_cursor_skip(cursor, size);
}

bool ckpt_zstd_skip_frames(ckpt_cursor *cursor)
{
    while (ckpt_cursor_left(cursor))
        if (!skip_frame(cursor))
            return false;
    return true;
}
