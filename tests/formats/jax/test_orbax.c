#include "files.h"

SUITE(orbax);

#define KERNEL "dense.kernel"

static void copy_save(const char *kind)
{
    copy_sample(text_of("jax/good-orbax%s", kind), "ckpt");
}

static const char *data_file(void)
{
    return largest_file("ckpt/ocdbt.process_0/d/*");
}

/* What _METADATA said before Orbax stored every chunk. */
static void make_older(void)
{
    replace_text("ckpt/_METADATA", "\"store_array_data_equal_to_fill_value\": true, ", "");
}

static void undo_commit(const char *step)
{
    const char *metadata = text_of("%s/_CHECKPOINT_METADATA", step);
    replace_text(metadata,
                 "\"commit_timestamp_nsecs\":", "\"commit_timestamp_nsecs\": null, \"t\":");
    remove_path(text_of("%s/commit_success.txt", step));
}

Test(orbax, every_layout_is_one_wellformed_artifact_with_all_its_files)
{
    const char *kinds[] = {"",         "-zarr3", "-folders", "-folders-zarr3", "-uncompressed",
                           "-strings", "-v1",    "-early"};
    for (size_t i = 0; i < CKPT_COUNT(kinds); i++) {
        copy_save(kinds[i]);
        const ckpt_report *report = check("ckpt");
        expect_sound(report, CKPT_WELLFORMED);
        expect_artifact(report, "ckpt", "orbax", CKPT_WELLFORMED);
        cr_assert_null(ckpt_report_artifact(report, 1), "%s", kinds[i]);
        cr_assert_null(ckpt_report_unrecognised(report, 0), "%s", kinds[i]);
        remove_path("ckpt");
    }
}

Test(orbax, arrays_with_any_name_that_are_all_inline_are_verified)
{
    copy_save("-odd-names");
    expect_sound(check("ckpt"), CKPT_VERIFIED);
}

Test(orbax, inline_values_are_scanned)
{
    copy_save("-nan");
    const ckpt_report *report = check("ckpt");
    const ckpt_finding *finding = ckpt_artifact_finding(ckpt_report_artifact(report, 0), 0);
    cr_assert(finding && ckpt_finding_code(finding) == CKPT_NAN);
    cr_assert_str_eq(ckpt_finding_item(finding), "w");
}

Test(orbax, what_restore_does_not_read_may_be_gone_or_damaged)
{
    copy_save("");
    cut_file("ckpt/ocdbt.process_0/manifest.ocdbt", 20);
    write_text("ckpt/d/00000000000000000000000000000000", "stale");
    append_bytes(data_file(), CKPT_LITERAL("a stale node"));
    remove_path("ckpt/array_metadatas");
    remove_path("ckpt/_sharding");
    remove_path("ckpt/commit_success.txt");
    expect_sound(check("ckpt"), CKPT_WELLFORMED);
    remove_path("ckpt/_CHECKPOINT_METADATA");
    expect_sound(check("ckpt"), CKPT_WELLFORMED);
}

Test(orbax, a_cut_data_file_names_the_array)
{
    const char *kinds[] = {"", "-zarr3"};
    for (size_t i = 0; i < CKPT_COUNT(kinds); i++) {
        copy_save(kinds[i]);
        const char *file = data_file();
        cut_file(file, 700);
        EXPECT_ERROR(check("ckpt"), CKPT_TRUNCATED, file, .item = KERNEL);
        remove_path("ckpt");
    }
}

Test(orbax, a_chunk_that_does_not_decode_names_the_array)
{
    copy_save("");
    zero_range(data_file(), offset_of(data_file(), CKPT_LITERAL("\x28\xb5\x2f\xfd")), 64);
    EXPECT_ERROR(check("ckpt"), CKPT_MALFORMED, data_file(), .item = KERNEL);
}

Test(orbax, a_lost_host_folder_is_missing)
{
    copy_save("");
    const char *file = data_file();
    remove_path("ckpt/ocdbt.process_0");
    EXPECT_ERROR(check("ckpt"), CKPT_MISSING, file, .says = KERNEL);
}

