#include "engine/remote/bucket.h"
#include "formats/tensorflow/builder.h"
#include "repair/repairing.h"

SUITE(from_url);

enum { TENSOR = 256 * 1024, SLACK = 32 * 1024 };

#define COPY "s3://bucket/run"
#define SHARD "run/" TF_DATA

static void write_run(void)
{
    write_bundle(8, TENSOR);
    move_path(TF_DATA, SHARD);
    move_path(TF_INDEX, "run/" TF_INDEX);
}

/* Returns the state that a repair must bring back. */
static const char *upload_run(void)
{
    copy_path("run", "bucket/run");
    return state_of("run", STATE_OF_CONTENTS);
}

static void expect_mended_for(mock *server, const char *sound, uint64_t bytes)
{
    mock_reset(server);
    expect_mended(REPAIR("run", .from = {COPY}), "from " COPY);
    expect_state("run", STATE_OF_CONTENTS, sound);
    cr_assert_lt(mock_traffic(server), bytes + SLACK, "%s", mock_log(server));
}

static void expect_to_take_force(mock *server, const char *sound, uint64_t bytes)
{
    expect_refused(REPAIR("run", .from = {COPY}), "no surviving checksum covers");
    mock_reset(server);
    expect_mended(REPAIR("run", .from = {COPY}, .flags = CKPT_REPAIR_FORCE), "unproven");
    expect_state("run", STATE_OF_CONTENTS, sound);
    cr_assert_lt(mock_traffic(server), bytes + SLACK, "%s", mock_log(server));
}

Test(from_url, only_what_fails_is_fetched_and_only_once)
{
    write_run();
    const char *sound = upload_run();
    mock *server = start_s3("checksum=none");
    flip_bit(SHARD, 3 * TENSOR + 5);
    expect_mended_for(server, sound, TENSOR);
    zero_range(SHARD, TENSOR + 10000, 20000);
    expect_mended_for(server, sound, 32 * CKPT_KIB);
    cut_file(SHARD, 6 * TENSOR + TENSOR / 2);
    expect_mended_for(server, sound, TENSOR + TENSOR / 2);
    remove_path("run/" TF_INDEX);
    expect_mended_for(server, sound, 0);
    remove_path(SHARD);
    expect_mended_for(server, sound, 8 * TENSOR);
    cr_assert_eq(mock_count(server, "^GET /bucket/" SHARD), 1);
}

Test(from_url, sealed_blocks_come_in_one_request)
{
    uint64_t values = write_model(1024);
    move_path(MODEL, "run/" MODEL);
    SEAL("run");
    const char *sound = upload_run();
    mock *server = start_s3("checksum=none");
    garble("run/" MODEL, values + TENSOR, TENSOR);
    expect_mended_for(server, sound, TENSOR);
    cr_assert_eq(mock_count(server, "^GET /bucket/run/" MODEL), 1);
}

Test(from_url, a_download_under_one_hash_is_completed)
{
    write_noise("run/blob", 4 * TENSOR);
    cr_assert_eq(run_shell("cd run && sha256sum blob > SHA256SUMS", NULL, NULL), 0);
    const char *sound = upload_run();
    mock *server = start_s3("checksum=none");
    zero_range("run/blob", 5000, 9000);
    cut_file("run/blob", 3 * TENSOR);
    expect_mended_for(server, sound, TENSOR + 16 * CKPT_KIB);
    flip_bit("run/blob", 77);
    expect_mended_for(server, sound, 4 * TENSOR);
}

Test(from_url, the_stores_checksum_does_not_prove_that_it_is_the_same_save)
{
    write_model(1024);
    move_path(MODEL, "run/" MODEL);
    const char *sound = upload_run();
    mock *server = start_s3("checksum=crc64nvme");
    cut_file("run/" MODEL, 3 * TENSOR);
    expect_to_take_force(server, sound, TENSOR);

    cut_file("run/" MODEL, 3 * TENSOR);
    mock_ask(server, "kind run/" MODEL " none");
    expect_refused(REPAIR("run", .from = {COPY}), "no surviving checksum covers");
    write_model(1024);
    move_path(MODEL, "bucket/run/" MODEL);
    mock_ask(server, "kind run/" MODEL " crc32");
    expect_refused(REPAIR("run", .from = {COPY}), MODEL);
}

