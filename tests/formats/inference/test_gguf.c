#include "support/support.h"

SUITE(inference_gguf);

#define MODEL "m.gguf"
#define SPLIT(number) "m-0000" #number "-of-00003.gguf"

/* In good-model.gguf. The fields of "quant" count from the end of its name. */
enum { DATA_START = 384, QUANT_START = DATA_START + 64, QUANT_BLOCK_SIZE = 34 };
enum { QUANT_ROW = 4, QUANT_TYPE = 20, QUANT_OFFSET = 24 };

static void copy_model(const char *kind)
{
    copy_sample(text_of("inference/good-%s.gguf", kind), MODEL);
}

static void set_byte_after(const char *file, const char *name, uint64_t distance, uint8_t byte)
{
    uint64_t offset = offset_of(file, ckpt_bytes_of(name)) + strlen(name) + distance;
    overwrite(file, offset, (ckpt_bytes){&byte, 1});
}

static const ckpt_report *check_edited(const char *name, uint64_t distance, uint8_t byte)
{
    copy_model("model");
    set_byte_after(MODEL, name, distance, byte);
    return check(".");
}

Test(inference_gguf, written_files_are_wellformed)
{
    static const char *const kinds[] = {"model", "big-endian", "vocabulary", "types"};
    for (size_t i = 0; i < CKPT_COUNT(kinds); i++) {
        copy_model(kinds[i]);
        expect_sound(check("."), CKPT_WELLFORMED);
    }
    expect_sound(check_edited("GGUF", 0, 2), CKPT_WELLFORMED);
}

Test(inference_gguf, needs_no_extension)
{
    copy_sample("inference/good-model.gguf", "m/blob");
    write_text("m/README", "GGUF is a file format.\n");
    expect_artifact(check("m"), "m/blob", "gguf", CKPT_WELLFORMED);
    expect_sound(check("m"), CKPT_WELLFORMED);
}

Test(inference_gguf, the_last_padding_is_optional_and_more_is_damage)
{
    copy_model("types");
    uint64_t size = file_size(MODEL);
    append_bytes(MODEL, CKPT_LITERAL("\0"));
    EXPECT_ERROR(check("."), CKPT_MALFORMED, MODEL, .offset = AT(size));
    cut_file(MODEL, size - 14);
    expect_sound(check("."), CKPT_WELLFORMED);
    cut_file(MODEL, size - 15);
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, MODEL, .item = "Q1_0");
}

Test(inference_gguf, what_llama_cpp_refuses_is_malformed)
{
    static const struct {
        const char *name;
        uint64_t distance;
        uint8_t byte;
        const char *says;
    } cases[] = {{"GGUF", 0, 0, "version"},
                 {"general.architecture", 0, 13, "type of a value"},
                 {"general.alignment", 0, 5, "not a u32"},
                 {"general.alignment", 4, 24, "power of two"},
                 {"llama", 0, 0, "key is empty"},
                 {"quant", 0, 200, "rank"},
                 {"quant", QUANT_ROW, 16, "whole blocks"},
                 {"quant", QUANT_ROW + 7, 0x80, "dimension"},
                 {"quant", QUANT_OFFSET, 32, "overlaps"},
                 {"quant", QUANT_OFFSET, 96, "64 was expected"}};
    for (size_t i = 0; i < CKPT_COUNT(cases); i++)
        EXPECT_ERROR(check_edited(cases[i].name, cases[i].distance, cases[i].byte), CKPT_MALFORMED,
                     MODEL, .says = cases[i].says);
}

Test(inference_gguf, names_must_be_unique)
{
    copy_model("model");
    replace_text(MODEL, "final", "embed");
    EXPECT_ERROR(check("."), CKPT_MALFORMED, MODEL, .item = "embed", .says = "twice");
    replace_text(MODEL, "ggml.scores", "ggml.tokens");
    EXPECT_ERROR(check("."), CKPT_MALFORMED, MODEL, .item = "tokenizer.ggml.tokens");
}

Test(inference_gguf, what_is_older_or_newer_is_no_damage)
{
    expect_artifact(check_edited("GGUF", 0, 1), MODEL, "gguf", CKPT_UNCHECKED);
    const ckpt_report *newer = check_edited("quant", QUANT_TYPE, 200);
    EXPECT_WARNING(newer, CKPT_UNSUPPORTED, MODEL, .item = "quant");
    cr_assert_eq(ckpt_report_exit_status(newer), 2);
    write_text(MODEL, "tjgg and the rest of an old model");
    expect_artifact(check(MODEL), MODEL, "gguf", CKPT_UNCHECKED);
}

