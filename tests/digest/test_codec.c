#include <lz4.h>
#include <lzma.h>
#include <snappy-c.h>
#include <zlib.h>

#include "base/list.h"
#include "formats/data/pack.h"

SUITE(codec);

static const ckpt_codec all_codecs[] = {CKPT_CODEC_DEFLATE, CKPT_CODEC_ZLIB, CKPT_CODEC_GZIP,
                                        CKPT_CODEC_ZSTD,    CKPT_CODEC_XZ,   CKPT_CODEC_BZIP2,
                                        CKPT_CODEC_LZ4};
static const ckpt_codec_limits generous = {CKPT_GIB, 2 * CKPT_GIB};

#define TEXT CKPT_LITERAL("the quick brown fox, the quick brown dog")
#define EACH_CODEC(codec)                                                                          \
    for (const ckpt_codec *(codec) = all_codecs; (codec) < all_codecs + CKPT_COUNT(all_codecs);    \
         (codec)++)

typedef struct {
    ckpt_decoding state;
    ckpt_buffer output;
} result;

static bool collect(void *context, ckpt_bytes bytes)
{
    return ckpt_buffer_append(test_arena(), context, bytes);
}

static result decode_within(ckpt_codec codec, ckpt_bytes input, size_t piece_size,
                            ckpt_codec_limits limits)
{
    result got = {0};
    ckpt_arena arena;
    ckpt_arena_init(&arena, NULL, CKPT_GIB);
    ckpt_decoder *decoder = ckpt_decoder_new(&arena, codec, limits);
    while (input.size &&
           ckpt_decoder_feed(decoder, ckpt_bytes_first(input, piece_size), collect, &got.output))
        input = ckpt_bytes_after(input, piece_size);
    ckpt_decoder_finish(decoder);
    got.state = *ckpt_decoder_state(decoder);
    got.state.fault.reason = ckpt_arena_string(test_arena(), got.state.fault.reason);
    ckpt_decoder_free(decoder);
    ckpt_arena_release(&arena);
    return got;
}

static result decode(ckpt_codec codec, ckpt_bytes input, size_t piece_size)
{
    return decode_within(codec, input, piece_size, generous);
}

static void expect_output(result got, ckpt_bytes plain, uint64_t surplus_size)
{
    cr_assert_eq(got.state.fault.kind, CKPT_FAULT_NONE, "%s", got.state.fault.reason);
    cr_assert(ckpt_bytes_equal(ckpt_buffer_bytes(&got.output), plain));
    cr_assert_eq(got.state.surplus_size, surplus_size);
}

static ckpt_bytes with_flip(ckpt_bytes bytes, size_t offset)
{
    ckpt_bytes copy = ckpt_arena_copy(test_arena(), bytes);
    ((uint8_t *)copy.data)[offset] ^= 1;
    return copy;
}

Test(codec, gives_the_same_output_for_pieces_of_any_size)
{
    ckpt_bytes plain = joined(noise(3000), repeated(TEXT, 20000));
    EACH_CODEC(codec)
    for (size_t piece_size = 1; piece_size < 100000; piece_size *= 7) {
        result got = decode(*codec, packed(*codec, plain), piece_size);
        expect_output(got, plain, 0);
        cr_assert_eq(got.state.checksummed, *codec != CKPT_CODEC_DEFLATE);
    }
}

Test(codec, every_prefix_is_a_cut)
{
    EACH_CODEC(codec)
    {
        ckpt_bytes input = packed(*codec, TEXT);
        for (size_t size = 0; size < input.size; size++) {
            ckpt_fault fault = decode(*codec, ckpt_bytes_first(input, size), 5).state.fault;
            cr_assert_eq(fault.kind, CKPT_FAULT_CUT);
            cr_assert_eq(fault.offset, size);
        }
    }
}

Test(codec, counts_surplus_exactly_and_tells_padding)
{
    EACH_CODEC(codec)
    for (size_t size = 1; size < 14; size++) {
        /* To xz zeros are part of the format, and to lz4 any three bytes begin a magic. */
        if (*codec == CKPT_CODEC_XZ || (*codec == CKPT_CODEC_LZ4 && size < 4))
            continue;
        ckpt_bytes stream = packed(*codec, TEXT);
        result junk = decode(*codec, joined(stream, repeated(CKPT_LITERAL("x"), size)), 999);
        result zeros = decode(*codec, joined(stream, repeated(CKPT_LITERAL("\0"), size)), 3);
        expect_output(junk, TEXT, size);
        expect_output(zeros, TEXT, size);
        cr_assert(zeros.state.surplus_is_padding && !junk.state.surplus_is_padding);
    }
}

