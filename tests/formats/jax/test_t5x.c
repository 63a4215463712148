#include "support/support.h"

SUITE(t5x);

#define SAVE "checkpoint_7"
#define KERNEL "target.dense.kernel"

static void copy_save(void)
{
    copy_sample("jax/good-t5x", SAVE);
}

Test(t5x, small_arrays_keep_it_from_being_verified)
{
    copy_save();
    const ckpt_report *report = check(SAVE);
    expect_sound(report, CKPT_WELLFORMED);
    cr_assert_eq(ckpt_artifact_step(expect_artifact(report, SAVE, "t5x", CKPT_WELLFORMED)), 7);
}

Test(t5x, a_changed_chunk_fails_its_crc)
{
    copy_save();
    flip_bit(SAVE "/" KERNEL "/1.0", file_size(SAVE "/" KERNEL "/1.0") - 6);
    EXPECT_ERROR(check(SAVE), CKPT_CHECKSUM, SAVE "/" KERNEL "/1.0", .item = KERNEL);
}

Test(t5x, each_file_is_required)
{
    const char *files[] = {SAVE "/checkpoint", SAVE "/" KERNEL, SAVE "/" KERNEL "/.zarray",
                           SAVE "/" KERNEL "/0.0"};
    for (size_t i = 0; i < CKPT_COUNT(files); i++) {
        copy_save();
        remove_path(files[i]);
        EXPECT_ERROR(check(SAVE), CKPT_MISSING, files[i]);
        remove_path(SAVE);
    }
}

Test(t5x, the_spec_and_the_array_must_agree)
{
    copy_save();
    replace_text(SAVE "/" KERNEL "/.zarray", "\"shape\":[8,8]", "\"shape\":[4,8]");
    EXPECT_ERROR(check(SAVE), CKPT_INCONSISTENT, SAVE "/checkpoint", .item = KERNEL);
}

Test(t5x, a_spec_may_hold_its_path_itself)
{
    copy_save();
    write_text(SAVE "/checkpoint", "\x82\xa7version\3\xa9optimizer\x82\xa4path\xa4lost\xa6"
                                   "driver\xa4zarr");
    EXPECT_ERROR(check(SAVE), CKPT_MISSING, SAVE "/lost");
}

Test(t5x, the_temporary_name_is_unfinished_until_a_later_save_commits)
{
    copy_sample("jax/good-t5x", "run/" SAVE ".tmp-1700000000");
    remove_path("run/" SAVE ".tmp-1700000000/checkpoint");
    EXPECT_ERROR(check("run"), CKPT_UNFINISHED, "run/" SAVE ".tmp-1700000000");
    copy_sample("jax/good-t5x", "run/" SAVE);
    EXPECT_WARNING(check("run"), CKPT_LEFTOVER, "run/" SAVE ".tmp-1700000000");
}

Test(t5x, other_files_named_checkpoint_are_not_taken_for_it)
{
    write_text("text/checkpoint", "model_checkpoint_path: \"ckpt-1\"\n");
    write_text(SAVE "/checkpoint", "\x80\4N.");
    cr_assert_eq(ckpt_options_add_rule(test_options(), CKPT_RULE_ONLY, "t5x"), CKPT_OK);
    cr_assert_eq(ckpt_options_add_rule(test_options(), CKPT_RULE_ONLY, "orbax"), CKPT_OK);
    expect_unrecognised(check("."));
}

Test(t5x, sweeps)
{
    copy_save();
    expect_cuts_found(SAVE, SAVE "/checkpoint");
    expect_cuts_found(SAVE, SAVE "/" KERNEL "/0.0");
    expect_damage_survived(SAVE, SAVE "/checkpoint");
    expect_failures_survived(SAVE);
}
