#include "support/support.h"

SUITE(tf_leftovers);

#define UUID "0123456789abcdef0123456789abcdef"
#define DATA ".data-00000-of-00001"

/* What a killed save of step N leaves. Findings name the first `named` characters of it. */
static const struct {
    const char *file;
    size_t named;
} remains[] = {
    {"ckpt-N_temp/part-00000-of-00001" DATA ".tempstate18446744073709551615", 11},
    {"ckpt-N_temp_" UUID "/part-00000-of-00002.index", 44},
    {"ckpt-N" DATA ".tempstate123", SIZE_MAX},
    {"ckpt-N.index.tempstate123", SIZE_MAX},
    {"ckpt-N.part-00001-of-00002" DATA, SIZE_MAX},
};

static const char *leave(size_t which, char step)
{
    char *path = (char *)text_of("%s", remains[which].file);
    *strchr(path, 'N') = step;
    write_text(path, "half a tensor");
    path[ckpt_min(strlen(path), remains[which].named)] = '\0';
    return path;
}

Test(tf_leftovers, of_the_newest_step_are_unfinished)
{
    copy_sample("tensorflow/good-checkpoint", ".");
    for (size_t i = 0; i < CKPT_COUNT(remains); i++) {
        const char *path = leave(i, '3');
        EXPECT_ERROR(check("."), CKPT_UNFINISHED, path);
        EXPECT_ERROR(check(path), CKPT_UNFINISHED, path);
        EXPECT_ERROR(check("ckpt-3"), CKPT_UNFINISHED, path);
        remove_path(path);
    }
}

Test(tf_leftovers, of_an_older_or_a_repeated_step_do_no_harm)
{
    copy_sample("tensorflow/good-checkpoint", ".");
    for (size_t i = 0; i < 2 * CKPT_COUNT(remains); i++) {
        const char *path = leave(i / 2, i % 2 ? '2' : '0');
        EXPECT_WARNING(check("."), CKPT_LEFTOVER, path);
        expect_artifact(check("ckpt-2"), "ckpt-2", "tf-bundle", CKPT_VERIFIED);
        remove_path(path);
    }
}

Test(tf_leftovers, data_without_an_index_is_judged_by_what_followed_it)
{
    copy_sample("tensorflow/good-checkpoint", ".");
    remove_path("ckpt-1.index");
    EXPECT_WARNING(check("."), CKPT_LEFTOVER, "ckpt-1.index");
    EXPECT_ERROR(check("ckpt-1"), CKPT_UNFINISHED, "ckpt-1.index");
    remove_path("ckpt-2.index");
    EXPECT_ERROR(check("ckpt-2"), CKPT_MISSING, "ckpt-2.index");
}

Test(tf_leftovers, a_short_index_beside_its_parts_was_killed_in_the_merge)
{
    copy_sample("tensorflow/good-checkpoint", ".");
    write_text("checkpoint", "model_checkpoint_path: \"ckpt-1\"\n");
    cut_file("ckpt-2.index", 100);
    EXPECT_ERROR(check("ckpt-2"), CKPT_TRUNCATED, "ckpt-2.index");
    leave(1, '2');
    EXPECT_ERROR(check("ckpt-2"), CKPT_UNFINISHED, "ckpt-2.index");
}

Test(tf_leftovers, half_written_state_and_graph_files_do_no_harm)
{
    copy_sample("tensorflow/good-checkpoint", ".");
    write_text("checkpoint.tmp" UUID, "");
    write_text("ckpt-2.meta.tmp" UUID, "");
    const ckpt_report *report = check(".");
    EXPECT_WARNING(report, CKPT_LEFTOVER, "checkpoint.tmp" UUID, .next = "rm -- ");
    EXPECT_WARNING(report, CKPT_LEFTOVER, "ckpt-2.meta.tmp" UUID);
}

Test(tf_leftovers, of_a_v1_save)
{
    copy_sample("tensorflow/good-v1", ".");
    write_text("model.ckpt-10.tempstate7", "");
    EXPECT_WARNING(check("."), CKPT_LEFTOVER, "model.ckpt-10.tempstate7");
    write_text("model.ckpt-20.tempstate7", "");
    EXPECT_ERROR(check("."), CKPT_UNFINISHED, "model.ckpt-20.tempstate7");
}

Test(tf_leftovers, other_temp_folders_are_not_claimed)
{
    write_text("job_temp/part-00000", "rows");
    expect_unrecognised(check("."));
}

Test(tf_leftovers, a_cache_with_a_lock_and_no_index_is_unfinished)
{
    copy_sample("tensorflow/good-cache", ".");
    move_path("train.index", "train_0.index");
    move_path("train" DATA, "train_0" DATA);
    write_text("train_0.lockfile", "Created at: 1700000000");
    write_text("train_1.lockfile", "Created at: 1700000001");
    write_text("train_1" DATA ".tempstate5", "");
    EXPECT_ERROR(check("train"), CKPT_UNFINISHED, "train_0.lockfile", .next = "train_1.lockfile");
    cr_assert_eq(ckpt_report_count(check("."), CKPT_DAMAGED), 1);
}

Test(tf_leftovers, a_lock_beside_a_finished_cache_does_no_harm)
{
    copy_sample("tensorflow/good-cache", ".");
    write_text("train_0.lockfile", "Created at: 1700000000");
    EXPECT_WARNING(check("."), CKPT_LEFTOVER, "train_0.lockfile");
}

Test(tf_leftovers, other_locks_are_not_claimed)
{
    write_text("worker_0.lockfile", "pid 17");
    expect_unrecognised(check("."));
}
