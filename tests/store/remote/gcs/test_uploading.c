#include "store/remote/gcs/fixture.h"

GCS_SUITE(gcs_uploading);

enum { CHUNK = 256 * 1024, SIZE = 2 * CHUNK + 1000 };

static const char *resume_token;

static void keep_resume_token(void *context, const char *text)
{
    (void)context;
    resume_token = text ? text_of("%s", text) : NULL;
}

static ckpt_put_request put_request_of(const char *key, size_t size)
{
    uint8_t *bytes = ckpt_arena_array(test_arena(), size + 1, 1);
    for (size_t i = 0; i < size; i += 97)
        bytes[i] = (uint8_t)random_below(256);
    ckpt_bytes content = {bytes, size};
    return (ckpt_put_request){key, .body = ckpt_source_of(content),
                              .sums = {.has_crc32c = true, .crc32c = ckpt_crc32c(0, content)},
                              .part_size = CHUNK + 5, .keep_resume_token = keep_resume_token};
}

static ckpt_failure put(ckpt_service *service, ckpt_put_request put_request)
{
    ckpt_failure failure = {0};
    put_request.resume_token = resume_token;
    if (service->put(service, test_arena(), &put_request, &failure))
        return (ckpt_failure){0};
    cr_assert_neq(failure.error, 0);
    return failure;
}

static void expect_stored(mock *server, ckpt_service *service, ckpt_put_request put_request)
{
    ckpt_failure failure = put(service, put_request);
    REQUIRE(!failure.error, "%s\n%s", failure.text, mock_log(server));
    cr_assert(ckpt_bytes_equal(read_file(text_of("bucket/%s", put_request.key)),
                               (ckpt_bytes){put_request.body.context, put_request.body.size}));
    cr_assert_null(resume_token);
}

/* Leaves an upload that has its first chunk, and its resume token. */
static void interrupt(mock *server, ckpt_service *service, ckpt_put_request put_request)
{
    mock_fault(server, "match=^PUT skip=1 times=all status=503");
    gcs_expect_failure(put(service, put_request), EBUSY, "503");
    cr_assert_not_null(resume_token);
    mock_reset(server);
}

Test(gcs_uploading, any_size_arrives)
{
    mock *server = gcs_start("");
    ckpt_service *service = gcs_open();
    const size_t sizes[] = {0, 1, CHUNK, CHUNK + 1, SIZE};
    for (size_t i = 0; i < CKPT_COUNT(sizes); i++)
        expect_stored(server, service, put_request_of(text_of("step=%zu/ü &+?", i), sizes[i]));
    cr_assert_eq(mock_count(server, "^PUT"), 1 + 1 + 1 + 2 + 3);
}

Test(gcs_uploading, goes_on_from_what_was_committed)
{
    mock *server = gcs_start("commit=100001");
    ckpt_service *service = gcs_open();
    expect_stored(server, service, put_request_of("k", SIZE));
    cr_assert_eq(mock_count(server, "content-range: bytes 100001-"), 1);
    mock_ask(server, "set commit 0");
    gcs_expect_failure(put(service, put_request_of("stuck", 10)), EIO, "keeps none");
}

Test(gcs_uploading, survives_a_fault_at_any_request)
{
    mock *server = gcs_start("");
    ckpt_service *service = gcs_open();
    const char *faults[] = {"status=503", "drop=1", "drop=1 handled=1", "status=500 handled=1",
                            "first=forget"};
    ckpt_put_request put_request = put_request_of("", CHUNK + 1000);
    for (size_t i = 0; i < CKPT_COUNT(faults); i++) {
        for (int skip = 0; skip < 3; skip++) {
            put_request.key = text_of("%zu-%d", i, skip);
            mock_fault(server, text_of("skip=%d %s", skip, faults[i]));
            expect_stored(server, service, put_request);
        }
    }
    put_request.key = "error inside";
    mock_reset(server);
    mock_fault(server, "match=^PUT skip=1 status=200 body='{\"error\": {}}'");
    expect_stored(server, service, put_request);
    cr_assert_eq(mock_count(server, "content-range: bytes \\*/"), 1);
}

Test(gcs_uploading, other_bytes_than_were_verified_never_stay)
{
    mock *server = gcs_start("");
    ckpt_service *service = gcs_open();
    ckpt_put_request put_request = put_request_of("k", SIZE);
    put_request.sums.crc32c ^= 1;
    gcs_expect_failure(put(service, put_request), EBADMSG, "CRC32C");
    cr_assert_null(resume_token);
    gcs_expect_failure(gcs_stat_failure(service, "k"), ENOENT, "");
    mock_ask(server, "set unchecked 1");
    gcs_expect_failure(put(service, put_request), EBADMSG, "removed again");
    gcs_expect_failure(gcs_stat_failure(service, "k"), ENOENT, "");
}

