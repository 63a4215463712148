#include "support/support.h"

SUITE(keras_preset);

#define PIECES "p/assets/tokenizer/vocabulary.spm"

static void copy_preset(void)
{
    copy_sample("keras/good-preset", "p");
}

static void expect_one_sound_preset(void)
{
    const ckpt_report *report = check("p");
    expect_sound(report, CKPT_WELLFORMED);
    expect_artifact(report, "p", "keras-preset", CKPT_WELLFORMED);
    cr_assert_null(ckpt_report_artifact(report, 1));
    cr_assert_null(ckpt_report_unrecognised(report, 0));
}

Test(keras_preset, is_not_taken_for_a_hugging_face_model)
{
    copy_preset();
    expect_one_sound_preset();
    const char *writer = ckpt_artifact_written_by(ckpt_report_artifact(check("p"), 0));
    cr_assert(ckpt_text_starts(writer, "KerasHub 0."));
}

Test(keras_preset, a_backbone_may_stand_alone_and_be_sharded)
{
    copy_preset();
    remove_path("p/tokenizer.json");
    remove_path("p/assets");
    expect_one_sound_preset();
    remove_path("p/model.weights.h5");
    copy_sample("keras/good-sharded", "p");
    expect_one_sound_preset();
    remove_path("p/model_00001.weights.h5");
    EXPECT_ERROR(check("p"), CKPT_MISSING, "p/model_00001.weights.h5");
}

Test(keras_preset, each_file_is_needed_but_the_metadata)
{
    static const char *const needed[] = {"p/config.json", "p/model.weights.h5", "p/tokenizer.json",
                                         PIECES};
    copy_preset();
    for (size_t i = 0; i < CKPT_COUNT(needed); i++) {
        move_path(needed[i], "aside");
        EXPECT_ERROR(check("p"), CKPT_MISSING, needed[i]);
        move_path("aside", needed[i]);
    }
    remove_path("p/metadata.json");
    expect_one_sound_preset();
}

Test(keras_preset, a_tokenizer_may_stand_alone_with_the_files_of_its_kind)
{
    static const struct {
        const char *sample, *file;
    } kinds[] = {
        {"wordpiece", "vocabulary.txt"}, {"pairs", "vocabulary.json"}, {"pairs", "merges.txt"}};
    for (size_t i = 0; i < CKPT_COUNT(kinds); i++) {
        copy_sample(text_of("keras/good-tokenizers/%s", kinds[i].sample), "p");
        expect_one_sound_preset();
        const char *file = text_of("p/assets/tokenizer/%s", kinds[i].file);
        write_lfs_pointer(file);
        EXPECT_ERROR(check("p"), CKPT_PLACEHOLDER, file);
        remove_path(file);
        EXPECT_ERROR(check("p"), CKPT_MISSING, file);
        remove_path("p");
    }
}

Test(keras_preset, the_tokenizer_inside_a_preprocessor_needs_its_vocabulary)
{
    copy_sample("keras/good-tokenizers/wordpiece", "p");
    remove_path("p/tokenizer.json");
    expect_one_sound_preset();
    remove_path("p/assets");
    EXPECT_ERROR(check("p"), CKPT_MISSING, "p/assets/tokenizer/vocabulary.txt");
}

Test(keras_preset, the_vocabulary_lies_under_the_stem_of_the_tokenizers_file)
{
    copy_preset();
    replace_text("p/tokenizer.json", "tokenizer.json", "t5_tokenizer.json");
    move_path("p/tokenizer.json", "p/t5_tokenizer.json");
    EXPECT_ERROR(check("p"), CKPT_MISSING, "p/assets/t5_tokenizer/vocabulary.spm");
    move_path("p/assets/tokenizer", "p/assets/t5_tokenizer");
    expect_one_sound_preset();
}

Test(keras_preset, a_users_tokenizer_needs_only_some_asset)
{
    copy_preset();
    replace_text("p/tokenizer.json", "keras_hub.src.models", "mine");
    move_path(PIECES, "p/assets/tokenizer/pieces");
    expect_one_sound_preset();
    remove_path("p/assets/tokenizer/pieces");
    EXPECT_ERROR(check("p"), CKPT_MISSING, "p/assets/tokenizer");
}

Test(keras_preset, a_download_for_the_tokenizer_has_no_weights)
{
    copy_preset();
    remove_path("p/metadata.json");
    remove_path("p/model.weights.h5");
    EXPECT_WARNING(check("p"), CKPT_MISSING, "p/model.weights.h5");
}

Test(keras_preset, a_hub_cache_holds_only_what_was_asked_for)
{
    copy_sample("keras/good-preset", "snapshots/p");
    move_path("snapshots/p/config.json", "blobs/config");
    make_link("../../blobs/config", "snapshots/p/config.json");
    remove_path("snapshots/p/model.weights.h5");
    EXPECT_NOTE(check("snapshots/p"), CKPT_MISSING, "snapshots/p/model.weights.h5");
}

Test(keras_preset, task_weights_and_the_vocabulary_are_checked)
{
    copy_preset();
    write_text("p/task.weights.h5", "");
    cut_file(PIECES, 20);
    const ckpt_report *report = check("p");
    EXPECT_ERROR(report, CKPT_TRUNCATED, "p/task.weights.h5");
    EXPECT_ERROR(report, CKPT_TRUNCATED, PIECES);
}

Test(keras_preset, a_cut_in_any_document_shows)
{
    copy_preset();
    expect_cuts_found("p", "p/metadata.json");
    expect_cuts_found("p", "p/config.json");
    copy_sample("keras/good-tokenizers/pairs", "alone");
    expect_cuts_found("alone", "alone/tokenizer.json");
}

Test(keras_preset, survives_failures)
{
    copy_preset();
    expect_failures_survived("p");
}
