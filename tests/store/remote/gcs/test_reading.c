#include "store/remote/gcs/fixture.h"
#include "store/remote/gcs/replies.h"

GCS_SUITE(gcs_reading);

static bool note_name(void *context, const char *name, const ckpt_object *object)
{
    const char **names = context;
    *names = object ? text_of("%s%s:%" PRIu64 " ", *names, name, object->size)
                    : text_of("%s%s/ ", *names, name);
    return !ckpt_text_is(name, "stop");
}

/* NULL with a failure. */
static const char *listed(ckpt_service *service, const char *prefix, ckpt_failure *failure)
{
    const char *names = "";
    return service->list(service, test_arena(), prefix, note_name, &names, failure) ? names : NULL;
}

static ckpt_failure read_middle(ckpt_service *service, const char *key, ckpt_object object)
{
    char text[4] = "";
    ckpt_failure failure = {0};
    if (!service->read(service, test_arena(), key, &object, 3, text, 3, &failure))
        return failure;
    cr_assert_str_eq(text, "456");
    return (ckpt_failure){0};
}

Test(gcs_reading, a_listing_goes_through_full_and_empty_pages)
{
    mock *server = gcs_start("page=2 empty_pages=1");
    const char *keys[] = {"a", "b c+ü", "d/e", "d/f", "g", "stop", "z", "zz"};
    for (size_t i = 0; i < CKPT_COUNT(keys); i++)
        write_text(text_of("bucket/run&1/%s", keys[i]), "abc");
    mock_ask(server, "put 'run&1/' bucket/run&1/a");
    ckpt_service *service = gcs_open();
    ckpt_failure failure = {0};
    cr_assert_str_eq(listed(service, "run&1/", &failure), "a:3 b c+ü:3 d/ g:3 stop:3 ");
    cr_assert_eq(mock_count(server, "^GET"), 6);
    cr_assert_str_eq(listed(service, "", &failure), "run&1/ ");
    cr_assert_str_eq(listed(service, "nothing/", &failure), "");
    mock_ask(server, "put doubled//slash bucket/run&1/a");
    cr_assert_str_eq(listed(service, "doubled/", &failure), "/ ");
}

Test(gcs_reading, a_listing_that_goes_wrong_is_never_taken_for_a_short_one)
{
    mock *server = gcs_start("page=1");
    write_text("bucket/a", "1");
    write_text("bucket/b", "22");
    ckpt_service *service = gcs_open();
    const char *faults[] = {"status=503", "status=429", "drop=1", "cut=20",
                            "status=200 body='{\"error\": {\"message\": \"Backend Error\"}}'"};
    ckpt_failure failure = {0};
    for (size_t i = 0; i < CKPT_COUNT(faults); i++) {
        mock_fault(server, text_of("match=pageToken= times=2 %s", faults[i]));
        cr_assert_str_eq(listed(service, "", &failure), "a:1 b:2 ");
        mock_fault(server, text_of("match=pageToken= times=all %s", faults[i]));
        cr_assert_null(listed(service, "", &failure));
        mock_reset(server);
    }
    gcs_expect_failure(failure, EPROTO, "Backend Error");
    mock_fault(server, "times=all status=200 body='{\"nextPageToken\": \"again\"}'");
    cr_assert_null(listed(service, "", &failure));
    gcs_expect_failure(failure, EPROTO, "circle");
}

Test(gcs_reading, any_key_has_its_size_time_checksum_and_bytes)
{
    mock *server = gcs_start("");
    write_text("digits", "123456789");
    write_text("bucket/empty", "");
    ckpt_service *service = gcs_open();
    const char *keys[] = {"a/../b", "a//b", "step=1/ü 模?#%41+&"};
    for (size_t i = 0; i < CKPT_COUNT(keys); i++) {
        mock_ask(server, "put '%s' digits", keys[i]);
        ckpt_object object = gcs_stat(service, keys[i]);
        cr_assert(object.size == 9 && object.sums.has_crc32c && object.sums.crc32c == 0xE3069283);
        cr_assert_eq(read_middle(service, keys[i], object).error, 0);
    }
    ckpt_object empty = gcs_stat(service, "empty");
    cr_assert(empty.size == 0 && empty.sums.has_crc32c && empty.sums.crc32c == 0);
    cr_assert_eq(empty.mtime, SAMPLE_TIME * INT64_C(1000000000));
    gcs_expect_failure(gcs_stat_failure(service, "b"), ENOENT, "No such object");
    gcs_expect_failure(gcs_stat_failure(service, ""), ENOENT, "no such object");
}

