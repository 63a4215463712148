/*
 * xz streams (https://tukaani.org/xz/xz-file-format.txt), with zeros in multiples of four between
 * and after them. Each stream chooses its own check, which may be none.
 *
 * The older `.lzma` container is one stream after a header of 13 bytes, with no magic and no check.
 */
#include <lzma.h>

#include "digest/codec_engine.h"

enum { OUTPUT_SIZE = 64 * 1024, PADDING_UNIT = 4 };

typedef struct {
    lzma_stream stream;
    bool in_stream, has_streams;
    uint64_t padding_size;
    uint8_t output[OUTPUT_SIZE];
} xz_work;

static bool fail(ckpt_decoder *decoder, lzma_ret result, ckpt_bytes rest)
{
    if (result != LZMA_MEM_ERROR && decoder->codec == CKPT_CODEC_LZMA)
        return ckpt_decoder_fail(decoder, CKPT_FAULT_MALFORMED, rest,
                                 "the lzma data does not decompress");
    if (result == LZMA_MEM_ERROR)
        return ckpt_decoder_fail(decoder, CKPT_FAULT_LIMIT, rest,
                                 "there is not enough memory for the dictionary of an xz block");
    if (result == LZMA_OPTIONS_ERROR)
        return ckpt_decoder_fail(decoder, CKPT_FAULT_UNSUPPORTED, rest,
                                 "the xz data uses a filter that liblzma does not know");
    return ckpt_decoder_fail(decoder, CKPT_FAULT_MALFORMED, rest,
                             "the xz data does not decompress, or does not match its check");
}

static bool decode(ckpt_decoder *decoder, ckpt_bytes *input)
{
    xz_work *work = decoder->work;
    lzma_stream *stream = &work->stream;
    stream->next_in = input->data;
    stream->avail_in = input->size;
    stream->next_out = work->output;
    stream->avail_out = OUTPUT_SIZE;
    lzma_ret result = lzma_code(stream, LZMA_RUN);
    *input = ckpt_bytes_after(*input, input->size - stream->avail_in);
    if (result == LZMA_NO_CHECK || result == LZMA_UNSUPPORTED_CHECK)
        decoder->unguarded = true;
    else if (result != LZMA_OK && result != LZMA_STREAM_END)
        return fail(decoder, result, *input);
    ckpt_bytes output = {work->output, OUTPUT_SIZE - stream->avail_out};
    work->in_stream = result != LZMA_STREAM_END;
    decoder->at_boundary = !work->in_stream;
    decoder->has_pending = work->in_stream && output.size == OUTPUT_SIZE;
    return ckpt_decoder_emit(decoder, output, *input);
}

static bool skip_padding(ckpt_decoder *decoder, ckpt_bytes *input)
{
    xz_work *work = decoder->work;
    for (; input->size && input->data[0] == 0; work->padding_size++)
        *input = ckpt_bytes_after(*input, 1);
    decoder->at_boundary = work->padding_size % PADDING_UNIT == 0;
    return decoder->at_boundary || !input->size ||
           ckpt_decoder_fail(decoder, CKPT_FAULT_MALFORMED, *input,
                             "the zeros after an xz stream are no multiple of four");
}

static bool step(ckpt_decoder *decoder, ckpt_bytes *input)
{
    xz_work *work = decoder->work;
    ckpt_bytes magic = CKPT_LITERAL("\xfd\x37zXZ\0");
    if (work->in_stream)
        return decode(decoder, input);
    if (work->has_streams && !decoder->field_size && !skip_padding(decoder, input))
        return false;
    if (!input->size || !ckpt_decoder_take_magic(decoder, input, magic))
        return decoder->state.fault.kind == CKPT_FAULT_NONE;
    work->has_streams = true;
    /* The pages of a dictionary that is never filled are never touched. */
    lzma_ret result = lzma_stream_decoder(&work->stream, UINT64_MAX,
                                          LZMA_TELL_NO_CHECK | LZMA_TELL_UNSUPPORTED_CHECK);
    return result == LZMA_OK ? decode(decoder, &magic) : fail(decoder, result, *input);
}

static void *open_xz(ckpt_decoder *decoder)
{
    return CKPT_NEW(decoder->arena, xz_work);
}

static bool step_lzma(ckpt_decoder *decoder, ckpt_bytes *input)
{
    if (!decode(decoder, input))
        return false;
    if (decoder->at_boundary)
        ckpt_decoder_end(decoder);
    return true;
}

static void *open_lzma(ckpt_decoder *decoder)
{
    xz_work *work = open_xz(decoder);
    lzma_ret result = work ? lzma_alone_decoder(&work->stream, UINT64_MAX) : LZMA_OK;
    if (result != LZMA_OK)
        fail(decoder, result, (ckpt_bytes){0});
    decoder->unguarded = true;
    return work;
}

static void close_xz(void *work)
{
    lzma_end(&((xz_work *)work)->stream);
}

const ckpt_codec_engine ckpt_codec_xz = {.open = open_xz, .step = step, .close = close_xz};
const ckpt_codec_engine ckpt_codec_lzma = {.open = open_lzma, .step = step_lzma, .close = close_xz};
