#include <errno.h>
#include <math.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "support/tensors.h"
#include "transfer/uploading.h"

UPLOAD_SUITE(pull);

#define URL "s3://bucket/x"
#define SHARDED "hub/good-sharded"

static const char *a_shard(const char *folder)
{
    const char *output;
    run_shell(text_of("ls %s/*.safetensors | head -1 | tr -d '\\n'", folder), &output, NULL);
    return output;
}

static void write_weights(const char *path, uint64_t rows)
{
    write_tensors(path, TENSORS({"w", dense_values(rows * 256), rows, 256}));
}

static void expect_absent(const char *path)
{
    cr_assert_neq(lstat(path, &(struct stat){0}), 0, "%s exists", path);
}

static mode_t mode_of(const char *path)
{
    struct stat status;
    cr_assert_eq(stat(path, &status), 0);
    return status.st_mode & ALLPERMS;
}

Test(pull, folders_arrive_whole_and_a_second_pull_downloads_nothing)
{
    static const char *const samples[] = {TF_RUN,
                                          SHARDED,
                                          "jax/good-orbax-run",
                                          "torch/good-dcp",
                                          "torch/good-zero2",
                                          "hub/good-trainer-checkpoint",
                                          "tensorflow/good-saved-model"};
    mock *server = serve_s3("checksum=crc32");
    for (size_t i = 0; i < CKPT_COUNT(samples); i++) {
        const char *name = text_of("run%c", (int)('a' + i));
        const char *url = text_of("s3://bucket/%s", name), *here = text_of("here/%s", name);
        copy_sample(samples[i], text_of("bucket/%s", name));
        write_text(text_of("bucket/%s/a b/\xc3\xa9mpty", name), "");
        cr_assert_str_eq(ckpt_transfer_path(pull(url, here, 0, 0)), here);
        mock_reset(server);
        pull(url, here, 0, 0);
        cr_assert_eq(mock_count(server, "^GET /bucket/"), 0, "%s", mock_log(server));
    }
    expect_equal("bucket", "here");
}

Test(pull, each_byte_is_downloaded_once_and_the_report_names_the_source)
{
    write_weights("bucket/x/model.safetensors", 8500);
    mock *server = serve_s3("checksum=crc32");
    const ckpt_transfer *transfer = pull(URL, "here", 0, 0);
    expect_artifact(ckpt_transfer_report(transfer), URL "/model.safetensors", "safetensors",
                    CKPT_WELLFORMED);
    expect_fate(transfer, URL "/model.safetensors", CKPT_OUTCOME_DOWNLOADED, NULL);
    cr_assert_lt(mock_traffic(server), file_size("here/model.safetensors") + 20000);
}

Test(pull, other_stores_and_paths_will_do)
{
    copy_sample(SHARDED, "bucket/x");
    copy_sample(SHARDED, "repo");
    serve_gcs("");
    setenv("HF_ENDPOINT", mock_start("hub", "")->url, 1);
    const char *sources[] = {"gs://bucket/x", "hf://org/name", "./repo/",
                             text_of("%s/repo/", mock_start("web", "index=1 validator=none")->url)};
    for (size_t i = 0; i < CKPT_COUNT(sources); i++) {
        pull(sources[i], "here", 0, 0);
        cut_file(a_shard("here"), 20);
        pull(sources[i], "here", 0, 0);
        expect_equal("repo", "here");
        remove_path("here");
    }
}

