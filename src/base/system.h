/* Time, and the processors that this process may use. */
#ifndef CKPT_BASE_SYSTEM_H
#define CKPT_BASE_SYSTEM_H

#include "base/common.h"

#define CKPT_MILLISECOND INT64_C(1000000)
#define CKPT_SECOND (1000 * CKPT_MILLISECOND)

/* In nanoseconds: since 1970, for comparing with mtimes, and steady, for measuring. */
int64_t ckpt_wall_clock(void);
int64_t ckpt_steady_clock(void);
void ckpt_sleep(int64_t nanoseconds);

/* What the calling thread has spent so far; only differences mean something. */
typedef struct {
    int64_t elapsed, busy; /* in nanoseconds */
    int64_t sleeps;
} ckpt_effort;

ckpt_effort ckpt_thread_effort(void);

/* How many files this process may have open. */
uint64_t ckpt_open_file_limit(void);

/* The lesser of the affinity mask and the cgroup's quota; at least 1. */
size_t ckpt_cpu_count(void);

/*
 * The tightest CPU quota, rounded up, on the cgroups that the file `membership` lists and those
 * above them, version 1 or 2, mounted at `mount`. SIZE_MAX if there is none.
 */
size_t ckpt_cgroup_cpus(const char *membership, const char *mount);

#endif
