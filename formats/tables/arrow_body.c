/* Buffers can be as large as the file, so each is checked as it streams by, unpacked if need be. */
#include "tables/arrow_body.h"

#include "base/text.h"

/* Before a compressed buffer stands its size, or this if it is not compressed after all. */
#define AS_IT_IS UINT64_MAX

static bool refuse(ckpt_arrow_body *body, const char *reason)
{
    return ckpt_fault_set(&body->fault, CKPT_FAULT_MALFORMED, body->start + body->buffer->offset,
                          reason);
}

/* How many of its bytes the array needs. */
static uint64_t needed_size(const ckpt_arrow_body *body)
{
    const ckpt_arrow_buffer *buffer = body->buffer;
    uint64_t count = buffer->count, bits;
    switch (buffer->role) {
    case CKPT_ARROW_VALIDITY:
        return buffer->null_count && buffer->null_count != CKPT_UNKNOWN ? (count + 7) / 8 : 0;
    case CKPT_ARROW_TAGS:
        return count;
    case CKPT_ARROW_BYTES:
    case CKPT_ARROW_TEXT:
        return body->last_offset;
    case CKPT_ARROW_VARIADIC:
        return 0;
    default:
        count += count && buffer->role == CKPT_ARROW_OFFSETS;
        return ckpt_multiply(count, buffer->field->bits, &bits) ? bits / 8 + (bits % 8 != 0)
                                                                : UINT64_MAX;
    }
}

/* These look at the next of the useful bytes, and return how many they are done with. */

static size_t count_bits(ckpt_arrow_body *body, ckpt_bytes bytes)
{
    size_t at = 0;
    for (; at + sizeof(uint64_t) < bytes.size; at += sizeof(uint64_t))
        body->set_count += __builtin_popcountll(ckpt_load_u64le(bytes.data + at));
    for (; at < bytes.size; at++) {
        uint64_t left = body->buffer->count - 8 * (body->plain.offset + at);
        body->set_count += __builtin_popcount(bytes.data[at] & ((1U << ckpt_min(left, 8)) - 1));
    }
    return at;
}

static size_t follow_offsets(ckpt_arrow_body *body, ckpt_bytes bytes)
{
    size_t width = body->buffer->field->bits / 8, at = 0;
    uint64_t last = body->last_offset;
    bool falls = false;
    for (; at + width <= bytes.size; at += width) {
        const uint8_t *from = bytes.data + at;
        uint64_t offset =
            width == sizeof(uint64_t)
                ? (body->is_big_endian ? ckpt_load_u64be(from) : ckpt_load_u64le(from))
                : (uint64_t)(int32_t)(body->is_big_endian ? ckpt_load_u32be(from)
                                                          : ckpt_load_u32le(from));
        falls |= offset < last;
        last = offset;
        if (at == 0 && body->plain.offset == 0)
            body->first_offset = offset;
    }
    body->last_offset = last;
    if (falls)
        refuse(body, "its offsets fall");
    return at;
}

static size_t validate_text(ckpt_arrow_body *body, ckpt_bytes bytes)
{
    size_t size = ckpt_utf8_valid_size(bytes);
    if (size == 0)
        refuse(body, "its text is not valid UTF-8");
    return size;
}

static void inspect(ckpt_arrow_body *body)
{
    const ckpt_arrow_buffer *buffer = body->buffer;
    ckpt_inflow *plain = &body->plain;
    /* The place of a null may hold any bytes. */
    bool is_text = buffer->role == CKPT_ARROW_TEXT && buffer->null_count == 0;
    size_t (*look)(ckpt_arrow_body *, ckpt_bytes) = buffer->role == CKPT_ARROW_VALIDITY ? count_bits
                                                    : buffer->role == CKPT_ARROW_OFFSETS
                                                        ? follow_offsets
                                                    : is_text ? validate_text
                                                              : NULL;
    if (is_text && !ckpt_inflow_skip_to(plain, body->first_offset))
        return;
    size_t least = buffer->role == CKPT_ARROW_OFFSETS ? buffer->field->bits / 8 : CKPT_UTF8_LONGEST;
    while (look && plain->offset < body->useful_size && !body->fault.kind) {
        uint64_t left = body->useful_size - plain->offset;
        ckpt_bytes bytes;
        if (!ckpt_inflow_peek(plain, ckpt_min(least, left), &bytes))
            return;
        ckpt_inflow_take(plain, look(body, ckpt_bytes_first(bytes, left)));
    }
    ckpt_inflow_skip_to(plain, UINT64_MAX);
}

