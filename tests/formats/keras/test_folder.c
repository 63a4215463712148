#include "support/support.h"

SUITE(keras_folder);

static void copy_model(void)
{
    copy_sample("keras/good-folder", "m");
}

Test(keras_folder, is_one_artifact_with_or_without_metadata)
{
    copy_model();
    write_text("m/assets/layers/lookup/vocabulary.txt", "");
    expect_sound(check("m"), CKPT_WELLFORMED);
    remove_path("m/metadata.json");
    const ckpt_report *report = check("m");
    expect_artifact(report, "m", "keras-folder", CKPT_WELLFORMED);
    cr_assert_null(ckpt_report_artifact(report, 1));
}

Test(keras_folder, needs_its_weights_and_its_configuration)
{
    copy_model();
    move_path("m/config.json", "config");
    EXPECT_ERROR(check("m"), CKPT_MISSING, "m/config.json");
    move_path("config", "m/config.json");
    remove_path("m/model.weights.h5");
    EXPECT_ERROR(check("m"), CKPT_MISSING, "m/model.weights.h5");
}

Test(keras_folder, a_cut_in_either_document_shows)
{
    copy_model();
    expect_cuts_found("m", "m/metadata.json");
    expect_cuts_found("m", "m/config.json");
}

Test(keras_folder, weights_beside_another_programs_settings_stand_alone)
{
    copy_model();
    write_text("m/config.json", "{\"epochs\": 3}");
    expect_artifact(check("m"), "m/model.weights.h5", "hdf5", CKPT_WELLFORMED);
}

Test(keras_folder, an_architecture_alone_is_no_save)
{
    copy_sample("keras/good-folder/config.json", "m/config.json");
    expect_unrecognised(check("m"));
}

Test(keras_folder, untyped_pairs_of_bytes_are_bfloat16)
{
    enum { KERNEL = 9488 };
    copy_model();
    overwrite("m/model.weights.h5", KERNEL, CKPT_LITERAL("\x81\x7f"));
    EXPECT_WARNING(check("m"), CKPT_NAN, "m/model.weights.h5", .item = "layers/dense/vars/0");
}

Test(keras_folder, survives_failures)
{
    copy_model();
    expect_failures_survived("m");
}
