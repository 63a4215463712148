/*
 * When a failed request is tried again. Requests to one host share what they learn: while it is
 * down they take turns to try, so that many threads press it no harder than one.
 */
#ifndef CKPT_NET_RETRY_H
#define CKPT_NET_RETRY_H

#include <pthread.h>

#include "net/http.h"

typedef struct {
    uint64_t name;     /* a digest of the host and its port */
    bool has_answered; /* so its name is not a typing error */

    /* Since its last final reply. */
    unsigned failures, given_up;
    int64_t failing_since, next_turn;
} ckpt_host;

enum { CKPT_KNOWN_HOSTS = 16 };

typedef struct {
    const ckpt_http_settings *settings;
    uint64_t attempts;
    int64_t backoff, patience;
    pthread_mutex_t lock;
    ckpt_host hosts[CKPT_KNOWN_HOSTS]; /* any more share the last place */
} ckpt_retry_policy;

void ckpt_retry_policy_init(ckpt_retry_policy *policy, const ckpt_http_settings *settings);
void ckpt_retry_policy_release(ckpt_retry_policy *policy);

/* A few attempts, where an outage would otherwise be waited out. */
void ckpt_retry_policy_shorten(ckpt_retry_policy *policy);

/* How an attempt failed. */
typedef struct {
    bool may_be_wrong_host; /* nobody is there, or it is another kind of server */
    int64_t asked;          /* the wait that the server wants */
} ckpt_setback;

/* Before each attempt. It returns at once unless the host is down. */
void ckpt_retry_await_turn(ckpt_retry_policy *policy, const char *url);

void ckpt_retry_note_success(ckpt_retry_policy *policy, const char *url);

/* Pauses after a failure. False if it is time to give up, or the work was cancelled. */
bool ckpt_retry_pause(ckpt_retry_policy *policy, const char *url, ckpt_retries *retries,
                      ckpt_setback setback);

static inline bool ckpt_retry_goes_on(const ckpt_retry_policy *policy)
{
    return !policy->settings->goes_on || policy->settings->goes_on(policy->settings->context);
}

#endif
