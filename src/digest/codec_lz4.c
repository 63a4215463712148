/*
 * LZ4 frames (doc/lz4_Frame_format.md in https://github.com/lz4/lz4), skippable ones too, whose
 * checksums are optional. The library's frame decoder does not know the legacy frame of `lz4 -l`:
 *
 *     magic  (u32 size, a block that gives up to 8 MiB)...
 *
 * That has no checksum and no end mark. A size that no block can have is the next frame's magic.
 */
#include <lz4.h>
#include <lz4frame.h>

#include "base/list.h"
#include "digest/codec_engine.h"

enum {
    WORD_SIZE = 4,
    FRAME_MAGIC = 0x184d2204,
    LEGACY_MAGIC = 0x184c2102,
    SKIPPABLE_MAGIC = 0x184d2a50, /* with any lowest four bits */
    CHECKSUM_FLAGS = 0x14,        /* of the blocks and of the content */
    OUTPUT_SIZE = 64 * 1024,
    LEGACY_OUTPUT_SIZE = 8 * 1024 * 1024,
    LEGACY_BLOCK_MAX = LZ4_COMPRESSBOUND(LEGACY_OUTPUT_SIZE),
};

typedef enum { AT_WORD, AT_FLAGS, IN_FRAME, IN_LEGACY_BLOCK } lz4_phase;

typedef struct {
    LZ4F_dctx *context;
    lz4_phase phase;
    bool has_frames, is_legacy, frame_has_checksum;
    uint32_t block_size; /* of a legacy block */
    ckpt_buffer block;
    uint8_t *legacy_output;
    uint8_t output[OUTPUT_SIZE];
} lz4_work;

static bool fail_memory(ckpt_decoder *decoder, ckpt_bytes rest)
{
    return ckpt_decoder_fail(decoder, CKPT_FAULT_LIMIT, rest,
                             "there is not enough memory for an lz4 block");
}

/* The shared library gives its errors only by name. */
static bool fail(ckpt_decoder *decoder, const char *error_name, ckpt_bytes rest)
{
    if (strstr(error_name, "allocation"))
        return fail_memory(decoder, rest);
    if (strstr(error_name, "Checksum"))
        return ckpt_decoder_fail(decoder, CKPT_FAULT_CHECKSUM, rest,
                                 "an lz4 frame does not match its checksum");
    return ckpt_decoder_fail(decoder, CKPT_FAULT_MALFORMED, rest,
                             "the lz4 data does not decompress");
}

static bool decode_frame(ckpt_decoder *decoder, ckpt_bytes *input)
{
    lz4_work *work = decoder->work;
    size_t taken = input->size, given = OUTPUT_SIZE;
    size_t wanted = LZ4F_decompress(work->context, work->output, &given, input->data, &taken, NULL);
    if (LZ4F_isError(wanted))
        return fail(decoder, LZ4F_getErrorName(wanted), *input);
    *input = ckpt_bytes_after(*input, taken);
    if (wanted == 0) {
        work->phase = AT_WORD;
        /* Otherwise it keeps a skippable frame's size, and expects that of the next frame. */
        LZ4F_resetDecompressionContext(work->context);
    }
    decoder->at_boundary = wanted == 0;
    decoder->has_pending = wanted != 0 && given == OUTPUT_SIZE;
    decoder->unguarded |= given && !work->frame_has_checksum;
    return ckpt_decoder_emit(decoder, (ckpt_bytes){work->output, given}, *input);
}

static bool decode_legacy_block(ckpt_decoder *decoder, ckpt_bytes *input)
{
    lz4_work *work = decoder->work;
    ckpt_bytes part = ckpt_bytes_first(*input, work->block_size - work->block.count);
    if (!work->legacy_output)
        work->legacy_output = ckpt_arena_alloc(decoder->arena, LEGACY_OUTPUT_SIZE);
    if (!work->legacy_output || !ckpt_buffer_append(decoder->arena, &work->block, part))
        return fail_memory(decoder, *input);
    *input = ckpt_bytes_after(*input, part.size);
    if (work->block.count < work->block_size)
        return true;
    int given = LZ4_decompress_safe((const char *)work->block.items, (char *)work->legacy_output,
                                    (int)work->block_size, LEGACY_OUTPUT_SIZE);
    if (given < 0)
        return fail(decoder, "", *input);
    work->block.count = 0;
    work->phase = AT_WORD;
    decoder->at_boundary = decoder->unguarded = true;
    return ckpt_decoder_emit(decoder, (ckpt_bytes){work->legacy_output, (size_t)given}, *input);
}

static bool read_word(ckpt_decoder *decoder, ckpt_bytes *input)
{
    lz4_work *work = decoder->work;
    decoder->at_boundary = false;
    if (work->has_frames && !work->is_legacy && !decoder->field_size && input->data[0] == 0) {
        ckpt_decoder_end(decoder); /* padding, which may be shorter than a word */
        return true;
    }
    if (!ckpt_decoder_gather(decoder, input, WORD_SIZE))
        return true;
    uint32_t word = ckpt_load_u32le(decoder->field);
    bool is_block = work->is_legacy && word && word <= LEGACY_BLOCK_MAX;
    bool is_frame = word == FRAME_MAGIC || (word & ~15U) == SKIPPABLE_MAGIC;
    if (!is_block && !is_frame && word != LEGACY_MAGIC) {
        if (!work->has_frames)
            return fail(decoder, "", *input);
        ckpt_decoder_end(decoder);
        return true;
    }
    decoder->field_size = 0;
    decoder->at_boundary = word == LEGACY_MAGIC;
    work->has_frames = true;
    work->is_legacy = !is_frame;
    work->block_size = word;
    work->phase = is_frame ? AT_FLAGS : is_block ? IN_LEGACY_BLOCK : AT_WORD;
    return !is_frame || decode_frame(decoder, &(ckpt_bytes){decoder->field, WORD_SIZE});
}

static bool step(ckpt_decoder *decoder, ckpt_bytes *input)
{
    lz4_work *work = decoder->work;
    if (work->phase == AT_WORD)
        return read_word(decoder, input);
    if (work->phase == IN_LEGACY_BLOCK)
        return decode_legacy_block(decoder, input);
    if (work->phase == AT_FLAGS)
        work->frame_has_checksum = input->data[0] & CHECKSUM_FLAGS;
    work->phase = IN_FRAME;
    return decode_frame(decoder, input);
}

static void *open_lz4(ckpt_decoder *decoder)
{
    lz4_work *work = CKPT_NEW(decoder->arena, lz4_work);
    if (work && LZ4F_isError(LZ4F_createDecompressionContext(&work->context, LZ4F_VERSION)))
        fail_memory(decoder, (ckpt_bytes){0});
    return work;
}

static void close_lz4(void *work)
{
    (void)LZ4F_freeDecompressionContext(((lz4_work *)work)->context);
}

const ckpt_codec_engine ckpt_codec_lz4 = {.open = open_lz4, .step = step, .close = close_lz4};
