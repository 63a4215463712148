#include "saves/runs.h"
#include "support/spy.h"

SUITE(saves_layouts);

Test(saves_layouts, tensorflow_gives_a_prefix)
{
    copy_sample("tensorflow/good-checkpoint", "run");
    expect_latest("run", 0, "run/ckpt-2\n", NULL);
    flip_bit("run/ckpt-2.data-00000-of-00001", 3);
    expect_latest("run", 0, "run/ckpt-1\n", "passed over run/ckpt-2: checksum");
    remove_path("run/ckpt-2.index");
    expect_latest("run", 0, "run/ckpt-1\n", "passed over run/ckpt-2: ");
}

Test(saves_layouts, a_state_file_that_names_a_lost_save_is_mentioned)
{
    copy_sample("tensorflow/good-checkpoint", "run");
    remove_path("run/ckpt-2.index");
    remove_path("run/ckpt-2.data-00000-of-00001");
    expect_latest("run", 0, "run/ckpt-1\n", "run/checkpoint is damaged: ckpt-2");
}

Test(saves_layouts, sharded_v1_gives_the_pattern)
{
    copy_sample("tensorflow/good-v1-sharded", "sharded");
    expect_latest("sharded", 0, "sharded/model.ckpt-10-????\?-of-00002\n", NULL);
    copy_sample("tensorflow/good-v1", "single");
    expect_latest("single", 0, "single/model.ckpt-10\n", NULL);
}

Test(saves_layouts, trainer_saves_beat_the_final_model)
{
    copy_sample("hub/good-trainer-checkpoint", "out/run/checkpoint-4");
    static const char *const exported[] = {"config.json", "model.safetensors", "training_args.bin"};
    for (size_t i = 0; i < CKPT_COUNT(exported); i++) {
        const char *sample = text_of("hub/good-trainer-checkpoint/%s", exported[i]);
        copy_in_turn(sample, text_of("out/run/%s out/run/final/%s", exported[i], exported[i]));
    }
    expect_latest("--all out/run", 0, "out/run/checkpoint-4\n", NULL);
    expect_latest("--all out", 0, "out/run/checkpoint-4\n", NULL);
    expect_latest("out/run/checkpoint-4", 0, "out/run/checkpoint-4\n", NULL);
    copy_path("out/run/checkpoint-4", "out/run/checkpoint-900");
    remove_path("out/run/checkpoint-900/trainer_state.json");
    expect_latest("out/run", 0, "out/run/checkpoint-4\n", "checkpoint-900: unfinished");
}

Test(saves_layouts, lightning_runs_go_on_in_the_next_version)
{
    copy_in_turn("torch/good-lightning.ckpt", "logs/version_9/checkpoints/epoch=0.ckpt "
                                              "logs/version_10/checkpoints/epoch=1.ckpt "
                                              "logs/version_10/checkpoints/last.ckpt");
    write_text("logs/version_11/hparams.yaml", "{}\n");
    expect_latest("logs", 0, "logs/version_10/checkpoints/last.ckpt\n", NULL);
    cut_file("logs/version_10/checkpoints/last.ckpt", 0);
    cut_file("logs/version_10/checkpoints/epoch=1.ckpt", 0);
    expect_latest("logs", 0, "logs/version_9/checkpoints/epoch=0.ckpt\n",
                  "epoch=1.ckpt: truncated");
}

Test(saves_layouts, different_runs_are_not_mixed)
{
    copy_in_turn(TORCH_FILE, "all/seed_1/ckpt_5.pt all/seed_2/ckpt_7.pt");
    expect_latest("--allow-none all", 2, "", "different runs");
}

Test(saves_layouts, a_run_may_have_a_number_for_a_name)
{
    copy_in_turn(TORCH_FILE, "all/4711/ckpt_5.pt all/4711/ckpt_7.pt");
    expect_latest("all", 0, "all/4711/ckpt_7.pt\n", NULL);
}

Test(saves_layouts, a_folder_of_checkpoints_is_entered)
{
    copy_in_turn(TORCH_FILE, "run/checkpoints/step_5.pt run/best/step_3.pt run/pretrained.pt");
    expect_latest("--all run", 0, "run/checkpoints/step_5.pt\n", NULL);
}

Test(saves_layouts, dcp_needs_its_metadata)
{
    copy_sample("torch/good-dcp", "run/step-9");
    copy_sample("torch/good-dcp", "run/step-10");
    expect_latest("run", 0, "run/step-10\n", NULL);
    remove_path("run/step-10/.metadata");
    expect_latest("run", 0, "run/step-9\n", "step-10: unfinished");
}

Test(saves_layouts, deepspeed_gives_the_tag_whatever_the_pointer_says)
{
    copy_sample("torch/good-zero2", "run");
    expect_latest("run", 0, "run/global_step5\n", NULL);
    copy_path("run/global_step5", "run/global_step10");
    write_text("run/latest", "global_step10");
    remove_path("run/global_step10/mp_rank_00_model_states.pt");
    expect_latest("run", 0, "run/global_step5\n", "global_step10: missing");
}

