/*
 * Everything that changes the local file system, so that tests can fail or stop any one call.
 * Functions return 0 or an errno value, and take a NULL disk for the plain one.
 */
#ifndef CKPT_STORE_LOCAL_DISK_H
#define CKPT_STORE_LOCAL_DISK_H

#include <limits.h>
#include <sys/stat.h>

#include "base/bytes.h"

typedef struct {
    /*
     * Runs before each system call, on any thread; an errno value fails the call. `size` is NULL
     * except for a write, which it may shorten.
     */
    int (*admit)(void *context, const char *call, size_t *size);
    void *context;
} ckpt_disk;

enum { CKPT_NO_DESCRIPTOR = -1 };

/* These leave CKPT_NO_DESCRIPTOR on failure. Files are open for reading and writing. */

/* Exclusively; the umask applies to `mode`. */
int ckpt_disk_create(const ckpt_disk *disk, const char *path, mode_t mode, int *descriptor);

/*
 * An existing regular file, through any links; EINVAL for anything else. EACCES also on a mount
 * whose files can only be replaced.
 */
int ckpt_disk_open(const ckpt_disk *disk, const char *path, int *descriptor);

/* A file or folder, locked until it is closed if the file system can. EBUSY if another has it. */
int ckpt_disk_lock(const ckpt_disk *disk, const char *path, int *descriptor);

/* The same in two steps, for a file that is no link. It may be open for reading only. */
int ckpt_disk_open_to_lock(const ckpt_disk *disk, const char *path, int *descriptor);
int ckpt_disk_lock_descriptor(const ckpt_disk *disk, int descriptor);

/* Closes even when it fails, and leaves CKPT_NO_DESCRIPTOR, which it also accepts. */
int ckpt_disk_close(const ckpt_disk *disk, int *descriptor);

/* Fewer than `size` bytes arrive only at the end of the file. */
int ckpt_disk_read(const ckpt_disk *disk, int descriptor, uint64_t offset, void *buffer,
                   size_t size, size_t *arrived);
int ckpt_disk_write(const ckpt_disk *disk, int descriptor, uint64_t offset, ckpt_bytes bytes);
int ckpt_disk_truncate(const ckpt_disk *disk, int descriptor, uint64_t size);
int ckpt_disk_sync(const ckpt_disk *disk, int descriptor);
int ckpt_disk_chmod(const ckpt_disk *disk, int descriptor, mode_t mode);
int ckpt_disk_chown(const ckpt_disk *disk, int descriptor, uid_t owner, gid_t group);
int ckpt_disk_set_attribute(const ckpt_disk *disk, int descriptor, const char *name,
                            ckpt_bytes value);
int ckpt_disk_remove_attribute(const ckpt_disk *disk, int descriptor, const char *name);

/* In nanoseconds since 1970. As for a sync, it is no failure if the file system cannot. */
int ckpt_disk_set_mtime(const ckpt_disk *disk, int descriptor, int64_t mtime);

/* Of what the path leads to, after any links. */
int ckpt_disk_stat(const ckpt_disk *disk, const char *path, struct stat *status);

int ckpt_disk_rename(const ckpt_disk *disk, const char *from, const char *to);
int ckpt_disk_link(const ckpt_disk *disk, const char *from, const char *to);
int ckpt_disk_unlink(const ckpt_disk *disk, const char *path);
int ckpt_disk_mkdir(const ckpt_disk *disk, const char *path, mode_t mode);
int ckpt_disk_rmdir(const ckpt_disk *disk, const char *path);

/* Makes the creation, renaming or removal of `path` durable, by syncing the folder around it. */
int ckpt_disk_sync_name(const ckpt_disk *disk, const char *path);

#endif
