/* Which service a URL names, and opening it. */
#include <errno.h>

#include "base/text.h"
#include "net/url.h"
#include "store/remote/gcs/gcs.h"
#include "store/remote/hub/hub.h"
#include "store/remote/rclone/rclone.h"
#include "store/remote/remote.h"
#include "store/remote/s3/s3.h"
#include "store/remote/web/web.h"

static const struct scheme {
    const char *start;
    const ckpt_service_kind *kind;
    bool has_query; /* otherwise '?' and '#' are part of a key */
} schemes[] = {
    {"s3://", &ckpt_s3_kind},          {"s3a://", &ckpt_s3_kind},
    {"gs://", &ckpt_gcs_kind},         {"gcs://", &ckpt_gcs_kind},
    {"hf://", &ckpt_hub_kind},         {"https://", &ckpt_web_kind, true},
    {"http://", &ckpt_web_kind, true}, {CKPT_RCLONE_START, &ckpt_rclone_kind},
};

/* Schemes of other tools, and rclone's backend for each. */
static const char *const left_to_rclone[][2] = {
    {"az://", "azureblob"},    {"azure://", "azureblob"}, {"abfs://", "azureblob"},
    {"abfss://", "azureblob"}, {"wasb://", "azureblob"},  {"wasbs://", "azureblob"},
    {"sftp://", "sftp"},       {"ssh://", "sftp"},        {"hdfs://", "hdfs"},
    {"webdav://", "webdav"},   {"smb://", "smb"},
};

static const struct scheme *scheme_of(const char *url)
{
    for (size_t i = 0; i < CKPT_COUNT(schemes); i++)
        if (ckpt_text_starts(url, schemes[i].start))
            return &schemes[i];
    return NULL;
}

bool ckpt_url_is_gcs(const char *url)
{
    const struct scheme *scheme = scheme_of(url);
    return scheme && scheme->kind == &ckpt_gcs_kind;
}

const char *ckpt_target_shown(ckpt_arena *arena, const char *target)
{
    const struct scheme *scheme = scheme_of(target);
    if (!ckpt_is_url(target))
        return target;
    if (scheme && scheme->kind == &ckpt_rclone_kind)
        return ckpt_rclone_shown(arena, target);
    if (!scheme || scheme->has_query)
        return ckpt_url_shown(arena, target);
    /* No bucket's name has a ':', so this is KEY:SECRET@, in which the secret may hold a '/'. */
    const char *rest = target + strlen(scheme->start);
    const char *at = rest[strcspn(rest, ":/")] == ':' ? strchr(rest, '@') : NULL;
    return at ? ckpt_arena_printf(arena, "%s%s", scheme->start, at + 1) : target;
}

void ckpt_service_free(ckpt_service *service)
{
    if (!service)
        return;
    if (service->release)
        service->release(service);
    ckpt_http_free(service->http);
    ckpt_arena_release(&service->arena);
    pthread_mutex_destroy(&service->lock);
    free(service);
}

static ckpt_service *open_kind(const ckpt_service_kind *kind, const char *url,
                               ckpt_service_settings settings, const char **key,
                               ckpt_failure *failure)
{
    ckpt_service *service = calloc(1, kind->size);
    if (!service) {
        ckpt_failure_no_memory(failure);
        return NULL;
    }
    *service = kind->operations;
    ckpt_arena_init(&service->arena, settings.heap, CKPT_UNKNOWN);
    pthread_mutex_init(&service->lock, NULL);
    bool is_open = kind->configure(service, url, &settings, key, failure);
    service->http = is_open ? ckpt_http_new(&settings.http) : NULL;
    if (service->arena.state != CKPT_ARENA_OK || (is_open && !service->http))
        is_open = ckpt_failure_no_memory(failure);
    if (is_open)
        return service;
    ckpt_service_free(service);
    return NULL;
}

static void refuse_scheme(const char *url, ckpt_failure *failure)
{
    ckpt_failure_set(failure, EINVAL,
                     "not an s3://, gs://, hf:// or https:// URL; other stores are reached as "
                     "rclone:REMOTE:PATH");
    for (size_t i = 0; i < CKPT_COUNT(left_to_rclone); i++)
        if (ckpt_text_starts(url, left_to_rclone[i][0]))
            ckpt_failure_set(failure, EINVAL,
                             "%s is reached through rclone: make a remote of the type %s with "
                             "'rclone config', and write rclone:REMOTE:PATH",
                             left_to_rclone[i][0], left_to_rclone[i][1]);
}

ckpt_service *ckpt_service_open(const char *url, const ckpt_service_settings *settings,
                                const char **key, ckpt_failure *failure)
{
    const struct scheme *scheme = scheme_of(url);
    const char *rest = scheme ? url + strlen(scheme->start) : "";
    if (!scheme)
        refuse_scheme(url, failure);
    else if (!scheme->has_query && scheme->kind != &ckpt_rclone_kind &&
             rest[strcspn(rest, ":/")] == ':')
        ckpt_failure_set(failure, EINVAL, "credentials and ports do not go into such a URL");
    else
        return open_kind(scheme->kind, url, *settings, key, failure);
    return NULL;
}
