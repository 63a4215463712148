#include "base/system.h"
#include "store/remote/s3/fixture.h"

BUCKET_SUITE(s3_read);

static bool note_entry(void *context, const char *name, const ckpt_object *object)
{
    const char **names = context;
    *names = object ? text_of("%s%s:%" PRIu64 "|", *names, name, object->size)
                    : text_of("%s%s/|", *names, name);
    return !ckpt_text_is(name, "stop");
}

static bool list(const char *prefix, const char **names)
{
    *names = "";
    return bucket.service->list(bucket.service, test_arena(), prefix, note_entry, names,
                                &bucket.failure);
}

static const char *listed(const char *prefix)
{
    const char *names;
    EXPECT_DONE(list(prefix, &names));
    return names;
}

static bool read_range(const char *key, const ckpt_object *object, uint64_t offset, char *buffer,
                       size_t size)
{
    return bucket.service->read(bucket.service, test_arena(), key, object, offset, buffer, size,
                                &bucket.failure);
}

Test(s3_read, listings_are_paged_and_may_be_empty)
{
    bucket_start("page=2");
    cr_assert_str_eq(listed(""), "");
    const char *const keys[] = {"step1/a", "step1/b", "step1/c/d", "step1/e", "step10/f"};
    for (size_t i = 0; i < CKPT_COUNT(keys); i++)
        write_text(text_of("bucket/%s", keys[i]), "abc");
    write_text("marker", "");
    mock_ask(bucket.server, "put step1/ marker");
    cr_assert_str_eq(listed(""), "step1/|step10/|");
    cr_assert_str_eq(listed("step1/"), "a:3|b:3|c/|e:3|");
    cr_assert_str_eq(listed("step2/"), "");
    mock_ask(bucket.server, "set quirks empty_pages");
    cr_assert_str_eq(listed("step1/"), "a:3|b:3|c/|e:3|");
    write_text("bucket/step1/stop", "");
    write_text("bucket/step1/z", "");
    cr_assert_str_eq(listed("step1/"), "a:3|b:3|c/|e:3|stop:0|");
}

Test(s3_read, keys_are_sent_and_listed_as_they_are)
{
    bucket_start("");
    write_text("file", "abc");
    const char *const keys[] = {"a/../b", "a//b", "./c", "step=1/a b+c%20&<?#", "模型/é~*"};
    for (size_t i = 0; i < 2 * CKPT_COUNT(keys); i++) {
        const char *key = keys[i / 2], *name = ckpt_path_name(key);
        mock_ask(bucket.server, "set quirks '%s'", i % 2 ? "plain_keys" : "");
        mock_ask(bucket.server, "put '%s' file", key);
        cr_assert_str_eq(listed(text_of("%.*s", (int)(name - key), key)), text_of("%s:3|", name));
        ckpt_object object = stat_of(key);
        char text[3] = "";
        EXPECT_DONE(read_range(key, &object, 1, text, 2));
        cr_assert_str_eq(text, "bc");
    }
    cr_assert_str_eq(listed("a/"), "../|/|");
}

Test(s3_read, a_broken_listing_is_never_taken_for_a_short_one)
{
    static const char *const bodies[] = {
        "",
        "<html>Sign in to the network</html>",
        "<ListBucketResult><Contents><Key>a</Key><Size>1</Size></Contents>",
        "<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>",
        "<ListBucketResult><Contents><Key>a</Key><Size>-1</Size></Contents></ListBucketResult>",
        "<ListBucketResult><Contents><Size>1</Size></Contents></ListBucketResult>",
        ("<ListBucketResult><NextContinuationToken>same</NextContinuationToken></"
         "ListBucketResult>"),
        "<Error><Code>InternalError</Code></Error>",
    };
    bucket_start("");
    write_text("bucket/a", "abc");
    for (size_t i = 0; i < CKPT_COUNT(bodies); i++) {
        const char *names;
        mock_reset(bucket.server);
        mock_fault(bucket.server, text_of("status=200 times=all body='%s'", bodies[i]));
        cr_assert(!list("", &names) && bucket.failure.error != ENOENT, "%s", bodies[i]);
        cr_assert_leq(mock_count(bucket.server, "^GET"), 4);
        bucket.failure = (ckpt_failure){0};
    }
    mock_reset(bucket.server);
    mock_fault(bucket.server, "status=200 body='<ListBucketResult><Cont'");
    mock_fault(bucket.server, "status=503 body='<Error><Code>SlowDown</Code></Error>'");
    mock_fault(bucket.server, "status=400 body='<Error><Code>RequestTimeout</Code></Error>'");
    cr_assert_str_eq(listed(""), "a:3|");
}

