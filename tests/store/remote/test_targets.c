/* URLs as targets: what every service shares, tried on the S3 mock, and the web service. */
#include <errno.h>

#include "engine/options.h"
#include "store/remote/remote.h"
#include "store/remote/web/web.h"
#include "support/mock.h"
#include "support/tensors.h"

SUITE(url_targets);

#define DATA "ckpt-2.data-00000-of-00001"

static mock *start_bucket(const char *settings)
{
    copy_sample("tensorflow/good-checkpoint", "bucket/run");
    mock *server = mock_start("s3", text_of("public=1 checksum=crc32c %s", settings));
    setenv("AWS_ENDPOINT_URL", server->url, 1);
    return server;
}

static void read_payload(void)
{
    cr_assert_eq(ckpt_options_set_flag(test_options(), CKPT_FLAG_DEEP, true), CKPT_OK);
}

static void expect_says(const char *arguments, int status, const char *text)
{
    const char *output, *errors;
    int actual = run_command(arguments, &output, &errors);
    const char *all = text_of("%s%s", output, errors);
    cr_assert(actual == status && strstr(all, text), "%s gave %d: %s", arguments, actual, all);
    cr_assert_null(strstr(all, "s3cret"), "%s", all);
}

Test(url_targets, mix_with_paths_and_share_a_store)
{
    mock *server = start_bucket("page=2");
    cr_assert_eq(run_shell("tar czf bucket/all.tgz -C bucket run", NULL, NULL), 0);
    expect_says("bucket/run/ckpt-1 s3://bucket/run/ckpt-2 s3://bucket/run/" DATA, 0, "2 verified");
    expect_artifact(check("s3://bucket/all.tgz"), "s3://bucket/all.tgz!/run/ckpt-2", "tf-bundle",
                    CKPT_VERIFIED);
    expect_says("list s3://bucket/run/ckpt-2", 0, "float32");
    mock_reset(server);
    uint64_t counted = ckpt_report_bytes_read(check("s3://bucket/run"));
    cr_assert(counted > mock_traffic(server) / 2 && counted < mock_traffic(server));
}

Test(url_targets, that_are_absent_or_written_to_are_refused)
{
    start_bucket("");
    expect_says("s3://bucket/nothing", 2, "no such object, folder or checkpoint prefix");
    expect_says("s3://bucket/nothing/", 2, "the folder is empty");
    expect_says("s3://other/run/", 2, "NoSuchBucket");
    expect_says("s3://key:s3cret/x@bucket/run", 2, "s3://bucket/run: credentials");
    expect_says("seal 'https://me:s3cret@127.0.0.1:1/a?s3cret'", 2, "only local files");
    expect_says("repair 'https://me:s3cret@127.0.0.1:1/a?s3cret'", 2, "only local files");
    expect_says("repair --salvage out s3://bucket/run/ckpt-2", 2, "only local files");
}

Test(url_targets, take_any_key)
{
    static const char *const keys[][2] = {
        {"odd/../a.pt", "odd/%2E%2E/a.pt"},
        {"odd//b.pt", "odd/%2F/b.pt"},
        {"odd/./c.pt", "odd/%2E/c.pt"},
        {"odd/é +?#%41.pt", "odd/é +?#%41.pt"},
        {"odd/d.pt", "odd/d.pt"},
        {"odd/d.pt/e.pt", "odd/d.pt%2F/e.pt"},
        {"odd/marked/f.pt", "odd/marked/f.pt"},
    };
    mock *server = start_bucket("");
    copy_sample("torch/good-state.pt", "sample");
    write_text("empty", "");
    mock_ask(server, "put odd/marked empty");
    mock_ask(server, "put odd/marked/ empty");
    for (size_t i = 0; i < CKPT_COUNT(keys); i++)
        mock_ask(server, "put '%s' sample", keys[i][0]);
    read_payload();
    const ckpt_report *report = check("s3://bucket/odd");
    cr_assert_eq(ckpt_report_count(report, CKPT_VERIFIED), CKPT_COUNT(keys), "%s", json_of(report));
    cr_assert(strstr(json_of(report), "\"unrecognised\":0"), "%s", json_of(report));
    for (size_t i = 0; i < CKPT_COUNT(keys); i++) {
        const char *shown = text_of("s3://bucket/%s", keys[i][1]);
        expect_artifact(report, shown, "torch", CKPT_VERIFIED);
        expect_sound(check(shown), CKPT_VERIFIED);
        expect_sound(check(text_of("s3://bucket/%s", keys[i][0])), CKPT_VERIFIED);
    }
}

