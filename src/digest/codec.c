#include "base/text.h"
#include "digest/codec_engine.h"

static bool copy_step(ckpt_decoder *decoder, ckpt_bytes *input)
{
    decoder->output = *input;
    decoder->state.output_size += input->size;
    *input = ckpt_bytes_after(*input, input->size);
    return true;
}

static void *copy_open(ckpt_decoder *decoder)
{
    decoder->at_boundary = decoder->unguarded = true;
    return decoder;
}

static const ckpt_codec_engine copy = {.open = copy_open, .step = copy_step};

static const struct {
    const char *name;
    const ckpt_codec_engine *engine;
} codecs[] = {
    [CKPT_CODEC_NONE] = {"plain", &copy},
    [CKPT_CODEC_DEFLATE] = {"deflate", &ckpt_codec_inflate},
    [CKPT_CODEC_ZLIB] = {"zlib", &ckpt_codec_inflate},
    [CKPT_CODEC_GZIP] = {"gzip", &ckpt_codec_inflate},
    [CKPT_CODEC_ZSTD] = {"zstd", &ckpt_codec_zstd},
    [CKPT_CODEC_XZ] = {"xz", &ckpt_codec_xz},
    [CKPT_CODEC_BZIP2] = {"bzip2", &ckpt_codec_bzip2},
    [CKPT_CODEC_LZ4] = {"lz4", &ckpt_codec_lz4},
    [CKPT_CODEC_LZMA] = {"lzma", &ckpt_codec_lzma},
    [CKPT_CODEC_BROTLI] = {"brotli", &ckpt_codec_brotli},
    [CKPT_CODEC_BLOSC] = {"Blosc", &ckpt_codec_blosc},
    [CKPT_CODEC_SNAPPY_BLOCK] = {"snappy"},
    [CKPT_CODEC_LZ4_BLOCK] = {"lz4"},
};

const char *ckpt_codec_name(ckpt_codec codec)
{
    return codecs[codec].name;
}

ckpt_decoder *ckpt_decoder_new(ckpt_arena *arena, ckpt_codec codec, ckpt_codec_limits limits)
{
    ckpt_decoder *decoder = CKPT_NEW(arena, ckpt_decoder);
    if (!decoder)
        return NULL;
    decoder->arena = arena;
    decoder->codec = codec;
    decoder->limits = limits;
    decoder->engine = codecs[codec].engine;
    decoder->work = decoder->engine->open(decoder);
    return decoder->work ? decoder : NULL;
}

void ckpt_decoder_free(ckpt_decoder *decoder)
{
    if (decoder && decoder->engine->close)
        decoder->engine->close(decoder->work);
}

void ckpt_decoder_expect(ckpt_decoder *decoder, uint64_t declared_size)
{
    decoder->is_too_long |= declared_size != CKPT_UNKNOWN && declared_size > decoder->limits.output;
}

static void add_surplus(ckpt_decoding *state, ckpt_bytes bytes)
{
    state->surplus_is_padding =
        (state->surplus_is_padding || state->surplus_size == 0) && ckpt_bytes_all_zero(bytes);
    state->surplus_size += bytes.size;
}

ckpt_bytes ckpt_decoder_pull(ckpt_decoder *decoder, ckpt_bytes *input)
{
    decoder->state.input_size += input->size;
    decoder->output = (ckpt_bytes){0};
    bool sound = decoder->state.fault.kind == CKPT_FAULT_NONE;
    while (sound && !decoder->output.size && !decoder->ended &&
           (input->size || decoder->has_pending))
        sound = decoder->engine->step(decoder, input);
    if (decoder->ended) {
        add_surplus(&decoder->state, *input);
        *input = ckpt_bytes_after(*input, input->size);
    }
    decoder->state.input_size -= input->size;
    return decoder->output;
}

bool ckpt_decoder_feed(ckpt_decoder *decoder, ckpt_bytes input, ckpt_sink *sink, void *context)
{
    while (!decoder->stopped) {
        ckpt_bytes output = ckpt_decoder_pull(decoder, &input);
        if (!output.size)
            return decoder->state.fault.kind == CKPT_FAULT_NONE;
        decoder->stopped = !sink(context, output);
    }
    /* What lies beyond the point where the sink stopped is not its concern. */
    decoder->state.fault = (ckpt_fault){0};
    return false;
}

