/* For work that mostly waits, on a server or a network file system. */
#ifndef CKPT_BASE_WAITING_H
#define CKPT_BASE_WAITING_H

#include "base/pool.h"

/* How many calls may wait side by side: 128, or fewer where open files are scarce. */
size_t ckpt_most_in_flight(void);

/*
 * Calls `step` for each index below `count`, in that order but many at a time, on threads that
 * end before it returns. All such loops in the process share one allowance of threads.
 */
void ckpt_overlap(size_t count, ckpt_step *step, void *context);

/* Notices that calls to a file system are slow. It starts zeroed. */
typedef struct {
    uint64_t calls, slow_calls;
} ckpt_pace;

/* After a call that began at `start` on the steady clock. Returns the present time. */
int64_t ckpt_pace_note(ckpt_pace *pace, int64_t start);
bool ckpt_pace_is_slow(const ckpt_pace *pace);

/* An amount, such as bytes or connections, that threads take from and give back. */
typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t returned;
    uint64_t left;
} ckpt_semaphore;

void ckpt_semaphore_init(ckpt_semaphore *semaphore, uint64_t total);
void ckpt_semaphore_release(ckpt_semaphore *semaphore);

/* Waits for `amount`, which is no more than the total. */
void ckpt_semaphore_take(ckpt_semaphore *semaphore, uint64_t amount);
void ckpt_semaphore_give(ckpt_semaphore *semaphore, uint64_t amount);

#endif