Test(url_targets, need_no_right_to_the_folders_above)
{
    mock *server = start_bucket("");
    mock_fault(server, "match='prefix=(?!run%2F)|/bucket/(?!run/)' status=403 times=all");
    expect_artifact(check("s3://bucket/run"), "s3://bucket/run/ckpt-2", "tf-bundle", CKPT_VERIFIED);
    expect_sound(check("s3://bucket/run/ckpt-2"), CKPT_VERIFIED);
}

Test(url_targets, are_unreadable_and_never_damaged_when_the_network_fails)
{
    static const char *const faults[][2] = {
        {"status=500", "500"},
        {"status=403", "403"},
        {"cut=9", "in the middle of the reply"},
        {"drop=1", "without a reply"},
        {"status=200 body='<Error><Code>InternalError</Code></Error>'", ""},
        {"header='Content-Range: bytes 1-2/*'", "other bytes"},
    };
    mock *server = start_bucket("");
    read_payload();
    for (size_t i = 0; i < CKPT_COUNT(faults); i++) {
        mock_reset(server);
        mock_fault(server, text_of("match='^GET .*ckpt-2.data' times=all %s", faults[i][0]));
        EXPECT_TROUBLE(check("s3://bucket/run"), CKPT_UNREADABLE, "s3://bucket/run/" DATA,
                       .says = faults[i][1]);
    }
    setenv("CKPTCHECK_HTTP_ATTEMPTS", "1", 1);
    mock_reset(server);
    check("s3://bucket/run");
    for (uint64_t i = 0, count = mock_count(server, ""); i < count; i++) {
        mock_reset(server);
        mock_fault(server, text_of("skip=%" PRIu64 " status=500", i));
        cr_assert_eq(ckpt_report_count(check("s3://bucket/run"), CKPT_DAMAGED), 0);
    }
    mock_fault(server, "stall=-1 times=all");
    setenv("CKPTCHECK_HTTP_STALL_MS", "20", 1);
    EXPECT_TROUBLE(check("s3://bucket/run"), CKPT_UNREADABLE, "s3://bucket/run", .says = "stalled");
    expect_says("latest s3://bucket/run", 2, "stalled");
}

Test(url_targets, that_are_replaced_are_changing)
{
    mock *server = start_bucket("");
    read_payload();
    copy_path("bucket/run/ckpt-1.data-00000-of-00001", "new");
    mock_fault(server, "match='^GET .*ckpt-2.data' first='move new bucket/run/" DATA "'");
    EXPECT_TROUBLE(check("s3://bucket/run/ckpt-2"), CKPT_CHANGING, "s3://bucket/run/" DATA);
    move_path("bucket/run/" DATA, "late");
    mock_fault(server, "match='^GET .*ckpt-2.index' first='move late bucket/run/" DATA "'");
    EXPECT_TROUBLE(check("s3://bucket/run/ckpt-2"), CKPT_CHANGING, "s3://bucket/run");
}

static bool stop_at_first_save(void *context, const char *path, const ckpt_report *report)
{
    (void)report;
    *(const char **)context = text_of("%s", path ? path : "");
    return false;
}

static bool save_meanwhile(void *server, uint64_t done, uint64_t total)
{
    if (done == 0 && total == 0)
        mock_ask(server, "put fresh/step-7.pt sample");
    return true;
}

Test(url_targets, serve_latest_and_watch)
{
    mock *server = start_bucket("");
    expect_says("latest s3://bucket/run", 0, "s3://bucket/run/ckpt-2\n");
    flip_bit("bucket/run/" DATA, 100);
    expect_says("latest s3://bucket/run/", 0, "s3://bucket/run/ckpt-1\n");
    expect_says("latest --allow-none s3://bucket/fresh", 2, "no such object");
    expect_says("latest --allow-none s3://bucket/fresh/", 0, "");
    copy_sample("torch/good-state.pt", "sample");
    const char *seen = NULL;
    cr_assert_eq(ckpt_options_set_number(test_options(), CKPT_NUMBER_INTERVAL_MS, 1), CKPT_OK);
    ckpt_options_set_progress(test_options(), save_meanwhile, server);
    cr_assert_eq(ckpt_watch(test_options(), "s3://bucket/fresh", stop_at_first_save, &seen),
                 CKPT_OK);
    cr_assert_str_eq(seen, "s3://bucket/fresh/step-7.pt");
}

