#include "formats/data/pack.h"

SUITE(datasets);

#define SHARD "t/data-00001-of-00002.arrow"
#define BUILD "t/parquet/default/0.0.0/a859584b6747f312"

Test(datasets, every_cut_of_a_saved_dataset_is_found)
{
    copy_sample("tables/good-saved", "t");
    expect_artifact(check("t"), "t", "datasets", CKPT_WELLFORMED);
    expect_cuts_found("t", SHARD);
    expect_cuts_found("t", "t/state.json");
    expect_failures_survived("t");
    cut_file(SHARD, file_size(SHARD) - 8);
    EXPECT_ERROR(check("t"), CKPT_TRUNCATED, SHARD, .says = "end mark");
    EXPECT_ERROR(check(SHARD), CKPT_TRUNCATED, SHARD, .says = "end mark");
}

Test(datasets, the_state_says_which_files_belong)
{
    copy_sample("tables/good-saved", "t");
    write_text("t/data-00000-of-00005.arrow", "");
    EXPECT_WARNING(check("t"), CKPT_LEFTOVER, "t/data-00000-of-00005.arrow");
    remove_path("t/data-00000-of-00005.arrow");
    remove_path(SHARD);
    EXPECT_ERROR(check("t"), CKPT_MISSING, SHARD);
    write_text("t/state.json", "{\"_data_files\": []}");
    EXPECT_ERROR(check("t"), CKPT_MALFORMED, "t/state.json", .says = "no data file");
    remove_path("t/state.json");
    EXPECT_ERROR(check("t"), CKPT_MISSING, "t/state.json");
    remove_path("t/dataset_info.json");
    EXPECT_ERROR(check("t"), CKPT_UNFINISHED, "t/state.json");
}

Test(datasets, shards_must_have_the_recorded_columns)
{
    copy_sample("tables/good-saved", "t");
    copy_sample("tables/good-arrow/nested.arrows", SHARD);
    EXPECT_ERROR(check("t"), CKPT_INCONSISTENT, SHARD, .says = "other columns");
}

Test(datasets, a_dictionary_needs_every_split)
{
    copy_sample("tables/good-splits", "t");
    const ckpt_report *report = check("t");
    expect_artifact(report, "t", "datasets", CKPT_WELLFORMED);
    cr_assert_eq(ckpt_report_count(report, CKPT_WELLFORMED), 1);
    expect_cuts_found("t", "t/dataset_dict.json");
    remove_path("t/test");
    EXPECT_ERROR(check("t"), CKPT_MISSING, "t/test");
}

Test(datasets, files_of_such_names_from_other_programs_are_let_be)
{
    write_text("t/state.json", "{\"step\": 3");
    write_text("t/dataset_dict.json", "[1, 2]");
    write_text("u/dataset_info.json", "{\"alpaca\": {\"file_name\": \"alpaca.json\"}}");
    expect_unrecognised(check("."));
    copy_sample("tables/good-arrow/stream.arrows", "v/data-00000-of-00001.arrow");
    expect_sound(check("v"), CKPT_WELLFORMED);
}

Test(datasets, a_cache_is_held_to_its_counts)
{
    copy_sample("tables/good-cache", "t");
    expect_artifact(check("t"), BUILD, "datasets-cache", CKPT_WELLFORMED);
    expect_cuts_found("t", BUILD "/dataset_info.json");
    expect_failures_survived("t");
    copy_path(BUILD "/parquet-train-00001-of-00002.arrow", BUILD "/parquet-test.arrow");
    for (int quick = 0; quick < 2; quick++) {
        ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, quick);
        EXPECT_ERROR(check("t"), CKPT_INCONSISTENT, BUILD "/parquet-test.arrow",
                     .says = "records 40");
    }
    remove_path(BUILD "/parquet-test.arrow");
    EXPECT_ERROR(check("t"), CKPT_MISSING, BUILD "/parquet-test.arrow", .next = "force_redownload");
}

Test(datasets, a_cached_split_without_rows_needs_no_file)
{
    copy_sample("tables/good-cache", "t");
    replace_text(BUILD "/dataset_info.json", "\"splits\": {",
                 "\"splits\": {\"extra\": {\"num_examples\": 0}, ");
    expect_sound(check("t"), CKPT_WELLFORMED);
    replace_text(BUILD "/dataset_info.json", "\"num_examples\": 0", "\"num_examples\": 1");
    EXPECT_ERROR(check("t"), CKPT_MISSING, BUILD "/parquet-extra.arrow");
}

Test(datasets, what_a_map_or_a_build_leaves_is_named)
{
    copy_sample("tables/good-cache", "t");
    write_text(BUILD "/tmpa1_b2c3d", "\xff\xff\xff\xff");
    EXPECT_WARNING(check("t"), CKPT_LEFTOVER, BUILD "/tmpa1_b2c3d");
    write_text(BUILD ".incomplete/parquet-train-00000-00000-of-NNNNN.arrow", "");
    EXPECT_WARNING(check("t"), CKPT_LEFTOVER, BUILD ".incomplete");
    cut_file(BUILD "/cache-0123456789abcdef.arrow", 1000);
    EXPECT_ERROR(check("t"), CKPT_TRUNCATED, BUILD "/cache-0123456789abcdef.arrow",
                 .next = "delete");
    remove_path(BUILD);
    EXPECT_ERROR(check("t"), CKPT_UNFINISHED, BUILD ".incomplete");
}

static size_t sound_count(const ckpt_report *report)
{
    return ckpt_report_count(report, CKPT_VERIFIED) + ckpt_report_count(report, CKPT_WELLFORMED);
}

Test(datasets, tables_of_every_kind_are_checked_in_archives)
{
    static const char *const archives[] = {"a.tar", "a.tar.gz", "a.zip"};
    static const char *const cut[] = {"t/good-saved/data-00001-of-00002.arrow",
                                      "t/good-crc.parquet"};
    copy_sample("tables", "t");
    size_t count = sound_count(check("t"));
    for (size_t i = 0; i < CKPT_COUNT(archives); i++) {
        pack_folder("t", archives[i]);
        const ckpt_report *report = check(archives[i]);
        cr_assert_eq(ckpt_report_exit_status(report), 0, "%s", json_of(report));
        cr_assert_eq(sound_count(report), count + 1, "%s", json_of(report));
    }
    for (size_t i = 0; i < CKPT_COUNT(cut); i++)
        cut_file(cut[i], file_size(cut[i]) - 8);
    for (size_t i = 0; i < CKPT_COUNT(archives); i++) {
        pack_folder("t", archives[i]);
        for (size_t j = 0; j < CKPT_COUNT(cut); j++)
            EXPECT_ERROR(check(archives[i]), CKPT_TRUNCATED,
                         text_of("%s!/%s", archives[i], cut[j] + 2));
    }
}
