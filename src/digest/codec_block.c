/*
 * Decompression of a block that is wholly in memory, and whose container records its size. With no
 * place for the output, the block is only tested.
 */
#include <lz4.h>
#include <snappy-c.h>
#include <zstd.h>

#include "digest/codec.h"

enum { ZSTD_DESCRIPTOR_OFFSET = 4, ZSTD_CHECKSUM_FLAG = 0x04 };

#define WRONG_SIZE "the data does not unpack to its recorded size"

static ckpt_decoding outcome(ckpt_bytes input, size_t size, const char *reason)
{
    if (reason)
        return (ckpt_decoding){.fault = {CKPT_FAULT_MALFORMED, 0, reason}};
    return (ckpt_decoding){.input_size = input.size, .output_size = size};
}

static const char *decode_snappy(ckpt_bytes input, uint8_t *output, size_t size)
{
    size_t given = size;
    const char *packed = (const char *)input.data;
    snappy_status status = output ? snappy_uncompress(packed, input.size, (char *)output, &given)
                                  : snappy_uncompressed_length(packed, input.size, &given);
    if (!output && status == SNAPPY_OK)
        status = snappy_validate_compressed_buffer(packed, input.size);
    if (status == SNAPPY_INVALID_INPUT)
        return "the snappy data does not decompress";
    return status == SNAPPY_OK && given == size ? NULL : WRONG_SIZE;
}

static const char *decode_lz4(ckpt_bytes input, uint8_t *output, size_t size)
{
    int given = input.size > INT32_MAX || size > INT32_MAX
                    ? -1
                    : LZ4_decompress_safe((const char *)input.data, (char *)output, (int)input.size,
                                          (int)size);
    if (given < 0)
        return "the lz4 data does not decompress";
    return (size_t)given == size ? NULL : WRONG_SIZE;
}

/* The library has no way to test a block, which gives at most 255 bytes for each of its own. */
static ckpt_decoding test_lz4(ckpt_arena *arena, ckpt_bytes input, size_t size)
{
    if (size / UINT8_MAX > input.size)
        return outcome(input, size, WRONG_SIZE);
    ckpt_arena own;
    ckpt_arena_init_child(&own, arena);
    uint8_t *output = ckpt_arena_admits(&own, size) ? ckpt_arena_alloc(&own, size) : NULL;
    ckpt_decoding got = output ? outcome(input, size, decode_lz4(input, output, size))
                               : (ckpt_decoding){.fault.kind = CKPT_FAULT_INTERRUPTED};
    ckpt_arena_release(&own);
    return got;
}

/* One sound frame needs no window and no copy. Anything else is left to the stream's decoder. */
static bool decodes_as_one_zstd_frame(ckpt_bytes input, uint8_t *output, size_t size)
{
    return output && ckpt_bytes_starts(input, CKPT_LITERAL("\x28\xb5\x2f\xfd")) &&
           ZSTD_findFrameCompressedSize(input.data, input.size) == input.size &&
           ZSTD_decompress(output, size, input.data, input.size) == size;
}

static ckpt_decoding decode_stream(ckpt_arena *arena, ckpt_codec codec, ckpt_bytes input,
                                   uint8_t *output, size_t size)
{
    ckpt_decoding got = {.fault.kind = CKPT_FAULT_INTERRUPTED};
    ckpt_arena own;
    ckpt_arena_init_child(&own, arena);
    ckpt_decoder *decoder =
        ckpt_decoder_new(&own, codec, (ckpt_codec_limits){UINT64_MAX, UINT64_MAX});
    size_t filled = 0;
    ckpt_bytes piece = {0};
    while (decoder && (piece = ckpt_decoder_pull(decoder, &input)).size &&
           piece.size <= size - filled) {
        if (output)
            memcpy(output + filled, piece.data, piece.size);
        filled += piece.size;
    }
    if (decoder) {
        bool is_whole = !piece.size && ckpt_decoder_finish(decoder);
        got = *ckpt_decoder_state(decoder);
        got.fault.reason = ckpt_arena_string(arena, got.fault.reason);
        if (got.fault.kind == CKPT_FAULT_CUT)
            got = outcome(input, size, "the compressed data ends too early");
        else if (piece.size || (is_whole && filled < size))
            got = outcome(input, size, WRONG_SIZE);
    }
    ckpt_decoder_free(decoder);
    ckpt_arena_release(&own);
    return got;
}

ckpt_decoding ckpt_codec_decode_block(ckpt_arena *arena, ckpt_codec codec, ckpt_bytes input,
                                      uint8_t *output, size_t size)
{
    if (codec == CKPT_CODEC_SNAPPY_BLOCK)
        return outcome(input, size, decode_snappy(input, output, size));
    if (codec == CKPT_CODEC_LZ4_BLOCK)
        return output ? outcome(input, size, decode_lz4(input, output, size))
                      : test_lz4(arena, input, size);
    if (codec != CKPT_CODEC_ZSTD || !decodes_as_one_zstd_frame(input, output, size))
        return decode_stream(arena, codec, input, output, size);
    ckpt_decoding got = outcome(input, size, NULL);
    got.checksummed = input.data[ZSTD_DESCRIPTOR_OFFSET] & ZSTD_CHECKSUM_FLAG;
    return got;
}
