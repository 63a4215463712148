/* Which file of which commit a file in a cache or in a local folder is. */
#include "hub/download.h"

/* A link below `folder` to the blob of that name. */
static ckpt_entry *link_to(ckpt_job *job, ckpt_entry *folder, const char *blob, unsigned depth)
{
    ckpt_entries children = ckpt_children(job, folder);
    CKPT_EACH (child, &children) {
        const char *text = (*child)->stat.is_link ? ckpt_link_text(job, *child) : NULL;
        if (text && ckpt_text_is(ckpt_path_name(text), blob))
            return *child;
        bool is_entered = !text && ckpt_is_folder(*child) && depth < CKPT_HUB_MAX_DEPTH;
        ckpt_entry *below = is_entered ? link_to(job, *child, blob, depth + 1) : NULL;
        if (below)
            return below;
    }
    return NULL;
}

/* Older releases of transformers wrote this, and it may be that of the model's base. */
static const char *name_in_config(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entry *config = ckpt_child(job, folder, "config.json");
    const ckpt_json *settings = ckpt_is_file(config) ? ckpt_peek_json(job, config) : NULL;
    return ckpt_json_string(ckpt_json_member(settings, "_name_or_path"));
}

ckpt_origin ckpt_hub_trace(ckpt_job *job, ckpt_entry *file)
{
    ckpt_entry *folder = file->parent;
    if (ckpt_text_is(folder->name, "blobs") && ckpt_hub_is_repository(job, folder->parent))
        file = link_to(job, ckpt_child(job, folder->parent, "snapshots"), file->name, 0);
    ckpt_hub_location found;
    if (!file || !ckpt_hub_locate(job, file->parent, &found))
        return (ckpt_origin){0};
    ckpt_origin origin = {CKPT_ORIGIN_HUB,
                          .path = ckpt_path_join(ckpt_scratch(job), found.path, file->name)};
    if (!found.records) {
        origin.name = found.root->parent->parent->name;
        origin.version = found.root->name;
        return origin;
    }
    /* People put files of their own there too. One that never arrived is shown as empty. */
    if (file->stat.size && !ckpt_childf(job, found.records, "%s.metadata", file->name))
        return (ckpt_origin){0};
    origin.version = ckpt_hub_local_commit(job, found.records, file->name);
    origin.guess = name_in_config(job, found.root);
    return origin;
}
