#include "support/support.h"

SUITE(extension);

#define MODULE "_fast.cpython-311-x86_64-linux-gnu.so"

Test(extension, every_cut_is_found_without_a_record)
{
    copy_sample("python/good-stripped.so", MODULE);
    expect_artifact(check(MODULE), MODULE, "extension", CKPT_WELLFORMED);
    expect_cuts_found(MODULE, MODULE);
    expect_damage_survived(MODULE, MODULE);
    expect_failures_survived(MODULE);
    cut_file(MODULE, 1000);
    EXPECT_ERROR(check(MODULE), CKPT_TRUNCATED, MODULE, .offset = AT(1000), .says = "SIGBUS");
}

Test(extension, zeros_and_pointers_are_damage)
{
    copy_sample("python/good-stripped.so", MODULE);
    zero_range(MODULE, 0, file_size(MODULE));
    EXPECT_ERROR(check("."), CKPT_MALFORMED, MODULE);
    write_lfs_pointer(MODULE);
    EXPECT_ERROR(check("."), CKPT_PLACEHOLDER, MODULE);
}

Test(extension, other_libraries_and_systems_are_left_alone)
{
    write_text("libc.so", "GROUP ( libc.so.6 )\n");
    write_text("_fast.abi3.so", "\xcf\xfa\xed\xfe Mach-O");
    expect_unrecognised(check("."));
}
