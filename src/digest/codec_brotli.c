/* One brotli stream (RFC 7932). It has no magic and no checksum, and a window of at most 16 MiB. */
#include <brotli/decode.h>

#include "digest/codec_engine.h"

typedef struct {
    BrotliDecoderState *state;
} brotli_work;

static bool fail(ckpt_decoder *decoder, BrotliDecoderErrorCode code, ckpt_bytes rest)
{
    if (code <= BROTLI_DECODER_ERROR_ALLOC_CONTEXT_MODES &&
        code >= BROTLI_DECODER_ERROR_ALLOC_BLOCK_TYPE_TREES)
        return ckpt_decoder_fail(decoder, CKPT_FAULT_LIMIT, rest,
                                 "there is not enough memory for the window of a brotli stream");
    return ckpt_decoder_fail(decoder, CKPT_FAULT_MALFORMED, rest,
                             "the brotli data does not decompress");
}

/* Given no room for output, the library keeps it in its window, from where it is lent. */
static bool step(ckpt_decoder *decoder, ckpt_bytes *input)
{
    BrotliDecoderState *state = ((brotli_work *)decoder->work)->state;
    size_t room = 0;
    BrotliDecoderResult result =
        BrotliDecoderDecompressStream(state, &input->size, &input->data, &room, NULL, NULL);
    if (result == BROTLI_DECODER_RESULT_ERROR)
        return fail(decoder, BrotliDecoderGetErrorCode(state), *input);
    ckpt_bytes output = {0};
    output.data = BrotliDecoderTakeOutput(state, &output.size);
    decoder->has_pending = output.size || result == BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT;
    if (result == BROTLI_DECODER_RESULT_SUCCESS)
        ckpt_decoder_end(decoder);
    return ckpt_decoder_emit(decoder, output, *input);
}

static void *open_brotli(ckpt_decoder *decoder)
{
    brotli_work *work = CKPT_NEW(decoder->arena, brotli_work);
    if (!work)
        return NULL;
    decoder->unguarded = true;
    work->state = BrotliDecoderCreateInstance(NULL, NULL, NULL);
    if (!work->state)
        fail(decoder, BROTLI_DECODER_ERROR_ALLOC_RING_BUFFER_1, (ckpt_bytes){0});
    return work;
}

static void close_brotli(void *work)
{
    BrotliDecoderDestroyInstance(((brotli_work *)work)->state);
}

const ckpt_codec_engine ckpt_codec_brotli = {
    .open = open_brotli, .step = step, .close = close_brotli};
