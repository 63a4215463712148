#include <errno.h>

#include "net/encoding.h"
#include "net/url.h"
#include "store/remote/gcs/bucket.h"

static bool prepare(void *context, ckpt_attempt *attempt, ckpt_failure *failure)
{
    ckpt_gcs_call *call = context;
    ckpt_arena *arena = attempt->arena;
    const char *project = call->gcs->credentials.quota_project;
    if (!ckpt_gcs_token_for(call->gcs, arena, &call->token, failure))
        return false;
    if (call->token)
        (void)CKPT_PUSH(
            arena, &attempt->headers,
            (ckpt_header){"Authorization", ckpt_arena_printf(arena, "Bearer %s", call->token)});
    if (call->token && project)
        (void)CKPT_PUSH(arena, &attempt->headers, (ckpt_header){"x-goog-user-project", project});
    return true;
}

static ckpt_reply_verdict judge(void *context, const ckpt_reply *reply, ckpt_reply_verdict usual)
{
    ckpt_gcs_call *call = context;
    if (reply->status == 401 && !call->has_renewed) {
        call->has_renewed = true;
        return ckpt_gcs_drop_token(call->gcs, call->token) ? CKPT_REPLY_RETRY_NOW : usual;
    }
    if (reply->status / 100 != 2 || !call->parse)
        return usual;
    call->is_parsed = call->parse(call, reply->body);
    return call->is_parsed ? usual : CKPT_REPLY_RETRY;
}

void ckpt_gcs_call_init(ckpt_gcs_call *call, ckpt_gcs *gcs, ckpt_arena *arena, const char *method,
                        const char *url)
{
    *call = (ckpt_gcs_call){
        gcs, arena, {method, url, .prepare = prepare, .judge = judge, .context = call}};
}

bool ckpt_gcs_send(ckpt_gcs_call *call, ckpt_failure *failure)
{
    return ckpt_http_send(call->gcs->service.http, call->arena, &call->request, &call->reply,
                          failure);
}

/* NULL if the server repeats the token or an upload's id, which is as good as one. */
static const char *error_text_of(const ckpt_gcs_call *call)
{
    static const char marker[] = "upload_id=";
    const char *text = ckpt_gcs_parse_error(call->arena, call->reply.body);
    const char *id = strstr(call->request.url, marker);
    ckpt_bytes rest = ckpt_bytes_of(id ? id + strlen(marker) : "");
    const char *secrets[] = {
        call->token, id ? ckpt_arena_text(call->arena, ckpt_bytes_split(&rest, '&')) : NULL};
    return ckpt_unless_secret(text, secrets, CKPT_COUNT(secrets));
}

static bool explain_anonymity(ckpt_gcs_call *call, ckpt_failure *failure)
{
    ckpt_gcs *gcs = call->gcs;
    pthread_mutex_lock(&gcs->service.lock);
    ckpt_failure denial = gcs->denial;
    pthread_mutex_unlock(&gcs->service.lock);
    if (denial.error)
        return ckpt_failure_set(failure, EACCES, "the bucket wants credentials (HTTP %d); %s",
                                call->reply.status, denial.text);
    return ckpt_failure_set(
        failure, EACCES, "the bucket wants credentials (HTTP %d), and %s", call->reply.status,
        gcs->credentials.source
            ? gcs->credentials.source
            : "there are none: set GOOGLE_APPLICATION_CREDENTIALS or CLOUDSDK_AUTH_ACCESS_TOKEN, "
              "run gcloud auth application-default login, or on Google Cloud pass "
              "--instance-credentials");
}

bool ckpt_gcs_succeeded(ckpt_gcs_call *call, ckpt_failure *failure)
{
    int status = call->reply.status;
    if (call->arena->state != CKPT_ARENA_OK)
        return ckpt_failure_no_memory(failure);
    if (status / 100 == 2 && (!call->parse || call->is_parsed))
        return true;
    if ((status == 401 || status == 403) && !call->token)
        return explain_anonymity(call, failure);
    const char *error_text = error_text_of(call);
    if (status / 100 != 2)
        return ckpt_reply_fail(&call->reply, error_text, failure);
    return ckpt_failure_set(failure, EPROTO, "the server's answer is not what was asked for%s%s",
                            error_text ? ": " : "", error_text ? error_text : "");
}

const char *ckpt_gcs_object_url(const ckpt_gcs *gcs, ckpt_arena *arena, const char *key,
                                const char *query)
{
    return ckpt_arena_printf(arena, "%s/storage/v1/b/%s/o/%s%s", gcs->endpoint, gcs->name,
                             ckpt_url_escape(arena, key), query);
}
