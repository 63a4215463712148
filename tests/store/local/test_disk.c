#include <errno.h>
#include <unistd.h>

#include "support/faulty_disk.h"
#include "support/support.h"

SUITE(disk);

static int replace(const ckpt_disk *disk)
{
    ckpt_output output;
    ckpt_access model;
    int error = ckpt_access_of(disk, "file", &model);
    if (error || (error = ckpt_output_open(&output, disk, "file", &model)))
        return error;
    error = ckpt_disk_write(disk, output.descriptor, 0, CKPT_LITERAL("the new"));
    error = error ? error : ckpt_output_commit(&output);
    ckpt_output_abort(&output);
    return error;
}

static void replace_in_child(const ckpt_disk *disk, void *context)
{
    (void)context;
    (void)replace(disk);
}

static void expect_old_or_new(void)
{
    ckpt_bytes content = read_file("file");
    cr_assert(ckpt_bytes_is(content, "old") || ckpt_bytes_is(content, "the new"));
}

Test(disk, a_replacement_keeps_the_mode)
{
    struct stat status;
    write_text("file", "old");
    cr_assert_eq(chmod("file", 0640), 0);
    cr_assert_eq(replace(NULL), 0);
    cr_assert_eq(stat("file", &status), 0);
    cr_assert_eq(status.st_mode & 0777, 0640);
    cr_assert(ckpt_bytes_is(read_file("file"), "the new"));
}

Test(disk, any_failure_is_reported_and_leaves_nothing_behind)
{
    for (uint64_t call = 1;; call++) {
        write_text("file", "old");
        faulty_disk faulty = {call, ENOSPC};
        int error = replace(faulty_disk_start(&faulty));
        if (faulty.calls < call)
            break;
        cr_assert_eq(error, ENOSPC);
        expect_old_or_new();
        cr_assert_neq(access("file" CKPT_OUTPUT_SUFFIX, F_OK), 0);
    }
}

Test(disk, the_remains_of_a_killed_writer_are_replaced)
{
    write_text("file", "old");
    for (uint64_t call = 1; run_until_killed(call, replace_in_child, NULL); call++) {
        expect_old_or_new();
        cr_assert_eq(replace(NULL), 0);
        cr_assert_neq(access("file" CKPT_OUTPUT_SUFFIX, F_OK), 0);
        write_text("file", "old");
    }
}

Test(disk, writers_and_locks_exclude_each_other)
{
    ckpt_output first, second;
    cr_assert_eq(ckpt_output_open(&first, NULL, "file", NULL), 0);
    cr_assert_eq(ckpt_output_open(&second, NULL, "file", NULL), EBUSY);
    ckpt_output_abort(&second);
    cr_assert_eq(ckpt_output_commit(&first), 0);
    int held, wanted;
    cr_assert_eq(ckpt_disk_lock(NULL, ".", &held), 0);
    cr_assert_eq(ckpt_disk_lock(NULL, ".", &wanted), EBUSY);
    cr_assert_eq(ckpt_disk_close(NULL, &held), 0);
}
