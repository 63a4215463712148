#include "formats/data/pack.h"

SUITE(llmc);

#define SHARD "web_train_000002.bin"
#define EVALUATION "swag_val.bin"

enum { HEADER_SIZE = 1024, EXAMPLE_SIZE = 32 };

Test(llmc, size_must_be_the_one_that_the_header_counts)
{
    copy_sample("tokens/good-llmc", ".");
    expect_sound(check("."), CKPT_WELLFORMED);
    cr_assert_eq(ckpt_report_count(check("."), CKPT_WELLFORMED), 4);
    cut_file("llama_val.bin", HEADER_SIZE + 40);
    append_bytes(SHARD, CKPT_LITERAL("ab"));
    const ckpt_report *report = check(".");
    EXPECT_ERROR(report, CKPT_TRUNCATED, "llama_val.bin", .offset = AT(HEADER_SIZE + 40));
    EXPECT_ERROR(report, CKPT_INCONSISTENT, SHARD, .offset = AT(HEADER_SIZE + 40));
}

Test(llmc, shard_without_a_header_is_known_by_the_others)
{
    copy_sample("tokens/good-llmc", ".");
    zero_range(SHARD, 0, HEADER_SIZE);
    EXPECT_ERROR(check("."), CKPT_MALFORMED, SHARD, .offset = AT(0));
    cut_file(SHARD, 0);
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, SHARD);
}

Test(llmc, examples_are_followed)
{
    copy_sample("tokens/good-llmc", ".");
    zero_range(EVALUATION, HEADER_SIZE + EXAMPLE_SIZE, EXAMPLE_SIZE);
    EXPECT_ERROR(check("."), CKPT_MALFORMED, EVALUATION, .offset = AT(HEADER_SIZE + EXAMPLE_SIZE));
}

Test(llmc, other_version_is_unsupported)
{
    copy_sample("tokens/good-llmc", ".");
    overwrite(SHARD, 4, CKPT_LITERAL("\2"));
    EXPECT_WARNING(check(SHARD), CKPT_UNSUPPORTED, SHARD, .offset = AT(4));
}

Test(llmc, bare_tokens_and_tables_of_dates_are_left_alone)
{
    write_file("train_000001.bin", joined(CKPT_LITERAL("\x80\x02"), noise(2000)));
    write_file("dates.bin", repeated(CKPT_LITERAL("\x88\xd8\x34\x01\1\0\0\0"), 200));
    expect_unrecognised(check("."));
}

Test(llmc, sweeps)
{
    copy_sample("tokens/good-llmc", ".");
    expect_cuts_found(SHARD, SHARD);
    expect_cuts_found(EVALUATION, EVALUATION);
    expect_damage_survived(EVALUATION, EVALUATION);
    expect_failures_survived(".");
}
