#include "support/support.h"

SUITE(zarr);

static void write_v2(const char *dtype, const char *more)
{
    write_text("a/.zarray",
               text_of("{\"zarr_format\": 2, \"shape\": [3], \"chunks\": [2], \"order\": \"C\", "
                       "\"compressor\": null, \"fill_value\": null, \"dtype\": %s%s}",
                       dtype, more));
}

Test(zarr, chunks_with_a_crc_are_verified)
{
    copy_sample("jax/good-zarr-shards", "last");
    copy_sample("jax/good-zarr-index-first", "first");
    copy_sample("jax/good-t5x/target.dense.kernel", "gzip");
    expect_sound(check("."), CKPT_VERIFIED);
}

Test(zarr, outside_a_checkpoint_a_chunk_may_be_absent_but_that_is_not_verified)
{
    copy_sample("jax/good-t5x/target.dense.kernel", "a");
    remove_path("a/0.0");
    expect_sound(check("a"), CKPT_WELLFORMED);
}

Test(zarr, an_edge_chunk_has_the_full_size)
{
    const struct {
        const char *dtype, *chunk;
    } types[] = {{"\"<i2\"", "1234"},   {"\"int4\"", "12"},      {"\"float8_e3m4\"", "12"},
                 {"\"|S3\"", "123456"}, {"\"<U1\"", "12345678"}, {"\"bfloat16\"", "1234"}};
    for (size_t i = 0; i < CKPT_COUNT(types); i++) {
        write_v2(types[i].dtype, "");
        write_text("a/1", types[i].chunk);
        expect_sound(check("a"), CKPT_WELLFORMED);
        cut_file("a/1", strlen(types[i].chunk) / 2);
        EXPECT_ERROR(check("a"), CKPT_TRUNCATED, "a/1", .item = "a");
    }
}

Test(zarr, a_filter_may_change_the_size_of_a_chunk)
{
    static const char *const filters[][2] = {
        {"\"|b1\"", "{\"id\": \"packbits\"}"},
        {"\"<i4\"", "{\"id\": \"astype\", \"decode_dtype\": \"<i4\", \"encode_dtype\": \"|i1\"}"}};
    for (size_t i = 0; i < CKPT_COUNT(filters); i++) {
        write_v2(filters[i][0], text_of(", \"filters\": [%s]", filters[i][1]));
        write_text("a/0", "\6\x40");
        expect_sound(check("a"), CKPT_WELLFORMED);
        cut_file("a/0", 1);
        EXPECT_ERROR(check("a"), CKPT_TRUNCATED, "a/0", .item = "a");
    }
}

Test(zarr, byte_order_and_fill_decide_what_is_a_nan)
{
    write_v2("\">f2\"", "");
    write_text("a/0", "\x7e\1\x3c\1");
    EXPECT_NOTE(check("a"), CKPT_NAN, "a/0");
    write_v2("\">f2\"", ", \"fill_value\": \"NaN\"");
    expect_sound(check("a"), CKPT_WELLFORMED);
}

Test(zarr, bad_metadata_names_the_member)
{
    const char *members[][2] = {{"chunks", "[0]"},    {"chunks", "[1, 1]"},
                                {"shape", "[-1]"},    {"dtype", "\"<g4\""},
                                {"order", "\"B\""},   {"compressor", "1"},
                                {"zarr_format", "3"}, {"dimension_separator", "\"-\""}};
    for (size_t i = 0; i < CKPT_COUNT(members); i++) {
        write_v2("\"<f4\"", text_of(", \"%s\": %s", members[i][0], members[i][1]));
        EXPECT_ERROR(check("a"), CKPT_MALFORMED, "a/.zarray", .says = members[i][0]);
    }
}

Test(zarr, an_unknown_codec_is_no_damage)
{
    write_v2("\"<f4\"", ", \"compressor\": {\"id\": \"zfpy\"}");
    write_text("a/0", "anything");
    EXPECT_WARNING(check("a"), CKPT_UNSUPPORTED, "a/.zarray", .says = "zfpy");
}

Test(zarr, blosc_gives_away_cuts_and_wrong_sizes)
{
    copy_sample("jax/good-zarr-blosc", "a");
    expect_sound(check("a"), CKPT_WELLFORMED);
    expect_cuts_found("a", "a/1/0");
    flip_bit("a/0/0", 4);
    EXPECT_ERROR(check("a"), CKPT_MALFORMED, "a/0/0", .item = "a");
}

Test(zarr, a_group_is_no_array)
{
    write_text("group/zarr.json", "{\"zarr_format\": 3, \"node_type\": \"group\"}");
    copy_sample("jax/good-zarr-shards", "group/a");
    const ckpt_report *report = check("group");
    expect_artifact(report, "group/a", "zarr", CKPT_VERIFIED);
    cr_assert_null(ckpt_report_artifact(report, 1));
}

Test(zarr, sweeps)
{
    copy_sample("jax/good-zarr-shards", "last");
    copy_sample("jax/good-zarr-index-first", "first");
    expect_cuts_found("last", "last/c/1/0");
    expect_cuts_found("first", "first/c/1/0");
    expect_flips_found("last", "last/c/1/0", 0, file_size("last/c/1/0"));
    expect_damage_survived("last", "last/zarr.json");
    expect_failures_survived("first");
}
