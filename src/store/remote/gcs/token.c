/* The access token that all threads share, and its renewal. */
#include <errno.h>

#include "base/system.h"
#include "base/text.h"
#include "net/encoding.h"
#include "store/remote/gcs/bucket.h"

enum { EARLY_SECONDS = 240 };

/* A server may repeat what it was sent. */
static const char *error_text_of(ckpt_arena *arena, const ckpt_gcs_credentials *credentials,
                                 ckpt_bytes body)
{
    const char *text = ckpt_gcs_parse_error(arena, body);
    const char *secrets[] = {credentials->secret, credentials->client_secret,
                             "refresh_token=", "eyJ" /* begins any assertion */};
    return ckpt_unless_secret(text, secrets, CKPT_COUNT(secrets));
}

static bool ask_for_token(ckpt_gcs *gcs, ckpt_arena *arena, ckpt_gcs_token *token,
                          ckpt_failure *failure)
{
    const ckpt_gcs_credentials *credentials = &gcs->credentials;
    ckpt_header header = {"Metadata-Flavor", "Google"};
    ckpt_http_request request = {.url = credentials->token_url,
                                 .headers = {&header, 1},
                                 .is_link_local = credentials->identity == CKPT_GCS_INSTANCE};
    request.is_probe = request.is_link_local && !gcs->renewal;
    if (!request.is_link_local) {
        const char *form = ckpt_gcs_grant(arena, credentials, gcs->writes, failure);
        if (!form)
            return false;
        header = (ckpt_header){"Content-Type", "application/x-www-form-urlencoded"};
        request.method = "POST";
        request.body = ckpt_source_of(ckpt_bytes_of(form));
    }
    ckpt_reply reply;
    if (ckpt_http_send(gcs->service.http, arena, &request, &reply, failure)) {
        if (reply.status == 200 && ckpt_gcs_parse_token(arena, reply.body, token))
            return true;
        if (arena->state != CKPT_ARENA_OK)
            return ckpt_failure_no_memory(failure);
        ckpt_reply_fail(&reply,
                        reply.status == 200 ? "it holds no token"
                                            : error_text_of(arena, credentials, reply.body),
                        failure);
        bool may_pass = reply.status >= 500 || reply.status == 429 || reply.status == 408;
        failure->error = may_pass ? EBUSY : EACCES;
    }
    return ckpt_failure_set(failure, failure->error, "no access token for %s: %s",
                            credentials->source, failure->text);
}

static bool renew(ckpt_gcs *gcs, ckpt_arena *arena, ckpt_failure *failure)
{
    ckpt_gcs_token token = {""};
    int64_t now = ckpt_wall_clock();
    if (!ask_for_token(gcs, arena, &token, failure)) {
        bool is_elsewhere = gcs->credentials.identity == CKPT_GCS_INSTANCE && !gcs->renewal &&
                            failure->error != ENOMEM && failure->error != ECANCELED &&
                            failure->error != EBUSY;
        if (failure->error == EACCES || is_elsewhere)
            gcs->denial = *failure;
        return false;
    }
    free(gcs->token);
    gcs->token = strdup(token.text);
    uint64_t seconds = token.seconds - ckpt_min(token.seconds / 2, EARLY_SECONDS);
    gcs->renewal = now + (int64_t)seconds * CKPT_SECOND;
    return gcs->token || ckpt_failure_no_memory(failure);
}

bool ckpt_gcs_token_for(ckpt_gcs *gcs, ckpt_arena *arena, const char **token, ckpt_failure *failure)
{
    *token = gcs->credentials.secret;
    if (!gcs->credentials.token_url)
        return true;
    pthread_mutex_lock(&gcs->service.lock);
    bool is_ready = !gcs->denial.error && ((gcs->token && ckpt_wall_clock() < gcs->renewal) ||
                                           renew(gcs, arena, failure));
    *token = is_ready ? ckpt_arena_string(arena, gcs->token) : NULL;
    /* Away from Google's machines, a public bucket can still be read. */
    if (gcs->denial.error && gcs->credentials.identity == CKPT_GCS_INSTANCE)
        is_ready = true;
    else if (gcs->denial.error)
        *failure = gcs->denial;
    pthread_mutex_unlock(&gcs->service.lock);
    return is_ready;
}

bool ckpt_gcs_drop_token(ckpt_gcs *gcs, const char *token)
{
    if (!token || !gcs->credentials.token_url)
        return false;
    pthread_mutex_lock(&gcs->service.lock);
    if (ckpt_text_is(gcs->token, token)) { /* or another thread has renewed it already */
        free(gcs->token);
        gcs->token = NULL;
    }
    pthread_mutex_unlock(&gcs->service.lock);
    return true;
}
