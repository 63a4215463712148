/*
 * Zstandard frames (RFC 8878). The library sizes its window by each frame's header, and the pages
 * of a window that is never filled are never touched.
 */
#include <zstd.h>
#include <zstd_errors.h>

#include "base/text.h"
#include "digest/codec_engine.h"

enum {
    MAGIC_SIZE = 4,
    START_SIZE = MAGIC_SIZE + 1, /* with the frame header descriptor */
    CHECKSUM_FLAG = 0x04,
    OUTPUT_SIZE = ZSTD_BLOCKSIZE_MAX,
};

typedef struct {
    ZSTD_DCtx *context;
    bool in_frame, has_frames, frame_has_checksum;
    uint8_t output[OUTPUT_SIZE];
} zstd_work;

static bool begins_data_frame(ckpt_bytes start)
{
    return ckpt_bytes_starts(CKPT_LITERAL("\x28\xb5\x2f\xfd"), ckpt_bytes_first(start, MAGIC_SIZE));
}

static bool begins_skippable_frame(ckpt_bytes start)
{
    ckpt_bytes rest = ckpt_bytes_after(ckpt_bytes_first(start, MAGIC_SIZE), 1);
    return (start.data[0] & 0xf0) == 0x50 && ckpt_bytes_starts(CKPT_LITERAL("\x2a\x4d\x18"), rest);
}

bool ckpt_codec_is_zstd(ckpt_bytes head)
{
    return head.size >= MAGIC_SIZE && (begins_data_frame(head) || begins_skippable_frame(head));
}

static bool fail(ckpt_decoder *decoder, ZSTD_ErrorCode code, ckpt_bytes rest)
{
    switch (code) {
    case ZSTD_error_checksum_wrong:
        return ckpt_decoder_fail(decoder, CKPT_FAULT_CHECKSUM, rest,
                                 "a zstd frame does not match its checksum");
    case ZSTD_error_dictionary_wrong:
        return ckpt_decoder_fail(decoder, CKPT_FAULT_UNSUPPORTED, rest,
                                 "a zstd frame needs a dictionary");
    case ZSTD_error_memory_allocation:
        return ckpt_decoder_fail(decoder, CKPT_FAULT_LIMIT, rest,
                                 "there is not enough memory for the window of a zstd frame");
    case ZSTD_error_frameParameter_windowTooLarge:
        return ckpt_decoder_fail(
            decoder, CKPT_FAULT_LIMIT, rest,
            ckpt_arena_printf(decoder->arena,
                              "a zstd frame needs a window of more than %s; raise --max-window",
                              ckpt_size_text(decoder->limits.window).text));
    default:
        return ckpt_decoder_fail(decoder, CKPT_FAULT_MALFORMED, rest,
                                 "the zstd data does not decompress");
    }
}

static bool decode(ckpt_decoder *decoder, ckpt_bytes *input)
{
    zstd_work *work = decoder->work;
    ZSTD_inBuffer in = {input->data, input->size, 0};
    ZSTD_outBuffer out = {work->output, OUTPUT_SIZE, 0};
    size_t wanted = ZSTD_decompressStream(work->context, &out, &in);
    if (ZSTD_isError(wanted))
        return fail(decoder, ZSTD_getErrorCode(wanted), *input);
    *input = ckpt_bytes_after(*input, in.pos);
    work->in_frame = wanted != 0;
    decoder->at_boundary = !work->in_frame;
    decoder->has_pending = work->in_frame && out.pos == OUTPUT_SIZE;
    decoder->unguarded |= out.pos && !work->frame_has_checksum;
    return ckpt_decoder_emit(decoder, (ckpt_bytes){work->output, out.pos}, *input);
}

static bool start_frame(ckpt_decoder *decoder, ckpt_bytes *input)
{
    zstd_work *work = decoder->work;
    ckpt_bytes whole = *input;
    bool complete = ckpt_decoder_gather(decoder, input, START_SIZE);
    ckpt_bytes start = {decoder->field, decoder->field_size};
    decoder->at_boundary = false;
    if (!begins_data_frame(start) && !begins_skippable_frame(start)) {
        if (!work->has_frames)
            return ckpt_decoder_fail(decoder, CKPT_FAULT_MALFORMED, *input,
                                     "the data does not begin with a zstd frame");
        ckpt_decoder_end(decoder);
        return true;
    }
    if (!complete)
        return true;
    work->has_frames = work->in_frame = true;
    work->frame_has_checksum = start.data[MAGIC_SIZE] & CHECKSUM_FLAG;
    decoder->field_size = 0;
    if (whole.size - input->size < START_SIZE)
        return decode(decoder, &start);
    /* Given a small frame in one piece, the library needs no window at all. */
    *input = whole;
    uint64_t declared_size = ZSTD_getFrameContentSize(whole.data, whole.size);
    if (declared_size != ZSTD_CONTENTSIZE_ERROR && declared_size != ZSTD_CONTENTSIZE_UNKNOWN)
        ckpt_decoder_expect(decoder, declared_size);
    return true;
}

static bool step(ckpt_decoder *decoder, ckpt_bytes *input)
{
    const zstd_work *work = decoder->work;
    return work->in_frame ? decode(decoder, input) : start_frame(decoder, input);
}

static void *open_zstd(ckpt_decoder *decoder)
{
    zstd_work *work = ckpt_arena_alloc(decoder->arena, sizeof *work);
    if (!work)
        return NULL;
    work->in_frame = work->has_frames = false;
    work->context = ZSTD_createDCtx();
    if (!work->context) {
        fail(decoder, ZSTD_error_memory_allocation, (ckpt_bytes){0});
        return work;
    }
    ZSTD_bounds bounds = ZSTD_dParam_getBounds(ZSTD_d_windowLogMax);
    int log = bounds.lowerBound;
    while (log < bounds.upperBound && UINT64_C(1) << log < decoder->limits.window)
        log++;
    (void)ZSTD_DCtx_setParameter(work->context, ZSTD_d_windowLogMax, log);
    return work;
}

static void close_zstd(void *work)
{
    (void)ZSTD_freeDCtx(((zstd_work *)work)->context);
}

const ckpt_codec_engine ckpt_codec_zstd = {.open = open_zstd, .step = step, .close = close_zstd};
