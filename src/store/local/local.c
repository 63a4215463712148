#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/waiting.h"
#include "store/local/cache.h"

/* Smaller reads are of metadata, which is often read again. */
#define LEAST_PAYLOAD (32 * CKPT_KIB)

enum { STAT_BLOCK_SIZE = 512 };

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
                       .is_link = is_link,
                       .has_holes = native->st_size / STAT_BLOCK_SIZE - native->st_blocks >=
                                    (off_t)(LEAST_PAYLOAD / STAT_BLOCK_SIZE)};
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

/* NULL at the end, and after a failure, which is then in `error`. */
static const char *next_name(DIR *folder, int *error)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        *error = entry ? 0 : errno;
        if (!entry || (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0))
            return entry ? entry->d_name : NULL;
    }
}

static int local_list_names(const ckpt_store *store, const char *path, ckpt_visitor *visit,
                            void *context)
{
    (void)store;
    DIR *folder = opendir(path);
    if (!folder)
        return errno;
    int error = 0;
    for (const char *name; (name = next_name(folder, &error)) && visit(context, name, NULL);)
        continue;
    closedir(folder);
    return error;
}

typedef struct {
    const char *name;
    ckpt_stat stat;
    int error;
} sighting;

typedef struct {
    DIR *folder;
    CKPT_LIST(sighting) batch;
    ckpt_pace pace;
} listing;

static void stat_sighting(void *context, size_t index)
{
    const listing *work = context;
    sighting *seen = &work->batch.items[index];
    seen->error = stat_at(dirfd(work->folder), seen->name, &seen->stat);
}

/* Returns whether the listing goes on. */
static bool pass_on(const sighting *seen, ckpt_visitor *visit, void *context, int *error)
{
    if (seen->error == ENOENT || seen->error == ESTALE) /* deleted since it was listed */
        return true;
    *error = seen->error;
    return !*error && visit(context, seen->name, &seen->stat);
}

/* For a file system that has turned out to be slow. */
static int visit_rest_together(listing *work, ckpt_visitor *visit, void *context)
{
    ckpt_arena arena;
    ckpt_arena_init(&arena, NULL, CKPT_UNKNOWN);
    int error = 0;
    for (const char *name; (name = next_name(work->folder, &error));)
        (void)CKPT_PUSH(&arena, &work->batch, (sighting){ckpt_arena_string(&arena, name)});
    error = arena.state == CKPT_ARENA_OK ? error : ENOMEM;
    if (!error)
        ckpt_overlap(work->batch.count, stat_sighting, work);
    CKPT_EACH (seen, &work->batch)
        if (error || !pass_on(seen, visit, context, &error))
            break;
    ckpt_arena_release(&arena);
    return error;
}

static int visit_entries(listing *work, ckpt_visitor *visit, void *context)
{
    int error = 0;
    for (int64_t now = ckpt_steady_clock(); !ckpt_pace_is_slow(&work->pace);
         now = ckpt_pace_note(&work->pace, now)) {
        sighting seen = {next_name(work->folder, &error)};
        if (!seen.name)
            return error;
        seen.error = stat_at(dirfd(work->folder), seen.name, &seen.stat);
        if (!pass_on(&seen, visit, context, &error))
            return error;
    }
    return visit_rest_together(work, visit, context);
}

static int local_list(const ckpt_store *store, const char *path, ckpt_visitor *visit, void *context)
{
    (void)store;
    listing work = {opendir(path)};
    if (!work.folder)
        return errno;
    int error = visit_entries(&work, visit, context);
    closedir(work.folder);
    return error;
}

static int local_open(const ckpt_store *store, const char *path, ckpt_read_mode mode,
                      ckpt_handle *handle)
{
    (void)store;
    /* O_NONBLOCK, in case a FIFO has taken the file's place since it was listed. */
    int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    handle->has_holes = false;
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
    bool flushed = fdatasync(handle.descriptor) == 0 || ckpt_is_unsupported(errno) ||
                   errno == EROFS || errno == EBADF;
    return flushed ? 0 : errno;
}

/* How much of the range is in the file, if all of that is a hole; otherwise 0. */
static size_t hole_size(int descriptor, uint64_t offset, size_t size)
{
    off_t end = ckpt_seek_data(descriptor, offset);
    if (end >= 0)
        return (uint64_t)end - offset >= size ? size : 0;
    end = errno == ENXIO ? lseek(descriptor, 0, SEEK_END) : 0;
    /* A writer may have appended between the two looks. */
    bool is_hole = end > (off_t)offset && ckpt_seek_data(descriptor, offset) < 0 && errno == ENXIO;
    return is_hole ? ckpt_min(size, (uint64_t)end - offset) : 0;
}

static int local_read(const ckpt_store *store, ckpt_handle handle, uint64_t offset, void *buffer,
                      size_t size, size_t *arrived)
{
    (void)store;
    bool is_payload = size >= LEAST_PAYLOAD;
    *arrived = is_payload && handle.has_holes ? hole_size(handle.descriptor, offset, size) : 0;
    if (*arrived)
        memset(buffer, 0, *arrived);
    while (*arrived < size) {
        ssize_t got = (is_payload ? ckpt_cache_read_through
                                  : pread)(handle.descriptor, (uint8_t *)buffer + *arrived,
                                           size - *arrived, (off_t)(offset + *arrived));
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
    .list_names = local_list_names,
    .flush = local_flush,
    .stat_open = local_stat_open,
    .read_link = local_read_link,
    .resolve = local_resolve,
    .space = local_space,
    .find_uncached = ckpt_cache_find_uncached,
    .evict = ckpt_cache_evict,
    .is_live = true,
};
