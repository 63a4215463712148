#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/posix_acl.h>
#include <poll.h>
#include <sched.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { FUSE_TYPE = 0x65735546 };

const char ckpt_mount_table[] = "/proc/self/mounts";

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
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return CKPT_LITERAL("");
    size_t size = 0;
    for (ssize_t got; (got = read(file, buffer + size, capacity - size)) > 0;)
        size += (size_t)got;
    close(file);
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
    group.size -= ckpt_bytes_is(group, "/");
    size_t cpus = group_cpus(folder, group, controllers.size == 0);
    while (group.size)
        if (group.data[--group.size] == '/')
            cpus = ckpt_min(cpus, group_cpus(folder, group, controllers.size == 0));
    return cpus;
}

static bool has_cpu_controller(ckpt_bytes controllers)
{
    while (controllers.size)
        if (ckpt_bytes_is(ckpt_bytes_split(&controllers, ','), "cpu"))
            return true;
    return false;
}

size_t ckpt_cgroup_cpus(const char *membership, const char *mount)
{
    uint8_t buffer[8192];
    size_t cpus = SIZE_MAX;
    for (ckpt_bytes lines = read_small_file(membership, buffer, sizeof buffer); lines.size;) {
        ckpt_bytes group = ckpt_bytes_split(&lines, '\n'); /* ID:CONTROLLERS:GROUP */
        ckpt_bytes_split(&group, ':');
        ckpt_bytes controllers = ckpt_bytes_split(&group, ':');
        if (controllers.size == 0 || has_cpu_controller(controllers))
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

void ckpt_advise_huge_pages(void *buffer, size_t size)
{
    (void)madvise(buffer, size - size % CKPT_HUGE_PAGE, MADV_HUGEPAGE);
}

int ckpt_events_open(const char *folder)
{
    int events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (events >= 0)
        inotify_add_watch(events, folder, IN_CREATE | IN_CLOSE_WRITE | IN_MOVED_TO);
    return events;
}

void ckpt_events_close(int events)
{
    if (events >= 0)
        close(events);
}

bool ckpt_events_wait(int events, int64_t nanoseconds)
{
    char discarded[4096];
    bool has_news = false;
    if (poll(&(struct pollfd){events, POLLIN}, 1, (int)(nanoseconds / CKPT_MILLISECOND) + 1) > 0)
        while (read(events, discarded, sizeof discarded) > 0)
            has_news = true;
    return has_news;
}

bool ckpt_is_unsupported(int error)
{
    return error == EOPNOTSUPP || error == ENOSYS || error == EINVAL;
}

int ckpt_open_direct(const char *path, int flags)
{
    int descriptor = open(path, flags | O_DIRECT);
    if (descriptor < 0 && ckpt_is_unsupported(errno))
        errno = EINVAL;
    return descriptor;
}

off_t ckpt_seek_data(int descriptor, uint64_t offset)
{
    return lseek(descriptor, (off_t)offset, SEEK_DATA);
}

ssize_t ckpt_read_uncached(int descriptor, void *buffer, size_t size, off_t offset)
{
    enum { DONTCACHE = 0x80 }; /* RWF_DONTCACHE, which older headers lack */
    ssize_t got = preadv2(descriptor, &(struct iovec){buffer, size}, 1, offset, DONTCACHE);
    /* Sandboxes have their own ways to refuse a call or a flag. */
    if (got < 0 && (errno == ENOSYS || errno == EINVAL || errno == EPERM))
        errno = EOPNOTSUPP;
    return got;
}

/* The mapping is never touched, so a file that shrinks raises no signal. */
int ckpt_find_cached_pages(int descriptor, uint64_t offset, size_t size, uint8_t *pages)
{
    void *mapping = mmap(NULL, size, PROT_NONE, MAP_SHARED, descriptor, (off_t)offset);
    if (mapping == MAP_FAILED)
        return -1;
    int result = mincore(mapping, size, pages);
    munmap(mapping, size);
    return result;
}

int ckpt_open_unnamed(const char *folder)
{
    int descriptor = open(folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    if (descriptor >= 0 || (!ckpt_is_unsupported(errno) && errno != EISDIR))
        return descriptor;
    /* NFS and some others cannot make a file without a name, so there it has one for a moment. */
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/ckptcheck-XXXXXX", folder);
    descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor >= 0)
        unlink(path);
    return descriptor;
}

int ckpt_open_in_memory(void)
{
    return memfd_create("ckptcheck", MFD_CLOEXEC);
}

/*
 * rclone 1.60 answers EIO to every call that it does not implement. This takes a call's result, and
 * the file by its path or else by its descriptor.
 */
static ssize_t as_meant(ssize_t result, const char *path, int descriptor)
{
    struct statfs mount;
    if (result < 0 && errno == EIO) {
        bool is_known = (path ? statfs(path, &mount) : fstatfs(descriptor, &mount)) == 0;
        errno = is_known && mount.f_type == FUSE_TYPE ? EOPNOTSUPP : EIO;
    }
    return result;
}

int ckpt_link(const char *from, const char *to)
{
    return (int)as_meant(link(from, to), from, -1);
}

ssize_t ckpt_attribute_list(const char *path, char *names, size_t capacity)
{
    return as_meant(listxattr(path, names, capacity), path, -1);
}

ssize_t ckpt_attribute_get(const char *path, const char *name, void *value, size_t capacity)
{
    return as_meant(getxattr(path, name, value, capacity), path, -1);
}

bool ckpt_attribute_exists(int descriptor, const char *name)
{
    return fgetxattr(descriptor, name, NULL, 0) >= 0;
}

int ckpt_attribute_set(int descriptor, const char *name, ckpt_bytes value)
{
    return (int)as_meant(fsetxattr(descriptor, name, value.data, value.size, 0), NULL, descriptor);
}

int ckpt_attribute_remove(int descriptor, const char *name)
{
    return (int)as_meant(fremovexattr(descriptor, name), NULL, descriptor);
}

/* With an ACL, the group's bits in the mode are only a limit, and an entry may shut a user out. */
ckpt_rights ckpt_least_rights(const char *path, mode_t mode)
{
    enum { GROUP_SHIFT = 3, ACL_HEADER_SIZE = 4, ACL_ENTRY_SIZE = 8, MOST_ACL_ENTRIES = 512 };
    uint8_t acl[ACL_HEADER_SIZE + MOST_ACL_ENTRIES * ACL_ENTRY_SIZE];
    ssize_t size = ckpt_attribute_get(path, CKPT_ACL_NAME, acl, sizeof acl);
    if (size < 0 && errno != ENODATA && !ckpt_is_unsupported(errno))
        return (ckpt_rights){0};
    ckpt_rights least = {mode >> GROUP_SHIFT & S_IRWXO, mode & S_IRWXO};
    for (ssize_t at = ACL_HEADER_SIZE; at + ACL_ENTRY_SIZE <= size; at += ACL_ENTRY_SIZE) {
        mode_t tag = ckpt_load_u16le(acl + at), allowed = ckpt_load_u16le(acl + at + 2);
        if (tag == ACL_USER || tag == ACL_GROUP_OBJ)
            least.group &= allowed;
        else if (tag == ACL_GROUP)
            least.everyone &= allowed;
    }
    least.everyone &= least.group;
    return least;
}