Test(orbax, each_file_that_restore_needs_is_required)
{
    const char *files[] = {"ckpt/manifest.ocdbt", "ckpt/_METADATA", "ckpt/_strings.json"};
    for (size_t i = 0; i < CKPT_COUNT(files); i++) {
        copy_save("");
        remove_path(files[i]);
        const ckpt_report *report = check("ckpt");
        EXPECT_ERROR(report, CKPT_MISSING, files[i]);
        cr_assert_null(ckpt_artifact_finding(ckpt_report_artifact(report, 0), 1));
        remove_path("ckpt");
    }
}

Test(orbax, each_json_file_is_parsed)
{
    const char *files[] = {"_CHECKPOINT_METADATA", "config/metadata",
                           "state/_METADATA",      "state/_sharding",
                           "state/_strings.json",  "state/array_metadatas/process_0"};
    for (size_t i = 0; i < CKPT_COUNT(files); i++) {
        copy_save("-run");
        const char *file = text_of("ckpt/100/%s", files[i]);
        cut_file(file, 9);
        EXPECT_ERROR(check("ckpt"), CKPT_TRUNCATED, file);
        remove_path("ckpt");
    }
}

Test(orbax, arrays_beside_an_empty_list_of_them_are_still_a_save)
{
    copy_save("-folders-zarr3");
    remove_path("ckpt/_CHECKPOINT_METADATA");
    remove_path("ckpt/_sharding");
    write_text("ckpt/_METADATA", "");
    const ckpt_report *report = check("ckpt");
    EXPECT_ERROR(report, CKPT_TRUNCATED, "ckpt/_METADATA");
    cr_assert_null(ckpt_report_artifact(report, 1));
}

Test(orbax, a_listed_leaf_must_be_stored)
{
    copy_save("");
    replace_text("ckpt/_METADATA", "\"key\": \"bias\"", "\"key\": \"gain\"");
    write_text("ckpt/_strings.json", "{}");
    const ckpt_report *report = check("ckpt");
    EXPECT_ERROR(report, CKPT_MISSING, "ckpt/manifest.ocdbt", .item = "dense.gain");
    EXPECT_ERROR(report, CKPT_MISSING, "ckpt/_strings.json", .item = "name");
}

Test(orbax, a_lost_array_folder_or_dot_file_is_missing)
{
    copy_save("-folders");
    remove_path("ckpt/step");
    remove_path("ckpt/" KERNEL "/.zarray");
    const ckpt_report *report = check("ckpt");
    EXPECT_ERROR(report, CKPT_MISSING, "ckpt/step");
    EXPECT_ERROR(report, CKPT_MISSING, "ckpt/" KERNEL "/.zarray", .next = "dot files");
}

Test(orbax, a_lost_chunk_without_a_fill_value_is_always_missing)
{
    copy_save("-folders");
    make_older();
    remove_path("ckpt/" KERNEL "/1.0");
    EXPECT_ERROR(check("ckpt"), CKPT_MISSING, "ckpt/" KERNEL "/1.0", .item = KERNEL);
}

Test(orbax, a_lost_chunk_with_a_fill_value_is_missing_only_if_all_were_stored)
{
    copy_save("-folders-zarr3");
    remove_path("ckpt/" KERNEL "/c/1");
    remove_path("ckpt/step/c");
    const ckpt_report *report = check("ckpt");
    EXPECT_ERROR(report, CKPT_MISSING, "ckpt/" KERNEL "/c/1/0");
    EXPECT_ERROR(report, CKPT_MISSING, "ckpt/step/c");
    make_older();
    expect_sound(check("ckpt"), CKPT_WELLFORMED);
}

Test(orbax, a_huge_grid_costs_no_time)
{
    copy_save("-folders");
    replace_text("ckpt/" KERNEL "/.zarray", "[32,24]", "[3200000000000000,24]");
    EXPECT_ERROR(check("ckpt"), CKPT_MISSING, "ckpt/" KERNEL "/2.0");
}

