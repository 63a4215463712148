/* The life of a repair: where it works, the order of its remedies, and carrying it out. */
#include <errno.h>

#include "engine/report.h"
#include "pyenv/environment.h"
#include "repair/download/download.h"
#include "repair/mend/fetching.h"
#include "repair/mend/undo.h"
#include "store/remote/remote.h"

/* Each round may bring a file to light that only a mended index names. */
enum { MOST_ROUNDS = 32 };

bool ckpt_repair_refuse(ckpt_repair *repair, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!repair->trouble) {
        (void)vsnprintf(repair->trouble_text, sizeof repair->trouble_text, format, arguments);
        repair->trouble = repair->trouble_text;
    }
    va_end(arguments);
    return false;
}

bool ckpt_repair_did(ckpt_repair *repair, int error, const char *path)
{
    if (error == ESTALE)
        return ckpt_repair_refuse(repair, "%s: a file changed while it was read", path);
    return !error || ckpt_repair_refuse(repair, "%s: %s", path, ckpt_errno_text(error).text);
}

bool ckpt_repair_lock(ckpt_repair *repair, const char *folder, int *descriptor)
{
    int error = ckpt_disk_lock(repair->disk, folder, descriptor);
    if (error == EBUSY)
        return ckpt_repair_refuse(repair, "another ckptcheck is changing %s", folder);
    return ckpt_repair_did(repair, error, folder);
}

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
        ckpt_repair_refuse(repair, "%s", error_text ? error_text : "the environment has no folder");
    return error_text ? NULL : folder;
}

static bool find_home(ckpt_repair *repair)
{
    const ckpt_store *store = repair->request.store;
    ckpt_arena *arena = &repair->arena;
    const char *spelling = repair->target ? repair->target : folder_of_environment(repair);
    if (!spelling)
        return false;
    if (ckpt_text_is(spelling, "-"))
        return ckpt_repair_refuse(repair, "standard input cannot be repaired");
    if (ckpt_is_url(spelling))
        return ckpt_repair_refuse(repair, "only local files can be repaired, which %s is not",
                                  ckpt_target_shown(arena, spelling));
    spelling = ckpt_path_trim(arena, spelling);
    ckpt_stat stat;
    int error = store->stat(store, spelling, &stat);
    bool is_folder = !error && stat.kind == CKPT_KIND_FOLDER;
    const char *name = ckpt_path_name(spelling);
    repair->stem = is_folder ? "repair" : name;
    repair->shown_home =
        is_folder ? spelling
                  : ckpt_path_trim(
                        arena, ckpt_arena_printf(arena, "%.*s", (int)(name - spelling), spelling));
    char home[PATH_MAX];
    if (!error || error == ENOENT)
        error = store->resolve(store, repair->shown_home[0] ? repair->shown_home : ".", home);
    if (!ckpt_repair_did(repair, error, spelling))
        return false;
    repair->shown_home = ckpt_text_is(repair->shown_home, ".") ? "" : repair->shown_home;
    repair->home = ckpt_arena_string(arena, home);
    repair->target_path = is_folder ? NULL : ckpt_path_join(arena, home, name);
    return true;
}

static bool mend_by_checksums(ckpt_repair *repair)
{
    bool has_changed = ckpt_mend_blocks(repair);
    CKPT_EACH (patient, &repair->patients)
        if (ckpt_patient_is_waiting(*patient) && !(*patient)->chart.sealings.count)
            has_changed |= ckpt_mend_by_proofs(repair, *patient);
    return has_changed;
}

/* The network comes last. */
static bool mend_by_any_source(ckpt_repair *repair)
{
    while (!mend_by_checksums(repair))
        if (!ckpt_offer_origins(repair))
            return false;
    return true;
}

static bool has_unseen_absentee(ckpt_repair *repair)
{
    bool has_any = false;
    CKPT_EACH (patient, &repair->patients) {
        has_any |= (*patient)->is_absent && !(*patient)->is_shown;
        (*patient)->is_shown = true;
    }
    return has_any;
}

