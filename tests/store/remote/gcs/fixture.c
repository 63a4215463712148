#include "store/remote/gcs/fixture.h"

static ckpt_service *opened;

static void close_opened(void)
{
    ckpt_service_free(opened);
    opened = NULL;
}

void gcs_leave(void)
{
    close_opened();
    sandbox_leave();
}

mock *gcs_start(const char *settings)
{
    mock *server = mock_start("gcs", settings);
    setenv("CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE", text_of("%s/storage/v1/", server->url), true);
    unsetenv("STORAGE_EMULATOR_HOST");
    return server;
}

ckpt_service *gcs_try_open(ckpt_service_settings settings, ckpt_failure *failure)
{
    const char *key;
    close_opened();
    return opened = ckpt_service_open("gs://bucket", &settings, &key, failure);
}

ckpt_service *gcs_open(void)
{
    ckpt_failure failure = {0};
    ckpt_service *service = gcs_try_open((ckpt_service_settings){.writes = true}, &failure);
    REQUIRE(service, "%s", failure.text);
    return service;
}

ckpt_object gcs_stat(ckpt_service *service, const char *key)
{
    ckpt_object object;
    ckpt_failure failure = {0};
    REQUIRE(service->stat(service, test_arena(), key, &object, &failure), "%s", failure.text);
    return object;
}

ckpt_failure gcs_stat_failure(ckpt_service *service, const char *key)
{
    ckpt_failure failure = {0};
    REQUIRE(!service->stat(service, test_arena(), key, &(ckpt_object){0}, &failure), "it is there");
    return failure;
}

void gcs_expect_failure(ckpt_failure failure, int error, const char *says)
{
    REQUIRE(failure.error == error && strstr(failure.text, says) && !strstr(failure.text, "hush"),
            "wanted %d with '%s', got %d: %s", error, says, failure.error, failure.text);
}