Test(gcs_uploading, replaces_only_the_version_that_was_read)
{
    mock *server = gcs_start("");
    ckpt_service *service = gcs_open();
    write_text("bucket/k", "theirs");
    ckpt_put_request put_request = put_request_of("k", 100);
    gcs_expect_failure(put(service, put_request), ESTALE, "412");
    put_request.replaces = gcs_stat(service, "k").version;
    write_text("newer", "newer");
    mock_fault(server, "match=^PUT first='move newer bucket/k'");
    gcs_expect_failure(put(service, put_request), ESTALE, "412");
    cr_assert(ckpt_bytes_is(read_file("bucket/k"), "newer"));
    put_request.replaces = gcs_stat(service, "k").version;
    expect_stored(server, service, put_request);
    expect_stored(server, service, put_request); /* as when the reply to the first was lost */
}

Test(gcs_uploading, a_resume_token_resumes_only_the_same_upload)
{
    mock *server = gcs_start("");
    ckpt_service *service = gcs_open();
    ckpt_put_request put_request = put_request_of("same", SIZE);
    interrupt(server, service, put_request);
    expect_stored(server, service = gcs_open(), put_request);
    cr_assert_eq(mock_count(server, "^POST|content-range: bytes 0-"), 0);

    interrupt(server, service, put_request_of("changed", SIZE));
    expect_stored(server, service, put_request_of("changed", SIZE));
    cr_assert_str_eq(mock_ask(server, "uploads"), "0");

    put_request.key = "expired";
    interrupt(server, service, put_request);
    mock_ask(server, "forget");
    expect_stored(server, service, put_request);

    put_request.key = "spliced";
    ckpt_put_request rotten = put_request;
    rotten.body = put_request_of("", SIZE).body;
    interrupt(server, service, rotten);
    expect_stored(server, service, put_request);
}

Test(gcs_uploading, a_staged_upload_keeps_what_a_rival_wrote_after_the_removal)
{
    mock *server = gcs_start("");
    ckpt_service *service = gcs_open();
    const size_t sizes[] = {10, SIZE};
    for (size_t i = 0; i < CKPT_COUNT(sizes); i++) {
        ckpt_put_request request = put_request_of(text_of("%zu", i), sizes[i]);
        const char *path = text_of("bucket/%zu", i);
        request.is_removed_first = true;
        ckpt_bytes staged;
        cr_assert(service->stage(service, test_arena(), &request, &staged, &(ckpt_failure){0}));
        request.staged = staged;
        write_text(path, "theirs");
        gcs_expect_failure(put(service, request), ESTALE, "");
        cr_assert(ckpt_bytes_is(read_file(path), "theirs"));
        remove_path(path);
        expect_stored(server, service, request);
    }
}

Test(gcs_uploading, abort_and_remove)
{
    mock *server = gcs_start("");
    ckpt_service *service = gcs_open();
    ckpt_failure failure = {0};
    interrupt(server, service, put_request_of("k", SIZE));
    for (int time = 0; time < 2; time++)
        cr_assert(service->abort(service, test_arena(), "k", resume_token, &failure), "%s",
                  failure.text);
    cr_assert_str_eq(mock_ask(server, "uploads"), "0");

    write_text("bucket/a/b", "1");
    cr_assert_not(service->remove(service, test_arena(), "a/b", "5", &failure));
    gcs_expect_failure(failure, ESTALE, "412");
    const char *version = gcs_stat(service, "a/b").version;
    mock_fault(server, "status=503 handled=1");
    cr_assert(service->remove(service, test_arena(), "a/b", version, &failure));
    gcs_expect_failure(gcs_stat_failure(service, "a/b"), ENOENT, "");
}

Test(gcs_uploading, the_address_is_a_secret_and_never_another_origin)
{
    mock *server = gcs_start(""), *other = mock_start("web", "");
    ckpt_service *service = gcs_open();
    mock_fault(server, text_of("match=^POST header=location:%s/?upload_id=hush", other->url));
    gcs_expect_failure(put(service, put_request_of("k", 10)), EPROTO, "address");
    resume_token = text_of("gcs1,10,0,0,bucket/k %s/?upload_id=hush", other->url);
    expect_stored(server, service, put_request_of("k", 10));
    cr_assert_eq(mock_count(other, ""), 0);

    mock_fault(server, text_of("match=^POST header=location:%s/?upload_id=hush", server->url));
    mock_fault(server, "match=^PUT status=403 body='upload hush is barred'");
    gcs_expect_failure(put(service, put_request_of("l", 10)), EACCES, "403");
    mock_fault(server, "match=^PUT status=308 header=range:bytes=0-10");
    gcs_expect_failure(put(service, put_request_of("l", 10)), EPROTO, "never sent");
}

static int fail_to_read(const ckpt_source *source, uint64_t offset, void *buffer, size_t *size)
{
    (void)source, (void)offset, (void)buffer, (void)size;
    return EIO;
}

Test(gcs_uploading, a_file_that_cannot_be_read_is_not_retried)
{
    mock *server = gcs_start("");
    ckpt_put_request put_request = put_request_of("k", 10);
    put_request.body = (ckpt_source){.read = fail_to_read, .size = 10};
    gcs_expect_failure(put(gcs_open(), put_request), EIO, "");
    cr_assert_eq(mock_count(server, "^PUT"), 0);
    cr_assert_str_eq(mock_ask(server, "uploads"), "0");
}