Test(saves_layouts, megatron_gives_the_iteration)
{
    copy_sample("torch/good-megatron", "run");
    expect_latest("run", 0, "run/iter_0000020\n", NULL);
    make_folder("run/iter_0000030/mp_rank_00_000");
    expect_latest("run", 0, "run/iter_0000020\n", "passed over run/iter_0000030");
}

Test(saves_layouts, orbax_steps_must_be_committed)
{
    copy_sample("jax/good-orbax-run", "run");
    copy_path("run/100", "run/99");
    copy_path("run/100", "run/200.orbax-checkpoint-tmp");
    write_text("run/metadata/_ROOT_METADATA", "{}");
    expect_latest("--all run", 0, "run/100\nrun/99\n", "200.orbax-checkpoint-tmp: unfinished");
}

Test(saves_layouts, a_flax_save_without_a_step_is_placed_by_its_time)
{
    static const char sample[] = "jax/good-flax/flax_model.msgpack";
    copy_in_turn(sample, "run/checkpoint_9 run/checkpoint_tmp");
    expect_latest("run", 0, "run/checkpoint_9\n", "checkpoint_tmp: unfinished");
    EXPECT_ERROR(check("run"), CKPT_UNFINISHED, "run/checkpoint_tmp");
    copy_in_turn(sample, "run/checkpoint_10");
    expect_latest("run", 0, "run/checkpoint_10\n", NULL);
    EXPECT_WARNING(check("run"), CKPT_LEFTOVER, "run/checkpoint_tmp");
}

Test(saves_layouts, keras_names_hold_scores)
{
    copy_in_turn("keras/good-archive/model.keras",
                 "run/model.10-0.12.keras run/model.09-0.98.keras");
    expect_latest("run", 0, "run/model.10-0.12.keras\n", NULL);
    cut_in_half("run/model.10-0.12.keras");
    expect_latest("run", 0, "run/model.09-0.98.keras\n", "truncated");
}

Test(saves_layouts, plain_folders_are_saves_as_a_whole)
{
    copy_in_turn(TORCH_FILE, "run/step_1000/model.pt run/step_1000/optimizer.pt "
                             "run/step_900/model.pt run/step_900/optimizer.pt");
    make_link("step_1000", "run/latest");
    expect_latest("--all run", 0, "run/step_1000\nrun/step_900\n", NULL);
    cut_in_half("run/step_1000/optimizer.pt");
    make_folder("run/step_1100");
    expect_latest("run", 0, "run/step_900\n", "step_1100: unfinished: it holds no weights");
}

Test(saves_layouts, files_of_one_step_stand_or_fall_together)
{
    copy_in_turn(TORCH_FILE, "run/optimizer_step1.pt");
    expect_latest("--allow-none run", 1, "", "it holds no weights");
    copy_in_turn(TORCH_FILE, "run/model_step1.pt run/model_step2.pt run/optimizer_step2.pt");
    expect_latest("--all run", 0, "run/model_step2.pt\nrun/model_step1.pt\n", NULL);
    cut_in_half("run/optimizer_step2.pt");
    expect_latest("run", 0, "run/model_step1.pt\n", "optimizer_step2.pt");
    remove_path("run/optimizer_step2.pt");
    expect_latest("run", 0, "run/model_step1.pt\n", "shrunk");
}

Test(saves_layouts, every_rank_needs_its_file)
{
    copy_in_turn(TORCH_FILE, "run/ckpt_1_rank0.pt run/ckpt_1_rank1.pt run/ckpt_2_rank0.pt");
    expect_latest("--all run", 0, "run/ckpt_1_rank0.pt\n", "shrunk");
}

Test(saves_layouts, a_step_that_is_checked_alone_is_held_against_the_one_before)
{
    copy_sample("jax/good-orbax", "run/1");
    copy_sample("jax/good-orbax", "run/2");
    copy_sample("jax/good-orbax-v1", "run/3");
    const char *const saves[] = {"run/2", "run/3"};
    for (int is_smaller = 0; is_smaller <= 1; is_smaller++) {
        ckpt_report *report;
        ckpt_seal_fate fate;
        cr_assert_eq(ckpt_check_save_as(NULL, saves[is_smaller], saves[is_smaller], &fate, &report),
                     CKPT_OK);
        cr_expect_eq(ckpt_report_fuller_save(report) != NULL, is_smaller, "%s", json_of(report));
        ckpt_report_free(report);
    }
}

static uint64_t calls_to_check(const char *path)
{
    static spy seen;
    ckpt_report *report;
    ckpt_seal_fate fate;
    copy_sample("jax/good-orbax", path);
    spy_on(&seen, test_options());
    cr_assert_eq(ckpt_check_save_as(test_options(), path, path, &fate, &report), CKPT_OK);
    cr_assert_eq(ckpt_report_usability(report), CKPT_USABLE);
    ckpt_report_free(report);
    return seen.calls;
}

Test(saves_layouts, a_bare_number_costs_no_more_than_a_name_with_a_word)
{
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    uint64_t with_word = calls_to_check("a/step_900");
    cr_assert_eq(calls_to_check("b/900"), with_word);
}
