#include "pack.h"

SUITE(jsonl);

#define ROW "{\"a\": 1}\n"
#define ROW_SIZE (sizeof ROW - 1)

Test(jsonl, only_a_checksum_makes_lines_verified)
{
    copy_sample("data/good-jsonl", ".");
    const ckpt_report *report = check(".");
    const ckpt_artifact *plain = expect_artifact(report, "plain.jsonl", "jsonl", CKPT_WELLFORMED);
    cr_assert(strstr(ckpt_artifact_description(plain), "20 lines"));
    expect_artifact(report, "packed.jsonl.gz", "jsonl", CKPT_VERIFIED);
    expect_artifact(report, "packed.jsonl.zst", "jsonl", CKPT_VERIFIED);
    expect_artifact(report, "unguarded.jsonl.zst", "jsonl", CKPT_WELLFORMED);
}

Test(jsonl, accepts_what_loaders_accept)
{
    static const char *const texts[] = {
        "",
        "{}\r\n{}\r\n",
        "{}\r{}\r",
        "{}\n{}",
        "\n{}\n \t\r\n\n{}\n",
        "[NaN, Infinity, -Infinity]\n7\n\"\\ud800\"\nnull\n",
        "\xef\xbb\xbf{}\n\xef\xbb\xbf{}\n",
        "[\n  {\"one\": \"document\"}\n]\n",
        "[\n  {\"one\": \"document\"}\n]",
    };
    for (size_t i = 0; i < 2 * CKPT_COUNT(texts); i++) {
        ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, i % 2);
        write_text("a.jsonl", texts[i / 2]);
        expect_sound(check("a.jsonl"), CKPT_WELLFORMED);
    }
}

Test(jsonl, each_bad_line_has_its_number_and_offset)
{
    write_text("a.jsonl", ROW "{\"a\": x}\n\n{\"a\": \n" ROW "{\"a\"");
    const ckpt_report *report = check("a.jsonl");
    EXPECT_ERROR(report, CKPT_MALFORMED, "a.jsonl", "line 2", AT(ROW_SIZE + 6));
    EXPECT_ERROR(report, CKPT_MALFORMED, "a.jsonl", "line 4", AT(2 * ROW_SIZE + 1));
    EXPECT_ERROR(report, CKPT_TRUNCATED, "a.jsonl", "line 6");
}

Test(jsonl, indented_values_one_after_another_are_not_lines)
{
    write_text("a.jsonl", "{\n \"a\": 1\n}\n{\n \"a\": 2\n}\n");
    EXPECT_ERROR(check("a.jsonl"), CKPT_MALFORMED, "a.jsonl", "line 1");
}

Test(jsonl, extension_may_be_in_capitals)
{
    write_text("A.JSONL", ROW);
    expect_artifact(check("."), "A.JSONL", "jsonl", CKPT_WELLFORMED);
}

Test(jsonl, utf16_is_named)
{
    write_file("a.jsonl", CKPT_LITERAL("\xff\xfe{\0}\0\n\0"));
    EXPECT_ERROR(check("a.jsonl"), CKPT_MALFORMED, "a.jsonl", .says = "UTF-16");
}

Test(jsonl, long_lines_span_pieces_and_long_garbage_is_not_held)
{
    ckpt_bytes line =
        joined(joined(CKPT_LITERAL("\""), repeated(CKPT_LITERAL("\xc3\xa9\\n"), 600000)),
               CKPT_LITERAL("\"\n"));
    write_file("long.jsonl", repeated(line, 2));
    expect_sound(check("long.jsonl"), CKPT_WELLFORMED);

    ckpt_options_set_number(test_options(), CKPT_NUMBER_MAX_MEMORY, 6 * CKPT_MIB);
    write_text("a.jsonl", ROW);
    append_bytes("a.jsonl", repeated(CKPT_LITERAL("\0\0\0\0\0\0\0\0"), CKPT_MIB));
    append_bytes("a.jsonl", CKPT_LITERAL("\n" ROW "?\n"));
    const ckpt_report *report = check("a.jsonl");
    EXPECT_ERROR(report, CKPT_MALFORMED, "a.jsonl", "line 2", AT(ROW_SIZE));
    EXPECT_ERROR(report, CKPT_MALFORMED, "a.jsonl", "line 4");
}

Test(jsonl, frames_may_split_a_line)
{
    write_file("a.jsonl.zst", joined(packed(CKPT_CODEC_ZSTD, CKPT_LITERAL("{\"a\"")),
                                     packed(CKPT_CODEC_ZSTD, CKPT_LITERAL(": 1}\n"))));
    expect_sound(check("."), CKPT_VERIFIED);
}

