/* A push of a whole run: its saves, its pointer, and whose bucket it goes to. */
#include "transfer/uploading.h"

UPLOAD_SUITE(push_run);

#define URL "s3://bucket/x"

static void expect_text(const char *path, const char *text)
{
    cr_assert(ckpt_bytes_is(ckpt_bytes_trim(read_file(path)), text), "%s is not %s", path, text);
}

Test(push_run, a_pointer_moves_back_only_by_force)
{
    static const char *const cases[][4] = {
        {"torch/good-zero2", "latest", "global_step4", "global_step40"},
        {"torch/good-megatron", "latest_checkpointed_iteration.txt", "9", "100"},
        {TF_RUN, "checkpoint", "model_checkpoint_path: \"/run9/ckpt-1\"",
         "model_checkpoint_path: \"/run0/ckpt-10\""}};
    serve_s3("");
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        const char *run = text_of("run%c", (int)('a' + i)), *url = text_of("s3://bucket/%s", run);
        const char *ours = text_of("%s/%s", run, cases[i][1]), *theirs = text_of("bucket/%s", ours);
        copy_sample(cases[i][0], run);
        write_text(theirs, cases[i][3]);
        expect_fate(push(run, url, 0, 0), ours, CKPT_OUTCOME_LEFT, "--force");
        expect_text(theirs, cases[i][3]);
        cr_assert_str_eq(files_in(text_of("bucket/%s", run)), files_in(run));
        expect_fate(push(run, url, CKPT_PUSH_FORCE, 0), ours, CKPT_OUTCOME_UPLOADED, NULL);
        write_text(theirs, cases[i][2]);
        expect_fate(push(run, url, 0, 0), ours, CKPT_OUTCOME_UPLOADED, NULL);
    }
}

Test(push_run, tags_without_an_order_go_by_time)
{
    copy_sample("torch/good-zero2", "run");
    write_text("bucket/x/latest", "final");
    set_mtime("bucket/x/latest", SAMPLE_TIME + 60);
    serve_gcs("");
    expect_fate(push("run", "gs://bucket/x", 0, 0), "run/latest", CKPT_OUTCOME_LEFT, "final");
    set_mtime("run/latest", SAMPLE_TIME + 120);
    push("run", "gs://bucket/x", 0, 0);
    expect_text("bucket/x/latest", "global_step5");
}

Test(push_run, a_watch_moves_no_pointer_back)
{
    copy_sample("torch/good-zero2", "run");
    write_text("bucket/x/latest", "global_step40");
    serve_s3("");
    cr_assert_eq(run_command("watch run --push " URL " --on-usable 'kill $PPID'", NULL, NULL), 0);
    cr_assert_str_eq(files_in("bucket/x"), files_in("run"));
    expect_text("bucket/x/latest", "global_step40");
}

static void push_while_rotating(const char *victim)
{
    for (int step = 3; step <= 5; step++)
        copy_sample("torch/good-zero2/global_step5", text_of("run/global_step%d", step));
    write_text("run/latest", "global_step5");
    mock_fault(serve_s3(""), text_of("first='delete run/%s'", victim));
    push("run", URL, 0, 2);
}

Test(push_run, a_save_that_is_rotated_away_costs_only_itself)
{
    push_while_rotating("global_step4");
    cr_assert_str_eq(files_in("bucket/x"), files_in("run"));
}

Test(push_run, the_seal_of_a_run_waits_for_all_its_saves_and_holds_up_none)
{
    copy_sample("hub/good-sharded", "run/step_1");
    copy_sample("hub/good-sharded", "run/step_2");
    cr_assert_eq(run_command("seal run", NULL, NULL), 0);
    mock_fault(serve_s3(""), "first='delete run/step_1'");
    push("run", URL, 0, 2);
    cr_assert_str_eq(files_in("bucket/x/step_2"), files_in("run/step_2"));
    cr_assert_null(strstr(files_in("bucket/x"), "seal"));
}

Test(push_run, no_pointer_names_a_save_that_did_not_arrive)
{
    push_while_rotating("global_step5");
    remove_path("run/latest");
    cr_assert_str_eq(files_in("bucket/x"), files_in("run"));
}

static void expect_error_text(const char *variable, const char *value, const char *says)
{
    setenv(variable, value, 1);
    expect_part(ckpt_transfer_failure(push("run", URL, 0, 2)), says);
    unsetenv(variable);
}

Test(push_run, a_mistyped_setting_is_an_error_even_with_keys_in_the_environment)
{
    copy_sample(TF_RUN, "run");
    mock *server = serve_s3("");
    write_text("config", "[profile staging]\n[profile own]\nservices = mino\n[services minio]\n");
    expect_error_text("AWS_CONFIG_FILE", "confg", "confg");
    expect_error_text("AWS_SHARED_CREDENTIALS_FILE", "credentails", "credentails");
    setenv("AWS_CONFIG_FILE", "config", 1);
    expect_error_text("AWS_PROFILE", "stagign", "stagign");
    expect_error_text("AWS_DEFAULT_PROFILE", "stagign", "stagign");
    expect_error_text("AWS_PROFILE", "own", "mino");
    cr_assert_str_empty(mock_log(server));
    setenv("AWS_PROFILE", "staging", 1);
    push("run", URL, 0, 0);
}
