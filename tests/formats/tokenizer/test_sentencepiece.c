#include "support/support.h"

SUITE(tokenizer_sentencepiece);

#define MODEL "spiece.model"

static void copy_model(const char *kind)
{
    copy_sample(text_of("tokenizer/good-%s.model", kind), MODEL);
}

/* The offset of the first field after `count` pieces, all of which are short. */
static uint64_t after_pieces(size_t count)
{
    ckpt_bytes model = read_file(MODEL);
    uint64_t offset = 0;
    for (; count > 0 && model.data[offset] == '\n'; count--)
        offset += 2 + model.data[offset + 1];
    return offset;
}

static uint64_t after_short_field(uint64_t offset)
{
    return offset + 2 + read_file(MODEL).data[offset + 1];
}

Test(tokenizer_sentencepiece, trained_models_are_wellformed)
{
    static const char *const kinds[] = {"unigram", "bpe"};
    for (size_t i = 0; i < CKPT_COUNT(kinds); i++) {
        copy_model(kinds[i]);
        expect_sound(check(MODEL), CKPT_WELLFORMED);
    }
}

Test(tokenizer_sentencepiece, content_counts_before_the_name)
{
    copy_sample("tokenizer/good-bpe.model", "glm/vocab.txt");
    write_text("glm/tokenizer_config.json", "{}");
    expect_artifact(check("glm/vocab.txt"), "glm/vocab.txt", "sentencepiece", CKPT_WELLFORMED);
    copy_sample("tokenizer/good-bpe.model", "m/instruct.model.v3");
    expect_artifact(check("m"), "m/instruct.model.v3", "sentencepiece", CKPT_WELLFORMED);
}

Test(tokenizer_sentencepiece, other_model_files_are_left_alone)
{
    write_text("svm.model", "svm_type c_svc\nkernel_type rbf\n");
    write_text("vectors.model", "1000 100\n");
    write_text("3dmodel.model", "\n<?xml version=\"1.0\"?><model/>");
    write_text("graph.model", "\n\x0a\n\x01x\x12\x05"
                              "Const");
    write_text("empty.model", "");
    expect_unrecognised(check("."));
}

Test(tokenizer_sentencepiece, a_promised_name_must_hold_a_tokenizer)
{
    write_text(MODEL, "");
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, MODEL);
    write_text(MODEL, "something else entirely");
    EXPECT_ERROR(check("."), CKPT_MALFORMED, MODEL, .says = "neither");
    write_lfs_pointer(MODEL);
    EXPECT_ERROR(check("."), CKPT_PLACEHOLDER, MODEL);
    write_text(MODEL, "\n<!DOCTYPE html><html><title>Sign in</title></html>");
    EXPECT_ERROR(check("."), CKPT_PLACEHOLDER, MODEL);
}

Test(tokenizer_sentencepiece, converted_line_ends_are_named)
{
    copy_model("bpe");
    convert_to_crlf(MODEL);
    EXPECT_ERROR(check("."), CKPT_MALFORMED, MODEL, .says = "CR LF");
}

Test(tokenizer_sentencepiece, a_cut_between_fields_is_found)
{
    copy_model("unigram");
    cut_file(MODEL, after_short_field(after_pieces(SIZE_MAX)));
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, MODEL, .says = "without the normaliser");
    cut_file(MODEL, after_pieces(21));
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, MODEL, .offset = AT(file_size(MODEL)),
                 .says = "21 pieces");
}

Test(tokenizer_sentencepiece, lost_self_test_samples_are_a_warning)
{
    copy_model("unigram");
    append_bytes(MODEL, CKPT_LITERAL("\x12\x02\x30\x01")); /* self_test_sample_size */
    EXPECT_WARNING(check("."), CKPT_TRUNCATED, MODEL, .says = "self-test");
    append_bytes(MODEL, CKPT_LITERAL("\x22\x02\n\x00"));
    expect_sound(check("."), CKPT_WELLFORMED);
}

Test(tokenizer_sentencepiece, edited_models_are_sound)
{
    copy_model("unigram");
    append_bytes(MODEL, CKPT_LITERAL("\n\x05\n\x03x\r\xff")); /* no score, and no UTF-8 */
    append_bytes(MODEL, CKPT_LITERAL("\n\x07\n\x05<unk>"));   /* in the other table */
    append_bytes(MODEL, CKPT_LITERAL("\xc2\x0c\x01x"));       /* extension 200 */
    expect_sound(check("."), CKPT_WELLFORMED);
}