Test(codec, wrong_trailers_are_checksum_faults)
{
    static const struct {
        ckpt_codec codec;
        size_t from_end;
    } trailers[] = {
        {CKPT_CODEC_ZLIB, 1}, {CKPT_CODEC_GZIP, 1}, {CKPT_CODEC_GZIP, 8}, {CKPT_CODEC_ZSTD, 1}};
    for (size_t i = 0; i < CKPT_COUNT(trailers); i++) {
        ckpt_bytes input = packed(trailers[i].codec, TEXT);
        result got =
            decode(trailers[i].codec, with_flip(input, input.size - trailers[i].from_end), 9);
        cr_assert_eq(got.state.fault.kind, CKPT_FAULT_CHECKSUM);
        cr_assert_not(got.state.checksummed);
    }
}

Test(codec, other_data_is_malformed)
{
    EACH_CODEC(codec)
    cr_assert_eq(decode(*codec, CKPT_LITERAL("\x07 not compressed"), 99).state.fault.kind,
                 CKPT_FAULT_MALFORMED);
}

Test(codec, joins_members_and_frames_and_skips_skippable_ones)
{
    ckpt_bytes member = packed(CKPT_CODEC_GZIP, TEXT), frame = packed(CKPT_CODEC_ZSTD, TEXT);
    ckpt_bytes gzip = joined(member, packed(CKPT_CODEC_GZIP, CKPT_LITERAL("")));
    ckpt_bytes zstd = joined(CKPT_LITERAL("\x5f\x2a\x4d\x18\2\0\0\0ab"), frame);
    for (size_t piece_size = 1; piece_size < 200; piece_size *= 3) {
        expect_output(decode(CKPT_CODEC_GZIP, repeated(gzip, 2), piece_size), repeated(TEXT, 2), 0);
        expect_output(decode(CKPT_CODEC_ZSTD, repeated(zstd, 2), piece_size), repeated(TEXT, 2), 0);
    }
    cr_assert_eq(decode(CKPT_CODEC_GZIP, joined(member, CKPT_LITERAL("\x1f")), 99).state.fault.kind,
                 CKPT_FAULT_CUT);
}

Test(codec, reads_every_optional_part_of_a_gzip_header)
{
    ckpt_bytes header = CKPT_LITERAL("\x1f\x8b\x08\x1e\0\0\0\0\0\3\3\0x\0zname\0comment\0");
    uint8_t crc[2];
    ckpt_store_le(crc, crc32(0, header.data, (uInt)header.size), sizeof crc);
    ckpt_bytes input = joined(joined(header, (ckpt_bytes){crc, sizeof crc}),
                              ckpt_bytes_after(packed(CKPT_CODEC_GZIP, TEXT), 10));
    expect_output(decode(CKPT_CODEC_GZIP, input, 1), TEXT, 0);
    expect_output(decode(CKPT_CODEC_GZIP, input, 999), TEXT, 0);
    cr_assert_eq(decode(CKPT_CODEC_GZIP, with_flip(input, 16), 4).state.fault.kind,
                 CKPT_FAULT_CHECKSUM);
}

Test(codec, limits_name_their_options)
{
    EACH_CODEC(codec)
    {
        ckpt_bytes input = packed(*codec, TEXT);
        expect_output(decode_within(*codec, input, 99, (ckpt_codec_limits){TEXT.size, CKPT_MIB}),
                      TEXT, 0);
        result got = decode_within(*codec, input, 99, (ckpt_codec_limits){10, CKPT_MIB});
        cr_assert_eq(got.state.fault.kind, CKPT_FAULT_LIMIT);
        cr_assert(strstr(got.state.fault.reason, "--max-unpacked"));
    }
    /* One raw block in a frame that declares a window of 2 GiB, and has no checksum. */
    ckpt_bytes wide = CKPT_LITERAL("\x28\xb5\x2f\xfd\0\xa8\x19\0\0abc");
    result got = decode(CKPT_CODEC_ZSTD, wide, 99);
    expect_output(got, CKPT_LITERAL("abc"), 0);
    cr_assert_not(got.state.checksummed);
    got = decode_within(CKPT_CODEC_ZSTD, wide, 99, (ckpt_codec_limits){CKPT_GIB, CKPT_GIB});
    cr_assert_eq(got.state.fault.kind, CKPT_FAULT_LIMIT);
    cr_assert(strstr(got.state.fault.reason, "--max-window"));
}

#define LONG_TEXT repeated(TEXT, 20000)

