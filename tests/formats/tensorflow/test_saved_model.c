#include "builder.h"
#include "tensorflow/farmhash.h"

SUITE(tf_saved_model);

#define GRAPH "export/saved_model.pb"
#define FINGERPRINT "export/fingerprint.pb"
#define INDEX "export/variables/variables.index"
#define DATA "export/variables/variables.data-00000-of-00001"
#define ASSET "export/assets/vocab.txt"

static const char *const exports[] = {"saved-model", "graph-export", "text-export",
                                      "frozen-export"};

static void copy_export(const char *kind)
{
    make_folder("export");
    remove_path("export");
    copy_sample(text_of("tensorflow/good-%s", kind), "export");
}

Test(tf_saved_model, is_one_artifact_with_its_writer)
{
    for (size_t i = 0; i < CKPT_COUNT(exports); i++) {
        copy_export(exports[i]);
        const ckpt_report *report = check("export");
        expect_sound(report, CKPT_WELLFORMED);
        const ckpt_artifact *model =
            expect_artifact(report, "export", "tf-saved-model", CKPT_WELLFORMED);
        cr_assert(ckpt_text_starts(ckpt_artifact_written_by(model), "TensorFlow 2."));
        cr_assert_null(ckpt_report_artifact(report, 1));
    }
}

Test(tf_saved_model, is_checked_whole_when_its_graph_is_named)
{
    copy_export("saved-model");
    flip_bit(DATA, 5);
    const ckpt_report *report = check(GRAPH);
    expect_artifact(report, "export", "tf-saved-model", CKPT_DAMAGED);
    EXPECT_ERROR(report, CKPT_CHECKSUM, DATA, .item = "kernel/.ATTRIBUTES/VARIABLE_VALUE");
}

Test(tf_saved_model, finds_every_cut_of_the_graph)
{
    copy_export("frozen-export");
    expect_cuts_found("export", GRAPH);
    expect_damage_survived("export", GRAPH);
}

Test(tf_saved_model, survives_failing_calls)
{
    copy_export("saved-model");
    expect_failures_survived("export");
}

Test(tf_saved_model, sees_zeros_deep_in_the_graph)
{
    copy_export("saved-model");
    zero_range(GRAPH, 4096, 512);
    EXPECT_ERROR(check("export"), CKPT_MALFORMED, GRAPH);
}

Test(tf_saved_model, sees_a_cut_in_a_text_graph)
{
    copy_export("text-export");
    expect_damage_survived("export", GRAPH "txt");
    cut_file(GRAPH "txt", file_size(GRAPH "txt") - 2);
    EXPECT_ERROR(check("export"), CKPT_TRUNCATED, GRAPH "txt");
}

Test(tf_saved_model, requires_the_assets_that_a_graph_names)
{
    for (size_t i = 0; i < CKPT_COUNT(exports); i++) {
        copy_export(exports[i]);
        remove_path(ASSET);
        EXPECT_ERROR(check("export"), CKPT_MISSING, ASSET);
    }
    write_lfs_pointer(ASSET);
    EXPECT_ERROR(check("export"), CKPT_PLACEHOLDER, ASSET);
}

Test(tf_saved_model, accepts_empty_assets_and_any_extras)
{
    copy_export("saved-model");
    write_text(ASSET, "");
    write_text("export/assets.extra/tokenizer.json", "");
    expect_sound(check("export"), CKPT_WELLFORMED);
}

static ckpt_bytes collection_of_asset(const char *key, const char *name)
{
    ckpt_bytes any = tf_message(2, tf_message(2, ckpt_bytes_of(name)));
    return tf_message(4, TF_JOIN(tf_message(2, tf_message(5, tf_message(1, any))),
                                 tf_message(1, ckpt_bytes_of(key))));
}

static void write_graph(ckpt_bytes fields)
{
    write_file(GRAPH, tf_message(2, TF_JOIN(fields, tf_message(2, tf_zeros(0)))));
}

Test(tf_saved_model, knows_assets_by_a_key_that_may_come_last)
{
    write_graph(collection_of_asset("other", "vocab.txt"));
    expect_sound(check("export"), CKPT_WELLFORMED);
    write_graph(collection_of_asset("saved_model_assets", "vocab.txt"));
    EXPECT_ERROR(check("export"), CKPT_MISSING, ASSET);
    write_graph(collection_of_asset("saved_model_assets", "../../outside"));
    EXPECT_NOTE(check("export"), CKPT_REMARK, "export", .item = "../../outside");
}

Test(tf_saved_model, bounds_the_nesting_of_a_graph)
{
    ckpt_bytes attribute = tf_zeros(0);
    for (int i = 0; i < 50; i++)
        attribute = tf_message(2, tf_message(10, tf_message(2, attribute)));
    write_graph(tf_message(2, tf_message(1, tf_message(5, attribute))));
    EXPECT_TROUBLE(check("export"), CKPT_LIMIT, GRAPH);
}

