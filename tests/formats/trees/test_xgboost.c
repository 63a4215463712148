#include "formats/data/pack.h"

SUITE(xgboost);

/* Where the items of a typed list of the first tree begin. */
static uint64_t items_of(const char *key)
{
    return offset_of("trees.ubj", ckpt_bytes_of(key)) + strlen(key) + strlen("[$d#L") + 8;
}

Test(xgboost, every_kind_of_booster_is_wellformed_and_shows_every_cut)
{
    copy_sample("trees/good-xgboost", ".");
    const ckpt_report *report = check(".");
    expect_sound(report, CKPT_WELLFORMED);
    expect_artifact(report, "linear.json", "xgboost", CKPT_WELLFORMED);
    expect_cuts_found("trees.ubj", "trees.ubj");
    expect_cuts_found("dart.json", "dart.json");
    move_path("vectors.ubj", "0001.model");
    expect_artifact(check("0001.model"), "0001.model", "xgboost", CKPT_WELLFORMED);
}

Test(xgboost, other_documents_draw_no_alarm)
{
    copy_sample("trees/other-xgboost", ".");
    write_text("a.json", "{\"learner\": {\"attributes\": [], \"rate\": 0.1}}");
    write_text("b.ubj", "{i\1aT}");
    expect_unrecognised(check("."));
}

Test(xgboost, the_name_claims_what_is_left_of_a_model)
{
    write_text("a.ubj", "");
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, "a.ubj");
    write_file("a.ubj", CKPT_LITERAL("{\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"));
    EXPECT_ERROR(check("."), CKPT_MALFORMED, "a.ubj", .offset = AT(1));
    write_lfs_pointer("a.ubj");
    EXPECT_ERROR(check("."), CKPT_PLACEHOLDER, "a.ubj");
}

Test(xgboost, parts_that_disagree_are_malformed)
{
    static const char *const changes[][3] = {
        {"\"num_trees\":\"2\"", "\"num_trees\":\"3\"", "declares 3 trees"},
        {"\"tree_info\":[0,0]", "\"tree_info\":[0]", "tree_info"},
        {"\"num_nodes\":\"5\"", "\"num_nodes\":\"7\"", "tree 0 has 7 nodes"},
        {"\"num_nodes\":\"7\"", "\"num_nodes\":\"99999999999999\"", "tree 1 has"},
        {"\"left_children\":[1,-1,3", "\"left_children\":[1,-1,9", "a node that it lacks"},
        {"\"split_indices\":[0", "\"split_indices\":[3", "a feature"},
        {"\"sum_hessian\"", "\"sum_hessiam\"", "sum_hessian"},
        {"\"objective\"", "\"objectivd\"", "objective"},
    };
    for (size_t i = 0; i < CKPT_COUNT(changes); i++) {
        copy_sample("trees/good-xgboost/trees.json", "a.json");
        replace_text("a.json", changes[i][0], changes[i][1]);
        EXPECT_ERROR(check("a.json"), CKPT_MALFORMED, "a.json", .says = changes[i][2]);
    }
}

Test(xgboost, a_hole_within_one_list_makes_a_circle)
{
    copy_sample("trees/good-xgboost", ".");
    zero_range("trees.ubj", items_of("left_children"), 8);
    EXPECT_ERROR(check("trees.ubj"), CKPT_MALFORMED, "trees.ubj", .says = "twice");
}

Test(xgboost, a_huge_count_is_a_cut_at_once)
{
    copy_sample("trees/good-xgboost", ".");
    overwrite("trees.ubj", items_of("parents") - 8, CKPT_LITERAL("\x7f"));
    EXPECT_ERROR(check("trees.ubj"), CKPT_TRUNCATED, "trees.ubj",
                 .offset = AT(items_of("parents")));
}

Test(xgboost, deep_nesting_is_a_limit)
{
    write_file("a.ubj",
               joined(CKPT_LITERAL("{L\0\0\0\0\0\0\0\7learner"), repeated(CKPT_LITERAL("["), 99)));
    EXPECT_TROUBLE(check("a.ubj"), CKPT_LIMIT, "a.ubj");
}

Test(xgboost, only_the_values_of_leaves_must_be_finite)
{
    copy_sample("trees/good-xgboost", ".");
    overwrite("trees.ubj", items_of("split_conditions"), CKPT_LITERAL("\x7f\xff"));
    expect_sound(check("trees.ubj"), CKPT_WELLFORMED);
    overwrite("trees.ubj", items_of("split_conditions") + 4, CKPT_LITERAL("\x7f\xff"));
    const ckpt_report *report = check("trees.ubj");
    EXPECT_WARNING(report, CKPT_NAN, "trees.ubj", "tree.0");
    cr_assert_eq(ckpt_report_exit_status(report), 1);
    replace_text("trees.json", "1.23949684E-1],\"split_indices", "-Infinity],\"split_indices");
    EXPECT_WARNING(check("trees.json"), CKPT_INF, "trees.json", "tree.1");
}

Test(xgboost, the_weights_of_dart_must_be_finite)
{
    copy_sample("trees/good-xgboost/dart.json", "a.json");
    expect_sound(check("a.json"), CKPT_WELLFORMED);
    replace_text("a.json", "\"weight_drop\":[1E0", "\"weight_drop\":[NaN");
    const ckpt_report *report = check("a.json");
    const ckpt_finding *finding = EXPECT_WARNING(
        report, CKPT_NAN, "a.json", .offset = AT(offset_of("a.json", CKPT_LITERAL("[NaN"))));
    cr_assert_null(ckpt_finding_item(finding));
    cr_assert_eq(ckpt_report_exit_status(report), 1);
}

Test(xgboost, the_base_score_must_be_finite)
{
    copy_sample("trees/good-xgboost/trees.json", "a.json");
    expect_sound(check("a.json"), CKPT_WELLFORMED);
    replace_text("a.json", "[4.1666666E-1]", "[NaN]");
    EXPECT_WARNING(check("a.json"), CKPT_NAN, "a.json",
                   .offset = AT(offset_of("a.json", CKPT_LITERAL("\"[NaN"))));
    replace_text("a.json", "[NaN]", "-Infinity");
    EXPECT_WARNING(check("a.json"), CKPT_INF, "a.json");
}

Test(xgboost, the_loader_ignores_what_follows_the_model)
{
    copy_sample("trees/good-xgboost/trees.json", "a.json");
    append_bytes("a.json", CKPT_LITERAL("\n"));
    expect_sound(check("a.json"), CKPT_WELLFORMED);
    append_bytes("a.json", CKPT_LITERAL("0]}"));
    EXPECT_WARNING(check("a.json"), CKPT_TRAILING, "a.json");
}

Test(xgboost, survives_sweeps)
{
    copy_sample("trees/good-xgboost/trees.ubj", "a.ubj");
    expect_damage_survived("a.ubj", "a.ubj");
    expect_failures_survived("a.ubj");
}
