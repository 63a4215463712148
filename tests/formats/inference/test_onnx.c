#include "support/support.h"

SUITE(inference_onnx);

#define MODEL "model.onnx"
#define DATA "model.onnx.data"

static const ckpt_report *check_edited(const char *sample, const char *old, const char *replacement)
{
    copy_sample(text_of("inference/good-%s", sample), strchr(sample, '.') ? MODEL : ".");
    replace_text(MODEL, old, replacement);
    return check(MODEL);
}

Test(inference_onnx, written_models_are_wellformed)
{
    copy_sample("inference", ".");
    expect_sound(check("good-external"), CKPT_WELLFORMED);
    expect_sound(check("good-file-each"), CKPT_WELLFORMED);
    const ckpt_report *report = check("good-inline.onnx");
    expect_sound(report, CKPT_WELLFORMED);
    cr_assert_str_eq(ckpt_artifact_written_by(
                         expect_artifact(report, "good-inline.onnx", "onnx", CKPT_WELLFORMED)),
                     "sampler 1.2");
}

Test(inference_onnx, a_cut_between_fields_is_found)
{
    copy_sample("inference/good-inline.onnx", MODEL);
    cut_file(MODEL, file_size(MODEL) - 4);
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, MODEL, .says = "operator set");
    cut_file(MODEL, 100);
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, MODEL, .says = "within the graph");
    cut_file(MODEL, 0);
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, MODEL, .says = "before its graph");
}

Test(inference_onnx, the_oldest_models_need_no_operator_set)
{
    copy_sample("inference/good-inline.onnx", MODEL);
    cut_file(MODEL, file_size(MODEL) - 4);
    overwrite(MODEL, 1, CKPT_LITERAL("\x02"));
    expect_sound(check("."), CKPT_WELLFORMED);
}

Test(inference_onnx, a_lost_later_operator_set_is_suspected)
{
    EXPECT_WARNING(check_edited("inline.onnx", "\x22\x02If", "\x3a\x02ml"), CKPT_INCONSISTENT,
                   MODEL, .says = "\"ml\"");
    append_bytes(MODEL, CKPT_LITERAL("\x42\x06\n\x02ml\x10\x01"));
    expect_sound(check("."), CKPT_WELLFORMED);
}

Test(inference_onnx, a_model_appended_to_itself_is_malformed)
{
    copy_sample("inference/good-inline.onnx", MODEL);
    append_bytes(MODEL, read_file(MODEL));
    EXPECT_ERROR(check("."), CKPT_MALFORMED, MODEL, .says = "second graph");
}

Test(inference_onnx, data_must_fill_the_shape)
{
    static const char *const cases[][3] = {
        {"\x08\x08\x08\x08\x10\x01", "\x08\x08\x08\x07\x10\x01", "dense"},
        {"\x08\x04\x08\x08\x10\x01", "\x08\x05\x08\x08\x10\x01", "out"},
        {"\x08\x06\x10\x01", "\x08\x07\x10\x01", "floats"},
        {"\x08\x03\x10\x07", "\x08\x04\x10\x07", "counts"},
        {"\x08\x03\x10\x16", "\x08\x05\x10\x16", "nibbles"},
        {"\x08\x02\x10\x08", "\x08\x03\x10\x08", "words"},
    };
    for (size_t i = 0; i < CKPT_COUNT(cases); i++)
        EXPECT_ERROR(check_edited("inline.onnx", cases[i][0], cases[i][1]), CKPT_MALFORMED, MODEL,
                     .item = cases[i][2]);
}

/* "J" is the tag of raw_data, and "z" that of a field that ONNX does not have. */
Test(inference_onnx, weights_without_data_are_damage_but_a_tiny_constant_only_warns)
{
    EXPECT_ERROR(check_edited("inline.onnx", "denseJ", "densez"), CKPT_MALFORMED, MODEL,
                 .item = "dense", .says = "no data");
    EXPECT_WARNING(check_edited("inline.onnx", "fillJ", "fillz"), CKPT_MALFORMED, MODEL,
                   .item = "fill", .says = "no data");
}

Test(inference_onnx, a_model_needs_its_ir_version)
{
    copy_sample("inference/good-inline.onnx", MODEL);
    write_file(MODEL, ckpt_bytes_after(read_file(MODEL), 2));
    EXPECT_ERROR(check(MODEL), CKPT_MALFORMED, MODEL, .offset = AT(0), .says = "ir_version");
}

