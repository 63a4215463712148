/*
 * Deflate (RFC 1951), bare or wrapped as zlib (RFC 1950) or gzip (RFC 1952). ISA-L inflates. The
 * wrappers are read here, since it neither checks all of their fields nor says where they end.
 */
#include <isa-l/igzip_lib.h>

#include "digest/codec_engine.h"
#include "digest/crc.h"

enum {
    OUTPUT_SIZE = 256 * 1024,
    METHOD_DEFLATE = 8,
    GZIP_HEADER_SIZE = 10,
    GZIP_TRAILER_SIZE = 8,
    GZIP_RESERVED_FLAGS = 0xe0,
    ZLIB_HEADER_SIZE = 2,
    ZLIB_TRAILER_SIZE = 4,
    ZLIB_DICTIONARY_FLAG = 0x20,
};

/* In the order of a gzip member. */
typedef enum { HEADER, EXTRA_SIZE, EXTRA, NAME, COMMENT, HEADER_CRC, BODY, TRAILER } part;

static const uint8_t flag_of[BODY] = {
    [EXTRA_SIZE] = 0x04, [EXTRA] = 0x04, [NAME] = 0x08, [COMMENT] = 0x10, [HEADER_CRC] = 0x02,
};

typedef struct {
    part part;
    bool has_members;
    uint8_t flags;
    uint32_t header_crc, extra_left;
    struct inflate_state inflater;
    uint8_t output[OUTPUT_SIZE];
} inflate_work;

bool ckpt_codec_is_gzip(ckpt_bytes head)
{
    return ckpt_bytes_starts(head, CKPT_LITERAL("\x1f\x8b\x08"));
}

bool ckpt_codec_is_zlib(ckpt_bytes head)
{
    return head.size >= ZLIB_HEADER_SIZE && (head.data[0] & 0x8f) == METHOD_DEFLATE &&
           ckpt_load_u16be(head.data) % 31 == 0;
}

static void start_body(ckpt_decoder *decoder, inflate_work *work)
{
    static const uint32_t checksums[] = {
        [CKPT_CODEC_DEFLATE] = ISAL_DEFLATE,
        [CKPT_CODEC_ZLIB] = ISAL_ZLIB_NO_HDR,
        [CKPT_CODEC_GZIP] = ISAL_GZIP_NO_HDR,
    };
    isal_inflate_init(&work->inflater);
    work->inflater.crc_flag = checksums[decoder->codec];
    work->part = BODY;
    decoder->field_size = 0;
}

/* Leaves the current part of a gzip header for the next one that the member has. */
static bool next_header_part(ckpt_decoder *decoder, inflate_work *work)
{
    ckpt_bytes field = {decoder->field, decoder->field_size};
    work->header_crc = ckpt_crc_update(CKPT_CRC32, work->header_crc, field);
    decoder->field_size = 0;
    do
        work->part++;
    while (work->part < BODY && !(work->flags & flag_of[work->part]));
    if (work->part == BODY)
        start_body(decoder, work);
    return true;
}

static bool read_gzip_header(ckpt_decoder *decoder, inflate_work *work, ckpt_bytes *input)
{
    bool complete = ckpt_decoder_gather(decoder, input, GZIP_HEADER_SIZE);
    ckpt_bytes header = {decoder->field, decoder->field_size};
    decoder->at_boundary = false;
    if (!ckpt_bytes_starts(CKPT_LITERAL("\x1f\x8b"), ckpt_bytes_first(header, 2))) {
        if (!work->has_members)
            return ckpt_decoder_fail(decoder, CKPT_FAULT_MALFORMED, *input,
                                     "the data does not begin with a gzip header");
        ckpt_decoder_end(decoder);
        return true;
    }
    if (!complete)
        return true;
    work->flags = header.data[3];
    if (header.data[2] != METHOD_DEFLATE || work->flags & GZIP_RESERVED_FLAGS)
        return ckpt_decoder_fail(decoder, CKPT_FAULT_MALFORMED, *input,
                                 "a gzip header has an unknown method or flag");
    work->has_members = true;
    work->header_crc = 0;
    return next_header_part(decoder, work);
}

static bool read_zlib_header(ckpt_decoder *decoder, inflate_work *work, ckpt_bytes *input)
{
    if (!ckpt_decoder_gather(decoder, input, ZLIB_HEADER_SIZE))
        return true;
    if (!ckpt_codec_is_zlib((ckpt_bytes){decoder->field, ZLIB_HEADER_SIZE}))
        return ckpt_decoder_fail(decoder, CKPT_FAULT_MALFORMED, *input,
                                 "the data does not begin with a zlib header");
    if (decoder->field[1] & ZLIB_DICTIONARY_FLAG)
        return ckpt_decoder_fail(decoder, CKPT_FAULT_UNSUPPORTED, *input,
                                 "the zlib stream needs a dictionary");
    start_body(decoder, work);
    return true;
}

static bool read_extra_size(ckpt_decoder *decoder, inflate_work *work, ckpt_bytes *input)
{
    if (!ckpt_decoder_gather(decoder, input, sizeof(uint16_t)))
        return true;
    work->extra_left = ckpt_load_u16le(decoder->field);
    return next_header_part(decoder, work);
}

/* The extra field, the name or the comment. */
static bool skip_header_part(ckpt_decoder *decoder, inflate_work *work, ckpt_bytes *input)
{
    size_t size =
        work->part == EXTRA ? work->extra_left : ckpt_bytes_find(*input, CKPT_LITERAL("\0")) + 1;
    ckpt_bytes skipped = ckpt_bytes_first(*input, size);
    work->header_crc = ckpt_crc_update(CKPT_CRC32, work->header_crc, skipped);
    if (work->part == EXTRA)
        work->extra_left -= (uint32_t)skipped.size;
    *input = ckpt_bytes_after(*input, skipped.size);
    return skipped.size < size || next_header_part(decoder, work);
}

