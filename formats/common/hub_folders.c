#include "common/hub_folders.h"

#include <errno.h>

const ckpt_hub_repository_kind *ckpt_hub_kind_of(const ckpt_entry *folder)
{
    static const ckpt_hub_repository_kind kinds[] = {{"models--", ""},
                                                     {"datasets--", " --repo-type dataset"},
                                                     {"spaces--", " --repo-type space"},
                                                     {"kernels--", " --repo-type kernel"}};
    for (size_t i = 0; i < CKPT_COUNT(kinds); i++)
        if (ckpt_text_starts(folder->name, kinds[i].prefix))
            return &kinds[i];
    return NULL;
}

bool ckpt_hub_is_repository(ckpt_job *job, ckpt_entry *folder)
{
    if (!ckpt_is_folder(folder))
        return false;
    bool has_snapshots = ckpt_is_folder(ckpt_child(job, folder, "snapshots"));
    if (ckpt_hub_kind_of(folder))
        return has_snapshots || ckpt_is_folder(ckpt_child(job, folder, "blobs")) ||
               ckpt_is_folder(ckpt_child(job, folder, ".no_exist"));
    /* Mounted into a container, it has another name. */
    return has_snapshots && ckpt_is_folder(ckpt_child(job, folder, "blobs")) &&
           (ckpt_child(job, folder, "refs") || ckpt_child(job, folder, "trees"));
}

/* A folder above the target may be someone else's home, whose .cache is theirs alone. */
static bool is_closed(ckpt_entry *cache)
{
    ckpt_entry *inner = NULL;
    return ckpt_is_folder(cache) && !ckpt_is_wanted(cache) &&
           (ckpt_entry_child(cache, "huggingface", &inner) == EACCES ||
            (inner && inner->stat.kind == CKPT_KIND_DENIED));
}

ckpt_entry *ckpt_hub_local_records(ckpt_job *job, ckpt_entry *folder)
{
    if (is_closed(ckpt_child(job, folder, ".cache")))
        return NULL;
    ckpt_entry *records = ckpt_child(job, folder, ".cache/huggingface/download");
    return ckpt_is_folder(records) ? records : NULL;
}

bool ckpt_hub_locate(ckpt_job *job, ckpt_entry *folder, ckpt_hub_location *found)
{
    const char *path = "";
    for (ckpt_entry *root = folder; root; root = root->parent) {
        *found = (ckpt_hub_location){root, path};
        if (root->parent && ckpt_text_is(root->parent->name, "snapshots") &&
            ckpt_hub_is_repository(job, root->parent->parent))
            return true;
        ckpt_entry *records = ckpt_hub_local_records(job, root);
        found->records = path[0] ? ckpt_child(job, records, path) : records;
        if (found->records)
            return true;
        path = ckpt_path_join(ckpt_scratch(job), root->name, path);
    }
    return false;
}

bool ckpt_hub_is_download(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_hub_location found;
    return ckpt_hub_locate(job, folder, &found);
}
