/* Text files as editors save them. Each verdict is that of the real loader on the same bytes. */
#include "formats/data/pack.h"

SUITE(saved_text);

enum { CRLF = 1, BOM = 2, BLANK_LINES = 4, ALL = 7 };

#define RECORD "lib/python3.11/site-packages/demo-1.0.dist-info/RECORD"

static void save_as(const char *file, unsigned form)
{
    if (form == CRLF)
        convert_to_crlf(file);
    else if (form == BOM)
        write_file(file, joined(CKPT_UTF8_BOM, read_file(file)));
    else
        append_bytes(file, CKPT_LITERAL("\n\n"));
}

Test(saved_text, passes_where_its_loader_takes_it)
{
    static const struct {
        const char *sample, *file;
        unsigned loads;
    } cases[] = {
        {"hub/good-sharded", "config.json", CRLF | BLANK_LINES},
        {"hub/good-sharded", "model.safetensors.index.json", CRLF | BLANK_LINES},
        {"tensorflow/good-saver", "checkpoint", CRLF | BLANK_LINES},
        {"tensorflow/good-text-export", "saved_model.pbtxt", CRLF | BLANK_LINES},
        {"torch/good-zero2", "latest", CRLF | BLANK_LINES},
        {"torch/good-megatron", "latest_checkpointed_iteration.txt", CRLF | BLANK_LINES},
        {"tokenizer/good-bpe", "merges.txt", CRLF},
        {"tokenizer/good-bpe", "vocab.json", CRLF | BLANK_LINES},
        {"jax/good-orbax-uncompressed", "dense.bias/.zarray", ALL},
        {"jax/good-zarr-index-first", "zarr.json", ALL},
    };
    for (size_t i = 0; i < CKPT_COUNT(cases); i++)
        for (unsigned form = 1; form < ALL; form *= 2) {
            copy_sample(cases[i].sample, "saved");
            save_as(text_of("saved/%s", cases[i].file), form);
            const ckpt_report *report = check("saved");
            cr_expect_eq(ckpt_report_exit_status(report), cases[i].loads & form ? 0 : 1,
                         "%s in form %u: %s", cases[i].file, form, json_of(report));
            remove_path("saved");
        }
}

Test(saved_text, a_keras_archive_may_have_a_bom_in_its_config)
{
    copy_sample("keras/good-folder", "model");
    save_as("model/config.json", BOM);
    pack_folder("model", "m.zip");
    move_path("m.zip", "m.keras");
    expect_sound(check("m.keras"), CKPT_VERIFIED);
}

static void convert_to_cr(const char *file)
{
    ckpt_bytes converted = CKPT_LITERAL("");
    for (ckpt_bytes rest = read_file(file); rest.size;) {
        ckpt_bytes line = ckpt_bytes_trim(ckpt_bytes_split(&rest, '\n'));
        converted = joined(converted, joined(line, CKPT_LITERAL("\r")));
    }
    write_file(file, converted);
}

Test(saved_text, a_lone_cr_ends_a_line_for_loaders_in_python)
{
    copy_sample("python/good-pip", "env");
    convert_to_cr("env/" RECORD);
    cr_assert_eq(ckpt_report_hashes_matched(check("env")), 14);
    expect_sound(check("env"), CKPT_VERIFIED);

    copy_sample("keras/good-tokenizers/wordpiece", "t/wordpiece");
    convert_to_cr("t/wordpiece/assets/tokenizer/vocabulary.txt");
    copy_sample("keras/good-tokenizers/pairs", "t/pairs");
    copy_sample("tokenizer/good-bpe/vocab.json", "t/pairs/assets/tokenizer/vocabulary.json");
    copy_sample("tokenizer/good-bpe/merges.txt", "t/pairs/assets/tokenizer/merges.txt");
    convert_to_cr("t/pairs/assets/tokenizer/merges.txt");
    copy_sample("tokenizer/good-ranks.tiktoken", "t/tokenizer.model");
    convert_to_cr("t/tokenizer.model");
    expect_sound(check("t"), CKPT_WELLFORMED);
}

Test(saved_text, a_lone_cr_ends_no_line_for_the_tokenizers_library)
{
    copy_sample("tokenizer/good-bpe", "bpe");
    convert_to_cr("bpe/merges.txt");
    EXPECT_ERROR(check("bpe"), CKPT_MALFORMED, "bpe/merges.txt",
                 .offset = AT(strlen("#version: 0.2")), .says = "CR alone");
    write_text("bpe/tokenizer_config.json", "{\"tokenizer_class\": \"CTRLTokenizer\"}");
    expect_sound(check("bpe"), CKPT_WELLFORMED);

    write_text("bert/tokenizer_config.json", "{}");
    write_text("bert/vocab.txt", "[UNK]\ra\r");
    EXPECT_ERROR(check("bert"), CKPT_MALFORMED, "bert/vocab.txt", .offset = AT(5));
}

Test(saved_text, a_record_may_have_a_bom_but_pip_fails_on_a_blank_line)
{
    copy_sample("python/good-pip", ".");
    ckpt_bytes rows = read_file(RECORD);
    ckpt_bytes_split(&rows, '\n'); /* a script, which is not looked for */
    write_file(RECORD, joined(CKPT_UTF8_BOM, rows));
    expect_sound(check("."), CKPT_VERIFIED);
    uint64_t end = file_size(RECORD);
    save_as(RECORD, BLANK_LINES);
    EXPECT_WARNING(check("."), CKPT_MALFORMED, RECORD, .offset = AT(end), .says = "blank");
}
