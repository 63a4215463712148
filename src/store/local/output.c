#include "store/local/output.h"

#include <errno.h>
#include <fcntl.h>

#include "base/source.h"
#include "base/system.h"

enum { PRIVATE_MODE = 0600, FILE_MODE = 0666, COPY_SIZE = 1024 * 1024 };

/* Some mounts number a file anew each time that they are asked. */
static bool is_same_file(const struct stat *held, const struct stat *named)
{
    return held->st_ino == named->st_ino || (held->st_nlink && held->st_size == named->st_size &&
                                             held->st_ctim.tv_sec == named->st_ctim.tv_sec &&
                                             held->st_ctim.tv_nsec == named->st_ctim.tv_nsec);
}

/* Locks a temporary file, unless another writer has meanwhile renamed or removed it. */
static int hold(const ckpt_output *output, int descriptor)
{
    struct stat held, named;
    int error = ckpt_disk_lock_descriptor(output->disk, descriptor);
    if (!error && (fstat(descriptor, &held) || lstat(output->temporary, &named)))
        return errno == ENOENT ? EBUSY : errno;
    return error || is_same_file(&held, &named) ? error : EBUSY;
}

static int remove_remains(const ckpt_output *output)
{
    int descriptor;
    int error = ckpt_disk_open_to_lock(output->disk, output->temporary, &descriptor);
    if (!error)
        error = hold(output, descriptor);
    if (!error)
        error = ckpt_disk_unlink(output->disk, output->temporary);
    (void)ckpt_disk_close(NULL, &descriptor);
    return error == ENOENT ? 0 : error;
}

static bool is_ordinary(const ckpt_access *access)
{
    return access->obeys_umask && !access->is_narrowed;
}

/* Of a file that was made for its owner alone, before anything is written to it. */
static int test_privacy(const ckpt_output *output)
{
    struct stat file, folder;
    if (fstat(output->descriptor, &file))
        return errno;
    mode_t surplus = file.st_mode & ~output->access.mode & (S_IRGRP | S_IROTH);
    if (!surplus)
        return 0;
    char path[PATH_MAX];
    const char *slash = strrchr(output->path, '/');
    (void)snprintf(path, sizeof path, "%.*s.", slash ? (int)(slash - output->path) + 1 : 0,
                   output->path);
    if (stat(path, &folder))
        return errno;
    bool is_open = (surplus & S_IRGRP && folder.st_mode & S_IXGRP) ||
                   (surplus & S_IROTH && folder.st_mode & S_IXOTH);
    return is_open ? CKPT_TOO_OPEN : 0;
}

int ckpt_output_open(ckpt_output *output, const ckpt_disk *disk, const char *path,
                     const ckpt_access *access)
{
    const ckpt_access usual = {(uid_t)-1, (gid_t)-1, FILE_MODE, .obeys_umask = true};
    *output = (ckpt_output){disk, CKPT_NO_DESCRIPTOR, access ? *access : usual};
    if (snprintf(output->temporary, PATH_MAX, "%s" CKPT_OUTPUT_SUFFIX, path) >= PATH_MAX)
        return ENAMETOOLONG;
    memcpy(output->path, path, strlen(path));
    mode_t mode = is_ordinary(&output->access) ? output->access.mode : PRIVATE_MODE;
    int error = ckpt_disk_create(disk, output->temporary, mode, &output->descriptor);
    if (error == EEXIST && !(error = remove_remains(output)))
        error = ckpt_disk_create(disk, output->temporary, mode, &output->descriptor);
    if (error)
        return error == EEXIST ? EBUSY : error;
    error = hold(output, output->descriptor);
    if (error == EBUSY) { /* the file is another's now */
        (void)ckpt_disk_close(NULL, &output->descriptor);
        return error;
    }
    output->is_open = true;
    if (!error && output->access.is_narrowed)
        error = test_privacy(output);
    if (!error && access)
        error = ckpt_access_set_owner(disk, output->descriptor, access);
    if (error)
        ckpt_output_abort(output);
    return error;
}

