/*
 * Who may use a file that ckptcheck makes. Nobody gains access through it: what cannot be kept, or
 * said with an owner, a group and a mode, is left out. Functions return 0 or an errno value.
 */
#ifndef CKPT_STORE_LOCAL_ACCESS_H
#define CKPT_STORE_LOCAL_ACCESS_H

#include "store/local/disk.h"

typedef struct {
    uid_t owner; /* this and the group are the writer's if they are -1 */
    gid_t group;
    mode_t mode;
    bool is_narrowed;     /* by a file or folder that is closed to somebody */
    bool obeys_umask;     /* and the folder's default ACL, unless it is narrowed */
    const char *original; /* borrowed; whose ACL and extended attributes it gets, or NULL */
} ckpt_access;

/* The writer's, with at most this mode. */
static inline ckpt_access ckpt_access_make(mode_t mode)
{
    return (ckpt_access){(uid_t)-1, (gid_t)-1, mode};
}

/* All that the file at `path` has, for its replacement. */
int ckpt_access_of(const ckpt_disk *disk, const char *path, ckpt_access *access);

/* For a file that gets neither the ACL nor the attributes: cuts the mode to what the ACL allows. */
void ckpt_access_detach(ckpt_access *access);

/* The mode that lets nobody do more under `group`, which may be another than its own. */
mode_t ckpt_access_mode_under(const ckpt_access *access, gid_t group);

/*
 * Shuts out whoever cannot read the file `source`, or pass a folder on the way to it, and takes the
 * owner and group of the first that is closed to anybody. Call it for each file whose bytes the new
 * one gives away. The new one lies in `folder`, so the folders that guard that do not count.
 */
int ckpt_access_narrow(const ckpt_disk *disk, ckpt_access *access, const char *source,
                       const char *folder);

/* These give it to a file or folder that was made for its owner alone, in this order. */
int ckpt_access_set_owner(const ckpt_disk *disk, int descriptor, const ckpt_access *access);
int ckpt_access_grant(const ckpt_disk *disk, int descriptor, const ckpt_access *access);

/* Makes a folder for a file, closed to those to whom the file is. */
int ckpt_access_make_folder(const ckpt_disk *disk, const char *path, const ckpt_access *file);

#endif
