#include "base/waiting.h"

#include <stdatomic.h>

/* A cached call takes microseconds, and the nearest server some hundreds. */
#define SLOW_CALL (CKPT_MILLISECOND / 5)

enum { MOST_IN_FLIGHT = 128, FILES_A_CALL = 8 };

static atomic_size_t helpers_at_work;

size_t ckpt_most_in_flight(void)
{
    return ckpt_max(ckpt_min(MOST_IN_FLIGHT, ckpt_open_file_limit() / FILES_A_CALL), 1);
}

typedef struct {
    size_t count;
    ckpt_step *step;
    void *context;
    atomic_size_t next;
} loop;

static bool take_step(loop *work)
{
    size_t index = work->next++;
    if (index < work->count)
        work->step(work->context, index);
    return index < work->count;
}

static void *help(void *work)
{
    while (take_step(work))
        continue;
    helpers_at_work--;
    return NULL;
}

static bool start_helper(pthread_t *thread, loop *work, size_t most)
{
    bool is_started = helpers_at_work++ < most && ckpt_thread_start(thread, help, work);
    helpers_at_work -= !is_started;
    return is_started;
}

void ckpt_overlap(size_t count, ckpt_step *step, void *context)
{
    loop work = {count, step, context};
    pthread_t helpers[MOST_IN_FLIGHT];
    size_t started = 0, most = count > 1 ? ckpt_most_in_flight() : 0;
    /* Other loops may have the threads for a while, so it asks again before each step. */
    do
        while (started < most && started + 1 < count && work.next + 1 < count &&
               start_helper(&helpers[started], &work, most))
            started++;
    while (take_step(&work));
    while (started)
        pthread_join(helpers[--started], NULL);
}

int64_t ckpt_pace_note(ckpt_pace *pace, int64_t start)
{
    int64_t now = ckpt_steady_clock();
    pace->calls++;
    pace->slow_calls += now - start >= SLOW_CALL;
    return now;
}

/* On a busy machine, any call is slow once in a while. */
bool ckpt_pace_is_slow(const ckpt_pace *pace)
{
    return pace->slow_calls >= 4 && pace->slow_calls >= pace->calls / 8;
}

void ckpt_semaphore_init(ckpt_semaphore *semaphore, uint64_t total)
{
    pthread_mutex_init(&semaphore->lock, NULL);
    pthread_cond_init(&semaphore->returned, NULL);
    semaphore->left = total;
}

void ckpt_semaphore_release(ckpt_semaphore *semaphore)
{
    pthread_cond_destroy(&semaphore->returned);
    pthread_mutex_destroy(&semaphore->lock);
}

/* Each waiter wakes the next, which spares a hundred of them waking for what one can have. */
void ckpt_semaphore_take(ckpt_semaphore *semaphore, uint64_t amount)
{
    pthread_mutex_lock(&semaphore->lock);
    while (semaphore->left < amount)
        pthread_cond_wait(&semaphore->returned, &semaphore->lock);
    semaphore->left -= amount;
    if (semaphore->left)
        pthread_cond_signal(&semaphore->returned);
    pthread_mutex_unlock(&semaphore->lock);
}

void ckpt_semaphore_give(ckpt_semaphore *semaphore, uint64_t amount)
{
    pthread_mutex_lock(&semaphore->lock);
    semaphore->left += amount;
    pthread_cond_signal(&semaphore->returned);
    pthread_mutex_unlock(&semaphore->lock);
}
