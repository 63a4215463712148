#include <unistd.h>

#include "base/pool.h"
#include "store/remote/s3/fixture.h"

BUCKET_SUITE(s3_write);

enum { PART = 1000, SMALL = 500, LARGE = 4321 };
static const size_t sizes[] = {SMALL, LARGE};

#define COMPLETION "match='^POST.*uploadId'"

static const char *kept_resume_token;

static void keep_resume_token(void *context, const char *resume_token)
{
    (void)context;
    kept_resume_token = ckpt_arena_string(test_arena(), resume_token);
}

static void in_turn(void *context, size_t count, void (*step)(void *, size_t), void *argument)
{
    (void)context;
    for (size_t i = 0; i < count; i++)
        step(argument, i);
}

static void on_threads(void *context, size_t count, void (*step)(void *, size_t), void *argument)
{
    (void)context;
    ckpt_pool pool;
    ckpt_pool_init(&pool, 4);
    ckpt_pool_run(&pool, 1, count, step, argument);
    ckpt_pool_release(&pool);
}

static ckpt_put_request put_request_of(const char *key, ckpt_bytes content)
{
    ckpt_sums *parts = ckpt_arena_array(test_arena(), content.size / PART + 1, sizeof *parts);
    REQUIRE(parts, "no memory for the parts");
    for (size_t i = 0; i * PART < content.size; i++)
        parts[i] = crcs_of(ckpt_bytes_first(ckpt_bytes_after(content, i * PART), PART));
    return (ckpt_put_request){key,
                              .body = ckpt_source_of(content),
                              .sums = crcs_of(content),
                              .parts = parts,
                              .part_size = PART,
                              .in_parallel = in_turn,
                              .keep_resume_token = keep_resume_token};
}

static ckpt_put_request new_put_request(size_t size)
{
    static unsigned count;
    return put_request_of(text_of("step=1/file %u", count++), random_content(size));
}

static bool put(ckpt_put_request *put_request)
{
    put_request->resume_token = kept_resume_token;
    return bucket.service->put(bucket.service, test_arena(), put_request, &bucket.failure);
}

static void expect_nothing_unfinished(void)
{
    cr_assert_str_eq(mock_ask(bucket.server, "uploads"), "0");
    cr_assert_null(kept_resume_token);
}

static void expect_stored(const ckpt_put_request *put_request)
{
    cr_assert(ckpt_bytes_equal(read_file(text_of("bucket/%s", put_request->key)),
                               (ckpt_bytes){put_request->body.context, put_request->body.size}));
    expect_nothing_unfinished();
}

static void expect_absent(const ckpt_put_request *put_request)
{
    ckpt_object object;
    EXPECT_FAILURE(bucket_stat(put_request->key, &object), ENOENT, "");
}

Test(s3_write, objects_carry_the_kind_of_crc_that_the_file_has)
{
    static const size_t edges[] = {0, 1, PART, PART + 1, 2 * PART, 17 * PART + 3};
    bucket_start("min_part=1000");
    for (size_t i = 0; i < 2 * CKPT_COUNT(edges); i++) {
        ckpt_put_request put_request = new_put_request(edges[i / 2]);
        put_request.preferred = i % 2 ? CKPT_CRC32 : CKPT_CRC_NONE;
        put_request.in_parallel = on_threads;
        mock_reset(bucket.server);
        EXPECT_DONE(put(&put_request));
        expect_stored(&put_request);
        EXPECT_REQUESTS("", edges[i / 2] > PART ? (edges[i / 2] + PART - 1) / PART + 2 : 1);
        ckpt_sums sums = stat_of(put_request.key).sums;
        cr_assert(i % 2 ? sums.has_crc32 && sums.crc32 == put_request.sums.crc32
                        : sums.has_crc32c && sums.crc32c == put_request.sums.crc32c);
    }
}

Test(s3_write, the_store_refuses_bytes_other_than_the_verified_ones)
{
    bucket_start("min_part=1000");
    for (size_t i = 0; i < 2 * CKPT_COUNT(sizes); i++) {
        ckpt_put_request put_request = new_put_request(sizes[i / 2]);
        if (i % 2)
            put_request.sums.crc32c ^= 1;
        else
            ((uint8_t *)put_request.body.context)[sizes[i / 2] - 1] ^= 1;
        EXPECT_FAILURE(put(&put_request), EBADMSG, i ? "BadDigest" : "not what was verified");
        expect_absent(&put_request);
        expect_nothing_unfinished();
    }
}