Test(s3_read, every_kind_of_whole_checksum_is_read)
{
    bucket_start("");
    write_text("bucket/a", "123456789");
    mock_ask(bucket.server, "kind a crc32");
    ckpt_object object = stat_of("a");
    cr_assert(object.size == 9 && object.mtime == SAMPLE_TIME * CKPT_SECOND && object.has_all_sums);
    cr_assert(object.sums.has_crc32 && object.sums.crc32 == 0xcbf43926 && !object.sums.has_crc32c);
    mock_ask(bucket.server, "kind a crc32c+4");
    cr_assert_eq(stat_of("a").sums.crc32c, 0xe3069283);
    mock_ask(bucket.server, "kind a crc64nvme");
    cr_assert_eq(stat_of("a").sums.crc64, 0xae8b14860a799888);
    mock_ask(bucket.server, "kind a sha256");
    ckpt_sums sums = stat_of("a").sums;
    cr_assert(sums.hash_kind == CKPT_SHA256 && ckpt_load_u32be(sums.hash) == 0x15e2b0d3);
    mock_ask(bucket.server, "kind a sha1");
    cr_assert_eq(stat_of("a").sums.hash_kind, CKPT_SHA1);
    EXPECT_REQUESTS("", 5);

    write_text("bucket/empty", "");
    mock_ask(bucket.server, "kind empty crc32c");
    sums = stat_of("empty").sums;
    cr_assert(sums.has_crc32c && sums.crc32c == 0);
    EXPECT_FAILURE(bucket_stat("absent", &object), ENOENT, "404");
    EXPECT_FAILURE(bucket_stat("", &object), ENOENT, "empty name");
}

Test(s3_read, a_composite_crc_gives_the_whole_objects)
{
    static const struct {
        const char *quirks;
        uint64_t attribute_requests, part_requests;
    } stores[] = {{"", 6, 0},
                  {"bare_composites", 6, 0},
                  {"no_attributes", 1, 10},
                  {"ignores_attributes", 1, 10}};
    bucket_start("page=2");
    ckpt_bytes content = random_content(4321);
    write_file("bucket/a", content);
    for (size_t i = 0; i < CKPT_COUNT(stores); i++) {
        bucket_reopen();
        mock_ask(bucket.server, "set quirks '%s'", stores[i].quirks);
        mock_ask(bucket.server, "kind a crc32/1000");
        ckpt_sums sums = stat_of("a").sums;
        cr_assert(sums.has_crc32 && sums.crc32 == crcs_of(content).crc32, "%s", stores[i].quirks);
        mock_ask(bucket.server, "kind a crc32c/1000");
        cr_assert_eq(stat_of("a").sums.crc32c, crcs_of(content).crc32c);
        EXPECT_REQUESTS("attributes=", stores[i].attribute_requests);
        EXPECT_REQUESTS("partNumber", stores[i].part_requests);
    }
}

static void expect_no_sums(const char *key)
{
    ckpt_sums sums = stat_of(key).sums;
    cr_assert(!sums.has_crc32 && !sums.has_crc32c && !sums.has_crc64 && !sums.hash_kind);
}

