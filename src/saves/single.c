/* One save on its own, for the program that has just written it. */
#include "saves/saves.h"
#include "store/probe.h"
#include "store/remote/remote.h"

/* The caller's word stands for what a name or a reader would otherwise tell. */
static ckpt_save named_save(ckpt_probe *probe, const char *path)
{
    ckpt_save save = ckpt_save_at(probe->arena, ckpt_path_trim(probe->arena, path));
    save.load_path = save.path;
    save.series = "";
    save.is_folder = ckpt_probe_is(probe, save.path, CKPT_KIND_FOLDER);
    save.is_temporary = false;
    save.has_weights = true;
    return save;
}

/* Only a step or a date orders two names: "resnet18" does not come before "resnet50". */
static int by_name(const char *first, const char *second)
{
    ckpt_save_step step = ckpt_step_in_name(first);
    if (step.kind > CKPT_STEP_VAGUE)
        return ckpt_step_order(step, ckpt_step_in_name(second));
    return ckpt_name_is(first, CKPT_NAME_DATED) ? strverscmp(first, second) : 0;
}

static int newest_first(const void *a, const void *b)
{
    return by_name(ckpt_path_name(((const ckpt_save *)b)->path),
                   ckpt_path_name(((const ckpt_save *)a)->path));
}

/* By their names alone, so that a save costs no more in a folder that holds much else. */
static ckpt_save_list earlier_saves(ckpt_probe *probe, const char *path)
{
    ckpt_save_list earlier = {0};
    const char *own = ckpt_path_name(path), *series = ckpt_series_key(probe->arena, own);
    ckpt_strings names = ckpt_probe_list(probe, ckpt_probe_parent(probe, path));
    CKPT_EACH (entry, &names) {
        /* A save of several files is named by what comes before its index's ending. */
        size_t size = strlen(*entry) - (ckpt_text_ends(*entry, ".index") ? strlen(".index") : 0);
        const char *name = ckpt_arena_printf(probe->arena, "%.*s", (int)size, *entry);
        if (!ckpt_text_is(ckpt_series_key(probe->arena, name), series) || by_name(name, own) >= 0)
            continue;
        ckpt_save save = named_save(
            probe, ckpt_arena_printf(probe->arena, "%.*s%s", (int)(own - path), path, name));
        save.is_unopened = true;
        (void)CKPT_PUSH(probe->arena, &earlier, save);
    }
    CKPT_SORT(&earlier, newest_first);
    return earlier;
}

ckpt_error ckpt_saves_check_one(ckpt_request request, const char *path, const char *final_path,
                                const char *previous, ckpt_report **report)
{
    *report = NULL;
    ckpt_saves saves = {request};
    ckpt_arena *arena = &saves.arena;
    ckpt_arena_init(arena, request.options.heap, CKPT_UNKNOWN);
    ckpt_probe probe = {arena, request.store};
    ckpt_save save = named_save(&probe, path);
    ckpt_save_list earlier = {0};
    if (previous) {
        (void)CKPT_PUSH(arena, &earlier, named_save(&probe, previous));
    } else if (final_path && !ckpt_is_url(final_path)) {
        final_path = ckpt_path_trim(arena, final_path);
        save.step = ckpt_step_in_name(ckpt_path_name(final_path));
        earlier = earlier_saves(&probe, final_path);
    }
    (void)CKPT_PUSH(arena, &saves.list, save);
    CKPT_EACH (older, &earlier)
        (void)CKPT_PUSH(arena, &saves.list, *older);
    ckpt_error error = arena->state == CKPT_ARENA_OK
                           ? ckpt_save_check(&saves, saves.list.items, request.manifest, report)
                           : CKPT_ERROR_MEMORY;
    if (!error && probe.failure)
        (void)CKPT_PUSH(&(*report)->arena, &(*report)->notices,
                        ckpt_arena_string(&(*report)->arena, probe.failure));
    ckpt_arena_release(arena);
    return error;
}
