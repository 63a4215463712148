/* The operating system: time, processors, and all that only Linux has. */
#ifndef CKPT_BASE_SYSTEM_H
#define CKPT_BASE_SYSTEM_H

#include <sys/types.h>

#include "base/bytes.h"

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

/* Asks that a buffer, aligned to CKPT_HUGE_PAGE, be backed by pages of that size. */
enum { CKPT_HUGE_PAGE = 2 * 1024 * 1024 };
void ckpt_advise_huge_pages(void *buffer, size_t size);

/* What is mounted, in the form that getmntent reads. */
extern const char ckpt_mount_table[];

/* News of files that are made, finished or moved into a folder by this host. -1 brings none. */
int ckpt_events_open(const char *folder);
void ckpt_events_close(int events);

/* Whether there was news, which is discarded. Ends early for news and for a signal. */
bool ckpt_events_wait(int events, int64_t nanoseconds);

/* Whether a call failed because this file system has no such thing, as on FAT and bucket mounts. */
bool ckpt_is_unsupported(int error);

/* The rest return as system calls do: -1 with errno for a failure. */

/* As open, for reads that bypass the page cache. EINVAL where there are none. */
int ckpt_open_direct(const char *path, int flags);

/* The first byte from `offset` on that is in no hole. ENXIO if there is none. */
off_t ckpt_seek_data(int descriptor, uint64_t offset);

/*
 * As pread, but pages that it has to fetch do not stay in the page cache. EOPNOTSUPP before
 * Linux 6.14, and on many file systems.
 */
ssize_t ckpt_read_uncached(int descriptor, void *buffer, size_t size, off_t offset);

/*
 * Sets the lowest bit of one byte for each of the pages that is cached, from an offset at which a
 * page starts. All count as cached in a file that the user may not write and does not own.
 */
int ckpt_find_cached_pages(int descriptor, uint64_t offset, size_t size, uint8_t *pages);

/* A new private file in `folder` that has no name. */
int ckpt_open_unnamed(const char *folder);

/* The same, but in memory. */
int ckpt_open_in_memory(void);

/* As link. Like the calls below, it gives EOPNOTSUPP where a mount means that by EIO. */
int ckpt_link(const char *from, const char *to);

/* Extended attributes. A list of names, each ended by a NUL, and a value both fit the limit. */
enum { CKPT_ATTRIBUTE_LIMIT = 64 * 1024 };
ssize_t ckpt_attribute_list(const char *path, char *names, size_t capacity);
ssize_t ckpt_attribute_get(const char *path, const char *name, void *value, size_t capacity);
bool ckpt_attribute_exists(int descriptor, const char *name);
int ckpt_attribute_set(int descriptor, const char *name, ckpt_bytes value);
int ckpt_attribute_remove(int descriptor, const char *name);

/* The attribute that holds a file's ACL, and how those that hold any kind of ACL begin. */
#define CKPT_ACL_NAME "system.posix_acl_access"
#define CKPT_ACL_PREFIX "system."

/* What the least of a file's group may do, and the least of all users, as the bits of S_IRWXO. */
typedef struct {
    mode_t group, everyone;
} ckpt_rights;

/* By the file's mode and its ACL; none if that cannot be read. */
ckpt_rights ckpt_least_rights(const char *path, mode_t mode);

#endif
