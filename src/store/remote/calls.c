/* What all calls of a service share: a limit on their number, and what has gone wrong. */
#include <errno.h>

#include "store/remote/snapshot.h"

/* After so many objects in a row have failed for good, the thousand that remain would too. */
enum { OUTAGE = 8 };

void ckpt_remote_scratch(const ckpt_remote *remote, ckpt_arena *scratch)
{
    ckpt_arena_init(scratch, remote->arena.heap, remote->arena.budget);
}

int ckpt_remote_fail(ckpt_remote *remote, ckpt_remote_node *node, const ckpt_failure *failure)
{
    pthread_mutex_lock(&remote->lock);
    remote->latest = *failure;
    ckpt_failure *kept = node && !node->failure ? CKPT_NEW(&remote->arena, ckpt_failure) : NULL;
    if (kept)
        node->failure = memcpy(kept, failure, sizeof *kept);
    pthread_mutex_unlock(&remote->lock);
    return failure->error ? failure->error : EIO;
}

bool ckpt_remote_begin(ckpt_remote *remote, ckpt_failure *failure)
{
    ckpt_semaphore_take(&remote->requests, 1);
    pthread_mutex_lock(&remote->lock);
    bool is_down = remote->failures >= OUTAGE;
    if (is_down)
        *failure = remote->outage;
    pthread_mutex_unlock(&remote->lock);
    if (is_down)
        ckpt_semaphore_give(&remote->requests, 1);
    return !is_down;
}

static bool concerns_one_object(int error)
{
    return error == ENOENT || error == ESTALE || error == EACCES || error == EISDIR ||
           error == ESPIPE || error == ENOTSUP || error == ENOMEM;
}

bool ckpt_remote_end(ckpt_remote *remote, ckpt_remote_node *node, bool has_succeeded,
                     const ckpt_failure *failure)
{
    pthread_mutex_lock(&remote->lock);
    if (has_succeeded) {
        remote->failures = 0;
    } else if (!concerns_one_object(failure->error) && !(node && node->has_failed_call)) {
        remote->failures++;
        remote->outage = *failure;
        if (node)
            node->has_failed_call = true;
    }
    pthread_mutex_unlock(&remote->lock);
    ckpt_semaphore_give(&remote->requests, 1);
    return has_succeeded;
}

void ckpt_remote_enter(ckpt_remote *remote, ckpt_remote_node *node)
{
    pthread_mutex_lock(&remote->lock);
    while (node->is_busy)
        pthread_cond_wait(&remote->node_done, &remote->lock);
    node->is_busy = true;
    pthread_mutex_unlock(&remote->lock);
}

void ckpt_remote_leave(ckpt_remote *remote, ckpt_remote_node *node)
{
    pthread_mutex_lock(&remote->lock);
    node->is_busy = false;
    pthread_cond_broadcast(&remote->node_done);
    pthread_mutex_unlock(&remote->lock);
}
