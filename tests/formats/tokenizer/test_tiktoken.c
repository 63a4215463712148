#include <unistd.h>

#include "support/support.h"

SUITE(tokenizer_tiktoken);

#define RANKS "ranks.tiktoken"

static const ckpt_report *check_edited(const char *old, const char *replacement)
{
    copy_sample("tokenizer/good-ranks.tiktoken", RANKS);
    replace_text(RANKS, old, replacement);
    return check(".");
}

Test(tokenizer_tiktoken, is_told_by_content_under_other_names)
{
    static const char *const names[] = {"m/tokenizer.model", "m/9b5ad71b2ce53022"};
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        copy_sample("tokenizer/good-ranks.tiktoken", names[i]);
        expect_artifact(check("m"), names[i], "tiktoken", CKPT_WELLFORMED);
    }
}

Test(tokenizer_tiktoken, the_forms_that_load_are_sound)
{
    static const char *const endings[] = {" 322", " 400\n", "\t322 \r\n\r\n", " 322\n= 323\n",
                                          " 322\rYW-Jj 323\r"};
    for (size_t i = 0; i < CKPT_COUNT(endings); i++)
        expect_sound(check_edited(" 322\n", endings[i]), CKPT_WELLFORMED);
}

Test(tokenizer_tiktoken, bad_lines_are_malformed)
{
    static const char *const cases[][2] = {
        {"AQ==\n", "line 2 is not a token"},     {"AQ== 1 1\n", "line 2 is not a token"},
        {"AQ= 1\n", "not whole base64"},         {"AA== 1\n", "repeats an earlier token"},
        {"AQ== 0\n", "repeats an earlier rank"}, {"", "255 of the 256"}};
    for (size_t i = 0; i < CKPT_COUNT(cases); i++)
        EXPECT_ERROR(check_edited("AQ== 1\n", cases[i][0]), CKPT_MALFORMED, RANKS,
                     .says = cases[i][1]);
}

Test(tokenizer_tiktoken, zeros_that_the_loader_would_drop_are_malformed)
{
    copy_sample("tokenizer/good-ranks.tiktoken", RANKS);
    uint64_t line = offset_of(RANKS, CKPT_LITERAL(" 320\n")) + 5;
    zero_range(RANKS, line, strlen("dMOpcmU= 321\n"));
    EXPECT_ERROR(check("."), CKPT_MALFORMED, RANKS, .offset = AT(line), .says = "zero bytes");
}

Test(tokenizer_tiktoken, a_cut_within_a_line_or_the_single_bytes_is_found)
{
    copy_sample("tokenizer/good-ranks.tiktoken", RANKS);
    uint64_t line = offset_of(RANKS, CKPT_LITERAL(" 321\n")) + 5;
    for (uint64_t size = file_size(RANKS) - 2; size > line; size--) {
        cut_file(RANKS, size);
        EXPECT_ERROR(check("."), CKPT_TRUNCATED, RANKS, .offset = AT(line));
    }
    cut_file(RANKS, strlen("AA== 0\n"));
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, RANKS, .says = "only 1 of");
}

Test(tokenizer_tiktoken, only_the_start_of_an_endless_line_is_read)
{
    write_text(RANKS, "IQ== 0\n");
    cr_assert_eq(truncate(RANKS, 17 << 20), 0);
    EXPECT_TROUBLE(check("."), CKPT_LIMIT, RANKS, .offset = AT(7), .says = "16 MiB");
}

Test(tokenizer_tiktoken, survives_the_sweeps)
{
    copy_sample("tokenizer/good-ranks.tiktoken", RANKS);
    expect_damage_survived(RANKS, RANKS);
    expect_failures_survived(RANKS);
}
