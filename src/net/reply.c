#include "net/reply.h"

#include <errno.h>

#include "base/system.h"
#include "base/text.h"
#include "net/encoding.h"
#include "net/url.h"

bool ckpt_failure_set(ckpt_failure *failure, int error, const char *format, ...)
{
    /* An argument may be the failure's own text. */
    ckpt_failure made = {error};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(made.text, sizeof made.text, format, arguments);
    va_end(arguments);
    *failure = made;
    return false;
}

bool ckpt_failure_no_memory(ckpt_failure *failure)
{
    return ckpt_failure_set(failure, ENOMEM, "out of memory");
}

/* A line that begins with a blank continues the one before (RFC 9112, section 5.2). */
static ckpt_bytes take_field(ckpt_bytes *rest)
{
    ckpt_bytes field = ckpt_bytes_split(rest, '\n');
    if (field.size == 0 || ckpt_bytes_is(field, "\r"))
        return (ckpt_bytes){0};
    while (rest->size && (rest->data[0] == ' ' || rest->data[0] == '\t'))
        field.size += 1 + ckpt_bytes_split(rest, '\n').size;
    return field;
}

static const char *on_one_line(ckpt_arena *arena, ckpt_bytes text)
{
    text = ckpt_bytes_trim(text);
    uint8_t *line = ckpt_arena_array(arena, text.size + 1, 1);
    for (size_t i = 0; line && i < text.size; i++)
        line[i] =
            !text.data[i] || text.data[i] == '\r' || text.data[i] == '\n' ? ' ' : text.data[i];
    return line ? (const char *)line : "";
}

ckpt_bytes ckpt_reply_parse_head(ckpt_arena *arena, ckpt_bytes text, ckpt_reply *reply)
{
    ckpt_bytes line = ckpt_bytes_split(&text, '\n');
    ckpt_bytes_split(&line, ' ');
    uint64_t status = 0;
    bool has_status = ckpt_bytes_decimal(ckpt_bytes_first(ckpt_bytes_trim(line), 3), &status);
    reply->status = has_status ? (int)status : 0;
    reply->headers = (ckpt_headers){0};
    for (ckpt_bytes field; (field = take_field(&text)).size;) {
        const char *name = on_one_line(arena, ckpt_bytes_split(&field, ':'));
        (void)CKPT_PUSH(arena, &reply->headers, (ckpt_header){name, on_one_line(arena, field)});
    }
    return text;
}

const char *ckpt_reply_header(const ckpt_reply *reply, const char *name)
{
    CKPT_EACH (header, &reply->headers)
        if (strcasecmp(header->name, name) == 0)
            return header->value;
    return NULL;
}

bool ckpt_reply_number(const ckpt_reply *reply, const char *name, uint64_t *number)
{
    const char *text = ckpt_reply_header(reply, name);
    return text && ckpt_bytes_decimal(ckpt_bytes_of(text), number);
}

bool ckpt_reply_fail(const ckpt_reply *reply, const char *detail, ckpt_failure *failure)
{
    static const struct meaning {
        int status, error;
        const char *text;
    } meanings[] = {
        {401, EACCES, " (not signed in)"},
        {403, EACCES, " (access denied)"},
        {404, ENOENT, " (not found)"},
        {410, ENOENT, " (gone)"},
        {412, ESTALE, " (the object has been replaced)"},
        {416, ESTALE, " (the object has shrunk)"},
        {429, EBUSY, " (too many requests)"},
        {503, EBUSY, " (unavailable)"},
        {0, EIO, ""},
    };
    const struct meaning *meaning = meanings;
    while (meaning->status && meaning->status != reply->status)
        meaning++;
    bool has_detail = detail && detail[0];
    return ckpt_failure_set(failure, meaning->error, "the server answered HTTP %d%s%s",
                            reply->status, has_detail ? ": " : meaning->text,
                            has_detail ? detail : "");
}

