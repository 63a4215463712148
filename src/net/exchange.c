#include "net/exchange.h"

#include <curl/curl.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"
#include "ckptcheck.h"
#include "net/authorities.h"
#include "net/reply.h"
#include "net/settings.h"
#include "net/url.h"

#define MOST_BODY (32 * CKPT_MIB)
#define MOST_LONG_BODY (256 * CKPT_MIB)
#define MOST_ERROR_BODY (64 * CKPT_KIB)
#define MOST_HEADER_BYTES (256 * CKPT_KIB)

enum { POLL_MS = 50, SOCKET_BUFFER = 256 * 1024 };

typedef struct {
    const ckpt_http_exchange *transfer;
    ckpt_arena *arena;
    ckpt_reply *reply;
    ckpt_failure failure; /* why a callback ended it */
    ckpt_buffer head, body;
    uint64_t header_bytes;
    uint64_t position; /* in the request's body */
    uint64_t moved;    /* in either direction */
    bool was_connected;
    char detail[CURL_ERROR_SIZE];
} exchange;

ckpt_channel *ckpt_channel_new(void)
{
    ckpt_channel *channel = malloc(sizeof *channel);
    if (channel)
        *channel = (ckpt_channel){curl_multi_init(), curl_easy_init()};
    if (channel && channel->multi && channel->easy)
        return channel;
    ckpt_channel_free(channel);
    return NULL;
}

void ckpt_channel_free(ckpt_channel *channel)
{
    if (!channel)
        return;
    curl_easy_cleanup(channel->easy);
    curl_multi_cleanup(channel->multi);
    free(channel);
}

static void count_received(exchange *work, size_t size)
{
    work->moved += size;
    *work->transfer->received += size;
}

static bool has_final_head(const ckpt_reply *reply)
{
    return reply->status >= 200;
}

static size_t take_header(char *data, size_t unit, size_t size, void *context)
{
    (void)unit;
    exchange *work = context;
    ckpt_bytes line = {(const uint8_t *)data, size};
    count_received(work, size);
    work->header_bytes += size;
    if (work->header_bytes > MOST_HEADER_BYTES)
        return ckpt_failure_set(&work->failure, EMSGSIZE, "the reply's headers exceed %s",
                                ckpt_size_text(MOST_HEADER_BYTES).text);
    /* Trailers come here too, and must not change the status that chose where the body went. */
    if (has_final_head(work->reply) || work->reply->body.size)
        return size;
    if (!ckpt_buffer_append(work->arena, &work->head, line))
        return 0;
    if (ckpt_bytes_is(line, "\r\n") || ckpt_bytes_is(line, "\n")) {
        ckpt_reply_parse_head(work->arena, ckpt_buffer_bytes(&work->head), work->reply);
        work->head.count = 0;
    }
    return size;
}

static bool fills_buffer(const exchange *work)
{
    return work->transfer->request->buffer && work->reply->status / 100 == 2;
}

static size_t take_body(char *data, size_t unit, size_t size, void *context)
{
    (void)unit;
    exchange *work = context;
    const ckpt_http_request *request = work->transfer->request;
    ckpt_reply *reply = work->reply;
    bool is_success = reply->status / 100 == 2;
    size_t most = !is_success        ? MOST_ERROR_BODY
                  : request->buffer  ? request->buffer_size
                  : request->is_long ? MOST_LONG_BODY
                                     : MOST_BODY;
    ckpt_bytes kept = {(const uint8_t *)data, ckpt_min(size, most - reply->body.size)};
    count_received(work, size);
    if (fills_buffer(work))
        memcpy((uint8_t *)request->buffer + reply->body.size, kept.data, kept.size);
    else if (!ckpt_buffer_append(work->arena, &work->body, kept))
        return 0;
    reply->body.size += kept.size;
    reply->has_more = kept.size < size;
    if (reply->has_more && is_success && !request->buffer)
        ckpt_failure_set(&work->failure, EMSGSIZE, "the reply exceeds %s",
                         ckpt_size_text(most).text);
    return kept.size;
}

static size_t give_body(char *buffer, size_t unit, size_t room, void *context)
{
    exchange *work = context;
    const ckpt_source *body = &work->transfer->request->body;
    size_t size = ckpt_min(unit * room, body->size - work->position);
    int error = size ? ckpt_source_read(body, work->position, buffer, size) : 0;
    if (error) {
        ckpt_failure_set(&work->failure, error, "what was to be sent could not be read: %s",
                         ckpt_errno_text(error).text);
        return CURL_READFUNC_ABORT;
    }
    work->position += size;
    return size;
}

/* libcurl starts over by itself when a kept connection turns out to be closed. */
static int rewind_body(void *context, curl_off_t offset, int origin)
{
    exchange *work = context;
    work->position = (uint64_t)offset;
    return origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_CANTSEEK;
}

static bool has_controls(const char *text)
{
    while (*text == '\t' || ((uint8_t)*text >= ' ' && *text != 0x7f))
        text++;
    return *text != '\0';
}

