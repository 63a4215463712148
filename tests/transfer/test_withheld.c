/* Nothing private leaves the machine, by itself or within parity. */
#include <unistd.h>

#include "seal/signing.h"
#include "transfer/uploading.h"

UPLOAD_SUITE(withheld);

#define URL "s3://bucket/x"

static void make_run(void)
{
    write_model(64);
    make_folder("run");
    move_path(MODEL, "run/" MODEL);
}

static void add_rule(ckpt_rule_id id, const char *rule)
{
    cr_assert_eq(ckpt_options_add_rule(test_options(), id, rule), CKPT_OK);
}

static void drop_rules(ckpt_rule_id id)
{
    test_options()->rules[id].count = 0;
}

static const char *error_text(const char *target)
{
    const char *failure = ckpt_transfer_failure(push(target, URL, 0, 2));
    cr_assert_str_eq(files_in("bucket"), "");
    return failure;
}

Test(withheld, credentials_stay_behind_and_are_named)
{
    make_run();
    write_text("run/.env", "TOKEN=1\n");
    write_text("run/.env.example", "TOKEN=\n");
    make_link(".env", "run/settings");
    make_keys("run/me", "P-256", NULL);
    serve_s3("");
    const ckpt_transfer *sent = push("run", URL, 0, 0);
    cr_assert_str_eq(files_in("bucket/x"), ".env.example " MODEL " me.pub ");
    expect_fate(sent, "run/me.key", CKPT_OUTCOME_LEFT, "private key");
    EXPECT_WARNING(ckpt_transfer_report(sent), CKPT_SECRET, "run/me.key", .says = "stays behind");
    EXPECT_WARNING(ckpt_transfer_report(sent), CKPT_SECRET, "run/settings");
    EXPECT_WARNING(ckpt_transfer_report(sent), CKPT_SECRET, "run/.env",
                   .next = "--allow secret:run/.env");
    compare("bucket/x", "run", 0);
    add_rule(CKPT_RULE_ALLOW, "secret:me.key");
    push("run", URL, 0, 0);
    cr_assert_str_eq(files_in("bucket/x"), ".env.example " MODEL " me.key me.pub ");
    add_rule(CKPT_RULE_DENY, "secret");
    push("run", URL, 0, 1);
}

Test(withheld, a_plain_check_does_not_look_for_them)
{
    make_run();
    write_text("run/.env", "TOKEN=1\n");
    expect_sound(check("run"), CKPT_WELLFORMED);
}

Test(withheld, a_folder_that_is_one_artifact_hides_none)
{
    copy_sample("jax/good-orbax", "run");
    serve_s3("");
    push("run", "s3://bucket/plain", 0, 0);
    const char *saved;
    run_shell("dirname $(find run -name _CHECKPOINT_METADATA | head -1) | tr -d '\\n'", &saved,
              NULL);
    write_text(text_of("%s/.netrc", saved), "password 1\n");
    write_text("home/notes.txt", "private");
    make_link(text_of("%s/home", getcwd((char[PATH_MAX]){0}, PATH_MAX)), text_of("%s/work", saved));
    push("run", URL, 0, 0);
    cr_assert_str_eq(files_in("bucket/x"), files_in("bucket/plain"));
}

Test(withheld, a_link_out_of_the_target_gives_only_artifacts)
{
    make_run();
    copy_path("run/" MODEL, "store/base.safetensors");
    write_text("store/notes.txt", "private");
    write_text("run/card.md", "public");
    make_link("card.md", "run/README.md");
    make_link("../store/base.safetensors", "run/base.safetensors");
    make_link("../store/notes.txt", "run/notes.txt");
    make_link("../store", "run/work");
    serve_s3("");
    const ckpt_transfer *sent = push("run", URL, 0, 0);
    cr_assert_str_eq(files_in("bucket/x"),
                     "README.md base.safetensors card.md " MODEL " work/base.safetensors ");
    EXPECT_WARNING(ckpt_transfer_report(sent), CKPT_SECRET, "run/work", .says = "leads out");
    EXPECT_WARNING(ckpt_transfer_report(sent), CKPT_SECRET, "run/notes.txt", .says = "leads out");
}

Test(withheld, a_link_to_much_data_stops_the_push_until_the_user_chooses)
{
    make_run();
    write_noise("store/rows.dat", CKPT_MIB + 1);
    write_text("store/.env", "TOKEN=1\n");
    write_text("home/notes.txt", "private");
    make_link("../home", "store/home");
    make_link("../store", "run/data");
    serve_s3("");
    expect_part(error_text("run"),
                "--allow secret:run/data sends that too, and --exclude run/data");
    add_rule(CKPT_RULE_EXCLUDE, "run/data");
    push("run", URL, 0, 0);
    cr_assert_str_eq(files_in("bucket/x"), MODEL " ");
    drop_rules(CKPT_RULE_EXCLUDE);
    add_rule(CKPT_RULE_ALLOW, "secret:run/data");
    push("run", URL, 0, 0);
    cr_assert_str_eq(files_in("bucket/x"), "data/rows.dat " MODEL " ");
}

Test(withheld, an_excluded_file_does_not_go_under_another_name)
{
    make_run();
    write_text("run/holdout/answers.txt", "private");
    make_link("holdout/answers.txt", "run/eval.txt");
    add_rule(CKPT_RULE_EXCLUDE, "holdout");
    serve_s3("");
    push("run", URL, 0, 0);
    cr_assert_str_eq(files_in("bucket/x"), MODEL " ");
}

