#include "saves/names.h"
#include "saves/runs.h"

SUITE(saves_order);

Test(saves_order, names_give_their_steps)
{
    static const struct {
        const char *name;
        uint64_t step;
    } cases[] = {
        {"model.ckpt-10", 10},
        {"epoch=3-step=400-v1.ckpt", 400},
        {"weights.07-0.25.h5", 7},
        {"model_5_acc93.pt", 5},
        {"ckpt_100_rank_1.pt", 100},
        {"ema_0.9999_010000.pt", 10000},
        {"model_9-00001-of-00002.safetensors", 9},
        {"llama-7b-15k-steps", 15000},
        {"resnet50_12.pth", 12},
        {"model_fp16_v2.h5", CKPT_UNKNOWN},
        {"model_0.93.pt", CKPT_UNKNOWN},
        {"ckpt_2024-01-05_12-30.pt", CKPT_UNKNOWN},
        {"step_99999999999999999999999", CKPT_UNKNOWN},
    };
    for (size_t i = 0; i < CKPT_COUNT(cases); i++)
        cr_expect_eq(ckpt_step_in_name(cases[i].name).number, cases[i].step, "%s", cases[i].name);
}

Test(saves_order, steps_beat_times)
{
    copy_in_turn(TORCH_FILE, "run/ckpt_10.pt run/ckpt_9.pt run/ckpt_2.pt");
    expect_latest("run/", 0, "run/ckpt_10.pt\n", NULL);
    expect_latest("--all run", 0, "run/ckpt_10.pt\nrun/ckpt_9.pt\nrun/ckpt_2.pt\n", NULL);
}

Test(saves_order, times_decide_without_steps)
{
    copy_in_turn(TORCH_FILE, "run/z.pt run/resnet50.pt run/a.pt");
    expect_latest("--all run", 0, "run/a.pt\nrun/resnet50.pt\nrun/z.pt\n", NULL);
}

Test(saves_order, steps_may_have_fractions)
{
    copy_in_turn("jax/good-flax/flax_model.msgpack", "run/ema_1 run/ema_0.5 run/ema_0.25");
    expect_latest("--all run", 0, "run/ema_1\nrun/ema_0.5\nrun/ema_0.25\n", NULL);
}

Test(saves_order, steps_may_start_anew_in_each_epoch)
{
    copy_in_turn(TORCH_FILE, "run/epoch_2_step_100.pt run/epoch_1_step_900.pt");
    expect_latest("run", 0, "run/epoch_2_step_100.pt\n", NULL);
}

Test(saves_order, epochs_among_steps_go_by_time)
{
    copy_in_turn(TORCH_FILE, "run/step_500.pt run/epoch_1.pt run/step_1000.pt run/epoch_2.pt");
    expect_latest("--all run", 0,
                  "run/epoch_2.pt\nrun/step_1000.pt\nrun/epoch_1.pt\nrun/step_500.pt\n", NULL);
}

Test(saves_order, a_number_that_ends_a_word_counts_if_it_changes)
{
    copy_in_turn(TORCH_FILE, "run/net10.pt run/net9.pt");
    expect_latest("run", 0, "run/net10.pt\n", NULL);
}

Test(saves_order, a_rolling_save_goes_by_time_among_milestones)
{
    copy_in_turn(TORCH_FILE, "run/checkpoint0099.pth run/checkpoint.pth");
    expect_latest("run", 0, "run/checkpoint.pth\n", NULL);
    copy_in_turn(TORCH_FILE, "run/checkpoint0199.pth");
    expect_latest("run", 0, "run/checkpoint0199.pth\n", NULL);
}

Test(saves_order, other_weights_are_neither_resumed_from_nor_offered_for_pruning)
{
    copy_in_turn(TORCH_FILE, "run/ckpt_10.pt run/best.pt run/resnet152.pt run/samples_20.pt");
    copy_sample(TORCH_FILE, "run/eval/step_30/outputs.pt");
    expect_latest("--all run", 0, "run/ckpt_10.pt\n", NULL);
}

Test(saves_order, a_name_that_looks_like_an_option_gets_a_folder)
{
    copy_sample(TORCH_FILE, "./-rf_1.pt");
    expect_latest(".", 0, "./-rf_1.pt\n", NULL);
}
