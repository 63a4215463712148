#include "net/http.h"

#include <curl/curl.h>
#include <errno.h>
#include <pthread.h>

#include "base/system.h"
#include "base/text.h"
#include "net/exchange.h"
#include "net/reply.h"
#include "net/retry.h"
#include "net/settings.h"
#include "net/url.h"

#define LINK_LOCAL_STALL (2 * CKPT_SECOND)
#define SLOW_FACTOR 180

enum { MOST_REDIRECTS = 10, MOST_CORRECTIONS = 3 };

struct ckpt_http {
    ckpt_http_settings settings;
    ckpt_retry_policy policy;
    int64_t stall_time;
    _Atomic uint64_t received;
    pthread_mutex_t lock;
    ckpt_channel *idle;
};

ckpt_http *ckpt_http_new(const ckpt_http_settings *settings)
{
    ckpt_http *http = calloc(1, sizeof *http);
    if (!http || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        free(http);
        return NULL;
    }
    http->settings = *settings;
    ckpt_retry_policy_init(&http->policy, &http->settings);
    http->stall_time = ckpt_variable_number("CKPTCHECK_HTTP_STALL_MS", 1, 20000) * CKPT_MILLISECOND;
    pthread_mutex_init(&http->lock, NULL);
    return http;
}

void ckpt_http_free(ckpt_http *http)
{
    if (!http)
        return;
    while (http->idle) {
        ckpt_channel *channel = http->idle;
        http->idle = channel->next;
        ckpt_channel_free(channel);
    }
    pthread_mutex_destroy(&http->lock);
    ckpt_retry_policy_release(&http->policy);
    free(http);
    curl_global_cleanup();
}

uint64_t ckpt_http_received(const ckpt_http *http)
{
    return http->received;
}

void ckpt_http_be_brief(ckpt_http *http)
{
    ckpt_retry_policy_shorten(&http->policy);
}

bool ckpt_http_back_off(ckpt_http *http, const char *url, ckpt_retries *retries)
{
    return ckpt_retry_pause(&http->policy, url, retries, (ckpt_setback){0});
}

static ckpt_http_exchange_result run_on_a_channel(ckpt_http *http,
                                                  const ckpt_http_exchange *transfer,
                                                  ckpt_reply *reply, ckpt_failure *failure)
{
    pthread_mutex_lock(&http->lock);
    ckpt_channel *channel = http->idle;
    http->idle = channel ? channel->next : NULL;
    pthread_mutex_unlock(&http->lock);
    channel = channel ? channel : ckpt_channel_new();
    if (!channel) {
        ckpt_failure_no_memory(failure);
        return CKPT_EXCHANGE_FAILED;
    }
    ckpt_http_exchange_result result = ckpt_http_exchange_run(channel, transfer, reply, failure);
    pthread_mutex_lock(&http->lock);
    channel->next = http->idle;
    http->idle = channel;
    pthread_mutex_unlock(&http->lock);
    return result;
}

static ckpt_http_exchange_result follow(ckpt_http *http, ckpt_http_exchange *transfer,
                                        ckpt_reply *reply, ckpt_failure *failure)
{
    ckpt_attempt *attempt = &transfer->attempt;
    bool follows = transfer->request->follows_redirects &&
                   (ckpt_text_is(attempt->method, "GET") || ckpt_text_is(attempt->method, "HEAD"));
    for (unsigned hops = 0; hops <= MOST_REDIRECTS; hops++) {
        ckpt_http_exchange_result result = run_on_a_channel(http, transfer, reply, failure);
        if (result != CKPT_EXCHANGE_ANSWERED || !follows || !ckpt_reply_is_redirect(reply))
            return result;
        const char *next = ckpt_reply_location(attempt->arena, reply, failure);
        if (!next)
            return CKPT_EXCHANGE_FAILED;
        if (!ckpt_url_same_origin(attempt->url, next))
            attempt->headers.count = 0;
        attempt->url = next;
    }
    ckpt_failure_set(failure, EPROTO, "the server redirects more than %d times", MOST_REDIRECTS);
    return CKPT_EXCHANGE_FAILED;
}

