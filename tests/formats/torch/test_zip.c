#include "support/support.h"

SUITE(torch_zip);

/* In the samples, embed.weight is all 'A', head.weight all 'B' and head.bias all 'C'. */
static uint64_t tensor_of(const char *path, char letter)
{
    return offset_of(path, ckpt_bytes_of(text_of("%c%c%c%c", letter, letter, letter, letter)));
}

static const ckpt_report *check_flipped(const char *sample, char letter)
{
    copy_sample(text_of("torch/%s", sample), "m.pt");
    flip_bit("m.pt", tensor_of("m.pt", letter));
    return check("m.pt");
}

Test(torch_zip, saves_verify_under_any_name)
{
    const char *const samples[] = {"state.pt",  "module.pt",  "views.pt",   "rezipped.pt",
                                   "script.pt", "frozen.ptl", "export.pt2", "lightning.ckpt"};
    for (size_t i = 0; i < CKPT_COUNT(samples); i++) {
        copy_sample(text_of("torch/good-%s", samples[i]), "weights.zip");
        const ckpt_report *report = check("weights.zip");
        expect_artifact(report, "weights.zip", "torch", CKPT_VERIFIED);
        expect_sound(report, CKPT_VERIFIED);
    }
}

Test(torch_zip, a_flipped_bit_names_its_tensor)
{
    EXPECT_ERROR(check_flipped("good-state.pt", 'B'), CKPT_CHECKSUM, "m.pt", .item = "head.weight");
    EXPECT_ERROR(check_flipped("good-script.pt", 'B'), CKPT_CHECKSUM, "m.pt",
                 .item = "head.weight");
    EXPECT_ERROR(check_flipped("good-export.pt2", 'C'), CKPT_CHECKSUM, "m.pt", .item = "head.bias");
    EXPECT_ERROR(check_flipped("good-frozen.ptl", 'A'), CKPT_CHECKSUM, "m.pt",
                 .item = "constants.0");
}

Test(torch_zip, names_pass_through_modules_lists_and_number_keys)
{
    EXPECT_ERROR(check_flipped("good-module.pt", 'C'), CKPT_CHECKSUM, "m.pt",
                 .item = "0.head.bias");
    EXPECT_ERROR(check_flipped("good-module.pt", 'D'), CKPT_CHECKSUM, "m.pt",
                 .item = "1.state.3.exp_avg");
}

Test(torch_zip, a_shared_storage_is_named_for_the_tensor_that_fills_it)
{
    EXPECT_ERROR(check_flipped("good-views.pt", 'A'), CKPT_CHECKSUM, "m.pt", .item = "base");
}

Test(torch_zip, a_save_without_crcs_is_wellformed)
{
    copy_sample("torch/good-no-crc.pt", "m.pt");
    expect_sound(check("m.pt"), CKPT_WELLFORMED);
    expect_cuts_found("m.pt", "m.pt");
}

Test(torch_zip, skipped_data_warns_until_it_is_filled_in)
{
    copy_sample("torch/good-skipped-data.pt", "m.pt");
    const ckpt_report *report = check("m.pt");
    expect_artifact(report, "m.pt", "torch", CKPT_WELLFORMED);
    EXPECT_WARNING(report, CKPT_ZEROS, "m.pt", .item = "embed.weight", .says = "skip_data");
    for (int key = 0; key < 3; key++) {
        uint64_t name = offset_of("m.pt", ckpt_bytes_of(text_of("/data/%d", key)));
        uint64_t padding = ckpt_load_u16le(read_file("m.pt").data + name + strlen("/data/0FB"));
        overwrite("m.pt", name + strlen("/data/0FB") + 2 + padding, CKPT_LITERAL("AAAA"));
    }
    expect_sound(check("m.pt"), CKPT_WELLFORMED);
}

Test(torch_zip, deflated_storages_get_a_remark)
{
    copy_sample("torch/good-rezipped.pt", "m.pt");
    EXPECT_NOTE(check("m.pt"), CKPT_REMARK, "m.pt", .says = "mmap=True");
}

Test(torch_zip, an_interrupted_save_is_found_in_its_perfect_zip)
{
    copy_sample("torch/bad-interrupted.pt", "m.pt");
    EXPECT_ERROR(check("m.pt"), CKPT_MISSING, "m.pt", .item = "head.weight", .says = "data/1");
    copy_sample("torch/bad-unpicklable.pt", "m.pt");
    EXPECT_ERROR(check("m.pt"), CKPT_MISSING, "m.pt", .says = "data.pkl");
}

Test(torch_zip, the_version_member_is_needed)
{
    copy_sample("torch/good-state.pt", "m.pt");
    replace_text("m.pt", "/version", "/Xersion");
    replace_text("m.pt", "/version", "/Xersion");
    EXPECT_ERROR(check("m.pt"), CKPT_MISSING, "m.pt", .item = "version");
}

Test(torch_zip, a_storage_must_have_the_size_that_the_pickle_gives)
{
    copy_sample("torch/good-no-crc.pt", "m.pt");
    replace_text("m.pt", "K t", "K!t"); /* the first storage's count of 32 */
    EXPECT_ERROR(check("m.pt"), CKPT_MALFORMED, "m.pt", .item = "embed.weight", .says = "132");
}