Test(s3_write, writes_are_conditional)
{
    bucket_start("min_part=1000");
    for (size_t i = 0; i < CKPT_COUNT(sizes); i++) {
        ckpt_put_request first = new_put_request(sizes[i]);
        ckpt_put_request second = put_request_of(first.key, random_content(sizes[i]));
        first.replaces = "\"gone\"";
        EXPECT_FAILURE(put(&first), ESTALE, "NoSuchKey");
        first.replaces = NULL;
        EXPECT_DONE(put(&first));
        EXPECT_FAILURE(put(&second), ESTALE, "412");
        second.replaces = "\"another\"";
        EXPECT_FAILURE(put(&second), ESTALE, "replaced");
        expect_stored(&first);
        second.replaces = stat_of(first.key).version;
        EXPECT_DONE(put(&second));
        expect_stored(&second);
    }
}

Test(s3_write, stores_with_odd_conditions_are_written_to_and_still_keep_a_rivals_object)
{
    static const char *const quirks[] = {"ceph,ignores_checksums", "no_conditional_writes",
                                         "one_checksum"};
    bucket_start("min_part=1000");
    for (size_t i = 0; i < 2 * CKPT_COUNT(quirks); i++) {
        bucket_reopen();
        mock_ask(bucket.server, "set quirks %s", quirks[i / 2]);
        ckpt_put_request first = new_put_request(sizes[i % 2]);
        ckpt_put_request second = put_request_of(first.key, random_content(sizes[i % 2]));
        EXPECT_DONE(put(&first));
        EXPECT_FAILURE(put(&second), ESTALE, "");
        second.replaces = stat_of(first.key).version;
        EXPECT_DONE(put(&second));
        first.replaces = second.replaces;
        EXPECT_FAILURE(put(&first), ESTALE, "");
        expect_stored(&second);
    }
}

Test(s3_write, a_store_that_ignores_crcs_gets_an_md5_and_no_other_does_for_long)
{
    bucket_start("min_part=1000 quirks=ignores_checksums");
    for (size_t i = 0; i < CKPT_COUNT(sizes); i++) {
        ckpt_put_request put_request = new_put_request(sizes[i]);
        mock_fault(bucket.server, text_of("match=^PUT flip=1 skip=%zu", 3 * i));
        EXPECT_FAILURE(put(&put_request), EBADMSG, "BadDigest");
        expect_absent(&put_request);
        EXPECT_DONE(put(&put_request));
        expect_stored(&put_request);
    }
    mock_ask(bucket.server, "set quirks ''");
    bucket_reopen();
    ckpt_put_request put_request = new_put_request(LARGE);
    EXPECT_DONE(put(&put_request));
    EXPECT_REQUESTS("content-md5: ", 1);
}

Test(s3_write, after_a_lost_reply_the_checksum_tells_whether_it_arrived)
{
    bucket_start("min_part=1000");
    for (size_t i = 0; i < 2 * CKPT_COUNT(sizes); i++) {
        mock_reset(bucket.server);
        mock_ask(bucket.server, "set quirks '%s'", i % 2 ? "ignores_checksums" : "");
        mock_fault(bucket.server, "match=if-none-match drop=1 handled=1");
        ckpt_put_request put_request = new_put_request(sizes[i / 2]);
        EXPECT_FAILURE(put(&put_request), i % 2 ? ESTALE : 0, "");
        expect_stored(&put_request);
        EXPECT_REQUESTS("-> 412|^POST.*-> 404", 1);

        ckpt_put_request other = put_request_of(put_request.key, random_content(sizes[i / 2]));
        EXPECT_FAILURE(put(&other), ESTALE, "");
    }
}

Test(s3_write, a_200_may_hold_an_error_or_break_off)
{
    bucket_start("min_part=1000");
    ckpt_put_request put_request = new_put_request(LARGE);
    mock_fault(bucket.server,
               COMPLETION " status=200 body='  <Error><Code>InternalError</Code></Error>'");
    mock_fault(bucket.server, COMPLETION " status=200 body='<CompleteMultipartUploadResult><ET'");
    mock_fault(bucket.server, COMPLETION " status=200 body='   '");
    EXPECT_DONE(put(&put_request));
    expect_stored(&put_request);
    EXPECT_REQUESTS("^POST.*uploadId", 4);

    for (size_t i = 0; i < CKPT_COUNT(sizes); i++) {
        put_request = new_put_request(sizes[i]);
        mock_fault(bucket.server,
                   "match=if-none-match status=200 body='<Error><Code>BadDigest</Code></Error>'");
        EXPECT_FAILURE(put(&put_request), EBADMSG, "BadDigest");
        expect_nothing_unfinished();
    }
    mock_fault(bucket.server, COMPLETION " status=200 times=all");
    EXPECT_FAILURE(put(&put_request), EIO, "cut short");
    expect_absent(&put_request);
}

