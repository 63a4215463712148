#include <stdatomic.h>

#include "base/list.h"
#include "base/map.h"
#include "base/pool.h"
#include "base/system.h"
#include "support/support.h"

SUITE(base);

Test(base, a_child_arena_shares_budget_and_failure)
{
    ckpt_arena parent;
    ckpt_arena child;
    ckpt_arena_init(&parent, NULL, CKPT_MIB);
    ckpt_arena_init_child(&child, &parent);
    cr_assert(ckpt_arena_alloc(&child, 700 * CKPT_KIB));
    ckpt_arena_release(&child);
    cr_assert(ckpt_arena_alloc(&parent, 700 * CKPT_KIB));
    cr_assert_null(ckpt_arena_alloc(&child, 700 * CKPT_KIB));
    cr_assert_eq(parent.state, CKPT_ARENA_OVER_BUDGET);
    ckpt_arena_release(&parent);
}

Test(base, an_array_size_cannot_overflow)
{
    ckpt_arena arena;
    ckpt_arena_init(&arena, NULL, CKPT_UNKNOWN);
    cr_assert_null(ckpt_arena_array(&arena, UINT64_MAX / 2 + 2, 2));
    cr_assert_null(ckpt_arena_alloc(&arena, UINT64_MAX));
}

Test(base, lists_and_maps_keep_their_items_as_they_grow)
{
    CKPT_LIST(uint64_t) list = {0};
    ckpt_map by_name = {0};
    ckpt_map by_number = {0};
    for (uint64_t i = 0; i < 5000; i++) {
        REQUIRE(CKPT_PUSH(test_arena(), &list, i), "no memory");
        ckpt_map_put(test_arena(), &by_name, ckpt_bytes_of(text_of("%" PRIu64, i)), NULL)->number =
            i;
        ckpt_map_put_number(test_arena(), &by_number, i << 32, NULL)->number = i;
    }
    CKPT_EACH (i, &list)
        REQUIRE(ckpt_map_get(&by_name, ckpt_bytes_of(text_of("%" PRIu64, *i)))->number == *i &&
                    ckpt_map_get_number(&by_number, *i << 32)->number == *i,
                "an item is lost");
    cr_assert_eq(by_name.count, 5000);
    cr_assert_null(ckpt_map_get(&by_name, CKPT_LITERAL("5000")));
}

Test(base, sizes_and_counts_are_spelled_for_people)
{
    cr_assert_str_eq(ckpt_size_text(1).text, "1 byte");
    cr_assert_str_eq(ckpt_size_text(1023).text, "1,023 bytes");
    cr_assert_str_eq(ckpt_size_text(812 * CKPT_MIB).text, "812 MiB");
    cr_assert_str_eq(ckpt_size_text(1331 * CKPT_MIB).text, "1.3 GiB");
    cr_assert_str_eq(ckpt_size_text(UINT64_MAX).text, "16 EiB");
    cr_assert_str_eq(ckpt_count_text(1234567, "tensor").text, "1,234,567 tensors");
}

Test(base, utf8_is_validated_strictly)
{
    cr_assert_eq(ckpt_utf8_valid_size(CKPT_LITERAL("plain text \xc3\xa9\xf0\x9f\x98\x80")), 17);
    static const char *const invalid[] = {"\xc0\xaf",         "\xe0\x80\xaf", "\xed\xa0\x80",
                                          "\xf4\x90\x80\x80", "\xe2\x82",     "\x80"};
    for (size_t i = 0; i < CKPT_COUNT(invalid); i++)
        cr_assert_eq(ckpt_utf8_valid_size(ckpt_bytes_of(invalid[i])), 0, "case %zu", i);
}

Test(base, a_quoted_word_reaches_a_command_unchanged)
{
    static const char *const words[] = {
        "plain", "", "a b", "it's", "$(touch hit)", "`x`;y", "\xff\n\x1b[2J'\\", "~", "*"};
    for (size_t i = 0; i < CKPT_COUNT(words); i++) {
        const char *output;
        write_text("script", text_of("printf %%s %s", ckpt_shell_quote(test_arena(), words[i])));
        cr_assert_eq(run_shell("bash script", &output, NULL), 0);
        cr_assert_str_eq(output, words[i]);
    }
}

Test(base, a_path_from_a_file_cannot_leave_its_folder)
{
    cr_assert(ckpt_path_stays_inside("a/..b/c.."));
    cr_assert_not(ckpt_path_stays_inside("a/../../b"));
    cr_assert_not(ckpt_path_stays_inside(".."));
    cr_assert_not(ckpt_path_stays_inside("/etc/passwd"));
}