static bool take_plain(void *context, ckpt_bytes bytes)
{
    ckpt_arrow_body *body = context;
    ckpt_inflow_give(&body->plain, bytes);
    inspect(body);
    if (body->plain.offset > body->plain_size)
        refuse(body, "a buffer unpacks to more than it declares");
    return !body->fault.kind && body->arena.state == CKPT_ARENA_OK;
}

static bool open_buffer(ckpt_arrow_body *body)
{
    const ckpt_arrow_buffer *buffer = body->buffer;
    ckpt_codec codec = buffer->size ? body->batch->codec : CKPT_CODEC_NONE;
    ckpt_bytes prefix;
    if (codec && buffer->size < sizeof(uint64_t))
        return refuse(body, "a compressed buffer has no room for its size");
    if (buffer->size && (!ckpt_inflow_skip_to(body->flow, body->start + buffer->offset) ||
                         (codec && !ckpt_inflow_peek(body->flow, sizeof(uint64_t), &prefix))))
        return false;
    uint64_t declared =
        codec ? ckpt_load_u64le(ckpt_inflow_take(body->flow, sizeof declared).data) : AS_IT_IS;
    uint64_t stored_size = buffer->size - (codec ? sizeof declared : 0);
    body->plain_size = declared == AS_IT_IS ? stored_size : declared;
    if (buffer->role == CKPT_ARROW_OFFSETS)
        body->first_offset = body->last_offset = 0;
    body->useful_size = needed_size(body);
    if (body->useful_size > body->plain_size)
        return refuse(body, "a buffer is too short for its array");
    ckpt_arena_init_child(&body->arena, body->flow->arena);
    body->plain = (ckpt_inflow){&body->arena};
    body->set_count = 0;
    body->is_open = true;
    if (declared == AS_IT_IS || stored_size == 0)
        return true;
    body->decoder = ckpt_decoder_new(&body->arena, codec, body->limits);
    if (body->decoder)
        ckpt_decoder_expect(body->decoder, declared);
    return body->decoder != NULL;
}

static bool take_codec_fault(ckpt_arrow_body *body)
{
    const ckpt_fault *fault = &ckpt_decoder_state(body->decoder)->fault;
    if (fault->kind == CKPT_FAULT_CUT)
        return refuse(body, "the compressed data of a buffer ends too early");
    return fault->kind &&
           ckpt_fault_set(&body->fault, fault->kind, body->start + body->buffer->offset,
                          ckpt_arena_string(body->flow->arena, fault->reason));
}

static bool read_buffer(ckpt_arrow_body *body)
{
    const ckpt_arrow_buffer *buffer = body->buffer;
    uint64_t end = buffer->size ? body->start + buffer->offset + buffer->size : 0;
    while (body->flow->offset < end) {
        ckpt_bytes piece = ckpt_inflow_take(body->flow, end - body->flow->offset);
        if (piece.size == 0 || (!body->decoder && !take_plain(body, piece)))
            return false;
        if (body->decoder && !ckpt_decoder_feed(body->decoder, piece, take_plain, body))
            return take_codec_fault(body);
    }
    if (body->decoder && !ckpt_decoder_finish(body->decoder))
        return take_codec_fault(body);
    if (body->plain.offset != body->plain_size)
        return refuse(body, "a buffer unpacks to less than it declares");
    if (buffer->role == CKPT_ARROW_VALIDITY && body->useful_size &&
        body->set_count != buffer->count - buffer->null_count)
        return refuse(body, "it has another number of nulls than its header counts");
    if (buffer->role == CKPT_ARROW_OFFSETS && body->last_offset > buffer->child_count)
        return refuse(body, "its offsets point past its items");
    ckpt_arrow_body_release(body);
    return true;
}

bool ckpt_arrow_body_read(ckpt_arrow_body *body)
{
    for (; body->next < body->batch->buffers.count; body->next++) {
        const ckpt_arrow_buffer *buffer = body->buffer = &body->batch->buffers.items[body->next];
        /* No known writer shares or reorders buffers. One that has gone by cannot be looked at. */
        if (!body->is_open && buffer->size && body->start + buffer->offset < body->flow->offset) {
            body->first_offset = body->last_offset = 0;
            continue;
        }
        if ((!body->is_open && !open_buffer(body)) || !read_buffer(body))
            return false;
    }
    return true;
}

void ckpt_arrow_body_release(ckpt_arrow_body *body)
{
    ckpt_decoder_free(body->decoder);
    ckpt_arena_release(&body->arena);
    body->decoder = NULL;
    body->is_open = false;
}
