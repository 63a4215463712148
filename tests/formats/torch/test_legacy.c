#include "support/support.h"

SUITE(torch_legacy);

static uint64_t copy_legacy(void)
{
    copy_sample("torch/good-legacy.pt", "m.pt");
    return offset_of("m.pt", CKPT_LITERAL("BBBB"));
}

Test(torch_legacy, is_known_by_its_magic_with_or_without_a_frame)
{
    copy_sample("torch/good-legacy.pt", "a.bin");
    copy_sample("torch/good-legacy-framed.pt", "b.bin");
    const ckpt_report *report = check(".");
    expect_artifact(report, "a.bin", "torch-legacy", CKPT_WELLFORMED);
    expect_artifact(report, "b.bin", "torch-legacy", CKPT_WELLFORMED);
    expect_sound(report, CKPT_WELLFORMED);
}

Test(torch_legacy, a_storage_that_no_path_leads_to_is_still_known)
{
    copy_legacy();
    /* The object's pickle ends with BUILD and STOP: drop the object, and leave None. */
    replace_text("m.pt", "sb.\x80\2]", "sb0N.\x80\2]");
    expect_sound(check("m.pt"), CKPT_WELLFORMED);
}

Test(torch_legacy, a_cut_names_its_tensor)
{
    cut_file("m.pt", copy_legacy() + 1);
    EXPECT_ERROR(check("m.pt"), CKPT_TRUNCATED, "m.pt", .item = "head.weight");
}

Test(torch_legacy, a_stored_count_must_match_the_pickle)
{
    uint64_t count = copy_legacy() - 8;
    flip_bit("m.pt", count);
    EXPECT_ERROR(check("m.pt"), CKPT_MALFORMED, "m.pt", .item = "head.weight", .offset = AT(count));
}

Test(torch_legacy, only_another_save_may_follow)
{
    copy_legacy();
    append_bytes("m.pt", read_file("m.pt"));
    expect_sound(check("m.pt"), CKPT_WELLFORMED);
    uint64_t end = file_size("m.pt");
    append_bytes("m.pt", CKPT_LITERAL("junk"));
    EXPECT_ERROR(check("m.pt"), CKPT_MALFORMED, "m.pt", .offset = AT(end));
}

Test(torch_legacy, converted_line_endings_break_the_magic)
{
    copy_legacy();
    convert_to_crlf("m.pt");
    EXPECT_ERROR(check("m.pt"), CKPT_MALFORMED, "m.pt", .offset = AT(0));
}

Test(torch_legacy, the_tar_form_is_not_checked)
{
    uint8_t header[512] = "sys_info";
    memcpy(header + 257, "ustar", sizeof "ustar");
    write_file("m.pth", (ckpt_bytes){header, sizeof header});
    expect_artifact(check("m.pth"), "m.pth", "torch-legacy", CKPT_UNCHECKED);
}

Test(torch_legacy, survives_sweeps)
{
    copy_legacy();
    expect_cuts_found("m.pt", "m.pt");
    expect_flips_found("m.pt", "m.pt", 2, 12);
    expect_damage_survived("m.pt", "m.pt");
    expect_failures_survived("m.pt");
}
