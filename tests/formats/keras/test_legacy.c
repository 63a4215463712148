#include "support/support.h"

SUITE(keras_legacy);

static void copy_model(void)
{
    copy_sample("keras/good-legacy", ".");
}

Test(keras_legacy, names_its_writer)
{
    copy_model();
    const ckpt_artifact *model = expect_artifact(check("."), "model.h5", "hdf5", CKPT_WELLFORMED);
    cr_assert(ckpt_text_starts(ckpt_artifact_written_by(model), "Keras 2."));
    cr_assert(ckpt_text_starts(ckpt_artifact_description(model), "Keras model in HDF5, 2 tensors"));
}

Test(keras_legacy, a_listed_weight_must_exist)
{
    copy_model();
    replace_text("model.h5", "fc0/bias:0", "fc0/beta:0");
    EXPECT_ERROR(check("."), CKPT_MISSING, "model.h5", .item = "model_weights/fc0/fc0/beta:0");
}

Test(keras_legacy, a_listed_layer_must_exist)
{
    copy_model();
    overwrite("model.h5", offset_of("model.h5", CKPT_LITERAL("\3\0\0\0\0\0\0\0fc0")) + 10,
              CKPT_LITERAL("1"));
    EXPECT_ERROR(check("."), CKPT_MISSING, "model.h5", .item = "model_weights/fc1");
}

Test(keras_legacy, a_model_must_have_its_weights)
{
    copy_model();
    replace_text("model.h5", "model_weights", "model_weighty");
    EXPECT_ERROR(check("."), CKPT_MISSING, "model.h5", .item = "model_weights");
}

Test(keras_legacy, the_architecture_must_be_json)
{
    copy_model();
    zero_range("model.h5", offset_of("model.h5", CKPT_LITERAL("Sequential")), 64);
    EXPECT_ERROR(check("."), CKPT_MALFORMED, "model.h5", .item = "model_config");
}

Test(keras_legacy, a_damaged_save_points_to_the_one_before)
{
    copy_sample("keras/good-legacy/model.h5", "epoch-1.h5");
    write_text("epoch-2.h5", "");
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, "epoch-2.h5", .next = "epoch-1.h5");
}

Test(keras_legacy, survives_damage_and_failures)
{
    copy_model();
    expect_damage_survived(".", "model.h5");
    expect_failures_survived(".");
}
