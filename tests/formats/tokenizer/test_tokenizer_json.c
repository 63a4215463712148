#include "support/support.h"

SUITE(tokenizer_json);

#define JSON "tokenizer.json"
#define TINY_BPE "\"vocab\":{\"a\":0,\"b\":1,\"ab\":2}"

static void copy_tokenizer(const char *kind)
{
    copy_sample(text_of("tokenizer/good-%s/" JSON, kind), JSON);
}

static const ckpt_report *check_edited(const char *kind, const char *old, const char *replacement)
{
    copy_tokenizer(kind);
    replace_text(JSON, old, replacement);
    return check(JSON);
}

static const ckpt_report *check_model(const char *members)
{
    write_text(JSON, text_of("{\"model\":{%s}}", members));
    return check(JSON);
}

static const ckpt_report *check_with_config(const char *config)
{
    write_text("config.json", config);
    return check(JSON);
}

Test(tokenizer_json, each_kind_of_model_is_wellformed)
{
    static const char *const kinds[] = {"bpe", "prefixed-bpe", "unigram", "wordpiece"};
    for (size_t i = 0; i < CKPT_COUNT(kinds); i++) {
        copy_tokenizer(kinds[i]);
        expect_sound(check(JSON), CKPT_WELLFORMED);
        expect_sound(check_edited(kinds[i], "\"model\":{\"type\"", "\"model\":{\"was\""),
                     CKPT_WELLFORMED);
    }
}

Test(tokenizer_json, other_writers_spellings_are_sound)
{
    static const char *const models[] = {
        "\"merges\":[\"#version: 0.2\",\"a b\",\"a b\"]," TINY_BPE,
        "\"merges\":[[\"\\ud83d\\ude00\",\" \"]],\"vocab\":{\"😀\":0,\"\\u0020\":1,\"😀 \":2}",
        "\"merges\":[],\"dropout\":1.0,\"continuing_subword_prefix\":\"\"," TINY_BPE,
        "\"merges\":[],\"dropout\":25e-2,\"unk_token\":\"absent\"," TINY_BPE,
        "\"vocab\":{\"a\":0,\"a\":1,\"far\":4294967295},\"unk_token\":\"a\"",
        "\"vocab\":[[\"a\",-1],[\"a\",-2]],\"unk_id\":null",
    };
    for (size_t i = 0; i < CKPT_COUNT(models); i++)
        expect_sound(check_model(models[i]), CKPT_WELLFORMED);
    expect_sound(check_edited("bpe", "Whitespace", "NotYetInvented"), CKPT_WELLFORMED);
}

Test(tokenizer_json, what_the_loader_refuses_is_malformed)
{
    static const struct {
        const char *kind, *old, *replacement, *says;
    } cases[] = {
        {"bpe", "{", "\xef\xbb\xbf{", "BOM"},
        {"bpe", "\"a\":1", "\"\\ud800\":1", "surrogate"},
        {"bpe", "]]}}", "]]}}}", "more follows"},
        {"bpe", "\"padding\"", "\"extra\"", "no member \"extra\""},
        {"bpe", "\"normalizer\":null", "\"normalizer\":3", "wrong type"},
        {"bpe", "\"a\":1", "\"a\":1.0", "the id of \"a\""},
        {"bpe", "\"a\":1", "\"a\":-1", "the id of \"a\""},
        {"bpe", "\"a\":1", "\"a\":4294967296", "the id of \"a\""},
        {"bpe", "\"lakato\"", "\"other\"", "first \"lakato\""},
        {"bpe", "[\"t\",\"a\"]", "\"t a\"", "all strings or all pairs"},
        {"bpe", "[\"t\",\"a\"]", "[\"t\",\"a\",\"a\"]", "not a pair"},
        {"bpe", "\"merges\"", "\"other\"", "no merges"},
        {"bpe", "\"dropout\":null", "\"dropout\":1.01", "between 0 and 1"},
        {"bpe", "\"dropout\":null", "\"dropout\":-0.1", "between 0 and 1"},
        {"bpe", "\"lstrip\":false,", "", "\"lstrip\""},
        {"bpe", "prefix\":null", "prefix\":\"###\"", "shorter than"},
        {"unigram", "\"unk_id\":0", "\"unk_id\":80", "past the end"},
        {"unigram", ",0.0]", ",null]", "with a score"},
        {"wordpiece", "\"unk_token\"", "\"other\"", "\"unk_token\" is absent"},
    };
    for (size_t i = 0; i < CKPT_COUNT(cases); i++)
        EXPECT_ERROR(check_edited(cases[i].kind, cases[i].old, cases[i].replacement),
                     CKPT_MALFORMED, JSON, .says = cases[i].says);
    EXPECT_ERROR(check_model(TINY_BPE ",\"merges\":[\"a  b\"]"), CKPT_MALFORMED, JSON,
                 .says = "one space");
}

