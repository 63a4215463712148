/* What reading a local file costs: nothing for holes, and no room in the page cache. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "support/spy.h"
#include "support/support.h"
#include "support/tensors.h"

SUITE(local_reading);

enum { ROWS = 1536, COLUMNS = 2048 };

static uint64_t bytes_read_by_kernel(void)
{
    char text[64] = "";
    FILE *file = fopen("/proc/self/io", "r");
    REQUIRE(file && fgets(text, sizeof text, file) && fclose(file) == 0, "no count of reads");
    return strtoull(text + strlen("rchar:"), NULL, 10);
}

Test(local_reading, holes_are_skipped_and_count_as_zeros)
{
    const tensor_container *npz = &containers[NPZ];
    float *values = dense_values(ROWS * COLUMNS);
    memset(values + 100 * COLUMNS, 0, (ROWS - 200) * COLUMNS * sizeof *values);
    write_matrix(npz, values, ROWS, COLUMNS);
    const char *script = text_of("mkdir sparse && cp --sparse=always %s sparse/a.npz && cd sparse "
                                 "&& echo x > b && truncate -s 9000001 b && sha256sum a.npz b > "
                                 "SHA256SUMS && touch -d @1700000000 *",
                                 npz->file);
    cr_assert_eq(run_shell(script, NULL, NULL), 0);
    uint64_t before = bytes_read_by_kernel();
    const ckpt_report *report = check("sparse");
    cr_assert_lt(bytes_read_by_kernel() - before, 4 * CKPT_MIB);
    cr_assert_eq(ckpt_report_count(report, CKPT_VERIFIED), 2, "%s", json_of(report));
    overwrite("sparse/a.npz", 6 * CKPT_MIB + 5, CKPT_LITERAL("\1"));
    EXPECT_ERROR(check("sparse/a.npz"), CKPT_CHECKSUM, "sparse/a.npz");
}

static uint64_t cached_size(int descriptor, ckpt_range range)
{
    static uint8_t pages[ROWS * COLUMNS / 1024];
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE), size = 0;
    int result = ckpt_find_cached_pages(descriptor, range.offset, range.size, pages);
    if (result != 0 && errno == ENOMEM)
        cr_skip_test("qemu-user refuses mincore on a mapping that cannot be read");
    cr_assert_eq(result, 0);
    for (size_t i = 0; i < range.size / page; i++)
        size += pages[i] & 1 ? page : 0;
    return size;
}

static const ckpt_range warm = {0, 4 * CKPT_MIB}, cold = {4 * CKPT_MIB, 8 * CKPT_MIB};

static void expect_cache_unchanged(void)
{
    const tensor_container *npz = &containers[NPZ];
    write_matrix(npz, dense_values(ROWS * COLUMNS), ROWS, COLUMNS);
    int descriptor = open(npz->file, O_RDONLY);
    cr_assert_eq(fsync(descriptor), 0);
    cr_assert_eq(posix_fadvise(descriptor, (off_t)cold.offset, 0, POSIX_FADV_DONTNEED), 0);
    if (cached_size(descriptor, cold) > CKPT_MIB || cached_size(descriptor, warm) < warm.size)
        cr_skip_test("this file system does not let a test say what is cached");
    expect_sound(check(npz->file), CKPT_VERIFIED);
    cr_assert_eq(cached_size(descriptor, warm), warm.size);
    cr_assert_leq(cached_size(descriptor, cold), CKPT_MIB);
    close(descriptor);
}

Test(local_reading, leaves_the_page_cache_as_it_was)
{
    expect_cache_unchanged();
}

static int read_plainly(const ckpt_store *store, ckpt_handle handle, uint64_t offset, void *buffer,
                        size_t size, size_t *arrived)
{
    (void)store;
    *arrived = (size_t)pread(handle.descriptor, buffer, size, (off_t)offset);
    return 0;
}

static ckpt_ranges find_cold(const ckpt_store *store, ckpt_handle handle, uint64_t size,
                             ckpt_arena *arena)
{
    (void)store, (void)handle, (void)size;
    ckpt_ranges ranges = {0};
    (void)CKPT_PUSH(arena, &ranges, cold);
    return ranges;
}

Test(local_reading, cleans_up_after_a_kernel_that_caches_every_read)
{
    spy old_kernel;
    spy_on(&old_kernel, test_options());
    old_kernel.store.read = read_plainly;
    old_kernel.store.find_uncached = find_cold;
    /* Or one task could read ahead into what another has just dropped. */
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    expect_cache_unchanged();
}