typedef struct {
    ckpt_pool pool;
    _Atomic uint64_t sum;
} nested_loops;

static void inner_step(void *context, size_t index)
{
    ((nested_loops *)context)->sum += index;
}

static void outer_step(void *context, size_t index)
{
    ckpt_pool_run(&((nested_loops *)context)->pool, 1, index, inner_step, context);
}

Test(base, nested_loops_take_every_step_once)
{
    for (size_t threads = 1; threads <= 16; threads *= 4) {
        nested_loops *work = CKPT_NEW(test_arena(), nested_loops);
        ckpt_pool_init(&work->pool, threads);
        ckpt_pool_run(&work->pool, 0, 100, outer_step, work);
        ckpt_pool_release(&work->pool);
        cr_assert_eq(work->sum, 100 * 99 * 98 / 6);
    }
}

/* What the thread's steps claim to have spent, in place of real clocks. */
static _Thread_local ckpt_effort spent;

static ckpt_effort claimed_effort(void)
{
    return spent;
}

static void sleeping_step(void *context, size_t index)
{
    inner_step(context, index);
    spent.elapsed += 2 * CKPT_MILLISECOND;
    spent.sleeps++;
}

static void preempted_step(void *context, size_t index)
{
    inner_step(context, index);
    spent.elapsed += 2 * CKPT_MILLISECOND;
}

static nested_loops *growing_pool(size_t threads, size_t most)
{
    nested_loops *work = CKPT_NEW(test_arena(), nested_loops);
    ckpt_pool_init(&work->pool, threads);
    ckpt_pool_let_grow(&work->pool, most);
    work->pool.measure = claimed_effort;
    work->pool.sample_interval = 0;
    return work;
}

Test(base, a_pool_grows_only_if_it_may_and_its_steps_wait)
{
    static const struct {
        size_t most;
        ckpt_step *step;
        size_t size;
    } cases[] = {
        {1, sleeping_step, 1}, {6, inner_step, 1}, {6, preempted_step, 1}, {6, sleeping_step, 6}};
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        nested_loops *work = growing_pool(1, cases[i].most);
        ckpt_pool_run(&work->pool, 0, 200, cases[i].step, work);
        cr_assert_eq(ckpt_pool_size(&work->pool), cases[i].size);
        ckpt_pool_release(&work->pool);
        cr_assert_eq(work->sum, 200 * 199 / 2);
    }
}

Test(base, a_grown_pool_shrinks_when_its_steps_stop_waiting)
{
    nested_loops *work = growing_pool(2, 6);
    ckpt_pool_run(&work->pool, 0, 200, sleeping_step, work);
    cr_assert_eq(ckpt_pool_size(&work->pool), 6);
    ckpt_pool_run(&work->pool, 0, 200, inner_step, work);
    cr_assert_eq(ckpt_pool_size(&work->pool), 2);
    ckpt_pool_run(&work->pool, 0, 200, sleeping_step, work);
    cr_assert_eq(ckpt_pool_size(&work->pool), 6);
    ckpt_pool_release(&work->pool);
}

Test(base, the_tightest_cgroup_quota_counts)
{
    write_text("membership", "0::/jobs/train\n");
    write_text("fs/jobs/train/cpu.max", "max 100000\n");
    cr_assert_eq(ckpt_cgroup_cpus("membership", "fs"), SIZE_MAX);
    write_text("fs/jobs/cpu.max", "250000 100000\n");
    cr_assert_eq(ckpt_cgroup_cpus("membership", "fs"), 3);
    write_text("fs/cpu.max", "50000 100000\n");
    cr_assert_eq(ckpt_cgroup_cpus("membership", "fs"), 1);
}

Test(base, a_version_1_cgroup_is_found_at_the_root_of_a_container)
{
    write_text("membership", "5:memory:/docker/x\n4:cpu,cpuacct:/docker/x\n");
    write_text("fs/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    write_text("fs/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    cr_assert_eq(ckpt_cgroup_cpus("membership", "fs"), SIZE_MAX);
    write_text("fs/cpu,cpuacct/cpu.cfs_quota_us", "400000\n");
    cr_assert_eq(ckpt_cgroup_cpus("membership", "fs"), 4);
}

Test(base, the_thread_count_follows_affinity)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    cr_assert_eq(sched_setaffinity(0, sizeof one, &one), 0);
    cr_assert_eq(ckpt_cpu_count(), 1);
}