Test(pull, a_file_or_prefix_brings_its_companions_and_nothing_else)
{
    copy_sample(TF_RUN, "bucket/x");
    copy_sample(SHARDED, "bucket/y");
    copy_sample("torch/good-state.pt", "bucket/m.pt");
    cr_assert_eq(run_command("seal --parity 50 bucket/m.pt", NULL, NULL), 0);
    serve_s3("");
    cr_assert_str_eq(ckpt_transfer_path(pull(URL "/ckpt-1", "a", 0, 0)), "a/ckpt-1");
    cr_assert_str_eq(files_in("a"), TF_DATA(1) " ckpt-1.index ");
    pull("s3://bucket/y/model.safetensors.index.json", "b", 0, 0);
    expect_sound(check("b"), CKPT_WELLFORMED);
    cr_assert_str_eq(ckpt_transfer_path(pull("s3://bucket/m.pt", "c/m.pt", 0, 0)), "c/m.pt");
    cr_assert(ckpt_text_matches(files_in("c"), "m.pt m.pt.seal m.pt.seal-????????.parity "));
    cr_assert_str_eq(ckpt_transfer_path(pull("bucket/m.pt", ".", 0, 0)), "m.pt");
    expect_part(ckpt_report_complaint(ckpt_transfer_report(pull(URL "/ckpt-9", "d", 0, 2)), 0),
                URL "/ckpt-9: no such");
    expect_absent("d");
}

Test(pull, what_is_not_usable_leaves_nothing_behind)
{
    float *values = dense_values(1024);
    values[7] = NAN;
    write_tensors("bucket/nan/model.safetensors", TENSORS({"w", values, 4, 256}));
    write_text("bucket/unknown/notes", "words");
    write_weights("bucket/rot/model.safetensors", 4);
    mock *server = serve_s3("");
    mock_ask(server, "freeze rot/model.safetensors");
    flip_bit("bucket/rot/model.safetensors", 5000);
    make_folder("out");
    pull("s3://bucket/nan", "out/here", 0, 1);
    pull("s3://bucket/unknown", "out", 0, 2);
    EXPECT_ERROR(ckpt_transfer_report(pull("s3://bucket/rot", "out", 0, 1)), CKPT_CHECKSUM,
                 "s3://bucket/rot/model.safetensors", .says = "store serves");
    cr_assert_eq(run_shell("rmdir out", NULL, NULL), 0);
    ckpt_options_add_rule(test_options(), CKPT_RULE_ALLOW, "nan");
    pull("s3://bucket/nan", "out", 0, 0);
}

Test(pull, the_verdict_is_that_of_the_source_among_its_own_seal_and_series)
{
    write_weights("bucket/x/step_1/model.safetensors", 40);
    write_weights("bucket/x/step_2/model.safetensors", 4);
    serve_s3("");
    pull(URL, "here", 0, 1);
    remove_path("bucket/x/step_2");
    cr_assert_eq(run_command("seal bucket/x", NULL, NULL), 0);
    flip_bit("bucket/x/step_1/model.safetensors", 5000);
    pull(URL "/step_1", "here", 0, 1);
    expect_absent("here");
}

Test(pull, no_key_writes_outside_the_folder)
{
    copy_sample("torch/good-state.pt", "bucket/x/sub/m.pt");
    write_text("text", "text");
    mock *server = serve_s3("");
    mock_ask(server, "put x/../../up text");
    mock_ask(server, "put x//root text");
    mock_ask(server, "put x/.ckptcheck-staging/journal text");
    make_folder("outside");
    make_link("../../outside", "out/here/sub");
    expect_fate(pull(URL, "out/here", 0, 1), URL "/sub/m.pt", CKPT_OUTCOME_DIFFERENT, "in the way");
    pull(URL, "out/here", CKPT_PULL_FORCE, 0);
    cr_assert_str_eq(files_in("out"), "here/%2E%2E/%2E%2E/up here/%2F/root "
                                      "here/.ckptcheck-replaced/sub here/sub/m.pt ");
    write_text("outside/victim", "");
    remove_path("out/here/sub/m.pt");
    make_link("../../../outside/victim", "out/here/sub/m.pt");
    pull(URL, "out/here", 0, 0);
    cr_assert_str_eq(files_in("outside"), "victim ");
    cr_assert_eq(file_size("outside/victim"), 0);
}

