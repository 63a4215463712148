#include "support/tensors.h"

SUITE(saves_blanked);

enum { ROWS = 300, COLUMNS = 300, COUNT = ROWS * COLUMNS };

static const float zeros[COUNT];

static void save(int step, const char *name, const float *values)
{
    write_tensors(text_of("run/step_%d.safetensors", step),
                  TENSORS({"a.weight", dense_values(COUNT), ROWS, COLUMNS - 1},
                          {name, values, ROWS, COLUMNS},
                          {"c.weight", dense_values(COUNT), ROWS, COLUMNS}));
}

static void expect_newest(const char *options, int step, const char *says)
{
    const char *output, *errors;
    cr_assert_eq(run_command(text_of("latest %s run", options), &output, &errors), 0);
    cr_assert_str_eq(output, text_of("run/step_%d.safetensors\n", step));
    cr_assert(strstr(errors, says), "%s", errors);
}

Test(saves_blanked, a_matrix_that_was_dense_one_save_ago_must_not_be_blank)
{
    save(1, "b.weight", dense_values(COUNT));
    save(2, "b.weight", zeros);
    expect_newest("", 1, "b.weight");
    expect_newest("--allow 'zeros:b.*'", 2, "");
    cr_assert_eq(run_command("gate run/step_2.safetensors -- true", NULL, NULL), 1);
    EXPECT_WARNING(check("run/step_2.safetensors"), CKPT_ZEROS, NULL, .item = "b.weight");
    cr_assert_eq(
        run_shell(
            "for i in 0 1 2; do ckptcheck --part $i/3 run; done >parts; ckptcheck merge parts",
            NULL, NULL),
        1);
}

Test(saves_blanked, what_was_always_zero_or_is_reset_on_purpose_may_be)
{
    static const char *const names[] = {"q.lora_B.weight", "grad_accum.b.weight", "kv_cache"};
    save(1, "b.weight", zeros);
    save(2, "b.weight", zeros);
    expect_newest("", 2, "");
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        save(1, names[i], dense_values(COUNT));
        save(2, names[i], zeros);
        expect_newest("", 2, "");
    }
}
