#include "store/local/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/system.h"

enum { MODE_BITS = 07777 };

static int admit(const ckpt_disk *disk, const char *call, size_t *size)
{
    return disk ? disk->admit(disk->context, call, size) : 0;
}

/* Sets errno as the call would have. */
static bool is_refused(const ckpt_disk *disk, const char *call)
{
    return (errno = admit(disk, call, NULL)) != 0;
}

static int open_path(const ckpt_disk *disk, const char *path, int flags, mode_t mode,
                     int *descriptor)
{
    do
        *descriptor = is_refused(disk, "open")
                          ? CKPT_NO_DESCRIPTOR
                          : open(path, flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, mode);
    while (*descriptor < 0 && errno == EINTR);
    return *descriptor < 0 ? errno : 0;
}

static int give_up(int *descriptor, int error)
{
    if (error)
        (void)ckpt_disk_close(NULL, descriptor);
    return error;
}

int ckpt_disk_create(const ckpt_disk *disk, const char *path, mode_t mode, int *descriptor)
{
    return open_path(disk, path, O_RDWR | O_CREAT | O_EXCL, mode, descriptor);
}

/* Such a mount opens the file all the same, but only to write it anew, and so refuses a read. */
static bool is_write_once(int descriptor)
{
    uint8_t byte;
    return pread(descriptor, &byte, 1, 0) < 0 && (errno == EPERM || errno == ESPIPE);
}

int ckpt_disk_open(const ckpt_disk *disk, const char *path, int *descriptor)
{
    struct stat status;
    int error = open_path(disk, path, O_RDWR, 0, descriptor);
    if (!error)
        error = fstat(*descriptor, &status) ? errno : S_ISREG(status.st_mode) ? 0 : EINVAL;
    if (!error && status.st_size && is_write_once(*descriptor))
        error = EACCES;
    return give_up(descriptor, error);
}

int ckpt_disk_open_to_lock(const ckpt_disk *disk, const char *path, int *descriptor)
{
    int error = open_path(disk, path, O_RDWR | O_NOFOLLOW, 0, descriptor);
    return error == EACCES ? open_path(disk, path, O_RDONLY | O_NOFOLLOW, 0, descriptor) : error;
}

/* Lustre and FUSE may have no locks, and NFS has none for what is only open for reading. */
int ckpt_disk_lock_descriptor(const ckpt_disk *disk, int descriptor)
{
    int error = is_refused(disk, "flock") || flock(descriptor, LOCK_EX | LOCK_NB) ? errno : 0;
    if (error == ENOLCK || error == EBADF || ckpt_is_unsupported(error))
        return 0;
    return error == EWOULDBLOCK ? EBUSY : error;
}

int ckpt_disk_lock(const ckpt_disk *disk, const char *path, int *descriptor)
{
    int error = open_path(disk, path, O_RDONLY, 0, descriptor);
    return give_up(descriptor, error ? error : ckpt_disk_lock_descriptor(disk, *descriptor));
}

int ckpt_disk_close(const ckpt_disk *disk, int *descriptor)
{
    if (*descriptor == CKPT_NO_DESCRIPTOR)
        return 0;
    int error = admit(disk, "close", NULL);
    if (close(*descriptor) && !error && errno != EINTR)
        error = errno;
    *descriptor = CKPT_NO_DESCRIPTOR;
    return error;
}