/* As libcurl wants them, but in the arena. */
static bool push_header(exchange *work, struct curl_slist ***end, const char *line)
{
    struct curl_slist *node = CKPT_NEW(work->arena, struct curl_slist);
    if (!node)
        return false;
    node->data = (char *)line;
    **end = node;
    *end = &node->next;
    return true;
}

static bool list_headers(exchange *work, struct curl_slist **end)
{
    CKPT_EACH (header, &work->transfer->attempt.headers) {
        if (has_controls(header->name) || strpbrk(header->name, ": "))
            return ckpt_failure_set(&work->failure, EINVAL, "a header's name is not valid");
        if (has_controls(header->value))
            return ckpt_failure_set(&work->failure, EINVAL,
                                    "the header %s holds a control character", header->name);
        if (!push_header(work, &end,
                         ckpt_arena_printf(work->arena, header->value[0] ? "%s: %s" : "%s;%s",
                                           header->name, header->value)))
            return false;
    }
    return push_header(work, &end, "Expect:") && work->arena->state == CKPT_ARENA_OK;
}

static const char *ca_bundle(const ckpt_http_settings *settings)
{
    static const char *const variables[] = {"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
                                            "SSL_CERT_FILE"};
    const char *path = settings->ca_bundle;
    for (size_t i = 0; !path && i < CKPT_COUNT(variables); i++)
        path = ckpt_variable(variables[i]);
    /* A libcurl that came in a wheel looks where the system that built it has them. */
    static const char *const places[] = {"/etc/ssl/certs/ca-certificates.crt",
                                         "/etc/pki/tls/certs/ca-bundle.crt",
                                         "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};
    for (size_t i = 0; !path && i < CKPT_COUNT(places); i++)
        path = access(places[i], R_OK) == 0 ? places[i] : NULL;
    return path;
}

/* As for Python's requests, what names the certificates may be a file or a folder. */
static bool set_trust(CURL *easy, const ckpt_http_exchange *transfer)
{
    const char *bundle = ca_bundle(transfer->settings), *folder = ckpt_variable("SSL_CERT_DIR");
    struct stat status;
    if (bundle && stat(bundle, &status) == 0 && S_ISDIR(status.st_mode))
        return !curl_easy_setopt(easy, CURLOPT_CAINFO, NULL) &&
               !curl_easy_setopt(easy, CURLOPT_CAPATH, bundle);
    return !(bundle && !ckpt_trust_bundle(easy, transfer->attempt.url, bundle)) &&
           !(folder && curl_easy_setopt(easy, CURLOPT_CAPATH, folder));
}

static bool set_method(CURL *easy, const char *method, uint64_t size)
{
    if (ckpt_text_is(method, "HEAD"))
        return !curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    bool has_body = size || (!ckpt_text_is(method, "GET") && !ckpt_text_is(method, "DELETE"));
    return !curl_easy_setopt(easy, CURLOPT_UPLOAD, (long)has_body) &&
           !curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE, has_body ? (curl_off_t)size : -1) &&
           !curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method);
}

static bool set_up(CURL *easy, exchange *work)
{
    const ckpt_http_exchange *transfer = work->transfer;
    bool is_direct = transfer->request->is_link_local || transfer->request->is_loopback;
    struct curl_slist *headers = NULL;
    return list_headers(work, &headers) && !curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers) &&
           set_method(easy, transfer->attempt.method, transfer->request->body.size) &&
           !curl_easy_setopt(easy, CURLOPT_URL, transfer->attempt.url) &&
           !curl_easy_setopt(easy, CURLOPT_RANGE, transfer->request->range) &&
           !curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L) &&
           !curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) &&
           !curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
           !curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L) &&
           !curl_easy_setopt(easy, CURLOPT_USERAGENT, "ckptcheck/" CKPT_VERSION) &&
           !curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)SOCKET_BUFFER) &&
           !curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)SOCKET_BUFFER) &&
           !curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, work->detail) &&
           !curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, take_header) &&
           !curl_easy_setopt(easy, CURLOPT_HEADERDATA, work) &&
           !curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_body) &&
           !curl_easy_setopt(easy, CURLOPT_WRITEDATA, work) &&
           !curl_easy_setopt(easy, CURLOPT_READFUNCTION, give_body) &&
           !curl_easy_setopt(easy, CURLOPT_READDATA, work) &&
           !curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, rewind_body) &&
           !curl_easy_setopt(easy, CURLOPT_SEEKDATA, work) &&
           /* A gateway drops a connection that is silent for minutes, as in a slow completion. */
           !curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L) && set_trust(easy, transfer) &&
           !(is_direct && curl_easy_setopt(easy, CURLOPT_PROXY, ""));
}

