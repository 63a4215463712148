#include "net/url.h"

#include <curl/curl.h>

#include "base/text.h"
#include "ckptcheck.h"

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

static ckpt_bytes take(const char **text, size_t size)
{
    ckpt_bytes taken = {(const uint8_t *)*text, size};
    *text += size;
    return taken;
}

/*
 * The '@' that ends a user and password, or NULL. A password with an unescaped '/', '?' or '#'
 * would pass for a port and be shown, so a port that is no number counts as part of a password.
 */
static const char *end_of_userinfo(const char *authority)
{
    size_t size = strcspn(authority, "/?#");
    const char *at = memrchr(authority, '@', size);
    const char *host = at ? at + 1 : authority;
    const char *colon = host[0] == '[' ? NULL : memchr(host, ':', size - (host - authority));
    bool has_bad_port = colon && colon + 1 + strspn(colon + 1, "0123456789") < authority + size;
    return has_bad_port ? strrchr(authority, '@') : at;
}

bool ckpt_url_split(const char *url, ckpt_url *parts)
{
    *parts = (ckpt_url){take(&url, strspn(url, ALPHANUMERIC "+-."))};
    if (parts->scheme.size == 0 || !ckpt_text_starts(url, "://"))
        return false;
    url += strlen("://");
    const char *at = end_of_userinfo(url);
    parts->userinfo = take(&url, at ? (size_t)(at - url) : 0);
    url += at != NULL;
    parts->host = take(&url, strcspn(url, "/?#"));
    parts->path = take(&url, strcspn(url, "?#"));
    url += *url == '?';
    parts->query = take(&url, strcspn(url, "#"));
    return true;
}

bool ckpt_is_url(const char *target)
{
    return ckpt_text_starts(target, CKPT_RCLONE_START) || ckpt_url_split(target, &(ckpt_url){0});
}

/* NULL unless it is a URL of HTTP. */
static CURLU *parse(const char *url)
{
    bool is_http = strncasecmp(url, "http://", 7) == 0 || strncasecmp(url, "https://", 8) == 0;
    CURLU *parsed = is_http ? curl_url() : NULL;
    if (parsed && curl_url_set(parsed, CURLUPART_URL, url, CURLU_PATH_AS_IS) == CURLUE_OK)
        return parsed;
    curl_url_cleanup(parsed);
    return NULL;
}

bool ckpt_url_is_http(const char *url)
{
    CURLU *parsed = parse(url);
    bool is_http = parsed != NULL;
    curl_url_cleanup(parsed);
    return is_http;
}

static bool agree_in(CURLU *first, CURLU *second, CURLUPart part)
{
    char *one = NULL;
    char *other = NULL;
    bool agree = curl_url_get(first, part, &one, CURLU_DEFAULT_PORT) == CURLUE_OK &&
                 curl_url_get(second, part, &other, CURLU_DEFAULT_PORT) == CURLUE_OK &&
                 strcasecmp(one, other) == 0;
    curl_free(one);
    curl_free(other);
    return agree;
}

bool ckpt_url_same_origin(const char *url, const char *other)
{
    CURLU *first = parse(url);
    CURLU *second = parse(other);
    bool same = first && second && agree_in(first, second, CURLUPART_SCHEME) &&
                agree_in(first, second, CURLUPART_HOST) && agree_in(first, second, CURLUPART_PORT);
    curl_url_cleanup(first);
    curl_url_cleanup(second);
    return same;
}

static const char *escape(ckpt_arena *arena, const char *text, const char *kept)
{
    char *escaped = ckpt_arena_array(arena, strlen(text) + 1, 3);
    if (!escaped)
        return "";
    for (char *end = escaped; *text; text++)
        end += snprintf(end, 4, strchr(kept, *text) ? "%c" : "%%%02X", (uint8_t)*text);
    return escaped;
}

const char *ckpt_url_escape(ckpt_arena *arena, const char *text)
{
    return escape(arena, text, ALPHANUMERIC "-._~");
}

const char *ckpt_url_escape_path(ckpt_arena *arena, const char *path)
{
    return escape(arena, path, ALPHANUMERIC "-._~/");
}

const char *ckpt_url_unescape(ckpt_arena *arena, ckpt_bytes text)
{
    char *plain = ckpt_arena_array(arena, text.size + 1, 1);
    if (!plain)
        return "";
    for (char *end = plain; text.size; end++) {
        uint8_t byte = 0;
        bool is_escape =
            text.data[0] == '%' &&
            ckpt_hex_decode(ckpt_bytes_first(ckpt_bytes_after(text, 1), 2), &byte, 1) && byte != 0;
        *end = (char)(is_escape ? byte : text.data[0]);
        text = ckpt_bytes_after(text, is_escape ? 3 : 1);
    }
    return plain;
}

const char *ckpt_url_resolve(ckpt_arena *arena, const char *base, const char *reference)
{
    CURLU *parsed = parse(base);
    char *joined = NULL;
    if (parsed && curl_url_set(parsed, CURLUPART_URL, reference,
                               CURLU_PATH_AS_IS | CURLU_ALLOW_SPACE) == CURLUE_OK)
        (void)curl_url_get(parsed, CURLUPART_URL, &joined, 0);
    const char *resolved = ckpt_arena_string(arena, joined ? joined : "");
    curl_free(joined);
    curl_url_cleanup(parsed);
    return resolved;
}

const char *ckpt_url_shown(ckpt_arena *arena, const char *url)
{
    ckpt_url parts;
    if (!ckpt_url_split(url, &parts))
        return "";
    return ckpt_arena_printf(arena, "%s://%s%s", ckpt_arena_text(arena, parts.scheme),
                             ckpt_arena_text(arena, parts.host),
                             ckpt_arena_text(arena, parts.path));
}
