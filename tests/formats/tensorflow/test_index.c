#include "builder.h"
#include "digest/crc.h"

SUITE(tf_index);

static void write_three_blocks(bool is_snappy)
{
    write_text(TF_DATA, "onetwothree");
    TF_WRITE_TABLE(
        TF_INDEX, ((tf_layout){2, is_snappy}), TF_ROW("", tf_header(1)),
        TF_ROW("first", tf_bytes_entry(0, "one")), TF_ROW("middle", tf_bytes_entry(3, "two")),
        TF_ROW("nothing", tf_bytes_entry(6, "")), TF_ROW("\xff last", tf_bytes_entry(6, "three")));
}

Test(tf_index, decides_compression_for_each_block)
{
    write_three_blocks(true);
    expect_sound(check("t"), CKPT_VERIFIED);
    expect_flips_found("t", TF_INDEX, 0, file_size(TF_INDEX));
    expect_failures_survived("t");
}

Test(tf_index, goes_on_after_a_damaged_block)
{
    write_three_blocks(false);
    uint64_t flipped = offset_of(TF_INDEX, CKPT_LITERAL("middle"));
    flip_bit(TF_INDEX, flipped);
    flip_bit(TF_DATA, 0);
    const ckpt_report *report = check("t");
    EXPECT_ERROR(report, CKPT_CHECKSUM, TF_INDEX, .cause = "bit-flip",
                 .says = text_of("of byte %" PRIu64, flipped));
    EXPECT_ERROR(report, CKPT_CHECKSUM, TF_DATA, .item = "first");
    cr_assert_null(ckpt_artifact_finding(ckpt_report_artifact(report, 0), 2));
}

Test(tf_index, finds_the_shards_without_its_header)
{
    write_three_blocks(false);
    flip_bit(TF_INDEX, 4);
    flip_bit(TF_DATA, 3);
    EXPECT_ERROR(check("t"), CKPT_CHECKSUM, TF_DATA, .item = "middle");
}

Test(tf_index, tells_a_cut_from_a_bad_footer)
{
    write_three_blocks(false);
    uint64_t size = file_size(TF_INDEX);
    append_bytes(TF_INDEX, CKPT_LITERAL("\n"));
    EXPECT_ERROR(check("t"), CKPT_MALFORMED, TF_INDEX, .offset = AT(size));
    cut_file(TF_INDEX, size);
    flip_bit(TF_INDEX, size - 1);
    EXPECT_ERROR(check("t"), CKPT_MALFORMED, TF_INDEX, .offset = AT(size - 8), .says = "magic");
    cut_file(TF_INDEX, size - 20);
    EXPECT_ERROR(check("t"), CKPT_TRUNCATED, TF_INDEX, .offset = AT(size - 20));
}

Test(tf_index, demands_ascending_keys_across_blocks)
{
    write_text(TF_DATA, "one");
    for (size_t rows_per_block = 2; rows_per_block <= 3; rows_per_block++) {
        TF_WRITE_TABLE(TF_INDEX, (tf_layout){rows_per_block}, TF_ROW("", tf_header(1)),
                       TF_ROW("b", tf_bytes_entry(0, "one")), TF_ROW("a", tf_bytes_entry(0, "")),
                       TF_ROW("c", tf_bytes_entry(0, "")));
        EXPECT_ERROR(check("t"), CKPT_MALFORMED, TF_INDEX, .says = "ascend");
    }
}

Test(tf_index, takes_fields_in_any_order_and_skips_unknown_ones)
{
    uint32_t crc = ckpt_crc32c(0, CKPT_LITERAL("one"));
    TF_WRITE_BUNDLE(CKPT_LITERAL("one"),
                    TF_ROW("a", TF_JOIN(tf_message(99, CKPT_LITERAL("new")),
                                        tf_stored_as(0, 3, crc), tf_vector(TF_UINT8, 3))));
    expect_sound(check("t"), CKPT_VERIFIED);
}

