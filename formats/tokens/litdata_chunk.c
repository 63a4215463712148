#include "tokens/litdata_chunk.h"

#define ARROW_MAGIC CKPT_LITERAL("LDARW01\0")

enum { WORD_SIZE = CKPT_ITEM_WORD_SIZE, MAGIC_SIZE = 8, FRAMED_VERSION = 1 };

/* Offsets in the prefix of a framed chunk, and in an entry of its table of frames. */
enum { VERSION = 8, ITEM_COUNT = 12, FRAME_ROWS = 16, FRAME_COUNT = 20, PREFIX_SIZE = 24 };
enum { FIRST_ITEM = 0, ROWS = 4, OFFSET = 8, PACKED_SIZE = 16, PLAIN_SIZE = 20, ENTRY_SIZE = 24 };

typedef struct {
    enum { UNTOLD, PLAIN, FRAMED } form;
    ckpt_buffer header; /* the first bytes, and in a framed chunk all before the frames */
    ckpt_items items;
    ckpt_decoder *decoder; /* of the frames, which follow each other in either form */
    uint64_t frames_start, frames_end;
    uint64_t fed_size; /* of a plain chunk */
    uint8_t tail[CKPT_LITDATA_TRAILER_SIZE];
    size_t tail_size;
} chunk_state;

uint64_t ckpt_litdata_arrow_size(ckpt_bytes tail)
{
    if (tail.size < CKPT_LITDATA_TRAILER_SIZE || !ckpt_bytes_ends(tail, ARROW_MAGIC))
        return CKPT_UNKNOWN;
    return ckpt_load_u32le(tail.data + tail.size - CKPT_LITDATA_TRAILER_SIZE);
}

static bool refuse(ckpt_stream *stream, ckpt_fault_kind kind, uint64_t offset, const char *reason)
{
    ckpt_fault fault = {kind, offset, reason};
    if (stream->arena->state == CKPT_ARENA_OK)
        ckpt_flag_fault(stream->job, stream->extent->file, &fault, NULL);
    return false;
}

/* The file has its recorded size, so frames that end early are not a cut. */
static bool refuse_frames(ckpt_stream *stream)
{
    const chunk_state *state = stream->state;
    const ckpt_decoding *decoding = ckpt_decoder_state(state->decoder);
    ckpt_fault fault = decoding->fault;
    if (fault.kind == CKPT_FAULT_CUT || fault.kind == CKPT_FAULT_UNSUPPORTED ||
        (!fault.kind && decoding->surplus_size))
        fault = (ckpt_fault){CKPT_FAULT_MALFORMED, decoding->input_size - decoding->surplus_size,
                             "the zstd frames break off here"};
    return refuse(stream, fault.kind, state->frames_start + fault.offset, fault.reason);
}

static bool begin_frames(ckpt_stream *stream, uint64_t start, uint64_t end)
{
    chunk_state *state = stream->state;
    state->frames_start = start;
    state->frames_end = end;
    state->decoder =
        ckpt_decoder_new(stream->arena, CKPT_CODEC_ZSTD, ckpt_settings_of(stream->job)->codec);
    return state->decoder != NULL;
}

static bool take_unpacked(void *context, ckpt_bytes bytes)
{
    ckpt_stream *stream = context;
    chunk_state *state = stream->state;
    if (state->form == PLAIN)
        return true;
    uint64_t size = state->items.base + ckpt_decoder_state(state->decoder)->output_size;
    if (size > ckpt_items_offset(&state->items, state->items.layout->count))
        return refuse(stream, CKPT_FAULT_MALFORMED, state->frames_start,
                      "its frames unpack to more than their recorded sizes");
    return ckpt_items_feed(stream, &state->items, bytes);
}

static bool feed_frames(ckpt_stream *stream, ckpt_bytes bytes)
{
    const chunk_state *state = stream->state;
    return bytes.size == 0 || ckpt_decoder_feed(state->decoder, bytes, take_unpacked, stream) ||
           refuse_frames(stream);
}

