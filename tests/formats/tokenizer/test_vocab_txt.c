#include "support/support.h"

SUITE(tokenizer_vocab_txt);

#define VOCAB "vocab.txt"

static void copy_without_twin(void)
{
    copy_sample("tokenizer/good-wordpiece/" VOCAB, VOCAB);
    write_text("tokenizer_config.json", "{}");
}

Test(tokenizer_vocab_txt, alone_it_may_be_anything)
{
    write_text(VOCAB, "this 1\nthat 2\n\xff\n");
    expect_unrecognised(check("."));
}

Test(tokenizer_vocab_txt, odd_lines_are_sound)
{
    write_text("tokenizer_config.json", "{}");
    write_text(VOCAB, "<cls>\r\n<html>\n\na\na\n\xe2\x80\xa8\nlast");
    expect_artifact(check(VOCAB), VOCAB, "vocab-txt", CKPT_WELLFORMED);
}

Test(tokenizer_vocab_txt, what_is_no_text_is_damage)
{
    copy_without_twin();
    zero_range(VOCAB, 100, 50);
    EXPECT_ERROR(check("."), CKPT_MALFORMED, VOCAB, .offset = AT(100));
    write_text(VOCAB, "a\n\xe9t\n");
    EXPECT_ERROR(check("."), CKPT_MALFORMED, VOCAB, .offset = AT(2));
    write_text(VOCAB, "a\n\xe2\x82");
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, VOCAB);
    write_text(VOCAB, "");
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, VOCAB);
    write_lfs_pointer(VOCAB);
    EXPECT_ERROR(check("."), CKPT_PLACEHOLDER, VOCAB);
}

Test(tokenizer_vocab_txt, a_byte_order_mark_is_a_warning)
{
    copy_without_twin();
    replace_text(VOCAB, "[", "\xef\xbb\xbf[");
    EXPECT_WARNING(check("."), CKPT_MALFORMED, VOCAB, .says = "BOM");
}

Test(tokenizer_vocab_txt, a_line_that_moves_the_ids_is_a_warning)
{
    copy_without_twin();
    replace_text(VOCAB, "[", "\n[");
    EXPECT_WARNING(check("."), CKPT_MALFORMED, VOCAB, .offset = AT(0), .says = "blank line");
    copy_sample("tokenizer/good-wordpiece", ".");
    append_bytes(VOCAB, CKPT_LITERAL("\n"));
    expect_sound(check("."), CKPT_WELLFORMED);
    replace_text(VOCAB, "\nb\n", "\n\nb\n");
    EXPECT_WARNING(check("."), CKPT_INCONSISTENT, VOCAB, .says = "\"b\" in another line than 3");
}

Test(tokenizer_vocab_txt, is_held_against_a_wordpiece_tokenizer)
{
    copy_sample("tokenizer/good-wordpiece", ".");
    replace_text(VOCAB, "\na\n", "\na \xe2\x80\xa8\r\n");
    expect_sound(check("."), CKPT_WELLFORMED);
    replace_text(VOCAB, "\nb\n", "\nrenamed\n");
    EXPECT_WARNING(check("."), CKPT_INCONSISTENT, VOCAB, .says = "first \"b\"");
    cut_file(VOCAB, file_size(VOCAB) - strlen("##re\n"));
    EXPECT_ERROR(check("."), CKPT_INCONSISTENT, VOCAB, .says = "79 lines");
}

Test(tokenizer_vocab_txt, fewer_lines_than_the_config_says_is_a_warning)
{
    copy_without_twin();
    write_text("config.json", "{\"model_type\": \"bert\", \"vocab_size\": 81}");
    EXPECT_WARNING(check("."), CKPT_INCONSISTENT, VOCAB, .says = "80 lines");
    write_text("added_tokens.json", "{\"new\": 80}");
    expect_sound(check("."), CKPT_WELLFORMED);
    write_text("config.json", "{\"model_type\": \"bert\", \"vocab_size\": 40}");
    EXPECT_ERROR(check("."), CKPT_INCONSISTENT, VOCAB, .says = "IndexError");
}

Test(tokenizer_vocab_txt, a_dictionary_of_counts_has_fewer_lines_than_rows)
{
    copy_without_twin();
    write_text(VOCAB, "the 900\nof 700\n");
    write_text("config.json", "{\"model_type\": \"roberta\", \"vocab_size\": 7}");
    expect_sound(check("."), CKPT_WELLFORMED);
}

Test(tokenizer_vocab_txt, survives_the_sweeps)
{
    copy_sample("tokenizer/good-wordpiece", ".");
    expect_damage_survived(VOCAB, VOCAB);
    expect_failures_survived(".");
}
