#include "api/request.h"
#include "repair/plan/rollback.h"
#include "support/support.h"

SUITE(rollback);

#define DATA ".data-00000-of-00001"
#define TRACKER "run/latest_checkpointed_iteration.txt"

static ckpt_rollback plan_for(const char *target)
{
    ckpt_rollback plan;
    cr_assert_eq(ckpt_rollback_plan(ckpt_request_of(test_options()), target, test_arena(), &plan),
                 CKPT_OK);
    return plan;
}

/* Also writes the pointer, after which there must be nothing left to do. */
static void expect_pointer(const char *target, const char *path, const char *text)
{
    ckpt_rollback plan = plan_for(target);
    REQUIRE(plan.pointers.count == 1, "%zu pointers: %s", plan.pointers.count, plan.error_text);
    cr_assert_str_eq(plan.pointers.items->shown, path);
    cr_assert_str_eq(ckpt_arena_text(test_arena(), plan.pointers.items->contents), text);
    write_file(plan.pointers.items->path, plan.pointers.items->contents);
    expect_sound(check(path), CKPT_WELLFORMED);
    plan = plan_for(target);
    cr_assert(plan.save && plan.pointers.count == 0);
}

static void expect_refusal(const char *says, bool is_undecided)
{
    ckpt_rollback plan = plan_for("run");
    REQUIRE(plan.error_text && strstr(plan.error_text, says), "%s", plan.error_text);
    cr_assert(plan.is_undecided == is_undecided && !plan.save && plan.pointers.count == 0);
}

static void add_bundle(const char *name)
{
    copy_sample("tensorflow/good-strings/text.index", text_of("run/%s.index", name));
    copy_sample("tensorflow/good-strings/text" DATA, text_of("run/%s" DATA, name));
}

static void make_run_with_bad_end(void)
{
    for (int step = 8; step <= 10; step++)
        add_bundle(text_of("ckpt-%d", step));
    flip_bit("run/ckpt-10" DATA, file_size("run/ckpt-10" DATA) - 1);
}

#define ONLY(name) "model_checkpoint_path: \"" name "\"\nall_model_checkpoint_paths: \"" name "\"\n"

Test(rollback, keeps_older_saves_listed_with_their_times)
{
    make_run_with_bad_end();
    write_text(
        "run/checkpoint",
        "model_checkpoint_path: \"ckpt-10\"\n"
        "all_model_checkpoint_paths: [\"ckpt-7\", \"/old/ckpt-8\", \"ckpt-9\", \"ckpt-10\"]\n"
        "all_model_checkpoint_timestamps: [7.5, 8.5, 9.5, 10.5]\n"
        "last_preserved_timestamp: 1.25\n");
    cr_assert_str_eq(plan_for("run").passed_over.items[0], "run/ckpt-10");
    expect_pointer("run", "run/checkpoint",
                   "model_checkpoint_path: \"ckpt-9\"\n"
                   "all_model_checkpoint_paths: \"ckpt-8\"\n"
                   "all_model_checkpoint_paths: \"ckpt-9\"\n"
                   "all_model_checkpoint_timestamps: 8.5\n"
                   "all_model_checkpoint_timestamps: 9.5\n"
                   "last_preserved_timestamp: 1.25\n");
}

Test(rollback, rebuilds_a_lost_or_garbled_state_file)
{
    make_run_with_bad_end();
    cr_assert_not(plan_for("run").pointers.items->exists);
    expect_pointer("run", "run/checkpoint", ONLY("ckpt-9"));
    zero_range("run/checkpoint", 0, 40);
    expect_pointer("run/checkpoint", "run/checkpoint", ONLY("ckpt-9"));
    write_text("run/checkpoint", "model_checkpoint_path: \"/elsewhere/ckpt-9\"\n");
    expect_pointer("run/", "run/checkpoint", ONLY("ckpt-9"));
}

Test(rollback, escapes_the_name)
{
    add_bundle("a\"\xc3\xa9-1");
    expect_pointer("run", "run/checkpoint", ONLY("a\\042\\303\\251-1"));
}

Test(rollback, names_a_sharded_v1_save_by_its_pattern)
{
    copy_sample("tensorflow/good-v1-sharded", "run");
    write_text("run/checkpoint", "");
    expect_pointer("run", "run/checkpoint", ONLY("model.ckpt-10-????\?-of-00002"));
}

Test(rollback, points_deepspeed_and_its_megatron_tracker)
{
    copy_sample("torch/good-zero2/global_step5", "run/global_step5");
    write_text("run/latest", "global_step20");
    expect_pointer("run", "run/latest", "global_step5");
    write_text(TRACKER, "20");
    expect_pointer("run", TRACKER, "5");
}

Test(rollback, points_megatron_past_a_cut_save)
{
    copy_sample("torch/good-megatron/iter_0000020", "run/iter_0000010");
    copy_path("run/iter_0000010", "run/iter_0000020");
    cut_file("run/iter_0000020/mp_rank_01_000/model_optim_rng.pt", 900);
    expect_pointer("run", TRACKER, "10");
}

Test(rollback, refuses_without_a_usable_save)
{
    make_folder("run");
    expect_refusal("holds no save", true);
    add_bundle("ckpt-1");
    cut_file("run/ckpt-1" DATA, 5);
    expect_refusal("holds no usable save", false);
}

Test(rollback, refuses_where_no_pointer_fits)
{
    copy_sample("torch/good-state.pt", "run/epoch-1.pt");
    expect_refusal("no pointer can name it", false);
    add_bundle("ckpt-2");
    make_folder("run/checkpoint");
    expect_refusal("is not a regular file", false);
}

Test(rollback, does_not_pass_a_save_that_is_being_written)
{
    make_run_with_bad_end();
    set_mtime("run/ckpt-10" DATA, time(NULL) - 5);
    ckpt_options_set_number(test_options(), CKPT_NUMBER_SETTLE_MS, 3600000);
    expect_refusal("still being written", true);
}
