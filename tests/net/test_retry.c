/* The policy alone: no request is sent, and no pause is longer than a millisecond. */
#include "base/system.h"
#include "net/retry.h"
#include "support/mock.h"

SUITE(retry);

#define HERE "http://127.0.0.1:1/a"
#define THERE "http://127.0.0.1:2/a"

static const ckpt_http_settings settings;
static ckpt_retry_policy policy;

static void start(const ckpt_http_settings *with)
{
    mock_isolate();
    unsetenv("CKPTCHECK_HTTP_ATTEMPTS");
    setenv("CKPTCHECK_HTTP_BACKOFF_MS", "0", 1);
    ckpt_retry_policy_init(&policy, with);
}

/* Up to 100. */
static unsigned attempts_at(const char *url, ckpt_setback setback)
{
    ckpt_retries retries = {0};
    while (ckpt_retry_pause(&policy, url, &retries, setback) && retries.failures < 100)
        continue;
    return retries.failures;
}

static void pass_time(ckpt_retries *retries, int64_t seconds)
{
    retries->since -= seconds * CKPT_SECOND;
    policy.hosts[0].failing_since -= seconds * CKPT_SECOND;
}

Test(retry, an_outage_is_waited_out_for_three_minutes_and_only_once)
{
    start(&settings);
    ckpt_retries retries = {0};
    cr_assert_eq(attempts_at(HERE, (ckpt_setback){0}), 100);
    cr_assert(ckpt_retry_pause(&policy, HERE, &retries, (ckpt_setback){0}));
    pass_time(&retries, 130);
    cr_assert(ckpt_retry_pause(&policy, HERE, &retries, (ckpt_setback){0}));
    pass_time(&retries, 50);
    cr_assert_not(ckpt_retry_pause(&policy, HERE, &retries, (ckpt_setback){0}));
    cr_assert_eq(attempts_at(HERE, (ckpt_setback){0}), 1);
    ckpt_retry_note_success(&policy, HERE);
    cr_assert_eq(attempts_at(HERE, (ckpt_setback){0}), 100);
}

Test(retry, a_host_that_never_answered_gets_a_few_attempts)
{
    const ckpt_setback nobody = {.may_be_wrong_host = true};
    start(&settings);
    ckpt_retry_note_success(&policy, HERE);
    cr_assert_eq(attempts_at(THERE, nobody), 5);
    cr_assert_eq(attempts_at(HERE, nobody), 100);
    ckpt_retry_policy_shorten(&policy);
    cr_assert_eq(attempts_at(HERE, nobody), 5);
}

/* It is asked only by a request that has to wait. */
static bool note_wait(void *context)
{
    ++*(unsigned *)context;
    return false;
}

Test(retry, requests_take_turns_while_a_host_is_down)
{
    static unsigned waits;
    static const ckpt_http_settings counting = {.goes_on = note_wait, .context = &waits};
    start(&counting);
    for (int i = 0; i < 20; i++)
        ckpt_retry_pause(&policy, HERE, &(ckpt_retries){0}, (ckpt_setback){0});
    pass_time(&(ckpt_retries){0}, 60);
    waits = 0;
    for (int i = 0; i < 64; i++)
        ckpt_retry_await_turn(&policy, HERE);
    cr_assert_eq(waits, 63);
    ckpt_retry_await_turn(&policy, THERE);
    ckpt_retry_note_success(&policy, HERE);
    ckpt_retry_await_turn(&policy, HERE);
    cr_assert_eq(waits, 63);
}
