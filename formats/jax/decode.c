#include "jax/decode.h"

#include <zlib.h>

#include "digest/blosc.h"
#include "digest/fletcher32.h"
#include "digest/guard.h"
#include "digest/lookup3.h"

enum { LZ4_BEST_RATIO = 255 };

typedef struct {
    ckpt_stream *stream;
    ckpt_bytes bytes; /* as far as they have been decoded */
    ckpt_fault fault;
    bool is_unpacked; /* so offsets and ends are not the file's */
    bool is_opaque;   /* the steps that remain cannot be undone */
    bool is_proven;
} chunk;

static bool fail(chunk *c, ckpt_fault_kind kind, const char *reason)
{
    return ckpt_fault_set(&c->fault, kind, 0, reason);
}

static bool lacks_memory(chunk *c)
{
    return fail(c, CKPT_FAULT_LIMIT, "it has a chunk too large to decode; raise --max-memory");
}

static bool append(chunk *c, ckpt_buffer *buffer, ckpt_bytes bytes)
{
    ckpt_arena *arena = c->stream->arena;
    return (buffer->count + bytes.size <= ckpt_arena_largest_piece(arena) &&
            ckpt_buffer_append(arena, buffer, bytes)) ||
           lacks_memory(c);
}

static bool undo_stream(chunk *c, const ckpt_step *step)
{
    ckpt_decoder *decoder =
        ckpt_decoder_new(c->stream->arena, step->codec, ckpt_settings_of(c->stream->job)->codec);
    if (!decoder)
        return lacks_memory(c);
    ckpt_buffer plain = {0};
    ckpt_bytes piece;
    while ((piece = ckpt_decoder_pull(decoder, &c->bytes)).size && append(c, &plain, piece) &&
           plain.count <= step->plain_size)
        continue;
    const ckpt_decoding *state = ckpt_decoder_state(decoder);
    if (!piece.size && !ckpt_decoder_finish(decoder))
        ckpt_fault_set(&c->fault, state->fault.kind, state->fault.offset, state->fault.reason);
    else if (state->surplus_size)
        fail(c, CKPT_FAULT_MALFORMED, "more bytes follow the compressed stream of a chunk");
    c->is_proven |= state->checksummed;
    c->bytes = ckpt_buffer_bytes(&plain);
    ckpt_decoder_free(decoder);
    return !c->fault.kind;
}

static bool undo_lz4(chunk *c, const ckpt_step *step)
{
    if (c->bytes.size <= sizeof(uint32_t))
        return fail(c, CKPT_FAULT_CUT, NULL);
    ckpt_arena *arena = c->stream->arena;
    uint32_t size = ckpt_load_u32le(c->bytes.data);
    if (size / LZ4_BEST_RATIO > c->bytes.size ||
        (step->plain_size != CKPT_UNKNOWN && size != step->plain_size))
        return fail(c, CKPT_FAULT_MALFORMED, "it has a chunk that declares a wrong size");
    uint8_t *plain =
        size <= ckpt_arena_largest_piece(arena) ? ckpt_arena_alloc(arena, size + 1) : NULL;
    if (!plain)
        return lacks_memory(c);
    c->fault = ckpt_codec_decode_block(arena, CKPT_CODEC_LZ4_BLOCK,
                                       ckpt_bytes_after(c->bytes, sizeof size), plain, size)
                   .fault;
    c->bytes = (ckpt_bytes){plain, size};
    return !c->fault.kind;
}

static bool undo_shuffle(chunk *c, const ckpt_step *step)
{
    uint8_t *plain = ckpt_arena_alloc(c->stream->arena, c->bytes.size + 1);
    if (!plain)
        return lacks_memory(c);
    ckpt_unshuffle(c->bytes, step->item_size, plain);
    c->bytes.data = plain;
    return true;
}

static uint32_t checksum_of(const ckpt_step *step, ckpt_bytes bytes)
{
    ckpt_fletcher32 fletcher = {0};
    switch (step->kind) {
    case CKPT_STEP_ADLER32:
        return (uint32_t)adler32_z(1, bytes.data, bytes.size);
    case CKPT_STEP_FLETCHER32:
        ckpt_fletcher32_update(&fletcher, bytes);
        return ckpt_fletcher32_value(&fletcher);
    case CKPT_STEP_LOOKUP3:
        return ckpt_lookup3(bytes);
    default:
        return ckpt_crc_update(step->crc_kind, 0, bytes);
    }
}

static bool undo_checksum(chunk *c, const ckpt_step *step)
{
    if (c->bytes.size < CKPT_JAX_CRC_SIZE)
        return fail(c, CKPT_FAULT_CUT, NULL);
    size_t size = c->bytes.size - CKPT_JAX_CRC_SIZE;
    uint32_t stored = ckpt_load_u32le(c->bytes.data + (step->is_first ? 0 : size));
    c->bytes = (ckpt_bytes){c->bytes.data + (step->is_first ? CKPT_JAX_CRC_SIZE : 0), size};
    c->is_proven = true;
    return ckpt_guard_passes(checksum_of(step, c->bytes), stored) ||
           fail(c, CKPT_FAULT_CHECKSUM, "it has a chunk that does not match its checksum");
}