Test(inference_onnx, the_ort_format_is_no_damage)
{
    write_file(MODEL, CKPT_LITERAL("\x14\0\0\0ORTM and a flatbuffer"));
    expect_artifact(check(MODEL), MODEL, "onnx", CKPT_UNCHECKED);
}

Test(inference_onnx, packed_dimensions_are_sound)
{
    expect_sound(check_edited("inline.onnx", "\x08\x08\x08\x08\x10\x01", "\n\x02\x08\x08\x10\x01"),
                 CKPT_WELLFORMED);
}

Test(inference_onnx, a_newer_type_does_not_pass_unseen)
{
    const ckpt_report *report =
        check_edited("inline.onnx", "\x08\x08\x10\x01\x42", "\x08\x08\x10\x63\x42");
    EXPECT_WARNING(report, CKPT_UNSUPPORTED, MODEL, .item = "dense");
    cr_assert_eq(ckpt_report_exit_status(report), 2);
}

/* The 256 bytes of "dense" hold 341 elements of six bits, and its shape becomes 11 by 31 or 32. */
Test(inference_onnx, six_bit_floats_are_padded_to_a_byte)
{
    const char *dense = "\x08\x08\x08\x08\x10\x01", *nibbles = "\x08\x03\x10\x16";
    expect_sound(check_edited("inline.onnx", dense, "\x08\x0b\x08\x1f\x10\x1b"), CKPT_WELLFORMED);
    EXPECT_ERROR(check_edited("inline.onnx", dense, "\x08\x0b\x08\x20\x10\x1b"), CKPT_MALFORMED,
                 MODEL, .item = "dense");
    expect_sound(check_edited("inline.onnx", nibbles, "\x08\x02\x10\x1c"), CKPT_WELLFORMED);
    EXPECT_ERROR(check_edited("inline.onnx", nibbles, "\x08\x03\x10\x1c"), CKPT_MALFORMED, MODEL,
                 .item = "nibbles");
}

Test(inference_onnx, external_data_must_reach_as_far_as_subgraphs_need)
{
    copy_sample("inference/good-external", ".");
    append_bytes(DATA, CKPT_LITERAL("unused"));
    expect_artifact(check(DATA), MODEL, "onnx", CKPT_WELLFORMED);
    cut_file(DATA, 500);
    EXPECT_ERROR(check(MODEL), CKPT_TRUNCATED, DATA, .item = "out");
    remove_path(DATA);
    EXPECT_ERROR(check(MODEL), CKPT_MISSING, DATA);
}

Test(inference_onnx, without_a_length_the_shape_gives_it)
{
    expect_sound(check_edited("file-each", "length", "unused"), CKPT_WELLFORMED);
    cut_file("dense", 255);
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, "dense", .item = "dense");
}

Test(inference_onnx, bad_references_are_malformed)
{
    EXPECT_ERROR(check_edited("external", "256", "-56"), CKPT_MALFORMED, MODEL, .item = "out");
    EXPECT_ERROR(check_edited("external", "128", "127"), CKPT_MALFORMED, MODEL,
                 .says = "127 bytes");
    EXPECT_ERROR(check_edited("external", "location", "anywhere"), CKPT_MALFORMED, MODEL,
                 .says = "no location");
    EXPECT_ERROR(check_edited("external", DATA, "../el.onnx.data"), CKPT_MALFORMED, MODEL);
    EXPECT_ERROR(check_edited("external", DATA, "/odel.onnx.data"), CKPT_MALFORMED, MODEL);
}

Test(inference_onnx, external_weights_are_scanned)
{
    copy_sample("inference/good-external", ".");
    overwrite(DATA, 8, CKPT_LITERAL("\x00\x00\xc0\x7f"));
    EXPECT_WARNING(check("."), CKPT_NAN, DATA, .item = "dense");
}

Test(inference_onnx, survives_the_sweeps)
{
    copy_sample("inference/good-external", ".");
    expect_cuts_found(".", MODEL);
    expect_cuts_found(".", DATA);
    expect_damage_survived(".", MODEL);
    expect_failures_survived(".");
}
