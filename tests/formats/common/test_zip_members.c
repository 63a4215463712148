/* The zip layer, through formats that are zips: .npz as Python writes it, and PyTorch's own. */
#include "support/support.h"

SUITE(zip_members);

enum { FLAGS_IN_HEADER = 6, FLAGS_IN_ENTRY = 8, OFFSET_IN_ENTRY = 42, END_SIZE = 22 };

static uint64_t first_entry(const char *path)
{
    return offset_of(path, CKPT_LITERAL("PK\1\2"));
}

static void start_twice(const char *path)
{
    ckpt_bytes whole = read_file(path);
    cut_file(path, 100);
    append_bytes(path, whole);
}

Test(zip_members, a_cut_names_the_member_if_headers_give_sizes)
{
    copy_sample("torch/good-stored.npz", "a.npz");
    cut_file("a.npz", offset_of("a.npz", CKPT_LITERAL("BBBB")));
    EXPECT_ERROR(check("a.npz"), CKPT_TRUNCATED, "a.npz", .item = "blocks/decoder.npy");
}

Test(zip_members, a_comment_is_no_surplus)
{
    copy_sample("torch/good-stored.npz", "a.npz");
    overwrite("a.npz", file_size("a.npz") - 2, CKPT_LITERAL("\36\0"));
    append_bytes("a.npz", CKPT_LITERAL("PK\5\6 is in this long comment.."));
    expect_sound(check("a.npz"), CKPT_VERIFIED);
}

Test(zip_members, junk_or_a_second_copy_at_the_end_is_trailing)
{
    copy_sample("torch/good-state.pt", "a.pt");
    ckpt_bytes whole = read_file("a.pt");
    append_bytes("a.pt", CKPT_LITERAL("junk"));
    EXPECT_WARNING(check("a.pt"), CKPT_TRAILING, "a.pt", .offset = AT(whole.size));
    write_file("a.pt", whole);
    append_bytes("a.pt", whole);
    EXPECT_WARNING(check("a.pt"), CKPT_TRAILING, "a.pt", .offset = AT(whole.size));
}

Test(zip_members, a_restarted_download_is_damage_unless_the_loader_shifts)
{
    copy_sample("torch/good-state.pt", "a.pt");
    start_twice("a.pt");
    EXPECT_ERROR(check("a.pt"), CKPT_MALFORMED, "a.pt", .says = "100 bytes");
    copy_sample("torch/good-stored.npz", "a.npz");
    start_twice("a.npz");
    EXPECT_WARNING(check("a.npz"), CKPT_TRAILING, "a.npz", .offset = AT(0));
}

Test(zip_members, a_local_header_must_agree_with_the_directory)
{
    copy_sample("torch/good-stored.npz", "a.npz");
    replace_text("a.npz", "encoder", "Encoder");
    EXPECT_ERROR(check("a.npz"), CKPT_MALFORMED, "a.npz", .item = "encoder.npy", .says = "names");
}

Test(zip_members, a_descriptor_must_agree_with_the_directory)
{
    copy_sample("torch/good-state.pt", "a.pt");
    expect_flips_found("a.pt", "a.pt", offset_of("a.pt", CKPT_LITERAL("PK\7\10")), 16);
}

Test(zip_members, fields_that_only_loaders_test_are_tested_too)
{
    copy_sample("torch/good-state.pt", "a.pt");
    uint64_t zip64_end = offset_of("a.pt", CKPT_LITERAL("PK\6\6"));
    expect_flips_found("a.pt", "a.pt", zip64_end, 12);
    expect_flips_found("a.pt", "a.pt", zip64_end + 16, 44);
    expect_flips_found("a.pt", "a.pt", zip64_end + 64, 12);
    expect_flips_found("a.pt", "a.pt", first_entry("a.pt") + 35, 1);
    overwrite("a.pt", first_entry("a.pt") + FLAGS_IN_ENTRY, CKPT_LITERAL("\x48"));
    EXPECT_ERROR(check("a.pt"), CKPT_MALFORMED, "a.pt", .item = "good-state/data.pkl");
}

Test(zip_members, overlapping_members_are_refused)
{
    copy_sample("torch/good-stored.npz", "a.npz");
    uint64_t second = first_entry("a.npz") + 46 + strlen("encoder.npy");
    overwrite("a.npz", second + OFFSET_IN_ENTRY, CKPT_LITERAL("\0\0\0\0"));
    EXPECT_ERROR(check("a.npz"), CKPT_MALFORMED, "a.npz", .says = "overlaps");
}

Test(zip_members, a_wrong_count_of_members_is_malformed)
{
    copy_sample("torch/good-stored.npz", "a.npz");
    overwrite("a.npz", file_size("a.npz") - END_SIZE + 10, CKPT_LITERAL("\1"));
    EXPECT_ERROR(check("a.npz"), CKPT_MALFORMED, "a.npz", .says = "miscounts");
}

Test(zip_members, encryption_and_other_methods_are_unsupported)
{
    const ckpt_bytes flags_and_methods[] = {CKPT_LITERAL("\1\0\0\0"), CKPT_LITERAL("\0\0\14\0")};
    for (size_t i = 0; i < CKPT_COUNT(flags_and_methods); i++) {
        copy_sample("torch/good-stored.npz", "a.npz");
        overwrite("a.npz", FLAGS_IN_HEADER, flags_and_methods[i]);
        overwrite("a.npz", first_entry("a.npz") + FLAGS_IN_ENTRY, flags_and_methods[i]);
        EXPECT_WARNING(check("a.npz"), CKPT_UNSUPPORTED, "a.npz", .item = "encoder.npy");
    }
}