Test(tokenizer_sentencepiece, pieces_that_the_loader_refuses_are_malformed)
{
    const struct {
        const char *kind;
        ckpt_bytes addition;
        const char *says;
    } cases[] = {
        {"unigram", CKPT_LITERAL("\n\x02\n\x00"), "is empty"},
        {"unigram", CKPT_LITERAL("\n\x07\n\x03<s>\x18\x03"), "already defined"},
        {"unigram", CKPT_LITERAL("\n\x05\n\x01?\x18\x02"), "2 pieces of the type unknown"},
        {"unigram", CKPT_LITERAL("\n\x0a\n\x06<0x00>\x18\x06"), "byte_fallback is off"},
        {"unigram", CKPT_LITERAL("\x12\x03\x98\x02\x01"), "all 256"},
        {"unigram", CKPT_LITERAL("\x2a\x05\x12\x03xyz"), "trie"},
        {"bpe", CKPT_LITERAL("\n\x0a\n\x06<0xff>\x18\x06"), "not spelled"},
    };
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        copy_model(cases[i].kind);
        append_bytes(MODEL, cases[i].addition);
        EXPECT_ERROR(check("."), CKPT_MALFORMED, MODEL, .says = cases[i].says);
    }
}

Test(tokenizer_sentencepiece, what_only_newer_loaders_refuse_is_a_warning)
{
    copy_model("unigram");
    append_bytes(MODEL, CKPT_LITERAL("\n\x04\n\x02x\x00"));
    EXPECT_WARNING(check("."), CKPT_MALFORMED, MODEL, .says = "NUL");
    copy_model("unigram");
    append_bytes(MODEL, CKPT_LITERAL("\n\x08\n\x01x\x15\x00\x00\xc0\x7f"));
    EXPECT_WARNING(check("."), CKPT_MALFORMED, MODEL, .says = "not finite");
}

Test(tokenizer_sentencepiece, a_model_appended_to_itself_is_malformed)
{
    copy_model("bpe");
    uint64_t size = file_size(MODEL);
    append_bytes(MODEL, read_file(MODEL));
    EXPECT_ERROR(check("."), CKPT_MALFORMED, MODEL, .offset = AT(size), .says = "<unk>");
}

Test(tokenizer_sentencepiece, damage_within_the_normalisation_rules_is_found)
{
    copy_model("unigram");
    uint64_t trie = offset_of(MODEL, CKPT_LITERAL("\x00\x04\x00\x00")) + 4;
    overwrite(MODEL, trie + 400, CKPT_LITERAL("\x01\x00\x00\x80"));
    EXPECT_ERROR(check("."), CKPT_MALFORMED, MODEL, .offset = AT(trie + 400));
    overwrite(MODEL, trie + 200, CKPT_LITERAL("\x01\x00\x00\x40"));
    EXPECT_ERROR(check("."), CKPT_MALFORMED, MODEL, .offset = AT(trie + 200));
    overwrite(MODEL, trie + 100, CKPT_LITERAL("\x01\x01\x00\x00")); /* its own leaf */
    EXPECT_ERROR(check("."), CKPT_MALFORMED, MODEL, .offset = AT(trie + 100));
    zero_range(MODEL, trie + 512, 64);
    EXPECT_ERROR(check("."), CKPT_MALFORMED, MODEL, .says = "run of zeros");
}

Test(tokenizer_sentencepiece, is_held_against_the_config_unless_superseded)
{
    copy_model("unigram");
    write_text("config.json", "{\"model_type\": \"t5\", \"vocab_size\": 30}");
    EXPECT_ERROR(check(MODEL), CKPT_INCONSISTENT, MODEL, .says = "config.json");
    copy_sample("tokenizer/good-unigram", ".");
    expect_sound(check(MODEL), CKPT_WELLFORMED);
}

Test(tokenizer_sentencepiece, survives_the_sweeps)
{
    copy_model("unigram");
    expect_cuts_found(MODEL, MODEL);
    expect_damage_survived(MODEL, MODEL);
    expect_failures_survived(MODEL);
}
