/* Finding files by name, and following links. */
#include <errno.h>

#include "reader/job.h"

/* A closed folder beside or above the targets only hides neighbours that may not exist. */
static void fail_in(ckpt_job *job, ckpt_entry *folder, int error)
{
    if (error && (error != EACCES || ckpt_is_wanted(folder) || job->format))
        ckpt_job_fail(job, folder, error);
}

ckpt_entries ckpt_children(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entries children = {0};
    if (ckpt_is_folder(folder))
        fail_in(job, folder, ckpt_entry_list(folder, &children));
    return children;
}

ckpt_entries ckpt_children_from(ckpt_job *job, ckpt_entry *folder, const char *prefix)
{
    ckpt_entries children = {0};
    if (ckpt_is_folder(folder))
        fail_in(job, folder, ckpt_entry_list_from(folder, prefix, &children));
    return children;
}

/* A web server is asked about each name, so those too are asked for together. */
static bool must_wait(ckpt_job *job, ckpt_entry *folder, const char *name)
{
    if (!folder->tree->store->lists_partly)
        return false;
    if (job->may_rehearse && !ckpt_entry_knows_child(folder, name))
        ckpt_rehearse(job);
    return job->rehearsal && ckpt_rehearsal_defers_name(job, folder, name);
}

static ckpt_entry *step_to(ckpt_job *job, ckpt_entry *folder, ckpt_bytes name)
{
    char terminated[PATH_MAX];
    if (!ckpt_is_folder(folder) || name.size >= sizeof terminated)
        return NULL;
    if (name.size == 0 || ckpt_bytes_is(name, "."))
        return folder;
    if (ckpt_bytes_is(name, ".."))
        return folder->parent;
    memcpy(terminated, name.data, name.size);
    terminated[name.size] = '\0';
    if (must_wait(job, folder, terminated))
        return NULL;
    ckpt_entry *child = NULL;
    fail_in(job, folder, ckpt_entry_child(folder, terminated, &child));
    if (!child || child->stat.kind != CKPT_KIND_DENIED)
        return child;
    fail_in(job, child, EACCES);
    return NULL;
}

static ckpt_entry *follow(ckpt_job *job, ckpt_entry *entry, const char *path)
{
    for (ckpt_bytes rest = ckpt_bytes_of(path); entry && rest.size;)
        entry = step_to(job, entry, ckpt_bytes_split(&rest, '/'));
    return entry;
}

ckpt_entry *ckpt_child(ckpt_job *job, ckpt_entry *folder, const char *path)
{
    if (!path[0] || !ckpt_path_stays_inside(path))
        return NULL;
    /* Such a store learns of the folders on the way by finding the file. */
    if (ckpt_is_folder(folder) && folder->tree->store->lists_partly && strchr(path, '/')) {
        int error = ckpt_entry_restat(folder, path, &(ckpt_stat){0});
        fail_in(job, folder, error == ENOENT || error == ENOTDIR ? 0 : error);
    }
    return follow(job, folder, path);
}

ckpt_entry *ckpt_childf(ckpt_job *job, ckpt_entry *folder, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    return length >= 0 && length < PATH_MAX ? ckpt_child(job, folder, path) : NULL;
}

const char *ckpt_link_text(ckpt_job *job, ckpt_entry *link)
{
    if (!link || !link->stat.is_link || !link->tree->store->read_link)
        return NULL;
    const ckpt_store *store = link->tree->store;
    char path[PATH_MAX];
    char text[PATH_MAX];
    int error = ckpt_entry_store_path(link, NULL, path);
    if (!error)
        error = store->read_link(store, path, text);
    if (error)
        ckpt_job_fail(job, link, error);
    return error ? NULL : ckpt_arena_string(ckpt_scratch(job), text);
}

ckpt_entry *ckpt_link_hop(ckpt_job *job, ckpt_entry *link)
{
    const char *text = ckpt_link_text(job, link);
    if (!text || !text[0])
        return NULL;
    return follow(job, text[0] == '/' ? link->tree->root : link->parent, text);
}

const char *ckpt_path_of(ckpt_job *job, const ckpt_entry *entry)
{
    return ckpt_entry_path(ckpt_scratch(job), entry);
}