Test(tf_saved_model, requires_variables_if_a_graph_has_a_saver)
{
    for (size_t i = 0; i < CKPT_COUNT(exports) - 1; i++) {
        copy_export(exports[i]);
        remove_path(INDEX);
        EXPECT_ERROR(check("export"), CKPT_MISSING, INDEX);
        remove_path("export/variables");
        EXPECT_ERROR(check("export"), CKPT_MISSING, INDEX);
    }
}

Test(tf_saved_model, requires_its_graph)
{
    for (size_t i = 0; i < 2; i++) {
        copy_export(exports[i]);
        remove_path(GRAPH);
        EXPECT_ERROR(check("export"), CKPT_MISSING, GRAPH);
    }
    write_text("export/tfhub_module.pb", "");
    expect_sound(check("export"), CKPT_VERIFIED);
}

Test(tf_saved_model, is_unfinished_only_until_its_variables_are_merged)
{
    const char *part = "export/variables/variables_temp/part-00000-of-00001.index";
    write_text(part, "");
    EXPECT_ERROR(check("export"), CKPT_UNFINISHED, GRAPH);
    copy_sample("tensorflow/good-saved-model", "export");
    EXPECT_WARNING(check("export"), CKPT_LEFTOVER, "export/variables/variables_temp");
}

Test(tf_saved_model, a_half_written_graph_beside_a_whole_one_does_no_harm)
{
    const char *temporary = GRAPH ".tmp0123456789abcdef0123456789abcdef";
    copy_export("saved-model");
    write_text(temporary, "");
    EXPECT_WARNING(check("export"), CKPT_LEFTOVER, temporary, .next = "rm -- ");
}

Test(tf_saved_model, exposes_variables_of_another_export)
{
    copy_export("saved-model");
    copy_sample("tensorflow/good-graph-export/variables", "export/variables");
    EXPECT_ERROR(check("export"), CKPT_INCONSISTENT, INDEX, .next = "fingerprint.pb");
}

Test(tf_saved_model, does_without_a_fingerprint)
{
    copy_export("saved-model");
    cut_file(FINGERPRINT, 5);
    EXPECT_WARNING(check("export"), CKPT_TRUNCATED, FINGERPRINT);
    cut_file(FINGERPRINT, 0);
    expect_sound(check("export"), CKPT_WELLFORMED);
}

Test(tf_saved_model, is_verified_only_if_the_hash_of_its_graph_happens_to_match)
{
    write_graph(collection_of_asset("other", text_of("%080d", 0)));
    uint64_t hash;
    cr_assert(
        ckpt_tf_fingerprint64(ckpt_cursor_over(read_file(GRAPH), 0, &(ckpt_fault){0}), &hash));
    write_file(FINGERPRINT, tf_number(1, hash));
    expect_sound(check("export"), CKPT_VERIFIED);
    write_file(FINGERPRINT, tf_number(1, hash + 1));
    expect_sound(check("export"), CKPT_WELLFORMED);
}

Test(tf_saved_model, checks_keras_metadata)
{
    copy_export("saved-model");
    ckpt_bytes metadata = tf_message(1, tf_message(3, CKPT_LITERAL("root")));
    write_file("export/keras_metadata.pb", metadata);
    expect_sound(check("export"), CKPT_WELLFORMED);
    cut_file("export/keras_metadata.pb", metadata.size - 1);
    EXPECT_ERROR(check("export"), CKPT_TRUNCATED, "export/keras_metadata.pb");
}

Test(tf_saved_model, says_when_the_graph_is_a_bare_one)
{
    write_file(GRAPH, tf_message(1, tf_message(1, CKPT_LITERAL("input"))));
    const ckpt_report *report = check("export");
    expect_sound(report, CKPT_WELLFORMED);
    cr_assert(strstr(ckpt_report_advice(report), "GraphDef"));
}

Test(tf_saved_model, checks_the_variables_beside_a_chunked_graph)
{
    copy_export("saved-model");
    move_path(GRAPH, "export/saved_model.cpb");
    EXPECT_WARNING(check("export"), CKPT_UNSUPPORTED, "export/saved_model.cpb");
    flip_bit(DATA, 5);
    EXPECT_ERROR(check("export"), CKPT_CHECKSUM, DATA);
}

Test(tf_saved_model, a_meta_graph_may_stand_alone)
{
    copy_sample("tensorflow/good-saver", "run");
    move_path("run/model.ckpt-10.meta", "graph.meta");
    expect_artifact(check("graph.meta"), "graph.meta", "tf-meta", CKPT_WELLFORMED);
    expect_damage_survived("graph.meta", "graph.meta");
    cut_file("graph.meta", 3000);
    EXPECT_ERROR(check("graph.meta"), CKPT_TRUNCATED, "graph.meta");
    write_text("graph.meta", "graph_def <\n  node: [{ name: \"a\" }, { name: \"b\" }]\n>\n");
    const ckpt_artifact *text =
        expect_artifact(check("graph.meta"), "graph.meta", "tf-meta", CKPT_WELLFORMED);
    cr_assert(strstr(ckpt_artifact_description(text), "2 nodes"));
}
