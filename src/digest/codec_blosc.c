/*
 * One chunk of Blosc 1 (README_CHUNK_FORMAT.rst in https://github.com/Blosc/c-blosc):
 *
 *     version, version, flags, item size, u32 size, u32 block size, u32 stored size
 *     the bytes themselves, or: u32 offset of each block, then the blocks in any order
 *
 * A block is shuffled, perhaps split into one part for each byte of an item, and each part is a u32
 * size and lz4, snappy, zlib or zstd. No library here has BloscLZ. There is no checksum.
 */
#include "base/list.h"
#include "digest/blosc.h"
#include "digest/codec_engine.h"

enum { VERSION = 2, FLAGS_AT = 2, ITEM_SIZE_AT = 3, BLOCK_SIZE_AT = 8, WORD_SIZE = 4 };
enum { SHUFFLED = 0x01, PLAIN = 0x02, BIT_SHUFFLED = 0x04, UNSPLIT = 0x10, CODEC_SHIFT = 5 };
enum { MOST_PARTS = 16, LEAST_PART_SIZE = 128 };

static const ckpt_codec codecs[8] = {
    [1] = CKPT_CODEC_LZ4_BLOCK, CKPT_CODEC_SNAPPY_BLOCK, CKPT_CODEC_ZLIB, CKPT_CODEC_ZSTD};

typedef struct {
    ckpt_buffer stored;
    uint8_t flags, item_size;
    uint32_t size, block_size, given;
    uint8_t *shuffled, *block;
} blosc_work;

static bool fail(ckpt_decoder *decoder, ckpt_fault_kind kind, uint64_t offset, const char *reason)
{
    return ckpt_fault_set(&decoder->state.fault, kind, offset, reason);
}

void ckpt_unshuffle(ckpt_bytes shuffled, size_t item_size, uint8_t *plain)
{
    size_t count = shuffled.size / item_size, whole_size = count * item_size;
    for (size_t byte = 0; count && byte < item_size; byte++)
        for (size_t i = 0; i < count; i++)
            plain[i * item_size + byte] = shuffled.data[byte * count + i];
    if (whole_size < shuffled.size)
        memcpy(plain + whole_size, shuffled.data + whole_size, shuffled.size - whole_size);
}

/* Swaps the rows and the columns of a matrix of 8 by 8 bits. */
static uint64_t transpose(uint64_t bits)
{
    static const uint64_t masks[] = {0x00aa00aa00aa00aa, 0x0000cccc0000cccc, 0x00000000f0f0f0f0};
    for (unsigned i = 0; i < CKPT_COUNT(masks); i++) {
        uint64_t swapped = (bits ^ bits >> (7U << i)) & masks[i];
        bits ^= swapped ^ swapped << (7U << i);
    }
    return bits;
}

/* Each bit of an item has a row of its own, unless the items do not fill whole bytes of a row. */
static void unshuffle_bits(ckpt_bytes shuffled, size_t item_size, uint8_t *plain)
{
    size_t count = shuffled.size / item_size, row_size = count % 8 ? 0 : count / 8;
    for (size_t byte = 0; byte < item_size; byte++) {
        for (size_t column = 0; column < row_size; column++) {
            uint64_t bits = 0;
            for (size_t bit = 0; bit < 8; bit++)
                bits |= (uint64_t)shuffled.data[(byte * 8 + bit) * row_size + column] << 8 * bit;
            bits = transpose(bits);
            for (size_t i = 0; i < 8; i++)
                plain[(column * 8 + i) * item_size + byte] = (uint8_t)(bits >> 8 * i);
        }
    }
    size_t done = row_size * 8 * item_size;
    memcpy(plain + done, shuffled.data + done, shuffled.size - done);
}

/* A part that compression would not shorten is stored as it is. */
static bool decode_part(ckpt_decoder *decoder, uint64_t *offset, uint8_t *output, size_t size)
{
    const blosc_work *work = decoder->work;
    ckpt_bytes rest = ckpt_bytes_after(ckpt_buffer_bytes(&work->stored), *offset);
    if (rest.size < WORD_SIZE || ckpt_load_u32le(rest.data) > rest.size - WORD_SIZE)
        return fail(decoder, CKPT_FAULT_MALFORMED, ckpt_min(*offset, work->stored.count),
                    "a Blosc block lies outside its chunk");
    ckpt_bytes part = {rest.data + WORD_SIZE, ckpt_load_u32le(rest.data)};
    ckpt_fault fault = {0};
    if (part.size == size)
        memcpy(output, part.data, size);
    else
        fault = ckpt_codec_decode_block(decoder->arena, codecs[work->flags >> CODEC_SHIFT], part,
                                        output, size)
                    .fault;
    if (fault.kind)
        return fail(decoder, fault.kind, *offset, fault.reason);
    *offset += WORD_SIZE + part.size;
    return true;
}