bool ckpt_reply_range(const ckpt_reply *reply, uint64_t *first, uint64_t *last, uint64_t *total)
{
    const char *text = ckpt_reply_header(reply, "content-range");
    ckpt_bytes rest = ckpt_bytes_of(text ? text : "");
    *total = CKPT_UNKNOWN;
    return ckpt_bytes_is(ckpt_bytes_split(&rest, ' '), "bytes") &&
           ckpt_bytes_decimal(ckpt_bytes_split(&rest, '-'), first) &&
           ckpt_bytes_decimal(ckpt_bytes_split(&rest, '/'), last) &&
           (ckpt_bytes_is(rest, "*") || ckpt_bytes_decimal(rest, total));
}

static bool is_start_of_whole(const ckpt_reply *reply, uint64_t offset, uint64_t size,
                              uint64_t total, ckpt_failure *failure)
{
    uint64_t length = reply->has_more ? CKPT_UNKNOWN : reply->body.size;
    bool is_announced = ckpt_reply_number(reply, "content-length", &length);
    if (length != total && (is_announced || !reply->has_more || size == total))
        return ckpt_failure_set(failure, EPROTO,
                                "the server sent something else than the %s asked for",
                                ckpt_count_text(size, "byte").text);
    return (offset == 0 && length == total) ||
           ckpt_failure_set(failure, ESPIPE, "the server ignores requests for a range of bytes");
}

bool ckpt_reply_is_range(const ckpt_reply *reply, uint64_t offset, uint64_t size, uint64_t total,
                         ckpt_failure *failure)
{
    if (reply->status == 200 && !ckpt_reply_header(reply, "content-range"))
        return is_start_of_whole(reply, offset, size, total, failure);
    uint64_t first = 0;
    uint64_t last = 0;
    uint64_t whole = 0;
    bool is_range = ckpt_reply_range(reply, &first, &last, &whole);
    if (is_range && whole != total && whole != CKPT_UNKNOWN)
        return ckpt_failure_set(failure, ESTALE, "the object's size has changed");
    if (!is_range || first != offset || last != offset + size - 1 || reply->body.size != size ||
        reply->has_more)
        return ckpt_failure_set(failure, EPROTO,
                                "the server sent other bytes than those asked for");
    return true;
}

/* The Hub's RateLimit reads "api";r=0;t=55. Other servers send limit=100, remaining=0 there. */
static bool seconds_to_reset(const ckpt_reply *reply, uint64_t *seconds)
{
    const char *limit = reply->status == 429 ? ckpt_reply_header(reply, "ratelimit") : NULL;
    for (ckpt_bytes rest = ckpt_bytes_of(limit ? limit : ""); rest.size;) {
        ckpt_bytes parameter = ckpt_bytes_trim(ckpt_bytes_split(&rest, ';'));
        if (ckpt_bytes_is(ckpt_bytes_split(&parameter, '='), "t"))
            return ckpt_bytes_decimal(ckpt_bytes_split(&parameter, ','), seconds);
    }
    return false;
}

int64_t ckpt_reply_wait(const ckpt_reply *reply)
{
    uint64_t seconds = 0;
    if (seconds_to_reset(reply, &seconds) || ckpt_reply_number(reply, "retry-after", &seconds))
        return (int64_t)ckpt_min(seconds, INT32_MAX) * CKPT_SECOND;
    int64_t wait = ckpt_time_from_http(ckpt_reply_header(reply, "retry-after")) - ckpt_wall_clock();
    return wait > 0 ? wait : 0;
}

bool ckpt_reply_is_redirect(const ckpt_reply *reply)
{
    int status = reply->status;
    return ((status >= 301 && status <= 303) || status == 307 || status == 308) &&
           ckpt_reply_header(reply, "location");
}

const char *ckpt_reply_location(ckpt_arena *arena, const ckpt_reply *reply, ckpt_failure *failure)
{
    const char *location = ckpt_reply_header(reply, "location");
    const char *next = ckpt_url_resolve(arena, reply->url, location ? location : "");
    if (arena->state != CKPT_ARENA_OK)
        ckpt_failure_no_memory(failure);
    else if (!ckpt_url_is_http(next))
        ckpt_failure_set(failure, EPROTO, "the server redirects to something other than HTTP");
    else if (strncasecmp(reply->url, "https:", 6) == 0 && !ckpt_text_starts(next, "https:"))
        ckpt_failure_set(failure, EPROTO, "the server redirects from https:// to http://");
    else
        return next;
    return NULL;
}
