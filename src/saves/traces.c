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

static const char *trace_of_a_save(const ckpt_report *structure, const char *folder)
{
    CKPT_EACH (artifact, &structure->artifacts)
        if (is_trace(artifact))
            return artifact->path;
    CKPT_EACH (path, &structure->unrecognised)
        if (ckpt_name_suggests_save(ckpt_path_name(*path)))
            return *path;
    CKPT_EACH (path, &structure->bare_folders)
        if (ckpt_path_below(folder, *path) && was_step_folder(*path))
            return *path;
    return structure->dangling.count ? structure->dangling.items[0] : NULL;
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
    const char *trace = trace_of_a_save(saves->structure, folder);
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
