/* Saves that are named one by one, whose series must be looked for beside them. */
#include "saves/saves.h"
#include "store/probe.h"
#include "store/remote/remote.h"

ckpt_save ckpt_named_save(ckpt_arena *arena, const char *path)
{
    ckpt_save save = ckpt_save_at(arena, ckpt_path_trim(arena, path));
    save.load_path = save.path;
    save.is_temporary = false;
    save.has_weights = true;
    return save;
}

/* By their names alone, so that a save costs no more in a folder that holds much else. */
static void add_from_folder(ckpt_saves *saves, ckpt_probe *probe, const char *folder,
                            const ckpt_map *newest, ckpt_map *known)
{
    ckpt_arena *arena = &saves->arena;
    const char *start = folder[0] == '/' || !saves->directory ? "" : saves->directory;
    const char *place = ckpt_path_join(arena, start, folder);
    ckpt_strings names = ckpt_probe_list(probe, place[0] ? place : ".");
    CKPT_EACH (entry, &names) {
        /* A save of several files is named by what comes before its index's ending. */
        size_t size = strlen(*entry) - (ckpt_text_ends(*entry, ".index") ? strlen(".index") : 0);
        const char *path = ckpt_arena_printf(arena, "%s%.*s", folder, (int)size, *entry);
        const ckpt_map_value *last =
            ckpt_map_get(newest, ckpt_bytes_of(ckpt_series_key(arena, path)));
        if (!last)
            continue;
        ckpt_save save = ckpt_named_save(arena, ckpt_path_join(arena, start, path));
        const ckpt_save *latest = &saves->list.items[last->number];
        bool is_new = false;
        ckpt_map_put(arena, known, ckpt_bytes_of(path), &is_new);
        save.series = latest->series;
        save.is_unopened = save.is_in_series = true;
        if (is_new && ckpt_step_order(save.step, latest->step) < 0)
            (void)CKPT_PUSH(arena, &saves->list, save);
    }
}

const char *ckpt_add_earlier_saves(ckpt_saves *saves)
{
    ckpt_arena *arena = &saves->arena;
    ckpt_probe probe = {arena, saves->request.store};
    ckpt_map newest = {0}, known = {0};
    ckpt_strings folders = {0};
    for (size_t i = 0; i < saves->list.count; i++) {
        const ckpt_save *save = &saves->list.items[i];
        if (!save->is_in_series || ckpt_is_url(save->series))
            continue;
        bool is_new = false;
        ckpt_map_put(arena, &known, ckpt_bytes_of(save->path), NULL);
        ckpt_map_value *last = ckpt_map_put(arena, &newest, ckpt_bytes_of(save->series), &is_new);
        if (last &&
            (is_new || ckpt_step_order(save->step, saves->list.items[last->number].step) > 0))
            last->number = i;
        const char *folder = ckpt_arena_printf(
            arena, "%.*s", (int)(ckpt_path_name(save->series) - save->series), save->series);
        ckpt_map_put(arena, &known, ckpt_bytes_of(folder), &is_new);
        if (is_new)
            (void)CKPT_PUSH(arena, &folders, folder);
    }
    if (folders.count && saves->directory &&
        (!ckpt_probe_exists(&probe, saves->directory) ||
         ckpt_text_is(ckpt_probe_resolve(&probe, "."), saves->directory)))
        saves->directory = NULL;
    CKPT_EACH (folder, &folders)
        add_from_folder(saves, &probe, *folder, &newest, &known);
    return probe.failure;
}

/* It comes just before the first in the list, whatever either is called. */
static void add_predecessor(ckpt_saves *saves, const char *path)
{
    ckpt_save older = ckpt_named_save(&saves->arena, path);
    ckpt_save *save = saves->list.items;
    older.series = save->series;
    older.step = save->step;
    older.is_unopened = older.is_in_series = save->is_in_series = true;
    (void)CKPT_PUSH(&saves->arena, &saves->list, older);
}

static bool is_any_path(const char *path)
{
    (void)path;
    return true;
}

/* For a name such as Orbax's "900", which does not say what its number is. */
static bool records_its_step(const ckpt_report *report, const ckpt_save *save)
{
    const ckpt_artifact *itself = ckpt_artifact_at(report, save->path);
    return itself && ckpt_records_its_step(itself);
}

/* A `read_save` for a save that has been read already. */
static ckpt_error hand_over(void *context, const ckpt_save *save, ckpt_report **report)
{
    (void)save;
    ckpt_report **read = context;
    *report = *read;
    *read = NULL;
    return CKPT_OK;
}

ckpt_error ckpt_saves_check_one(ckpt_request request, const char *path, const char *final_path,
                                const char *previous, ckpt_report **report)
{
    *report = NULL;
    request.keeps_tensor_names = is_any_path;
    ckpt_report *read = NULL;
    ckpt_saves saves = {request, .read_save = hand_over, .context = (void *)&read};
    ckpt_arena *arena = &saves.arena;
    ckpt_arena_init(arena, request.options.heap, CKPT_UNKNOWN);
    ckpt_save save = ckpt_named_save(arena, path);
    ckpt_save final = ckpt_named_save(arena, final_path ? final_path : "");
    save.series = final.series;
    save.step = final_path ? final.step : save.step;
    ckpt_error error = ckpt_save_run(&saves, request, &save, &read);
    save.is_in_series =
        final.is_in_series || (!error && final.step.kind && records_its_step(read, &save));
    const char *failure = NULL;
    if (!error && CKPT_PUSH(arena, &saves.list, save)) {
        failure = ckpt_add_earlier_saves(&saves);
        bool replaces =
            final_path && !ckpt_text_is(final.path, save.path) && !ckpt_is_url(final_path);
        if (previous || replaces)
            add_predecessor(&saves, previous ? previous : final.path);
    }
    if (!error)
        error = arena->state == CKPT_ARENA_OK
                    ? ckpt_save_check(&saves, saves.list.items, request.manifest, report)
                    : CKPT_ERROR_MEMORY;
    ckpt_report_free(read);
    if (!error && failure)
        (void)CKPT_PUSH(&(*report)->arena, &(*report)->notices,
                        ckpt_arena_string(&(*report)->arena, failure));
    ckpt_saves_release(&saves);
    return error;
}
