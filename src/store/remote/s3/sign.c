#include "store/remote/s3/sign.h"

#include <openssl/hmac.h>

#include "base/system.h"
#include "base/text.h"
#include "digest/hash.h"

#define ALGORITHM "AWS4-HMAC-SHA256"

static const char *sha256_text(ckpt_arena *arena, ckpt_bytes bytes)
{
    uint8_t digest[CKPT_HASH_MAX_SIZE];
    if (!ckpt_hash(CKPT_SHA256, bytes, digest))
        return NULL;
    return ckpt_hex_encode(arena, (ckpt_bytes){digest, CKPT_SHA256_SIZE});
}

/* Each link's HMAC is the key for the next. */
static const char *hmac_chain(ckpt_arena *arena, ckpt_bytes key, const char *const *links)
{
    uint8_t digests[2][CKPT_SHA256_SIZE];
    for (size_t i = 0; links[i]; i++) {
        ckpt_bytes link = ckpt_bytes_of(links[i]);
        if (!HMAC(EVP_sha256(), key.data, (int)key.size, link.data, link.size, digests[i % 2],
                  NULL))
            return NULL;
        key = (ckpt_bytes){digests[i % 2], CKPT_SHA256_SIZE};
    }
    return ckpt_hex_encode(arena, key);
}

static bool add(ckpt_attempt *attempt, const char *name, const char *value)
{
    return CKPT_PUSH(attempt->arena, &attempt->headers, (ckpt_header){name, value});
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const ckpt_header *)a)->name, ((const ckpt_header *)b)->name);
}

/* The hash of the canonical request, and the names of the headers in it. */
static const char *summarise(ckpt_attempt *attempt, const ckpt_s3_signing *signing,
                             const char *payload, const char **names)
{
    ckpt_arena *arena = attempt->arena;
    const char *lines = "";
    *names = "";
    CKPT_SORT(&attempt->headers, by_name);
    CKPT_EACH (header, &attempt->headers) {
        lines = ckpt_arena_printf(arena, "%s%s:%s\n", lines, header->name, header->value);
        *names = ckpt_arena_printf(arena, "%s%s%s", *names, **names ? ";" : "", header->name);
    }
    const char *request = ckpt_arena_printf(arena, "%s\n%s\n%s\n%s\n%s\n%s", attempt->method,
                                            signing->path, signing->query, lines, *names, payload);
    return sha256_text(arena, ckpt_bytes_of(request));
}

bool ckpt_s3_sign(ckpt_attempt *attempt, const ckpt_s3_keys *keys, const ckpt_s3_signing *signing)
{
    ckpt_arena *arena = attempt->arena;
    time_t seconds = signing->time / CKPT_SECOND;
    struct tm time;
    char stamp[32];
    if (!gmtime_r(&seconds, &time) || !strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", &time))
        return false;
    const char *payload =
        signing->payload ? sha256_text(arena, *signing->payload) : "UNSIGNED-PAYLOAD";
    if (!payload || !add(attempt, "host", signing->host) ||
        !add(attempt, "x-amz-content-sha256", payload) ||
        !add(attempt, "x-amz-date", ckpt_arena_string(arena, stamp)) ||
        (keys->token && !add(attempt, "x-amz-security-token", keys->token)))
        return false;
    const char *names, *summary = summarise(attempt, signing, payload, &names);
    if (!summary)
        return false;

    const char *day = ckpt_arena_printf(arena, "%.8s", stamp);
    const char *name = signing->is_express ? "s3express" : "s3";
    const char *scope =
        ckpt_arena_printf(arena, "%s/%s/%s/aws4_request", day, signing->region, name);
    const char *claim = ckpt_arena_printf(arena, ALGORITHM "\n%s\n%s\n%s", stamp, scope, summary);
    const char *links[] = {day, signing->region, name, "aws4_request", claim, NULL};
    const char *seed = ckpt_arena_printf(arena, "AWS4%s", keys->secret);
    const char *signature = hmac_chain(arena, ckpt_bytes_of(seed), links);
    if (!signature)
        return false;
    const char *authorization =
        ckpt_arena_printf(arena, ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                          keys->id, scope, names, signature);
    return add(attempt, "authorization", authorization) && arena->state == CKPT_ARENA_OK;
}
