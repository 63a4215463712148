#include "store/remote/s3/client.h"

#include <errno.h>

#include "base/system.h"
#include "base/text.h"
#include "net/encoding.h"

/* AWS tolerates 15 minutes, and some stores 5. */
#define TOLERATED_SKEW (240 * CKPT_SECOND)

typedef enum { CURE_NONE, CURE_WAIT, CURE_NEW_KEYS } cure;

typedef struct {
    const char *code;
    int error; /* 0 leaves it to the status */
    cure cure;
} known_error;

static const known_error known_errors[] = {
    {"InternalError", .cure = CURE_WAIT},
    {"ServiceUnavailable", .cure = CURE_WAIT},
    {"SlowDown", .cure = CURE_WAIT},
    {"RequestTimeout", .cure = CURE_WAIT},
    {"IncompleteBody", .cure = CURE_WAIT},
    {"OperationAborted", .cure = CURE_WAIT},
    {"ExpiredToken", EACCES, CURE_NEW_KEYS},
    {"TokenRefreshRequired", EACCES, CURE_NEW_KEYS},
    {"InvalidToken", EACCES, CURE_NEW_KEYS},
    {"InvalidAccessKeyId", EACCES, CURE_NEW_KEYS}, /* MinIO forgets keys that have expired */
    {"BadDigest", EBADMSG},
    {"InvalidDigest", EBADMSG},
    {"XAmzContentChecksumMismatch", EBADMSG},
    {"PreconditionFailed", ESTALE},
    {"ConditionalRequestConflict", ESTALE},
    {"NoSuchUpload", ENOENT},
    {"NoSuchKey", ENOENT},
};

typedef struct {
    ckpt_s3 *s3;
    ckpt_arena *arena;
    ckpt_s3_call *call;
    ckpt_s3_encryption encryption;

    /* Of the latest attempt. */
    char region[CKPT_AWS_REGION_SIZE];
    int64_t skew;
    ckpt_s3_keys keys;

    bool has_moved, has_set_clock, has_renewed; /* each is tried once */
    ckpt_bytes payload; /* a body without a checksum lies in memory, and is signed */
} exchange;

static known_error look_up(const char *code)
{
    for (size_t i = 0; i < CKPT_COUNT(known_errors); i++)
        if (ckpt_text_is(code, known_errors[i].code))
            return known_errors[i];
    return (known_error){0};
}

/* Returns the URL. */
static const char *aim(exchange *x, ckpt_arena *arena, ckpt_s3_signing *signing)
{
    ckpt_s3 *s3 = x->s3;
    pthread_mutex_lock(&s3->service.lock);
    memcpy(x->region, s3->region, sizeof x->region);
    pthread_mutex_unlock(&s3->service.lock);
    x->skew = s3->skew;
    x->payload = (ckpt_bytes){x->call->body.context, x->call->body.size};
    *signing = (ckpt_s3_signing){
        .host = ckpt_s3_host(arena, &s3->address, x->region),
        .path = ckpt_s3_path(arena, &s3->address, x->call->key),
        .query = x->call->query ? x->call->query : "",
        .region = x->region,
        .time = ckpt_wall_clock() + x->skew,
        .payload = x->call->has_checksum ? NULL : &x->payload,
        .is_express = s3->address.zone != NULL,
    };
    return ckpt_arena_printf(arena, "%s://%s%s%s%s", s3->address.scheme, signing->host,
                             signing->path, signing->query[0] ? "?" : "", signing->query);
}

static bool begins_object(const ckpt_s3_call *call)
{
    return call->query ? ckpt_text_is(call->query, "uploads=") : ckpt_text_is(call->method, "PUT");
}

static ckpt_s3_encryption encryption_of(ckpt_s3 *s3)
{
    pthread_mutex_lock(&s3->service.lock);
    ckpt_s3_encryption encryption = s3->encryption;
    pthread_mutex_unlock(&s3->service.lock);
    return encryption;
}

static bool add_headers(const exchange *x, ckpt_attempt *attempt)
{
    const ckpt_s3_call *call = x->call;
    bool copies = false;
    for (size_t i = 0; i < CKPT_S3_MAX_HEADERS; i++)
        if (call->headers[i].value &&
            CKPT_PUSH(attempt->arena, &attempt->headers, call->headers[i]))
            copies |= ckpt_text_is(call->headers[i].name, "x-amz-copy-source");
    if (x->s3->pays)
        (void)CKPT_PUSH(attempt->arena, &attempt->headers,
                        (ckpt_header){"x-amz-request-payer", "requester"});
    if (call->key && !ckpt_text_is(call->method, "DELETE"))
        ckpt_s3_encryption_add_headers(&x->encryption, attempt, begins_object(call), copies);
    return attempt->arena->state == CKPT_ARENA_OK;
}

