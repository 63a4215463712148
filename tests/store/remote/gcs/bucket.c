#include "store/remote/gcs/bucket.h"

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

ckpt_service *gcs_try_open(ckpt_service_settings settings, ckpt_mishap *mishap)
{
    const char *key;
    close_opened();
    return opened = ckpt_service_open("gs://bucket", &settings, &key, mishap);
}

ckpt_service *gcs_open(void)
{
    ckpt_mishap mishap = {0};
    ckpt_service *service = gcs_try_open((ckpt_service_settings){.writes = true}, &mishap);
    REQUIRE(service, "%s", mishap.text);
    return service;
}

ckpt_object gcs_stat(ckpt_service *service, const char *key)
{
    ckpt_object object;
    ckpt_mishap mishap = {0};
    REQUIRE(service->stat(service, test_arena(), key, &object, &mishap), "%s", mishap.text);
    return object;
}

ckpt_mishap gcs_stat_failure(ckpt_service *service, const char *key)
{
    ckpt_mishap mishap = {0};
    REQUIRE(!service->stat(service, test_arena(), key, &(ckpt_object){0}, &mishap), "it is there");
    return mishap;
}

void gcs_expect_mishap(ckpt_mishap mishap, int error, const char *says)
{
    REQUIRE(mishap.error == error && strstr(mishap.text, says) && !strstr(mishap.text, "hush"),
            "wanted %d with '%s', got %d: %s", error, says, mishap.error, mishap.text);
}
