#include "store/remote/s3/address.h"

#include <errno.h>

#include "base/text.h"
#include "net/url.h"

#define LABEL "abcdefghijklmnopqrstuvwxyz0123456789-"
#define NAME LABEL "ABCDEFGHIJKLMNOPQRSTUVWXYZ._"

enum { MAX_LABEL = 63, MAX_BUCKET = 255 };

static bool consists_of(const char *text, const char *allowed)
{
    return text[0] && !text[strspn(text, allowed)];
}

/* A dot would take the name beyond what a wildcard certificate covers. */
static bool fits_in_host(const char *bucket)
{
    return consists_of(bucket, LABEL) && strlen(bucket) <= MAX_LABEL && bucket[0] != '-' &&
           !ckpt_text_ends(bucket, "-");
}

/* A directory bucket is named BASE--ZONE--x-s3, and an access point to one NAME--ZONE--xa-s3. */
static const char *zone_of(ckpt_arena *arena, const char *bucket)
{
    if (!fits_in_host(bucket) ||
        (!ckpt_text_ends(bucket, "--x-s3") && !ckpt_text_ends(bucket, "--xa-s3")))
        return NULL;
    const char *end = strrchr(bucket, 'x') - strlen("--"), *zone = NULL;
    for (const char *dashes = bucket; (dashes = strstr(dashes, "--")) < end; dashes++)
        zone = dashes + strlen("--");
    return zone && zone < end ? ckpt_arena_printf(arena, "%.*s", (int)(end - zone), zone) : NULL;
}

/* The message leaves out the URL, which may hold a password. */
static bool read_endpoint(ckpt_arena *arena, const char *url, ckpt_s3_address *address,
                          ckpt_failure *failure)
{
    address->scheme = ckpt_text_starts(url, "http://") ? "http" : "https";
    if (ckpt_text_starts(url, "http://") || ckpt_text_starts(url, "https://")) {
        const char *host = url + strlen(address->scheme) + strlen("://");
        const char *path = host + strcspn(host, "/");
        /* Proxies drop the usual port from Host, which would break the signature. */
        ckpt_bytes name = {(const uint8_t *)host, (size_t)(path - host)};
        ckpt_bytes port = ckpt_bytes_of(ckpt_text_is(address->scheme, "http") ? ":80" : ":443");
        name.size -= ckpt_bytes_ends(name, port) ? port.size : 0;
        address->host = ckpt_arena_text(arena, name);
        address->base = path[strspn(path, "/")] ? ckpt_path_trim(arena, path) : "";
        if (consists_of(address->host, NAME ":[]") && (!path[0] || consists_of(path, NAME "/~%")))
            return true;
    }
    return ckpt_failure_set(failure, EINVAL,
                            "the S3 endpoint must have the form http[s]://HOST[:PORT][/PATH]");
}

bool ckpt_s3_address_find(ckpt_arena *arena, const ckpt_aws_profile *profile, const char *bucket,
                          ckpt_s3_address *address, ckpt_failure *failure)
{
    if (!consists_of(bucket, NAME) || bucket[0] == '.' || strlen(bucket) > MAX_BUCKET)
        return ckpt_failure_set(failure, EINVAL,
                                "the URL does not begin with the name of a bucket");
    const char *url = ckpt_aws_endpoint(profile, "AWS_ENDPOINT_URL_S3", "s3.endpoint_url");
    const char *style = ckpt_aws_setting(profile, NULL, "s3.addressing_style");
    const char *zone = zone_of(arena, bucket);
    bool prefers_host = url ? ckpt_text_is(style, "virtual") : zone || !ckpt_text_is(style, "path");
    *address =
        (ckpt_s3_address){bucket, "https", NULL, "", prefers_host && fits_in_host(bucket), zone};
    return !url || read_endpoint(arena, url, address, failure);
}

const char *ckpt_s3_host(ckpt_arena *arena, const ckpt_s3_address *address, const char *region)
{
    const char *host = address->host;
    if (!host)
        host =
            ckpt_arena_printf(arena, "s3%s%s.%s.%s", address->zone ? "express-" : "",
                              address->zone ? address->zone : "", region, ckpt_aws_domain(region));
    return address->has_bucket_in_host ? ckpt_arena_printf(arena, "%s.%s", address->bucket, host)
                                       : host;
}

const char *ckpt_s3_path(ckpt_arena *arena, const ckpt_s3_address *address, const char *key)
{
    const char *path = key ? ckpt_url_escape_path(arena, key) : "";
    if (address->has_bucket_in_host)
        return ckpt_arena_printf(arena, "%s/%s", address->base, path);
    return ckpt_arena_printf(arena, "%s/%s%s%s", address->base, address->bucket, key ? "/" : "",
                             path);
}
