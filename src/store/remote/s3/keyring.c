#include "store/remote/s3/keyring.h"

#include <errno.h>

#include "base/system.h"
#include "base/text.h"
#include "store/remote/s3/providers.h"

#define BUDGET (64 * CKPT_MIB)
#define RENEWAL_MARGIN (300 * CKPT_SECOND)

/* Long enough that a thousand objects do not start a failing program a thousand times. */
#define PAUSE (20 * CKPT_SECOND)

void ckpt_s3_keyring_init(ckpt_s3_keyring *keyring, const ckpt_service *service,
                          bool may_ask_instance)
{
    *keyring = (ckpt_s3_keyring){service, may_ask_instance, PTHREAD_MUTEX_INITIALIZER};
    ckpt_arena_init(&keyring->arena, service->arena.heap, BUDGET);
}

void ckpt_s3_keyring_release(ckpt_s3_keyring *keyring)
{
    ckpt_arena_release(&keyring->arena);
    pthread_mutex_destroy(&keyring->lock);
}

static ckpt_s3_keys copy_keys(ckpt_arena *arena, const ckpt_s3_keys *keys)
{
    return (ckpt_s3_keys){ckpt_arena_string(arena, keys->id),
                          ckpt_arena_string(arena, keys->secret),
                          ckpt_arena_string(arena, keys->token), keys->expiry};
}

static int64_t renewal_of(const ckpt_s3_keys *keys, int64_t now)
{
    if (!keys->id)
        return now + RENEWAL_MARGIN;
    if (!keys->expiry)
        return INT64_MAX;
    if (keys->expiry <= now) /* during an outage, AWS goes on giving out and accepting such keys */
        return now + PAUSE;
    int64_t half = (keys->expiry - now) / 2;
    return keys->expiry - (half < RENEWAL_MARGIN ? half : RENEWAL_MARGIN);
}

/* Keys that are still valid outlast a failure to get new ones. */
static void renew(ckpt_s3_keyring *keyring, int64_t now)
{
    ckpt_arena scratch;
    ckpt_arena_init(&scratch, keyring->arena.heap, BUDGET);
    ckpt_s3_keys found;
    ckpt_failure failure = {0};
    bool is_found = ckpt_aws_find_keys(keyring->service->http, &scratch, keyring->may_ask_instance,
                                       &found, &failure);
    bool is_valid = keyring->keys.id && keyring->keys.expiry > now;
    keyring->renewal = now + PAUSE;
    if (is_found && !scratch.state && (found.id || !is_valid)) {
        ckpt_arena_release(&keyring->arena);
        ckpt_arena_init(&keyring->arena, scratch.heap, BUDGET);
        keyring->keys = copy_keys(&keyring->arena, &found);
        keyring->renewal = renewal_of(&found, now);
    }
    if (scratch.state || keyring->arena.state) {
        keyring->keys = (ckpt_s3_keys){0};
        ckpt_failure_no_memory(&failure);
    }
    if (failure.error == ENOMEM || failure.error == ECANCELED)
        keyring->renewal = 0;
    keyring->failure = is_valid && keyring->keys.id ? (ckpt_failure){0} : failure;
    ckpt_arena_release(&scratch);
}

bool ckpt_s3_keyring_get(ckpt_s3_keyring *keyring, ckpt_arena *arena, int64_t now,
                         ckpt_s3_keys *keys, ckpt_failure *failure)
{
    pthread_mutex_lock(&keyring->lock);
    if (now >= keyring->renewal)
        renew(keyring, now);
    bool is_found = !keyring->failure.error;
    if (is_found)
        *keys = copy_keys(arena, &keyring->keys);
    else
        *failure = keyring->failure;
    pthread_mutex_unlock(&keyring->lock);
    return is_found;
}

void ckpt_s3_keyring_reject(ckpt_s3_keyring *keyring, const ckpt_s3_keys *keys)
{
    pthread_mutex_lock(&keyring->lock);
    if (keys->id && ckpt_text_is(keyring->keys.id, keys->id)) /* else another thread was first */
        keyring->renewal = keyring->keys.expiry = 0;
    pthread_mutex_unlock(&keyring->lock);
}