static int64_t stall_time_of(const ckpt_http *http, const ckpt_http_request *request)
{
    if (request->is_link_local && http->stall_time > LINK_LOCAL_STALL)
        return LINK_LOCAL_STALL;
    return request->is_slow && http->stall_time < INT64_MAX / SLOW_FACTOR
               ? http->stall_time * SLOW_FACTOR
               : http->stall_time;
}

static ckpt_http_exchange_result try_once(ckpt_http *http, ckpt_arena *arena,
                                          const ckpt_http_request *request, ckpt_reply *reply,
                                          ckpt_failure *failure)
{
    ckpt_retry_await_turn(&http->policy, request->url);
    ckpt_http_exchange transfer = {
        .settings = &http->settings,
        .request = request,
        .attempt = {arena, request->method ? request->method : "GET", request->url},
        .stall_time = stall_time_of(http, request),
        .received = &http->received,
    };
    CKPT_EACH (header, &request->headers)
        (void)CKPT_PUSH(arena, &transfer.attempt.headers, *header);
    bool is_ready =
        !request->prepare || request->prepare(request->context, &transfer.attempt, failure);
    if (arena->state != CKPT_ARENA_OK)
        is_ready = ckpt_failure_no_memory(failure);
    return is_ready ? follow(http, &transfer, reply, failure) : CKPT_EXCHANGE_FAILED;
}

static ckpt_reply_verdict judge(const ckpt_http_request *request, const ckpt_reply *reply)
{
    int status = reply->status;
    bool may_pass = status == 408 || status == 429 || status == 500 ||
                    (status >= 502 && status <= 504) || (status >= 520 && status <= 524);
    ckpt_reply_verdict usual = may_pass ? CKPT_REPLY_RETRY : CKPT_REPLY_FINAL;
    return request->judge ? request->judge(request->context, reply, usual) : usual;
}

bool ckpt_http_send(ckpt_http *http, ckpt_arena *arena, const ckpt_http_request *request,
                    ckpt_reply *reply, ckpt_failure *failure)
{
    ckpt_retries retries = {.is_brief = request->is_probe};
    for (unsigned corrections = 0;;) {
        ckpt_failure latest = {0};
        ckpt_http_exchange_result result = try_once(http, arena, request, reply, &latest);
        bool answered = result == CKPT_EXCHANGE_ANSWERED;
        ckpt_reply_verdict verdict = answered ? judge(request, reply) : CKPT_REPLY_RETRY;
        if (verdict == CKPT_REPLY_RETRY_NOW && corrections++ < MOST_CORRECTIONS)
            continue;
        if (verdict != CKPT_REPLY_RETRY) {
            ckpt_retry_note_success(&http->policy, request->url);
            return true;
        }
        bool may_pass = result != CKPT_EXCHANGE_FAILED && !request->is_sent_once &&
                        (answered || !request->is_probe);
        ckpt_setback setback = {result == CKPT_EXCHANGE_UNREACHED};
        if (answered) /* a 2xx is retried only if it is not what the service would send */
            setback = (ckpt_setback){reply->status / 100 == 2, ckpt_reply_wait(reply)};
        if (may_pass && ckpt_retry_pause(&http->policy, request->url, &retries, setback))
            continue;
        if (may_pass && !ckpt_retry_goes_on(&http->policy))
            return ckpt_failure_set(failure, ECANCELED, "cancelled");
        if (!answered)
            *failure = latest;
        return answered;
    }
}

bool ckpt_http_get_range(ckpt_http *http, ckpt_arena *arena, const ckpt_http_request *request,
                         uint64_t offset, uint64_t total, ckpt_reply *reply, ckpt_failure *failure)
{
    size_t size = request->buffer_size;
    ckpt_http_request ranged = *request;
    ranged.range =
        size ? ckpt_arena_printf(arena, "%" PRIu64 "-%" PRIu64, offset, offset + size - 1) : NULL;
    *reply = (ckpt_reply){0};
    return ckpt_http_send(http, arena, &ranged, reply, failure) &&
           (reply->status / 100 != 2 || ckpt_reply_is_range(reply, offset, size, total, failure));
}