bool ckpt_blosc_header_fits(ckpt_bytes header, uint64_t stored_size, uint64_t plain_size,
                            ckpt_fault *fault)
{
    uint64_t stated = header.size < CKPT_BLOSC_HEADER_SIZE
                          ? CKPT_UNKNOWN
                          : ckpt_load_u32le(header.data + CKPT_BLOSC_STORED_SIZE_AT);
    if (stated > stored_size)
        return ckpt_fault_set(fault, CKPT_FAULT_CUT, stored_size, "a Blosc chunk is not whole");
    if (stated < stored_size)
        return ckpt_fault_set(fault, CKPT_FAULT_MALFORMED, stated,
                              "more bytes follow a Blosc chunk");
    return plain_size == CKPT_UNKNOWN ||
           ckpt_load_u32le(header.data + CKPT_BLOSC_SIZE_AT) == plain_size ||
           ckpt_fault_set(fault, CKPT_FAULT_MALFORMED, CKPT_BLOSC_SIZE_AT,
                          "it has a Blosc chunk that unpacks to a wrong size");
}

static bool undo(chunk *c, const ckpt_step *step)
{
    c->is_opaque = step->kind == CKPT_STEP_BLOSCLZ;
    if (c->is_opaque)
        return ckpt_blosc_header_fits(c->bytes, c->bytes.size, step->plain_size, &c->fault);
    bool is_undone = step->kind == CKPT_STEP_STREAM    ? undo_stream(c, step)
                     : step->kind == CKPT_STEP_LZ4     ? undo_lz4(c, step)
                     : step->kind == CKPT_STEP_SHUFFLE ? undo_shuffle(c, step)
                                                       : undo_checksum(c, step);
    c->is_unpacked |= is_undone && step->kind <= CKPT_STEP_SHUFFLE;
    return is_undone &&
           (step->plain_size == CKPT_UNKNOWN || c->bytes.size == step->plain_size ||
            fail(c, CKPT_FAULT_MALFORMED, "it has a chunk that unpacks to a wrong size"));
}

static bool check_items(chunk *c, const ckpt_pipeline *pipeline)
{
    ckpt_cursor cursor = ckpt_cursor_over(c->bytes, 0, &c->fault);
    uint32_t count, size;
    ckpt_bytes item;
    if (!ckpt_cursor_u32le(&cursor, &count))
        return false;
    if (count != pipeline->item_count)
        return fail(c, CKPT_FAULT_MALFORMED, "it has a chunk with a wrong number of items");
    for (; count; count--) {
        if (!ckpt_cursor_u32le(&cursor, &size) || !ckpt_cursor_take(&cursor, size, &item))
            return false;
        if (pipeline->items == CKPT_ITEMS_TEXT && ckpt_utf8_valid_size(item) < size)
            return ckpt_fault_set(&c->fault, CKPT_FAULT_MALFORMED, cursor.offset - size,
                                  "it has a string that is not UTF-8");
    }
    /* The loader ignores a surplus, and so hides that a size became smaller. */
    return !ckpt_cursor_left(&cursor) ||
           ckpt_cursor_malformed(&cursor, "more bytes follow the last item of a chunk");
}

void ckpt_chunk_flag_fault(ckpt_job *job, const ckpt_extent *extent, ckpt_fault fault)
{
    if (fault.kind == CKPT_FAULT_CUT && extent->offset + extent->size < extent->file->stat.size)
        fault = (ckpt_fault){CKPT_FAULT_MALFORMED, fault.offset, "it has a chunk that ends early"};
    fault.offset += extent->offset;
    ckpt_flag_fault(job, extent->file, &fault, extent->tensor->name);
}

static bool feed(ckpt_stream *stream, ckpt_bytes bytes)
{
    chunk c = {stream};
    if (!append(&c, stream->state, bytes))
        ckpt_chunk_flag_fault(stream->job, stream->extent, c.fault);
    return !c.fault.kind;
}

static void end(ckpt_stream *stream)
{
    const ckpt_pipeline *pipeline = stream->extent->context;
    chunk c = {stream, ckpt_buffer_bytes(stream->state)};
    for (size_t i = pipeline->step_count;
         i > 0 && !c.is_opaque && undo(&c, &pipeline->steps[i - 1]); i--)
        continue;
    if (!c.fault.kind && !c.is_opaque && pipeline->items)
        check_items(&c, pipeline);
    if (c.is_unpacked && c.fault.kind == CKPT_FAULT_CUT)
        c.fault =
            (ckpt_fault){CKPT_FAULT_MALFORMED, 0, "it has a chunk that unpacks to too little"};
    c.fault.offset = c.is_unpacked ? 0 : c.fault.offset;
    ckpt_chunk_flag_fault(stream->job, stream->extent, c.fault);
    stream->proven = c.is_proven && !c.fault.kind;
    stream->is_explained = c.fault.kind && c.fault.kind <= CKPT_FAULT_CHECKSUM;
}

const ckpt_consumer ckpt_chunk_decoder = {sizeof(ckpt_buffer), feed, end};