/* libcurl's own stall timeout counts whole seconds, and it would not notice a cancellation. */
static CURLcode drive(ckpt_channel *channel, exchange *work)
{
    const ckpt_http_settings *settings = work->transfer->settings;
    uint64_t seen = 0;
    for (int64_t last_moved = ckpt_steady_clock();;) {
        if (settings->goes_on && !settings->goes_on(settings->context))
            return CURLE_ABORTED_BY_CALLBACK;
        int running = 0;
        if (curl_multi_perform(channel->multi, &running) != CURLM_OK)
            return CURLE_OUT_OF_MEMORY;
        const CURLMsg *done = curl_multi_info_read(channel->multi, &running);
        if (done)
            return done->data.result;
        curl_off_t sent = 0;
        (void)curl_easy_getinfo(channel->easy, CURLINFO_SIZE_UPLOAD_T, &sent);
        if (work->moved + sent != seen)
            last_moved = ckpt_steady_clock();
        else if (ckpt_steady_clock() - last_moved > work->transfer->stall_time)
            return CURLE_OPERATION_TIMEDOUT;
        seen = work->moved + sent;
        if (curl_multi_poll(channel->multi, NULL, 0, POLL_MS, NULL) != CURLM_OK)
            return CURLE_OUT_OF_MEMORY;
    }
}

static const struct failure {
    CURLcode code;
    int error;
    bool may_pass;
    const char *text; /* NULL for libcurl's */
} failures[] = {
    {CURLE_COULDNT_RESOLVE_HOST, EHOSTUNREACH, true, "the host's name could not be resolved"},
    {CURLE_COULDNT_RESOLVE_PROXY, EHOSTUNREACH, true, "the proxy's name could not be resolved"},
    {CURLE_COULDNT_CONNECT, ECONNREFUSED, true},
    {CURLE_OPERATION_TIMEDOUT, ETIMEDOUT, true, "the connection stalled"},
    {CURLE_PARTIAL_FILE, ECONNRESET, true, "the connection closed in the middle of the reply"},
    {CURLE_GOT_NOTHING, ECONNRESET, true, "the connection closed without a reply"},
    {CURLE_SEND_ERROR, ECONNRESET, true},
    {CURLE_RECV_ERROR, ECONNRESET, true},
    {CURLE_SSL_CONNECT_ERROR, ECONNRESET, true},
    {CURLE_ABORTED_BY_CALLBACK, ECANCELED, false, "cancelled"},
    {CURLE_OUT_OF_MEMORY, ENOMEM},
    {CURLE_OK, EPROTO}, /* any other */
};

static ckpt_http_exchange_result explain(exchange *work, CURLcode code, ckpt_failure *failure)
{
    const struct failure *known = failures;
    while (known->code != code && known->code != CURLE_OK)
        known++;
    const char *text = known->text       ? known->text
                       : work->detail[0] ? work->detail
                                         : curl_easy_strerror(code);
    ckpt_url parts;
    bool has_host = ckpt_url_split(work->transfer->attempt.url, &parts);
    ckpt_failure_set(failure, work->failure.error ? work->failure.error : known->error, "%s: %s",
                     has_host ? ckpt_arena_text(work->arena, parts.host) : "",
                     work->failure.error ? work->failure.text : text);
    if (!known->may_pass || work->failure.error)
        return CKPT_EXCHANGE_FAILED;
    return work->was_connected ? CKPT_EXCHANGE_BROKEN : CKPT_EXCHANGE_UNREACHED;
}

ckpt_http_exchange_result ckpt_http_exchange_run(ckpt_channel *channel,
                                                 const ckpt_http_exchange *transfer,
                                                 ckpt_reply *reply, ckpt_failure *failure)
{
    exchange work = {transfer, transfer->attempt.arena, reply};
    *reply = (ckpt_reply){.url = transfer->attempt.url};
    CURLcode code = CURLE_OUT_OF_MEMORY;
    if (!ckpt_url_is_http(reply->url)) {
        ckpt_failure_set(&work.failure, EINVAL, "not a valid http:// or https:// URL");
    } else if (set_up(channel->easy, &work) &&
               !curl_multi_add_handle(channel->multi, channel->easy)) {
        code = drive(channel, &work);
        curl_off_t ready_after = 0;
        (void)curl_easy_getinfo(channel->easy, CURLINFO_PRETRANSFER_TIME_T, &ready_after);
        work.was_connected = ready_after > 0 && code != CURLE_COULDNT_CONNECT &&
                             code != CURLE_COULDNT_RESOLVE_HOST && code != CURLE_SSL_CONNECT_ERROR;
        (void)curl_multi_remove_handle(channel->multi, channel->easy);
    }
    curl_easy_reset(channel->easy);
    if (code == CURLE_WRITE_ERROR && reply->has_more && !work.failure.error)
        code = CURLE_OK;
    if (code == CURLE_OK && !has_final_head(reply))
        code = CURLE_PARTIAL_FILE;
    if (!ckpt_buffer_append(work.arena, &work.body, CKPT_LITERAL("\0")) ||
        work.arena->state != CKPT_ARENA_OK)
        code = CURLE_OUT_OF_MEMORY;
    if (code != CURLE_OK)
        return explain(&work, code, failure);
    reply->body.data = fills_buffer(&work) ? transfer->request->buffer : work.body.items;
    return CKPT_EXCHANGE_ANSWERED;
}