/* Empty on a fault. */
static ckpt_bytes decode_block(ckpt_decoder *decoder)
{
    const blosc_work *work = decoder->work;
    size_t size = ckpt_min(work->block_size, work->size - work->given), item_size = work->item_size;
    bool is_split = !(work->flags & UNSPLIT) && item_size <= MOST_PARTS &&
                    size / item_size >= LEAST_PART_SIZE && size == work->block_size;
    size_t part_size = is_split ? size / item_size : size;
    uint64_t offset = ckpt_load_u32le(work->stored.items + CKPT_BLOSC_HEADER_SIZE +
                                      (size_t)(work->given / work->block_size) * WORD_SIZE);
    if (size % part_size) {
        fail(decoder, CKPT_FAULT_MALFORMED, 0, "a Blosc block is not of whole items");
        return (ckpt_bytes){0};
    }
    for (size_t done = 0; done < size; done += part_size)
        if (!decode_part(decoder, &offset, work->shuffled + done, part_size))
            return (ckpt_bytes){0};
    ckpt_bytes shuffled = {work->shuffled, size};
    if (work->flags & SHUFFLED && item_size > 1)
        ckpt_unshuffle(shuffled, item_size, work->block);
    else if (work->flags & BIT_SHUFFLED)
        unshuffle_bits(shuffled, item_size, work->block);
    else
        return shuffled;
    return (ckpt_bytes){work->block, size};
}

static bool read_header(ckpt_decoder *decoder)
{
    blosc_work *work = decoder->work;
    const uint8_t *header = work->stored.items;
    uint64_t body_size = work->stored.count - CKPT_BLOSC_HEADER_SIZE;
    work->flags = header[FLAGS_AT];
    work->item_size = header[ITEM_SIZE_AT];
    work->size = ckpt_load_u32le(header + CKPT_BLOSC_SIZE_AT);
    work->block_size = ckpt_load_u32le(header + BLOCK_SIZE_AT);
    bool is_plain = work->flags & PLAIN || work->size == 0;
    if (header[0] != VERSION || !work->item_size ||
        (is_plain ? body_size != work->size
                  : !work->block_size || work->block_size > work->size ||
                        (work->size - 1) / work->block_size >= body_size / WORD_SIZE))
        return fail(decoder, CKPT_FAULT_MALFORMED, 0, "the Blosc header contradicts itself");
    if (is_plain)
        return true;
    if (!codecs[work->flags >> CODEC_SHIFT])
        return fail(decoder, CKPT_FAULT_UNSUPPORTED, FLAGS_AT,
                    "the Blosc header names a compression other than the array's");
    if (work->block_size > ckpt_arena_largest_piece(decoder->arena) ||
        !(work->shuffled = ckpt_arena_alloc(decoder->arena, work->block_size)) ||
        !(work->block = ckpt_arena_alloc(decoder->arena, work->block_size)))
        return fail(decoder, CKPT_FAULT_LIMIT, BLOCK_SIZE_AT,
                    "there is not enough memory for a Blosc block; raise --max-memory");
    return true;
}

static uint64_t missing_size(const ckpt_buffer *stored)
{
    uint64_t size = stored->count < CKPT_BLOSC_HEADER_SIZE
                        ? 0
                        : ckpt_load_u32le(stored->items + CKPT_BLOSC_STORED_SIZE_AT);
    return ckpt_max(size, CKPT_BLOSC_HEADER_SIZE) - stored->count;
}

static bool gather(ckpt_decoder *decoder, ckpt_bytes *input)
{
    blosc_work *work = decoder->work;
    ckpt_bytes part = ckpt_bytes_first(*input, missing_size(&work->stored));
    if (!ckpt_buffer_append(decoder->arena, &work->stored, part))
        return fail(decoder, CKPT_FAULT_LIMIT, 0, "there is not enough memory for a Blosc chunk");
    *input = ckpt_bytes_after(*input, part.size);
    return missing_size(&work->stored) || (decoder->has_pending = read_header(decoder));
}

static bool step(ckpt_decoder *decoder, ckpt_bytes *input)
{
    blosc_work *work = decoder->work;
    if (!decoder->has_pending)
        return gather(decoder, input);
    ckpt_bytes output =
        work->block ? decode_block(decoder)
                    : ckpt_bytes_after(ckpt_buffer_bytes(&work->stored), CKPT_BLOSC_HEADER_SIZE);
    if (decoder->state.fault.kind)
        return false;
    work->given += (uint32_t)output.size;
    if (work->given == work->size)
        ckpt_decoder_end(decoder);
    return ckpt_decoder_emit(decoder, output, *input);
}

static void *open_blosc(ckpt_decoder *decoder)
{
    decoder->unguarded = true;
    return CKPT_NEW(decoder->arena, blosc_work);
}

const ckpt_codec_engine ckpt_codec_blosc = {.open = open_blosc, .step = step};