Test(torch_zip, a_tensor_must_lie_within_its_storage)
{
    copy_sample("torch/good-no-crc.pt", "m.pt");
    replace_text("m.pt", "K\10K\4\x86", "K\11K\4\x86"); /* the shape (8, 4) */
    EXPECT_ERROR(check("m.pt"), CKPT_MALFORMED, "m.pt", .item = "embed.weight", .says = "beyond");
}

Test(torch_zip, a_cut_names_the_first_lost_tensor)
{
    copy_sample("torch/good-state.pt", "m.bin");
    cut_file("m.bin", tensor_of("m.bin", 'B') + 5);
    EXPECT_ERROR(check("m.bin"), CKPT_TRUNCATED, "m.bin", .item = "head.weight",
                 .says = "2 tensors");
}

Test(torch_zip, tensors_before_a_cut_are_still_checked)
{
    copy_sample("torch/good-state.pt", "m.pt");
    flip_bit("m.pt", tensor_of("m.pt", 'A'));
    cut_file("m.pt", file_size("m.pt") - 1);
    const ckpt_report *report = check("m.pt");
    EXPECT_ERROR(report, CKPT_TRUNCATED, "m.pt", .says = "every tensor is there");
    EXPECT_ERROR(report, CKPT_CHECKSUM, "m.pt", .item = "embed.weight");
}

Test(torch_zip, zeros_at_either_end_are_damage)
{
    copy_sample("torch/good-state.pt", "m.pt");
    uint64_t start = tensor_of("m.pt", 'C');
    zero_range("m.pt", start, file_size("m.pt") - start);
    EXPECT_ERROR(check("m.pt"), CKPT_TRUNCATED, "m.pt", .item = "head.bias");
    copy_sample("torch/good-state.pt", "m.pt");
    zero_range("m.pt", 0, 512);
    EXPECT_ERROR(check("m.pt"), CKPT_MALFORMED, "m.pt", .offset = AT(0));
}

Test(torch_zip, lightning_declares_its_writer)
{
    copy_sample("torch/good-lightning.ckpt", "last.ckpt");
    const char *output, *errors;
    cr_expect_eq(run_command("--json last.ckpt", &output, &errors), 0);
    cr_expect(strstr(output, "\"written_by\":\"PyTorch Lightning 2."), "%s", output);
}

Test(torch_zip, a_promising_name_makes_anything_else_damage)
{
    write_text("empty.pth", "");
    EXPECT_ERROR(check("empty.pth"), CKPT_TRUNCATED, "empty.pth");
    write_text("short.pth", "PK");
    EXPECT_ERROR(check("short.pth"), CKPT_TRUNCATED, "short.pth");
    write_text("pytorch_model.bin", "\1\2\3 no model");
    EXPECT_ERROR(check("pytorch_model.bin"), CKPT_MALFORMED, "pytorch_model.bin");
    write_error_page("page.pt");
    EXPECT_ERROR(check("page.pt"), CKPT_PLACEHOLDER, "page.pt");
    write_lfs_pointer("short.pth");
    EXPECT_ERROR(check("short.pth"), CKPT_PLACEHOLDER, "short.pth");
}

Test(torch_zip, lines_of_text_are_damage_under_the_usual_name_of_a_save)
{
    write_text("train.pt", "bom dia\nboa noite\n");
    expect_unrecognised(check("."));
    copy_path("train.pt", "model.pt");
    EXPECT_ERROR(check("."), CKPT_MALFORMED, "model.pt");
    copy_path("train.pt", "rng_state_0.pth");
    EXPECT_ERROR(check("."), CKPT_MALFORMED, "rng_state_0.pth");
}

Test(torch_zip, lookalikes_are_left_alone)
{
    write_text("site-packages/empty.pth", "");
    write_text("project/easy-install.pth", "./src\nimport site");
    write_text("train.bin", "\x80\2K\1 raw tokens");
    write_text("page.pt", "<html><p tal:content=\"title\"/></html>");
    write_text("mindspore.ckpt", "\n\x90\1\n\6weight\x12\4");
    write_text("bin/launcher.pt", "#!/bin/sh\nexec launcher\n");
    write_file("mobile.ptl", CKPT_LITERAL("\x24\0\0\0PTMF\0\0"));
    expect_unrecognised(check("."));
}

Test(torch_zip, survives_sweeps)
{
    const char *const samples[] = {"views.pt", "rezipped.pt", "frozen.ptl"};
    for (size_t i = 0; i < CKPT_COUNT(samples); i++) {
        copy_sample(text_of("torch/good-%s", samples[i]), "m.pt");
        expect_cuts_found("m.pt", "m.pt");
        expect_damage_survived("m.pt", "m.pt");
        expect_failures_survived("m.pt");
    }
    copy_sample("torch/good-export.pt2", "m.pt2");
    expect_damage_survived("m.pt2", "m.pt2");
    expect_failures_survived("m.pt2");
}
