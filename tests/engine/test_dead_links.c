#include "support/support.h"

SUITE(dead_links);

#define WEIGHTS "torch/good-state.pt"

Test(dead_links, one_that_nothing_needs_fails_nothing)
{
    copy_sample(WEIGHTS, "run/step_2.pt");
    make_link("../../openjdk/src.zip", "run/jvm/lib/src.zip");
    make_link("../../step_1.pt", "run/wandb/files/step_1.pt");
    ckpt_options_set_flag(test_options(), CKPT_FLAG_STRICT, true);
    cr_expect_eq(ckpt_report_exit_status(check("run")), 0);
    make_link("../../step_2.pt", "run/wandb/files/step_2.pt");
    cr_expect_eq(ckpt_report_exit_status(check("run")), 0);
    EXPECT_ERROR(check("run/jvm/lib/src.zip"), CKPT_MISSING, "run/jvm/lib/src.zip");
}

Test(dead_links, the_newest_save_is_missed)
{
    copy_sample(WEIGHTS, "run/step_9.pt");
    make_link("/gone/step_10.pt", "run/step_10.pt");
    EXPECT_ERROR(check("run"), CKPT_MISSING, "run/step_10.pt");
    copy_sample(WEIGHTS, "run/step_11.pt");
    cr_expect_eq(ckpt_report_exit_status(check("run")), 0);
}

Test(dead_links, a_shard_is_missed_beside_others)
{
    write_text("data/valid.jsonl", "{}\n");
    cr_expect_eq(ckpt_report_exit_status(check("data")), 0);
    make_link("/gone/train.jsonl", "data/train.jsonl");
    EXPECT_ERROR(check("data"), CKPT_MISSING, "data/train.jsonl");
}

Test(dead_links, a_copy_without_its_blobs_is_damaged)
{
    make_link("../../blobs/0123", "snapshot/model.safetensors");
    EXPECT_ERROR(check("snapshot"), CKPT_MISSING, "snapshot/model.safetensors");
}
