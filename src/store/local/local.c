#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "store/store.h"

/* Wraps for times centuries away, which are then still equal to themselves. */
static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * CKPT_SECOND + time.tv_nsec);
}

static ckpt_stat convert(const struct stat *native, bool is_link)
{
    ckpt_kind kind = S_ISDIR(native->st_mode) ? CKPT_KIND_FOLDER : CKPT_KIND_SPECIAL;
    return (ckpt_stat){.size = S_ISREG(native->st_mode) ? native->st_size : 0,
                       .mtime = nanoseconds(native->st_mtim),
                       .ctime = nanoseconds(native->st_ctim),
                       .device = native->st_dev,
                       .inode = native->st_ino,
                       .kind = S_ISREG(native->st_mode) ? CKPT_KIND_FILE : kind,
                       .is_link = is_link};
}

static int stat_at(int folder, const char *path, ckpt_stat *stat)
{
    struct stat native;
    if (fstatat(folder, path, &native, AT_SYMLINK_NOFOLLOW) != 0)
        return errno;
    bool is_link = S_ISLNK(native.st_mode);
    int error = is_link && fstatat(folder, path, &native, 0) != 0 ? errno : 0;
    if (error == 0)
        *stat = convert(&native, is_link);
    else if (error == ENOENT || error == ENOTDIR || error == ELOOP || error == ENAMETOOLONG)
        *stat = (ckpt_stat){.kind = CKPT_KIND_DANGLING, .is_link = true};
    else if (error == EACCES)
        *stat = (ckpt_stat){.kind = CKPT_KIND_DENIED, .is_link = true};
    else
        return error;
    return 0;
}

static int local_stat(const ckpt_store *store, const char *path, ckpt_stat *stat)
{
    (void)store;
    return stat_at(AT_FDCWD, path, stat);
}

static int visit_entries(DIR *folder, ckpt_visitor *visit, void *context)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            return errno;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        ckpt_stat stat;
        int error = stat_at(dirfd(folder), entry->d_name, &stat);
        if (error == ENOENT || error == ESTALE) /* deleted since it was listed */
            continue;
        if (error || !visit(context, entry->d_name, &stat))
            return error;
    }
}

static int local_list(const ckpt_store *store, const char *path, ckpt_visitor *visit, void *context)
{
    (void)store;
    DIR *folder = opendir(path);
    if (!folder)
        return errno;
    int error = visit_entries(folder, visit, context);
    closedir(folder);
    return error;
}

static int local_open(const ckpt_store *store, const char *path, ckpt_read_mode mode,
                      ckpt_handle *handle)
{
    (void)store;
    /* O_NONBLOCK, in case a FIFO has taken the file's place since it was listed. */
    int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    do
        handle->descriptor =
            mode == CKPT_READ_DIRECT ? ckpt_open_direct(path, flags) : open(path, flags);
    while (handle->descriptor < 0 && errno == EINTR);
    return handle->descriptor < 0 ? errno : 0;
}

static int local_flush(const ckpt_store *store, ckpt_handle handle)
{
    (void)store;
    /* A read-only file system has nothing to flush, and may say so with an error. */
    bool flushed =
        fdatasync(handle.descriptor) == 0 || errno == EINVAL || errno == EROFS || errno == EBADF;
    return flushed ? 0 : errno;
}

static int local_read(const ckpt_store *store, ckpt_handle handle, uint64_t offset, void *buffer,
                      size_t size, size_t *arrived)
{
    (void)store;
    for (*arrived = 0; *arrived < size;) {
        ssize_t got = pread(handle.descriptor, (uint8_t *)buffer + *arrived, size - *arrived,
                            (off_t)(offset + *arrived));
        /* A direct read that has reached the end cannot go on from its unaligned offset. */
        if (got == 0 || (got < 0 && errno == EINVAL && *arrived > 0))
            break;
        if (got < 0 && errno != EINTR)
            return errno;
        *arrived += got > 0 ? (size_t)got : 0;
    }
    return 0;
}

static void local_close(const ckpt_store *store, ckpt_handle handle)
{
    (void)store;
    close(handle.descriptor);
}

static int local_stat_open(const ckpt_store *store, ckpt_handle handle, ckpt_stat *stat)
{
    (void)store;
    struct stat native;
    if (fstat(handle.descriptor, &native) != 0)
        return errno;
    *stat = convert(&native, false);
    return native.st_nlink ? 0 : ESTALE;
}

static int local_read_link(const ckpt_store *store, const char *path, char text[PATH_MAX])
{
    (void)store;
    ssize_t size = readlink(path, text, PATH_MAX - 1);
    if (size < 0)
        return errno;
    text[size] = '\0';
    return 0;
}

static int local_resolve(const ckpt_store *store, const char *path, char resolved[PATH_MAX])
{
    (void)store;
    return realpath(path, resolved) ? 0 : errno;
}

static int local_space(const ckpt_store *store, const char *path, uint64_t *available,
                       uint64_t *total)
{
    (void)store;
    struct statvfs native;
    if (statvfs(path, &native) != 0)
        return errno;
    *available = (uint64_t)native.f_bavail * native.f_frsize;
    *total = native.f_flag & ST_RDONLY ? 0 : (uint64_t)native.f_blocks * native.f_frsize;
    return 0;
}

const ckpt_store ckpt_local_store = {
    .list = local_list,
    .stat = local_stat,
    .open = local_open,
    .read = local_read,
    .close = local_close,
    .flush = local_flush,
    .stat_open = local_stat_open,
    .read_link = local_read_link,
    .resolve = local_resolve,
    .space = local_space,
    .is_live = true,
};