static bool read_header_crc(ckpt_decoder *decoder, inflate_work *work, ckpt_bytes *input)
{
    if (!ckpt_decoder_gather(decoder, input, sizeof(uint16_t)))
        return true;
    if (ckpt_load_u16le(decoder->field) != (uint16_t)work->header_crc)
        return ckpt_decoder_fail(decoder, CKPT_FAULT_CHECKSUM, *input,
                                 "a gzip header does not match its CRC");
    return next_header_part(decoder, work);
}

static bool read_trailer(ckpt_decoder *decoder, inflate_work *work, ckpt_bytes *input)
{
    bool gzip = decoder->codec == CKPT_CODEC_GZIP;
    if (!ckpt_decoder_gather(decoder, input, gzip ? GZIP_TRAILER_SIZE : ZLIB_TRAILER_SIZE))
        return true;
    const char *mismatch = NULL;
    if (!gzip && ckpt_load_u32be(decoder->field) != work->inflater.crc)
        mismatch = "the zlib stream does not match its Adler-32";
    else if (gzip && ckpt_load_u32le(decoder->field) != work->inflater.crc)
        mismatch = "the gzip stream does not match its CRC-32";
    else if (gzip && ckpt_load_u32le(decoder->field + 4) != work->inflater.total_out)
        mismatch = "the gzip stream does not have the length that its trailer records";
    if (mismatch)
        return ckpt_decoder_fail(decoder, CKPT_FAULT_CHECKSUM, *input, mismatch);
    decoder->field_size = 0;
    decoder->at_boundary = true;
    decoder->ended = !gzip;
    work->part = HEADER;
    return true;
}

/* The inflater reads up to 8 bytes ahead. They begin the trailer, or are surplus. */
static bool end_body(ckpt_decoder *decoder, inflate_work *work, ckpt_bytes *input)
{
    const struct inflate_state *inflater = &work->inflater;
    size_t ahead = (size_t)inflater->read_in_length / 8;
    ckpt_store_le(decoder->field, inflater->read_in >> inflater->read_in_length % 8, ahead);
    decoder->field_size = ahead;
    work->part = TRAILER;
    if (decoder->codec == CKPT_CODEC_DEFLATE) {
        ckpt_decoder_end(decoder);
        return true;
    }
    if (!read_trailer(decoder, work, input))
        return false;
    if (decoder->codec == CKPT_CODEC_ZLIB && ahead > ZLIB_TRAILER_SIZE) {
        decoder->field_size = ahead - ZLIB_TRAILER_SIZE;
        memmove(decoder->field, decoder->field + ZLIB_TRAILER_SIZE, decoder->field_size);
        ckpt_decoder_end(decoder);
    }
    return true;
}

static bool read_body(ckpt_decoder *decoder, inflate_work *work, ckpt_bytes *input)
{
    struct inflate_state *inflater = &work->inflater;
    uint32_t offered = (uint32_t)ckpt_min(input->size, CKPT_GIB);
    inflater->next_in = (uint8_t *)input->data;
    inflater->avail_in = offered;
    inflater->next_out = work->output;
    inflater->avail_out = OUTPUT_SIZE;
    int result = isal_inflate(inflater);
    *input = ckpt_bytes_after(*input, offered - inflater->avail_in);
    /* What precedes a fault is still output: it tells a reader how far the data is sound. */
    size_t size = OUTPUT_SIZE - ckpt_min(inflater->avail_out, OUTPUT_SIZE);
    if (!ckpt_decoder_emit(decoder, (ckpt_bytes){work->output, size}, *input))
        return false;
    if (result != ISAL_DECOMP_OK)
        return ckpt_decoder_fail(decoder, CKPT_FAULT_MALFORMED, *input,
                                 "the deflate data does not decompress");
    bool finished = inflater->block_state == ISAL_BLOCK_FINISH;
    decoder->has_pending = !finished && size == OUTPUT_SIZE;
    return !finished || end_body(decoder, work, input);
}

static bool read_header(ckpt_decoder *decoder, inflate_work *work, ckpt_bytes *input)
{
    return decoder->codec == CKPT_CODEC_GZIP ? read_gzip_header(decoder, work, input)
                                             : read_zlib_header(decoder, work, input);
}

static bool step(ckpt_decoder *decoder, ckpt_bytes *input)
{
    static bool (*const readers[])(ckpt_decoder *, inflate_work *, ckpt_bytes *) = {
        [HEADER] = read_header,    [EXTRA_SIZE] = read_extra_size, [EXTRA] = skip_header_part,
        [NAME] = skip_header_part, [COMMENT] = skip_header_part,   [HEADER_CRC] = read_header_crc,
        [BODY] = read_body,        [TRAILER] = read_trailer,
    };
    inflate_work *work = decoder->work;
    return readers[work->part](decoder, work, input);
}

static void *open_inflate(ckpt_decoder *decoder)
{
    inflate_work *work = ckpt_arena_alloc(decoder->arena, sizeof *work);
    if (!work)
        return NULL;
    work->part = HEADER;
    work->has_members = false;
    if (decoder->codec == CKPT_CODEC_DEFLATE) {
        decoder->unguarded = true;
        start_body(decoder, work);
    }
    return work;
}

const ckpt_codec_engine ckpt_codec_inflate = {.open = open_inflate, .step = step};
