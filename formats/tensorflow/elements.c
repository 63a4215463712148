#include "tensorflow/elements.h"

#include "reader/remote.h"
#include "tensorflow/entry.h"

enum { CHECK_SIZE = 4, LONGEST_VARINT = 10, LEAST_SPARED_TEXT = 16 * 1024 };

typedef struct {
    uint64_t element_count;
    uint32_t crc;
} expectation;

typedef enum { LENGTH, CHECK, BODY, DONE } phase;

/*
 * TensorFlow never swaps a variant's integers, so in a big-endian bundle they have the order of
 * whichever machine wrote them. Both orders are followed until the first check tells.
 */
enum { LITTLE, BIG, ORDER_COUNT };

typedef struct {
    phase phase;
    uint64_t element;   /* how many lengths have been read */
    uint64_t number;    /* the length or check being assembled, low bits first */
    unsigned bit_count; /* that it has so far */
    uint64_t body_left;
    uint32_t crc[ORDER_COUNT];
    unsigned first_order, last_order;
} progress;

static ckpt_place place_of(const ckpt_stream *stream)
{
    const ckpt_extent *extent = stream->extent;
    return ckpt_item(ckpt_over(extent->file, extent->offset, extent->size), extent->tensor->name);
}

/* The lengths are under the checksum, so ones that make no sense have failed it. */
static bool refuse(ckpt_stream *stream, const char *what)
{
    ckpt_flag(stream->job, CKPT_CHECKSUM, place_of(stream), "%s", what);
    return false;
}

static uint32_t crc_of_integer(uint32_t crc, uint64_t value, size_t width, unsigned order)
{
    uint8_t bytes[sizeof value];
    ckpt_store_le(bytes, order == BIG ? __builtin_bswap64(value) >> (64 - 8 * width) : value,
                  width);
    return ckpt_crc32c(crc, (ckpt_bytes){bytes, width});
}

static size_t string_length_width(uint64_t length)
{
    return length > UINT32_MAX ? sizeof(uint64_t) : sizeof(uint32_t);
}

static bool is_variant(const ckpt_extent *extent)
{
    return extent->tensor->dtype == ckpt_tf_dtype(CKPT_TF_VARIANT);
}

static uint64_t take_number(progress *state)
{
    uint64_t number = state->number;
    state->number = state->bit_count = 0;
    return number;
}

static bool finish_length(ckpt_stream *stream, progress *state)
{
    const expectation *expected = stream->extent->context;
    bool variant = is_variant(stream->extent);
    uint64_t length = take_number(state);
    if (!ckpt_fits(state->body_left, length, stream->extent->size))
        return refuse(stream, "the lengths of its elements exceed its size");
    size_t width = variant ? sizeof(uint64_t) : string_length_width(length);
    for (unsigned order = state->first_order; order <= state->last_order; order++)
        state->crc[order] = crc_of_integer(state->crc[order], length, width, order);
    state->body_left += length;
    state->element++;
    if (variant)
        state->phase = length ? BODY : CHECK;
    else if (state->element == expected->element_count)
        state->phase = CHECK;
    return true;
}

static bool finish_check(ckpt_stream *stream, progress *state)
{
    const expectation *expected = stream->extent->context;
    bool variant = is_variant(stream->extent);
    uint32_t stored = (uint32_t)take_number(state);
    for (unsigned order = state->first_order; order <= state->last_order; order++) {
        if (ckpt_crc_mask(state->crc[order]) != (order == BIG ? __builtin_bswap32(stored) : stored))
            continue;
        state->first_order = state->last_order = order;
        state->crc[order] = crc_of_integer(state->crc[order], stored, CHECK_SIZE, LITTLE);
        if (variant)
            state->phase = state->element < expected->element_count ? LENGTH : DONE;
        else
            state->phase = state->body_left ? BODY : DONE;
        return true;
    }
    if (!variant)
        return refuse(stream, "the lengths of its strings do not match their stored CRC32C");
    ckpt_flag(stream->job, CKPT_CHECKSUM, place_of(stream),
              "element %" PRIu64 " does not match its stored CRC32C", state->element - 1);
    return false;
}

static bool feed_byte(ckpt_stream *stream, progress *state, uint8_t byte)
{
    if (state->phase == CHECK) {
        state->number |= (uint64_t)byte << state->bit_count;
        state->bit_count += 8;
        return state->bit_count < 8 * CHECK_SIZE || finish_check(stream, state);
    }
    if (state->phase == DONE)
        return refuse(stream, "the lengths of its elements fall short of its size");
    if (state->bit_count == 7 * LONGEST_VARINT)
        return refuse(stream, "the length of an element is no varint");
    state->number |= (uint64_t)(byte & 0x7f) << state->bit_count;
    state->bit_count += 7;
    return byte >= 0x80 || finish_length(stream, state);
}

static size_t feed_body(const ckpt_stream *stream, progress *state, ckpt_bytes bytes)
{
    ckpt_bytes body = ckpt_bytes_first(bytes, state->body_left);
    for (unsigned order = state->first_order; order <= state->last_order; order++)
        state->crc[order] = ckpt_crc32c(state->crc[order], body);
    state->body_left -= body.size;
    if (state->body_left == 0)
        state->phase = is_variant(stream->extent) ? CHECK : DONE;
    return body.size;
}

