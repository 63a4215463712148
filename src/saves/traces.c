/* A lost run or an unmounted disk must never look like a fresh start. */
#include <mntent.h>
#include <paths.h>

#include "saves/saves.h"
#include "store/remote/remote.h"

/* "logs/0" is a rank's, but "checkpoints/0" was a save. */
static bool was_step_folder(const char *path)
{
    const char *name = ckpt_path_name(path);
    char above[PATH_MAX];
    (void)snprintf(above, sizeof above, "%.*s", (int)(name - path) - (name > path), path);
    return ckpt_name_is_step_folder(name) && (ckpt_name_is(name, CKPT_NAME_SAVE) ||
                                              ckpt_name_is(ckpt_path_name(above), CKPT_NAME_SAVE));
}

/* Nobody can tell what a damaged file was, but a kill is likely to cut a log. */
static bool is_trace(const ckpt_artifact *artifact)
{
    const char *name = ckpt_path_name(artifact->path);
    return !ckpt_name_is(name, CKPT_NAME_EXPENDABLE) &&
           (artifact->has_tensors || artifact->status >= CKPT_DAMAGED || artifact->has_pointer ||
            artifact->save.series || ckpt_text_starts(name, "ckptcheck.") ||
            ckpt_name_suggests_save(name));
}

/* In one of the run's listed saves, or in what a killed `saving()` left. */
static bool is_accounted_for(const ckpt_saves *saves, const char *folder, const char *path)
{
    const char *inner = ckpt_path_below(folder, path);
    for (size_t i = 0; i < saves->own_count; i++)
        if (ckpt_text_is(saves->list.items[i].path, path) ||
            ckpt_path_below(saves->list.items[i].path, path))
            return true;
    return inner && ckpt_remains_in(inner).kind == CKPT_REMAINS_ASIDE;
}

static const char *trace_of_a_save(ckpt_saves *saves, const char *folder)
{
    const ckpt_report *structure = saves->structure;
    CKPT_EACH (artifact, &structure->artifacts)
        if (is_trace(artifact) && !is_accounted_for(saves, folder, artifact->path))
            return artifact->path;
    CKPT_EACH (path, &structure->unrecognised)
        if (ckpt_name_suggests_save(ckpt_path_name(*path)) &&
            ckpt_name_once_committed(&saves->arena, *path) == *path &&
            !is_accounted_for(saves, folder, *path))
            return *path;
    CKPT_EACH (path, &structure->bare_folders)
        if (ckpt_path_below(folder, *path) && was_step_folder(*path) &&
            !is_accounted_for(saves, folder, *path))
            return *path;
    return structure->dangling.count ? structure->dangling.items[0] : NULL;
}

/* The random state of a rank, which needs no other rank to be written. */
static bool holds_only_rng(const ckpt_save *save)
{
    CKPT_EACH (member, &save->members)
        if (!ckpt_text_starts(ckpt_path_name((*member)->path), "rng_state"))
            return false;
    return true;
}

static bool is_uncommitted(const ckpt_save *save)
{
    /* An empty folder may as well have been purged. */
    bool is_unfinished = save->is_temporary || (save->is_plain && !save->has_weights &&
                                                save->members.count && holds_only_rng(save));
    CKPT_EACH (member, &save->members)
        CKPT_EACH (finding, &(*member)->findings)
            is_unfinished |= finding->code == CKPT_UNFINISHED && finding->severity == CKPT_ERROR;
    return is_unfinished && !save->is_unread && !ckpt_remains_in(ckpt_path_name(save->path)).kind;
}

/* A run that is killed again and again during its first save leaves only that one step. */
bool ckpt_has_never_committed(ckpt_saves *saves, const char *folder)
{
    enum { MOST_ATTEMPTS = 100 };
    const ckpt_save *list = saves->list.items;
    if (saves->own_count == 0 || saves->own_count > MOST_ATTEMPTS)
        return false;
    for (size_t i = 0; i < saves->own_count; i++)
        if (!is_uncommitted(&list[i]) || ckpt_text_is(list[i].path, folder) ||
            ckpt_step_order(list[i].step, list[0].step) != 0)
            return false;
    return !ckpt_why_not_fresh(saves, folder);
}

static ckpt_strings places_above(ckpt_arena *arena, const char *path, const char *table)
{
    ckpt_strings places = {0};
    FILE *stream = setmntent(table, "re");
    struct mntent entry;
    char line[2 * PATH_MAX];
    while (stream && getmntent_r(stream, &entry, line, sizeof line)) {
        const char *place = ckpt_path_trim(arena, entry.mnt_dir);
        if (place[0] == '/' && place[1] &&
            (ckpt_text_is(path, place) || ckpt_path_below(place, path)))
            (void)CKPT_PUSH(arena, &places, place);
    }
    if (stream)
        endmntent(stream);
    return places;
}

const char *ckpt_unmounted_above(ckpt_arena *arena, const char *path, const char *wanted,
                                 const char *mounted)
{
    ckpt_strings places = places_above(arena, path, wanted);
    ckpt_strings mounts = places_above(arena, path, mounted);
    CKPT_EACH (place, &places) {
        bool is_mounted = false;
        CKPT_EACH (mount, &mounts)
            is_mounted |= ckpt_text_is(*mount, *place);
        if (!is_mounted)
            return *place;
    }
    return NULL;
}

const char *ckpt_why_not_fresh(ckpt_saves *saves, const char *folder)
{
    ckpt_arena *arena = &saves->arena;
    const ckpt_store *store = saves->request.store;
    const char *trace = trace_of_a_save(saves, folder);
    if (trace)
        return ckpt_arena_printf(arena, "%s holds no save, but a trace of one: %s", folder, trace);
    const ckpt_strings *files = &saves->structure->unrecognised;
    if (ckpt_is_url(folder) && !(files->count && ckpt_text_is(files->items[0], folder)))
        return NULL;
    ckpt_stat stat;
    char resolved[PATH_MAX];
    if (store->stat(store, folder, &stat) != 0 || stat.kind != CKPT_KIND_FOLDER ||
        store->resolve(store, folder, resolved) != 0)
        return ckpt_arena_printf(arena, "%s is no folder that can be read", folder);
    const char *place = ckpt_unmounted_above(arena, resolved, _PATH_MNTTAB, ckpt_mount_table);
    return place ? ckpt_arena_printf(arena,
                                     "%s holds no save, and nothing is mounted at %s, "
                                     "which " _PATH_MNTTAB " lists",
                                     folder, place)
                 : NULL;
}