static bool refuses_one(void *countdown)
{
    return atomic_fetch_sub((atomic_int *)countdown, 1) == 1;
}

Test(url_targets, survive_any_failed_allocation)
{
    start_bucket("");
    atomic_int countdown = 0;
    test_options()->heap = &(ckpt_heap){refuses_one, &countdown};
    const char *target = "s3://bucket/run/ckpt-2";
    for (int nth = 1; countdown <= 0; nth += 1 + nth / 16) {
        ckpt_report *report;
        countdown = nth;
        if (ckpt_check(test_options(), &target, 1, &report) == CKPT_OK)
            cr_assert_eq(ckpt_report_count(report, CKPT_DAMAGED), 0, "allocation %d", nth);
        ckpt_report_free(report);
    }
}

Test(url_targets, stream_payload_once_in_large_pieces)
{
    enum { ROWS = 2500, COLUMNS = 2048 };
    const tensor_container *npz = &containers[NPZ];
    uint64_t start = write_matrix(npz, dense_values(ROWS * COLUMNS), ROWS, COLUMNS);
    mock *server = mock_start("web", "");
    const char *url = text_of("%s/%s", server->url, npz->file);
    read_payload();
    expect_sound(check(url), CKPT_VERIFIED);
    cr_assert_lt(mock_traffic(server), file_size(npz->file) + 200 * CKPT_KIB, "%s",
                 mock_log(server));
    cr_assert_lt(mock_count(server, "-> 206"), 16);

    /* One reader in order, who says how far it will go or does not. */
    ckpt_bytes content = read_file(npz->file);
    const char *path;
    ckpt_store *store =
        ckpt_remote_open(url, &(ckpt_service_settings){0}, &path, &(ckpt_failure){0});
    for (int announces = 0; announces < 2; announces++) {
        static uint8_t buffer[100000];
        ckpt_handle handle;
        cr_assert_eq(store->open(store, path, CKPT_READ_CACHED, &handle), 0);
        mock_reset(server);
        store->prefetch(store, handle, &(ckpt_range){start, content.size - start}, announces);
        for (size_t at = start, size = 0; at < content.size; at += size)
            REQUIRE(
                !store->read(store, handle, at, buffer, 1 + random_below(sizeof buffer), &size) &&
                    memcmp(buffer, content.data + at, size) == 0,
                "wrong bytes at %zu", at);
        store->close(store, handle);
        cr_assert_lt(mock_traffic(server), content.size + 200 * CKPT_KIB);
        cr_assert_leq(mock_count(server, ""), announces ? 5 : 45);
    }
    ckpt_remote_close(store);

    mock_reset(server);
    mock_fault(server, "ignore_range=1 times=all");
    expect_sound(check(url), CKPT_VERIFIED);
    expect_says(text_of("--max-spool 1M %s", url), 2, "ignores requests for a range");
    mock_reset(server);
    flip_bit(npz->file, start + 9 * CKPT_MIB);
    EXPECT_ERROR(check(url), CKPT_CHECKSUM, url, .item = npz->item);
}

Test(url_targets, too_large_for_the_disk_take_none_of_it)
{
    write_matrix(&containers[NPZ], dense_values(1000000), 1000, 1000);
    mock *server = mock_start("web", "");
    mock_fault(server, "ignore_range=1 times=all");
    const char *arguments = text_of("--deep --max-spool 4000T %s/m.npz", server->url);
    expect_says(arguments, 0, "1 verified");
    mock_reset(server);
    /* Asked for a petabyte, the file system would have answered that no file is so large. */
    mock_fault(server,
               "match=npz[^.] ignore_range=1 header=content-length:1000000000000000 times=all");
    expect_says(arguments, 2, "No space left on device");
}

