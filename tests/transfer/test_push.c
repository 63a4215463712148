#include "digest/crc.h"
#include "support/spy.h"
#include "transfer/uploading.h"

UPLOAD_SUITE(push);

#define URL "s3://bucket/x"
#define GCS_URL "gs://bucket/x"

static void expect_before(const char *log, const char *first, const char *second)
{
    expect_part(log, first);
    expect_part(strstr(log, first), second);
}

Test(push, the_newest_save_goes_first_each_index_after_its_data_and_the_pointer_last)
{
    copy_sample(TF_RUN, "run");
    write_text("run/a b+\xc3\xa9=z/empty", "");
    mock *server = serve_s3("");
    expect_fate(push("run/", URL "/", 0, 0), "run/ckpt-1.index", CKPT_OUTCOME_UPLOADED, NULL);
    expect_equal("run", "bucket/x");
    const char *log = writes(server);
    cr_assert(ckpt_text_matches(log, "PUT x/ckpt-2.data*\nPUT x/ckpt-2.index\nPUT x/ckpt-1.data*\n"
                                     "PUT x/ckpt-1.index\n*PUT x/checkpoint\n"),
              "%s", log);
    cr_assert_eq(mock_count(server, "(?s)^PUT.*if-none-match: \\*"), 6);
    cr_assert_eq(mock_count(server, "(?s)^PUT.*x-amz-checksum-crc32c:"), 6);
    mock_reset(server);
    expect_fate(push("run", URL, 0, 0), "run/checkpoint", CKPT_OUTCOME_IDENTICAL, NULL);
    cr_assert_eq(mock_count(server, "^(PUT|POST|DELETE)|range: "), 0);
}

Test(push, what_commits_the_whole_comes_last)
{
    static const char *const cases[][2] = {{"jax/good-orbax-run", "100/commit_success.txt"},
                                           {"torch/good-dcp", ".metadata"},
                                           {"torch/good-zero2", "latest"},
                                           {"hub/good-trainer-checkpoint", "trainer_state.json"},
                                           {"tensorflow/good-saved-model", "*.pb"}};
    mock *server = serve_s3("");
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        const char *name = text_of("run%c", (int)('a' + i));
        copy_sample(cases[i][0], name);
        mock_reset(server);
        push(name, text_of("s3://bucket/%s", name), 0, 0);
        expect_equal(name, text_of("bucket/%s", name));
        const char *log = writes(server);
        cr_assert(ckpt_text_matches(log, text_of("*PUT %s/%s\n", name, cases[i][1])), "%s", log);
    }
}

Test(push, nothing_is_sent_unless_the_gate_is_passed)
{
    copy_sample(TF_RUN, "run");
    mock *server = serve_s3("");
    expect_part(ckpt_transfer_failure(push("run", "http://127.0.0.1:9/x", 0, 2)), "only s3://");
    write_text("run/\xff", "x");
    expect_part(ckpt_transfer_failure(push("run", URL, 0, 2)), "cannot be named in a bucket");
    remove_path("run/\xff");
    flip_bit("run/" TF_DATA(1), 5);
    push("run", URL, CKPT_PUSH_FORCE, 1);
    flip_bit("run/" TF_DATA(1), 5);
    ckpt_options_add_rule(test_options(), CKPT_RULE_EXCLUDE, "*.data-*");
    expect_part(ckpt_transfer_failure(push("run", URL, 0, 2)), "is excluded");
    cr_assert_str_empty(mock_log(server));
}

Test(push, no_index_follows_data_that_failed)
{
    copy_sample(TF_RUN, "run");
    mock *server = serve_s3("");
    mock_fault(server, "match='^PUT .*ckpt-2.data' status=500 times=all");
    expect_fate(push("run", URL, 0, 2), "run/" TF_DATA(2), CKPT_OUTCOME_FAILED, "500");
    cr_assert_eq(mock_count(server, "^PUT .*(index|checkpoint) "), 0);
    mock_reset(server);
    mock_fault(server, "match='^PUT .*ckpt-2.data' status=500 handled=1");
    push("run", URL, 0, 0);
    expect_equal("run", "bucket/x");
}

