#include "support/support.h"

SUITE(zarr_codecs);

static void copy_arrays(void)
{
    copy_sample("jax/good-zarr-codecs", ".");
}

Test(zarr_codecs, every_cut_shows_and_checksums_verify)
{
    static const struct {
        const char *name, *chunk;
        ckpt_status status;
    } arrays[] = {
        {"blosc-lz4", "0", CKPT_WELLFORMED},   {"blosc-zstd", "0", CKPT_WELLFORMED},
        {"blosclz", "0", CKPT_WELLFORMED},     {"delta", "0", CKPT_WELLFORMED},
        {"lz4", "0", CKPT_WELLFORMED},         {"strings", "0", CKPT_WELLFORMED},
        {"strings-3", "c/0", CKPT_WELLFORMED}, {"bitround", "0", CKPT_VERIFIED},
        {"crc32", "0", CKPT_VERIFIED},         {"adler32", "0", CKPT_VERIFIED},
        {"fletcher32", "0", CKPT_VERIFIED},    {"lookup3", "0", CKPT_VERIFIED},
        {"numcodecs-3", "c/0", CKPT_VERIFIED},
    };
    copy_arrays();
    for (size_t i = 0; i < CKPT_COUNT(arrays); i++) {
        const char *name = arrays[i].name, *chunk = text_of("%s/%s", name, arrays[i].chunk);
        expect_sound(check(name), arrays[i].status);
        expect_cuts_found(name, chunk);
        cut_file(chunk, 0);
        EXPECT_ERROR(check(name), CKPT_TRUNCATED, chunk, name);
    }
}

Test(zarr_codecs, a_checksum_finds_a_flip_wherever_it_stands_among_the_codecs)
{
    static const char *const names[] = {"crc32", "fletcher32", "lookup3"};
    copy_arrays();
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        const char *chunk = text_of("%s/0", names[i]);
        flip_bit(chunk, 0);
        EXPECT_ERROR(check(names[i]), CKPT_CHECKSUM, chunk, names[i]);
    }
    replace_text("adler32/.zarray", "\"elementsize\": 4", "\"elementsize\": 2");
    EXPECT_ERROR(check("adler32"), CKPT_CHECKSUM, "adler32/0");
}

Test(zarr_codecs, blosc_gives_the_very_elements)
{
    copy_arrays();
    cr_assert_eq(
        run_shell("for kind in lz4 zstd zlib; do mkdir $kind.d && mv blosc-$kind $kind.d/plain && "
                  "ckptcheck diff plain $kind.d/plain || exit 1; done",
                  NULL, NULL),
        0);
}

Test(zarr_codecs, a_hole_in_a_blosc_chunk_is_found_unless_the_check_is_quick)
{
    copy_arrays();
    expect_damage_survived("blosc-lz4", "blosc-lz4/0");
    expect_damage_survived("blosc-zstd", "blosc-zstd/0");
    expect_failures_survived("blosc-zlib");
    zero_range("blosc-lz4/0", 60, 60);
    EXPECT_ERROR(check("blosc-lz4"), CKPT_MALFORMED, "blosc-lz4/0", "blosc-lz4");
    cr_assert_eq(run_command("check --quick blosc-lz4", NULL, NULL), 0);
    cut_file("blosc-lz4/0", 100);
    cr_assert_eq(run_command("check --quick blosc-lz4", NULL, NULL), 1);
}

Test(zarr_codecs, huge_declared_sizes_are_refused_at_once)
{
    copy_arrays();
    overwrite("blosc-lz4/0", 4, CKPT_LITERAL("\0\0\0\x7f\0\0\0\x7f"));
    EXPECT_TROUBLE(check("blosc-lz4"), CKPT_LIMIT, "blosc-lz4/0");
    overwrite("lz4/0", 0, CKPT_LITERAL("\0\0\0\x7f"));
    EXPECT_ERROR(check("lz4"), CKPT_MALFORMED, "lz4/0", .says = "size");
}

Test(zarr_codecs, strings_are_counted_and_are_text)
{
    copy_arrays();
    expect_failures_survived("strings-3");
    overwrite("strings/0", 9, CKPT_LITERAL("\xff"));
    EXPECT_ERROR(check("strings"), CKPT_MALFORMED, "strings/0", .offset = AT(8), .says = "UTF-8");
    flip_bit("strings/0", 0);
    EXPECT_ERROR(check("strings"), CKPT_MALFORMED, "strings/0", .says = "number of items");
}

Test(zarr_codecs, dates_and_records_have_sizes)
{
    static const char *const types[] = {"\"<M8[ns]\"",
                                        "[[\"a\", \"<i2\"], [\"b\", \"|u1\", [2, 3]]]"};
    for (size_t i = 0; i < CKPT_COUNT(types); i++) {
        write_text(
            "a/.zarray",
            text_of("{\"zarr_format\": 2, \"shape\": [1], \"chunks\": [1], \"order\": \"C\", "
                    "\"compressor\": null, \"fill_value\": null, \"dtype\": %s}",
                    types[i]));
        write_text("a/0", "12345678");
        expect_sound(check("a"), CKPT_WELLFORMED);
        cut_file("a/0", 7);
        EXPECT_ERROR(check("a"), CKPT_TRUNCATED, "a/0");
    }
}
