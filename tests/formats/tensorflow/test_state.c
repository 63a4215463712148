#include "support/support.h"

SUITE(tf_state);

static void copy_run(void)
{
    copy_sample("tensorflow/good-checkpoint", ".");
}

static void expect_accepted(const char *text)
{
    write_text("checkpoint", text);
    const ckpt_report *report = check("checkpoint");
    expect_sound(report, CKPT_WELLFORMED);
    expect_artifact(report, "checkpoint", "tf-state", CKPT_WELLFORMED);
}

Test(tf_state, is_an_artifact_of_its_own)
{
    copy_sample("tensorflow/good-checkpoint", "run");
    const ckpt_report *report = check("run");
    expect_artifact(report, "run/checkpoint", "tf-state", CKPT_WELLFORMED);
    cr_assert_eq(ckpt_report_count(report, CKPT_VERIFIED), 2);
    cr_assert(strstr(ckpt_report_advice(check("run/checkpoint")), "run/ckpt-2"));
    expect_damage_survived("run/checkpoint", "run/checkpoint");
}

Test(tf_state, accepts_what_the_text_format_allows)
{
    copy_run();
    expect_accepted("# by hand\r\nmodel_checkpoint_path : 'ckpt-2' # newest\r\n");
    expect_accepted("model_checkpoint_path:\"ck\" \"pt\\055\\x32\";last_preserved_timestamp:1e9,");
    expect_accepted("all_model_checkpoint_paths: [\"ckpt-1\", \"ckpt-2\"]\n"
                    "all_model_checkpoint_timestamps: []\n"
                    "model_checkpoint_path: \"gone\" model_checkpoint_path: \"./ckpt-2\"");
}

Test(tf_state, accepts_names_raw_or_escaped)
{
    copy_run();
    move_path("ckpt-2.index", "\xc3\xa9\"1.index");
    expect_accepted("model_checkpoint_path: \"\xc3\xa9\\\"1\"");
    expect_accepted("model_checkpoint_path: \"\\303\\251\\\"1\"");
    expect_accepted("model_checkpoint_path: '\\u00e9\"1'");
}

Test(tf_state, finds_saves_of_a_moved_folder_beside_it)
{
    copy_run();
    expect_accepted("model_checkpoint_path: \"C:\\\\runs\\\\ckpt-2\"");
    expect_accepted("model_checkpoint_path: \"gs://bucket/run/ckpt-2\"");
    expect_accepted("model_checkpoint_path: \"/gone/run/ckpt-2\"");
    EXPECT_NOTE(check("."), CKPT_STALE, "checkpoint", .item = "/gone/run/ckpt-2");
    remove_path("ckpt-2.index");
    EXPECT_ERROR(check("checkpoint"), CKPT_MISSING, "checkpoint", .item = "/gone/run/ckpt-2");
}

Test(tf_state, follows_a_path_into_a_folder_below)
{
    copy_sample("tensorflow/good-v1-sharded", "old");
    expect_accepted("model_checkpoint_path: \"old/model.ckpt-10-????\?-of-00002\"");
    expect_accepted("model_checkpoint_path: \"old\"");
}

Test(tf_state, does_not_judge_saves_that_are_kept_elsewhere)
{
    write_text("checkpoint", "model_checkpoint_path: \"/elsewhere/ckpt-2\"\n");
    expect_artifact(check("checkpoint"), "checkpoint", "tf-state", CKPT_UNCHECKED);
}

Test(tf_state, needs_only_the_newest_save)
{
    copy_run();
    move_path("ckpt-1.index", "aside");
    EXPECT_NOTE(check("checkpoint"), CKPT_STALE, "checkpoint", .item = "ckpt-1");
    move_path("aside", "ckpt-1.index");
    remove_path("ckpt-2.index");
    EXPECT_ERROR(check("checkpoint"), CKPT_MISSING, "checkpoint", .item = "ckpt-2");
}

Test(tf_state, reports_text_that_the_loader_would_pass_over)
{
    static const struct {
        const char *text;
        ckpt_code code;
    } cases[] = {
        {"", CKPT_TRUNCATED},
        {"model_check", CKPT_TRUNCATED},
        {"model_checkpoint_path: \"ckpt-", CKPT_TRUNCATED},
        {"model_checkpoint_path: \"ckpt-2\"\nall_model_checkpoint_paths:", CKPT_TRUNCATED},
        {"model_checkpoint_path: ckpt-2\n", CKPT_MALFORMED},
        {"model_checkpoint_path: \"\"\n", CKPT_MALFORMED},
        {"model_checkpoint_path: \"\xff\"\n", CKPT_MALFORMED},
        {"model_checkpoint_path: \"ckpt-2\"\nstep: 2\n", CKPT_MALFORMED},
        {"model_checkpoint_path: \"ckpt-2\"\nlast_preserved_timestamp: 1x\n", CKPT_MALFORMED},
        {"all_model_checkpoint_paths: \"ckpt-2\"\n", CKPT_MALFORMED},
    };
    copy_run();
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        write_text("checkpoint", cases[i].text);
        EXPECT_ERROR(check("checkpoint"), cases[i].code, "checkpoint");
    }
}

Test(tf_state, is_known_by_its_neighbours_when_zeroed)
{
    copy_run();
    zero_range("checkpoint", 0, file_size("checkpoint"));
    EXPECT_ERROR(check("."), CKPT_MALFORMED, "checkpoint", .offset = AT(0));
}

Test(tf_state, leaves_other_files_of_that_name_alone)
{
    write_text("a/checkpoint", "position=17\n");
    write_text("b/checkpoint", "");
    expect_unrecognised(check("."));
}

Test(tf_state, leaves_msgpack_alone_even_beside_a_bundle)
{
    copy_run();
    write_text("checkpoint", "\x81\xa7version\x03");
    const ckpt_report *report = check(".");
    const ckpt_artifact *artifact;
    for (size_t i = 0; (artifact = ckpt_report_artifact(report, i)); i++)
        cr_assert_str_neq(ckpt_artifact_format(artifact), "tf-state");
}

Test(tf_state, has_another_name_only_as_a_target)
{
    write_text("checkpoint.bak", "model_checkpoint_path: \"gone\"\n");
    expect_unrecognised(check("."));
    EXPECT_ERROR(check("checkpoint.bak"), CKPT_MISSING, "checkpoint.bak");
}

Test(tf_state, does_not_hide_a_bundle_of_the_same_name)
{
    copy_run();
    move_path("ckpt-2.index", "checkpoint.index");
    move_path("ckpt-2.data-00000-of-00001", "checkpoint.data-00000-of-00001");
    write_text("checkpoint", "model_checkpoint_path: \"checkpoint\"\n");
    flip_bit("checkpoint.data-00000-of-00001", 100);
    EXPECT_ERROR(check("checkpoint"), CKPT_CHECKSUM, "checkpoint.data-00000-of-00001");
}
