#include "base/pool.h"

#include <signal.h>

/* A busier step reads a large piece, and more of those at once would only make a disk seek. */
#define MOST_BUSY_WHILE_WAITING CKPT_MILLISECOND

/* No cache takes so long, so one such wait is enough to go by. */
#define LONG_WAIT (5 * CKPT_MILLISECOND)

enum { SAMPLES_TO_GROW = 3, SAMPLES_TO_SHRINK = 6 };

typedef struct ckpt_loop {
    struct ckpt_loop *next;
    ckpt_step *step;
    void *context;
    size_t count, started, finished;
    unsigned level;
} loop;

void ckpt_pool_init(ckpt_pool *pool, size_t threads)
{
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->changed, NULL);
    pthread_cond_init(&pool->widened, NULL);
    pool->loops = NULL;
    pool->started = pool->ranked = 0;
    pool->wanted = ckpt_min(ckpt_max(threads, 1), CKPT_MAX_THREADS) - 1;
    pool->least = pool->most = pool->wanted;
    pool->measure = ckpt_thread_effort;
    pool->sample_interval = CKPT_MILLISECOND;
    pool->next_sample = 0;
    pool->waiting_samples = pool->busy_samples = 0;
    pool->may_grow = pool->closing = false;
}

void ckpt_pool_let_grow(ckpt_pool *pool, size_t threads)
{
    pool->may_grow = true;
    pool->most = ckpt_min(ckpt_max(threads, pool->wanted + 1), CKPT_MAX_THREADS) - 1;
}

void ckpt_pool_grow(ckpt_pool *pool, size_t threads)
{
    pthread_mutex_lock(&pool->lock);
    if (pool->may_grow)
        pool->least = ckpt_max(pool->least, ckpt_min(threads, CKPT_MAX_THREADS) - 1);
    pool->most = ckpt_max(pool->most, pool->least);
    pool->wanted = ckpt_max(pool->wanted, pool->least);
    pthread_cond_broadcast(&pool->widened);
    pthread_mutex_unlock(&pool->lock);
}

size_t ckpt_pool_size(ckpt_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    size_t size = pool->wanted + 1;
    pthread_mutex_unlock(&pool->lock);
    return size;
}

void ckpt_pool_release(ckpt_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->widened);
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->started; i++)
        pthread_join(pool->workers[i], NULL);
    pthread_cond_destroy(&pool->widened);
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->lock);
}

/* The deepest first: finishing what is begun keeps few artifacts in memory. */
static loop *loop_with_work(const ckpt_pool *pool, unsigned least_level)
{
    loop *best = NULL;
    for (loop *each = pool->loops; each; each = each->next)
        if (each->started < each->count && each->level >= least_level &&
            (!best || each->level >= best->level))
            best = each;
    return best;
}

static void start_workers(ckpt_pool *pool, size_t useful);

static bool is_time_to_sample(ckpt_pool *pool)
{
    int64_t now = pool->least < pool->most ? ckpt_steady_clock() : INT64_MIN;
    if (now < pool->next_sample)
        return false;
    pool->next_sample = now + pool->sample_interval;
    return true;
}

/* A step that was only kept from a processor has not slept, and more threads would not help it. */
static void adapt_size(ckpt_pool *pool, const loop *work, ckpt_effort from, ckpt_effort to)
{
    int64_t busy = to.busy - from.busy;
    bool waited = to.sleeps > from.sleeps && busy < MOST_BUSY_WHILE_WAITING &&
                  to.elapsed - from.elapsed > 3 * busy;
    bool waited_long = waited && to.elapsed - from.elapsed >= LONG_WAIT;
    pool->waiting_samples = waited ? pool->waiting_samples + 1 : 0;
    pool->busy_samples = waited ? 0 : pool->busy_samples + 1;
    if (pool->busy_samples == SAMPLES_TO_SHRINK) {
        pool->busy_samples = 0;
        pool->wanted = ckpt_max(pool->wanted / 2, pool->least);
    } else if (pool->waiting_samples == SAMPLES_TO_GROW || waited_long) {
        pool->waiting_samples = 0;
        pool->wanted = waited_long ? pool->most : ckpt_min(2 * pool->wanted + 1, pool->most);
        pthread_cond_broadcast(&pool->widened);
        start_workers(pool, work->count - work->started);
    }
}

/* With the lock held, takes one step of `work`, or waits for a change if that is NULL. */
static void step_or_wait(ckpt_pool *pool, loop *work)
{
    if (!work) {
        pthread_cond_wait(&pool->changed, &pool->lock);
        return;
    }
    size_t index = work->started++;
    bool is_sample = is_time_to_sample(pool);
    pthread_mutex_unlock(&pool->lock);
    ckpt_effort from = is_sample ? pool->measure() : (ckpt_effort){0};
    work->step(work->context, index);
    ckpt_effort to = is_sample ? pool->measure() : from;
    pthread_mutex_lock(&pool->lock);
    if (is_sample)
        adapt_size(pool, work, from, to);
    if (++work->finished == work->count)
        pthread_cond_broadcast(&pool->changed);
}

static void *serve(void *context)
{
    ckpt_pool *pool = context;
    pthread_mutex_lock(&pool->lock);
    for (size_t rank = pool->ranked++; !pool->closing;) {
        if (rank < pool->wanted)
            step_or_wait(pool, loop_with_work(pool, 0));
        else
            pthread_cond_wait(&pool->widened, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

bool ckpt_thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool is_started = pthread_create(thread, NULL, run, context) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return is_started;
}

static void start_workers(ckpt_pool *pool, size_t useful)
{
    for (; useful && pool->started < pool->wanted; useful--) {
        if (ckpt_thread_start(&pool->workers[pool->started], serve, pool))
            pool->started++;
        else
            pool->least = pool->most = pool->wanted = pool->started;
    }
}

void ckpt_pool_run(ckpt_pool *pool, unsigned level, size_t count, ckpt_step *step, void *context)
{
    if (count == 1)
        step(context, 0);
    if (count <= 1)
        return;
    pthread_mutex_lock(&pool->lock);
    loop own = {pool->loops, step, context, .count = count, .level = level};
    pool->loops = &own;
    start_workers(pool, count - 1);
    pthread_cond_broadcast(&pool->changed);
    while (own.finished < count)
        step_or_wait(pool, own.started < count ? &own : loop_with_work(pool, level | 1));
    loop **link = &pool->loops;
    while (*link != &own)
        link = &(*link)->next;
    *link = own.next;
    pthread_mutex_unlock(&pool->lock);
}
