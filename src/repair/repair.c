/* The life of a repair: where it works, planning it, and carrying it out. */
#include <errno.h>

#include "engine/report.h"
#include "pyenv/environment.h"
#include "repair/apply/undo.h"
#include "repair/plan/plan.h"
#include "store/remote/remote.h"

/* An environment's records go where its packages are. */
static const char *folder_of_environment(ckpt_repair *repair)
{
    ckpt_environment found = {0};
    const char *error_text =
        ckpt_environment_find(&repair->arena, repair->request.store,
                              repair->request.options.rules[CKPT_RULE_PYTHON].items[0], &found);
    const char *folder = NULL;
    ckpt_stat stat;
    CKPT_EACH (target, &found.targets)
        if (repair->request.store->stat(repair->request.store, *target, &stat) == 0 &&
            stat.kind == CKPT_KIND_FOLDER &&
            (!folder ||
             (!ckpt_text_ends(folder, "-packages") && ckpt_text_ends(*target, "-packages"))))
            folder = *target;
    if (error_text || !folder)
        ckpt_repair_fail(repair, "%s", error_text ? error_text : "the environment has no folder");
    return error_text ? NULL : folder;
}

/* A record's name must have room for its number and suffixes, and still tell whose it is. */
static const char *stem_for(ckpt_arena *arena, const char *name)
{
    enum { LONGEST_STEM = 200, CRC_ROOM = sizeof "-01234567" - 1 };
    if (strlen(name) <= LONGEST_STEM)
        return name;
    return ckpt_arena_printf(arena, "%.*s-%08" PRIx32, LONGEST_STEM - CRC_ROOM, name,
                             ckpt_crc32c(0, ckpt_bytes_of(name)));
}

static bool find_home(ckpt_repair *repair)
{
    const ckpt_store *store = repair->request.store;
    ckpt_arena *arena = &repair->arena;
    const char *spelling = repair->target ? repair->target : folder_of_environment(repair);
    if (!spelling)
        return false;
    if (ckpt_text_is(spelling, "-"))
        return ckpt_repair_fail(repair, "standard input cannot be repaired");
    if (ckpt_is_url(spelling))
        return ckpt_repair_fail(repair, "only local files can be repaired, which %s is not",
                                ckpt_target_shown(arena, spelling));
    spelling = ckpt_path_trim(arena, spelling);
    ckpt_stat stat;
    int error = store->stat(store, spelling, &stat);
    bool is_folder = !error && stat.kind == CKPT_KIND_FOLDER;
    const char *name = ckpt_path_name(spelling);
    repair->stem = is_folder ? "repair" : stem_for(arena, name);
    repair->shown_home =
        is_folder ? spelling : ckpt_path_trim(arena, ckpt_path_beside(arena, spelling, ""));
    char home[PATH_MAX];
    if (!error || error == ENOENT)
        error = store->resolve(store, repair->shown_home[0] ? repair->shown_home : ".", home);
    if (!ckpt_repair_ok(repair, error, spelling))
        return false;
    repair->shown_home = ckpt_text_is(repair->shown_home, ".") ? "" : repair->shown_home;
    repair->home = ckpt_arena_string(arena, home);
    repair->target_path = is_folder ? NULL : ckpt_path_join(arena, home, name);
    return true;
}

static void plan(ckpt_repair *repair, const char *const *copies, size_t copy_count)
{
    bool goes_on = find_home(repair) && ckpt_repair_goes_on(repair) &&
                   ckpt_repair_lock(repair, repair->home, &repair->home_lock) &&
                   ckpt_undo_load_all(repair);
    for (size_t i = 0; goes_on && i < copy_count; i++)
        goes_on = ckpt_add_copy(repair, copies[i]);
    if (goes_on && repair->flags & CKPT_REPAIR_UNDO)
        ckpt_undo_plan(repair);
    else if (goes_on)
        ckpt_plan_mending(repair);
    ckpt_list_steps(repair);
    ckpt_report_fetch_error(repair);
    CKPT_EACH (step, &repair->steps)
        repair->has_holds |= step->action == CKPT_ACTION_HOLD;
    if (repair->trouble)
        repair->steps.count = 0;
}

ckpt_error ckpt_repair_begin(ckpt_request request, const char *target, const char *const *copies,
                             size_t copy_count, unsigned flags, ckpt_repair **repair)
{
    *repair = NULL;
    if (!target && (!request.options.rules[CKPT_RULE_PYTHON].count || flags & CKPT_REPAIR_ROLLBACK))
        return CKPT_ERROR_ARGUMENT;
    ckpt_repair *made = calloc(1, sizeof *made);
    if (!made)
        return CKPT_ERROR_MEMORY;
    made->request = request;
    made->request.options.flags[CKPT_FLAG_QUICK] = false; /* nothing is proven by lengths alone */
    made->flags = flags;
    made->home_lock = CKPT_NO_DESCRIPTOR;
    ckpt_arena_init(&made->arena, made->request.options.heap, CKPT_UNKNOWN);
    ckpt_stash_init(&made->stash, &made->arena);
    made->target = ckpt_arena_string(&made->arena, target);
    plan(made, copies, copy_count);
    ckpt_error error = made->arena.state == CKPT_ARENA_OK ? made->error : CKPT_ERROR_MEMORY;
    if (error)
        ckpt_repair_free(made);
    else
        *repair = made;
    return error;
}

void ckpt_repair_free(ckpt_repair *repair)
{
    if (!repair)
        return;
    (void)ckpt_disk_close(NULL, &repair->home_lock);
    ckpt_report_free(repair->report);
    ckpt_stash_release(&repair->stash);
    ckpt_fetch_cache_release(repair);
    ckpt_end_downloads(repair);
    ckpt_arena_release(&repair->arena);
    free(repair);
}

bool ckpt_repair_apply(ckpt_repair *repair)
{
    if (repair->trouble || repair->is_applied)
        return !repair->trouble;
    repair->is_applied = true;
    bool goes_on = true;
    CKPT_EACH (step, &repair->steps)
        goes_on = goes_on && (!step->damaged || ckpt_step_is_current(repair, step));
    goes_on = goes_on && ckpt_undo_begin(repair);
    CKPT_EACH (step, &repair->steps)
        goes_on = goes_on && ckpt_repair_goes_on(repair) &&
                  (!step->damaged || ckpt_commit_step(repair, step));
    return (goes_on && ckpt_undo_finish(repair)) ||
           ckpt_repair_fail(repair, "%s", ckpt_error_text(CKPT_ERROR_MEMORY));
}
