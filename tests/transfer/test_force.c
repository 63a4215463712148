/* Replacing a save, whatever stops it. */
#include <unistd.h>

#include "transfer/uploading.h"

UPLOAD_SUITE(force);

#define URL "s3://bucket/x"
#define GCS_URL "gs://bucket/x"
#define INDEX "model.safetensors.index.json"

typedef struct {
    const char *sample, *target;
    const char *data[3]; /* the files in which its versions differ */
} shape;

static const shape shards = {"hub/good-sharded",
                             "new",
                             {"model-00001-of-00003.safetensors",
                              "model-00002-of-00003.safetensors",
                              "model-00003-of-00003.safetensors"}};
static const shape ranks = {"torch/good-megatron/iter_0000020",
                            "iter_0000020",
                            {"mp_rank_00_000/model_optim_rng.pt",
                             "mp_rank_00_001/model_optim_rng.pt",
                             "mp_rank_01_001/model_optim_rng.pt"}};

/* The target, and two other versions of it: "old", which the bucket has, and "rival". */
static void make_versions(const shape *save)
{
    copy_sample(save->sample, save->target);
    copy_sample(save->sample, "old");
    copy_sample(save->sample, "rival");
    for (size_t i = 0; i < CKPT_COUNT(save->data); i++) {
        flip_bit(text_of("old/%s", save->data[i]), 100);
        flip_bit(text_of("rival/%s", save->data[i]), 101);
    }
    copy_path("old", "bucket/x");
}

static bool bucket_is(const char *version)
{
    return run_shell(text_of("diff -r -x '*.ckptcheck-tmp' %s bucket/x", version), NULL, NULL) == 0;
}

static size_t count_from(const shape *save, const char *version)
{
    size_t count = 0;
    for (size_t i = 0; i < CKPT_COUNT(save->data); i++) {
        const char *path = text_of("bucket/x/%s", save->data[i]);
        count +=
            access(path, F_OK) == 0 &&
            ckpt_bytes_equal(read_file(path), read_file(text_of("%s/%s", version, save->data[i])));
    }
    return count;
}

static void expect_untouched(mock *server)
{
    cr_assert(bucket_is("old"));
    cr_assert_str_eq(files_in("bucket/x"), files_in("old"));
    cr_assert_str_eq(mock_ask(server, "uploads"), "0");
    cr_assert_str_empty(files_in("state/ckptcheck/uploads"));
}

Test(force, a_store_that_refuses_any_kind_of_write_keeps_the_old_save)
{
    static const char *const refusals[] = {
        "match='^(PUT|POST)'",          "match=^PUT skip=2",
        "match='^PUT .*index'",         "match='^POST .*uploadId'",
        "match='(?s)^POST .*if-match'", "match='(?s)^POST .*if-none-match'",
        "match='^DELETE [^?]* '"};
    make_versions(&shards);
    mock *server = serve_s3("");
    for (size_t i = 0; i < CKPT_COUNT(refusals); i++) {
        mock_fault(server, text_of("%s status=403 times=all", refusals[i]));
        push("new", URL, CKPT_PUSH_FORCE, 2);
        expect_untouched(server);
        mock_reset(server);
    }
    push("new", URL, CKPT_PUSH_FORCE, 0);
    cr_assert(bucket_is("new"));
    cr_assert_str_eq(files_in("bucket/x"), files_in("new"));
}

Test(force, gcs_keeps_the_old_save_too_and_completes_large_uploads_last)
{
    make_versions(&shards);
    write_noise("new/blob", TWO_PARTS);
    write_text("old/blob", "old");
    write_text("bucket/x/blob", "old");
    mock *server = serve_gcs("");
    mock_fault(server, "match='^PUT .*ckptcheck-tmp' status=403 times=all");
    push("new", GCS_URL, CKPT_PUSH_FORCE, 2);
    expect_untouched(server);
    mock_reset(server);
    push("new", GCS_URL, CKPT_PUSH_FORCE, 0);
    cr_assert(bucket_is("new"));
    cr_assert(ckpt_text_matches(mock_log(server),
                                "*bytes 0-8388607/*DELETE *" INDEX "?if*bytes 8388608-*"));
}

Test(force, a_store_without_conditional_writes_is_pushed_to)
{
    make_versions(&shards);
    serve_s3("quirks=no_conditional_writes");
    push("new", URL, CKPT_PUSH_FORCE, 0);
    cr_assert(bucket_is("new"));
}

Test(force, weights_and_their_optimizer_change_together)
{
    copy_sample("torch/good-state.pt", "new/step_5/model.pt");
    copy_sample("torch/good-state.pt", "new/step_5/optimizer.pt");
    write_text("old/step_5/model.pt", "old");
    write_text("old/step_5/optimizer.pt", "old");
    copy_path("old", "bucket/x");
    mock *server = serve_s3("");
    mock_fault(server, "match='^PUT .*optimizer' status=403");
    push("new", URL, CKPT_PUSH_FORCE, 2);
    expect_untouched(server);
}

Test(force, a_seal_is_no_index_to_the_loader_of_ranks)
{
    make_versions(&ranks);
    cr_assert_eq(run_command("seal iter_0000020", NULL, NULL), 0);
    mock_fault(serve_s3(""), "match='^POST .*mp_rank_01.*pt.uploadId' status=403 times=all");
    push(ranks.target, URL, CKPT_PUSH_FORCE, 2);
    cr_assert_eq(count_from(&ranks, "old"), 0);
}

Test(force, a_removal_whose_reply_is_lost_does_not_end_the_commit)
{
    make_versions(&shards);
    mock_fault(serve_s3(""), "match='^DELETE .*" INDEX " ' status=500 handled=1 times=all");
    push("new", URL, CKPT_PUSH_FORCE, 0);
    cr_assert(bucket_is("new"));
}

