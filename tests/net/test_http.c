#include <errno.h>
#include <unistd.h>

#include "base/system.h"
#include "net/reply.h"
#include "support/mock.h"

static ckpt_http *http;
static mock *web;
static ckpt_reply reply;
static ckpt_failure failure;

static void leave(void)
{
    ckpt_http_free(http);
    sandbox_leave();
}

TestSuite(http, .init = sandbox_enter, .fini = leave, .timeout = 300);

static void connect_with(ckpt_http_settings settings)
{
    ckpt_http_free(http);
    http = ckpt_http_new(&settings);
}

static void start(const char *settings)
{
    write_text("file", "0123456789");
    web = mock_start("web", settings);
    connect_with((ckpt_http_settings){0});
}

static bool send_request(ckpt_http_request request)
{
    request.url = request.url ? request.url : text_of("%s/file", web->url);
    return ckpt_http_send(http, test_arena(), &request, &reply, &failure);
}

static void expect_file(ckpt_http_request request)
{
    cr_assert(send_request(request), "%s", failure.text);
    cr_assert_str_eq((const char *)reply.body.data, "0123456789");
}

static void expect_failure(bool succeeded, int error, const char *says)
{
    cr_assert_not(succeeded, "no failure that says %s", says);
    cr_assert(failure.error == error && strstr(failure.text, says), "%d: %s", failure.error,
              failure.text);
}

static ckpt_headers one_header(const char *name, const char *value)
{
    ckpt_headers headers = {0};
    cr_assert(CKPT_PUSH(test_arena(), &headers, (ckpt_header){name, value}));
    return headers;
}

Test(http, keeps_its_connection_and_sends_urls_as_written)
{
    start("");
    expect_file((ckpt_http_request){0});
    cr_assert(send_request((ckpt_http_request){"HEAD", text_of("%s/a/..//b%%2f", web->url)}));
    cr_assert_eq(reply.status, 404);
    cr_assert(
        send_request((ckpt_http_request){"POST", .body = ckpt_source_of(CKPT_LITERAL("sent"))}));
    cr_assert(ckpt_bytes_is(reply.body, "sent"));
    cr_assert(send_request((ckpt_http_request){"PUT"}));
    cr_assert_eq(mock_count(web, "^HEAD /a/\\.\\.//b%2f "), 1);
    cr_assert_eq(mock_count(web, "(?s)^PUT.*content-length: 0"), 1);
    cr_assert_eq(mock_count(web, "expect|content-type"), 0);
    cr_assert_str_eq(mock_ask(web, "connections"), "1");
}

Test(http, retries_what_may_pass_and_nothing_else)
{
    static const char *const faults[] = {
        "status=503",
        "status=500",
        "status=408",
        "cut=3",
        "drop=1",
        "status=429 header=Retry-After:0",
        "status=429 header=Retry-After:0 header='RateLimit: limit=1000, remaining=0, reset=0'"};
    start("");
    for (size_t i = 0; i < CKPT_COUNT(faults); i++) {
        mock_reset(web);
        mock_fault(web, text_of("%s times=3", faults[i]));
        expect_file((ckpt_http_request){0});
        cr_assert_eq(mock_count(web, ""), 4, "%s", faults[i]);
    }
    static const struct {
        const char *fault;
        int status;
        uint64_t requests;
    } lasting[] = {{"status=503", 503, 4},
                   {"status=403", 403, 1},
                   {"status=429 header=Retry-After:86400", 429, 1}};
    for (size_t i = 0; i < CKPT_COUNT(lasting); i++) {
        mock_reset(web);
        mock_fault(web, text_of("%s times=all", lasting[i].fault));
        cr_assert(send_request((ckpt_http_request){0}) && reply.status == lasting[i].status);
        cr_assert_eq(mock_count(web, ""), lasting[i].requests);
    }
    mock_reset(web);
    mock_fault(web, "cut=3 times=all");
    expect_failure(send_request((ckpt_http_request){0}), ECONNRESET, "in the middle of the reply");
    for (int i = 0; i < 20; i++)
        cr_assert_not(send_request((ckpt_http_request){0}));
    cr_assert_lt(mock_count(web, ""), 50, "an outage is not waited out for each request");
}