Test(orbax, a_chunk_has_exactly_its_size)
{
    const char *kinds[] = {"-uncompressed", "-folders"};
    for (size_t i = 0; i < CKPT_COUNT(kinds); i++) {
        copy_save(kinds[i]);
        cut_file("ckpt/" KERNEL "/0.0", 100);
        append_bytes("ckpt/" KERNEL "/1.0", CKPT_LITERAL("more"));
        copy_path("ckpt/step/0", "ckpt/dense.bias/0");
        const ckpt_report *report = check("ckpt");
        EXPECT_ERROR(report, CKPT_TRUNCATED, "ckpt/" KERNEL "/0.0", .item = KERNEL);
        EXPECT_ERROR(report, CKPT_MALFORMED, "ckpt/" KERNEL "/1.0", .item = KERNEL);
        EXPECT_ERROR(report, i ? CKPT_MALFORMED : CKPT_TRUNCATED, "ckpt/dense.bias/0");
        remove_path("ckpt");
    }
}

Test(orbax, a_cut_shard_is_told_from_a_changed_index)
{
    const char *cut = "ckpt/" KERNEL "/c/0/0", *changed = "ckpt/" KERNEL "/c/1/0";
    copy_save("-folders-zarr3");
    cut_file(cut, 500);
    flip_bit(changed, file_size(changed) - 10);
    const ckpt_report *report = check("ckpt");
    EXPECT_ERROR(report, CKPT_TRUNCATED, cut, .item = KERNEL, .offset = AT(500));
    EXPECT_ERROR(report, CKPT_CHECKSUM, changed, .item = KERNEL);
}

Test(orbax, a_temporary_name_is_unfinished_however_complete_the_save)
{
    const char *names[] = {"1.orbax-checkpoint-tmp", "2.orbax-checkpoint-tmp-17", "3.partial_save"};
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        copy_sample("jax/good-orbax", names[i]);
        EXPECT_ERROR(check(names[i]), CKPT_UNFINISHED, names[i]);
    }
}

Test(orbax, no_commit_time_is_unfinished_unless_there_is_a_marker)
{
    copy_save("");
    undo_commit("ckpt");
    EXPECT_ERROR(check("ckpt"), CKPT_UNFINISHED, "ckpt");
    write_text("ckpt/commit_success.txt", "saved to ckpt.orbax-checkpoint-tmp");
    expect_sound(check("ckpt"), CKPT_WELLFORMED);
}

Test(orbax, an_old_preemption_is_only_a_leftover)
{
    copy_save("-run");
    copy_path("ckpt/100", "ckpt/50.orbax-checkpoint-tmp");
    remove_path("ckpt/50.orbax-checkpoint-tmp/state/manifest.ocdbt");
    EXPECT_WARNING(check("ckpt"), CKPT_LEFTOVER, "ckpt/50.orbax-checkpoint-tmp");
    make_folder("ckpt/200.orbax-checkpoint-tmp");
    EXPECT_ERROR(check("ckpt"), CKPT_UNFINISHED, "ckpt/200.orbax-checkpoint-tmp",
                 .next = "ckpt/100");
}

Test(orbax, a_listed_item_must_exist_and_be_committed)
{
    copy_save("-run");
    remove_path("ckpt/100/config");
    move_path("ckpt/100/state", "ckpt/100/state.orbax-checkpoint-tmp");
    const ckpt_report *report = check("ckpt");
    EXPECT_ERROR(report, CKPT_MISSING, "ckpt/100/config");
    EXPECT_ERROR(report, CKPT_UNFINISHED, "ckpt/100/state.orbax-checkpoint-tmp");
}

Test(orbax, an_item_that_is_being_deleted_is_a_leftover)
{
    copy_save("-v1");
    write_text("ckpt/_CHECKPOINT_DELETION", "{\"checkpointable_name\": \"config\"}");
    remove_path("ckpt/config/d");
    EXPECT_WARNING(check("ckpt"), CKPT_LEFTOVER, "ckpt/_CHECKPOINT_DELETION", .item = "config");
}

