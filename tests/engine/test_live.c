/* Another process is at work while the check reads. */
#include "support/spy.h"
#include "support/support.h"

SUITE(live);

static const char shard[] = "ckpt-1.data-00000-of-00001";
static void (*interference)(void);
static size_t least_size;

static void interfere_once(spy *self, uint64_t offset, size_t size)
{
    (void)offset;
    if (size < least_size)
        return;
    self->before_read = NULL;
    interference();
}

/* Runs `action` just before the first read of the shard's payload. */
static const ckpt_report *check_during(void (*action)(void), const char *target)
{
    static spy watcher;
    spy_on(&watcher, test_options());
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    watcher.before_read = interfere_once;
    interference = action;
    least_size = 4097;
    return check(target);
}

static void shrink(void)
{
    cut_file(shard, 5000);
}

static void rewrite(void)
{
    flip_bit(shard, 5000);
    set_mtime(shard, SAMPLE_TIME + 1);
}

static void rotate(void)
{
    remove_path("ckpt-1.index");
    remove_path(shard);
}

static void grow(void)
{
    append_bytes(shard, CKPT_LITERAL("more"));
}

Test(live, a_file_that_shrinks_or_is_rewritten_is_changing)
{
    void (*const actions[])(void) = {shrink, rewrite};
    for (size_t i = 0; i < CKPT_COUNT(actions); i++) {
        copy_sample("tensorflow/good-checkpoint", ".");
        const ckpt_report *report = check_during(actions[i], "ckpt-1");
        EXPECT_TROUBLE(report, CKPT_CHANGING, shard);
        expect_artifact(report, "ckpt-1", "tf-bundle", CKPT_UNCHECKED);
        cr_assert_eq(ckpt_report_exit_status(report), 2);
    }
}

Test(live, a_short_file_that_is_still_growing_is_no_damage)
{
    copy_sample("tensorflow/good-checkpoint", ".");
    cut_file(shard, 9000);
    const ckpt_report *report = check_during(grow, "ckpt-1");
    EXPECT_TROUBLE(report, CKPT_CHANGING, shard);
    cr_assert_eq(ckpt_report_usability(report), CKPT_IN_PROGRESS);
}

Test(live, a_save_that_is_rotated_away_is_a_note)
{
    copy_sample("tensorflow/good-checkpoint", ".");
    const ckpt_report *report = check_during(rotate, ".");
    const ckpt_artifact *gone = expect_artifact(report, "ckpt-1", "tf-bundle", CKPT_UNCHECKED);
    cr_assert_eq(ckpt_finding_code(ckpt_artifact_finding(gone, 0)), CKPT_ROTATED);
    cr_assert_eq(ckpt_report_exit_status(report), 0);
}

Test(live, settle_spares_only_a_young_faulty_save)
{
    copy_sample("tensorflow/good-checkpoint", ".");
    cut_file(shard, 9000);
    ckpt_options_set_number(test_options(), CKPT_NUMBER_SETTLE_MS, 3600000);
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, shard);
    set_mtime(shard, time(NULL) - 60);
    set_mtime("ckpt-2.index", time(NULL) - 60);
    const ckpt_report *report = check(".");
    EXPECT_TROUBLE(report, CKPT_CHANGING, NULL, .says = "--settle");
    expect_artifact(report, "ckpt-2", "tf-bundle", CKPT_VERIFIED);
}

static void lose_the_graph(void)
{
    remove_path("ckpt-1.meta");
}

Test(live, losing_one_file_does_not_make_a_damaged_save_pass)
{
    copy_sample("tensorflow/good-checkpoint", ".");
    write_text("ckpt-1.meta", "");
    flip_bit(shard, 5000);
    cr_assert_eq(ckpt_report_exit_status(check_during(lose_the_graph, ".")), 2);
}
