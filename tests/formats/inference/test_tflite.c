#include "formats/data/pack.h"

SUITE(tflite);

#define NAME "a.tflite"
#define WEIGHTS CKPT_LITERAL("\0\0\xc0\x3f\0\0\xc0\x3f")

Test(tflite, passes_under_any_name_and_with_labels_appended)
{
    copy_sample("tflite", "all");
    move_path("all/good-int8.tflite", "all/model.bin");
    write_text("labels/labels.txt", "cat\n");
    pack_folder("labels", "labels.zip");
    append_bytes("all/good-float.tflite", read_file("labels.zip"));
    const ckpt_report *report = check("all");
    expect_sound(report, CKPT_WELLFORMED);
    expect_artifact(report, "all/model.bin", "tflite", CKPT_WELLFORMED);
    write_text("notes", "See TFL3 in the schema\n");
    expect_unrecognised(check("notes"));
}

Test(tflite, every_cut_is_found)
{
    copy_sample("tflite/good-float.tflite", NAME);
    expect_cuts_found(NAME, NAME);
    write_lfs_pointer(NAME);
    EXPECT_ERROR(check(NAME), CKPT_PLACEHOLDER, NAME);
    copy_sample("tflite/good-outside.tflite", NAME);
    uint64_t size = offset_of(NAME, WEIGHTS) + 100;
    cut_file(NAME, size);
    EXPECT_ERROR(check(NAME), CKPT_TRUNCATED, NAME, .offset = AT(size), .says = "lost");
}

Test(tflite, weights_must_fill_their_shape_and_be_numbers)
{
    copy_sample("tflite/good-float.tflite", NAME);
    uint64_t weights = offset_of(NAME, WEIGHTS);
    overwrite(NAME, weights + 40, CKPT_LITERAL("\0\0\xc0\x7f"));
    EXPECT_WARNING(check(NAME), CKPT_NAN, NAME, .says = "index 10");
    overwrite(NAME, weights - 4, CKPT_LITERAL("\0\x08"));
    EXPECT_ERROR(check(NAME), CKPT_MALFORMED, NAME, .offset = AT(weights), .says = "shape");
}

Test(tflite, a_hole_in_the_graph_is_found)
{
    copy_sample("tflite/good-float.tflite", NAME);
    zero_range(NAME, file_size(NAME) - 400, 200);
    EXPECT_ERROR(check(NAME), CKPT_MALFORMED, NAME, .says = "flatbuffer");
}

Test(tflite, diff_names_the_changed_tensor_in_either_layout)
{
    copy_sample("tflite/good-float.tflite", "a/" NAME);
    copy_sample("tflite/good-outside.tflite", "b/" NAME);
    const char *output;
    run_command("diff a b", &output, NULL);
    cr_assert_null(strstr(output, "matmul"), "%s", output);
    flip_bit("b/" NAME, offset_of("b/" NAME, WEIGHTS));
    cr_assert_eq(run_command("diff a b", &output, NULL), 1);
    cr_assert(strstr(output, "matmul"), "%s", output);
}

Test(tflite, survives_damage_and_failures)
{
    copy_sample("tflite/good-int8.tflite", NAME);
    expect_damage_survived(NAME, NAME);
    expect_failures_survived(NAME);
}