Test(url_targets, fetch_announced_ranges_together)
{
    enum { SIZE = 12 * 1024 * 1024, MOST = 24 };
    static const struct {
        size_t count, size, together;
    } cases[] = {{MOST, 3000, MOST}, {6, 1100000, 5}};
    static uint8_t content[SIZE], buffer[100000];
    for (size_t i = 0; i < SIZE; i++)
        content[i] = (uint8_t)(i % 251);
    write_file("blob", (ckpt_bytes){content, SIZE});
    mock *server = mock_start("web", "");
    for (size_t c = 0; c < CKPT_COUNT(cases); c++) {
        ckpt_range ranges[MOST];
        size_t count = cases[c].count;
        for (size_t i = 0; i < count; i++)
            ranges[i] = (ckpt_range){i * (SIZE / count), cases[c].size};
        const char *path;
        ckpt_store *store =
            ckpt_remote_open(text_of("%s/blob", server->url), &(ckpt_service_settings){0}, &path,
                             &(ckpt_failure){0});
        ckpt_handle handle;
        cr_assert_eq(store->open(store, path, CKPT_READ_CACHED, &handle), 0);
        mock_reset(server);
        /* The mock answers none of these requests before all have come. */
        mock_fault(server, text_of("gather=%zu times=%zu skip=%zu", cases[c].together,
                                   cases[c].together, count - cases[c].together));
        store->prefetch(store, handle, ranges, count);
        for (const ckpt_range *range = ranges; range < ranges + count; range++)
            for (size_t at = range->offset, size; at < ckpt_range_end(*range); at += size) {
                size = ckpt_min(sizeof buffer, ckpt_range_end(*range) - at);
                cr_assert_eq(store->read(store, handle, at, buffer, size, &size), 0);
                cr_assert_arr_eq(buffer, content + at, size);
            }
        store->close(store, handle);
        ckpt_remote_close(store);
        cr_assert_eq(mock_count(server, ""), count, "%s", mock_log(server));
        cr_assert_lt(mock_traffic(server), count * (cases[c].size + 1500));
    }
}

Test(url_targets, on_the_web_find_their_files_by_name)
{
    copy_sample("tensorflow/good-checkpoint", "a b");
    copy_sample("hub/good-sharded", "model");
    copy_sample("inference/good-splits", "gguf");
    copy_sample("seal/good-version-1", "sealed");
    copy_sample("torch/good-zero2", "zero");
    mock *server = mock_start("web", "");
    const char *url = server->url;
    read_payload();
    expect_artifact(check(text_of("%s/a%%20b/ckpt-2", url)), text_of("%s/a b/ckpt-2", url),
                    "tf-bundle", CKPT_VERIFIED);
    expect_sound(check(text_of("%s/a b/" DATA, url)), CKPT_VERIFIED);
    expect_sound(check(text_of("%s/gguf/m-00002-of-00003.gguf", url)), CKPT_WELLFORMED);
    expect_sound(check(text_of("%s/sealed/ckptcheck.seal", url)), CKPT_VERIFIED);
    expect_says(text_of("%s/zero/latest", url), 2, "does not tell");
    expect_says(text_of("%s/model/", url), 2, "does not list this folder");
    const char *index = text_of("%s/model/model.safetensors.index.json", url);
    expect_sound(check(index), CKPT_WELLFORMED);
    remove_path("model/model-00002-of-00003.safetensors");
    EXPECT_ERROR(check(index), CKPT_MISSING,
                 text_of("%s/model/model-00002-of-00003.safetensors", url));
    mock_ask(server, "set absent 403");
    expect_says(index, 2, "does not tell");
    expect_sound(check(text_of("%s/a b/ckpt-2", url)), CKPT_VERIFIED);
    mock_fault(server, "status=200 body=Login header=Content-Type:text/html times=all");
    EXPECT_TROUBLE(check(index), CKPT_UNREADABLE, index, .says = "web page");
}

Test(url_targets, on_the_web_ask_nothing_of_a_crowd_of_neighbours)
{
    copy_sample("torch/good-state.pt", "a.pt");
    for (int i = 0; i < 300; i++)
        write_text(text_of("other%d", i), "");
    mock *server = mock_start("web", "index=1");
    expect_sound(check(text_of("%s/a.pt", server->url)), CKPT_VERIFIED);
    cr_assert_eq(mock_count(server, "^GET /other"), 0);
}

