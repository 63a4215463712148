/* Finds what stands for a damaged file in other copies of the target. */
#include <errno.h>

#include "repair/sources/sources.h"
#include "store/probe.h"
#include "store/remote/remote.h"

/* Whether the folder has files of a checkpoint with that prefix. */
static bool has_prefix(ckpt_probe *probe, const char *folder, const char *prefix)
{
    ckpt_strings names = ckpt_probe_list(probe, folder);
    CKPT_EACH (name, &names)
        if (ckpt_text_starts(*name, prefix) && (*name)[strlen(prefix)] == '.')
            return true;
    return false;
}

/* The longest end of the target's folder that is a folder in the copy too, or NULL. */
static const char *find_inner_folder(ckpt_repair *repair, const ckpt_copy *copy)
{
    if (copy->stat.kind != CKPT_KIND_FOLDER || copy->store->lists_partly)
        return NULL;
    ckpt_probe probe = {&repair->arena, copy->store};
    for (const char *end = repair->home; end && end[0] && end[1]; end = strchr(end + 1, '/'))
        if (ckpt_probe_is(&probe, ckpt_arena_printf(probe.arena, "%s%s", copy->root, end),
                          CKPT_KIND_FOLDER))
            return end;
    return NULL;
}

/* Paths within a copy are appended to its root, each with a slash of its own. */
static bool add(ckpt_repair *repair, ckpt_copy copy)
{
    copy.root = ckpt_text_is(copy.root, "/") ? "" : copy.root;
    copy.inner_folder = find_inner_folder(repair, &copy);
    return CKPT_PUSH(&repair->arena, &repair->copies, copy);
}

static bool add_folder_around(ckpt_repair *repair, ckpt_copy copy)
{
    copy.root = ckpt_folder_above(repair, copy.root, 1);
    return add(repair, copy);
}

static bool add_remote_copy(ckpt_repair *repair, const char *url)
{
    ckpt_arena *arena = &repair->arena;
    ckpt_copy copy = {.shown = ckpt_path_trim(arena, ckpt_target_shown(arena, url))};
    if (!(copy.store = ckpt_repair_open_store(repair, url, &copy.root)))
        return false;
    int error = copy.store->stat(copy.store, copy.root, &copy.stat);
    if (error != ENOENT)
        return ckpt_repair_store_ok(repair, copy.store, error, copy.root) && add(repair, copy);
    /* A checkpoint's prefix stands for its folder. Without listings, a folder looks the same. */
    copy.stat = (ckpt_stat){.kind = CKPT_KIND_FOLDER};
    if (copy.store->lists_partly)
        return add(repair, copy) && add_folder_around(repair, copy);
    ckpt_probe probe = {arena, copy.store};
    if (has_prefix(&probe, ckpt_folder_above(repair, copy.root, 1), ckpt_path_name(copy.root)))
        return add_folder_around(repair, copy);
    return ckpt_repair_fail(repair, "%s: no such object, folder or checkpoint prefix", copy.shown);
}

bool ckpt_add_copy(ckpt_repair *repair, const char *spelling)
{
    if (ckpt_is_url(spelling))
        return add_remote_copy(repair, spelling);
    ckpt_probe probe = {&repair->arena, repair->request.store};
    ckpt_copy copy = {probe.store, ckpt_probe_resolve(&probe, spelling),
                      ckpt_path_trim(probe.arena, spelling)};
    if (!copy.root) { /* a checkpoint's prefix stands for its folder */
        const char *name = ckpt_path_name(copy.shown);
        const char *folder = ckpt_path_beside(probe.arena, copy.shown, ".");
        if (name[0] && has_prefix(&probe, folder, name))
            copy.root = ckpt_probe_resolve(&probe, folder);
    }
    if (probe.failure)
        return ckpt_repair_fail(repair, "%s", probe.failure);
    int error = copy.root ? copy.store->stat(copy.store, copy.root, &copy.stat) : ENOENT;
    return ckpt_repair_ok(repair, error, spelling) && add(repair, copy);
}

