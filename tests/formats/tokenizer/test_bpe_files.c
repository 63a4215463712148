#include "support/support.h"

SUITE(tokenizer_bpe_files);

#define VOCAB "vocab.json"
#define MERGES "merges.txt"

static void copy_pair(const char *kind)
{
    copy_sample(text_of("tokenizer/good-%s", kind), ".");
    remove_path("tokenizer.json");
}

static void cut_merges_before(const char *line)
{
    cut_file(MERGES, offset_of(MERGES, ckpt_bytes_of(text_of("\n%s\n", line))) + 1);
}

static void name_class(const char *name)
{
    write_text("tokenizer_config.json", text_of("{\"tokenizer_class\": \"%s\"}", name));
}

Test(tokenizer_bpe_files, either_file_stands_for_the_pair)
{
    copy_pair("bpe");
    expect_artifact(check(MERGES), VOCAB, "bpe-files", CKPT_WELLFORMED);
    move_path(VOCAB, "m/gpt2-" VOCAB);
    move_path(MERGES, "m/gpt2-" MERGES);
    expect_artifact(check("m"), "m/gpt2-" VOCAB, "bpe-files", CKPT_WELLFORMED);
}

Test(tokenizer_bpe_files, the_forms_that_load_are_sound)
{
    copy_pair("prefixed-bpe");
    expect_sound(check("."), CKPT_WELLFORMED);
    copy_pair("bpe");
    replace_text(MERGES, "#version: 0.2\n", "");
    cut_file(MERGES, file_size(MERGES) - 1);
    convert_to_crlf(MERGES);
    expect_sound(check("."), CKPT_WELLFORMED);
}

Test(tokenizer_bpe_files, a_line_that_begins_with_a_hash_is_a_merge)
{
    copy_pair("bpe");
    append_bytes(MERGES, CKPT_LITERAL("# a\n"));
    EXPECT_ERROR(check("."), CKPT_INCONSISTENT, MERGES, .says = "first \"#\"");
}

Test(tokenizer_bpe_files, bad_lines_are_malformed)
{
    static const char *const cases[][3] = {{"t a\n", "t a\n\n", "line 4 is blank"},
                                           {"t a\n", "t a \n", "line 3 is not two tokens"},
                                           {"t a\n", "t \xe9\n", "UTF-8"},
                                           {"#", "\xef\xbb\xbf#", "BOM"}};
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        copy_pair("bpe");
        replace_text(MERGES, cases[i][0], cases[i][1]);
        EXPECT_ERROR(check("."), CKPT_MALFORMED, MERGES, .says = cases[i][2]);
    }
}

Test(tokenizer_bpe_files, a_cut_within_a_line_is_found)
{
    copy_pair("bpe");
    static const uint64_t losses[] = {2, 5, 5};
    for (size_t i = 0; i < CKPT_COUNT(losses); i++) {
        cut_file(MERGES, file_size(MERGES) - losses[i]);
        EXPECT_ERROR(check("."), CKPT_TRUNCATED, MERGES);
    }
}

Test(tokenizer_bpe_files, a_cut_at_the_end_of_a_line_shows_in_the_vocabulary)
{
    copy_pair("bpe");
    cut_merges_before("mo né");
    EXPECT_WARNING(check("."), CKPT_TRUNCATED, MERGES, .says = "2 tokens");
    write_text("added_tokens.json", "{\"moné\": 78}");
    write_text("special_tokens_map.json", "{\"pad_token\": {\"content\": \"lakato\"}}");
    expect_sound(check("."), CKPT_WELLFORMED);
    cut_merges_before("ka to");
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, MERGES, .offset = AT(file_size(MERGES)));
    cut_file(MERGES, 0);
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, MERGES, .says = "0 merges");
}

Test(tokenizer_bpe_files, with_ids_out_of_order_a_cut_needs_a_witness)
{
    copy_pair("bpe");
    replace_text(MERGES, "t a\nd a\n", "d a\nt a\n");
    cut_merges_before("ka to");
    EXPECT_WARNING(check(MERGES), CKPT_TRUNCATED, MERGES);
    copy_sample("tokenizer/good-bpe/tokenizer.json", "tokenizer.json");
    EXPECT_ERROR(check(MERGES), CKPT_TRUNCATED, MERGES);
}

Test(tokenizer_bpe_files, loaders_of_their_own_get_only_the_syntax_checked)
{
    copy_pair("bpe");
    write_text(MERGES, "x y</w> 120\nq r 7\n");
    expect_sound(check("."), CKPT_WELLFORMED);
    write_text(MERGES, "x y\n");
    name_class("CTRLTokenizer");
    expect_sound(check("."), CKPT_WELLFORMED);
    append_bytes(MERGES, CKPT_LITERAL("cut"));
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, MERGES, .offset = AT(4));
}

Test(tokenizer_bpe_files, the_class_says_whether_merges_are_needed)
{
    write_text(VOCAB, "{\"eng\": {\"a\": 0}}");
    expect_unrecognised(check("."));
    name_class("Wav2Vec2CTCTokenizer");
    expect_sound(check("."), CKPT_WELLFORMED);
    name_class("GPT2TokenizerFast");
    EXPECT_ERROR(check("."), CKPT_MISSING, MERGES);
    copy_sample("tokenizer/good-bpe/tokenizer.json", "tokenizer.json");
    expect_sound(check("."), CKPT_WELLFORMED);
}

Test(tokenizer_bpe_files, placeholders_are_found_although_they_parse)
{
    copy_pair("bpe");
    write_text(VOCAB, "{\"error\":\"Entry not found\"}");
    EXPECT_ERROR(check("."), CKPT_PLACEHOLDER, VOCAB);
    copy_pair("bpe");
    write_lfs_pointer(MERGES);
    name_class("XLMTokenizer");
    EXPECT_ERROR(check("."), CKPT_PLACEHOLDER, MERGES);
}

Test(tokenizer_bpe_files, the_assets_of_an_app_are_no_preset)
{
    copy_sample("tokenizer/good-bpe", "assets/tokenizer");
    expect_artifact(check("."), "assets/tokenizer/" VOCAB, "bpe-files", CKPT_WELLFORMED);
}

Test(tokenizer_bpe_files, a_preset_names_its_vocabulary_otherwise)
{
    write_text("tokenizer.json", "{\"class_name\": \"BytePairTokenizer\"}");
    copy_sample("tokenizer/good-bpe/" VOCAB, "assets/tokenizer/vocabulary.json");
    EXPECT_ERROR(check("."), CKPT_MISSING, "assets/tokenizer/" MERGES);
    copy_sample("tokenizer/good-bpe/" MERGES, "assets/tokenizer/" MERGES);
    expect_sound(check("."), CKPT_WELLFORMED);
}

Test(tokenizer_bpe_files, survives_the_sweeps)
{
    copy_pair("bpe");
    expect_cuts_found(".", VOCAB);
    expect_damage_survived(".", MERGES);
    expect_failures_survived(".");
}
