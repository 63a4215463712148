#include "repair/plan/rollback.h"

#include "engine/manifest/manifest.h"
#include "saves/saves.h"

typedef struct {
    ckpt_arena *arena;
    ckpt_rollback *plan;
    ckpt_strings passed_over; /* the names of the plan's */
} planner;

static void refuse(planner *work, bool is_undecided, const char *subject, const char *predicate)
{
    work->plan->error_text = ckpt_arena_printf(work->arena, "%s%s", subject, predicate);
    work->plan->is_undecided = is_undecided;
    work->plan->pointers.count = 0;
}

static void accept_save(planner *work, const char *save, const ckpt_manifest *manifest)
{
    save = ckpt_arena_string(work->arena, save);
    if (manifest->pointers.count == 0)
        refuse(work, false, save,
               " is the newest usable save, but no pointer can name it; resume from it by name");
    CKPT_EACH (pointer, &manifest->pointers) {
        const char *shown = ckpt_path_beside(work->arena, save, pointer->name);
        if (pointer->contents.size == 0 || work->plan->error_text)
            continue;
        if (pointer->exists && pointer->stat.kind != CKPT_KIND_FILE)
            refuse(work, false, shown, " is not a regular file; move it away first");
        else
            (void)CKPT_PUSH(work->arena, &work->plan->pointers,
                            (ckpt_new_pointer){pointer->source, shown, save, pointer->contents,
                                               pointer->exists, pointer->stat});
    }
    work->plan->save = work->plan->error_text ? NULL : save;
}

/* Falling back past a save that may be good would throw its training away. */
static void weigh(planner *work, const char *save, ckpt_usability usability,
                  const ckpt_manifest *manifest)
{
    if (usability == CKPT_USABLE) {
        accept_save(work, save, manifest);
    } else if (usability == CKPT_UNUSABLE) {
        (void)CKPT_PUSH(work->arena, &work->passed_over, ckpt_path_name(save));
        (void)CKPT_PUSH(work->arena, &work->plan->passed_over,
                        ckpt_arena_string(work->arena, save));
    } else {
        refuse(work, true, save,
               usability == CKPT_IN_PROGRESS
                   ? " is still being written or deleted"
                   : " could not be checked, and may be the newest usable save");
    }
}

static ckpt_error choose(planner *work, ckpt_saves *saves, const char *folder)
{
    ckpt_rollback *plan = work->plan;
    if (ckpt_saves_doubt(saves))
        refuse(work, true, ckpt_saves_doubt(saves), "");
    size_t count = 0;
    for (; !plan->save && !plan->error_text && ckpt_saves_path(saves, count); count++) {
        ckpt_save *save = ckpt_saves_at(saves, count);
        ckpt_manifest manifest = {work->arena, .passed_over = &work->passed_over};
        ckpt_report *report;
        ckpt_error error = ckpt_save_check(saves, save, &manifest, &report);
        if (error)
            return error;
        const char *doubt = ckpt_why_deliberate(saves, count);
        if (doubt)
            refuse(work, true, doubt, "");
        else
            weigh(work, save->load_path, ckpt_report_usability(report), &manifest);
        ckpt_report_free(report);
    }
    if (!plan->save && !plan->error_text)
        refuse(work, count == 0, folder, count ? " holds no usable save" : " holds no save");
    return CKPT_OK;
}

/* The folder that a pointer lies in, or the target itself. */
static const char *run_folder(ckpt_arena *arena, const ckpt_store *store, const char *target)
{
    ckpt_stat stat;
    if (store->stat(store, target, &stat) != 0 || stat.kind == CKPT_KIND_FOLDER)
        return target;
    return strchr(target, '/') ? ckpt_path_trim(arena, ckpt_path_beside(arena, target, "")) : ".";
}

ckpt_error ckpt_rollback_plan(ckpt_request request, const char *target, ckpt_arena *arena,
                              ckpt_rollback *plan)
{
    *plan = (ckpt_rollback){0};
    planner work = {arena, plan};
    request.options.flags[CKPT_FLAG_QUICK] = false;
    const char *folder = run_folder(arena, request.store, target);
    ckpt_saves *saves;
    ckpt_error error = ckpt_saves_gather(request, folder, &saves);
    error = error ? error : choose(&work, saves, folder);
    ckpt_saves_free(saves);
    return error || arena->state == CKPT_ARENA_OK ? error : CKPT_ERROR_MEMORY;
}