static void begin(const ckpt_extent *extent, progress *state)
{
    const expectation *expected = extent->context;
    state->last_order = extent->tensor->big_endian ? BIG : LITTLE;
    state->first_order = is_variant(extent) ? LITTLE : state->last_order;
    if (expected->element_count == 0)
        state->phase = is_variant(extent) ? DONE : CHECK;
}

static bool feed(ckpt_stream *stream, ckpt_bytes bytes)
{
    progress *state = stream->state;
    if (stream->position == 0)
        begin(stream->extent, state);
    for (size_t at = 0; at < bytes.size;) {
        if (state->phase == BODY)
            at += feed_body(stream, state, ckpt_bytes_after(bytes, at));
        else if (!feed_byte(stream, state, bytes.data[at++]))
            return false;
    }
    return true;
}

static void end(ckpt_stream *stream)
{
    const progress *state = stream->state;
    const expectation *expected = stream->extent->context;
    uint32_t crc = state->crc[state->first_order];
    if (state->phase != DONE)
        refuse(stream, "the lengths of its elements exceed its size");
    else if (crc != expected->crc)
        ckpt_flag(stream->job, CKPT_CHECKSUM, place_of(stream),
                  "its CRC32C is %08" PRIx32 ", but %08" PRIx32 " was stored", crc, expected->crc);
    else
        stream->proven = true;
}

static const ckpt_consumer element_rule = {sizeof(progress), feed, end, .crc_kind = CKPT_CRC32C};

static size_t store_varint(uint8_t *bytes, uint64_t value)
{
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    return size;
}

/*
 * The size of a lone string, such as the object graph, fixes its length. That gives the CRC of its
 * stored bytes, which can be checked in pieces and folded into the CRC of the whole shard.
 */
static bool adapt_to_one_string(ckpt_extent *extent)
{
    for (size_t size = 1; size <= LONGEST_VARINT && size + CHECK_SIZE <= extent->size; size++) {
        uint64_t length = extent->size - size - CHECK_SIZE;
        uint8_t varint[LONGEST_VARINT];
        if (store_varint(varint, length) != size)
            continue;
        uint32_t counted = crc_of_integer(0, length, string_length_width(length),
                                          extent->tensor->big_endian ? BIG : LITTLE);
        uint32_t stored = ckpt_crc32c(0, (ckpt_bytes){varint, size});
        extent->crc ^= ckpt_crc_shift(CKPT_CRC32C, counted ^ stored, extent->size - size);
        return true;
    }
    return false;
}

/*
 * The same for any number of strings, at the price of reading their lengths: that spares the text
 * of a remote vocabulary. Lengths that make no sense are left for the consumer to report.
 */
static bool adapt_to_strings(ckpt_job *job, ckpt_extent *extent, uint64_t count)
{
    ckpt_fault fault = {0};
    ckpt_cursor whole = ckpt_open(job, extent->file, &fault), tensor;
    if (!ckpt_cursor_seek(&whole, extent->offset) ||
        !ckpt_cursor_sub(&whole, extent->size, &tensor))
        return false;
    unsigned order = extent->tensor->big_endian ? BIG : LITTLE;
    uint32_t counted = 0, stored = 0, check;
    uint64_t head_size = 0, text_size = 0;
    for (uint64_t length; count; count--) {
        uint8_t varint[LONGEST_VARINT];
        if (!ckpt_cursor_varint(&tensor, &length) || !ckpt_add(text_size, length, &text_size) ||
            text_size > extent->size)
            return false;
        size_t size = store_varint(varint, length);
        counted = crc_of_integer(counted, length, string_length_width(length), order);
        stored = ckpt_crc32c(stored, (ckpt_bytes){varint, size});
        head_size += size;
    }
    if (tensor.offset != extent->offset + head_size || !ckpt_cursor_u32le(&tensor, &check) ||
        ckpt_cursor_left(&tensor) != text_size ||
        ckpt_crc_mask(counted) != (order == BIG ? __builtin_bswap32(check) : check))
        return false;
    extent->crc ^= ckpt_crc_shift(CKPT_CRC32C, counted ^ stored, extent->size - head_size);
    return true;
}

bool ckpt_tf_adapt_to_elements(ckpt_job *job, ckpt_extent *extent, uint64_t element_count)
{
    bool is_string = extent->tensor->dtype == CKPT_DTYPE(STRING);
    if (extent->size == 0 || (!is_string && !is_variant(extent)))
        return true;
    extent->is_opaque = true;
    if (is_string && element_count == 1 && adapt_to_one_string(extent))
        return true;
    if (is_string && extent->size > LEAST_SPARED_TEXT && extent->file &&
        ckpt_spares_payload(job, extent->file) && !ckpt_settings_of(job)->quick &&
        adapt_to_strings(job, extent, element_count))
        return true;
    expectation *expected = CKPT_NEW(ckpt_lasting(job), expectation);
    if (!expected)
        return false;
    *expected = (expectation){element_count, extent->crc};
    extent->crc_kind = CKPT_CRC_NONE;
    extent->consumer = &element_rule;
    extent->context = expected;
    return true;
}