/* The signal comes while the request that matches is stalled. That one is then tried again. */
static int interrupt_at(mock *server, const char *match)
{
    write_text("waiting", "");
    mock_fault(server,
               text_of("match='%s' status=500 stall=-1 first='move waiting stalled'", match));
    return run_shell("rm -f stalled; CKPTCHECK_HTTP_STALL_MS=$STALL ckptcheck push --force new " URL
                     " & "
                     "while [ ! -e stalled ] && kill -0 $!; do sleep .02; done; kill $!; wait $!",
                     NULL, NULL);
}

Test(force, a_signal_leaves_the_old_save_or_lets_the_commit_finish)
{
    make_versions(&shards);
    mock *server = serve_s3("");
    setenv("STALL", "200000", 1);
    cr_assert_eq(interrupt_at(server, "^PUT .*ckptcheck-tmp"), 143);
    expect_untouched(server);
    setenv("STALL", "1000", 1);
    interrupt_at(server, "^DELETE .*" INDEX " ");
    cr_assert(bucket_is("new"));
}

Test(force, a_rerun_finishes_a_failed_commit_without_sending_large_files_again)
{
    make_versions(&shards);
    write_noise("new/blob", TWO_PARTS);
    mock *server = serve_s3("");
    mock_fault(server, "match='^POST .*blob.uploadId' status=500 times=all");
    const char *errors;
    cr_assert_eq(run_command("push --force --allow unrecognised new " URL, NULL, &errors), 2);
    expect_part(errors, "half replaced");
    cr_assert_null(strstr(files_in("bucket/x"), INDEX));
    mock_reset(server);
    push("new", URL, CKPT_PUSH_FORCE, 0);
    cr_assert(bucket_is("new"));
    cr_assert_lt(mock_traffic(server), CKPT_MIB);
    cr_assert_str_eq(mock_ask(server, "uploads"), "0");
}

static void start_over(mock *server)
{
    run_shell("rm -rf bucket/x state; cp -r old bucket/x", NULL, NULL);
    mock_ask(server, "forget");
    mock_reset(server);
}

static void push_whatever_happens(const shape *save, const char *url)
{
    ckpt_transfer *transfer;
    cr_assert_eq(ckpt_push(test_options(), save->target, url, CKPT_PUSH_FORCE, &transfer), CKPT_OK);
    ckpt_transfer_free(transfer);
}

static bool loads(const shape *save)
{
    bool has_all = save != &shards || access("bucket/x/" INDEX, F_OK) == 0;
    for (size_t i = 0; i < CKPT_COUNT(save->data); i++)
        has_all &= access(text_of("bucket/x/%s", save->data[i]), F_OK) == 0;
    return has_all;
}

/* A store that falls silent for good is left as a killed push leaves it. */
static void stop_at(mock *server, const shape *save, const char *url, uint64_t request)
{
    static const char *const ways[] = {"drop=1 times=all", "status=403 times=all", "status=403",
                                       "status=403 handled=1"};
    const char *way = ways[random_below(CKPT_COUNT(ways))];
    mock_fault(server, text_of("skip=%" PRIu64 " %s", request, way));
    push_whatever_happens(save, url);
    size_t olds = count_from(save, "old"), news = count_from(save, save->target);
    REQUIRE(!loads(save) || !olds || !news, "a mix: %" PRIu64 " %s", request, way);
    if (!bucket_is("old") && !bucket_is(save->target)) {
        size_t open = strtoul(mock_ask(server, "uploads"), NULL, 10);
        /* GCS drops an upload whose last chunk it refuses. */
        size_t dropped = ckpt_text_is(url, GCS_URL);
        REQUIRE(news + open + dropped >= CKPT_COUNT(save->data),
                "neither version is in the store: %" PRIu64 " %s", request, way);
    }
    mock_reset(server);
    push(save->target, url, CKPT_PUSH_FORCE, 0);
    REQUIRE(bucket_is(save->target), "no rerun: %" PRIu64 " %s", request, way);
}

static void race_at(mock *server, const shape *save, const char *url, uint64_t request)
{
    mock_fault(server, text_of("skip=%" PRIu64 " first='copy rival bucket/x'", request));
    push_whatever_happens(save, url);
    REQUIRE(count_from(save, "rival") == CKPT_COUNT(save->data), "a newer save lost: %" PRIu64,
            request);
}

static void stop_at_every_request(mock *server, const shape *save, const char *url)
{
    make_versions(save);
    setenv("CKPTCHECK_HTTP_ATTEMPTS", "1", 1);
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    push(save->target, url, 0, 1);
    uint64_t looks = mock_count(server, "");
    mock_reset(server);
    push(save->target, url, CKPT_PUSH_FORCE, 0);
    for (uint64_t request = 0, count = mock_count(server, ""); request < count; request++) {
        start_over(server);
        stop_at(server, save, url, request);
        /* What is there when the push first looks is what --force is asked to replace. */
        if (request >= looks && random_below(2)) {
            start_over(server);
            race_at(server, save, url, request);
        }
    }
}

Test(force, no_good_byte_is_lost_of_shards_on_s3)
{
    stop_at_every_request(serve_s3(""), &shards, URL);
}

Test(force, no_good_byte_is_lost_of_ranks_on_s3)
{
    stop_at_every_request(serve_s3(""), &ranks, URL);
}

Test(force, no_good_byte_is_lost_of_shards_on_gcs)
{
    stop_at_every_request(serve_gcs(""), &shards, GCS_URL);
}

Test(force, no_good_byte_is_lost_of_ranks_on_gcs)
{
    stop_at_every_request(serve_gcs(""), &ranks, GCS_URL);
}
