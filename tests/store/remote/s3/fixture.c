#include "store/remote/s3/fixture.h"

test_bucket bucket;

static void close_service(void)
{
    ckpt_service_free(bucket.service);
    bucket.service = NULL;
}

void bucket_leave(void)
{
    close_service();
    sandbox_leave();
}

void bucket_start(const char *settings)
{
    bucket.server = mock_start("s3", settings);
    setenv("AWS_ENDPOINT_URL", bucket.server->url, 1);
    setenv("AWS_ACCESS_KEY_ID", "testkey", 1);
    setenv("AWS_SECRET_ACCESS_KEY", "testsecret123", 1);
    bucket_reopen();
}

void bucket_reopen(void)
{
    const char *key;
    close_service();
    mock_reset(bucket.server);
    bucket.service = ckpt_service_open("s3://bucket", &bucket.settings, &key, &bucket.failure);
    REQUIRE(bucket.service, "%s", bucket.failure.text);
}

ckpt_bytes random_content(size_t size)
{
    uint8_t *data = ckpt_arena_alloc(test_arena(), size + 1);
    REQUIRE(data, "no memory for the content");
    for (size_t i = 0; i < size; i++)
        data[i] = (uint8_t)random_below(256);
    return (ckpt_bytes){data, size};
}

ckpt_sums crcs_of(ckpt_bytes content)
{
    return (ckpt_sums){true,
                       true,
                       true,
                       ckpt_crc_update(CKPT_CRC32, 0, content),
                       ckpt_crc32c(0, content),
                       ckpt_crc64_update(0, content)};
}

bool bucket_stat(const char *key, ckpt_object *object)
{
    return bucket.service->stat(bucket.service, test_arena(), key, object, &bucket.failure);
}

ckpt_object stat_of(const char *key)
{
    ckpt_object object;
    REQUIRE(bucket_stat(key, &object), "%s\n%s", bucket.failure.text, mock_log(bucket.server));
    return object;
}

void expect_outcome(bool is_done, int error, const char *says, int line)
{
    ckpt_failure failure = bucket.failure;
    bucket.failure = (ckpt_failure){0};
    REQUIRE(is_done == !error && failure.error == error && strstr(failure.text, says),
            "line %d: error %d, \"%s\"\n%s", line, failure.error, failure.text,
            bucket.server ? mock_log(bucket.server) : "");
}
