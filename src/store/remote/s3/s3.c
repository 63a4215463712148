#include "store/remote/s3/s3.h"

#include <errno.h>

#include "base/text.h"
#include "store/remote/s3/operations.h"

#define BUDGET (64 * CKPT_MIB)

static void free_s3(ckpt_service *service)
{
    ckpt_s3 *s3 = (ckpt_s3 *)service;
    if (service->http)
        ckpt_s3_keyring_release(&s3->keyring);
    ckpt_http_free(service->http);
    pthread_mutex_destroy(&s3->lock);
    ckpt_arena arena = s3->arena; /* which `s3` lies in */
    ckpt_arena_release(&arena);
}

static const ckpt_service operations = {
    .list = ckpt_s3_list,
    .stat = ckpt_s3_stat,
    .read = ckpt_s3_read,
    .free = free_s3,
    .put = ckpt_s3_put,
    .abort = ckpt_s3_abort,
    .remove = ckpt_s3_remove,
};

static bool configure(ckpt_s3 *s3, ckpt_bytes bucket, const ckpt_service_settings *settings,
                      ckpt_mishap *mishap)
{
    ckpt_arena *arena = &s3->arena;
    ckpt_aws_profile profile;
    if (!ckpt_aws_profile_load(arena, &profile, mishap) ||
        !ckpt_s3_address_find(arena, &profile, ckpt_arena_text(arena, bucket), &s3->address,
                              mishap))
        return false;
    const char *region = ckpt_aws_region(&profile);
    if (!ckpt_aws_is_region(region))
        return ckpt_mishap_set(mishap, EINVAL, "'%s' is not the name of a region", region);
    (void)snprintf(s3->region, sizeof s3->region, "%s", region);

    ckpt_http_settings http = settings->http;
    const char *bundle = ckpt_aws_setting(&profile, "AWS_CA_BUNDLE", "ca_bundle");
    if (bundle)
        http.ca_bundle = ckpt_arena_string(arena, bundle);
    s3->service.http = ckpt_http_new(&http);
    if (s3->service.http)
        ckpt_s3_keyring_init(&s3->keyring, s3->service.http, settings);
    return s3->service.http;
}

ckpt_service *ckpt_s3_open(const char *url, const ckpt_service_settings *settings, const char **key,
                           ckpt_mishap *mishap)
{
    const char *separator = strstr(url, "://"), *bucket = separator ? separator + 3 : "";
    size_t size = strcspn(bucket, "/");
    *key = bucket + size + (bucket[size] == '/');

    ckpt_arena arena;
    ckpt_arena_init(&arena, settings->heap, BUDGET);
    ckpt_s3 *s3 = CKPT_NEW(&arena, ckpt_s3);
    if (s3) {
        *s3 = (ckpt_s3){operations, arena, .lock = PTHREAD_MUTEX_INITIALIZER};
        ckpt_mishap failure = {0};
        ckpt_bytes name = ckpt_bytes_first(ckpt_bytes_of(bucket), size);
        bool is_configured = configure(s3, name, settings, &failure), has_memory = !s3->arena.state;
        if (is_configured && has_memory)
            return &s3->service;
        free_s3(&s3->service);
        if (failure.error && has_memory) {
            *mishap = failure;
            return NULL;
        }
    }
    ckpt_mishap_no_memory(mishap);
    return NULL;
}