static bool prepare(void *context, ckpt_attempt *attempt, ckpt_failure *failure)
{
    exchange *x = context;
    ckpt_s3_signing signing;
    attempt->url = aim(x, attempt->arena, &signing);
    if (!ckpt_s3_keyring_get(&x->s3->keyring, x->arena, signing.time, &x->keys, failure))
        return false;
    signing.time = ckpt_wall_clock() + x->skew; /* getting keys may have waited for a person */

    /* Only ours are signed: what the HTTP client adds, a proxy may rewrite. */
    ckpt_attempt own = {attempt->arena, x->call->method};
    if (!add_headers(x, &own) || (x->keys.id && !ckpt_s3_sign(&own, &x->keys, &signing)))
        return ckpt_failure_no_memory(failure);
    CKPT_EACH (header, &own.headers)
        if (!CKPT_PUSH(attempt->arena, &attempt->headers, *header))
            break;
    return !(attempt->arena->state || x->arena->state) || ckpt_failure_no_memory(failure);
}

static bool is_2xx(const ckpt_reply *reply)
{
    return reply->status / 100 == 2;
}

/* A 200 is sent before the work is done, so it may go on with an error, or break off. */
static bool has_succeeded(const ckpt_s3_call *call)
{
    return is_2xx(&call->reply) && !ckpt_xml_is(call->document, "Error") &&
           (!call->result || ckpt_xml_is(call->document, call->result));
}

static void take_reply(exchange *x, const ckpt_reply *reply)
{
    ckpt_s3_call *call = x->call;
    bool is_payload = call->buffer && is_2xx(reply);
    call->reply = *reply;
    call->document = is_payload ? NULL : ckpt_xml_parse(x->arena, reply->body);
    const char *code = ckpt_xml_text(call->document, "Code");
    call->code = code && ckpt_xml_is(call->document, "Error") ? code : "";
}

/* A redirect's Location is never followed: only a region's name is taken from the reply. */
static bool mend_region(exchange *x)
{
    const char *region = ckpt_reply_header(&x->call->reply, "x-amz-bucket-region");
    region = region ? region : ckpt_xml_text(x->call->document, "Region");
    if (x->has_moved || !ckpt_aws_is_region(region) || ckpt_text_is(region, x->region))
        return false;
    pthread_mutex_lock(&x->s3->service.lock);
    (void)snprintf(x->s3->region, sizeof x->s3->region, "%s", region);
    pthread_mutex_unlock(&x->s3->service.lock);
    return x->has_moved = true;
}

static bool mend_clock(exchange *x)
{
    int64_t theirs = ckpt_time_from_http(ckpt_reply_header(&x->call->reply, "date"));
    if (x->has_set_clock || !x->keys.id || !theirs || theirs > INT64_MAX / 2)
        return false;
    int64_t skew = theirs - ckpt_wall_clock();
    if (llabs(skew - x->skew) < TOLERATED_SKEW)
        return false;
    x->s3->skew = skew;
    return x->has_set_clock = true;
}

static bool mend_keys(exchange *x)
{
    if (x->has_renewed || !x->keys.token || look_up(x->call->code).cure != CURE_NEW_KEYS)
        return false;
    ckpt_s3_keyring_reject(&x->s3->keyring, &x->keys);
    return x->has_renewed = true;
}

static ckpt_reply_verdict judge(void *context, const ckpt_reply *reply, ckpt_reply_verdict usual)
{
    exchange *x = context;
    const ckpt_s3_call *call = x->call;
    take_reply(x, reply);
    if (has_succeeded(call))
        return CKPT_REPLY_FINAL;
    /* After a conflict a PUT can be repeated, but an upload in parts is spent. */
    bool has_raced = ckpt_text_is(call->code, "ConditionalRequestConflict") && !call->query;
    if (has_raced || look_up(call->code).cure == CURE_WAIT || (is_2xx(reply) && !call->code[0]))
        return CKPT_REPLY_RETRY;
    bool may_be_ours = reply->status / 100 == 3 || reply->status == 400 || reply->status == 403;
    if (may_be_ours && (mend_region(x) || mend_clock(x) || mend_keys(x)))
        return CKPT_REPLY_RETRY_NOW;
    return usual;
}

