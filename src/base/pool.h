/* Threads that share out loops, which may nest. */
#ifndef CKPT_BASE_POOL_H
#define CKPT_BASE_POOL_H

#include <pthread.h>

#include "base/system.h"

enum { CKPT_MAX_THREADS = 1024 };

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed, widened;
    struct ckpt_loop *loops;
    pthread_t workers[CKPT_MAX_THREADS];
    /* Workers, which the calling thread is not one of. Those beyond `wanted` are parked. */
    size_t started, ranked, wanted;
    size_t least, most;           /* that `wanted` may be */
    ckpt_effort (*measure)(void); /* taken around a step, at most once in each interval */
    int64_t sample_interval, next_sample;
    unsigned waiting_samples, busy_samples; /* in a row */
    bool may_grow, closing;
} ckpt_pool;

/* Workers start when there is first work for them; if they cannot, the caller does it all. */
void ckpt_pool_init(ckpt_pool *pool, size_t threads);

/*
 * Lets the pool grow to so many threads while its steps do little but wait, as they do for small
 * files on a cold disk or a network file system. It shrinks again when they stop waiting. Call it
 * before the first loop.
 */
void ckpt_pool_let_grow(ckpt_pool *pool, size_t threads);
void ckpt_pool_release(ckpt_pool *pool);

/* If it was let grow at all, it does so at once and for good, for work that is known to wait. */
void ckpt_pool_grow(ckpt_pool *pool, size_t threads);

/* How many threads a loop may get at present. */
size_t ckpt_pool_size(ckpt_pool *pool);

typedef void ckpt_step(void *context, size_t index);

/*
 * Calls `step` for each index below `count`, and returns when all calls have. A step may run a loop
 * of a higher `level`; those of odd levels run none. A thread that waits for its loop helps only
 * with deeper loops, so it never takes up work that could be waiting for it.
 */
void ckpt_pool_run(ckpt_pool *pool, unsigned level, size_t count, ckpt_step *step, void *context);

/* A thread that gets no signals, which are the host program's business. */
CKPT_MUST_USE bool ckpt_thread_start(pthread_t *thread, void *(*run)(void *), void *context);

#endif
