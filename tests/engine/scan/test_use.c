#include <math.h>

#include "support/tensors.h"

SUITE(tensor_use);

enum { ROWS = 32, COLUMNS = 64, COUNT = ROWS * COLUMNS };

static float *with_nan(void)
{
    float *values = dense_values(COUNT);
    values[7] = NAN;
    return values;
}

static const ckpt_report *check_tensors(const char *path, const named_tensor *tensors)
{
    write_tensors(path, tensors);
    return check(path);
}

Test(tensor_use, nan_is_a_note_in_data_and_a_warning_in_a_model_or_a_save)
{
    static const char *const data[] = {"sensor.npy", "a/model_outputs.npy", "step_5/samples.npy",
                                       "checkpoints/data/x.npy"};
    static const char *const weights[] = {"params.npy", "ckpt_9.npy", "step_5/x.npy",
                                          "optimizer.npy", "checkpoints/900/x.npy"};
    write_matrix(&containers[NPY], with_nan(), ROWS, COLUMNS);
    for (size_t i = 0; i < CKPT_COUNT(data); i++) {
        write_file(data[i], read_file(containers[NPY].file));
        const ckpt_report *report = check(data[i]);
        EXPECT_NOTE(report, CKPT_NAN, data[i]);
        cr_assert_eq(ckpt_report_usability(report), CKPT_USABLE);
    }
    for (size_t i = 0; i < CKPT_COUNT(weights); i++) {
        write_file(weights[i], read_file(containers[NPY].file));
        EXPECT_WARNING(check(weights[i]), CKPT_NAN, weights[i]);
    }
}

Test(tensor_use, nan_is_a_note_in_a_metric_or_a_mask)
{
    const named_tensor harmless[] = {{"val_acc", (float[]){NAN}, 1, 1},
                                     {"loss_history", with_nan(), 1, COUNT},
                                     {"attention_mask", with_nan(), ROWS, COLUMNS}};
    const named_tensor harmful[] = {{"head.bias", (float[]){NAN}, 1, 1},
                                    {"mask_head.weight", with_nan(), ROWS, COLUMNS},
                                    {"mask_token", with_nan(), 1, COUNT},
                                    {"state.0.exp_avg", with_nan(), ROWS, COLUMNS}};
    for (size_t i = 0; i < CKPT_COUNT(harmless); i++) {
        EXPECT_NOTE(check_tensors("a.safetensors", TENSORS(harmless[i])), CKPT_NAN, "a.safetensors",
                    .item = harmless[i].name);
    }
    for (size_t i = 0; i < CKPT_COUNT(harmful); i++) {
        EXPECT_WARNING(check_tensors("a.safetensors", TENSORS(harmful[i])), CKPT_NAN,
                       "a.safetensors", .item = harmful[i].name);
    }
}

/* A model with one node, whose one attribute is a tensor of five floats. */
static const ckpt_report *check_onnx_attribute(const char *name)
{
    char size = (char)strlen(name);
    const float values[] = {1, NAN, 2, 3, NAN};
    write_text("a.onnx",
               text_of("\x08\x02\x3a%c\x0a%c\x2a%c\x0a%c%s\x2a\x1a\x08\x05\x10\x01\x4a\x14",
                       size + 34, size + 32, size + 30, size, name));
    append_bytes("a.onnx", (ckpt_bytes){(const uint8_t *)values, sizeof values});
    return check("a.onnx");
}

Test(tensor_use, nan_that_ends_the_sets_of_a_tree_ensemble_is_a_note)
{
    EXPECT_NOTE(check_onnx_attribute("membership_values"), CKPT_NAN, "a.onnx");
    EXPECT_WARNING(check_onnx_attribute("leaf_weights"), CKPT_NAN, "a.onnx");
}

Test(tensor_use, a_model_of_zeros_is_a_warning_but_fresh_state_is_not)
{
    static const float zeros[COUNT];
    const named_tensor blank = {"a.weight", zeros, ROWS, COLUMNS};
    const named_tensor dense = {"b.weight", dense_values(COUNT), ROWS, COLUMNS};
    const named_tensor state = {"optimizer.a.exp_avg", dense.values, ROWS, COLUMNS};
    EXPECT_WARNING(check_tensors("a.safetensors", TENSORS(blank, state)), CKPT_ZEROS, NULL,
                   .says = "all zero");
    expect_sound(check_tensors("a.safetensors", TENSORS(blank, dense)), CKPT_WELLFORMED);
    expect_sound(check_tensors("optimizer.safetensors", TENSORS(blank)), CKPT_WELLFORMED);
    expect_sound(check_tensors("a.safetensors", TENSORS({"grads.a.weight", zeros, ROWS, COLUMNS})),
                 CKPT_WELLFORMED);
}

Test(tensor_use, an_adapter_whose_every_b_is_zero_is_blank_and_usable)
{
    static const float zeros[COUNT];
    const named_tensor a = {"q.lora_A.weight", dense_values(COUNT), ROWS, COLUMNS};
    const named_tensor b = {"q.lora_B.weight", zeros, COLUMNS, ROWS};
    const named_tensor trained = {"v.lora_B.weight", a.values, COLUMNS, ROWS};
    const ckpt_report *report = check_tensors("a.safetensors", TENSORS(a, b));
    EXPECT_WARNING(report, CKPT_BLANK, NULL, .item = b.name);
    cr_assert_eq(ckpt_report_usability(report), CKPT_USABLE);
    expect_sound(check_tensors("a.safetensors", TENSORS(a, b, trained)), CKPT_WELLFORMED);
}

Test(tensor_use, a_diverged_model_takes_one_line_and_rules_still_name_tensors)
{
    named_tensor tensors[21] = {0};
    for (size_t i = 0; i < 20; i++)
        tensors[i] = (named_tensor){text_of("layer%zu.weight", i), with_nan(), ROWS, COLUMNS};
    const ckpt_report *report = check_tensors("a.safetensors", tensors);
    EXPECT_WARNING(report, CKPT_NAN, "a.safetensors", .says = "20 tensors hold NaN");
    cr_assert_null(ckpt_artifact_finding(ckpt_report_artifact(report, 0), 1));
    ckpt_options_add_rule(test_options(), CKPT_RULE_ALLOW, "nan:layer[0-9].*");
    EXPECT_WARNING(check("a.safetensors"), CKPT_NAN, "a.safetensors", .says = "10 tensors");
    ckpt_options_add_rule(test_options(), CKPT_RULE_ALLOW, "nan:layer1[0-8].*");
    EXPECT_WARNING(check("a.safetensors"), CKPT_NAN, "a.safetensors", .item = "layer19.weight");
    const char *output;
    run_shell("ckptcheck --part 0/1 a.safetensors >parts; ckptcheck merge parts; "
              "ckptcheck merge --allow 'nan:layer?.*' parts",
              &output, NULL);
    cr_assert(strstr(output, "20 tensors hold") && strstr(output, "10 tensors hold"), "%s", output);
}
