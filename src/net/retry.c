#include "net/retry.h"

#include "base/system.h"
#include "digest/crc.h"
#include "net/settings.h"
#include "net/url.h"

#define LONGEST_PAUSE (10 * CKPT_SECOND)
#define LONGEST_ASKED_WAIT (310 * CKPT_SECOND) /* the Hub's quotas last five minutes */
#define SHORT_PATIENCE (15 * CKPT_SECOND)
#define NAP (50 * CKPT_MILLISECOND)

enum {
    FEW_ATTEMPTS = 5,
    /* So many failures in a row show that a host is down, and not just one object or connection. */
    OUTAGE = 8,
};

void ckpt_retry_policy_init(ckpt_retry_policy *policy, const ckpt_http_settings *settings)
{
    *policy = (ckpt_retry_policy){
        settings, ckpt_variable_number("CKPTCHECK_HTTP_ATTEMPTS", 1, INT32_MAX),
        ckpt_variable_number("CKPTCHECK_HTTP_BACKOFF_MS", 0, 200) * CKPT_MILLISECOND,
        ckpt_variable_number("CKPTCHECK_HTTP_PATIENCE_MS", 0, 180000) * CKPT_MILLISECOND};
    pthread_mutex_init(&policy->lock, NULL);
}

void ckpt_retry_policy_release(ckpt_retry_policy *policy)
{
    pthread_mutex_destroy(&policy->lock);
}

void ckpt_retry_policy_shorten(ckpt_retry_policy *policy)
{
    policy->attempts = ckpt_min(policy->attempts, FEW_ATTEMPTS);
    policy->patience = (int64_t)ckpt_min(policy->patience, SHORT_PATIENCE);
}

/* Takes the policy's lock, which the caller gives back. */
static ckpt_host *lock_host(ckpt_retry_policy *policy, const char *url)
{
    ckpt_url parts;
    uint64_t name = (ckpt_url_split(url, &parts) ? ckpt_crc64_update(0, parts.host) : 0) | 1;
    pthread_mutex_lock(&policy->lock);
    ckpt_host *host = policy->hosts;
    while (host->name && host->name != name && host < &policy->hosts[CKPT_KNOWN_HOSTS - 1])
        host++;
    host->name = name;
    return host;
}

/* The thousand files that remain then get one attempt each. */
static bool is_given_up(const ckpt_retry_policy *policy, const ckpt_host *host, int64_t now)
{
    return host->given_up >= OUTAGE ||
           (host->failures && now - host->failing_since >= policy->patience);
}

static int64_t pause_after(const ckpt_retry_policy *policy, unsigned failures)
{
    int64_t most = policy->backoff;
    for (unsigned i = 1; i < failures && most && most < LONGEST_PAUSE; i++)
        most *= 2;
    most = most < LONGEST_PAUSE ? most : LONGEST_PAUSE;
    /* The clock's last digits are random enough to keep threads and hosts from retrying in step. */
    uint64_t jitter = (uint64_t)ckpt_steady_clock() * UINT64_C(0x9e3779b97f4a7c15) >> 16;
    return most / 2 + (int64_t)(jitter % (uint64_t)(most / 2 + 1));
}

void ckpt_retry_await_turn(ckpt_retry_policy *policy, const char *url)
{
    for (;;) {
        ckpt_host *host = lock_host(policy, url);
        int64_t now = ckpt_steady_clock();
        bool takes_turns =
            host->has_answered && host->failures >= OUTAGE && !is_given_up(policy, host, now);
        int64_t wait = takes_turns ? host->next_turn - now : 0;
        /* The pause grows with the outage, however many requests have run into it. */
        int64_t pause = (now - host->failing_since) / 4;
        if (takes_turns && wait <= 0)
            host->next_turn = now + (pause < LONGEST_PAUSE ? pause : LONGEST_PAUSE);
        pthread_mutex_unlock(&policy->lock);
        if (wait <= 0 || !ckpt_retry_goes_on(policy))
            return;
        ckpt_sleep(wait < NAP ? wait : NAP);
    }
}

void ckpt_retry_note_success(ckpt_retry_policy *policy, const char *url)
{
    ckpt_host *host = lock_host(policy, url);
    *host = (ckpt_host){host->name, .has_answered = true};
    pthread_mutex_unlock(&policy->lock);
}

static bool note_failure(ckpt_retry_policy *policy, const char *url, ckpt_retries *retries,
                         ckpt_setback setback)
{
    ckpt_host *host = lock_host(policy, url);
    int64_t now = ckpt_steady_clock();
    retries->since = retries->failures++ ? retries->since : now;
    host->failing_since = host->failures++ ? host->failing_since : now;
    host->has_answered |= !setback.may_be_wrong_host;
    bool is_brief = retries->is_brief || !host->has_answered;
    bool goes_on =
        retries->failures < policy->attempts && now - retries->since < policy->patience &&
        !(is_brief &&
          (retries->failures >= FEW_ATTEMPTS || now - retries->since > SHORT_PATIENCE)) &&
        !is_given_up(policy, host, now) && setback.asked <= LONGEST_ASKED_WAIT;
    host->given_up += !goes_on;
    pthread_mutex_unlock(&policy->lock);
    return goes_on;
}

bool ckpt_retry_pause(ckpt_retry_policy *policy, const char *url, ckpt_retries *retries,
                      ckpt_setback setback)
{
    if (!note_failure(policy, url, retries, setback))
        return false;
    int64_t now = ckpt_steady_clock();
    int64_t end = now + setback.asked + pause_after(policy, retries->failures);
    for (; now < end && ckpt_retry_goes_on(policy); now = ckpt_steady_clock())
        ckpt_sleep(end - now < NAP ? end - now : NAP);
    return ckpt_retry_goes_on(policy);
}
