#include "support/support.h"

SUITE(torch_ranks);

#define ZERO_SAVE "run/global_step5"
#define ZERO_FILE(rank, kind) ZERO_SAVE "/zero_pp_rank_" #rank "_mp_rank_00_" #kind "_states.pt"
#define ITERATION "run/iter_0000020"
#define TRACKER "run/latest_checkpointed_iteration.txt"

/* A legacy torch file without tensors, whose object is given in the opcodes of protocol 0. */
static void write_object(const char *path, const char *opcodes)
{
    write_text(path, text_of("L119547037146038801333356L\n.I1001\n.(d.%s.(l.", opcodes));
}

Test(torch_ranks, a_raw_zero_save_verifies_and_says_how_to_consolidate)
{
    copy_sample("torch/good-zero3", "run");
    const ckpt_report *report = check(ZERO_SAVE);
    expect_artifact(report, ZERO_SAVE, "deepspeed", CKPT_VERIFIED);
    expect_sound(report, CKPT_VERIFIED);
    const char *output, *errors;
    cr_expect_eq(run_command("run", &output, &errors), 0);
    cr_expect(strstr(output, "zero_to_fp32 run consolidated --tag global_step5"), "%s", output);
}

Test(torch_ranks, the_last_zero_rank_is_known_from_the_world_size)
{
    copy_sample("torch/good-zero3", "run");
    remove_path(ZERO_FILE(1, optim));
    remove_path(ZERO_FILE(1, model));
    const ckpt_report *report = check("run");
    EXPECT_ERROR(report, CKPT_MISSING, ZERO_FILE(1, optim));
    EXPECT_ERROR(report, CKPT_MISSING, ZERO_FILE(1, model));
}

Test(torch_ranks, optimizer_files_need_their_model_file)
{
    copy_sample("torch/good-zero2", "run");
    remove_path(ZERO_SAVE "/mp_rank_00_model_states.pt");
    EXPECT_ERROR(check("run"), CKPT_MISSING, ZERO_SAVE "/mp_rank_00_model_states.pt");
}

Test(torch_ranks, a_save_that_records_a_zero_stage_needs_its_optimizer_files)
{
    copy_sample("torch/good-zero2", "run");
    remove_path(ZERO_FILE(0, optim));
    remove_path(ZERO_FILE(1, optim));
    EXPECT_ERROR(check("run"), CKPT_MISSING, ZERO_FILE(0, optim), .says = "cannot resume");
    remove_path("run");
    copy_sample("torch/good-zero3", "run");
    remove_path(ZERO_FILE(0, optim));
    remove_path(ZERO_FILE(1, optim));
    EXPECT_ERROR(check("run"), CKPT_MISSING, ZERO_FILE(0, optim));
}

Test(torch_ranks, a_universal_checkpoint_needs_no_optimizer_files)
{
    copy_sample("torch/good-zero3", "run");
    remove_path(ZERO_FILE(0, optim));
    remove_path(ZERO_FILE(1, optim));
    copy_sample("torch/good-state.pt", ZERO_SAVE "/zero/weight/fp32.pt");
    expect_sound(check(ZERO_SAVE), CKPT_VERIFIED);
}

Test(torch_ranks, a_node_with_its_own_disk_needs_no_other_ranks)
{
    static const char model[] = "(Vmp_world_size\nI2\nVds_config\n(Vcheckpoint\n"
                                "(Vuse_node_local_storage\nI%d\nddd";
    write_object(ZERO_SAVE "/mp_rank_00_model_states.pt", text_of(model, 0));
    EXPECT_ERROR(check("run"), CKPT_MISSING, ZERO_SAVE "/mp_rank_01_model_states.pt");
    write_object(ZERO_SAVE "/mp_rank_00_model_states.pt", text_of(model, 1));
    EXPECT_NOTE(check("run"), CKPT_REMARK, ZERO_SAVE, .says = "own disk");
}

Test(torch_ranks, a_cut_rank_file_damages_the_save)
{
    copy_sample("torch/good-zero2", "run");
    cut_file(ZERO_FILE(0, optim), 100);
    const ckpt_report *report = check("run");
    expect_artifact(report, ZERO_SAVE, "deepspeed", CKPT_DAMAGED);
    EXPECT_ERROR(report, CKPT_TRUNCATED, ZERO_FILE(0, optim));
}