/* If not, a name that promises a million shards would have them sought for nothing. */
static bool may_find_absentees(const ckpt_repair *repair)
{
    return repair->copies.count || repair->seals.count || repair->flags & CKPT_REPAIR_DOWNLOAD;
}

/* Shown as an empty file, an absent one gets the checksums that a cut one would have. */
static void mend_all(ckpt_repair *repair)
{
    for (int round = 0; round < MOST_ROUNDS && ckpt_repair_goes_on(repair); round++) {
        bool is_seeking = round == 0 || may_find_absentees(repair); /* the first finds the seals */
        if (!is_seeking || !has_unseen_absentee(repair)) {
            ckpt_mend_by_inverting(repair);
            if (!mend_by_any_source(repair))
                break;
        }
        ckpt_examine(repair, CKPT_EXAMINE_PATIENTS);
    }
    ckpt_mend_by_trial(repair);
}

/* A file is mended wholly or not at all. */
static void settle(ckpt_repair *repair, ckpt_patient *patient)
{
    patient->is_unmended = !ckpt_patient_is_well(patient);
    patient->is_proven &= !patient->is_unmended;
    ckpt_review_hold(repair, patient);
    patient->is_dismissed = !patient->is_proven || patient->hold;
    if (patient->is_dismissed)
        patient->draft = ckpt_draft_make(&patient->old.supply);
    /* Python may have compiled the edit, and would go on using that cache. */
    else if (patient->is_installed && patient->first_chart.is_modified)
        patient->mtime = ckpt_wall_clock();
}

/* A damaged index may have named files that never were. */
static void forget_phantoms(ckpt_repair *repair)
{
    bool has_change = false, has_absentee = false;
    CKPT_EACH (patient, &repair->patients) {
        has_change |= !(*patient)->is_dismissed;
        has_absentee |= (*patient)->is_dismissed && (*patient)->is_absent;
    }
    if (has_change && has_absentee && ckpt_examine(repair, CKPT_EXAMINE_PATIENTS))
        CKPT_EACH (patient, &repair->patients)
            (*patient)->is_unmended &= (*patient)->chart.is_faulty;
}

static void plan_mending(ckpt_repair *repair)
{
    if (!ckpt_examine(repair, CKPT_EXAMINE_FILES))
        return;
    mend_all(repair);
    CKPT_EACH (patient, &repair->patients)
        if (ckpt_repair_goes_on(repair))
            settle(repair, *patient);
    repair->is_settled = true;
    ckpt_hold_outsiders(repair);
    forget_phantoms(repair);
    ckpt_mend_caches(repair);
    if (repair->flags & CKPT_REPAIR_ROLLBACK)
        ckpt_mend_pointers(repair);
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
        plan_mending(repair);
    ckpt_list_steps(repair);
    ckpt_blame_fetching(repair);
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
    pthread_mutex_init(&made->lock, NULL);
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
    ckpt_fetching_release(repair);
    ckpt_end_downloads(repair);
    ckpt_arena_release(&repair->arena);
    pthread_mutex_destroy(&repair->lock);
    free(repair);
}

bool ckpt_repair_apply(ckpt_repair *repair)
{
    if (repair->trouble || repair->is_applied)
        return !repair->trouble;
    repair->is_applied = true;
    bool goes_on = true;
    CKPT_EACH (step, &repair->steps)
        goes_on = goes_on && (!step->patient || ckpt_step_is_current(repair, step));
    goes_on = goes_on && ckpt_undo_begin(repair);
    CKPT_EACH (step, &repair->steps)
        goes_on = goes_on && ckpt_repair_goes_on(repair) &&
                  (!step->patient || ckpt_commit_step(repair, step));
    return (goes_on && ckpt_undo_finish(repair)) ||
           ckpt_repair_refuse(repair, "%s", ckpt_error_text(CKPT_ERROR_MEMORY));
}