Test(tf_index, checks_the_crc_of_an_unknown_type)
{
    uint32_t crc = ckpt_crc32c(0, CKPT_LITERAL("one"));
    TF_WRITE_BUNDLE(CKPT_LITERAL("one"),
                    TF_ROW("a", TF_JOIN(tf_vector(77, 12), tf_stored_as(0, 3, crc))));
    expect_sound(check("t"), CKPT_VERIFIED);
    expect_flips_found("t", TF_DATA, 0, 3);
}

Test(tf_index, refuses_entries_that_contradict_themselves)
{
    const struct {
        ckpt_bytes change;
        const char *says;
    } cases[] = {
        {tf_number(1, TF_FLOAT), "shape and type"},
        {tf_number(1, 0), "no element type"},
        {tf_number(3, 1), "shard"},
        {tf_number(4, UINT64_MAX), "negative"},
        {tf_vector(TF_UINT8, UINT64_MAX), "negative"},
        {tf_vector(TF_STRING, 1000000000000), "too small"},
        {tf_message(2, tf_number(3, 1)), "no rank"},
        {CKPT_LITERAL("\x12\x7f"), "past its end"},
    };
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        TF_WRITE_BUNDLE(CKPT_LITERAL("one"),
                        TF_ROW("a", TF_JOIN(tf_bytes_entry(0, "one"), cases[i].change)));
        EXPECT_ERROR(check("t"), CKPT_MALFORMED, TF_INDEX, .item = "a", .says = cases[i].says);
    }
}

Test(tf_index, refuses_tensors_that_overlap)
{
    TF_WRITE_BUNDLE(CKPT_LITERAL("one"), TF_ROW("a", tf_bytes_entry(0, "one")),
                    TF_ROW("b", tf_bytes_entry(1, "ne")));
    EXPECT_ERROR(check("t"), CKPT_MALFORMED, TF_DATA, .item = "b", .offset = AT(1));
}

Test(tf_index, needs_a_header)
{
    write_text(TF_DATA, "one");
    TF_WRITE_TABLE(TF_INDEX, (tf_layout){0}, TF_ROW("a", tf_bytes_entry(0, "one")));
    EXPECT_ERROR(check("t"), CKPT_MALFORMED, TF_INDEX, .says = "header");
}

Test(tf_index, does_not_judge_a_later_version)
{
    const ckpt_bytes versions[] = {tf_number(2, 2), tf_number(3, 1),
                                   tf_message(3, CKPT_LITERAL("\x05\x01"))};
    write_text(TF_DATA, "anything");
    for (size_t i = 0; i < CKPT_COUNT(versions); i++) {
        TF_WRITE_TABLE(TF_INDEX, (tf_layout){0},
                       TF_ROW("", TF_JOIN(tf_number(1, 1), tf_message(3, versions[i]))),
                       TF_ROW("a", tf_bytes_entry(0, "one")));
        const ckpt_report *report = check("t");
        expect_artifact(report, "t", "tf-bundle", CKPT_UNCHECKED);
        cr_assert_eq(ckpt_report_exit_status(report), 2);
    }
}

/* Changes one byte of the first block at a time and mends the CRC, so the parser sees them all. */
Test(tf_index, survives_any_row_under_a_right_crc)
{
    copy_sample("tensorflow/good-saver", ".");
    remove_path("model.ckpt-10.meta");
    const char *path = "model.ckpt-10.index";
    ckpt_bytes original = read_file(path);
    size_t covered = 1;
    while (ckpt_crc_mask(ckpt_crc32c(0, ckpt_bytes_first(original, covered))) !=
           ckpt_load_u32le(original.data + covered))
        covered++;
    for (size_t i = 0; i < 2 * covered; i++) {
        write_file(path, original);
        overwrite(path, i / 2, (ckpt_bytes){&(uint8_t){(uint8_t)random_below(256)}, 1});
        uint32_t crc = ckpt_crc32c(0, ckpt_bytes_first(read_file(path), covered));
        overwrite(path, covered, tf_u32le(ckpt_crc_mask(crc)));
        cr_assert_str_eq(ckpt_artifact_format(ckpt_report_artifact(check(path), 0)), "tf-bundle");
    }
}
