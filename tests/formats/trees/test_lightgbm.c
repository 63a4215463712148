#include "support/support.h"

SUITE(lightgbm);

#define MODEL "model.txt"

static uint64_t place_of(const char *path, const char *text)
{
    return offset_of(path, ckpt_bytes_of(text));
}

Test(lightgbm, every_kind_of_tree_is_wellformed)
{
    copy_sample("trees/good-lightgbm", ".");
    const ckpt_report *report = check(".");
    expect_sound(report, CKPT_WELLFORMED);
    expect_artifact(report, "stump.txt", "lightgbm", CKPT_WELLFORMED);
}

Test(lightgbm, other_text_draws_no_alarm)
{
    write_text(MODEL, "tree\nhouse\nversion=v4\n");
    expect_unrecognised(check("."));
}

Test(lightgbm, every_cut_before_the_end_of_the_trees_shows)
{
    copy_sample("trees/good-lightgbm/" MODEL, MODEL);
    ckpt_bytes whole = read_file(MODEL);
    for (size_t size = place_of(MODEL, "\n\nend of trees"); size >= 16; size -= 1 + size % 3) {
        write_file(MODEL, ckpt_bytes_first(whole, size));
        EXPECT_ERROR(check(MODEL), CKPT_TRUNCATED, MODEL, .offset = AT(size));
    }
}

Test(lightgbm, a_later_cut_matters_only_to_categories)
{
    copy_sample("trees/good-lightgbm", ".");
    cut_file("linear.txt", file_size("linear.txt") - 3);
    EXPECT_ERROR(check("linear.txt"), CKPT_TRUNCATED, "linear.txt", .says = "categories");
    cut_file("categories.txt", place_of("categories.txt", "[num_leaves"));
    EXPECT_ERROR(check("categories.txt"), CKPT_TRUNCATED, "categories.txt", .says = "categories");
    cut_file(MODEL, place_of(MODEL, "\npandas_categorical"));
    expect_sound(check(MODEL), CKPT_WELLFORMED);
    static const char *const places[] = {"[num_leaves", "feature_importances", "end of trees"};
    for (size_t i = 0; i < CKPT_COUNT(places); i++) {
        cut_file(MODEL, place_of(MODEL, places[i]));
        EXPECT_WARNING(check(MODEL), CKPT_TRUNCATED, MODEL);
    }
}

Test(lightgbm, line_ends_matter_only_with_the_sizes_of_the_trees)
{
    copy_sample("trees/good-lightgbm/" MODEL, MODEL);
    convert_to_crlf(MODEL);
    EXPECT_ERROR(check(MODEL), CKPT_MALFORMED, MODEL, .offset = AT(place_of(MODEL, "Tree=1")),
                 .says = "CR LF");
    replace_text(MODEL, "tree_sizes=404 419\r\n", "");
    expect_sound(check(MODEL), CKPT_WELLFORMED);
    cut_file(MODEL, place_of(MODEL, "Tree=1"));
    EXPECT_ERROR(check(MODEL), CKPT_TRUNCATED, MODEL);
}

Test(lightgbm, parts_that_disagree_are_malformed)
{
    static const char *const changes[][3] = {
        {"tree_sizes=404 419", "tree_sizes=404", "leaves it out"},
        {"tree_sizes=404 419", "tree_sizes=404 419 400", "another of the trees"},
        {"max_feature_idx=2", "max_feature_idx=3", "each feature"},
        {"label_index", "label_indey", "label_index"},
        {"num_leaves=3", "num_leaves=4", "as many leaves"},
        {"split_gain=7.35 2.45", "split_gain=7.3512345", "split_gain"},
        {"split_gain=7.35", "split_gain=7.3u", "only numbers"},
        {"threshold=", "threshole=", "lacks \"threshold\""},
        {"right_child=1 -3", "right_child=1 -4", "a node that it lacks"},
        {"right_child=1 -3", "right_child=0 -3", "twice"},
        {"split_feature=0 1", "split_feature=0 3", "a feature"},
    };
    for (size_t i = 0; i < CKPT_COUNT(changes); i++) {
        copy_sample("trees/good-lightgbm/" MODEL, MODEL);
        replace_text(MODEL, changes[i][0], changes[i][1]);
        EXPECT_ERROR(check(MODEL), CKPT_MALFORMED, MODEL, .says = changes[i][2]);
    }
}

Test(lightgbm, zeros_are_damage_even_after_the_trees)
{
    copy_sample("trees/good-lightgbm/" MODEL, MODEL);
    uint64_t hole = place_of(MODEL, "[num_leaves");
    zero_range(MODEL, hole, 64);
    EXPECT_ERROR(check(MODEL), CKPT_MALFORMED, MODEL, .offset = AT(hole));
}

Test(lightgbm, a_leaf_that_is_nan_spoils_the_model_and_diff_names_a_changed_tree)
{
    const char *output;
    copy_sample("trees/good-lightgbm/" MODEL, MODEL);
    copy_path(MODEL, "other.txt");
    replace_text("other.txt", "0.38166666746139527", "0.38166666746139528");
    run_command("diff " MODEL " other.txt", &output, NULL);
    cr_assert(strstr(output, "tree.0") && !strstr(output, "tree.1"), "%s", output);
    replace_text(MODEL, "0.38166666746139527", "-nan               ");
    EXPECT_WARNING(check(MODEL), CKPT_NAN, MODEL, "tree.0", AT(place_of(MODEL, "Tree=0")));
}

Test(lightgbm, the_model_in_a_linear_leaf_must_be_finite)
{
    copy_sample("trees/good-lightgbm/linear.txt", MODEL);
    expect_sound(check(MODEL), CKPT_WELLFORMED);
    replace_text(MODEL, "leaf_const=0.38166666746139527", "leaf_const=nan                ");
    replace_text(MODEL, "leaf_coeff=   \n", "leaf_coeff=inf\n");
    const ckpt_report *report = check(MODEL);
    EXPECT_WARNING(report, CKPT_NAN, MODEL, "tree.0", AT(place_of(MODEL, "Tree=0")));
    EXPECT_WARNING(report, CKPT_INF, MODEL, "tree.0", AT(place_of(MODEL, "Tree=0")));
    cr_assert_eq(ckpt_report_exit_status(report), 1);
}

Test(lightgbm, survives_sweeps)
{
    copy_sample("trees/good-lightgbm/linear.txt", MODEL);
    expect_damage_survived(MODEL, MODEL);
    expect_failures_survived(MODEL);
}