/* Items that are a frame each show that by the magic of the first, which has gone by then. */
static bool feed_plain(ckpt_stream *stream, ckpt_bytes bytes)
{
    chunk_state *state = stream->state;
    const ckpt_items *items = &state->items;
    uint64_t origin = state->fed_size;
    state->fed_size += bytes.size;
    if (!ckpt_items_feed(stream, &state->items, bytes))
        return false;
    if (!items->is_zstd)
        return true;
    if (!state->decoder && !(begin_frames(stream, ckpt_items_offset(items, 0),
                                          ckpt_items_offset(items, items->layout->count)) &&
                             feed_frames(stream, CKPT_ZSTD_MAGIC)))
        return false;
    uint64_t start = state->frames_start + WORD_SIZE, end = state->frames_end;
    bytes = ckpt_bytes_first(bytes, end - ckpt_min(end, origin));
    return feed_frames(stream, ckpt_bytes_after(bytes, start - ckpt_min(start, origin)));
}

/* The frames hold equally many items, and lie one after another. */
static bool check_frame_table(ckpt_stream *stream, uint64_t table_offset)
{
    chunk_state *state = stream->state;
    const ckpt_items *items = &state->items;
    uint64_t rows = ckpt_load_u32le(state->header.items + FRAME_ROWS);
    uint64_t first = 0, offset = state->header.count;
    for (uint64_t at = table_offset; at < state->header.count; at += ENTRY_SIZE) {
        const uint8_t *entry = state->header.items + at;
        uint64_t next = ckpt_min(first + rows, items->layout->count);
        if (ckpt_load_u32le(entry + FIRST_ITEM) != first ||
            ckpt_load_u32le(entry + ROWS) != next - first ||
            ckpt_load_u64le(entry + OFFSET) != offset ||
            ckpt_load_u32le(entry + PLAIN_SIZE) !=
                ckpt_items_offset(items, next) - ckpt_items_offset(items, first))
            return refuse(stream, CKPT_FAULT_MALFORMED, at,
                          "this frame does not fit the offsets and the frames before it");
        offset += ckpt_load_u32le(entry + PACKED_SIZE);
        first = next;
    }
    return begin_frames(stream, state->header.count, offset);
}

static bool check_prefix(ckpt_stream *stream, const uint8_t *prefix)
{
    uint64_t count = ckpt_load_u32le(prefix + ITEM_COUNT);
    uint64_t rows = ckpt_load_u32le(prefix + FRAME_ROWS);
    if (ckpt_load_u16le(prefix + VERSION) != FRAMED_VERSION)
        return refuse(stream, CKPT_FAULT_UNSUPPORTED, VERSION,
                      "the version of its framing is not 1");
    return (rows && ckpt_load_u32le(prefix + FRAME_COUNT) == (count + rows - 1) / rows) ||
           refuse(stream, CKPT_FAULT_MALFORMED, ITEM_COUNT,
                  "its counts of samples and of frames do not agree");
}

/* Its offsets count unpacked bytes from the first item, which makes a plain chunk of the rest. */
static bool feed_framed(ckpt_stream *stream, ckpt_bytes bytes)
{
    chunk_state *state = stream->state;
    ckpt_buffer *header = &state->header;
    ckpt_items *items = &state->items;
    if (state->decoder)
        return feed_frames(stream, bytes);
    if (header->count < PREFIX_SIZE) {
        if (!ckpt_gather(stream->arena, header, &bytes, PREFIX_SIZE))
            return stream->arena->state == CKPT_ARENA_OK;
        items->is_unpacked = true;
        items->base = ckpt_item_table_size(items->layout->count);
        if (!check_prefix(stream, header->items) ||
            !ckpt_items_feed(stream, items, (ckpt_bytes){header->items + ITEM_COUNT, WORD_SIZE}))
            return false;
    }
    uint64_t offsets_size = items->base - WORD_SIZE, table_offset = PREFIX_SIZE + offsets_size;
    uint64_t size =
        table_offset + (uint64_t)ENTRY_SIZE * ckpt_load_u32le(header->items + FRAME_COUNT);
    if (!ckpt_arena_admits(stream->arena, size) ||
        !ckpt_gather(stream->arena, header, &bytes, size))
        return stream->arena->state == CKPT_ARENA_OK;
    return ckpt_items_feed(stream, items,
                           (ckpt_bytes){header->items + PREFIX_SIZE, offsets_size}) &&
           check_frame_table(stream, table_offset) && feed_frames(stream, bytes);
}

