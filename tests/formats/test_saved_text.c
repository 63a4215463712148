/* Text files as editors save them. Each verdict is what the real loader does with the same bytes.
 */
#include "formats/data/pack.h"

SUITE(saved_text);

enum { CRLF = 1, BOM = 2, BLANK_LINES = 4, ALL = 7 };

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
