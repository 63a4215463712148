#include "support/support.h"

SUITE(torch_dcp);

#define METADATA "step-7/.metadata"
#define RANK_0 "step-7/__0_0.distcp"
#define RANK_1 "step-7/__1_0.distcp"

Test(torch_dcp, uneven_chunks_idle_threads_and_per_rank_metadata_verify)
{
    copy_sample("torch/good-dcp", "a");
    copy_sample("torch/good-dcp-threads", "b");
    copy_sample("torch/good-dcp-per-rank", "c");
    const ckpt_report *report = check(".");
    expect_artifact(report, "a", "torch-dcp", CKPT_VERIFIED);
    expect_sound(report, CKPT_VERIFIED);
}

Test(torch_dcp, transformed_and_safetensors_saves_are_checked_for_length)
{
    const char *const samples[] = {"good-dcp-zstd", "good-dcp-safetensors"};
    for (size_t i = 0; i < CKPT_COUNT(samples); i++) {
        copy_sample(text_of("torch/%s", samples[i]), "step-7");
        expect_sound(check("step-7"), CKPT_WELLFORMED);
        cut_file(RANK_0, file_size(RANK_0) - 1);
        EXPECT_ERROR(check("step-7"), CKPT_TRUNCATED, RANK_0);
    }
}

Test(torch_dcp, a_flipped_bit_in_any_range_names_its_tensor)
{
    copy_sample("torch/good-dcp", "step-7");
    flip_bit(RANK_0, offset_of(RANK_0, CKPT_LITERAL("AAAA")));
    flip_bit(RANK_0, offset_of(RANK_0, CKPT_LITERAL("CCCC")));
    const ckpt_report *report = check("step-7");
    EXPECT_ERROR(report, CKPT_CHECKSUM, RANK_0, .item = "weight");
    EXPECT_ERROR(report, CKPT_CHECKSUM, RANK_0, .item = "gate");
}

Test(torch_dcp, a_zeroed_value_is_damage)
{
    copy_sample("torch/good-dcp", "step-7");
    zero_range(RANK_1, 0, file_size(RANK_1));
    EXPECT_ERROR(check("step-7"), CKPT_MALFORMED, RANK_1, .item = "step");
}

Test(torch_dcp, an_absent_data_file_is_missing)
{
    copy_sample("torch/good-dcp", "step-7");
    remove_path(RANK_1);
    EXPECT_ERROR(check("step-7"), CKPT_MISSING, RANK_1);
}

Test(torch_dcp, data_without_metadata_is_unfinished_until_a_later_save_exists)
{
    copy_sample("torch/good-dcp", "step-7");
    remove_path(METADATA);
    EXPECT_ERROR(check("."), CKPT_UNFINISHED, METADATA, .next = "copied");
    copy_sample("torch/good-dcp", "step-8");
    EXPECT_WARNING(check("."), CKPT_LEFTOVER, METADATA);
}

Test(torch_dcp, a_rank_without_its_own_metadata_is_unfinished)
{
    copy_sample("torch/good-dcp-per-rank", "step-7");
    remove_path("step-7/__1.metadata");
    EXPECT_ERROR(check("step-7"), CKPT_UNFINISHED, "step-7/__1.metadata");
}

Test(torch_dcp, a_rank_that_left_no_file_shows_in_the_tensors)
{
    copy_sample("torch/good-dcp-per-rank", "step-7");
    expect_sound(check("step-7"), CKPT_VERIFIED);
    remove_path("step-7/__1.metadata");
    remove_path(RANK_1);
    EXPECT_WARNING(check("step-7"), CKPT_MISSING, "step-7", .item = "weight",
                   .says = "32 bytes of its 48");
}

Test(torch_dcp, the_metadata_of_a_rank_stands_for_its_folder_and_needs_its_data)
{
    copy_sample("torch/good-dcp-per-rank", "step-7");
    expect_artifact(check("step-7/__1.metadata"), "step-7", "torch-dcp-file", CKPT_VERIFIED);
    remove_path(RANK_0);
    EXPECT_ERROR(check("step-7/__0.metadata"), CKPT_MISSING, RANK_0);
    remove_path(RANK_1);
    EXPECT_ERROR(check("."), CKPT_MISSING, RANK_1);
}

Test(torch_dcp, files_of_an_earlier_save_are_only_stale)
{
    copy_sample("torch/good-dcp", "step-7");
    copy_path(RANK_1, "step-7/__2_0.distcp");
    EXPECT_NOTE(check("step-7"), CKPT_STALE, "step-7/__2_0.distcp");
}

Test(torch_dcp, a_later_save_that_was_not_committed_is_a_leftover)
{
    copy_sample("torch/good-dcp", "step-7");
    write_text(METADATA ".tmp", "");
    EXPECT_WARNING(check("step-7"), CKPT_LEFTOVER, METADATA ".tmp");
}

Test(torch_dcp, a_chunk_needs_a_range)
{
    copy_sample("torch/good-dcp", "step-7");
    replace_text(METADATA, "gate", "date");
    EXPECT_ERROR(check("step-7"), CKPT_INCONSISTENT, METADATA, .item = "date");
}

Test(torch_dcp, a_path_never_leads_outside)
{
    copy_sample("torch/good-dcp", "step-7");
    move_path(RANK_1, "outside.x");
    replace_text(METADATA, "__1_0.distcp", "../outside.x");
    const char *output, *errors;
    cr_expect_eq(run_command("step-7", &output, &errors), 1);
    cr_expect(strstr(output, "does not stay inside"), "%s", output);
}

Test(torch_dcp, one_file_stands_for_its_folder)
{
    copy_sample("torch/good-dcp", "step-7");
    expect_artifact(check(RANK_1), "step-7", "torch-dcp-file", CKPT_VERIFIED);
    expect_artifact(check(METADATA), "step-7", "torch-dcp-file", CKPT_VERIFIED);
}

Test(torch_dcp, ranges_may_not_overlap)
{
    copy_sample("torch/good-dcp", "step-7");
    replace_text(METADATA, "__0_0.distcp", "__1_0.distcp");
    EXPECT_ERROR(check("step-7"), CKPT_MALFORMED, METADATA, .says = "overlap");
}

Test(torch_dcp, survives_sweeps)
{
    copy_sample("torch/good-dcp", "step-7");
    expect_cuts_found("step-7", METADATA);
    expect_cuts_found("step-7", RANK_1);
    expect_damage_survived("step-7", METADATA);
    expect_damage_survived("step-7", RANK_1);
    expect_failures_survived("step-7");
}
