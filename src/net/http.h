/*
 * HTTP for the stores: kept connections, verified TLS, stall timeouts, retries and redirects.
 * Nothing here knows a service; each adds its own headers and reads its own errors through hooks.
 * ckptcheck-remote(7) lists the environment variables that set attempts, pauses and stall time.
 */
#ifndef CKPT_NET_HTTP_H
#define CKPT_NET_HTTP_H

#include "base/list.h"
#include "base/source.h"

/* Why a remote operation failed. The text holds no secret, and no query of a URL. */
typedef struct {
    int error; /* an errno value; 0 while nothing has failed */
    char text[512];
} ckpt_failure;

/* These return false, for `return ckpt_failure_set(...)`. */
bool ckpt_failure_set(ckpt_failure *failure, int error, const char *format, ...) CKPT_PRINTF(3, 4);
bool ckpt_failure_no_memory(ckpt_failure *failure);

typedef struct {
    const char *name, *value;
} ckpt_header;

typedef CKPT_LIST(ckpt_header) ckpt_headers;

/* One try of a request, which `prepare` may change. Strings are borrowed or in `arena`. */
typedef struct {
    ckpt_arena *arena;
    const char *method, *url;
    ckpt_headers headers; /* these go only to the origin of `url` */
} ckpt_attempt;

typedef struct {
    int status;
    const char *url;      /* that gave this answer, after any redirects */
    ckpt_headers headers; /* for ckpt_reply_header, since names come in any case */
    ckpt_bytes body;      /* followed by a NUL, unless it went into the request's buffer */
    bool has_more;        /* than that buffer holds */
} ckpt_reply;

typedef enum {
    CKPT_REPLY_FINAL,
    CKPT_REPLY_RETRY,     /* after a pause */
    CKPT_REPLY_RETRY_NOW, /* the hook has mended something: a region, a clock or a token */
} ckpt_reply_verdict;

typedef struct {
    const char *method; /* NULL for GET */
    const char *url;    /* sent exactly as written */
    ckpt_headers headers;
    ckpt_source body; /* read anew for each attempt */

    /* If set, a 2xx body goes here, and the transfer ends once it is full. */
    void *buffer;
    size_t buffer_size;
    const char *range; /* "FIRST-LAST", which unlike a header follows any redirect; or NULL */

    bool follows_redirects; /* of a GET or a HEAD */
    bool is_loopback;       /* no proxy */
    bool is_link_local;     /* no proxy, and a short timeout */
    bool is_probe;          /* there may be nobody, so it is repeated only after a reply */
    bool is_slow;           /* the server may work for minutes before it sends a byte */
    bool is_long;           /* the body may be a listing that has no pages */
    bool is_sent_once;      /* the caller recovers by itself */

    /* Either may be NULL. One signs; the other overrides `usual`, which the status implies. */
    bool (*prepare)(void *context, ckpt_attempt *attempt, ckpt_failure *failure);
    ckpt_reply_verdict (*judge)(void *context, const ckpt_reply *reply, ckpt_reply_verdict usual);
    void *context;
} ckpt_http_request;

typedef struct {
    const char *ca_bundle;          /* borrowed; NULL for the environment's or the system's */
    bool (*goes_on)(void *context); /* asked during transfers and pauses; false gives ECANCELED */
    void *context;
} ckpt_http_settings;

/* Any number of threads may share one. NULL if memory is short. */
typedef struct ckpt_http ckpt_http;
ckpt_http *ckpt_http_new(const ckpt_http_settings *settings);
void ckpt_http_free(ckpt_http *http);

/*
 * True once there is a final reply, of any status; it lives in `arena`. When the attempts are used
 * up, the last reply is final whatever `judge` said of it.
 */
CKPT_MUST_USE bool ckpt_http_send(ckpt_http *http, ckpt_arena *arena,
                                  const ckpt_http_request *request, ckpt_reply *reply,
                                  ckpt_failure *failure);

/*
 * The same for exactly `buffer_size` bytes at `offset` of an object of `total` bytes. Adds the
 * Range header, and fails if a 2xx reply is not that range of that object: with ESTALE if the
 * object has another size, and with ESPIPE if the server will only send the whole of it.
 */
CKPT_MUST_USE bool ckpt_http_get_range(ckpt_http *http, ckpt_arena *arena,
                                       const ckpt_http_request *request, uint64_t offset,
                                       uint64_t total, ckpt_reply *reply, ckpt_failure *failure);

/* For a mere trial, which is not worth waiting out an outage. Call it before any request. */
void ckpt_http_be_brief(ckpt_http *http);

/* The failures of one request so far. It starts zeroed. */
typedef struct {
    unsigned failures;
    int64_t since;
    bool is_brief; /* it gets only a few attempts */
} ckpt_retries;

/* The pause after a failed request that `is_sent_once`. False if it is time to give up. */
bool ckpt_http_back_off(ckpt_http *http, const char *url, ckpt_retries *retries);

/* Bytes received so far, headers included. */
uint64_t ckpt_http_received(const ckpt_http *http);

/* NULL if the reply has no such header. */
const char *ckpt_reply_header(const ckpt_reply *reply, const char *name);

/* Turns an unwanted status into a failure: 404 is ENOENT, 412 ESTALE. `detail` may be NULL. */
bool ckpt_reply_fail(const ckpt_reply *reply, const char *detail, ckpt_failure *failure);

#endif
