#include <errno.h>
#include <math.h>

#include "support/spy.h"
#include "support/tensors.h"

SUITE(scan);

/* Over two tasks and a bit, which are 4 MiB each. */
enum { ROWS = 2200, COLUMNS = 1000, TASK = 4 << 20 };

Test(scan, the_pieces_of_one_tensor_add_up_to_its_crc)
{
    uint64_t start = write_matrix(&containers[NPZ], dense_values(ROWS * COLUMNS), ROWS, COLUMNS);
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 4);
    const ckpt_report *report = check("m.npz");
    expect_sound(report, CKPT_VERIFIED);
    cr_assert_lt(ckpt_report_bytes_read(report), file_size("m.npz") + 256 * CKPT_KIB);
    const uint64_t places[] = {start, TASK - 1, TASK, 2 * TASK + 5};
    for (size_t i = 0; i < CKPT_COUNT(places); i++) {
        flip_bit("m.npz", places[i]);
        EXPECT_ERROR(check("m.npz"), CKPT_CHECKSUM, "m.npz", .item = "w");
        flip_bit("m.npz", places[i]);
    }
}

Test(scan, a_value_that_straddles_two_reads_or_two_tasks_counts_once)
{
    float *values = dense_values(ROWS * COLUMNS);
    uint64_t start = write_matrix(&containers[SAFETENSORS], values, ROWS, COLUMNS);
    cr_assert_neq(start % sizeof *values, 0);
    uint64_t first = (256 * CKPT_KIB - start) / sizeof *values;
    values[first] = values[(TASK - start) / sizeof *values] = values[ROWS * COLUMNS - 1] = NAN;
    write_matrix(&containers[SAFETENSORS], values, ROWS, COLUMNS);
    for (int direct = 0; direct < 2; direct++) {
        ckpt_options_set_flag(test_options(), CKPT_FLAG_DIRECT, direct);
        EXPECT_WARNING(check("."), CKPT_NAN, "m.safetensors", .item = "w",
                       .says = text_of("3 values are NaN among 2,200,000 elements; the first is "
                                       "at index %" PRIu64,
                                       first));
    }
}

Test(scan, quick_reads_no_payload_and_verifies_nothing)
{
    flip_bit("m.npz", write_matrix(&containers[NPZ], dense_values(ROWS * COLUMNS), ROWS, COLUMNS));
    ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, true);
    const ckpt_report *report = check("m.npz");
    expect_sound(report, CKPT_WELLFORMED);
    cr_assert_lt(ckpt_report_bytes_read(report), 256 * CKPT_KIB);
}

Test(scan, direct_reads_fall_back_and_say_so)
{
    copy_sample("tensorflow/good-checkpoint", ".");
    spy watcher;
    spy_on(&watcher, test_options());
    watcher.refuses_direct = true;
    ckpt_options_set_flag(test_options(), CKPT_FLAG_DIRECT, true);
    const ckpt_report *report = check("ckpt-1");
    expect_sound(report, CKPT_VERIFIED);
    cr_assert_gt(watcher.direct_opens, 0);
    cr_assert(strstr(ckpt_report_notice(report, 0), "--direct"));
}

/* Whether the file that was opened last is to be read past the cache. */
static bool is_direct;

static int open_in_any_mode(const ckpt_store *store, const char *path, ckpt_read_mode mode,
                            ckpt_handle *handle)
{
    (void)store;
    is_direct = mode == CKPT_READ_DIRECT;
    return ckpt_local_store.open(&ckpt_local_store, path, CKPT_READ_CACHED, handle);
}

static int read_only_cached(const ckpt_store *store, ckpt_handle handle, uint64_t offset,
                            void *buffer, size_t size, size_t *arrived)
{
    (void)store;
    return is_direct
               ? EINVAL
               : ckpt_local_store.read(&ckpt_local_store, handle, offset, buffer, size, arrived);
}

Test(scan, direct_reads_fall_back_when_only_the_read_is_refused)
{
    uint64_t start = write_matrix(&containers[NPZ], dense_values(60000), 200, 300);
    spy watcher;
    spy_on(&watcher, test_options());
    watcher.store.open = open_in_any_mode;
    watcher.store.read = read_only_cached;
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    ckpt_options_set_flag(test_options(), CKPT_FLAG_DIRECT, true);
    const ckpt_report *report = check("m.npz");
    expect_sound(report, CKPT_VERIFIED);
    cr_assert(strstr(ckpt_report_notice(report, 0), "--direct"));
    flip_bit("m.npz", start + 9000);
    EXPECT_ERROR(check("m.npz"), CKPT_CHECKSUM, "m.npz", .item = "w", .cause = "bit-flip");
}

static bool cancel_midway(void *context, uint64_t done, uint64_t total)
{
    (void)context;
    return done == 0 || done >= total;
}

Test(scan, a_slow_check_shows_progress_and_can_be_cancelled)
{
    write_matrix(&containers[NPZ], dense_values(ROWS * COLUMNS), ROWS, COLUMNS);
    ckpt_options_set_number(test_options(), CKPT_NUMBER_MAX_RATE, 1000);
    ckpt_options_set_progress(test_options(), cancel_midway, NULL);
    ckpt_report *report;
    cr_assert_eq(ckpt_check(test_options(), (const char *[]){"m.npz"}, 1, &report),
                 CKPT_ERROR_CANCELLED);
    cr_assert_null(report);
}

Test(scan, metadata_past_the_memory_limit_is_unchecked)
{
    copy_sample("tensorflow/good-checkpoint", ".");
    ckpt_options_set_number(test_options(), CKPT_NUMBER_MAX_MEMORY, 1000);
    const ckpt_report *report = check("ckpt-1.index");
    EXPECT_TROUBLE(report, CKPT_LIMIT, NULL, .next = "--max-memory");
    cr_assert_eq(ckpt_report_exit_status(report), 2);
}

Test(scan, no_failure_of_memory_or_io_gives_a_verdict)
{
    copy_sample("tensorflow/good-checkpoint", "run");
    copy_sample("hub/good-sharded", "run/export");
    expect_failures_survived("run");
    expect_failures_survived("run/ckpt-2");
}
