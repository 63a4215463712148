#include "support/support.h"

SUITE(keras_archive);

#define WEIGHTS "model.weights.h5"

static void copy_model(void)
{
    copy_sample("keras/good-archive/model.keras", "m.keras");
}

Test(keras_archive, stored_and_deflated_members_verify)
{
    copy_sample("keras/good-archive", ".");
    const ckpt_report *report = check(".");
    expect_sound(report, CKPT_VERIFIED);
    const ckpt_artifact *model = expect_artifact(report, "deflated.keras", "keras", CKPT_VERIFIED);
    cr_assert(ckpt_text_starts(ckpt_artifact_written_by(model), "Keras 3."));
    cr_assert(ckpt_text_starts(ckpt_artifact_description(model), "Keras model, 2 tensors"));
}

Test(keras_archive, is_known_under_another_name_even_when_cut)
{
    copy_sample("keras/good-archive/model.keras", "download.zip");
    expect_artifact(check("."), "download.zip", "keras", CKPT_VERIFIED);
    cut_file("download.zip", 3000);
    expect_artifact(check("."), "download.zip", "keras", CKPT_DAMAGED);
}

Test(keras_archive, a_flip_in_the_weights_fails_their_crc)
{
    copy_model();
    uint64_t weights = offset_of("m.keras", CKPT_LITERAL("\x89HDF"));
    expect_flips_found("m.keras", "m.keras", weights, 9000);
    flip_bit("m.keras", weights + 9000);
    EXPECT_ERROR(check("m.keras"), CKPT_CHECKSUM, "m.keras", .item = WEIGHTS);
}

Test(keras_archive, the_weights_are_checked_as_hdf5_in_place)
{
    copy_model();
    uint64_t weights = offset_of("m.keras", CKPT_LITERAL("\x89HDF"));
    uint64_t node = offset_of("m.keras", CKPT_LITERAL("SNOD"));
    flip_bit("m.keras", node);
    ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, true);
    EXPECT_ERROR(check("m.keras"), CKPT_MALFORMED, "m.keras!/" WEIGHTS,
                 .offset = AT(node - weights));
}

Test(keras_archive, a_save_that_raised_lacks_its_weights)
{
    copy_sample("keras/bad-raised", ".");
    EXPECT_ERROR(check("."), CKPT_MISSING, "model.keras", .item = WEIGHTS);
}

Test(keras_archive, needs_its_configuration_but_not_its_metadata)
{
    copy_model();
    for (int place = 0; place < 2; place++) /* the local header and the directory */
        replace_text("m.keras", "metadata.json", "metadata.JSON");
    EXPECT_NOTE(check("."), CKPT_MISSING, "m.keras", .item = "metadata.json");
    for (int place = 0; place < 2; place++)
        replace_text("m.keras", "config.json", "config.JSON");
    EXPECT_ERROR(check("."), CKPT_MISSING, "m.keras", .item = "config.json");
}

Test(keras_archive, a_placeholder_is_named)
{
    write_lfs_pointer("m.keras");
    EXPECT_ERROR(check("."), CKPT_PLACEHOLDER, "m.keras");
}

Test(keras_archive, every_cut_shows)
{
    copy_model();
    expect_cuts_found("m.keras", "m.keras");
}

Test(keras_archive, survives_damage_and_failures)
{
    copy_sample("keras/good-archive", ".");
    expect_damage_survived("deflated.keras", "deflated.keras");
    expect_failures_survived(".");
}
