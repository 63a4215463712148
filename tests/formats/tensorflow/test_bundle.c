#include "builder.h"

SUITE(tf_bundle);

#define INDEX "ckpt-2.index"
#define DATA "ckpt-2.data-00000-of-00001"
#define VALUE(name) name "/.ATTRIBUTES/VARIABLE_VALUE"

static void copy_run(void)
{
    copy_sample("tensorflow/good-checkpoint", ".");
}

Test(tf_bundle, verifies_what_tensorflow_writes)
{
    static const char *const samples[] = {"checkpoint", "dtypes", "strings", "iterator",
                                          "sliced",     "saver",  "cache"};
    static const char *const prefixes[] = {"ckpt-1", "all",           "text", "input",
                                           "big",    "model.ckpt-10", "train"};
    for (size_t i = 0; i < CKPT_COUNT(samples); i++) {
        copy_sample(text_of("tensorflow/good-%s", samples[i]), samples[i]);
        expect_sound(check(text_of("%s/%s", samples[i], prefixes[i])), CKPT_VERIFIED);
    }
}

Test(tf_bundle, is_reported_by_its_prefix_whichever_file_is_named)
{
    copy_sample("tensorflow/good-saver", "run");
    static const char *const endings[] = {"", ".index", ".data-00001-of-00002", ".meta"};
    for (size_t i = 0; i < CKPT_COUNT(endings); i++) {
        const ckpt_report *report = check(text_of("run/model.ckpt-10%s", endings[i]));
        expect_artifact(report, "run/model.ckpt-10", "tf-bundle", CKPT_VERIFIED);
        cr_assert_null(ckpt_report_artifact(report, 1));
        cr_assert_eq(ckpt_report_advice(report) != NULL, i > 0);
    }
    const ckpt_artifact *save =
        expect_artifact(check("run"), "run/model.ckpt-10", "tf-bundle", CKPT_VERIFIED);
    cr_assert(ckpt_text_starts(ckpt_artifact_written_by(save), "TensorFlow 2."));
    cr_assert_eq(ckpt_artifact_step(save), 10);
}

Test(tf_bundle, may_have_an_empty_prefix)
{
    copy_run();
    move_path(INDEX, "run/.index");
    move_path(DATA, "run/.data-00000-of-00001");
    write_text("run/checkpoint", "model_checkpoint_path: \".\"\n");
    const ckpt_report *report = check("run");
    cr_assert_eq(ckpt_report_exit_status(report), 0);
    expect_artifact(report, "run", "tf-bundle", CKPT_VERIFIED);
}

Test(tf_bundle, names_the_tensor_that_changed)
{
    copy_run();
    flip_bit(DATA, 4000);
    EXPECT_ERROR(check("ckpt-2"), CKPT_CHECKSUM, DATA, .item = VALUE("body/kernel"));
}

Test(tf_bundle, finds_every_cut_and_flip)
{
    copy_sample("tensorflow/good-dtypes", ".");
    expect_cuts_found("all", "all.index");
    expect_cuts_found("all", "all.data-00000-of-00001");
    expect_flips_found("all", "all.index", 0, file_size("all.index"));
    expect_flips_found("all", "all.data-00000-of-00001", 0, file_size("all.data-00000-of-00001"));
}

Test(tf_bundle, survives_failing_calls)
{
    copy_sample("tensorflow/good-saver", ".");
    copy_sample("tensorflow/good-strings", ".");
    expect_failures_survived(".");
}

Test(tf_bundle, reports_a_cut_shard)
{
    copy_run();
    cut_file(DATA, 5000);
    EXPECT_ERROR(check("ckpt-2"), CKPT_TRUNCATED, DATA);
}

Test(tf_bundle, reports_files_appended_to_themselves)
{
    copy_run();
    uint64_t data_size = file_size(DATA), index_size = file_size(INDEX);
    append_bytes(DATA, read_file(DATA));
    append_bytes(INDEX, read_file(INDEX));
    const ckpt_report *report = check("ckpt-2");
    EXPECT_ERROR(report, CKPT_MALFORMED, DATA, .offset = AT(data_size));
    EXPECT_ERROR(report, CKPT_MALFORMED, INDEX, .offset = AT(index_size));
}

Test(tf_bundle, reports_placeholders)
{
    copy_run();
    write_lfs_pointer(DATA);
    write_error_page("ckpt-1.index");
    const ckpt_report *report = check(".");
    EXPECT_ERROR(report, CKPT_PLACEHOLDER, DATA);
    EXPECT_ERROR(report, CKPT_PLACEHOLDER, "ckpt-1.index");
}

