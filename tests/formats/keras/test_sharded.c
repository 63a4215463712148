#include "support/support.h"

SUITE(keras_sharded);

#define MAP "model.weights.json"
#define FIRST "model_00000.weights.h5"
#define SECOND "model_00001.weights.h5"
#define THIRD "model_00002.weights.h5"

static void copy_shards(void)
{
    copy_sample("keras/good-sharded", ".");
}

Test(keras_sharded, the_map_and_its_shards_are_one_artifact)
{
    copy_shards();
    const ckpt_report *report = check(".");
    expect_sound(report, CKPT_WELLFORMED);
    expect_artifact(report, MAP, "keras-sharded", CKPT_WELLFORMED);
    cr_assert_null(ckpt_report_artifact(report, 1));
}

Test(keras_sharded, a_group_may_name_one_shard_without_a_list)
{
    copy_shards();
    write_text(MAP, "{\"weight_map\": {\"/layers/dense/vars\": \"" FIRST "\", "
                    "\"/layers/dense_1/vars\": [\"" FIRST "\", \"" SECOND "\"]}}");
    expect_sound(check("."), CKPT_WELLFORMED);
}

Test(keras_sharded, a_lost_shard_is_missing)
{
    copy_shards();
    remove_path(SECOND);
    EXPECT_ERROR(check("."), CKPT_MISSING, SECOND);
}

Test(keras_sharded, a_lost_map_is_missing_but_a_numbered_epoch_needs_none)
{
    copy_shards();
    remove_path(MAP);
    EXPECT_ERROR(check("."), CKPT_MISSING, MAP);
    copy_sample("keras/good-folder/model.weights.h5", SECOND);
    expect_sound(check("."), CKPT_WELLFORMED);
}

Test(keras_sharded, a_renamed_map_loses_its_first_shard)
{
    copy_shards();
    move_path(MAP, "best.weights.json");
    EXPECT_ERROR(check("."), CKPT_MISSING, "best_00000.weights.h5");
}

Test(keras_sharded, a_shard_must_hold_the_groups_mapped_to_it)
{
    copy_shards();
    copy_path(SECOND, FIRST);
    EXPECT_ERROR(check("."), CKPT_INCONSISTENT, FIRST, .item = "/layers/dense/vars");
}

Test(keras_sharded, a_name_cannot_lead_out_of_the_folder)
{
    copy_shards();
    replace_text(MAP, SECOND, "../" SECOND);
    EXPECT_ERROR(check(MAP), CKPT_MALFORMED, MAP, .item = "/layers/dense_1/vars");
}

Test(keras_sharded, a_wrong_total_only_warns)
{
    copy_shards();
    replace_text(MAP, "140.0", "144.0");
    EXPECT_WARNING(check("."), CKPT_INCONSISTENT, MAP, .says = "140 bytes");
}

Test(keras_sharded, an_unmapped_shard_is_a_leftover_unless_the_save_died_in_it)
{
    copy_shards();
    copy_path(SECOND, THIRD);
    EXPECT_WARNING(check("."), CKPT_LEFTOVER, THIRD);
    copy_sample("keras/bad-unclosed/unflushed.h5", THIRD);
    EXPECT_ERROR(check("."), CKPT_UNFINISHED, THIRD);
    set_mtime(THIRD, SAMPLE_TIME - 60);
    EXPECT_WARNING(check("."), CKPT_LEFTOVER, THIRD);
}

Test(keras_sharded, other_json_of_such_a_name_is_left_alone)
{
    write_text("class.weights.json", "{\"weight_map\": {\"cat\": 0.5}}");
    expect_unrecognised(check("."));
}

Test(keras_sharded, survives_damage_and_failures)
{
    copy_shards();
    expect_cuts_found(".", MAP);
    expect_damage_survived(".", MAP);
    expect_failures_survived(".");
}
