#include "fuzz/script.h"

#include <errno.h>

#include "base/text.h"
#include "net/exchange.h"
#include "net/reply.h"

/* A server can keep a client busy for ever, and rightly so if it has that much to list. */
enum { MOST_REQUESTS = 80, MOST_REPLIES = 64 };

static const fuzz_case *script;
static _Atomic uint64_t used; /* a bit for each reply */
static _Atomic unsigned request_count;

void fuzz_script_start(const fuzz_case *input)
{
    script = input;
    used = 0;
    request_count = 0;
}

void fuzz_script_stop(void)
{
    script = NULL;
}

static ckpt_bytes choose_reply(ckpt_bytes request)
{
    size_t chosen = MOST_REPLIES;
    size_t longest = 0;
    for (size_t i = 0; i < ckpt_min(script->files.count, MOST_REPLIES); i++) {
        ckpt_bytes sought = ckpt_bytes_trim(ckpt_bytes_of(script->files.items[i].path));
        bool is_next = longest && sought.size == longest && used >> chosen & 1;
        if ((sought.size > longest || is_next) && ckpt_bytes_find(request, sought) < request.size) {
            chosen = i;
            longest = sought.size;
        }
    }
    if (!longest)
        return CKPT_LITERAL("404");
    used |= UINT64_C(1) << chosen;
    return script->files.items[chosen].content;
}

static void parse_reply(ckpt_arena *arena, ckpt_bytes text, ckpt_reply *reply)
{
    ckpt_buffer whole = {0};
    ckpt_buffer_append(arena, &whole, CKPT_LITERAL("HTTP/1.1 "));
    ckpt_buffer_append(arena, &whole, text);
    reply->body = ckpt_reply_parse_head(arena, ckpt_buffer_bytes(&whole), reply);
    reply->status = reply->status >= 200 ? reply->status : 200;
}

static void cut_to_range(ckpt_arena *arena, const char *range, ckpt_reply *reply)
{
    uint64_t first, last, total = reply->body.size;
    ckpt_bytes rest = ckpt_bytes_of(range);
    if (!ckpt_bytes_decimal(ckpt_bytes_split(&rest, '-'), &first) ||
        !ckpt_bytes_decimal(rest, &last) || first >= total)
        return;
    last = ckpt_min(last, total - 1);
    reply->status = 206;
    reply->body = (ckpt_bytes){reply->body.data + first, last + 1 - first};
    const char *value =
        ckpt_arena_printf(arena, "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64, first, last, total);
    (void)CKPT_PUSH(arena, &reply->headers, (ckpt_header){"content-range", value});
}

typedef ckpt_http_exchange_result transfer_function(ckpt_channel *channel,
                                                    const ckpt_http_exchange *transfer,
                                                    ckpt_reply *reply, ckpt_failure *failure);
transfer_function real_transfer __asm__("__real_ckpt_http_exchange_run");
transfer_function scripted_transfer __asm__("__wrap_ckpt_http_exchange_run");

ckpt_http_exchange_result scripted_transfer(ckpt_channel *channel,
                                            const ckpt_http_exchange *transfer, ckpt_reply *reply,
                                            ckpt_failure *failure)
{
    if (!script)
        return real_transfer(channel, transfer, reply, failure);
    const ckpt_attempt *attempt = &transfer->attempt;
    const ckpt_http_request *request = transfer->request;
    ckpt_arena *arena = attempt->arena;
    *reply = (ckpt_reply){.url = attempt->url};
    const char *line = ckpt_arena_printf(arena, "%s %s$", attempt->method, attempt->url);
    parse_reply(arena, choose_reply(ckpt_bytes_of(line)), reply);
    if (request->range && ckpt_reply_header(reply, "accept-ranges"))
        cut_to_range(arena, request->range, reply);
    if (request->buffer && reply->status / 100 == 2 && !arena->state) {
        reply->has_more = reply->body.size > request->buffer_size;
        size_t size = ckpt_min(reply->body.size, request->buffer_size);
        reply->body = (ckpt_bytes){memcpy(request->buffer, reply->body.data, size), size};
    } else {
        reply->body = ckpt_arena_copy(arena, reply->body);
    }
    if (arena->state)
        ckpt_failure_no_memory(failure);
    else if (++request_count > MOST_REQUESTS)
        ckpt_failure_set(failure, ECONNREFUSED, "the script has ended");
    else
        return CKPT_EXCHANGE_ANSWERED;
    return CKPT_EXCHANGE_FAILED;
}
