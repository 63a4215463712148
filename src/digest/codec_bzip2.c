/*
 * bzip2 streams, one after another as parallel compressors write them. Each block and each stream
 * has a CRC. The library decodes one stream and leaves the next to its caller.
 */
#include <bzlib.h>

#include "digest/codec_engine.h"

enum { OUTPUT_SIZE = 64 * 1024 };

typedef struct {
    bz_stream stream;
    bool in_stream;
    uint8_t output[OUTPUT_SIZE];
} bzip2_work;

static void close_bzip2(void *context)
{
    bzip2_work *work = context;
    if (work->in_stream)
        (void)BZ2_bzDecompressEnd(&work->stream);
    work->in_stream = false;
}

static bool fail(ckpt_decoder *decoder, int result, ckpt_bytes rest)
{
    if (result == BZ_MEM_ERROR)
        return ckpt_decoder_fail(decoder, CKPT_FAULT_LIMIT, rest,
                                 "there is not enough memory for a bzip2 block");
    return ckpt_decoder_fail(decoder, CKPT_FAULT_MALFORMED, rest,
                             "the bzip2 data does not decompress, or does not match its CRC");
}

static bool decode(ckpt_decoder *decoder, ckpt_bytes *input)
{
    bzip2_work *work = decoder->work;
    bz_stream *stream = &work->stream;
    unsigned offered = (unsigned)ckpt_min(input->size, UINT32_MAX);
    stream->next_in = (char *)input->data;
    stream->avail_in = offered;
    stream->next_out = (char *)work->output;
    stream->avail_out = OUTPUT_SIZE;
    int result = BZ2_bzDecompress(stream);
    *input = ckpt_bytes_after(*input, offered - stream->avail_in);
    if (result != BZ_OK && result != BZ_STREAM_END)
        return fail(decoder, result, *input);
    ckpt_bytes output = {work->output, OUTPUT_SIZE - stream->avail_out};
    decoder->at_boundary = result == BZ_STREAM_END;
    decoder->has_pending = !decoder->at_boundary && output.size == OUTPUT_SIZE;
    if (decoder->at_boundary)
        close_bzip2(work);
    return ckpt_decoder_emit(decoder, output, *input);
}

static bool step(ckpt_decoder *decoder, ckpt_bytes *input)
{
    bzip2_work *work = decoder->work;
    ckpt_bytes magic = CKPT_LITERAL("BZh");
    if (work->in_stream)
        return decode(decoder, input);
    if (!ckpt_decoder_take_magic(decoder, input, magic))
        return decoder->state.fault.kind == CKPT_FAULT_NONE;
    work->stream = (bz_stream){0};
    int result = BZ2_bzDecompressInit(&work->stream, 0, 0);
    work->in_stream = result == BZ_OK;
    return work->in_stream ? decode(decoder, &magic) : fail(decoder, result, *input);
}

static void *open_bzip2(ckpt_decoder *decoder)
{
    return CKPT_NEW(decoder->arena, bzip2_work);
}

const ckpt_codec_engine ckpt_codec_bzip2 = {.open = open_bzip2, .step = step, .close = close_bzip2};
