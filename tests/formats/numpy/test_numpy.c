#include "formats/data/pack.h"

SUITE(numpy);

static void write_array(const char *header, const char *data)
{
    write_file("a.npy", CKPT_LITERAL("\x93NUMPY\1\0"));
    uint8_t size[2];
    ckpt_store_le(size, strlen(header), sizeof size);
    append_bytes("a.npy", (ckpt_bytes){size, sizeof size});
    append_bytes("a.npy", ckpt_bytes_of(text_of("%s%s", header, data)));
}

Test(numpy, every_type_has_its_exact_size)
{
    const char *const stems[] = {"text",   "time",  "bfloat16", "long",    "big",
                                 "scalar", "empty", "record",   "unicode", "objects"};
    copy_sample("torch/good-types", ".");
    expect_sound(check("."), CKPT_WELLFORMED);
    for (size_t i = 0; i < CKPT_COUNT(stems); i++) {
        const char *path = text_of("%s.npy", stems[i]);
        cut_file(path, file_size(path) - 1);
        EXPECT_ERROR(check(path), CKPT_TRUNCATED, path);
    }
}

Test(numpy, old_headers_are_accepted)
{
    write_array("{'descr': '|u1', 'fortran_order': False, 'shape': (3L, 1L)}\n", "abc");
    expect_sound(check("a.npy"), CKPT_WELLFORMED);
}

Test(numpy, absurd_headers_are_malformed)
{
    write_array("{'descr': '<f8', 'fortran_order': True, 'shape': (9999999999, 9999999999)}", "");
    EXPECT_ERROR(check("a.npy"), CKPT_MALFORMED, "a.npy", .says = "larger");
    char deep[2000] = {0};
    write_array(text_of("{'descr': %s", (char *)memset(deep, '(', sizeof deep - 1)), "");
    EXPECT_ERROR(check("a.npy"), CKPT_MALFORMED, "a.npy", .says = "descr");
}

Test(numpy, converted_line_endings_are_damage)
{
    copy_sample("torch/good-array.npy", "a.npy");
    convert_to_crlf("a.npy");
    EXPECT_ERROR(check("a.npy"), CKPT_MALFORMED, "a.npy", .offset = AT(127));
}

Test(numpy, arrays_may_follow_each_other)
{
    copy_sample("torch/good-array.npy", "a.npy");
    append_bytes("a.npy", read_file("a.npy"));
    expect_sound(check("a.npy"), CKPT_WELLFORMED);
    cut_file("a.npy", file_size("a.npy") - 1);
    EXPECT_ERROR(check("a.npy"), CKPT_TRUNCATED, "a.npy", .item = "a.1");
}

Test(numpy, a_surplus_warns_unless_the_file_starts_again)
{
    copy_sample("torch/good-array.npy", "a.npy");
    ckpt_bytes whole = read_file("a.npy");
    append_bytes("a.npy", CKPT_LITERAL("junk"));
    EXPECT_WARNING(check("a.npy"), CKPT_TRAILING, "a.npy", .offset = AT(whole.size));
    cut_file("a.npy", 150);
    append_bytes("a.npy", whole);
    EXPECT_ERROR(check("a.npy"), CKPT_MALFORMED, "a.npy", .says = "starts again");
}

Test(numpy, archives_are_sound_even_when_empty)
{
    copy_sample("torch/good-stored.npz", "stored.npz");
    copy_sample("torch/good-deflated.npz", "renamed.dat");
    const ckpt_report *report = check(".");
    expect_artifact(report, "renamed.dat", "npz", CKPT_VERIFIED);
    expect_sound(report, CKPT_VERIFIED);
    uint8_t end_record[22] = "PK\5\6";
    write_file("empty.npz", (ckpt_bytes){end_record, sizeof end_record});
    expect_sound(check("empty.npz"), CKPT_WELLFORMED);
}

Test(numpy, an_archive_may_hold_every_type)
{
    copy_sample("torch/good-types", "arrays");
    pack_folder("arrays", "a.zip");
    move_path("a.zip", "a.npz");
    expect_sound(check("a.npz"), CKPT_VERIFIED);
}

Test(numpy, a_flipped_bit_names_its_array)
{
    copy_sample("torch/good-stored.npz", "a.npz");
    flip_bit("a.npz", offset_of("a.npz", CKPT_LITERAL("BBBB")));
    EXPECT_ERROR(check("a.npz"), CKPT_CHECKSUM, "a.npz", .item = "blocks/decoder");
}

Test(numpy, a_member_must_hold_its_whole_array)
{
    copy_sample("torch/good-stored.npz", "a.npz");
    replace_text("a.npz", "(4, 4)", "(5, 4)");
    EXPECT_ERROR(check("a.npz"), CKPT_TRUNCATED, "a.npz", .item = "encoder", .says = "80 bytes");
}

Test(numpy, survives_sweeps)
{
    const char *const samples[] = {"good-types/record.npy", "good-stored.npz", "good-deflated.npz"};
    for (size_t i = 0; i < CKPT_COUNT(samples); i++) {
        const char *path = ckpt_path_name(samples[i]);
        copy_sample(text_of("torch/%s", samples[i]), path);
        expect_cuts_found(path, path);
        expect_damage_survived(path, path);
        expect_failures_survived(path);
    }
}