Test(url_targets, on_the_web_keep_their_secrets)
{
    copy_sample("tensorflow/good-checkpoint", "run");
    mock *server =
        mock_start("web", "tls=1 index=1 query=sig=s3cret 'authorization=Basic bWU6czNjcmV0'");
    const char *url =
        text_of("'https://me:s3cret@%s/run?sig=s3cret'", strrchr(server->url, '/') + 1);
    expect_says(url, 2, "certificate");
    setenv("SSL_CERT_FILE", MOCK_CERTIFICATE, 1);
    expect_says(text_of("latest --deep %s", url), 0, text_of("%s/run/ckpt-2\n", server->url));
    cut_file("run/" DATA, 10);
    expect_says(text_of("--json -v %s", url), 1, "truncated");
    remove_path("run/ckpt-1.index");
    expect_says(text_of("latest %s", url), 1, "no usable save");
}

Test(url_targets, on_the_web_hide_a_password_that_should_have_been_escaped)
{
    copy_sample("torch/good-state.pt", "a.pt");
    mock *server = mock_start("web", "'authorization=Basic bWU6czNjcmV0L3g='");
    const char *host = strrchr(server->url, '/') + 1, *shown = text_of("%s/a.pt", server->url);
    expect_sound(check(text_of("http://me:s3cret%%2Fx@%s/a.pt", host)), CKPT_VERIFIED);
    for (const char *sign = "/?#"; *sign; sign++) {
        const ckpt_report *report = check(text_of("http://me:s3cret%cx@%s/a.pt", *sign, host));
        EXPECT_TROUBLE(report, CKPT_UNREADABLE, shown, .says = "not a valid");
        cr_assert_null(strstr(json_of(report), "s3cret"), "%s", json_of(report));
    }
}

Test(url_targets, on_the_web_notice_a_new_version)
{
    static const char *const validators[] = {"etag", "weak", "date"};
    copy_sample("tensorflow/good-checkpoint", ".");
    mock *server = mock_start("web", "");
    read_payload();
    for (size_t i = 0; i < CKPT_COUNT(validators); i++) {
        mock_ask(server, "set validator %s", validators[i]);
        copy_path("ckpt-1.data-00000-of-00001", "new");
        set_mtime("new", SAMPLE_TIME + 1 + (int64_t)i);
        mock_fault(server, "match='^GET /ckpt-2.data' skip=1 first='move new " DATA "'");
        EXPECT_TROUBLE(check(text_of("%s/ckpt-2", server->url)), CKPT_CHANGING,
                       text_of("%s/" DATA, server->url));
    }
}

Test(url_targets, on_the_web_are_not_damaged_by_a_content_encoding)
{
    copy_sample("torch/good-state.pt", "a.pt");
    cr_assert_eq(run_shell("tar czf a.tgz a.pt && gzip < a.pt > b.pt", NULL, NULL), 0);
    mock *server = mock_start("web", "");
    mock_fault(server, "header=Content-Encoding:gzip times=all");
    expect_says(text_of("%s/b.pt", server->url), 2, "stored packed");
    expect_says(text_of("%s/a.tgz", server->url), 0, "verified");
}

Test(url_targets, index_pages_name_only_what_is_inside)
{
    ckpt_strings names = {0};
    ckpt_web_linked_names(test_arena(),
                          CKPT_LITERAL("href=\"../\" href=\"%2E%2E\" href=\"/\" href=\"/x\" "
                                       "href=\"a/b\" href=\"//host\" href=\"http://host/d/e\" "
                                       "href=\"/d/a%20&amp;b\" href=\"./sub/\" href=\"?C=N"),
                          "/d/", &names);
    cr_assert_eq(names.count, 2);
    cr_assert_str_eq(names.items[0], "a &b");
    cr_assert_str_eq(names.items[1], "sub/");
}

Test(url_targets, that_cannot_be_taken_keep_their_secrets)
{
    static const char *const lines[] = {"ftp://u:s3cret@127.0.0.1:1/a",
                                        "HTTP://127.0.0.1:1/?s3cret",
                                        "merge http://u:s3cret@127.0.0.1:1/a"};
    for (size_t i = 0; i < CKPT_COUNT(lines); i++) {
        const char *errors;
        cr_assert_eq(run_command(lines[i], NULL, &errors), 2);
        cr_assert(strstr(errors, "URL") && !strstr(errors, "s3cret"), "%s", errors);
    }
}