Test(torch_ranks, latest_must_name_a_save)
{
    copy_sample("torch/good-zero2", "run");
    write_text("run/latest", "");
    EXPECT_ERROR(check("run"), CKPT_TRUNCATED, "run/latest");
    write_text("run/latest", "global_step6\n");
    EXPECT_ERROR(check("run"), CKPT_MISSING, "run/global_step6");
    copy_sample("torch/good-state.pt", "run/pytorch_model.bin");
    EXPECT_WARNING(check("run"), CKPT_MISSING, "run/global_step6");
}

Test(torch_ranks, latest_is_not_followed_out_of_its_folder)
{
    copy_sample("torch/good-zero2", "run");
    write_text("run/latest", "../elsewhere/global_step6");
    EXPECT_NOTE(check("run"), CKPT_REMARK, "run/latest", .says = "outside");
}

Test(torch_ranks, another_file_named_latest_is_left_alone)
{
    write_text("releases/latest", "1.2.3\n");
    expect_unrecognised(check("releases"));
}

Test(torch_ranks, megatron_ranks_are_known_from_the_arguments)
{
    copy_sample("torch/good-megatron", "run");
    expect_artifact(check("run"), ITERATION, "megatron", CKPT_VERIFIED);
    remove_path(ITERATION "/mp_rank_01_000");
    remove_path(ITERATION "/mp_rank_01_001");
    EXPECT_ERROR(check("run"), CKPT_MISSING, ITERATION "/mp_rank_01_001/model_optim_rng.pt");
}

Test(torch_ranks, megatron_experts_have_ranks_too)
{
    static const char object[] =
        "(Vargs\n(Vtensor_model_parallel_size\nI1\nVexpert_model_parallel_size\nI2\ndd";
    static const char last[] = ITERATION "/mp_rank_00_001/model_optim_rng.pt";
    write_object(ITERATION "/mp_rank_00_000/model_optim_rng.pt", object);
    EXPECT_ERROR(check("run"), CKPT_MISSING, last);
    write_object(last, object);
    expect_sound(check("run"), CKPT_WELLFORMED);
}

Test(torch_ranks, a_distributed_optimizer_needs_every_rank)
{
    copy_sample("torch/good-megatron", "run");
    copy_sample("torch/good-state.pt", ITERATION "/mp_rank_00_000/distrib_optim.pt");
    EXPECT_ERROR(check("run"), CKPT_MISSING, ITERATION "/mp_rank_00_001/distrib_optim.pt");
}

Test(torch_ranks, the_tracker_must_name_an_iteration)
{
    copy_sample("torch/good-megatron", "run");
    write_text(TRACKER, "30\n");
    EXPECT_ERROR(check("run"), CKPT_MISSING, "run/iter_0000030");
    write_text(TRACKER, "twenty");
    EXPECT_ERROR(check("run"), CKPT_MALFORMED, TRACKER);
    write_text(TRACKER, "release");
    move_path(ITERATION, "run/release");
    expect_artifact(check("run"), TRACKER, "megatron-latest", CKPT_WELLFORMED);
}

Test(torch_ranks, a_distributed_megatron_save_needs_its_marker_and_common_state)
{
    copy_sample("torch/good-megatron-dist", ITERATION);
    expect_artifact(check("run"), ITERATION, "megatron", CKPT_VERIFIED);
    move_path(ITERATION "/common.pt", "common.pt");
    EXPECT_ERROR(check("run"), CKPT_MISSING, ITERATION "/common.pt");
    move_path("common.pt", ITERATION "/common.pt");
    remove_path(ITERATION "/metadata.json");
    EXPECT_ERROR(check("run"), CKPT_UNFINISHED, ITERATION "/metadata.json");
}

Test(torch_ranks, survives_sweeps)
{
    copy_sample("torch/good-zero2", "run");
    expect_damage_survived("run", ZERO_FILE(0, optim));
    expect_failures_survived("run");
    remove_path("run");
    copy_sample("torch/good-megatron", "run");
    expect_damage_survived("run", ITERATION "/mp_rank_00_000/model_optim_rng.pt");
    expect_failures_survived("run");
}