static bool before_first_request(void *context)
{
    return mock_count(context, "") == 0;
}

Test(http, gives_up_on_a_stall_or_when_cancelled)
{
    start("");
    connect_with((ckpt_http_settings){.goes_on = before_first_request, .context = web});
    mock_fault(web, "stall=-1");
    expect_failure(send_request((ckpt_http_request){0}), ECANCELED, "cancelled");
    mock_reset(web);
    mock_fault(web, "status=429 header=Retry-After:300");
    expect_failure(send_request((ckpt_http_request){0}), ECANCELED, "cancelled");
    setenv("CKPTCHECK_HTTP_STALL_MS", "20", 1);
    connect_with((ckpt_http_settings){0});
    mock_fault(web, "stall=4 times=all");
    expect_failure(send_request((ckpt_http_request){0}), ETIMEDOUT, "stalled");
}

Test(http, keeps_headers_within_their_origin)
{
    start("authorization=secret");
    mock *other = mock_start("web", "");
    ckpt_http_request request = {.headers = one_header("Authorization", "secret"),
                                 .follows_redirects = true};
    mock_fault(web, "status=307 header=Location:file");
    expect_file(request);
    mock_fault(web, text_of("status=302 header=Location:%s/file", other->url));
    expect_file(request);
    cr_assert(mock_count(other, "") == 1 && mock_count(other, "secret") == 0);
    mock_fault(web, "status=302 header=Location:file:///file");
    expect_failure(send_request(request), EPROTO, "other than HTTP");
    mock_fault(web, "status=302 header=Location:/file times=all");
    expect_failure(send_request(request), EPROTO, "more than 10 times");
    request.headers = one_header("Authorization", "secret\r\nX-Other: 1");
    expect_failure(send_request(request), EINVAL, "control character");
    cr_assert_null(strstr(failure.text, "secret"));
}

Test(http, verifies_tls_and_never_leaves_it)
{
    start("tls=1");
    expect_failure(send_request((ckpt_http_request){0}), EPROTO, "certificate");
    setenv("SSL_CERT_FILE", MOCK_CERTIFICATE, 1);
    expect_file((ckpt_http_request){0});
    mock_fault(web, "status=302 header=Location:http://127.0.0.1:1/file");
    expect_failure(send_request((ckpt_http_request){.follows_redirects = true}), EPROTO,
                   "to http://");
}

Test(http, trusts_a_folder_of_certificates)
{
    start("tls=1");
    make_folder("trusted");
    setenv("REQUESTS_CA_BUNDLE", "trusted", 1);
    expect_failure(send_request((ckpt_http_request){0}), EPROTO, "certificate");
    cr_assert_eq(run_shell("cp " MOCK_CERTIFICATE " trusted && openssl rehash trusted", NULL, NULL),
                 0);
    connect_with((ckpt_http_settings){0});
    expect_file((ckpt_http_request){0});
}

Test(http, outlasts_many_failures_unless_nobody_has_ever_answered)
{
    start("");
    unsetenv("CKPTCHECK_HTTP_ATTEMPTS");
    setenv("CKPTCHECK_HTTP_BACKOFF_MS", "0", 1);
    connect_with((ckpt_http_settings){0});
    mock_fault(web, "drop=1 times=6");
    mock_fault(web, "status=503 times=6");
    expect_file((ckpt_http_request){0});
    expect_failure(send_request((ckpt_http_request){.url = "http://127.0.0.1:1/"}), ECONNREFUSED,
                   "127.0.0.1:1");
}

