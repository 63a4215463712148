#include "support/support.h"

SUITE(hub_shards);

#define INDEX "m/model.safetensors.index.json"
#define FIRST "m/model-00001-of-00003.safetensors"
#define SECOND "m/model-00002-of-00003.safetensors"
#define THIRD "m/model-00003-of-00003.safetensors"

static void copy_model(void)
{
    copy_sample("hub/good-sharded", "m");
}

static void copy_shards_alone(void)
{
    copy_model();
    remove_path("m/config.json");
    remove_path("m/generation_config.json");
}

static void map_to_first_shard(const char *tensor)
{
    replace_text(INDEX, "\"weight_map\": {",
                 text_of("\"weight_map\": {\"%s\": \"%s\",", tensor, ckpt_path_name(FIRST)));
}

Test(hub_shards, the_index_and_its_shards_are_one_artifact)
{
    copy_shards_alone();
    const ckpt_report *report = check("m");
    expect_artifact(report, INDEX, "shard-index", CKPT_WELLFORMED);
    cr_assert_null(ckpt_report_artifact(report, 1));
}

Test(hub_shards, a_set_is_found_among_many_with_its_prefix)
{
    copy_shards_alone();
    remove_path(INDEX);
    for (int i = 0; i < 260; i++)
        write_text(text_of("m/model-00001-of-00003.%d.log", i), "");
    expect_sound(check("m"), CKPT_WELLFORMED);
    remove_path(SECOND);
    EXPECT_ERROR(check("m"), CKPT_MISSING, SECOND, .says = "lacks 1");
}

Test(hub_shards, total_size_is_only_advisory)
{
    copy_model();
    replace_text(INDEX, "\"total_size\": ", "\"total_size\": 9");
    expect_sound(check("m"), CKPT_WELLFORMED);
}

Test(hub_shards, an_index_is_known_under_the_name_of_a_variant)
{
    copy_model();
    move_path(INDEX, "m/model.safetensors.index.fp16.json");
    remove_path(SECOND);
    EXPECT_ERROR(check("m"), CKPT_MISSING, SECOND, .says = "index.fp16.json expects");
}

Test(hub_shards, an_index_is_known_by_its_weight_map)
{
    copy_shards_alone();
    move_path(INDEX, "m/index.json");
    expect_artifact(check("m"), "m/index.json", "shard-index", CKPT_WELLFORMED);
    write_text("other/index.json", "{\"weight_map\": [1, 2]}");
    expect_unrecognised(check("other"));
}

Test(hub_shards, a_tensor_in_no_shard_is_inconsistent)
{
    copy_model();
    map_to_first_shard("model.layers.7.weight");
    EXPECT_ERROR(check("m"), CKPT_INCONSISTENT, FIRST, "model.layers.7.weight");
}

Test(hub_shards, a_tied_weight_may_be_listed_and_left_out)
{
    copy_model();
    map_to_first_shard("lm_head.weight");
    expect_sound(check("m"), CKPT_WELLFORMED);
    replace_text("m/config.json", "\"tie_word_embeddings\": true",
                 "\"tie_word_embeddings\": false");
    EXPECT_ERROR(check("m"), CKPT_INCONSISTENT, FIRST, "lm_head.weight");
}

Test(hub_shards, a_tensor_in_another_shard_still_loads)
{
    copy_model();
    move_path(FIRST, "aside");
    move_path(SECOND, FIRST);
    move_path("aside", SECOND);
    EXPECT_NOTE(check("m"), CKPT_REMARK, FIRST, .says = "another shard has");
}

Test(hub_shards, a_damaged_shard_is_not_also_inconsistent)
{
    copy_model();
    write_lfs_pointer(THIRD);
    const ckpt_report *report = check("m");
    EXPECT_ERROR(report, CKPT_PLACEHOLDER, THIRD);
    cr_assert_null(ckpt_artifact_finding(ckpt_report_artifact(report, 0), 1));
}

Test(hub_shards, a_name_never_leads_out_of_the_folder)
{
    copy_sample("hub/good-model.safetensors", "secret.safetensors");
    write_text(INDEX, "{\"weight_map\": {\"steps\": \"../secret.safetensors\"}}");
    EXPECT_ERROR(check("m"), CKPT_MALFORMED, INDEX, "steps");
    write_text(INDEX, "{\"weight_map\": {\"steps\": \"/secret.safetensors\"}}");
    EXPECT_ERROR(check("m"), CKPT_MALFORMED, INDEX, "steps");
}

Test(hub_shards, an_index_needs_a_weight_map)
{
    write_text(INDEX, "{\"metadata\": {}}");
    EXPECT_ERROR(check("m"), CKPT_MALFORMED, INDEX, .says = "no weight_map");
}

Test(hub_shards, an_index_of_other_files_than_a_complete_set_is_stale)
{
    copy_model();
    write_text(INDEX, "{\"weight_map\": {\"a\": \"model-00001-of-00009.safetensors\"}}");
    EXPECT_ERROR(check("m"), CKPT_INCONSISTENT, INDEX, .says = "stale", .next = "python3 -c");
}