Test(s3_write, a_conflict_repeats_a_put_and_restarts_an_upload)
{
    bucket_start("min_part=1000");
    for (size_t i = 0; i < CKPT_COUNT(sizes); i++) {
        ckpt_put_request put_request = new_put_request(sizes[i]);
        mock_fault(bucket.server, "match=if-none-match status=409 "
                                  "body='<Error><Code>ConditionalRequestConflict</Code></Error>'");
        EXPECT_DONE(put(&put_request));
        expect_stored(&put_request);
    }
    EXPECT_REQUESTS("uploads=", 2);

    ckpt_put_request put_request = new_put_request(LARGE);
    mock_fault(bucket.server, "match=partNumber=3 first=forget");
    EXPECT_DONE(put(&put_request));
    expect_stored(&put_request);
}

Test(s3_write, other_stores_get_the_best_checksum_that_they_keep)
{
    static const struct {
        const char *quirk, *kind;
        uint64_t starts;
    } stores[] = {{"r2", "crc64nvme+1000", 3},
                  {"before_2025", "crc32c/1000", 4},
                  {"ignores_checksums", "none+1000", 3}};
    bucket_start("min_part=1000");
    for (size_t i = 0; i < CKPT_COUNT(stores); i++) {
        bucket_reopen();
        mock_ask(bucket.server, "set quirks %s", stores[i].quirk);
        for (int round = 0; round < 2; round++) {
            ckpt_put_request put_request = new_put_request(LARGE);
            EXPECT_DONE(put(&put_request));
            expect_stored(&put_request);
            cr_assert_str_eq(mock_ask(bucket.server, "kind '%s'", put_request.key), stores[i].kind);
        }
        EXPECT_REQUESTS("uploads=", stores[i].starts);
    }
    mock_ask(bucket.server, "set quirks ''");
    mock_fault(bucket.server, "match=checksum-crc32c status=501 times=all");
    ckpt_put_request put_request = new_put_request(SMALL);
    EXPECT_DONE(put(&put_request));
    cr_assert_eq(stat_of(put_request.key).sums.crc64, put_request.sums.crc64);
}

/* Leaves the first three parts stored. */
static ckpt_put_request interrupted_put_request(void)
{
    ckpt_put_request put_request = new_put_request(LARGE);
    mock_fault(bucket.server, "match=partNumber=4 drop=1 times=all");
    EXPECT_FAILURE(put(&put_request), ECONNRESET, "");
    cr_assert_not_null(kept_resume_token);
    expect_absent(&put_request);
    bucket_reopen();
    return put_request;
}

Test(s3_write, resuming_keeps_only_the_parts_of_the_verified_bytes)
{
    bucket_start("min_part=1000 page=2");
    ckpt_put_request put_request = interrupted_put_request();
    ((uint8_t *)put_request.body.context)[PART + 7] ^= 1;
    put_request = put_request_of(put_request.key,
                                 (ckpt_bytes){put_request.body.context, put_request.body.size});
    EXPECT_DONE(put(&put_request));
    expect_stored(&put_request);
    EXPECT_REQUESTS("uploads=|partNumber=[13]", 0);
    EXPECT_REQUESTS("partNumber=[245]", 3);

    put_request = interrupted_put_request();
    mock_ask(bucket.server, "set quirks no_part_checksums");
    EXPECT_DONE(put(&put_request));
    expect_stored(&put_request);
    EXPECT_REQUESTS("partNumber", 5);

    put_request = put_request_of(interrupted_put_request().key, random_content(SMALL));
    EXPECT_DONE(put(&put_request));
    expect_stored(&put_request);
}

Test(s3_write, only_the_upload_on_the_resume_token_is_touched)
{
    bucket_start("min_part=1000");
    ckpt_put_request put_request = interrupted_put_request();
    const char *foreign = kept_resume_token;
    kept_resume_token = text_of("s3-2%s", foreign + strlen("s3-1"));
    EXPECT_FAILURE(bucket.service->abort(bucket.service, test_arena(), put_request.key,
                                         kept_resume_token, &bucket.failure),
                   EINVAL, "version");
    EXPECT_DONE(put(&put_request));
    EXPECT_REQUESTS("^GET|^DELETE", 0);
    cr_assert_str_eq(mock_ask(bucket.server, "uploads"), "1");
    for (int round = 0; round < 2; round++)
        EXPECT_DONE(bucket.service->abort(bucket.service, test_arena(), put_request.key, foreign,
                                          &bucket.failure));
    expect_stored(&put_request);

    put_request = interrupted_put_request();
    mock_ask(bucket.server, "forget");
    EXPECT_DONE(put(&put_request));
    expect_stored(&put_request);
}