int ckpt_disk_read(const ckpt_disk *disk, int descriptor, uint64_t offset, void *buffer,
                   size_t size, size_t *arrived)
{
    for (*arrived = 0; *arrived < size;) {
        ssize_t count = is_refused(disk, "read")
                            ? -1
                            : pread(descriptor, (uint8_t *)buffer + *arrived, size - *arrived,
                                    (off_t)(offset + *arrived));
        if (count == 0)
            break;
        if (count > 0)
            *arrived += (size_t)count;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

int ckpt_disk_write(const ckpt_disk *disk, int descriptor, uint64_t offset, ckpt_bytes bytes)
{
    while (bytes.size) {
        size_t size = bytes.size;
        int error = admit(disk, "write", &size);
        ssize_t count = error ? 0 : pwrite(descriptor, bytes.data, size, (off_t)offset);
        if (count < 0 && errno == EINTR)
            continue;
        if (count <= 0)
            return error ? error : count ? errno : EIO;
        bytes = ckpt_bytes_after(bytes, (size_t)count);
        offset += (uint64_t)count;
    }
    return 0;
}

int ckpt_disk_truncate(const ckpt_disk *disk, int descriptor, uint64_t size)
{
    return is_refused(disk, "truncate") || ftruncate(descriptor, (off_t)size) ? errno : 0;
}

int ckpt_disk_sync(const ckpt_disk *disk, int descriptor)
{
    int error = is_refused(disk, "sync") || fsync(descriptor) ? errno : 0;
    return ckpt_is_unsupported(error) ? 0 : error;
}

int ckpt_disk_chmod(const ckpt_disk *disk, int descriptor, mode_t mode)
{
    return is_refused(disk, "chmod") || fchmod(descriptor, mode & MODE_BITS) ? errno : 0;
}

int ckpt_disk_chown(const ckpt_disk *disk, int descriptor, uid_t owner, gid_t group)
{
    return is_refused(disk, "chown") || fchown(descriptor, owner, group) ? errno : 0;
}

int ckpt_disk_set_attribute(const ckpt_disk *disk, int descriptor, const char *name,
                            ckpt_bytes value)
{
    return is_refused(disk, "setxattr") || ckpt_attribute_set(descriptor, name, value) ? errno : 0;
}

int ckpt_disk_remove_attribute(const ckpt_disk *disk, int descriptor, const char *name)
{
    return is_refused(disk, "removexattr") || ckpt_attribute_remove(descriptor, name) ? errno : 0;
}

int ckpt_disk_set_mtime(const ckpt_disk *disk, int descriptor, int64_t mtime)
{
    int64_t fraction = (mtime % CKPT_SECOND + CKPT_SECOND) % CKPT_SECOND;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                                     {(mtime - fraction) / CKPT_SECOND, fraction}};
    int error = is_refused(disk, "times") || futimens(descriptor, times) ? errno : 0;
    return ckpt_is_unsupported(error) ? 0 : error;
}

int ckpt_disk_stat(const ckpt_disk *disk, const char *path, struct stat *status)
{
    return is_refused(disk, "stat") || stat(path, status) ? errno : 0;
}

int ckpt_disk_rename(const ckpt_disk *disk, const char *from, const char *to)
{
    return is_refused(disk, "rename") || rename(from, to) ? errno : 0;
}

int ckpt_disk_link(const ckpt_disk *disk, const char *from, const char *to)
{
    return is_refused(disk, "link") || ckpt_link(from, to) ? errno : 0;
}

int ckpt_disk_unlink(const ckpt_disk *disk, const char *path)
{
    return is_refused(disk, "unlink") || unlink(path) ? errno : 0;
}

int ckpt_disk_mkdir(const ckpt_disk *disk, const char *path, mode_t mode)
{
    return is_refused(disk, "mkdir") || mkdir(path, mode) ? errno : 0;
}

int ckpt_disk_rmdir(const ckpt_disk *disk, const char *path)
{
    return is_refused(disk, "rmdir") || rmdir(path) ? errno : 0;
}

int ckpt_disk_sync_name(const ckpt_disk *disk, const char *path)
{
    const char *slash = strrchr(path, '/');
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%.*s.", slash ? (int)(slash - path) + 1 : 0, path) >=
        PATH_MAX)
        return ENAMETOOLONG;
    int descriptor;
    int error = open_path(disk, folder, O_RDONLY | O_DIRECTORY, 0, &descriptor);
    if (!error)
        error = ckpt_disk_sync(disk, descriptor);
    (void)ckpt_disk_close(NULL, &descriptor);
    return error;
}
