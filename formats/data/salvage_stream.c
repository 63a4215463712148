#include "data/salvage_stream.h"

/* A refill keeps the end of the window, so that going back over a small record costs nothing. */
enum { WINDOW_SIZE = 1024 * 1024, KEPT_SIZE = WINDOW_SIZE / 8, PACKED_SIZE = 64 * 1024 };

void ckpt_salvage_stream_release(ckpt_salvage_stream *stream)
{
    ckpt_decoder_free(stream->decoder);
    stream->decoder = NULL;
    if (stream->window)
        ckpt_arena_release(&stream->arena);
}

static bool start_decoder(ckpt_salvage_stream *stream, uint64_t origin)
{
    ckpt_salvage_stream_release(stream);
    stream->decoder =
        ckpt_decoder_new(&stream->arena, stream->codec, ckpt_settings_of(stream->job)->codec);
    stream->origin = stream->read_offset = origin;
    stream->input = stream->output = (ckpt_bytes){0};
    return stream->decoder != NULL;
}

/* Empty at the end of the file. */
static ckpt_bytes read_packed(ckpt_salvage_stream *stream, uint64_t offset)
{
    uint64_t size = stream->file->stat.size;
    size = ckpt_min(size - ckpt_min(offset, size), PACKED_SIZE);
    bool arrived = size && ckpt_read(stream->job, stream->file, offset, stream->packed, size);
    return (ckpt_bytes){stream->packed, arrived ? size : 0};
}

static bool start_next_member(ckpt_salvage_stream *stream, uint64_t offset)
{
    const ckpt_bytes magic = CKPT_LITERAL("\x1f\x8b\x08");
    for (ckpt_bytes piece; (piece = read_packed(stream, offset)).size >= magic.size;) {
        size_t at = ckpt_bytes_find(piece, magic);
        if (at < piece.size)
            return start_decoder(stream, offset + at);
        offset += piece.size - magic.size + 1;
    }
    return false;
}

/* For a decoder that gives no more. Returns whether another took over. */
static bool resume(ckpt_salvage_stream *stream)
{
    const ckpt_decoding *state = ckpt_decoder_state(stream->decoder);
    bool is_sound = ckpt_decoder_finish(stream->decoder);
    if (is_sound && (state->surplus_size == 0 || state->surplus_is_padding))
        return false;
    uint64_t used = is_sound ? state->input_size - state->surplus_size : state->fault.offset;
    if (!stream->first_break)
        stream->first_break = stream->origin + used + 1;
    stream->is_over_limit |= state->fault.kind == CKPT_FAULT_LIMIT;
    return stream->codec == CKPT_CODEC_GZIP && !stream->is_over_limit &&
           start_next_member(stream, stream->origin + ckpt_max(used, 1));
}

static bool unpack_more(ckpt_salvage_stream *stream)
{
    while (!stream->has_ended && !ckpt_interrupted(stream->job)) {
        stream->output = ckpt_decoder_pull(stream->decoder, &stream->input);
        if (stream->output.size)
            return true;
        const ckpt_decoding *state = ckpt_decoder_state(stream->decoder);
        bool goes_on = state->fault.kind == CKPT_FAULT_NONE &&
                       (state->surplus_size == 0 || state->surplus_is_padding);
        stream->input = goes_on ? read_packed(stream, stream->read_offset) : (ckpt_bytes){0};
        stream->read_offset += stream->input.size;
        if (stream->input.size == 0)
            stream->has_ended = !resume(stream);
    }
    return false;
}

/* Returns how many bytes it has added to the window. */
static size_t extend(ckpt_salvage_stream *stream)
{
    uint8_t *into = stream->window + stream->filled;
    size_t size = WINDOW_SIZE - stream->filled;
    if (stream->codec == CKPT_CODEC_NONE) {
        uint64_t offset = stream->start + stream->filled;
        size = ckpt_min(size, stream->file->stat.size - offset);
        return ckpt_read(stream->job, stream->file, offset, into, size) ? size : 0;
    }
    if (stream->output.size == 0 && !unpack_more(stream))
        return 0;
    size = ckpt_min(size, stream->output.size);
    memcpy(into, stream->output.data, size);
    stream->output = ckpt_bytes_after(stream->output, size);
    return size;
}

static bool move_near(ckpt_salvage_stream *stream, uint64_t offset)
{
    bool is_new = !stream->window;
    if (is_new) {
        ckpt_arena_init_child(&stream->arena, ckpt_scratch(stream->job));
        stream->window = ckpt_arena_alloc(ckpt_scratch(stream->job), WINDOW_SIZE + PACKED_SIZE);
        if (!stream->window)
            return false;
        stream->packed = stream->window + WINDOW_SIZE;
    }
    bool is_plain = stream->codec == CKPT_CODEC_NONE;
    if (!is_new && offset >= stream->start &&
        (!is_plain || offset - stream->start <= stream->filled))
        return true;
    stream->start = is_plain ? ckpt_min(offset, stream->file->stat.size) : 0;
    stream->filled = 0;
    stream->has_ended = !is_plain && !start_decoder(stream, 0);
    return !stream->has_ended;
}

ckpt_bytes ckpt_salvage_stream_at(ckpt_salvage_stream *stream, uint64_t offset, size_t least)
{
    if (!move_near(stream, offset))
        return (ckpt_bytes){0};
    for (size_t added = 1; added && !ckpt_fits(offset - stream->start, least, stream->filled);) {
        if (stream->filled == WINDOW_SIZE) {
            memcpy(stream->window, stream->window + WINDOW_SIZE - KEPT_SIZE, KEPT_SIZE);
            stream->start += WINDOW_SIZE - KEPT_SIZE;
            stream->filled = KEPT_SIZE;
        }
        added = extend(stream);
        stream->filled += added;
        stream->fetched += added;
    }
    return ckpt_bytes_after((ckpt_bytes){stream->window, stream->filled}, offset - stream->start);
}