Test(gcs_reading, a_read_gives_the_bytes_of_its_generation_or_fails)
{
    mock *server = gcs_start("");
    write_text("bucket/k", "123456789");
    ckpt_service *service = gcs_open();
    ckpt_object object = gcs_stat(service, "k");
    mock_fault(server, "cut=1");
    mock_fault(server, "status=500");
    cr_assert_eq(read_middle(service, "k", object).error, 0);
    mock_fault(server, "ignore_range=1");
    gcs_expect_failure(read_middle(service, "k", object), ESPIPE, "range");
    mock_fault(server, "status=200 body='{\"error\": 1}'");
    gcs_expect_failure(read_middle(service, "k", object), EPROTO, "something else");
    mock_fault(server, "header=x-goog-generation:5");
    gcs_expect_failure(read_middle(service, "k", object), ESTALE, "replaced");
    write_text("bucket/k", "abcdefghi");
    gcs_expect_failure(read_middle(service, "k", object), ESTALE, "replaced");
}

Test(gcs_reading, a_transcoded_object_has_no_checksum_and_is_not_read)
{
    mock *server = gcs_start("");
    write_text("bucket/k", "123456789");
    mock_ask(server, "gzip k");
    ckpt_service *service = gcs_open();
    ckpt_object object = gcs_stat(service, "k");
    cr_assert_not(object.sums.has_crc32c);
    gcs_expect_failure(read_middle(service, "k", object), ENOTSUP, "packed");
}

Test(gcs_reading, a_checkpoint_is_verified_in_place)
{
    gcs_start("page=1");
    copy_sample("tensorflow/good-checkpoint", "bucket/run");
    expect_artifact(check("gs://bucket/run"), "gs://bucket/run/ckpt-2", "tf-bundle", CKPT_VERIFIED);
}

Test(gcs_reading, the_emulator_gets_no_credentials_and_needs_no_scheme)
{
    mock *server = gcs_start("");
    write_text("bucket/k", "1");
    setenv("CLOUDSDK_AUTH_ACCESS_TOKEN", "hush-ready", true);
    setenv("STORAGE_EMULATOR_HOST", server->url + strlen("http://"), true);
    cr_assert_eq(gcs_stat(gcs_open(), "k").size, 1);
    cr_assert_eq(mock_count(server, "authorization"), 0);
}

Test(gcs_reading, a_url_needs_a_bucket)
{
    mock_isolate();
    const char *urls[] = {"gs://", "gs:///key", "gs://../key", "gs://a?b/key", "gs://me@host/key"};
    const char *key;
    ckpt_failure failure = {0};
    for (size_t i = 0; i < CKPT_COUNT(urls); i++) {
        cr_assert_null(ckpt_service_open(urls[i], &(ckpt_service_settings){0}, &key, &failure));
        gcs_expect_failure(failure, EINVAL, "bucket");
    }
}

Test(gcs_reading, replies_that_are_something_else_are_refused)
{
    const char *pages[] = {"",
                           "[]",
                           "<html>",
                           "{\"items\": {}}",
                           "{\"items\": [1]}",
                           "{\"items\": [{\"name\": \"p/a\"}]}",
                           "{\"items\": [{\"name\": \"p/a\", \"size\": \"-1\"}]}",
                           "{\"items\": [{\"name\": \"p/a\\u0000b\", \"size\": \"1\"}]}",
                           "{\"prefixes\": [\"elsewhere/\"]}",
                           "{\"nextPageToken\": 1}"};
    ckpt_gcs_page page;
    for (size_t i = 0; i < CKPT_COUNT(pages); i++)
        cr_assert_not(
            ckpt_gcs_parse_page(test_arena(), ckpt_bytes_of(pages[i]), "p/", false, &page), "%s",
            pages[i]);
    const char *ranges[] = {"bytes=1-5", "bytes=0-", "0-5", "bytes=0-18446744073709551615"};
    uint64_t committed;
    for (size_t i = 0; i < CKPT_COUNT(ranges); i++)
        cr_assert_not(ckpt_gcs_parse_progress(ranges[i], &committed), "%s", ranges[i]);
    ckpt_gcs_token token;
    cr_assert_not(ckpt_gcs_parse_token(
        test_arena(), CKPT_LITERAL("{\"access_token\": \"a\\r\\nb: c\"}"), &token));
}