Test(pull, damage_is_mended_with_or_without_checksums_and_receipts)
{
    const char *local = "here/model.safetensors";
    write_weights("bucket/x/model.safetensors", 64);
    mock *server = serve_s3("");
    pull(URL, "here", 0, 0);
    cr_assert_eq(chmod(local, 0600), 0);
    for (int i = 0; i < 20; i++) {
        mock_ask(server, "set checksum %s", i % 2 ? "none" : "crc32");
        if (i / 2 % 2)
            (void)removexattr(local, "user.ckptcheck.pulled");
        if (i == 1 || i == 2)
            set_mtime(local, SAMPLE_TIME + 5);
        if (i / 4 == 0)
            flip_bit(local, 9000);
        else if (i / 4 == 1)
            cut_file(local, 9000);
        else if (i / 4 == 2)
            zero_range(local, 8192, 8192);
        else if (i / 4 == 3)
            write_error_page(local);
        else
            append_bytes(local, CKPT_LITERAL("more"));
        expect_fate(pull(URL, "here", 0, 0), URL "/model.safetensors", CKPT_OUTCOME_MENDED, NULL);
        expect_equal("bucket/x", "here");
    }
    cr_assert_eq(mode_of(local), 0600);
}

/* The local file has one value changed a little, which only a checksum shows. */
static void sweep_receipt(uint64_t rows, size_t first, size_t stride)
{
    static const char local[] = "here/model.safetensors", name[] = "user.ckptcheck.pulled";
    uint8_t receipt[64];
    write_weights("nfs/model.safetensors", rows);
    ckpt_bytes source = read_file("nfs/model.safetensors");
    pull("nfs", "here", 0, 0);
    ssize_t size = getxattr(local, name, receipt, sizeof receipt);
    if (size < 0 && errno == ENOTSUP)
        cr_skip_test("this file system has no extended attributes");
    cr_assert_gt(size, (ssize_t)first);
    for (size_t at = first; at < (size_t)size; at += stride)
        for (int is_cut = 0; is_cut <= 1; is_cut++) {
            receipt[at] ^= 1;
            cr_assert_eq(setxattr(local, name, receipt, is_cut ? at : (size_t)size, 0), 0);
            receipt[at] ^= 1;
            flip_bit(local, 5000);
            pull("nfs", "here", CKPT_PULL_FORCE, 0);
            REQUIRE(ckpt_bytes_equal(read_file(local), source), "%zu, cut: %d", at, is_cut);
        }
}

Test(pull, a_damaged_receipt_lets_no_other_bytes_pass)
{
    sweep_receipt(4, 0, 1);
}

Test(pull, damaged_spans_in_a_receipt_let_no_other_bytes_pass)
{
    sweep_receipt(8200, 40, 8);
}

Test(pull, only_the_ranges_that_are_wrong_are_fetched_again)
{
    write_weights("bucket/x/model.safetensors", 8500);
    cr_assert_eq(run_command("seal bucket/x", NULL, NULL), 0);
    mock *server = serve_s3("checksum=crc32");
    pull(URL, "here", 0, 0);
    overwrite("here/model.safetensors", 1000000, CKPT_LITERAL("garbage"));
    cut_file("here/model.safetensors", 8500000);
    mock_reset(server);
    pull(URL, "here", 0, 0);
    expect_equal("bucket/x", "here");
    cr_assert_lt(mock_traffic(server), 5000000, "%s", mock_log(server));
}

Test(pull, a_file_is_mended_by_its_own_checksums)
{
    copy_sample("torch/good-state.pt", "bucket/x/model.pt");
    uint64_t size = file_size("bucket/x/model.pt");
    serve_s3("checksum=crc64nvme");
    for (uint64_t offset = 0; offset < size; offset += size / 12) {
        copy_path("bucket/x", "here");
        flip_bit("here/model.pt", offset);
        expect_fate(pull(URL, "here", 0, 0), URL "/model.pt", CKPT_OUTCOME_MENDED, NULL);
        expect_equal("bucket/x", "here");
        remove_path("here");
    }
}

