#include <unistd.h>

#include "formats/data/pack.h"

SUITE(arrow);

#define NAME "a.arrow"
#define END_MARK CKPT_LITERAL("\xff\xff\xff\xff\0\0\0\0")
#define FIRST_OFFSETS CKPT_LITERAL("\0\0\0\0\x12\0\0\0\x24\0\0\0")

static void use(const char *name)
{
    copy_sample(text_of("tables/good-arrow/%s", name), NAME);
}

/* Where the second batch of stream.arrows begins. */
static uint64_t second_batch(void)
{
    uint64_t first_text = offset_of(NAME, CKPT_LITERAL("row 0"));
    return first_text + ckpt_bytes_find(ckpt_bytes_after(read_file(NAME), first_text),
                                        ckpt_bytes_first(END_MARK, 4));
}

Test(arrow, every_writer_and_layout_passes_under_any_name)
{
    copy_sample("tables/good-arrow", "all");
    move_path("all/stream.arrows", "all/stream");
    move_path("all/legacy.arrows", "all/legacy");
    move_path("all/file.arrow", "all/file");
    for (int quick = 0; quick < 2; quick++) {
        ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, quick);
        const ckpt_report *report = check("all");
        expect_sound(report, CKPT_WELLFORMED);
        cr_assert_eq(ckpt_report_count(report, CKPT_WELLFORMED), 8);
    }
}

Test(arrow, a_file_needs_its_footer)
{
    use("file.arrow");
    expect_cuts_found(NAME, NAME);
    ckpt_bytes whole = read_file(NAME);
    write_file(NAME, joined(ckpt_bytes_first(whole, 100), ckpt_bytes_after(whole, 200)));
    EXPECT_ERROR(check(NAME), CKPT_MALFORMED, NAME, .item = "footer");
    write_file(NAME, joined(ckpt_bytes_first(whole, 2200), whole));
    EXPECT_ERROR(check(NAME), CKPT_MALFORMED, NAME, .offset = AT(2200), .says = "too late");
    write_text(NAME, "FEA1 and its columns \1\1\1\1FEA1");
    overwrite(NAME, file_size(NAME) - 7, CKPT_LITERAL("\0\0\0"));
    EXPECT_WARNING(check(NAME), CKPT_UNSUPPORTED, NAME, .says = "Feather");
}

Test(arrow, a_stream_may_end_only_between_messages)
{
    for (int quick = 0; quick < 2; quick++) {
        ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, quick);
        use("stream.arrows");
        uint64_t second = second_batch();
        append_bytes(NAME, CKPT_LITERAL("more"));
        EXPECT_WARNING(check(NAME), CKPT_TRAILING, NAME);
        cut_file(NAME, second + 400);
        EXPECT_ERROR(check(NAME), CKPT_TRUNCATED, NAME, .item = "batch 1");
        cut_file(NAME, second);
        EXPECT_NOTE(check(NAME), CKPT_REMARK, NAME, .says = "end mark");
        cut_file(NAME, 0);
        EXPECT_ERROR(check(NAME), CKPT_TRUNCATED, NAME);
    }
}

Test(arrow, zeros_do_not_pass_for_the_end_mark)
{
    for (uint64_t skipped = 0; skipped <= 4; skipped += 4) {
        use("stream.arrows");
        uint64_t second = second_batch();
        zero_range(NAME, second + skipped, 64);
        EXPECT_ERROR(check(NAME), CKPT_MALFORMED, NAME, .item = "batch 1", .offset = AT(second));
    }
}

Test(arrow, buffers_must_hold_what_their_header_says)
{
    static const char *const names[] = {"stream.arrows", "file.arrow"};
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        use(names[i]);
        uint64_t offsets = offset_of(NAME, FIRST_OFFSETS);
        zero_range(NAME, offsets + 16, 8);
        EXPECT_ERROR(check(NAME), CKPT_MALFORMED, NAME, .item = "column text of batch 0",
                     .offset = AT(offsets), .says = "fall");
        use(names[i]);
        flip_bit(NAME, offsets + 4 * UINT64_C(20) + 2);
        EXPECT_ERROR(check(NAME), CKPT_MALFORMED, NAME, .says = "too short");
        use(names[i]);
        overwrite(NAME, offset_of(NAME, CKPT_LITERAL("row 30")), CKPT_LITERAL("\xff"));
        EXPECT_ERROR(check(NAME), CKPT_MALFORMED, NAME, .item = "column text of batch 1",
                     .says = "UTF-8");
        use(names[i]);
        zero_range(NAME, offset_of(NAME, CKPT_LITERAL("\xde\x7b")), 1);
        EXPECT_ERROR(check(NAME), CKPT_MALFORMED, NAME, .item = "column score of batch 0",
                     .says = "nulls");
    }
}

Test(arrow, compressed_buffers_are_unpacked_within_limits)
{
    use("zstd.arrows");
    uint64_t frame = offset_of(NAME, CKPT_LITERAL("\x28\xb5\x2f\xfd"));
    overwrite(NAME, frame - 2, CKPT_LITERAL("\x7f"));
    EXPECT_ERROR(check(NAME), CKPT_MALFORMED, NAME, .item = "column id of batch 0", .says = "less");
    use("lz4.feather");
    zero_range(NAME, offset_of(NAME, CKPT_LITERAL("\x04\x22\x4d\x18")) + 16, 32);
    EXPECT_ERROR(check(NAME), CKPT_MALFORMED, NAME, .item = "column id of batch 0");
    use("zstd.arrows");
    ckpt_options_set_number(test_options(), CKPT_NUMBER_MAX_UNPACKED, 100);
    EXPECT_TROUBLE(check(NAME), CKPT_LIMIT, NAME, .says = "--max-unpacked");
    write_file(NAME, CKPT_LITERAL("\xff\xff\xff\xff\0\0\0\x20"));
    cr_assert_eq(truncate(NAME, CKPT_GIB), 0);
    EXPECT_TROUBLE(check(NAME), CKPT_LIMIT, NULL, .next = "--max-memory");
}

Test(arrow, survives_damage_and_failures)
{
    static const char *const names[] = {"layouts.arrow", "zstd.arrows"};
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        use(names[i]);
        expect_damage_survived(NAME, NAME);
        expect_failures_survived(NAME);
    }
}
