#include "net/encoding.h"

#include <curl/curl.h>
#include <limits.h>
#include <openssl/evp.h>

#include "base/system.h"
#include "base/text.h"

enum { LONGEST_WORD = 16 * 1024 };

static char *encode(ckpt_arena *arena, ckpt_bytes bytes)
{
    uint8_t *text =
        bytes.size < INT_MAX / 2 ? ckpt_arena_array(arena, bytes.size / 3 + 2, 4) : NULL;
    if (text)
        EVP_EncodeBlock(text, bytes.data, (int)bytes.size);
    return (char *)text;
}

const char *ckpt_base64_encode(ckpt_arena *arena, ckpt_bytes bytes)
{
    const char *text = encode(arena, bytes);
    return text ? text : "";
}

const char *ckpt_base64_encode_url(ckpt_arena *arena, ckpt_bytes bytes)
{
    char *text = encode(arena, bytes);
    if (!text)
        return "";
    text[strcspn(text, "=")] = '\0';
    for (char *sign = text; (sign = strpbrk(sign, "+/"));)
        *sign = *sign == '+' ? '-' : '_';
    return text;
}

const char *ckpt_crc_to_base64(ckpt_arena *arena, uint64_t crc, size_t width)
{
    uint8_t bytes[sizeof crc];
    ckpt_store_le(bytes, __builtin_bswap64(crc), sizeof bytes);
    return ckpt_base64_encode(arena, (ckpt_bytes){bytes + sizeof bytes - width, width});
}

bool ckpt_crc_from_base64(const char *text, size_t width, uint64_t *crc)
{
    uint8_t bytes[sizeof *crc] = {0};
    size_t size = 0;
    if (!text ||
        !ckpt_base64_decode(ckpt_bytes_of(text), bytes + sizeof bytes - width, width, &size) ||
        size != width)
        return false;
    *crc = ckpt_load_u64be(bytes);
    return true;
}

const ckpt_json *ckpt_json_from_bytes(ckpt_arena *arena, ckpt_bytes bytes)
{
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_cursor_over(bytes, 0, &fault);
    return ckpt_json_parse(&cursor, arena, CKPT_JSON_PYTHON);
}

const char *ckpt_json_text(const ckpt_json *object, const char *key)
{
    const ckpt_json *member = ckpt_json_member(object, key);
    const char *text = ckpt_json_string(member);
    return text && strlen(text) == member->text.size ? text : NULL;
}

bool ckpt_json_count(const ckpt_json *object, const char *key, uint64_t *count)
{
    const ckpt_json *member = ckpt_json_member(object, key);
    return ckpt_json_is(member, CKPT_JSON_STRING) ? ckpt_bytes_decimal(member->text, count)
                                                  : ckpt_json_u64(member, count);
}

static int64_t in_nanoseconds(int64_t seconds)
{
    return seconds > 0 && seconds < INT64_MAX / CKPT_SECOND ? seconds * CKPT_SECOND : 0;
}

int64_t ckpt_time_from_iso(const char *text)
{
    struct tm date = {0};
    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &date) : NULL;
    if (!rest)
        return 0;
    int64_t fraction = 0;
    if (*rest == '.')
        for (int64_t unit = CKPT_SECOND / 10; *++rest >= '0' && *rest <= '9'; unit /= 10)
            fraction += (*rest - '0') * unit;
    struct tm zone = {0};
    rest = *rest ? strptime(rest, "%z", &zone) : rest;
    int64_t whole = rest && !*rest ? in_nanoseconds(timegm(&date) - zone.tm_gmtoff) : 0;
    return whole ? whole + fraction : 0;
}

int64_t ckpt_time_from_http(const char *text)
{
    return text ? in_nanoseconds(curl_getdate(text, NULL)) : 0;
}

bool ckpt_is_packed_for_transport(const char *encoding, const char *name)
{
    /* People also put the likes of "UTF-8" there, and S3 leaves "aws-chunked". */
    static const char *const packings[] = {"gzip", "deflate", "br", "zstd", "compress"};
    static const char *const packed_names[] = {"*gz", "*.zst", "*.br", NULL};
    for (size_t i = 0; encoding && i < CKPT_COUNT(packings); i++)
        if (strcasestr(encoding, packings[i]))
            return !ckpt_text_matches_any(name, packed_names);
    return false;
}

bool ckpt_is_word(const char *text)
{
    size_t size = 0;
    while (text && text[size] > ' ' && text[size] <= '~')
        size++;
    return size && size <= LONGEST_WORD && !text[size];
}

const char *ckpt_unless_secret(const char *words, const char *const *secrets, size_t count)
{
    for (size_t i = 0; words && i < count; i++)
        if (secrets[i] && strstr(words, secrets[i]))
            return NULL;
    return words;
}