Test(pull, a_sound_file_that_differs_is_a_conflict_and_force_keeps_it)
{
    write_weights("bucket/x/model.safetensors", 1024);
    write_text("bucket/x/config.json", "{\"layers\": 1}");
    write_weights("here/model.safetensors", 1024);
    write_text("here/config.json", "{\"layers\": 3}");
    write_text("here/notes", "mine");
    set_mtime("here/model.safetensors", SAMPLE_TIME + 5);
    set_mtime("here/config.json", SAMPLE_TIME + 5);
    cr_assert_eq(run_command("seal here", NULL, NULL), 0);
    copy_path("here", "before");
    mock *server = serve_s3("checksum=crc32");
    expect_fate(pull(URL, "here", 0, 1), URL "/model.safetensors", CKPT_OUTCOME_DIFFERENT, NULL);
    cr_assert_lt(mock_traffic(server), 400000);
    expect_equal("before", "here");
    expect_part(ckpt_report_notice(ckpt_transfer_report(pull(URL, "here", CKPT_PULL_FORCE, 0)), 0),
                "is kept in");
    expect_sound(check("here"), CKPT_WELLFORMED);
    move_path("here/notes", "here/.ckptcheck-replaced/notes");
    expect_equal("before", "here/.ckptcheck-replaced");
    remove_path("here/.ckptcheck-replaced");
    expect_equal("bucket/x", "here");
    write_text("here/config.json", "{\"layers\": 3}");
    set_mtime("here/config.json", SAMPLE_TIME + 5);
    expect_fate(pull(URL, "here", 0, 1), URL "/config.json", CKPT_OUTCOME_DIFFERENT, NULL);
}

Test(pull, what_may_be_meant_or_may_be_the_better_copy_is_a_conflict)
{
    write_weights("nfs/model.safetensors", 64);
    copy_path("nfs", "here");
    flip_bit("nfs/model.safetensors", 9000);
    pull("nfs", "here", 0, 1);
    pull("nfs", "there", 0, 0);
    zero_range("there/model.safetensors", 8192, 8192);
    set_mtime("there/model.safetensors", SAMPLE_TIME + 5);
    pull("nfs", "there", 0, 1);
}

Test(pull, a_new_version_of_what_was_pulled_is_a_conflict)
{
    write_weights("bucket/x/model.safetensors", 4);
    serve_s3("checksum=none");
    pull(URL, "here", 0, 0);
    write_weights("bucket/x/model.safetensors", 4);
    pull(URL, "here", 0, 1);
}

Test(pull, the_damaged_rest_of_another_save_is_kept)
{
    write_weights("bucket/x/model.safetensors", 256);
    write_weights("here/model.safetensors", 256);
    cut_file("here/model.safetensors", 200000);
    serve_s3("checksum=crc32");
    pull(URL, "here", 0, 0);
    cr_assert_eq(file_size("here/.ckptcheck-replaced/model.safetensors"), 200000);
    cr_assert_eq(run_shell("cmp here/model.safetensors bucket/x/model.safetensors", NULL, NULL), 0);
}

Test(pull, it_must_be_usable_among_the_files_that_are_there)
{
    write_weights("here/model.safetensors", 4);
    cr_assert_eq(run_command("seal here", NULL, NULL), 0);
    remove_path("here/model.safetensors");
    write_weights("bucket/x/model.safetensors", 4);
    copy_sample(TF_RUN, "bucket/y");
    serve_s3("");
    expect_part(ckpt_transfer_failure(pull(URL, "here", 0, 1)), "not usable");
    expect_absent("here/model.safetensors");
    remove_path("here/ckptcheck.seal");
    write_text("here/unrelated.safetensors", "broken");
    pull(URL, "here", 0, 0);
    ckpt_options_add_rule(test_options(), CKPT_RULE_EXCLUDE, "*.data-*");
    expect_part(ckpt_transfer_failure(pull("s3://bucket/y", "there", 0, 1)), "missing");
}