Test(push, files_and_prefixes_keep_their_names_and_take_their_seals)
{
    copy_sample(TF_RUN, "run");
    copy_sample("torch/good-state.pt", "m.pt");
    copy_sample("inference/good-external", "onnx");
    mock *server = serve_s3("");
    push("m.pt", "s3://bucket/a", 0, 0);
    push("./m.pt", "s3://bucket/b/best.pt", 0, 0);
    cr_assert_eq(mock_count(server, "(?s)^PUT.*x-amz-checksum-crc32:"), 2);
    push("run/ckpt-1", "s3://bucket/c/ckpt-1", 0, 0);
    push("onnx/model.onnx", "s3://bucket", 0, 0);
    cr_assert_eq(run_command("seal --parity 50 m.pt", NULL, NULL), 0);
    push("m.pt", "s3://bucket/d/best.pt", 0, 2);
    push("m.pt", "s3://bucket/d/m.pt", 0, 0);
    const char *files = files_in("bucket");
    cr_assert(ckpt_text_matches(files, "a/m.pt b/best.pt c/" TF_DATA(
                                           1) " c/ckpt-1.index d/m.pt "
                                              "d/m.pt.seal d/m.pt.seal-????????.parity model.onnx "
                                              "model.onnx.data "),
              "%s", files);
}

Test(push, a_snapshot_becomes_a_plain_folder)
{
    copy_sample("hub/good-cache", "cache");
    const char *snapshot =
        "cache/models--acme--tiny/snapshots/c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0";
    serve_s3("");
    push(snapshot, URL, 0, 0);
    expect_equal(snapshot, "bucket/x");
    copy_sample("hub/good-local-dir", "local");
    push("local", "s3://bucket/y", 0, 0);
    expect_equal("bucket/x", "bucket/y");
}

Test(push, leftovers_stay_behind)
{
    copy_sample(TF_RUN, "run");
    copy_sample("jax/good-orbax", "run/orbax/20");
    copy_path("run", "clean");
    copy_sample("jax/good-orbax", "run/orbax/10.orbax-checkpoint-tmp");
    write_text("run/checkpoint.tmp0123456789abcdef0123456789abcdef", "model_");
    write_text("run/a.ckptcheck-tmp", "x");
    write_text("run/.git/config", "x");
    make_link("nowhere", "run/dead");
    make_link("orbax/20", "run/best");
    serve_s3("");
    const ckpt_transfer *transfer = push("run", URL, 0, 0);
    expect_fate(transfer, "run/orbax/10.orbax-checkpoint-tmp/_METADATA", CKPT_OUTCOME_LEFT,
                "leftover");
    expect_fate(transfer, "run/dead", CKPT_OUTCOME_LEFT, "not a regular file");
    expect_fate(transfer, "run/best", CKPT_OUTCOME_LEFT, "link to a folder");
    expect_equal("clean", "bucket/x");
    compare(URL, "run", 0);
}

Test(push, a_conflict_is_found_before_the_first_write_and_one_object_is_replaced_in_one_step)
{
    copy_sample(TF_RUN, "run");
    copy_path("run", "bucket/x");
    flip_bit("bucket/x/" TF_DATA(2), 5);
    write_text("run/new", "x");
    write_text("bucket/x/theirs", "x");
    mock *server = serve_s3("");
    expect_fate(push("run", URL, 0, 1), "run/" TF_DATA(2), CKPT_OUTCOME_DIFFERENT, "other bytes");
    cr_assert_eq(mock_count(server, "^(PUT|POST|DELETE)"), 0);
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    push("run", URL, CKPT_PUSH_FORCE, 0);
    cr_assert_str_eq(writes(server), "PUT x/" TF_DATA(2) "\nPUT x/new\n");
    remove_path("bucket/x/theirs");
    expect_equal("run", "bucket/x");
}

Test(push, force_removes_the_marker_before_any_index)
{
    copy_sample("jax/good-orbax", "save");
    copy_path("save", "bucket/x");
    append_bytes("bucket/x/_sharding", CKPT_LITERAL(" "));
    append_bytes("bucket/x/_METADATA", CKPT_LITERAL(" "));
    mock *server = serve_s3("");
    push("save", URL, CKPT_PUSH_FORCE, 0);
    const char *log = mock_log(server);
    expect_before(log, "DELETE /bucket/x/commit_success.txt ", "DELETE /bucket/x/_METADATA ");
    expect_before(log, "DELETE /bucket/x/_METADATA ", "POST /bucket/x/_sharding?uploadId");
    expect_before(log, "POST /bucket/x/_METADATA?uploadId",
                  "/bucket/x/commit_success.txt?uploadId");
    expect_equal("save", "bucket/x");
}

