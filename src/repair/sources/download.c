#include "repair/sources/download.h"

#include <errno.h>
#include <ftw.h>

enum { OPEN_FOLDERS = 16 };

ckpt_download *ckpt_download_of(ckpt_repair *repair, const char *key)
{
    ckpt_map_value *slot =
        ckpt_map_put(&repair->arena, &repair->downloads, ckpt_bytes_of(key), NULL);
    if (slot && !slot->pointer)
        slot->pointer = CKPT_NEW(&repair->arena, ckpt_download);
    return slot ? slot->pointer : NULL;
}

const char *ckpt_download_folder(ckpt_repair *repair)
{
    char above[PATH_MAX], path[2 * PATH_MAX];
    int error = realpath(ckpt_spool_folder(), above) ? 0 : errno;
    if (!error) {
        (void)snprintf(path, sizeof path, "%s/ckptcheck-XXXXXX", above);
        error = mkdtemp(path) ? 0 : errno;
    }
    if (!ckpt_repair_ok(repair, error, ckpt_spool_folder()))
        return NULL;
    const char *folder = ckpt_arena_string(&repair->arena, path);
    if (folder[0] && CKPT_PUSH(&repair->arena, &repair->download_folders, folder))
        return folder;
    ckpt_remove_tree(path);
    return NULL;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    (void)remove(path);
    return 0;
}

void ckpt_remove_tree(const char *path)
{
    (void)nftw(path, remove_one, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

void ckpt_end_downloads(ckpt_repair *repair)
{
    CKPT_EACH (folder, &repair->download_folders)
        ckpt_remove_tree(*folder);
}