bool ckpt_decoder_finish(ckpt_decoder *decoder)
{
    ckpt_decoding *state = &decoder->state;
    if (!decoder->at_boundary && !decoder->stopped)
        ckpt_fault_set(&state->fault, CKPT_FAULT_CUT, decoder->state.input_size, NULL);
    bool sound = state->fault.kind == CKPT_FAULT_NONE;
    state->checksummed = sound && !decoder->stopped && !decoder->unguarded;
    return sound;
}

const ckpt_decoding *ckpt_decoder_state(const ckpt_decoder *decoder)
{
    return &decoder->state;
}

size_t ckpt_codec_peek(ckpt_arena *arena, ckpt_codec codec, ckpt_bytes head, uint8_t *buffer,
                       size_t size)
{
    ckpt_arena own;
    ckpt_arena_init_child(&own, arena);
    ckpt_decoder *decoder = ckpt_decoder_new(&own, codec, (ckpt_codec_limits){size, UINT64_MAX});
    size_t filled = 0;
    while (decoder && filled < size) {
        ckpt_bytes piece = ckpt_bytes_first(ckpt_decoder_pull(decoder, &head), size - filled);
        if (!piece.size)
            break;
        memcpy(buffer + filled, piece.data, piece.size);
        filled += piece.size;
    }
    ckpt_decoder_free(decoder);
    ckpt_arena_release(&own);
    return filled;
}

bool ckpt_decoder_emit(ckpt_decoder *decoder, ckpt_bytes output, ckpt_bytes rest)
{
    decoder->output = ckpt_bytes_first(output, decoder->limits.output - decoder->state.output_size);
    decoder->state.output_size += decoder->output.size;
    if (decoder->output.size == output.size &&
        !(decoder->is_too_long && decoder->state.output_size > CKPT_CODEC_TRIAL))
        return true;
    return ckpt_decoder_fail(decoder, CKPT_FAULT_LIMIT, rest,
                             ckpt_arena_printf(decoder->arena,
                                               "it unpacks to more than %s; raise --max-unpacked",
                                               ckpt_size_text(decoder->limits.output).text));
}

bool ckpt_decoder_gather(ckpt_decoder *decoder, ckpt_bytes *input, size_t size)
{
    if (decoder->field_size >= size)
        return true;
    ckpt_bytes part = ckpt_bytes_first(*input, size - decoder->field_size);
    memcpy(decoder->field + decoder->field_size, part.data, part.size);
    decoder->field_size += part.size;
    *input = ckpt_bytes_after(*input, part.size);
    return decoder->field_size == size;
}

bool ckpt_decoder_fail(ckpt_decoder *decoder, ckpt_fault_kind kind, ckpt_bytes rest,
                       const char *reason)
{
    uint64_t offset = decoder->state.input_size - rest.size - decoder->field_size;
    return ckpt_fault_set(&decoder->state.fault, kind, offset, reason);
}

void ckpt_decoder_end(ckpt_decoder *decoder)
{
    add_surplus(&decoder->state, (ckpt_bytes){decoder->field, decoder->field_size});
    decoder->field_size = 0;
    decoder->at_boundary = decoder->ended = true;
}

bool ckpt_decoder_take_magic(ckpt_decoder *decoder, ckpt_bytes *input, ckpt_bytes magic)
{
    bool is_whole = ckpt_decoder_gather(decoder, input, magic.size);
    bool is_first = decoder->state.input_size - input->size == decoder->field_size;
    decoder->at_boundary = false;
    if (!ckpt_bytes_starts(magic, (ckpt_bytes){decoder->field, decoder->field_size})) {
        if (is_first)
            return ckpt_decoder_fail(decoder, CKPT_FAULT_MALFORMED, *input,
                                     "the header of its compression is not whole");
        ckpt_decoder_end(decoder);
        return false;
    }
    if (is_whole)
        decoder->field_size = 0;
    return is_whole;
}