Test(http, goes_through_a_proxy_unless_link_local)
{
    start("");
    setenv("http_proxy", web->url, 1);
    ckpt_http_request request = {.url = "http://127.0.0.1:1/file"};
    cr_assert(send_request(request));
    cr_assert_eq(mock_count(web, "^GET http://127.0.0.1:1/file"), 1);
    request.is_link_local = true;
    expect_failure(send_request(request), ECONNREFUSED, "127.0.0.1:1");
}

static bool get_range(uint64_t offset, uint64_t total)
{
    ckpt_http_request request = {.url = text_of("%s/file", web->url),
                                 .buffer = ckpt_arena_alloc(test_arena(), 4),
                                 .buffer_size = 4};
    return ckpt_http_get_range(http, test_arena(), &request, offset, total, &reply, &failure);
}

Test(http, accepts_only_the_range_that_it_asked_for)
{
    start("");
    cr_assert(get_range(3, 10) && ckpt_bytes_is(reply.body, "3456"));
    expect_failure(get_range(3, 11), ESTALE, "size");
    mock_fault(web, "header='Content-Range: bytes 2-5/10'");
    expect_failure(get_range(3, 10), EPROTO, "other bytes");
    mock_fault(web, "status=200 body=oops");
    expect_failure(get_range(0, 10), EPROTO, "something else");
    mock_fault(web, "ignore_range=1 times=2");
    cr_assert(get_range(0, 10) && ckpt_bytes_is(reply.body, "0123"));
    expect_failure(get_range(3, 10), ESPIPE, "ignores");
    mock_fault(web, "status=200 body=3456 header='Content-Range: bytes 3-6/10'");
    cr_assert(get_range(3, 10) && ckpt_bytes_is(reply.body, "3456"));
}

static bool get_raw(const char *text)
{
    write_text("raw", text);
    mock_reset(web);
    mock_fault(web, "raw=raw times=all");
    return send_request(
        (ckpt_http_request){.buffer = ckpt_arena_alloc(test_arena(), 4), .buffer_size = 4});
}

Test(http, takes_status_and_headers_from_the_final_head_alone)
{
    start("");
    cr_assert(get_raw("HTTP/1.1 103 Early Hints\r\nETag: early\r\n\r\n"
                      "HTTP/1.1 404 Not Found\r\nTransfer-Encoding: chunked\r\n"
                      "Note: one\r\n ETag: folded\r\n\r\n"
                      "9\r\nnot found\r\n0\r\nHTTP/1.1 200 OK: no\r\nETag: trailing\r\n\r\n"));
    cr_assert(reply.status == 404 && ckpt_bytes_is(reply.body, "not found"), "%d", reply.status);
    cr_assert_null(ckpt_reply_header(&reply, "etag"));
    cr_assert_str_eq(ckpt_reply_header(&reply, "note"), "one   ETag: folded");
}

Test(http, takes_no_cut_head_for_an_empty_body)
{
    start("");
    expect_failure(get_raw("HTTP/1.1 200 OK\r\nETag: a\r\n"), ECONNRESET, "in the middle");
}

Test(http, bounds_a_reply)
{
    start("");
    cr_assert_eq(truncate("file", 33 * CKPT_MIB), 0);
    expect_failure(send_request((ckpt_http_request){0}), EMSGSIZE, "exceeds 32");
}

Test(http, reads_how_long_to_wait)
{
    reply = (ckpt_reply){429, .headers = one_header("ratelimit", "\"api\";r=0;t=55")};
    cr_assert_eq(ckpt_reply_wait(&reply), 55 * CKPT_SECOND);
    reply.headers = one_header("ratelimit", "\"a\"; r=0; t=9, \"b\"; r=5; t=900");
    cr_assert_eq(ckpt_reply_wait(&reply), 9 * CKPT_SECOND);
    reply.headers = one_header("retry-after", "7");
    cr_assert_eq(ckpt_reply_wait(&reply), 7 * CKPT_SECOND);
    reply.headers = one_header("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT");
    cr_assert_eq(ckpt_reply_wait(&reply), 0);
}