Test(hub_shards, an_index_of_other_tensors_than_its_shards_have_is_stale)
{
    copy_model();
    write_text(INDEX, "{\"weight_map\": {\"a\": \"model-00001-of-00003.safetensors\"}}");
    EXPECT_ERROR(check("m"), CKPT_INCONSISTENT, INDEX, .says = "stale");
}

Test(hub_shards, an_index_may_outlive_its_shards_beside_other_weights)
{
    copy_model();
    remove_path(FIRST);
    remove_path(SECOND);
    remove_path(THIRD);
    EXPECT_ERROR(check("m"), CKPT_MISSING, FIRST);
    copy_sample("hub/good-model.safetensors", "m/model.safetensors");
    EXPECT_NOTE(check("m"), CKPT_STALE, INDEX);
}

Test(hub_shards, an_unindexed_shard_is_inconsistent_only_if_it_repeats_names)
{
    const char *stray = "m/model-00001-of-00002.safetensors";
    copy_model();
    copy_sample("hub/good-model.safetensors", stray);
    copy_path(FIRST, "m/consolidated.safetensors");
    expect_sound(check("m"), CKPT_WELLFORMED);
    remove_path(stray);
    copy_path(FIRST, stray);
    EXPECT_ERROR(check("m"), CKPT_INCONSISTENT, stray, .next = "mv -- ");
}

Test(hub_shards, shards_beside_a_config_need_their_index)
{
    copy_model();
    remove_path(INDEX);
    EXPECT_ERROR(check("m"), CKPT_UNFINISHED, INDEX, .next = "python3 -c");
}

Test(hub_shards, without_an_index_the_names_tell_what_is_missing)
{
    copy_shards_alone();
    remove_path(INDEX);
    expect_sound(check("m"), CKPT_WELLFORMED);
    remove_path(SECOND);
    EXPECT_ERROR(check("m"), CKPT_MISSING, SECOND);
    expect_sound(check(FIRST), CKPT_WELLFORMED);
}

Test(hub_shards, of_two_splits_without_an_index_the_complete_one_is_the_model)
{
    const char *stray = "m/model-00001-of-00002.safetensors";
    copy_shards_alone();
    remove_path(INDEX);
    copy_sample("hub/good-model.safetensors", stray);
    expect_sound(check("m"), CKPT_WELLFORMED);
    remove_path(stray);
    copy_path(FIRST, stray);
    set_mtime(stray, SAMPLE_TIME + 60);
    EXPECT_ERROR(check("m"), CKPT_INCONSISTENT, stray, .says = ckpt_path_name(FIRST));
}

Test(hub_shards, shards_may_count_from_zero)
{
    copy_shards_alone();
    remove_path(INDEX);
    move_path(THIRD, "m/model-00000-of-00003.safetensors");
    expect_sound(check("m"), CKPT_WELLFORMED);
    copy_sample("hub/good-model.safetensors", THIRD);
    expect_sound(check("m"), CKPT_WELLFORMED);
    remove_path(FIRST);
    EXPECT_ERROR(check("m"), CKPT_MISSING, FIRST);
}

Test(hub_shards, a_huge_count_gives_few_findings)
{
    copy_sample("hub/good-model.safetensors", "m/w-1-of-999999999.safetensors");
    EXPECT_ERROR(check("m"), CKPT_MISSING, "m/w-2-of-999999999.safetensors");
}

Test(hub_shards, parts_need_joining)
{
    copy_sample("hub/good-model.safetensors", "whole");
    ckpt_bytes whole = read_file("whole");
    write_file("m/w.safetensors.part1of2", ckpt_bytes_first(whole, 900));
    EXPECT_ERROR(check("m"), CKPT_MISSING, "m/w.safetensors.part2of2");
    write_file("m/w.safetensors.part2of2", ckpt_bytes_after(whole, 900));
    EXPECT_WARNING(check("m"), CKPT_UNSUPPORTED, "m/w.safetensors.part1of2",
                   .next = "cat -- m/w.safetensors.part1of2 m/w.safetensors.part2of2 > "
                           "m/w.safetensors");
    write_file("m/w.safetensors", whole);
    expect_sound(check("m"), CKPT_WELLFORMED);
}

Test(hub_shards, a_shard_in_parts_is_to_be_joined_and_not_fetched)
{
    copy_model();
    move_path(SECOND, SECOND ".part1of2");
    write_text(SECOND ".part2of2", "the rest");
    EXPECT_ERROR(check("m"), CKPT_MISSING, SECOND, .next = "join the parts");
}

Test(hub_shards, survives_the_sweeps)
{
    copy_model();
    cut_file(INDEX, file_size(INDEX) - 1); /* the final newline can go unnoticed */
    expect_cuts_found("m", INDEX);
    expect_damage_survived("m", INDEX);
    expect_failures_survived("m");
}
