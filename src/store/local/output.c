#include "store/local/output.h"

#include <errno.h>
#include <fcntl.h>

enum { PRIVATE_MODE = 0600, FILE_MODE = 0666 };

/* Locks a temporary file, unless another writer has meanwhile renamed or removed it. */
static int hold(const ckpt_output *output, int descriptor)
{
    struct stat held, named;
    int error = ckpt_disk_lock_descriptor(output->disk, descriptor);
    if (!error && (fstat(descriptor, &held) || lstat(output->temporary, &named)))
        return errno == ENOENT ? EBUSY : errno;
    return error || held.st_ino == named.st_ino ? error : EBUSY;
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
    if (!error && access)
        error = ckpt_access_set_owner(disk, output->descriptor, access);
    if (error)
        ckpt_output_abort(output);
    return error;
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
    /* Some file systems report a failed write only on close. Closing a copy keeps the lock. */
    int copy = error ? CKPT_NO_DESCRIPTOR : fcntl(output->descriptor, F_DUPFD_CLOEXEC, 0);
    if (!error)
        error = copy < 0 ? errno : ckpt_disk_close(output->disk, &copy);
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
    if (error == EPERM || error == ENOTSUP || error == ENOSYS)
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
    if (!output->is_in_place)
        (void)ckpt_disk_unlink(output->disk, output->temporary);
    (void)ckpt_disk_close(NULL, &output->descriptor);
    output->is_open = false;
}