Test(inference_gguf, an_array_of_arrays_only_warns)
{
    /* No tensors and one key, whose value is an array of one empty array of bytes. */
    write_file(MODEL, CKPT_LITERAL("GGUF\3\0\0\0\0\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0"
                                   "\1\0\0\0\0\0\0\0k\x09\0\0\0\x09\0\0\0\1\0\0\0\0\0\0\0"
                                   "\0\0\0\0\0\0\0\0\0\0\0\0"));
    EXPECT_WARNING(check(MODEL), CKPT_MALFORMED, MODEL, .item = "k", .says = "array of arrays");
}

Test(inference_gguf, a_long_run_of_absent_splits_is_one_finding)
{
    copy_sample("inference/good-splits/" SPLIT(1), "m-00001-of-00099.gguf");
    EXPECT_ERROR(check("."), CKPT_MISSING, "m-00002-of-00099.gguf", .says = "next 97 splits");
}

Test(inference_gguf, q2_0_has_18_bytes_for_64_weights)
{
    /* One tensor and no keys; its name, its one dimension of 128, the type 42 and the offset 0. */
    write_file(MODEL, CKPT_LITERAL("GGUF\3\0\0\0\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
                                   "\1\0\0\0\0\0\0\0w\1\0\0\0\x80\0\0\0\0\0\0\0\x2a\0\0\0"
                                   "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
                                   "\0\x3cUUUUUUUUUUUUUUUU\0\x3cUUUUUUUUUUUUUUUU"));
    expect_sound(check(MODEL), CKPT_WELLFORMED);
    cut_file(MODEL, file_size(MODEL) - 1);
    EXPECT_ERROR(check(MODEL), CKPT_TRUNCATED, MODEL, .item = "w");
}

Test(inference_gguf, f8_e4m3_has_a_byte_for_each_weight_and_can_be_nan)
{
    copy_model("model");
    set_byte_after(MODEL, "quant", QUANT_ROW, QUANT_BLOCK_SIZE);
    set_byte_after(MODEL, "quant", QUANT_TYPE, 43);
    for (uint64_t i = 0; i < 2 * QUANT_BLOCK_SIZE; i++)
        overwrite(MODEL, QUANT_START + i, CKPT_LITERAL("\x38"));
    expect_sound(check(MODEL), CKPT_WELLFORMED);
    overwrite(MODEL, QUANT_START + 5, CKPT_LITERAL("\x7f"));
    EXPECT_WARNING(check(MODEL), CKPT_NAN, MODEL, "quant");
}

Test(inference_gguf, only_the_scales_of_quantised_blocks_can_be_nan)
{
    copy_model("model");
    overwrite(MODEL, QUANT_START + 2, CKPT_LITERAL("\xff\x7f"));
    expect_sound(check("."), CKPT_WELLFORMED);
    overwrite(MODEL, QUANT_START + QUANT_BLOCK_SIZE, CKPT_LITERAL("\xff\x7f"));
    EXPECT_WARNING(check("."), CKPT_NAN, MODEL, .item = "quant");
}

Test(inference_gguf, any_split_stands_for_all)
{
    copy_sample("inference/good-splits", ".");
    expect_artifact(check(SPLIT(3)), SPLIT(1), "gguf", CKPT_WELLFORMED);
    remove_path(SPLIT(1));
    EXPECT_ERROR(check(SPLIT(3)), CKPT_MISSING, SPLIT(1));
    remove_path(SPLIT(3));
    EXPECT_ERROR(check("."), CKPT_MISSING, SPLIT(3));
}

Test(inference_gguf, splits_must_belong_together)
{
    copy_sample("inference/good-splits", ".");
    replace_text(SPLIT(3), "final", "embed");
    EXPECT_ERROR(check("."), CKPT_INCONSISTENT, SPLIT(3), .item = "embed");
    copy_path(SPLIT(2), SPLIT(3));
    EXPECT_ERROR(check("."), CKPT_INCONSISTENT, SPLIT(3), .says = "split 2 of 3");
    copy_sample("inference/good-splits", ".");
    set_byte_after(SPLIT(1), "split.tensors.count", 4, 9);
    EXPECT_ERROR(check("."), CKPT_INCONSISTENT, SPLIT(1), .says = "hold 3 tensors");
}

Test(inference_gguf, keys_decide_whether_a_file_is_a_split)
{
    copy_sample("inference/good-model.gguf", SPLIT(1));
    expect_sound(check("."), CKPT_WELLFORMED);
    copy_sample("inference/good-splits/" SPLIT(2), MODEL);
    EXPECT_WARNING(check(MODEL), CKPT_MISSING, MODEL, .says = "split 2 of 3");
}

Test(inference_gguf, survives_the_sweeps)
{
    copy_model("model");
    expect_cuts_found(MODEL, MODEL);
    expect_damage_survived(MODEL, MODEL);
    copy_model("vocabulary");
    expect_cuts_found(MODEL, MODEL);
    copy_sample("inference/good-splits", "splits");
    expect_damage_survived("splits", "splits/" SPLIT(2));
    expect_failures_survived("splits");
}