Test(s3_read, a_composite_is_never_taken_for_the_whole_objects_checksum)
{
    static const char *const cases[][2] = {
        {"none", ""},
        {"sha256/1000", ""},
        {"sha256/9000", "bare_composites"},
        {"crc32/1000", "no_part_checksums"},
        {"crc32/9000", "no_part_checksums,bare_composites"},
    };
    bucket_start("");
    write_file("bucket/a", random_content(4321));
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        mock_ask(bucket.server, "kind a %s", cases[i][0]);
        mock_ask(bucket.server, "set quirks '%s'", cases[i][1]);
        expect_no_sums("a");
    }

    /* The parts do not give this composite, or do not add up to this size. */
    mock_ask(bucket.server, "kind a crc32/1000");
    mock_ask(bucket.server, "set quirks ''");
    mock_fault(bucket.server, "header=x-amz-checksum-crc32:AAAAAA==-5");
    expect_no_sums("a");
    mock_fault(bucket.server, "header=content-length:4322");
    expect_no_sums("a");

    /* A CRC32 under the name of another. */
    mock_ask(bucket.server, "kind a crc64nvme");
    mock_fault(bucket.server, "header=x-amz-checksum-crc64nvme:y/Q5Jg==");
    expect_no_sums("a");
}

Test(s3_read, parts_that_cannot_be_asked_for_are_a_failure)
{
    bucket_start("checksum=crc32/1000");
    write_file("bucket/a", random_content(4321));
    write_file("other", random_content(4321));
    ckpt_object object;
    mock_fault(bucket.server, "match=attributes drop=1 times=all");
    EXPECT_FAILURE(bucket_stat("a", &object), ECONNRESET, "");
    mock_reset(bucket.server);
    mock_fault(bucket.server, "match=attributes status=403");
    mock_fault(bucket.server, "match=partNumber=3 first='move other bucket/a'");
    EXPECT_FAILURE(bucket_stat("a", &object), ESTALE, "412");
}

Test(s3_read, reads_are_pinned_to_the_version_seen)
{
    bucket_start("");
    write_text("bucket/a", "0123456789");
    ckpt_object object = stat_of("a");
    char text[5] = "";
    mock_fault(bucket.server, "cut=2");
    EXPECT_DONE(read_range("a", &object, 3, text, 4));
    cr_assert_str_eq(text, "3456");
    mock_fault(bucket.server, "ignore_range=1");
    EXPECT_FAILURE(read_range("a", &object, 3, text, 4), ESPIPE, "");
    mock_fault(bucket.server, "status=403 body='<Error><Code>InvalidObjectState</Code>"
                              "<Message>It is archived</Message></Error>'");
    EXPECT_FAILURE(read_range("a", &object, 3, text, 4), EACCES,
                   "InvalidObjectState: It is archived");

    write_text("bucket/a", "abcdefghij");
    EXPECT_FAILURE(read_range("a", &object, 3, text, 4), ESTALE, "412");
    mock_ask(bucket.server, "set quirks ignores_if_match");
    EXPECT_FAILURE(read_range("a", &object, 3, text, 4), ESTALE, "replaced");
}

Test(s3_read, the_region_is_discovered_once)
{
    bucket_start("region=eu-west-3");
    write_text("bucket/a", "abc");
    cr_assert_str_eq(listed(""), "a:3|");
    stat_of("a");
    EXPECT_REQUESTS("-> 400", 1);

    bucket_reopen(); /* a HEAD gets a bare 400 */
    cr_assert_eq(stat_of("a").size, 3);

    mock *elsewhere = mock_start("web", "");
    mock_ask(bucket.server, "set redirects %s", elsewhere->url);
    bucket_reopen();
    stat_of("a");
    stat_of("a");
    EXPECT_REQUESTS("-> 301", 1);

    const char *names;
    mock_ask(bucket.server, "set region not/a/region");
    EXPECT_FAILURE(list("", &names), EIO, "PermanentRedirect");
    cr_assert_str_eq(mock_log(elsewhere), "");
}

Test(s3_read, a_wrong_clock_is_corrected_once)
{
    bucket_start("skew=-7200");
    write_text("bucket/a", "abc");
    stat_of("a");
    cr_assert_str_eq(listed(""), "a:3|");
    EXPECT_REQUESTS("-> 403", 1);
}