Test(push, force_never_leaves_a_mix_of_old_and_new_ranks)
{
    copy_sample("torch/good-megatron/iter_0000020", "iter_0000020");
    copy_path("iter_0000020", "bucket/x");
    append_bytes("bucket/x/mp_rank_00_000/model_optim_rng.pt", CKPT_LITERAL(" "));
    mock *server = serve_s3("");
    push("iter_0000020", URL, CKPT_PUSH_FORCE, 0);
    cr_assert_str_eq(writes(server), "PUT x/mp_rank_00_000/model_optim_rng.pt\n");
    append_bytes("bucket/x/mp_rank_00_000/model_optim_rng.pt", CKPT_LITERAL(" "));
    append_bytes("bucket/x/mp_rank_01_001/model_optim_rng.pt", CKPT_LITERAL(" "));
    mock_fault(server, "match='^POST .*pt.uploadId' status=403 times=all");
    push("iter_0000020", URL, CKPT_PUSH_FORCE, 2);
    cr_assert_str_eq(files_in("bucket/x"),
                     "mp_rank_00_001/model_optim_rng.pt mp_rank_01_000/model_optim_rng.pt ");
}

Test(push, a_url_as_the_target_keeps_its_secrets)
{
    mock_isolate();
    const char *output, *errors;
    cr_assert_eq(run_command("gate --json http://u:s3cret@127.0.0.1:1/x -- true", &output, &errors),
                 2);
    expect_part(output, "\"target\":\"http://127.0.0.1:1/x\"");
}

Test(push, a_pointer_replaces_only_the_version_that_was_read)
{
    copy_sample(TF_RUN, "run");
    write_text("bucket/x/checkpoint", "old");
    write_text("rival", "theirs");
    mock *server = serve_s3("");
    mock_fault(server, "match='^PUT .*index' first='move rival bucket/x/checkpoint'");
    expect_fate(push("run", URL, 0, 1), "run/checkpoint", CKPT_OUTCOME_DIFFERENT, "another writer");
    cr_assert(ckpt_bytes_is(read_file("bucket/x/checkpoint"), "theirs"));
    mock_reset(server);
    push("run", URL, 0, 0);
    cr_assert_str_eq(writes(server), "PUT x/checkpoint\n");
    cr_assert_eq(mock_count(server, "(?s)^PUT.*if-match: "), 1);
}

Test(push, a_pointer_goes_as_it_was_checked)
{
    copy_sample(TF_RUN, "run");
    ckpt_bytes checked = read_file("run/checkpoint");
    write_text("next", "model_checkpoint_path: \"ckpt-3\"\n");
    mock_fault(serve_s3(""), "match=^PUT first='move next run/checkpoint'");
    push("run", URL, 0, 0);
    cr_assert(ckpt_bytes_equal(read_file("bucket/x/checkpoint"), checked));
}

static void write_self_checked(const char *path, const char *text)
{
    uint8_t crc[4];
    ckpt_store_le(crc, ckpt_crc32c(0, ckpt_bytes_of(text)), sizeof crc);
    write_text(path, text);
    append_bytes(path, (ckpt_bytes){crc, sizeof crc});
}

Test(push, files_that_end_in_their_own_crc_are_not_all_alike)
{
    copy_sample(TF_RUN, "run");
    write_self_checked("run/manifest", "ours");
    write_self_checked("bucket/x/manifest", "else");
    cr_assert_eq(ckpt_crc32c(0, read_file("run/manifest")),
                 ckpt_crc32c(0, read_file("bucket/x/manifest")));
    serve_s3("checksum=crc32c");
    expect_fate(push("run", URL, 0, 1), "run/manifest", CKPT_OUTCOME_DIFFERENT, NULL);
}

static mock *watched;

