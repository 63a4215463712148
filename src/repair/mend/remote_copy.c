#include "repair/mend/remote_copy.h"

#include <errno.h>

#include "store/remote/remote.h"

/* Paths within a copy are appended to its root, each with a slash of its own. */
static bool add(ckpt_repair *repair, ckpt_copy copy)
{
    copy.root = ckpt_text_is(copy.root, "/") ? "" : copy.root;
    return CKPT_PUSH(&repair->arena, &repair->copies, copy);
}

static bool add_folder_around(ckpt_repair *repair, ckpt_copy copy)
{
    copy.root = ckpt_folder_above(repair, copy.root, 1);
    return add(repair, copy);
}

bool ckpt_add_remote_copy(ckpt_repair *repair, const char *url)
{
    ckpt_arena *arena = &repair->arena;
    ckpt_copy copy = {.shown = ckpt_path_trim(arena, ckpt_target_shown(arena, url))};
    if (!(copy.store = ckpt_repair_open_store(repair, url, &copy.root)))
        return false;
    int error = copy.store->stat(copy.store, copy.root, &copy.stat);
    if (error != ENOENT)
        return ckpt_store_did(repair, copy.store, error, copy.root) && add(repair, copy);
    /* A checkpoint's prefix stands for its folder. Without listings, a folder looks the same. */
    copy.stat = (ckpt_stat){.kind = CKPT_KIND_FOLDER};
    if (copy.store->lists_partly)
        return add(repair, copy) && add_folder_around(repair, copy);
    ckpt_probe probe = {arena, copy.store};
    if (ckpt_has_prefix(&probe, ckpt_folder_above(repair, copy.root, 1), ckpt_path_name(copy.root)))
        return add_folder_around(repair, copy);
    return ckpt_repair_refuse(repair, "%s: no such object, folder or checkpoint prefix",
                              copy.shown);
}