Test(pull, an_object_that_is_replaced_meanwhile_ends_it)
{
    write_weights("bucket/x/model.safetensors", 4);
    write_weights("new", 4);
    mock *server = serve_s3("");
    mock_fault(server, "match='^GET .*model' first='move new bucket/x/model.safetensors'");
    expect_fate(pull(URL, "here", 0, 2), URL "/model.safetensors", CKPT_OUTCOME_CHANGED, NULL);
    expect_absent("here");
    pull(URL, "here", 0, 0);
    expect_equal("bucket/x", "here");
}

Test(pull, after_a_failure_only_the_missing_pieces_are_fetched)
{
    write_weights("bucket/x/model.safetensors", 8500);
    mock *server = serve_s3("checksum=crc32");
    ckpt_options_set_number(test_options(), CKPT_NUMBER_THREADS, 1);
    mock_fault(server, "match='range: bytes=8388608-' status=403 times=all");
    expect_fate(pull(URL, "out/here", 0, 2), URL "/model.safetensors", CKPT_OUTCOME_FAILED, "403");
    cr_assert_eq(ckpt_report_exit_status(check("out")), 2);
    mock_reset(server);
    pull(URL, "out/here", 0, 0);
    cr_assert_eq(mock_count(server, "^GET /bucket/"), 1);
    cr_assert_str_eq(files_in("out"), "here/model.safetensors ");
    expect_equal("bucket/x", "out/here");
}

Test(pull, many_at_once_download_once)
{
    copy_sample(SHARDED, "bucket/x");
    mock *server = serve_s3("");
    cr_assert_eq(run_shell("seq 6 | xargs -P6 -I{} ckptcheck pull " URL " out/here", NULL, NULL),
                 0);
    expect_equal("bucket/x", "out/here");
    cr_assert_eq(mock_count(server, "^GET .*index.json"), 1);
    cr_assert_eq(run_shell("test $(ls -A out) = here", NULL, NULL), 0);
}

Test(pull, the_umask_applies_and_a_private_file_stays_private)
{
    copy_sample("torch/good-state.pt", "bucket/x/open/m.pt");
    copy_sample("torch/good-state.pt", "bucket/x/closed/m.pt");
    write_text("bucket/x/open/notes", "private");
    cr_assert(chmod("bucket/x/closed", 0700) == 0 && chmod("bucket/x/open/notes", 0600) == 0);
    serve_s3("");
    umask(027);
    pull(URL, "a", 0, 0);
    cr_assert(mode_of("a") == 0750 && mode_of("a/open") == 0750 && mode_of("a/open/m.pt") == 0640);
    umask(022);
    pull("bucket/x", "b", 0, 0);
    cr_assert(mode_of("b/open") == 0755 && mode_of("b/open/m.pt") == 0644);
    cr_assert(mode_of("b/closed") == 0700 && mode_of("b/open/notes") == 0600);
    expect_part(ckpt_transfer_failure(pull("bucket/x", "bucket/x/copy", 0, 2)), "lies within");
}

Test(pull, latest_passes_over_what_latest_does)
{
    float *values = dense_values(10240);
    write_tensors("bucket/x/step_1/model.safetensors", TENSORS({"w", values, 40, 256}));
    write_weights("bucket/x/step_2/model.safetensors", 4);
    copy_path("bucket/x/step_1", "bucket/x/step_4");
    cut_file("bucket/x/step_4/model.safetensors", 9000);
    values[7] = NAN;
    write_tensors("bucket/x/step_3/model.safetensors", TENSORS({"w", values, 40, 256}));
    serve_s3("");
    const char *output, *errors;
    cr_assert_eq(run_command("pull --latest " URL " ./here/", &output, &errors), 0, "%s", errors);
    cr_assert_str_eq(output, "./here/step_1\n");
    cr_assert(ckpt_text_matches(errors, "*step_4: truncated*step_3: nan*step_2: shrunk*"));
    cr_assert_str_eq(files_in("here"), "step_1/model.safetensors ");
    cr_assert_eq(run_command("pull --latest --json bucket/x here", &output, NULL), 0);
    expect_part(output, "\"path\":\"here/step_1\"");
    remove_path("bucket/x/step_1");
    remove_path("bucket/x/step_2");
    pull(URL, "there", CKPT_PULL_LATEST | CKPT_PULL_ALLOW_NONE, 1);
    make_folder("fresh");
    pull("fresh", "there", CKPT_PULL_LATEST, 2);
    cr_assert_null(
        ckpt_transfer_path(pull("fresh", "there", CKPT_PULL_LATEST | CKPT_PULL_ALLOW_NONE, 0)));
    expect_absent("there");
}