/* The check asks the server nothing, so the first request shows that it is over. */
static void flip_after_the_check(spy *self, uint64_t offset, size_t size)
{
    (void)offset, (void)size;
    if (mock_count(watched, ".") == 0)
        return;
    flip_bit("run/" TF_DATA(1), 5);
    self->before_read = NULL;
}

static const ckpt_transfer *push_and_flip(mock *server, const char *url)
{
    static spy seen;
    copy_sample(TF_RUN, "run");
    watched = server;
    spy_on(&seen, test_options());
    seen.before_read = flip_after_the_check;
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    const ckpt_transfer *transfer = push("run/ckpt-1", url, 0, 2);
    cr_assert_str_empty(files_in("bucket"));
    return transfer;
}

Test(push, bytes_that_changed_after_the_check_are_not_stored)
{
    expect_fate(push_and_flip(serve_s3(""), URL), "run/" TF_DATA(1), CKPT_OUTCOME_CHANGED,
                "it was not stored");
}

Test(push, a_store_that_would_take_them_is_not_sent_them)
{
    expect_fate(push_and_flip(serve_s3("quirks=ignores_checksums"), URL), "run/" TF_DATA(1),
                CKPT_OUTCOME_CHANGED, "it was not stored");
    cr_assert_eq(mock_count(watched, "^PUT"), 0);
}

Test(push, a_file_that_was_replaced_after_the_check_is_not_sent)
{
    copy_sample(TF_RUN, "run");
    mock_fault(serve_s3(""), "first='move run/" TF_DATA(2) " run/" TF_DATA(1) "'");
    expect_fate(push("run/ckpt-1", URL, 0, 2), "run/" TF_DATA(1), CKPT_OUTCOME_CHANGED, NULL);
    cr_assert_str_empty(files_in("bucket"));
}

Test(push, a_store_without_checksums_is_unconfirmed_until_it_is_read_back)
{
    copy_sample(TF_RUN, "run");
    mock *server = serve_s3("quirks=ignores_checksums checksum=none");
    const char *output, *errors;
    cr_assert_eq(run_command("push run " URL, &output, &errors), 0);
    expect_part(output, "unconfirmed  " URL "/checkpoint\n");
    expect_part(errors, "5 files unconfirmed");
    expect_fate(push("run", URL, 0, 0), "run/checkpoint", CKPT_OUTCOME_IDENTICAL, NULL);
    cr_assert_eq(run_command("push --deep --json run s3://bucket/y", &output, &errors), 0);
    expect_part(output, "\"exit_status\":0,\"uploaded\":5}");
    copy_path("run/" TF_DATA(1), "spoiled");
    flip_bit("spoiled", 5);
    mock_fault(server,
               "match='^GET /bucket/z/ckpt-1.data' first='move spoiled bucket/z/" TF_DATA(1) "'");
    cr_assert_neq(run_command("push --deep run s3://bucket/z", NULL, NULL), 0);
    cr_assert_null(strstr(files_in("bucket/z"), "ckpt-1.index"));
}

/* Ends a push with a signal once the first of two parts has arrived. */
static int interrupt(mock *server, const char *signal)
{
    copy_sample("torch/good-array.npy", "run/a.npy");
    cr_assert_eq(run_shell("seq 1200000 >run/blob", NULL, NULL), 0);
    write_text("waiting", "");
    mock_fault(server, "match=partNumber=2 status=500 stall=-1 first='move waiting stalled'");
    int status = run_shell(text_of("ckptcheck push -j1 --allow unrecognised run " URL " & "
                                   "while [ ! -e stalled ] && kill -0 $!; do sleep .02; done; "
                                   "kill -%s $!; wait $!",
                                   signal),
                           NULL, NULL);
    mock_reset(server);
    return status;
}

Test(push, a_killed_run_is_resumed_by_its_private_resume_token)
{
    mock *server = serve_s3("");
    cr_assert_eq(interrupt(server, "KILL"), 137);
    const char *resume_token;
    run_shell("cd state/ckptcheck/uploads; stat -c %a . *; head -1 *", &resume_token, NULL);
    cr_assert_str_eq(resume_token, "700\n600\nckptcheck-upload 1\n");
    push("run", URL, 0, 0);
    cr_assert_eq(mock_count(server, "uploads|partNumber=1"), 0);
    expect_equal("run", "bucket/x");
    cr_assert_str_empty(files_in("state/ckptcheck/uploads"));
}

