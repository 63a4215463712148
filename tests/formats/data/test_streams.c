/* Files of several compressed streams, and archives that go on after their end. */
#include <lz4.h>

#include "pack.h"

SUITE(streams);

#define ROWS repeated(CKPT_LITERAL("{\"text\": \"the quick brown fox\"}\n"), 200)

static const struct {
    const char *name;
    ckpt_codec codec;
} kinds[] = {{"a.jsonl.xz", CKPT_CODEC_XZ},
             {"a.jsonl.bz2", CKPT_CODEC_BZIP2},
             {"a.jsonl.lz4", CKPT_CODEC_LZ4}};

static ckpt_bytes word(uint32_t number)
{
    uint8_t bytes[] = {(uint8_t)number, (uint8_t)(number >> 8), (uint8_t)(number >> 16),
                       (uint8_t)(number >> 24)};
    return ckpt_arena_copy(test_arena(), (ckpt_bytes){bytes, sizeof bytes});
}

static ckpt_bytes legacy_lz4(ckpt_bytes plain)
{
    char block[8192];
    int size = LZ4_compress_default((const char *)plain.data, block, (int)plain.size, sizeof block);
    cr_assert_gt(size, 0);
    return joined(joined(word(0x184c2102), word(size)), (ckpt_bytes){(uint8_t *)block, size});
}

Test(streams, damage_to_the_start_of_a_later_one_is_found)
{
    for (size_t i = 0; i < CKPT_COUNT(kinds); i++) {
        const char *name = kinds[i].name;
        ckpt_bytes stream = packed(kinds[i].codec, ROWS);
        write_file(name, repeated(stream, 3));
        expect_artifact(check(name), name, "packed", CKPT_VERIFIED);
        flip_bit(name, 2 * stream.size);
        EXPECT_ERROR(check(name), CKPT_MALFORMED, name, .offset = AT(2 * stream.size));
        for (size_t kept = 1; kept < 12; kept++) {
            write_file(name, joined(stream, ckpt_bytes_first(stream, kept)));
            EXPECT_ERROR(check(name), CKPT_TRUNCATED, name);
        }
    }
}

Test(streams, the_lines_of_a_later_one_are_read)
{
    for (size_t i = 0; i < CKPT_COUNT(kinds); i++) {
        const char *name = kinds[i].name;
        write_file(name, joined(packed(kinds[i].codec, ROWS),
                                packed(kinds[i].codec, CKPT_LITERAL("{]\n"))));
        EXPECT_ERROR(check(name), CKPT_MALFORMED, text_of("%s!/a.jsonl", name));
    }
}

Test(streams, xz_takes_zeros_in_fours_and_lz4_takes_none)
{
    ckpt_bytes padded = joined(packed(CKPT_CODEC_XZ, ROWS), word(0));
    write_file("a.xz", repeated(padded, 2));
    expect_artifact(check("a.xz"), "a.xz", "packed", CKPT_VERIFIED);
    write_file("a.xz", joined(ckpt_bytes_first(padded, padded.size - 1), padded));
    EXPECT_ERROR(check("a.xz"), CKPT_MALFORMED, "a.xz", .offset = AT(padded.size - 1));
    write_file("a.lz4", joined(packed(CKPT_CODEC_LZ4, ROWS), word(0)));
    EXPECT_ERROR(check("a.lz4"), CKPT_MALFORMED, "a.lz4", .says = "follow the end");
}

Test(streams, lz4_may_begin_with_a_skippable_frame_of_any_size)
{
    for (uint32_t size = 0; size < 20000; size += 9000) {
        ckpt_bytes skippable = joined(joined(word(0x184d2a53), word(size)), noise(size));
        write_file("a.lz4", repeated(joined(skippable, packed(CKPT_CODEC_LZ4, ROWS)), 2));
        expect_artifact(check("a.lz4"), "a.lz4", "packed", CKPT_VERIFIED);
    }
}

Test(streams, a_legacy_lz4_frame_is_read_and_proves_nothing)
{
    ckpt_bytes legacy = legacy_lz4(ROWS);
    write_file("a.lz4", joined(repeated(legacy, 2), packed(CKPT_CODEC_LZ4, ROWS)));
    expect_artifact(check("a.lz4"), "a.lz4", "packed", CKPT_WELLFORMED);
    cut_file("a.lz4", 2 * legacy.size - 1);
    EXPECT_ERROR(check("a.lz4"), CKPT_TRUNCATED, "a.lz4");
}

Test(streams, cpio_neither_skips_a_member_nor_stops_early_in_silence)
{
    const test_member members[] = {{"first", ROWS}, {"second", ROWS}, {"third", ROWS}, {0}};
    pack_members("a.cpio", members);
    expect_artifact(check("a.cpio"), "a.cpio", "packed", CKPT_WELLFORMED);
    write_file("joined.cpio", repeated(read_file("a.cpio"), 2));
    EXPECT_WARNING(check("joined.cpio"), CKPT_UNSUPPORTED, "joined.cpio", .says = "trailer");
    enum { HEADER_SIZE = 76 };
    overwrite("a.cpio", offset_of("a.cpio", CKPT_LITERAL("second")) - HEADER_SIZE,
              CKPT_LITERAL("x"));
    EXPECT_ERROR(check("a.cpio"), CKPT_MALFORMED, "a.cpio", .says = "skip");
}
