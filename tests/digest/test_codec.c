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