static int fail_to_read(const ckpt_source *source, uint64_t offset, void *buffer, size_t *size)
{
    (void)source, (void)offset, (void)buffer, (void)size;
    return EIO;
}

Test(s3_write, what_cannot_be_sent_stores_nothing)
{
    bucket_start("min_part=1000");
    for (size_t i = 0; i < CKPT_COUNT(sizes); i++) {
        ckpt_put_request put_request = new_put_request(sizes[i]);
        put_request.body = (ckpt_source){.read = fail_to_read, .size = sizes[i]};
        EXPECT_FAILURE(put(&put_request), EIO, "could not be read");
        expect_absent(&put_request);
    }
    ckpt_put_request put_request = new_put_request(10001);
    put_request.part_size = 1;
    EXPECT_FAILURE(put(&put_request), EFBIG, "10,000 parts");
    put_request.key = "";
    EXPECT_FAILURE(put(&put_request), EINVAL, "needs a name");
}

static bool remove_object(const char *key, const char *version)
{
    return bucket.service->remove(bucket.service, test_arena(), key, version, &bucket.failure);
}

Test(s3_write, only_the_version_seen_is_removed)
{
    static const char *const quirks[] = {"", "ignores_if_match", "no_conditional_delete"};
    bucket_start("");
    for (size_t i = 0; i < CKPT_COUNT(quirks); i++) {
        mock_ask(bucket.server, "set quirks '%s'", quirks[i]);
        write_text("bucket/a", "old");
        const char *old = stat_of("a").version;
        write_text("bucket/a", "new");
        EXPECT_FAILURE(remove_object("a", old), ESTALE, "");
        EXPECT_DONE(remove_object("a", stat_of("a").version));
        expect_absent(&(ckpt_put_request){"a"});
        EXPECT_DONE(remove_object("a", old));
    }
    EXPECT_DONE(remove_object("a", NULL));
    EXPECT_FAILURE(remove_object("", NULL), EINVAL, "needs a name");
}

static bool copy_object(const char *from, ckpt_object object, const char *to)
{
    ckpt_copy_request request = {from, to, object, in_turn};
    return bucket.service->copy(bucket.service, test_arena(), &request, &bucket.failure);
}

Test(s3_write, a_large_object_is_copied_in_parts_or_not_at_all)
{
    bucket_start("checksum=none");
    write_text("bucket/a b", "start");
    cr_assert_eq(truncate("bucket/a b", 64 * CKPT_MIB + 2), 0);
    overwrite("bucket/a b", 64 * CKPT_MIB - 2, CKPT_LITERAL("seam"));
    ckpt_object object = stat_of("a b");
    EXPECT_DONE(copy_object("a b", object, "copy"));
    cr_assert_eq(run_shell("cmp 'bucket/a b' bucket/copy", NULL, NULL), 0);
    EXPECT_REQUESTS("partNumber", 2);

    write_text("newer", "newer");
    mock_fault(bucket.server, "match=partNumber=1 first='move newer \"bucket/a b\"'");
    EXPECT_FAILURE(copy_object("a b", object, "mixed"), ESTALE, "412");
    expect_absent(&(ckpt_put_request){"mixed"});
    expect_nothing_unfinished();
}

static bool refuses_nth(void *context)
{
    return (*(int *)context)-- == 0;
}

Test(s3_write, a_failed_allocation_is_reported_as_that)
{
    bucket_start("min_part=1000");
    int countdown = -1;
    ckpt_heap heap = {refuses_nth, &countdown};
    bucket.settings.heap = &heap;
    for (int nth = 0; countdown < 0; nth++) {
        bucket_reopen();
        ckpt_put_request put_request = new_put_request(PART + 1);
        ckpt_arena arena;
        ckpt_arena_init(&arena, &heap, CKPT_GIB);
        countdown = nth;
        bool is_done = bucket.service->put(bucket.service, &arena, &put_request, &bucket.failure);
        ckpt_arena_release(&arena);
        if (is_done)
            cr_assert_eq(file_size(text_of("bucket/%s", put_request.key)), PART + 1);
        else
            EXPECT_FAILURE(false, ENOMEM, "");
    }
}
