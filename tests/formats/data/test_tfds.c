#include "pack.h"
#include "split/splitting.h"

SUITE(tfds);

#define FOLDER "reviews/1.0.0"
#define INFO FOLDER "/dataset_info.json"
#define SHARD FOLDER "/reviews-train.tfrecord-00001-of-00002"
#define ARRAY FOLDER "/reviews-train.array_record-00000-of-00001"

enum { RECORD_SIZE = 42 };

Test(tfds, folder_is_one_artifact)
{
    copy_sample("tokens/good-tfds", ".");
    const ckpt_report *report = check(".");
    const ckpt_artifact *artifact = expect_artifact(report, FOLDER, "tfds", CKPT_VERIFIED);
    cr_assert(strstr(ckpt_artifact_description(artifact), "10 records"));
    cr_assert_eq(ckpt_report_count(report, CKPT_VERIFIED), 1);
}

Test(tfds, cut_between_records_shows_however_the_shard_is_reached)
{
    copy_sample("tokens/good-tfds", ".");
    expect_sound(check(SHARD), CKPT_VERIFIED);
    cut_file(SHARD, 2 * RECORD_SIZE);
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, SHARD, .offset = AT(2 * RECORD_SIZE),
                 .says = "holds 2 records, but dataset_info.json counts 3");
    EXPECT_ERROR(check(SHARD), CKPT_TRUNCATED, SHARD);
    expect_parts_add_up("reviews", 3);
    pack_folder(FOLDER, "a.tar.gz");
    EXPECT_ERROR(check("a.tar.gz"), CKPT_TRUNCATED,
                 "a.tar.gz!/reviews-train.tfrecord-00001-of-00002");
    ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, true);
    EXPECT_ERROR(check(FOLDER), CKPT_TRUNCATED, SHARD);
}

Test(tfds, salvage_names_the_records_that_were_cut_off_whole)
{
    const char *output;
    copy_sample("tokens/good-tfds", ".");
    flip_bit(SHARD, 20);
    cr_assert_eq(run_command("repair --salvage flipped " SHARD, &output, NULL), 0);
    cr_assert(strstr(output, "2 records kept, 1 item lost") && !strstr(output, "counts"), "%s",
              output);
    flip_bit(SHARD, 20);
    cut_file(SHARD, 2 * RECORD_SIZE);
    cr_assert_eq(run_command("repair --salvage cut " SHARD, &output, NULL), 0);
    cr_assert(strstr(output, "2 records kept, 1 item lost") &&
                  strstr(output, "1 record  dataset_info.json counts 3 records"),
              "%s", output);
}

Test(tfds, info_of_another_build_is_inconsistent)
{
    copy_sample("tokens/good-tfds-array", ".");
    expect_sound(check("."), CKPT_VERIFIED);
    replace_text(INFO, "\"6\"", "\"7\"");
    EXPECT_ERROR(check("."), CKPT_INCONSISTENT, ARRAY, .says = "holds 6 records");
}

Test(tfds, lost_split_is_missing)
{
    copy_sample("tokens/good-tfds", ".");
    remove_path(FOLDER "/reviews-test.tfrecord-00000-of-00002");
    remove_path(FOLDER "/reviews-test.tfrecord-00001-of-00002");
    EXPECT_ERROR(check("."), CKPT_MISSING, FOLDER "/reviews-test.tfrecord-00001-of-00002",
                 .says = "2 records");
}

Test(tfds, lost_info_is_missing_where_there_are_shards)
{
    copy_sample("tokens/good-tfds-array", ".");
    remove_path(INFO);
    EXPECT_ERROR(check("."), CKPT_MISSING, INFO);
    remove_path(ARRAY);
    expect_unrecognised(check("."));
}

Test(tfds, template_names_the_shards)
{
    copy_sample("tokens/good-tfds-array", ".");
    replace_text(INFO, "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}",
                 "{SPLIT}/{SHARD_INDEX}_{NUM_SHARDS}");
    make_folder(FOLDER "/train");
    move_path(ARRAY, FOLDER "/train/00000_00001");
    expect_artifact(check("."), FOLDER, "tfds", CKPT_VERIFIED);
    replace_text(INFO, "{SPLIT}", "{PART}");
    EXPECT_ERROR(check("."), CKPT_MALFORMED, INFO, .says = "filepathTemplate");
}

Test(tfds, build_under_way_is_unfinished_until_one_succeeds)
{
    copy_sample("tokens/good-tfds/" FOLDER, "reviews/incomplete.X7K2QP_1.0.0");
    EXPECT_ERROR(check("."), CKPT_UNFINISHED, "reviews/incomplete.X7K2QP_1.0.0");
    copy_sample("tokens/good-tfds", ".");
    EXPECT_WARNING(check("."), CKPT_LEFTOVER, "reviews/incomplete.X7K2QP_1.0.0");
}

Test(tfds, other_files_of_that_name_are_left_alone)
{
    write_text("a/dataset_info.json", "{\"alpaca\": {\"file_name\": \"alpaca.json\"}}");
    write_text("b/dataset_info.json", "{\"name\": \"b\", \"splits\": [\"train\"]}");
    expect_unrecognised(check("."));
}

Test(tfds, sweeps)
{
    copy_sample("tokens/good-tfds", ".");
    expect_cuts_found(FOLDER, SHARD);
    expect_cuts_found(FOLDER, INFO);
    expect_damage_survived(FOLDER, INFO);
    expect_failures_survived(FOLDER);
}