/* LONG_TEXT from libbrotlienc, with a window of 64 KiB. */
#define BROTLI_TEXT                                                                                \
    CKPT_LITERAL(                                                                                  \
        "\xf4\xff\x1f\x00\x88\x6e\x0c\x53\x1d\xdd\x9a\xe4\x26\x07\x22\x68\x8e\x22\xd4\x67"         \
        "\x59\x59\x99\x2d\xc7\x33\x85\x0e\xaf\x11\x7c\x01\x2c\x79\x1f\x60\xcc\x56\xff\xff"         \
        "\x01\x80\x04\x40\x1c\x16\x80\xee\x7d\x80\xfe\xff\x03\x00\x09\x80\x38\x2c\x00\xdd"         \
        "\xfb\x00\xfd\xff\x07\x00\x12\x00\x71\x58\x00\xba\xf7\x01\xfa\xff\x0f\x00\x24\x00"         \
        "\xe2\xb0\x00\x74\xef\x03\xf4\xff\x1f\x00\x48\x00\xc4\x61\x01\xe8\xde\x07\xc4\x3f"         \
        "\x0d\x00\x09\x80\x38\x2c\x00\x5d\x16\x00")

static ckpt_bytes packed_long_text(ckpt_codec codec)
{
    ckpt_bytes plain = LONG_TEXT;
    size_t size = snappy_max_compressed_length(plain.size);
    char *out = ckpt_arena_alloc(test_arena(), size);
    if (codec == CKPT_CODEC_SNAPPY_BLOCK) {
        cr_assert_eq(snappy_compress((const char *)plain.data, plain.size, out, &size), SNAPPY_OK);
    } else if (codec == CKPT_CODEC_LZ4_BLOCK) {
        size = LZ4_compress_default((const char *)plain.data, out, (int)plain.size, (int)size);
    } else if (codec == CKPT_CODEC_LZMA) {
        lzma_options_lzma options;
        lzma_stream stream = LZMA_STREAM_INIT;
        cr_assert(!lzma_lzma_preset(&options, 0) && !lzma_alone_encoder(&stream, &options));
        stream.next_in = plain.data;
        stream.avail_in = plain.size;
        stream.next_out = (uint8_t *)out;
        stream.avail_out = size;
        cr_assert_eq(lzma_code(&stream, LZMA_FINISH), LZMA_STREAM_END);
        size = stream.total_out;
        lzma_end(&stream);
    } else {
        return codec == CKPT_CODEC_BROTLI ? BROTLI_TEXT : packed(codec, plain);
    }
    return (ckpt_bytes){(uint8_t *)out, size};
}

Test(codec, decodes_the_streams_that_have_no_magic)
{
    for (ckpt_codec codec = CKPT_CODEC_LZMA; codec <= CKPT_CODEC_BROTLI; codec++) {
        ckpt_bytes input = packed_long_text(codec);
        for (size_t piece_size = 1; piece_size < 1000; piece_size *= 7) {
            result got = decode(codec, joined(input, CKPT_LITERAL("xyz")), piece_size);
            expect_output(got, LONG_TEXT, 3);
            cr_assert_not(got.state.checksummed);
        }
        for (size_t size = input.size - 1; size; size /= 2)
            cr_assert_eq(decode(codec, ckpt_bytes_first(input, size), 5).state.fault.kind,
                         CKPT_FAULT_CUT);
        cr_assert_eq(decode(codec, repeated(CKPT_LITERAL("\xff"), 40), 99).state.fault.kind,
                     CKPT_FAULT_MALFORMED);
    }
}

Test(codec, a_block_gives_exactly_its_size)
{
    ckpt_bytes plain = LONG_TEXT;
    uint8_t *output = ckpt_arena_alloc(test_arena(), plain.size + 1);
    for (ckpt_codec codec = CKPT_CODEC_DEFLATE; codec <= CKPT_CODEC_LZ4_BLOCK; codec++) {
        ckpt_bytes input = packed_long_text(codec);
        memset(output, 0, plain.size);
        ckpt_decoding got = ckpt_codec_decode_block(test_arena(), codec, input, output, plain.size);
        cr_assert_eq(got.fault.kind, CKPT_FAULT_NONE, "%s", got.fault.reason);
        cr_assert(ckpt_bytes_equal((ckpt_bytes){output, plain.size}, plain));
        cr_assert_eq(got.checksummed, codec > CKPT_CODEC_DEFLATE && codec < CKPT_CODEC_LZMA);
        for (size_t size = plain.size - 1; size <= plain.size + 1; size += 2)
            cr_assert_eq(
                ckpt_codec_decode_block(test_arena(), codec, input, output, size).fault.kind,
                CKPT_FAULT_MALFORMED);
        cr_assert_eq(
            ckpt_codec_decode_block(test_arena(), codec, input, NULL, plain.size).fault.kind,
            CKPT_FAULT_NONE);
        input.size--;
        cr_assert_eq(
            ckpt_codec_decode_block(test_arena(), codec, input, NULL, plain.size).fault.kind,
            CKPT_FAULT_MALFORMED);
        got = ckpt_codec_decode_block(test_arena(), codec, input, output, plain.size);
        cr_assert_eq(got.fault.kind, CKPT_FAULT_MALFORMED, "%s", ckpt_codec_name(codec));
    }
}
