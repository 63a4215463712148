#include "store/remote/gcs/bucket.h"

GCS_SUITE(gcs_uploading);

enum { CHUNK = 256 * 1024, SIZE = 2 * CHUNK + 1000 };

static const char *ticket;

static void keep_ticket(void *context, const char *text)
{
    (void)context;
    ticket = text ? text_of("%s", text) : NULL;
}

static ckpt_parcel parcel_of(const char *key, size_t size)
{
    uint8_t *bytes = ckpt_arena_array(test_arena(), size + 1, 1);
    for (size_t i = 0; i < size; i += 97)
        bytes[i] = (uint8_t)random_below(256);
    ckpt_bytes content = {bytes, size};
    return (ckpt_parcel){key, .body = {content},
                         .sums = {.has_crc32c = true, .crc32c = ckpt_crc32c(0, content)},
                         .part_size = CHUNK + 5, .keep_ticket = keep_ticket};
}

static ckpt_mishap put(ckpt_service *service, ckpt_parcel parcel)
{
    ckpt_mishap mishap = {0};
    parcel.ticket = ticket;
    if (service->put(service, test_arena(), &parcel, &mishap))
        return (ckpt_mishap){0};
    cr_assert_neq(mishap.error, 0);
    return mishap;
}

static void expect_stored(mock *server, ckpt_service *service, ckpt_parcel parcel)
{
    ckpt_mishap mishap = put(service, parcel);
    REQUIRE(!mishap.error, "%s\n%s", mishap.text, mock_log(server));
    cr_assert(ckpt_bytes_equal(read_file(text_of("bucket/%s", parcel.key)), parcel.body.bytes));
    cr_assert_null(ticket);
}

/* Leaves an upload that has its first chunk, and its ticket. */
static void interrupt(mock *server, ckpt_service *service, ckpt_parcel parcel)
{
    mock_fault(server, "match=^PUT skip=1 times=all status=503");
    gcs_expect_mishap(put(service, parcel), EBUSY, "503");
    cr_assert_not_null(ticket);
    mock_reset(server);
}

Test(gcs_uploading, any_size_arrives)
{
    mock *server = gcs_start("");
    ckpt_service *service = gcs_open();
    const size_t sizes[] = {0, 1, CHUNK, CHUNK + 1, SIZE};
    for (size_t i = 0; i < CKPT_COUNT(sizes); i++)
        expect_stored(server, service, parcel_of(text_of("step=%zu/ü &+?", i), sizes[i]));
    cr_assert_eq(mock_count(server, "^PUT"), 1 + 1 + 1 + 2 + 3);
}

Test(gcs_uploading, goes_on_from_what_was_committed)
{
    mock *server = gcs_start("commit=100001");
    ckpt_service *service = gcs_open();
    expect_stored(server, service, parcel_of("k", SIZE));
    cr_assert_eq(mock_count(server, "content-range: bytes 100001-"), 1);
    mock_ask(server, "set commit 0");
    gcs_expect_mishap(put(service, parcel_of("stuck", 10)), EIO, "keeps none");
}

Test(gcs_uploading, survives_a_fault_at_any_request)
{
    mock *server = gcs_start("");
    ckpt_service *service = gcs_open();
    const char *faults[] = {"status=503", "drop=1", "drop=1 handled=1", "status=500 handled=1",
                            "first=forget"};
    ckpt_parcel parcel = parcel_of("", CHUNK + 1000);
    for (size_t i = 0; i < CKPT_COUNT(faults); i++) {
        for (int skip = 0; skip < 3; skip++) {
            parcel.key = text_of("%zu-%d", i, skip);
            mock_fault(server, text_of("skip=%d %s", skip, faults[i]));
            expect_stored(server, service, parcel);
        }
    }
    parcel.key = "error inside";
    mock_reset(server);
    mock_fault(server, "match=^PUT skip=1 status=200 body='{\"error\": {}}'");
    expect_stored(server, service, parcel);
    cr_assert_eq(mock_count(server, "content-range: bytes \\*/"), 1);
}

Test(gcs_uploading, other_bytes_than_were_verified_never_stay)
{
    mock *server = gcs_start("");
    ckpt_service *service = gcs_open();
    ckpt_parcel parcel = parcel_of("k", SIZE);
    parcel.sums.crc32c ^= 1;
    gcs_expect_mishap(put(service, parcel), EBADMSG, "CRC32C");
    cr_assert_null(ticket);
    gcs_expect_mishap(gcs_stat_failure(service, "k"), ENOENT, "");
    mock_ask(server, "set unchecked 1");
    gcs_expect_mishap(put(service, parcel), EBADMSG, "removed again");
    gcs_expect_mishap(gcs_stat_failure(service, "k"), ENOENT, "");
}