/* The service's own words, unless they repeat a secret. */
static const char *detail_of(const exchange *x)
{
    const ckpt_s3_call *call = x->call;
    if (!x->keys.id && (call->reply.status == 401 || call->reply.status == 403))
        return x->s3->keyring.may_ask_instance
                   ? "no AWS credentials were found, even with --instance-credentials; set "
                     "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
                   : "no AWS credentials were found; set AWS_ACCESS_KEY_ID and "
                     "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or pass --instance-credentials to use "
                     "this machine's role";
    if (!call->code[0])
        return is_2xx(&call->reply) ? "the reply is cut short or is not from S3" : NULL;
    const char *message = ckpt_xml_text(call->document, "Message");
    const char *detail = message && message[0]
                             ? ckpt_arena_printf(x->arena, "%s: %s", call->code, message)
                             : call->code;
    const char *secrets[] = {x->keys.secret, x->keys.token, x->encryption.customer_key,
                             "Signature="};
    detail = ckpt_unless_secret(detail, secrets, CKPT_COUNT(secrets));
    return detail ? detail : ckpt_unless_secret(call->code, secrets, CKPT_COUNT(secrets));
}

static bool send_with(ckpt_s3 *s3, ckpt_arena *arena, ckpt_s3_call *call,
                      ckpt_s3_encryption encryption, ckpt_failure *failure)
{
    exchange x = {s3, arena, call, encryption};
    ckpt_s3_signing signing;
    ckpt_http_request request = {
        .method = call->method,
        .url = aim(&x, arena, &signing),
        .body = call->body,
        .buffer = call->buffer,
        .buffer_size = call->buffer_size,
        .is_slow = call->is_slow,
        .prepare = prepare,
        .judge = judge,
        .context = &x,
    };
    ckpt_http *http = s3->service.http;
    ckpt_reply reply;
    bool has_reply = call->object ? ckpt_http_get_range(http, arena, &request, call->offset,
                                                        call->object->size, &reply, failure)
                                  : ckpt_http_send(http, arena, &request, &reply, failure);
    if (!has_reply || arena->state) {
        call->reply = (ckpt_reply){0};
        call->code = "";
        return has_reply && ckpt_failure_no_memory(failure);
    }
    if (has_succeeded(call)) /* by the reply that `judge` has left there */
        return true;
    ckpt_reply_fail(&reply, detail_of(&x), failure);
    if (look_up(call->code).error)
        failure->error = look_up(call->code).error;
    return false;
}

/* A policy may deny every write that names no encryption. The bucket's own is the one to name. */
static bool send_encrypted(ckpt_s3 *s3, ckpt_arena *arena, ckpt_s3_call *call,
                           ckpt_failure *failure)
{
    ckpt_s3_call question = {"GET", NULL, "encryption="};
    ckpt_failure untold = {0};
    bool is_told = send_with(s3, arena, &question, (ckpt_s3_encryption){0}, &untold);
    if (!is_told && !ckpt_s3_was_refused(&question))
        return false;
    ckpt_s3_encryption usual = ckpt_s3_encryption_parse(is_told ? question.document : NULL);
    ckpt_s3_call again = *call;
    ckpt_failure second = {0};
    bool is_sent = send_with(s3, arena, &again, usual, &second);
    /* A store that has no encryption has only the first refusal to give. */
    if (!is_sent && second.error != ESTALE && second.error != EBADMSG &&
        ckpt_s3_was_refused(&again))
        return false;
    *call = again;
    *failure = second;
    pthread_mutex_lock(&s3->service.lock);
    if (is_sent && !s3->encryption.algorithm)
        s3->encryption =
            (ckpt_s3_encryption){ckpt_arena_string(&s3->service.arena, usual.algorithm),
                                 ckpt_arena_string(&s3->service.arena, usual.key_id)};
    pthread_mutex_unlock(&s3->service.lock);
    return is_sent;
}

bool ckpt_s3_send(ckpt_s3 *s3, ckpt_arena *arena, ckpt_s3_call *call, ckpt_failure *failure)
{
    ckpt_s3_encryption encryption = encryption_of(s3);
    if (send_with(s3, arena, call, encryption, failure))
        return true;
    return begins_object(call) && ckpt_text_is(call->code, "AccessDenied") &&
           !encryption.algorithm && !encryption.customer_key &&
           send_encrypted(s3, arena, call, failure);
}

bool ckpt_s3_was_refused(const ckpt_s3_call *call)
{
    int status = call->reply.status;
    bool is_passing = status == 408 || status == 429 || look_up(call->code).cure != CURE_NONE;
    return (status / 100 == 4 || status == 501) && !is_passing;
}

bool ckpt_s3_misunderstood(ckpt_arena *arena, const char *what, ckpt_failure *failure)
{
    return arena->state ? ckpt_failure_no_memory(failure)
                        : ckpt_failure_set(failure, EPROTO, "the store's %s is malformed", what);
}