Test(pull, latest_brings_an_unfinished_save_only_if_that_is_allowed)
{
    write_weights("run/step_1/model.safetensors", 4);
    write_weights("run/step_2.tmp/model.safetensors", 4);
    cr_assert_str_eq(ckpt_transfer_path(pull("run", "a", CKPT_PULL_LATEST, 0)), "a/step_1");
    ckpt_options_add_rule(test_options(), CKPT_RULE_ALLOW, "unfinished");
    const char *chosen, *pulled;
    cr_assert_eq(run_command("latest --allow unfinished run", &chosen, NULL), 0);
    pulled = ckpt_transfer_path(pull("run", "b", CKPT_PULL_LATEST, 0));
    cr_assert_str_eq(text_of("run%s\n", pulled + 1), chosen);
    expect_equal(text_of("run%s", pulled + 1), pulled);
}

Test(pull, latest_does_not_fall_back_past_a_save_that_cannot_be_fetched)
{
    write_weights("bucket/x/step_1.safetensors", 256);
    write_weights("bucket/x/step_2.safetensors", 256);
    write_weights("bucket/x/optimizer_2.safetensors", 4);
    mock *server = serve_s3("checksum=crc32");
    mock_fault(server, "match='(?s)^GET /bucket/x/step_2(?!.*range: )' status=403 times=all");
    pull(URL, "here", CKPT_PULL_LATEST, 2);
    mock_reset(server);
    pull(URL, "here", CKPT_PULL_LATEST, 0);
    cr_assert_str_eq(files_in("here"), "optimizer_2.safetensors step_2.safetensors ");
}

Test(pull, latest_makes_the_pointer_name_the_save_that_it_brought)
{
    copy_sample(TF_RUN, "bucket/x");
    flip_bit("bucket/x/" TF_DATA(2), 5);
    copy_sample("torch/good-zero2", "bucket/y");
    write_text("bucket/y/latest", "global_step9");
    serve_s3("");
    cr_assert_str_eq(ckpt_transfer_path(pull(URL, "a", CKPT_PULL_LATEST, 0)), "a/ckpt-1");
    cr_assert_str_eq(files_in("a"), "checkpoint " TF_DATA(1) " ckpt-1.index ");
    expect_part((const char *)read_file("a/checkpoint").data, "model_checkpoint_path: \"ckpt-1\"");
    cr_assert_eq(ckpt_report_exit_status(check("a")), 0);
    pull("s3://bucket/y", "b", CKPT_PULL_LATEST, 0);
    cr_assert(ckpt_bytes_is(read_file("b/latest"), "global_step5"));
}

Test(pull, a_pointer_moves_back_only_from_a_save_that_is_bad)
{
    copy_sample(TF_RUN, "here");
    copy_sample(TF_RUN, "bucket/x");
    remove_path("bucket/x/ckpt-2.index");
    remove_path("bucket/x/" TF_DATA(2));
    write_text("bucket/x/checkpoint", "model_checkpoint_path: \"ckpt-1\"\n");
    serve_s3("");
    expect_fate(pull(URL, "here", 0, 0), URL "/checkpoint", CKPT_OUTCOME_LEFT, "ckpt-2");
    expect_fate(pull(URL, "here", CKPT_PULL_LATEST, 0), URL "/checkpoint", CKPT_OUTCOME_LEFT, NULL);
    flip_bit("here/" TF_DATA(2), 5);
    expect_fate(pull(URL, "here", 0, 0), URL "/checkpoint", CKPT_OUTCOME_DOWNLOADED, NULL);
}