Test(tf_bundle, reports_a_shard_of_another_save)
{
    copy_run();
    write_file(DATA, read_file("ckpt-1.data-00000-of-00001"));
    EXPECT_ERROR(check("ckpt-2"), CKPT_CHECKSUM, DATA, .item = VALUE("head/kernel"));
}

Test(tf_bundle, requires_the_shards_in_use)
{
    copy_sample("tensorflow/good-saver", ".");
    remove_path("model.ckpt-10.data-00001-of-00002");
    EXPECT_ERROR(check("."), CKPT_MISSING, "model.ckpt-10.data-00001-of-00002");
}

Test(tf_bundle, needs_no_shard_that_is_unused)
{
    copy_sample("tensorflow/good-cache", ".");
    cr_assert_eq(ckpt_report_exit_status(check("nothing")), 0);
}

Test(tf_bundle, accepts_a_shard_of_no_bytes)
{
    TF_WRITE_BUNDLE(tf_zeros(0), TF_ROW("a", tf_bytes_entry(0, "")));
    expect_sound(check("t"), CKPT_VERIFIED);
}

Test(tf_bundle, warns_of_shards_from_an_overwritten_save)
{
    copy_run();
    write_text("ckpt-2.data-00001-of-00002", "older");
    const ckpt_report *report = check("ckpt-2");
    EXPECT_WARNING(report, CKPT_LEFTOVER, "ckpt-2.data-00001-of-00002");
    expect_artifact(report, "ckpt-2", "tf-bundle", CKPT_VERIFIED);
}

static void write_padded(void)
{
    TF_WRITE_BUNDLE(
        TF_JOIN(CKPT_LITERAL("second"), tf_zeros(10), CKPT_LITERAL("one"), tf_zeros(13)),
        TF_ROW("a", tf_bytes_entry(16, "one")), TF_ROW("b", tf_bytes_entry(0, "second")),
        TF_ROW("c", tf_bytes_entry(16, "")));
}

Test(tf_bundle, accepts_padding_and_any_order_of_tensors)
{
    write_padded();
    const ckpt_report *report = check("t");
    expect_sound(report, CKPT_VERIFIED);
    cr_assert_null(ckpt_artifact_finding(ckpt_report_artifact(report, 0), 0));
}

Test(tf_bundle, accounts_for_every_byte_of_padding)
{
    write_padded();
    expect_flips_found("t", TF_DATA, 0, file_size(TF_DATA));
}

Test(tf_bundle, only_notes_surplus_zeros)
{
    write_padded();
    append_bytes(TF_DATA, tf_zeros(20000));
    EXPECT_NOTE(check("t"), CKPT_TRAILING, TF_DATA, .offset = AT(19));
    flip_bit(TF_DATA, 10000);
    EXPECT_ERROR(check("t"), CKPT_MALFORMED, TF_DATA, .offset = AT(10000));
}

Test(tf_bundle, checks_the_graph_beside_it)
{
    copy_sample("tensorflow/good-saver", ".");
    cut_file("model.ckpt-10.meta", 5000);
    EXPECT_ERROR(check("model.ckpt-10"), CKPT_TRUNCATED, "model.ckpt-10.meta");
    cut_file("model.ckpt-10.meta", 0);
    EXPECT_ERROR(check("model.ckpt-10"), CKPT_TRUNCATED, "model.ckpt-10.meta");
}

Test(tf_bundle, leaves_the_meta_files_of_other_programs_alone)
{
    copy_run();
    write_text("ckpt-2.meta", "{\"epoch\": 2}");
    write_text(INDEX ".meta", "fileFormatVersion: 2\n");
    cr_assert_eq(ckpt_report_exit_status(check(".")), 0);
}

Test(tf_bundle, tells_an_error_reply_from_such_settings)
{
    copy_run();
    write_text("ckpt-2.meta", "{\"error\": \"Repository not found\"}");
    EXPECT_ERROR(check("ckpt-2"), CKPT_PLACEHOLDER, "ckpt-2.meta");
}

Test(tf_bundle, leaves_the_indexes_of_other_programs_alone)
{
    write_text("vectors.index", "IxF2 and the vectors");
    write_text("vectors.meta", "dimensions=8\n");
    write_text("empty.index", "");
    expect_unrecognised(check("."));
}

Test(tf_bundle, claims_a_lone_index_that_the_state_names)
{
    copy_run();
    remove_path(DATA);
    cut_file(INDEX, 0);
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, INDEX);
}

Test(tf_bundle, tells_a_cache_from_a_save)
{
    copy_sample("tensorflow/good-cache", ".");
    const ckpt_artifact *cache =
        expect_artifact(check("train"), "train", "tf-bundle", CKPT_VERIFIED);
    cr_assert(ckpt_text_starts(ckpt_artifact_description(cache), "tf.data cache, 40 tensors"));
}