Test(tokenizer_json, what_loads_but_misleads_is_a_warning)
{
    EXPECT_WARNING(check_edited("bpe", "\"a\":1", "\"a\":2"), CKPT_INCONSISTENT, JSON,
                   .says = "shares the id 2");
    EXPECT_WARNING(check_edited("bpe", "0,\"content\":\"[UNK]", "99,\"content\":\"new"),
                   CKPT_INCONSISTENT, JSON, .says = "gives it 80");
    EXPECT_WARNING(check_model(TINY_BPE ",\"unk_token\":\"c\""), CKPT_INCONSISTENT, JSON,
                   .says = "unk_token");
}

Test(tokenizer_json, a_newer_version_or_model_is_not_judged)
{
    expect_artifact(check_edited("bpe", "1.0", "2.0"), JSON, "tokenizer-json", CKPT_UNCHECKED);
    expect_artifact(check_edited("bpe", "BPE", "Next"), JSON, "tokenizer-json", CKPT_UNCHECKED);
}

Test(tokenizer_json, an_error_reply_is_a_placeholder)
{
    write_text(JSON, "{\"error\":\"Invalid username or password.\"}");
    EXPECT_ERROR(check(JSON), CKPT_PLACEHOLDER, JSON);
}

Test(tokenizer_json, the_files_that_keras_gives_this_name_are_left_alone)
{
    write_text(JSON, "{\"module\": \"m\", \"class_name\": \"Tokenizer\", \"config\": {}}");
    expect_unrecognised(check("."));
    write_text(JSON, "\"{\\\"class_name\\\": \\\"Tokenizer\\\"}\"");
    expect_unrecognised(check("."));
}

Test(tokenizer_json, another_name_is_told_by_content)
{
    copy_sample("tokenizer/good-bpe/" JSON, "m/20B_tokenizer.json");
    expect_artifact(check("m"), "m/20B_tokenizer.json", "tokenizer-json", CKPT_WELLFORMED);
}

Test(tokenizer_json, only_base_tokens_past_the_rows_of_a_text_model_disagree)
{
    copy_tokenizer("bpe");
    expect_sound(check_with_config("{\"model_type\":\"llama\",\"vocab_size\":128}"),
                 CKPT_WELLFORMED);
    expect_sound(check_with_config("{\"model_type\":\"csm\",\"vocab_size\":8}"), CKPT_WELLFORMED);
    EXPECT_WARNING(check_with_config("{\"model_type\":\"llama\",\"vocab_size\":75}"),
                   CKPT_INCONSISTENT, JSON);
    EXPECT_ERROR(
        check_with_config("{\"text_config\":{\"model_type\":\"qwen2\",\"vocab_size\":70}}"),
        CKPT_INCONSISTENT, JSON, .says = "config.json");
    replace_text(JSON, "0,\"content\":\"[UNK]", "80,\"content\":\"new");
    EXPECT_NOTE(check_with_config("{\"model_type\":\"llama\",\"vocab_size\":80}"), CKPT_REMARK,
                JSON, .says = "added tokens");
}

Test(tokenizer_json, survives_the_sweeps)
{
    copy_tokenizer("bpe");
    expect_cuts_found(JSON, JSON);
    expect_damage_survived(JSON, JSON);
    expect_failures_survived(JSON);
}
