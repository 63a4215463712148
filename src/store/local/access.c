#include "store/local/access.h"

#include <errno.h>
#include <limits.h>

#include "base/system.h"
#include "base/text.h"

enum { GROUP_SHIFT = 3 };

int ckpt_access_of(const ckpt_disk *disk, const char *path, ckpt_access *access)
{
    struct stat status;
    int error = ckpt_disk_stat(disk, path, &status);
    if (!error)
        *access = (ckpt_access){status.st_uid, status.st_gid, status.st_mode & ALLPERMS,
                                .original = path};
    return error;
}

void ckpt_access_detach(ckpt_access *access)
{
    if (access->original && ckpt_attribute_get(access->original, CKPT_ACL_NAME, NULL, 0) >= 0) {
        ckpt_rights least = ckpt_least_rights(access->original, access->mode);
        access->mode &= S_IRWXU | least.group << GROUP_SHIFT | least.everyone;
    }
    access->original = NULL;
}

/* Under another group, any user may have moved into the group's class or out of it. */
mode_t ckpt_access_mode_under(const ckpt_access *access, gid_t group)
{
    if (access->group == group)
        return access->mode;
    ckpt_access plain = *access;
    ckpt_access_detach(&plain);
    mode_t everyone = plain.mode >> GROUP_SHIFT & plain.mode & S_IRWXO;
    return (plain.mode & S_IRWXU) | everyone << GROUP_SHIFT | everyone;
}

static int narrow_to(const ckpt_disk *disk, ckpt_access *access, const char *path)
{
    struct stat status;
    int error = ckpt_disk_stat(disk, path, &status);
    if (error)
        return error;
    mode_t needed = S_ISDIR(status.st_mode) ? S_IXOTH : S_IROTH;
    ckpt_rights least = ckpt_least_rights(path, status.st_mode);
    if (least.everyone & needed)
        return 0;
    ckpt_access_detach(access);
    if (!access->is_narrowed) {
        if (access->group != (gid_t)-1)
            access->mode = ckpt_access_mode_under(access, status.st_gid);
        access->owner = status.st_uid;
        access->group = status.st_gid;
    } else if (access->owner != status.st_uid) {
        access->owner = (uid_t)-1; /* the writer has read them all */
    }
    bool admits_group = least.group & needed && access->group == status.st_gid;
    access->mode &= admits_group ? S_IRWXU | S_IRWXG : S_IRWXU;
    access->is_narrowed = true;
    return 0;
}

int ckpt_access_narrow(const ckpt_disk *disk, ckpt_access *access, const char *source,
                       const char *folder)
{
    char path[PATH_MAX], guarded[PATH_MAX];
    if (!realpath(source, path) || !realpath(folder, guarded))
        return errno;
    int error = 0;
    while (!error && path[0] && !ckpt_text_is(path, guarded) && !ckpt_path_below(path, guarded)) {
        error = narrow_to(disk, access, path);
        *strrchr(path, '/') = '\0';
    }
    return error;
}

/* It is not the writer's to set, or the file system has no such thing, like FAT and buckets. */
static int unless_unavailable(int error)
{
    return error == EPERM || ckpt_is_unsupported(error) ? 0 : error;
}

int ckpt_access_set_owner(const ckpt_disk *disk, int descriptor, const ckpt_access *access)
{
    int error = ckpt_disk_chown(disk, descriptor, access->owner, access->group);
    if (error == EPERM || error == EINVAL)
        error = ckpt_disk_chown(disk, descriptor, (uid_t)-1, access->group);
    return unless_unavailable(error);
}

/* A mode without its ACL may be wider, and only a POSIX ACL can be made up for by cutting it. */
static int copy_attributes(const ckpt_disk *disk, int descriptor, const char *original,
                           bool copies_acls)
{
    char *names = malloc((size_t)2 * CKPT_ATTRIBUTE_LIMIT);
    if (!names)
        return ENOMEM;
    uint8_t *value = (uint8_t *)names + CKPT_ATTRIBUTE_LIMIT;
    ssize_t total = ckpt_attribute_list(original, names, CKPT_ATTRIBUTE_LIMIT);
    int error = total < 0 ? unless_unavailable(errno) : 0;
    for (ssize_t at = 0; !error && at < total; at += (ssize_t)strlen(names + at) + 1) {
        const char *name = names + at;
        if (ckpt_text_starts(name, CKPT_ACL_PREFIX) != copies_acls)
            continue;
        ssize_t size = ckpt_attribute_get(original, name, value, CKPT_ATTRIBUTE_LIMIT);
        error = size < 0 ? errno
                         : ckpt_disk_set_attribute(disk, descriptor, name,
                                                   (ckpt_bytes){value, (size_t)size});
        if (!copies_acls || ckpt_text_is(name, CKPT_ACL_NAME))
            error = error == EACCES ? 0 : unless_unavailable(error);
    }
    free(names);
    return error;
}

int ckpt_access_grant(const ckpt_disk *disk, int descriptor, const ckpt_access *access)
{
    struct stat status;
    if (fstat(descriptor, &status))
        return errno;
    bool has_group = access->group == (gid_t)-1 || access->group == status.st_gid;
    mode_t mode = has_group ? access->mode : ckpt_access_mode_under(access, status.st_gid);
    if (access->owner != status.st_uid)
        mode &= ~(mode_t)S_ISUID;
    /* The mode would put in force what it has inherited from the folder's default ACL. */
    int error = ckpt_disk_remove_attribute(disk, descriptor, CKPT_ACL_NAME);
    error = error == ENODATA ? 0 : unless_unavailable(error);
    if (ckpt_attribute_exists(descriptor, CKPT_ACL_NAME))
        mode &= ~(mode_t)(S_IRWXG | S_IRWXO);
    if (!error && access->original)
        error = copy_attributes(disk, descriptor, access->original, false);
    if (!error && access->original && has_group)
        error = copy_attributes(disk, descriptor, access->original, true);
    if (!ckpt_attribute_exists(descriptor, CKPT_ACL_NAME)) {
        ckpt_access plain = {.mode = mode, .original = has_group ? access->original : NULL};
        ckpt_access_detach(&plain);
        mode = plain.mode;
    }
    return error ? error : unless_unavailable(ckpt_disk_chmod(disk, descriptor, mode));
}

int ckpt_access_make_folder(const ckpt_disk *disk, const char *path, const ckpt_access *file)
{
    bool is_public = file->mode & S_IROTH;
    ckpt_access access = {file->owner, file->group,
                          S_IRWXU | (file->mode & S_IRGRP ? S_IRGRP | S_IXGRP : 0)};
    int descriptor = CKPT_NO_DESCRIPTOR;
    int error = ckpt_disk_mkdir(disk, path, is_public ? ACCESSPERMS : S_IRWXU);
    if (!error)
        error = ckpt_disk_lock(disk, path, &descriptor);
    if (!error)
        error = ckpt_access_set_owner(disk, descriptor, &access);
    if (!error && !is_public)
        error = ckpt_access_grant(disk, descriptor, &access);
    (void)ckpt_disk_close(NULL, &descriptor);
    return error ? error : ckpt_disk_sync_name(disk, path);
}