static bool feed(ckpt_stream *stream, ckpt_bytes bytes)
{
    const ckpt_litdata_chunk *chunk = stream->extent->context;
    chunk_state *state = stream->state;
    if (stream->position + bytes.size >
        chunk->recorded_size + ckpt_item_table_size(chunk->layout.count))
        return refuse(stream, CKPT_FAULT_MALFORMED, 0, "it unpacks to more than index.json says");
    ckpt_bytes_keep_last(state->tail, sizeof state->tail, &state->tail_size, bytes);
    if (state->form == UNTOLD) {
        if (!ckpt_gather(stream->arena, &state->header, &bytes, MAGIC_SIZE))
            return stream->arena->state == CKPT_ARENA_OK;
        ckpt_bytes start = ckpt_buffer_bytes(&state->header);
        state->items = (ckpt_items){&chunk->layout, stream->extent->codec != CKPT_CODEC_NONE};
        state->form = ckpt_bytes_equal(start, CKPT_LITDATA_FRAMED_MAGIC) ? FRAMED : PLAIN;
        if (state->form == PLAIN && !feed_plain(stream, start))
            return false;
    }
    return state->form == PLAIN ? feed_plain(stream, bytes) : feed_framed(stream, bytes);
}

static bool end_frames(ckpt_stream *stream)
{
    ckpt_decoder *decoder = ((const chunk_state *)stream->state)->decoder;
    return (ckpt_decoder_finish(decoder) && !ckpt_decoder_state(decoder)->surplus_size) ||
           refuse_frames(stream);
}

static void end_framed(ckpt_stream *stream, uint64_t size)
{
    const chunk_state *state = stream->state;
    if (!state->decoder || state->frames_end != size)
        refuse(stream, CKPT_FAULT_MALFORMED, size, "its frames do not end where the chunk does");
    else if (end_frames(stream))
        ckpt_items_finish(stream, &state->items,
                          state->items.base + ckpt_decoder_state(state->decoder)->output_size);
}

static void end_plain(ckpt_stream *stream, uint64_t size)
{
    const chunk_state *state = stream->state;
    uint64_t items_end = ckpt_items_offset(&state->items, state->items.layout->count);
    uint64_t arrow_size = ckpt_litdata_arrow_size((ckpt_bytes){state->tail, state->tail_size});
    bool has_arrow = arrow_size != CKPT_UNKNOWN && items_end < size &&
                     size - items_end == arrow_size + CKPT_LITDATA_TRAILER_SIZE;
    if (!state->decoder || end_frames(stream))
        ckpt_items_finish(stream, &state->items, has_arrow ? items_end : size);
}

static void end(ckpt_stream *stream)
{
    const ckpt_extent *extent = stream->extent;
    const ckpt_litdata_chunk *chunk = extent->context;
    const chunk_state *state = stream->state;
    uint64_t size = extent->codec ? stream->position : extent->file->stat.size;
    if (!ckpt_litdata_has_size(chunk, size))
        ckpt_flag(stream->job, CKPT_INCONSISTENT, ckpt_in(extent->file),
                  "it unpacks to %s, but index.json says %s", ckpt_count_text(size, "byte").text,
                  ckpt_count_text(chunk->recorded_size, "").text);
    else if (state->form == UNTOLD)
        refuse(stream, CKPT_FAULT_CUT, size, NULL);
    else
        (state->form == PLAIN ? end_plain : end_framed)(stream, size);
}

static void release(ckpt_stream *stream)
{
    ckpt_decoder_free(((chunk_state *)stream->state)->decoder);
}

const ckpt_consumer ckpt_litdata_consumer = {
    .state_size = sizeof(chunk_state),
    .feed = feed,
    .end = end,
    .release = release,
};