Test(withheld, a_sealed_folder_behind_a_link_goes_whole)
{
    make_run();
    write_text("run/config.yaml", "width: 256\n");
    SEAL("run", .parity_percent = 5);
    make_link("../run", "outer/last");
    serve_s3("");
    push("outer", URL, 0, 0);
    cr_assert_str_eq(files_in("bucket/x/last"), files_in("run"));
}

Test(withheld, the_gate_cannot_leave_one_behind)
{
    make_run();
    make_keys("run/me", "P-256", NULL);
    const ckpt_transfer *stopped = gate("run", NULL, 1);
    expect_part(ckpt_transfer_failure(stopped), "`secret`");
    expect_part(json_of(ckpt_transfer_report(stopped)), "\"denied\":true,\"file\":\"run/me.key\"");
    add_rule(CKPT_RULE_ALLOW, "secret:me.key");
    gate("run", NULL, 0);
    write_text("home/notes.txt", "private");
    make_link("../home", "run/work");
    gate("run", NULL, 1);
    add_rule(CKPT_RULE_EXCLUDE, "work");
    gate("run", NULL, 0);
}

Test(withheld, a_seal_and_its_signature_leave_them_out)
{
    make_run();
    make_keys("run/me", "P-256", NULL);
    write_text("run/.env", "TOKEN=1\n");
    write_text("home/notes.txt", "private");
    make_link("../home", "run/work");
    const char *output;
    cr_assert_eq(run_command("seal --parity 100% --sums --key run/me.key run", &output, NULL), 0);
    expect_part(output, ".env: a file of this name holds passwords or tokens; it is not sealed");
    cr_assert_eq(load_seal("run/ckptcheck.seal")->file_count, 2);
    serve_s3("");
    push("run", URL, 0, 0);
    cr_assert_eq(run_command("--strict --key run/me.pub bucket/x", NULL, NULL), 0);
    cr_assert_eq(run_command("repair bucket/x", NULL, NULL), 0);
    cr_assert_eq(count_matches("bucket/x/.env") + count_matches("bucket/x/*.key"), 0);
}

Test(withheld, parity_over_an_excluded_file_is_refused)
{
    make_run();
    write_text("run/holdout.txt", "private");
    SEAL("run", .parity_percent = 5);
    add_rule(CKPT_RULE_EXCLUDE, "holdout.txt");
    add_rule(CKPT_RULE_ALLOW, "missing");
    serve_s3("");
    expect_part(error_text("run"), "run/holdout.txt stays behind, but anyone could rebuild it");
    gate("run", NULL, 2);
    remove_path("run/holdout.txt");
    expect_part(error_text("run"), "run/holdout.txt stays behind, but anyone could rebuild it");
    SEAL("run", 0);
    push("run", URL, 0, 0);
    cr_assert_str_eq(files_in("bucket/x"), files_in("run"));
}

Test(withheld, parity_over_a_secret_is_refused)
{
    make_run();
    write_text("run/.env", "TOKEN=1\n");
    add_rule(CKPT_RULE_ALLOW, "secret");
    SEAL("run", .parity_percent = 5);
    drop_rules(CKPT_RULE_ALLOW);
    serve_s3("");
    expect_part(error_text("run"), "run/.env stays behind, but anyone could rebuild it");
    add_rule(CKPT_RULE_EXCLUDE, "run/ckptcheck.seal");
    push("run", URL, 0, 0);
    cr_assert_str_eq(files_in("bucket/x"), MODEL " ");
}

Test(withheld, no_copy_goes_that_its_own_record_calls_damaged)
{
    make_run();
    write_text("run/holdout.txt", "private");
    SEAL("run", .flags[CKPT_SEAL_SUMS] = true);
    add_rule(CKPT_RULE_EXCLUDE, "holdout.txt");
    serve_s3("");
    expect_part(error_text("run"), "would call the copy damaged");
    remove_path("run/ckptcheck.seal");
    expect_part(error_text("run"), "but run/SHA256SUMS lists it");
    add_rule(CKPT_RULE_ALLOW, "missing:holdout.txt");
    push("run", URL, 0, 0);
}

Test(withheld, the_seal_and_parity_of_an_excluded_file_stay_with_it)
{
    make_run();
    write_text("run/holdout.txt", "private");
    SEAL("run/holdout.txt", .parity_percent = 100);
    add_rule(CKPT_RULE_EXCLUDE, "holdout.txt");
    serve_s3("");
    expect_fate(push("run", URL, 0, 0), "run/holdout.txt.seal", CKPT_OUTCOME_LEFT, "lists");
    cr_assert_str_eq(files_in("bucket/x"), MODEL " ");
}

static bool stop(void *context, const char *path, const ckpt_report *report,
                 const ckpt_transfer *transfer)
{
    (void)context, (void)path;
    EXPECT_WARNING(report, CKPT_SECRET, "outer/step_1/.env");
    cr_assert_eq(ckpt_transfer_exit_status(transfer), 0);
    return false;
}

Test(withheld, a_watch_leaves_them_behind_too)
{
    make_run();
    write_text("run/.env", "TOKEN=1\n");
    make_folder("outer");
    move_path("run", "outer/step_1");
    serve_s3("");
    cr_assert_eq(ckpt_watch_and_push(test_options(), "outer", URL, 0, stop, NULL), CKPT_OK);
    cr_assert_str_eq(files_in("bucket/x"), "step_1/" MODEL " ");
}
