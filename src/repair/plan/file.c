/* One record for each damaged file, however many links lead to it. */
#include <errno.h>

#include "repair/plan/file.h"

enum { MOST_HOPS = 16 };

ckpt_damaged_file *ckpt_damaged_at(const ckpt_repair *repair, const char *path)
{
    const ckpt_map_value *found = ckpt_map_get(&repair->by_path, ckpt_bytes_of(path));
    return found ? found->pointer : NULL;
}

static void add_alias(ckpt_repair *repair, const char *path, ckpt_damaged_file *damaged)
{
    bool added = false;
    ckpt_map_value *slot =
        ckpt_map_put(&repair->arena, &repair->by_path, ckpt_bytes_of(path), &added);
    if (!slot || !added)
        return;
    slot->pointer = damaged;
    (void)CKPT_PUSH(&repair->arena, &repair->aliases, (ckpt_alias){path, damaged});
}

/* Where a path leads, even if its end does not exist or is a dead link. NULL if nowhere. */
static const char *destination_of(ckpt_repair *repair, const char *path, unsigned hops)
{
    const ckpt_store *store = repair->request.store;
    ckpt_arena *arena = &repair->arena;
    char text[PATH_MAX];
    int error = store->resolve(store, path, text);
    if (!error)
        return ckpt_arena_string(arena, text);
    const char *name = ckpt_path_name(path);
    if (error != ENOENT || hops > MOST_HOPS || !name[0] || ckpt_text_is(name, "..")) {
        ckpt_repair_ok(repair, error == ENOENT || error == ELOOP || error == ENOTDIR ? 0 : error,
                       path);
        return NULL;
    }
    const char *parent = ckpt_path_beside(arena, path, "");
    parent = destination_of(repair, ckpt_path_trim(arena, parent), hops);
    if (!parent)
        return NULL;
    path = ckpt_path_join(arena, parent, name);
    error = store->read_link(store, path, text);
    if (error)
        return ckpt_repair_ok(repair, error == ENOENT ? 0 : error, path) ? path : NULL;
    return destination_of(repair, ckpt_path_join(arena, text[0] == '/' ? "" : parent, text),
                          hops + 1);
}

static ckpt_damaged_file *new_damaged(ckpt_repair *repair, const char *path, const char *real)
{
    const ckpt_store *store = repair->request.store;
    ckpt_stat stat = {0};
    int error = store->stat(store, real, &stat);
    if (!ckpt_repair_ok(repair, error == ENOENT ? 0 : error, path) || stat.kind != CKPT_KIND_FILE)
        return NULL;
    ckpt_damaged_file *damaged = CKPT_NEW(&repair->arena, ckpt_damaged_file);
    if (!damaged || !CKPT_PUSH(&repair->arena, &repair->files, damaged))
        return NULL;
    *damaged = (ckpt_damaged_file){.path = path,
                                   .real = real,
                                   .stat = stat,
                                   .mtime = stat.mtime,
                                   .old = ckpt_file_source_make(store, real, stat.size),
                                   .is_absent = error == ENOENT};
    ckpt_damaged_reset(damaged, repair->is_settled ? CKPT_STATE_UNTOUCHED : CKPT_STATE_DAMAGED);
    add_alias(repair, real, damaged);
    return damaged;
}

ckpt_damaged_file *ckpt_damaged_add(ckpt_repair *repair, const char *path, const char *shown)
{
    const char *real = destination_of(repair, path, 0);
    ckpt_damaged_file *damaged = real ? ckpt_damaged_at(repair, real) : NULL;
    if (real && !damaged)
        damaged = new_damaged(repair, path, real);
    if (!damaged)
        return NULL;
    add_alias(repair, path, damaged);
    /* The same name whichever thread came first. */
    if (!damaged->shown || strcmp(shown, damaged->shown) < 0) {
        damaged->shown = shown;
        damaged->path = path;
    }
    return damaged;
}

void ckpt_damaged_reset(ckpt_damaged_file *damaged, ckpt_file_state state)
{
    damaged->state = state;
    damaged->draft = ckpt_draft_make(&damaged->old.source);
}

void ckpt_damaged_replace(ckpt_repair *repair, ckpt_damaged_file *damaged, ckpt_patch patch)
{
    damaged->draft = ckpt_draft_make(&damaged->old.source);
    ckpt_draft_patch(&repair->arena, &damaged->draft, patch);
    damaged->draft.source.size = patch.range.size;
}

ckpt_ranges ckpt_differences_of(ckpt_repair *repair, const ckpt_damaged_file *damaged)
{
    ckpt_ranges changes = ckpt_draft_changes(&repair->arena, &damaged->draft);
    ckpt_ranges runs = {0};
    CKPT_EACH (range, &changes)
        ckpt_repair_ok(repair,
                       ckpt_find_differences(&repair->arena, &damaged->old.source,
                                             &damaged->draft.source, *range, &runs),
                       damaged->shown);
    ckpt_ranges_merge(&runs);
    return runs;
}
