/* Keeping the save that a push replaces, and trying a destination. */
#include <glob.h>
#include <unistd.h>

#include "api/request.h"
#include "transfer/keep.h"
#include "transfer/uploading.h"

UPLOAD_SUITE(keep);

#define SHARD "model-00001-of-00003.safetensors"

/* The bucket has "old", which differs from "step_9" in one shard, and has one more file. */
static void make_versions(void)
{
    copy_sample("hub/good-sharded", "step_9");
    copy_sample("hub/good-sharded", "old");
    flip_bit("old/" SHARD, 100);
    copy_sample("torch/good-state.pt", "old/rank 1/rng_state.pth");
    copy_path("old", "bucket/run/step_9");
}

static void expect_same(const char *first, const char *second)
{
    cr_assert_str_eq(files_in(first), files_in(second));
    cr_assert(ckpt_bytes_equal(read_file(text_of("%s/" SHARD, first)),
                               read_file(text_of("%s/" SHARD, second))));
}

static const char *the_only(const char *pattern)
{
    glob_t found;
    cr_assert(glob(pattern, 0, NULL, &found) == 0 && found.gl_pathc == 1, "%s", pattern);
    const char *path = text_of("%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

static void expect_kept(const char *url)
{
    make_versions();
    for (int i = 0; i < 2; i++) {
        push("step_9", url, CKPT_PUSH_KEEP, 0);
        expect_same("step_9", "bucket/run/step_9");
        expect_same("old", the_only("bucket/run/.*-replaced-*/step_9"));
    }
}

Test(keep, the_whole_old_save_is_copied_on_s3)
{
    serve_s3("");
    expect_kept("s3://bucket/run/step_9");
}

Test(keep, the_whole_old_save_is_copied_on_gcs_in_several_requests)
{
    mock *server = serve_gcs("commit=262144");
    copy_sample("torch/good-state.pt", "old/notes.bin");
    cr_assert_eq(truncate("old/notes.bin", 600000), 0);
    expect_kept("gs://bucket/run/step_9");
    cr_assert_str_eq(mock_ask(server, "count rewriteToken"), "2");
}

Test(keep, a_file_takes_its_seal_along_and_leaves_its_neighbours)
{
    serve_s3("");
    copy_sample("torch/good-state.pt", "last.pt");
    copy_sample("torch/good-views.pt", "bucket/last.pt");
    copy_sample("torch/good-views.pt", "bucket/last.pt.seal");
    copy_sample("torch/good-views.pt", "bucket/last.pt.old");
    push("last.pt", "s3://bucket/", CKPT_PUSH_KEEP, 0);
    cr_assert_str_eq(files_in(the_only("bucket/.*-replaced-*")), "last.pt last.pt.seal ");
    cr_assert(access("bucket/last.pt.seal", F_OK) != 0 && access("bucket/last.pt.old", F_OK) == 0);
}

Test(keep, nothing_is_replaced_unless_all_was_copied)
{
    mock *server = serve_s3("");
    make_versions();
    mock_ask(server, "fault match=x-amz-copy-source skip=2 status=403");
    expect_part(ckpt_transfer_failure(push("step_9", "s3://bucket/run/step_9", CKPT_PUSH_KEEP, 2)),
                "could not be kept");
    expect_same("old", "bucket/run/step_9");
    push("step_9", "s3://bucket/run/step_9", CKPT_PUSH_KEEP, 0);
    expect_same("old", the_only("bucket/run/.*-replaced-*/step_9"));
}

static void remove_after_the_grace(ckpt_transfer *transfer, unsigned flags)
{
    (void)flags;
    ckpt_endpoint endpoint;
    ckpt_old_object surplus = {SHARD, .is_surplus = true};
    cr_assert(ckpt_endpoint_open(&endpoint, transfer, true));
    endpoint.shown = transfer->destination;
    endpoint.grace = 1;
    ckpt_remove_surplus(&endpoint, (ckpt_old_objects){&surplus, 1});
    ckpt_endpoint_close(&endpoint);
}

Test(keep, removing_the_rest_of_the_old_save_may_take_any_time)
{
    ckpt_transfer *transfer;
    serve_s3("");
    write_text("bucket/" SHARD, "old");
    cr_assert_eq(ckpt_transfer_run(ckpt_request_of(test_options()), CKPT_PURPOSE_PUSH, "",
                                   "s3://bucket", remove_after_the_grace, 0, &transfer),
                 CKPT_OK);
    cr_expect_null(ckpt_transfer_failure(transfer), "%s", ckpt_transfer_failure(transfer));
    ckpt_transfer_free(transfer);
    cr_assert_str_empty(files_in("bucket"));
}

static void expect_trial(const char *url, int status)
{
    ckpt_transfer *trial;
    cr_assert_eq(ckpt_push_try(NULL, url, &trial), CKPT_OK);
    cr_assert_eq(ckpt_transfer_exit_status(trial), status, "%s: %s", url,
                 ckpt_transfer_failure(trial));
    ckpt_transfer_free(trial);
}

static void expect_trials(mock *server, const char *scheme)
{
    expect_trial(text_of("%s://bucket/run", scheme), 0);
    expect_trial(text_of("%s://bucket", scheme), 0);
    cr_assert_str_eq(mock_ask(server, "uploads"), "0");
    expect_trial(text_of("%s://absent/run", scheme), 1);
    mock_ask(server, "fault status=403");
    expect_trial(text_of("%s://bucket/run", scheme), 1);
    mock_ask(server, "fault status=503 times=all");
    expect_trial(text_of("%s://bucket/run", scheme), 2);
    cr_assert_str_empty(files_in("bucket"));
}

Test(keep, a_trial_tells_a_refusal_from_an_outage_on_s3)
{
    expect_trials(serve_s3(""), "s3");
}

Test(keep, a_trial_tells_a_refusal_from_an_outage_on_gcs)
{
    expect_trials(serve_gcs(""), "gs");
}