/* Release 0.1.0 wrote the sample when it was interrupted in the same way. */
Test(push, a_resume_token_of_version_1_resumes)
{
    mock *server = serve_s3("");
    interrupt(server, "KILL");
    remove_path("state");
    copy_sample("transfer/upload-1", "state/ckptcheck/uploads");
    push("run", URL, 0, 0);
    cr_assert_eq(mock_count(server, "uploads|partNumber=1"), 0);
    expect_equal("run", "bucket/x");
}

Test(push, an_upload_of_other_bytes_is_aborted_and_not_resumed)
{
    mock *server = serve_s3("");
    interrupt(server, "KILL");
    flip_bit("run/blob", 0);
    push("run", URL, 0, 0);
    expect_equal("run", "bucket/x");
    cr_assert_str_eq(mock_ask(server, "uploads"), "0");
}

Test(push, an_upload_without_a_resume_token_is_left_alone)
{
    mock *server = serve_s3("");
    interrupt(server, "KILL");
    remove_path("state");
    push("run", URL, 0, 0);
    cr_assert_eq(mock_count(server, "^DELETE"), 0);
    cr_assert_str_eq(mock_ask(server, "uploads"), "1");
}

Test(push, a_signal_aborts_what_is_unfinished)
{
    mock *server = serve_s3("");
    cr_assert_eq(interrupt(server, "TERM"), 143);
    cr_assert_str_eq(mock_ask(server, "uploads"), "0");
    cr_assert_str_empty(files_in("state/ckptcheck/uploads"));
}

Test(push, gcs_gets_the_same_order_and_conditions)
{
    copy_sample(TF_RUN, "run");
    write_text("bucket/x/checkpoint", "old");
    copy_path("run/ckpt-1.index", "bucket/x/ckpt-1.index");
    write_text("bucket/x/" TF_DATA(1), "other");
    mock *server = serve_gcs("");
    push("run", GCS_URL, 0, 1);
    cr_assert_eq(mock_count(server, "^(PUT|POST|DELETE)"), 0);
    mock_reset(server);
    push("run", GCS_URL, CKPT_PUSH_FORCE, 0);
    expect_equal("run", "bucket/x");
    cr_assert(ckpt_text_matches(mock_log(server),
                                "*POST *ckpt-2.data*POST *ckpt-2.index*POST *ckpt-1.data*"
                                "POST *checkpoint*"));
    cr_assert_eq(mock_count(server, "^POST .*ifGenerationMatch="), 4);
    cr_assert_eq(mock_count(server, "^POST .*ifGenerationMatch=0"), 2);
}

Test(push, gcs_refuses_bytes_that_changed_after_the_check)
{
    expect_fate(push_and_flip(serve_gcs(""), GCS_URL), "run/" TF_DATA(1), CKPT_OUTCOME_CHANGED,
                "it was not stored");
}

Test(push, gcs_resumes_after_a_failure_of_the_network)
{
    copy_sample("torch/good-array.npy", "run/a.npy");
    write_noise("run/blob", TWO_PARTS);
    mock *server = serve_gcs("");
    mock_fault(server, "match='content-range: bytes 8388608-' status=503 times=all");
    push("run", GCS_URL, 0, 2);
    mock_reset(server);
    push("run", GCS_URL, 0, 0);
    cr_assert_lt(mock_traffic(server), CKPT_MIB);
    expect_equal("run", "bucket/x");
    cr_assert_str_empty(files_in("state/ckptcheck/uploads"));
}

Test(push, an_orbax_save_without_its_marker_is_unfinished_on_gcs)
{
    copy_sample("jax/good-orbax", "save");
    remove_path("save/commit_success.txt");
    serve_gcs("");
    EXPECT_WARNING(ckpt_transfer_report(push("save", GCS_URL, 0, 1)), CKPT_UNFINISHED,
                   "save/commit_success.txt", .next = "touch");
    cr_assert_str_eq(files_in("bucket"), "");
    gate("save", GCS_URL, 1);
    ckpt_options_add_rule(test_options(), CKPT_RULE_ALLOW, "unfinished:*commit_success.txt");
    push("save", GCS_URL, 0, 0);
}