Test(gcs_uploading, replaces_only_the_version_that_was_read)
{
    mock *server = gcs_start("");
    ckpt_service *service = gcs_open();
    write_text("bucket/k", "theirs");
    ckpt_parcel parcel = parcel_of("k", 100);
    gcs_expect_mishap(put(service, parcel), ESTALE, "412");
    parcel.replaces = gcs_stat(service, "k").version;
    write_text("newer", "newer");
    mock_fault(server, "match=^PUT first='move newer bucket/k'");
    gcs_expect_mishap(put(service, parcel), ESTALE, "412");
    cr_assert(ckpt_bytes_is(read_file("bucket/k"), "newer"));
    parcel.replaces = gcs_stat(service, "k").version;
    expect_stored(server, service, parcel);
    expect_stored(server, service, parcel); /* as when the reply to the first was lost */
}

Test(gcs_uploading, a_ticket_resumes_only_the_same_upload)
{
    mock *server = gcs_start("");
    ckpt_service *service = gcs_open();
    ckpt_parcel parcel = parcel_of("same", SIZE);
    interrupt(server, service, parcel);
    expect_stored(server, service = gcs_open(), parcel);
    cr_assert_eq(mock_count(server, "^POST|content-range: bytes 0-"), 0);

    interrupt(server, service, parcel_of("changed", SIZE));
    expect_stored(server, service, parcel_of("changed", SIZE));
    cr_assert_str_eq(mock_ask(server, "uploads"), "0");

    parcel.key = "expired";
    interrupt(server, service, parcel);
    mock_ask(server, "forget");
    expect_stored(server, service, parcel);

    parcel.key = "spliced";
    ckpt_parcel rotten = parcel;
    rotten.body = parcel_of("", SIZE).body;
    interrupt(server, service, rotten);
    expect_stored(server, service, parcel);
}

Test(gcs_uploading, abort_and_remove)
{
    mock *server = gcs_start("");
    ckpt_service *service = gcs_open();
    ckpt_mishap mishap = {0};
    interrupt(server, service, parcel_of("k", SIZE));
    for (int time = 0; time < 2; time++)
        cr_assert(service->abort(service, test_arena(), "k", ticket, &mishap), "%s", mishap.text);
    cr_assert_str_eq(mock_ask(server, "uploads"), "0");

    write_text("bucket/a/b", "1");
    cr_assert_not(service->remove(service, test_arena(), "a/b", "5", &mishap));
    gcs_expect_mishap(mishap, ESTALE, "412");
    const char *version = gcs_stat(service, "a/b").version;
    mock_fault(server, "status=503 handled=1");
    cr_assert(service->remove(service, test_arena(), "a/b", version, &mishap));
    gcs_expect_mishap(gcs_stat_failure(service, "a/b"), ENOENT, "");
}

Test(gcs_uploading, the_address_is_a_secret_and_never_another_origin)
{
    mock *server = gcs_start(""), *other = mock_start("web", "");
    ckpt_service *service = gcs_open();
    mock_fault(server, text_of("match=^POST header=location:%s/?upload_id=hush", other->url));
    gcs_expect_mishap(put(service, parcel_of("k", 10)), EPROTO, "address");
    ticket = text_of("gcs1,10,0,0,bucket/k %s/?upload_id=hush", other->url);
    expect_stored(server, service, parcel_of("k", 10));
    cr_assert_eq(mock_count(other, ""), 0);

    mock_fault(server, text_of("match=^POST header=location:%s/?upload_id=hush", server->url));
    mock_fault(server, "match=^PUT status=403 body='upload hush is barred'");
    gcs_expect_mishap(put(service, parcel_of("l", 10)), EACCES, "403");
    mock_fault(server, "match=^PUT status=308 header=range:bytes=0-10");
    gcs_expect_mishap(put(service, parcel_of("l", 10)), EPROTO, "never sent");
}

static int fail_to_read(void *context, uint64_t offset, void *buffer, size_t size)
{
    (void)context, (void)offset, (void)buffer, (void)size;
    return EIO;
}

Test(gcs_uploading, a_file_that_cannot_be_read_is_not_retried)
{
    mock *server = gcs_start("");
    ckpt_parcel parcel = parcel_of("k", 10);
    parcel.body = (ckpt_body){.read = fail_to_read, .size = 10};
    gcs_expect_mishap(put(gcs_open(), parcel), EIO, "");
    cr_assert_eq(mock_count(server, "^PUT"), 0);
    cr_assert_str_eq(mock_ask(server, "uploads"), "0");
}