/* `patch` takes the place of the bytes at `offset`. */
static int copy_patched(ckpt_output *output, int descriptor, uint64_t offset, ckpt_bytes patch)
{
    uint8_t *buffer = malloc(COPY_SIZE);
    int error = buffer ? 0 : ENOMEM;
    size_t size = COPY_SIZE;
    for (uint64_t at = 0; !error && size == COPY_SIZE; at += size) {
        error = ckpt_disk_read(output->disk, descriptor, at, buffer, COPY_SIZE, &size);
        ckpt_range part =
            ckpt_range_overlap((ckpt_range){at, size}, (ckpt_range){offset, patch.size});
        if (part.size)
            memcpy(buffer + (part.offset - at), patch.data + (part.offset - offset), part.size);
        if (!error)
            error =
                ckpt_disk_write(output->disk, output->descriptor, at, (ckpt_bytes){buffer, size});
    }
    free(buffer);
    return error;
}

int ckpt_output_copy(ckpt_output *output, int descriptor)
{
    return copy_patched(output, descriptor, 0, (ckpt_bytes){0});
}

/* Some file systems store a file, or report a failed write, only on close. This keeps the lock. */
static int close_a_copy(const ckpt_disk *disk, int descriptor)
{
    int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    return copy < 0 ? errno : ckpt_disk_close(disk, &copy);
}

int ckpt_output_finish(ckpt_output *output)
{
    if (output->is_synced)
        return 0;
    int error = is_ordinary(&output->access)
                    ? 0
                    : ckpt_access_grant(output->disk, output->descriptor, &output->access);
    if (!error)
        error = ckpt_disk_sync(output->disk, output->descriptor);
    if (!error)
        error = close_a_copy(output->disk, output->descriptor);
    output->is_synced = !error;
    return error;
}

/* Renames the file, unless `error` has come first. */
static int put_in_place(ckpt_output *output, int error)
{
    if (!error)
        error = ckpt_disk_rename(output->disk, output->temporary, output->path);
    output->is_in_place = !error;
    ckpt_output_abort(output);
    return error ? error : ckpt_disk_sync_name(output->disk, output->path);
}

int ckpt_output_commit(ckpt_output *output)
{
    return put_in_place(output, ckpt_output_finish(output));
}

/* A link cannot replace a file that has appeared since. Where there are none, a rename must do. */
int ckpt_output_commit_new(ckpt_output *output)
{
    int error = ckpt_output_finish(output);
    if (error)
        return put_in_place(output, error);
    error = ckpt_disk_link(output->disk, output->temporary, output->path);
    struct stat status;
    if (error == EPERM || ckpt_is_unsupported(error))
        return put_in_place(output, lstat(output->path, &status) == 0 ? EEXIST : 0);
    output->is_in_place = !error;
    if (!error)
        error = ckpt_disk_unlink(output->disk, output->temporary);
    ckpt_output_abort(output);
    return error ? error : ckpt_disk_sync_name(output->disk, output->path);
}

void ckpt_output_abort(ckpt_output *output)
{
    if (!output->is_open)
        return;
    if (!output->is_in_place) {
        (void)close_a_copy(NULL, output->descriptor); /* or a mount would store it after all */
        (void)ckpt_disk_unlink(output->disk, output->temporary);
    }
    (void)ckpt_disk_close(NULL, &output->descriptor);
    output->is_open = false;
}

static int patch_a_copy(const ckpt_disk *disk, const char *path, uint64_t offset, ckpt_bytes bytes)
{
    ckpt_output output = {0};
    ckpt_access access;
    int old = open(path, O_RDONLY | O_CLOEXEC);
    int error = old < 0 ? errno : ckpt_access_of(disk, path, &access);
    if (!error)
        error = ckpt_output_open(&output, disk, path, &access);
    if (!error)
        error = copy_patched(&output, old, offset, bytes);
    (void)ckpt_disk_close(NULL, &old);
    if (!error)
        error = ckpt_output_commit(&output);
    ckpt_output_abort(&output);
    return error;
}

int ckpt_output_patch(const ckpt_disk *disk, const char *path, uint64_t offset, ckpt_bytes bytes)
{
    int descriptor;
    int error = ckpt_disk_open(disk, path, &descriptor);
    if (error == EACCES)
        return patch_a_copy(disk, path, offset, bytes);
    if (!error)
        error = ckpt_disk_write(disk, descriptor, offset, bytes);
    if (!error)
        error = ckpt_disk_sync(disk, descriptor);
    int late = ckpt_disk_close(disk, &descriptor);
    return error ? error : late;
}