Test(from_url, the_shards_beside_a_missing_one_are_compared_by_their_checksums)
{
    copy_sample("hub/good-sharded", "run");
    const char *sound = upload_run();
    mock *server = start_s3("checksum=sha256");
    remove_path("run/model-00002-of-00003.safetensors");
    expect_to_take_force(server, sound, 0);
    cr_assert_eq(mock_count(server, "^GET /bucket/run/model-0000[13]"), 0);
}

Test(from_url, a_copy_of_another_save_is_refused)
{
    write_run();
    upload_run();
    write_run();
    start_s3("checksum=crc32c");
    flip_bit(SHARD, 5);
    expect_refused(REPAIR("run", .from = {COPY}), "fails the checksum too");
}

Test(from_url, a_namesake_at_the_top_of_a_copy_does_not_hide_the_save_within)
{
    copy_sample("torch/good-state.pt", "run/ckpt-9/m.pt");
    copy_sample("torch/good-views.pt", "run/m.pt");
    const char *sound = upload_run();
    start_s3("checksum=none");
    flip_bit("run/ckpt-9/m.pt", 100);
    expect_mended(REPAIR("run/ckpt-9", .from = {COPY}), "1 byte from " COPY);
    expect_state("run", STATE_OF_CONTENTS, sound);
}

Test(from_url, a_network_failure_leaves_the_files_as_they_were)
{
    static const char *const faults[] = {"status=503", "cut=1000", "drop=1", "status=412"};
    write_run();
    upload_run();
    mock *server = start_s3("checksum=crc32c");
    flip_bit(SHARD, 5);
    flip_bit(SHARD, 5 * TENSOR);
    unsigned detail = STATE_WITH_TIMES | STATE_WITH_RECORDS;
    const char *before = state_of("run", detail);
    for (size_t i = 0; i < CKPT_COUNT(faults); i++) {
        mock_reset(server);
        mock_fault(server,
                   text_of("match='^GET /bucket/" SHARD "' skip=1 times=all %s", faults[i]));
        repair_outcome outcome = REPAIR("run", .from = {COPY});
        REQUIRE(outcome.trouble && strstr(outcome.trouble, COPY "/" TF_DATA), "%s: %s", faults[i],
                outcome.trouble ? outcome.trouble : outcome.plan);
        expect_state("run", detail, before);
    }
    cr_assert(strstr(REPAIR("run", .from = {"s3://bucket/nothing"}).trouble, "bucket/nothing"));
}

Test(from_url, a_plan_is_carried_out_without_the_network)
{
    write_run();
    const char *sound = upload_run();
    mock *server = start_s3("checksum=crc32c");
    remove_path(SHARD);
    ckpt_repair *repair;
    cr_assert_eq(ckpt_repair_plan(NULL, "run", &(const char *){COPY}, 1, 0, &repair), CKPT_OK);
    mock_reset(server);
    cr_assert(ckpt_repair_apply(repair));
    ckpt_repair_free(repair);
    expect_state("run", STATE_OF_CONTENTS, sound);
    cr_assert_eq(mock_traffic(server), 0);
}

Test(from_url, a_web_server_will_do_although_it_lists_nothing)
{
    write_run();
    const char *sound = upload_run();
    mock *server = mock_start("web", "root=bucket");
    static const char *const places[] = {"run", "run/", "run/t", (SHARD), ""};
    for (size_t i = 0; i < CKPT_COUNT(places); i++) {
        flip_bit(SHARD, 5);
        expect_mended(REPAIR("run", .from = {text_of("%s/%s", server->url, places[i])}),
                      "from http");
        expect_state("run", STATE_OF_CONTENTS, sound);
    }
}