Test(jsonl, sound_wrapper_does_not_excuse_a_cut_line)
{
    write_file("a.json.gz", packed(CKPT_CODEC_GZIP, CKPT_LITERAL(ROW "{\"a\"")));
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, "a.json.gz", "line 2", AT(ROW_SIZE));
}

Test(jsonl, json_names_may_hold_a_document)
{
    write_text("config.json", "{\n \"a\": 1\n}\n");
    expect_unrecognised(check("."));
    write_file("a.json.gz", packed(CKPT_CODEC_GZIP, read_file("config.json")));
    write_file("b.json.gz", packed(CKPT_CODEC_GZIP, CKPT_LITERAL("// comment\n{}")));
    expect_sound(check("."), CKPT_VERIFIED);
    write_text("train.json", ROW ROW "{\"a");
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, "train.json", "line 3");
}

Test(jsonl, content_decides_the_compression)
{
    write_text("a.jsonl.gz", ROW);
    EXPECT_NOTE(check("a.jsonl.gz"), CKPT_REMARK, "a.jsonl.gz", .says = "plain");
    cr_assert_null(ckpt_artifact_finding(ckpt_report_artifact(check("a.jsonl.gz"), 0), 1));
    write_file("b.jsonl", packed(CKPT_CODEC_ZSTD, CKPT_LITERAL(ROW)));
    expect_sound(check("b.jsonl"), CKPT_VERIFIED);
}

Test(jsonl, error_reply_is_a_placeholder_where_the_name_promises_compression)
{
    write_text("errors.jsonl", "{\"error\": \"Repository not found\"}");
    expect_sound(check("errors.jsonl"), CKPT_WELLFORMED);
    move_path("errors.jsonl", "a.jsonl.zst");
    EXPECT_ERROR(check("."), CKPT_PLACEHOLDER, "a.jsonl.zst");
}

Test(jsonl, cut_stream_names_the_line_at_which_it_breaks_off)
{
    ckpt_bytes member = packed(CKPT_CODEC_GZIP, CKPT_LITERAL(ROW ROW));
    write_file("a.jsonl.gz", joined(member, ckpt_bytes_first(member, 10)));
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, "a.jsonl.gz", "line 3", AT(member.size + 10));
}

Test(jsonl, damaged_start_of_a_later_member_is_damage_but_padding_is_not)
{
    ckpt_bytes member = packed(CKPT_CODEC_GZIP, CKPT_LITERAL(ROW));
    write_file("a.jsonl.gz", joined(member, CKPT_LITERAL("\0\0\0\0")));
    EXPECT_WARNING(check("."), CKPT_TRAILING, "a.jsonl.gz", .offset = AT(member.size));
    write_file("a.jsonl.gz", repeated(member, 2));
    flip_bit("a.jsonl.gz", member.size);
    EXPECT_ERROR(check("."), CKPT_MALFORMED, "a.jsonl.gz", .offset = AT(member.size));
}

Test(jsonl, missing_shard_is_named)
{
    write_file("c4.00000-of-00002.json.gz", packed(CKPT_CODEC_GZIP, CKPT_LITERAL(ROW)));
    EXPECT_ERROR(check("."), CKPT_MISSING, "c4.00001-of-00002.json.gz");
}

Test(jsonl, limit_names_its_option)
{
    copy_sample("data/good-jsonl", ".");
    ckpt_options_set_number(test_options(), CKPT_NUMBER_MAX_UNPACKED, 100);
    EXPECT_TROUBLE(check("packed.jsonl.zst"), CKPT_LIMIT, "packed.jsonl.zst",
                   .says = "--max-unpacked");
}

Test(jsonl, sweeps)
{
    copy_sample("data/good-jsonl", ".");
    expect_cuts_found("packed.jsonl.gz", "packed.jsonl.gz");
    expect_cuts_found("packed.jsonl.zst", "packed.jsonl.zst");
    expect_damage_survived("unguarded.jsonl.zst", "unguarded.jsonl.zst");
    expect_failures_survived("packed.jsonl.zst");
}

Test(jsonl, quick_check_sees_cuts_in_zstd_and_in_the_last_line)
{
    copy_sample("data/good-jsonl", ".");
    ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, true);
    expect_cuts_found("unguarded.jsonl.zst", "unguarded.jsonl.zst");
    expect_sound(check("."), CKPT_WELLFORMED);
    cut_file("plain.jsonl", file_size("plain.jsonl") - 2);
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, "plain.jsonl");
}