/* NULL unless the copy has such a file. */
static const ckpt_file_source *find_file(ckpt_repair *repair, const ckpt_copy *copy,
                                         const char *below, ckpt_stat *stat)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s%s", copy->root, below) >= (int)sizeof path)
        return NULL;
    int error = copy->store->stat(copy->store, path, stat);
    if (error == ENOENT || error == ENOTDIR ||
        !ckpt_repair_store_ok(repair, copy->store, error, path) || stat->kind != CKPT_KIND_FILE)
        return NULL;
    return ckpt_file_source_new(&repair->arena, copy->store,
                                ckpt_arena_string(&repair->arena, path), stat->size);
}

const ckpt_file_source *
ckpt_find_counterpart(ckpt_repair *repair, const ckpt_mend_candidate *candidate, const char *path)
{
    if (candidate->stripped >= strlen(path) || path[candidate->stripped] != '/')
        return NULL;
    return find_file(repair, candidate->copy, path + candidate->stripped, &(ckpt_stat){0});
}

static bool add_candidate(ckpt_repair *repair, const ckpt_copy *copy, ckpt_damaged_file *damaged,
                          size_t stripped)
{
    ckpt_arena *arena = &repair->arena;
    ckpt_stat stat;
    const ckpt_file_source *file = find_file(repair, copy, damaged->path + stripped, &stat);
    if (!file ||
        (stat.inode && stat.inode == damaged->stat.inode && stat.device == damaged->stat.device))
        return false;
    ckpt_mend_candidate candidate = {
        &file->source, ckpt_arena_printf(arena, "from %s", copy->shown),        copy, stripped,
        stat.mtime,    copy->store == repair->request.store ? file->path : NULL};
    candidate.file = file;
    if (copy->store->is_remote)
        candidate.source = ckpt_fetch_once(repair, file);
    return candidate.source && CKPT_PUSH(arena, &damaged->search.candidates, candidate);
}

/* The copy may stand for the target's own folder, for one above it, or for one within it. */
static void search_folder(ckpt_repair *repair, const ckpt_copy *copy, ckpt_damaged_file *damaged)
{
    const char *path = damaged->path;
    size_t size = strlen(path);
    size_t own = ckpt_min(strlen(repair->home), size);
    /* A run often has a final model at its top, with the same name as the file in each save. */
    if (copy->inner_folder && ckpt_path_below(repair->home, path) &&
        add_candidate(repair, copy, damaged, own - strlen(copy->inner_folder))) {
        add_candidate(repair, copy, damaged, own);
        return;
    }
    for (size_t at = own + 1; at-- > 0;)
        if (path[at] == '/' && add_candidate(repair, copy, damaged, at))
            return;
    for (size_t at = own + 1; at < size; at++)
        if (path[at] == '/' && add_candidate(repair, copy, damaged, at))
            return;
}

void ckpt_find_candidates(ckpt_repair *repair, ckpt_damaged_file *damaged)
{
    if (damaged->search.has_candidates)
        return;
    damaged->search.has_candidates = true;
    CKPT_EACH (copy, &repair->copies) {
        if (copy->stat.kind == CKPT_KIND_FOLDER)
            search_folder(repair, copy, damaged);
        else if (ckpt_text_is(repair->target_path, damaged->path) ||
                 ckpt_text_is(ckpt_path_name(copy->shown), ckpt_path_name(damaged->path)))
            add_candidate(repair, copy, damaged, strlen(damaged->path));
        if (damaged->from.is_installed)
            ckpt_provider_of(damaged)->search_packages(repair, copy, damaged);
    }
}

void ckpt_announce_range(ckpt_repair *repair, ckpt_damaged_file *damaged, ckpt_range range)
{
    ckpt_find_candidates(repair, damaged);
    CKPT_EACH (candidate, &damaged->search.candidates)
        ckpt_source_prefetch(candidate->source, &range, 1);
}
