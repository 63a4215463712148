#include "tables/parquet_unpack.h"

#include "base/text.h"
#include "tables/parquet_footer.h"

static const ckpt_codec codecs[] = {
    [CKPT_PARQUET_SNAPPY] = CKPT_CODEC_SNAPPY_BLOCK, [CKPT_PARQUET_GZIP] = CKPT_CODEC_GZIP,
    [CKPT_PARQUET_BROTLI] = CKPT_CODEC_BROTLI,       [CKPT_PARQUET_LZ4] = CKPT_CODEC_LZ4_BLOCK,
    [CKPT_PARQUET_ZSTD] = CKPT_CODEC_ZSTD,           [CKPT_PARQUET_LZ4_RAW] = CKPT_CODEC_LZ4_BLOCK,
};

bool ckpt_parquet_unpacks(unsigned codec)
{
    return codec < CKPT_COUNT(codecs) && codec != CKPT_PARQUET_LZO;
}

/* Hadoop puts both sizes before each block. Other writers use the same codec for one bare block. */
static bool unpacks_as_hadoop_lz4(ckpt_arena *arena, ckpt_bytes packed, uint8_t *output,
                                  size_t size)
{
    ckpt_cursor cursor = ckpt_cursor_over(packed, 0, &(ckpt_fault){0});
    size_t filled = 0;
    while (ckpt_cursor_left(&cursor)) {
        uint32_t plain_size, packed_size;
        ckpt_bytes block;
        if (!ckpt_cursor_u32be(&cursor, &plain_size) || !ckpt_cursor_u32be(&cursor, &packed_size) ||
            !ckpt_cursor_take(&cursor, packed_size, &block) || plain_size > size - filled ||
            ckpt_codec_decode_block(arena, CKPT_CODEC_LZ4_BLOCK, block,
                                    output ? output + filled : NULL, plain_size)
                .fault.kind)
            return false;
        filled += plain_size;
    }
    return filled == size;
}

ckpt_decoding ckpt_parquet_unpack(ckpt_parquet_unpacker *unpacker, unsigned codec,
                                  ckpt_bytes packed, size_t size, ckpt_bytes *plain)
{
    ckpt_arena *arena = unpacker->arena;
    /* A page of nulls alone may have no values, and then has no compressed stream either. */
    if (codec == CKPT_PARQUET_UNCOMPRESSED || (size == 0 && packed.size == 0)) {
        if (plain)
            *plain = packed;
        return (ckpt_decoding){0};
    }
    if (size > unpacker->limit)
        return (ckpt_decoding){
            {CKPT_FAULT_LIMIT, 0,
             ckpt_arena_printf(arena, "a page unpacks to more than %s; raise --max-unpacked",
                               ckpt_size_text(unpacker->limit).text)}};
    if (plain && size >= unpacker->capacity) {
        size_t capacity = size + size / 4 + 1;
        unpacker->output = ckpt_arena_grow(arena, unpacker->output, unpacker->capacity, capacity);
        unpacker->capacity = unpacker->output ? capacity : 0;
        if (!unpacker->output)
            return (ckpt_decoding){{CKPT_FAULT_INTERRUPTED}};
    }
    uint8_t *output = plain ? unpacker->output : NULL;
    if (plain)
        *plain = (ckpt_bytes){output, size};
    if (codec == CKPT_PARQUET_LZ4 && unpacks_as_hadoop_lz4(arena, packed, output, size))
        return (ckpt_decoding){0};
    bool is_zlib = codec == CKPT_PARQUET_GZIP && ckpt_codec_is_zlib(packed);
    return ckpt_codec_decode_block(arena, is_zlib ? CKPT_CODEC_ZLIB : codecs[codec], packed, output,
                                   size);
}