Test(orbax, a_step_without_metadata_is_still_one_artifact)
{
    copy_save("-run");
    remove_path("ckpt/100/_CHECKPOINT_METADATA");
    remove_path("ckpt/100/commit_success.txt");
    const ckpt_report *report = check("ckpt");
    cr_assert_eq(ckpt_artifact_step(expect_artifact(report, "ckpt/100", "orbax", CKPT_WELLFORMED)),
                 100);
    cut_file("ckpt/100/config/metadata", 5);
    EXPECT_ERROR(check("ckpt"), CKPT_TRUNCATED, "ckpt/100/config/metadata");
}

Test(orbax, a_run_named_by_a_number_is_not_a_step)
{
    copy_sample("jax/good-orbax-early", "2024/10");
    copy_sample("jax/good-orbax-early", "2024/20");
    expect_artifact(check("2024"), "2024/20", "orbax", CKPT_WELLFORMED);
}

Test(orbax, what_a_custom_handler_wrote_is_checked_by_its_own_format)
{
    copy_save("-run");
    replace_text("ckpt/100/_CHECKPOINT_METADATA", "JsonCheckpointHandler", "OwnHandler");
    write_text("ckpt/100/config/metadata", "not JSON");
    expect_sound(check("ckpt"), CKPT_WELLFORMED);
    write_text("ckpt/100/config/state.msgpack", "\x81");
    EXPECT_ERROR(check("ckpt"), CKPT_TRUNCATED, "ckpt/100/config/state.msgpack");
}

Test(orbax, an_early_save_needs_the_arrays_that_its_tree_names)
{
    copy_save("-early");
    remove_path("ckpt/" KERNEL);
    EXPECT_ERROR(check("ckpt"), CKPT_MISSING, "ckpt/" KERNEL);
}

Test(orbax, an_early_save_is_known_without_its_tree)
{
    copy_sample("jax/good-orbax-early", "run/7/default");
    write_text("run/7/default/checkpoint", "");
    EXPECT_ERROR(check("run"), CKPT_TRUNCATED, "run/7/default/checkpoint");
}

Test(orbax, sweeps_of_the_store)
{
    copy_save("-zarr3");
    const char *node = largest_file("ckpt/d/*");
    expect_cuts_found("ckpt", "ckpt/manifest.ocdbt");
    expect_flips_found("ckpt", "ckpt/manifest.ocdbt", 0, file_size("ckpt/manifest.ocdbt"));
    expect_cuts_found("ckpt", node);
    expect_flips_found("ckpt", node, 0, file_size(node));
    expect_failures_survived("ckpt");
}

Test(orbax, sweeps_of_folders)
{
    copy_save("-folders");
    expect_cuts_found("ckpt", "ckpt/" KERNEL "/1.0");
    expect_damage_survived("ckpt", "ckpt/" KERNEL "/.zarray");
    expect_damage_survived("ckpt", "ckpt/_METADATA");
}

Test(orbax, a_listed_item_that_no_loader_wants_may_be_absent)
{
    copy_save("-v1");
    replace_text("ckpt/_CHECKPOINT_METADATA", "\"item_handlers\": {",
                 "\"item_handlers\": {\"descriptor\": \"orbax.handlers.DescriptorHandler\", "
                 "\"metrics\": \"orbax.handlers.JsonHandler\", ");
    const ckpt_report *report = check("ckpt");
    EXPECT_NOTE(report, CKPT_MISSING, "ckpt/descriptor");
    EXPECT_WARNING(report, CKPT_MISSING, "ckpt/metrics");
    cr_assert_eq(ckpt_report_exit_status(report), 0);
    replace_text("ckpt/_CHECKPOINT_METADATA", "\"metrics\": \"orbax", "\"data\": \"orbax");
    EXPECT_ERROR(check("ckpt"), CKPT_MISSING, "ckpt/data");
}

Test(orbax, only_a_v1_save_needs_the_metadata_of_its_step)
{
    copy_save("-v1");
    remove_path("ckpt/_CHECKPOINT_METADATA");
    EXPECT_ERROR(check("ckpt"), CKPT_MISSING, "ckpt/_CHECKPOINT_METADATA");
    remove_path("ckpt/orbax.checkpoint");
    cr_assert_eq(ckpt_report_exit_status(check("ckpt")), 0);
}
