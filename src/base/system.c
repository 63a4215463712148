#include "base/system.h"

#include <limits.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/bytes.h"

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * CKPT_SECOND + now.tv_nsec;
}

int64_t ckpt_wall_clock(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t ckpt_steady_clock(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

ckpt_effort ckpt_thread_effort(void)
{
    struct rusage usage = {0};
    (void)getrusage(RUSAGE_THREAD, &usage);
    return (ckpt_effort){ckpt_steady_clock(), read_clock(CLOCK_THREAD_CPUTIME_ID), usage.ru_nvcsw};
}

uint64_t ckpt_open_file_limit(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : CKPT_UNKNOWN;
}

void ckpt_sleep(int64_t nanoseconds)
{
    if (nanoseconds > 0)
        nanosleep(&(struct timespec){nanoseconds / CKPT_SECOND, nanoseconds % CKPT_SECOND}, NULL);
}

static ckpt_bytes read_small_file(const char *path, uint8_t *buffer, size_t capacity)
{
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(buffer, 1, capacity, file) : 0;
    if (file)
        (void)fclose(file);
    return ckpt_bytes_trim((ckpt_bytes){buffer, size});
}

/* The number that is word `word` of a group's file; 0 for "max", "-1" and an absent file. */
static uint64_t read_setting(const char *mount, ckpt_bytes group, const char *name, int word)
{
    char path[PATH_MAX];
    uint8_t buffer[64];
    (void)snprintf(path, sizeof path, "%s%.*s/%s", mount, (int)group.size, group.data, name);
    ckpt_bytes rest = read_small_file(path, buffer, sizeof buffer);
    if (word)
        ckpt_bytes_split(&rest, ' ');
    uint64_t number;
    return ckpt_bytes_decimal(ckpt_bytes_split(&rest, ' '), &number) ? number : 0;
}

static size_t group_cpus(const char *mount, ckpt_bytes group, bool unified)
{
    uint64_t quota = read_setting(mount, group, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
    uint64_t period =
        quota ? read_setting(mount, group, unified ? "cpu.max" : "cpu.cfs_period_us", unified) : 0;
    return period ? (quota - 1) / period + 1 : SIZE_MAX;
}

/* In a container the group's own folder is often mounted as the root, so every level is tried. */
static size_t hierarchy_cpus(const char *mount, ckpt_bytes controllers, ckpt_bytes group)
{
    char folder[PATH_MAX / 2];
    (void)snprintf(folder, sizeof folder, "%s/%.*s", mount, (int)controllers.size,
                   controllers.data);
    size_t cpus = group_cpus(folder, group, controllers.size == 0);
    while (group.size)
        if (group.data[--group.size] == '/')
            cpus = ckpt_min(cpus, group_cpus(folder, group, controllers.size == 0));
    return cpus;
}

size_t ckpt_cgroup_cpus(const char *membership, const char *mount)
{
    uint8_t buffer[8192];
    size_t cpus = SIZE_MAX;
    for (ckpt_bytes lines = read_small_file(membership, buffer, sizeof buffer); lines.size;) {
        ckpt_bytes group = ckpt_bytes_split(&lines, '\n'); /* ID:CONTROLLERS:GROUP */
        ckpt_bytes_split(&group, ':');
        ckpt_bytes controllers = ckpt_bytes_split(&group, ':');
        if (controllers.size == 0 || ckpt_bytes_contain(controllers, "cpu"))
            cpus = ckpt_min(cpus, hierarchy_cpus(mount, controllers, group));
    }
    return cpus;
}

size_t ckpt_cpu_count(void)
{
    cpu_set_t allowed;
    long cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                    : sysconf(_SC_NPROCESSORS_ONLN);
    return ckpt_min(cpus > 1 ? cpus : 1, ckpt_cgroup_cpus("/proc/self/cgroup", "/sys/fs/cgroup"));
}
