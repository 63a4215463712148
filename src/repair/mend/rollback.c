#include "repair/mend/rollback.h"

#include "check/saves/saves.h"
#include "check/survey.h"

typedef struct {
    ckpt_arena *arena;
    ckpt_rollback *plan;
    pthread_mutex_t lock; /* over those two, during a check */
    const char *save;     /* that is being checked; NULL at other times */
    ckpt_strings passed_over;
    bool can_point;
    const char *obstacle;
    int error; /* of a pointer that could not be looked at */
} planner;

static const char *beside(ckpt_arena *arena, const char *path, const char *name)
{
    return ckpt_arena_printf(arena, "%.*s%s", (int)(ckpt_path_name(path) - path), path, name);
}

static void add_pointer(planner *work, ckpt_entry *folder, const ckpt_pointer_text *text)
{
    work->can_point = true;
    if (text->contents.size == 0)
        return;
    char path[PATH_MAX];
    ckpt_entry *file = NULL;
    int error = ckpt_entry_store_path(folder, text->name, path);
    error = error ? error : ckpt_entry_child(folder, text->name, &file);
    ckpt_new_pointer pointer = {.path = error ? NULL : ckpt_arena_string(work->arena, path),
                                .shown = beside(work->arena, work->save, text->name),
                                .save = ckpt_arena_string(work->arena, work->save),
                                .contents = ckpt_arena_copy(work->arena, text->contents),
                                .exists = file != NULL,
                                .stat = file ? file->stat : (ckpt_stat){0}};
    if (error || (file && !ckpt_is_file(file))) {
        work->obstacle = pointer.shown;
        work->error = error;
    }
    (void)CKPT_PUSH(work->arena, &work->plan->pointers, pointer);
}

/* Not so a part of the save, a companion, or the older save that it is compared with. */
static bool is_the_save(const planner *work, ckpt_job *job)
{
    const ckpt_subject *subject = &job->subject;
    if (!work->save || job->survey->depth || !job->format->repoint || !subject->folder)
        return false;
    const char *name = subject->name ? subject->name : subject->entry->name;
    const char *wanted = ckpt_path_name(work->save);
    return job->save_name && ckpt_text_starts(wanted, name) &&
           ckpt_text_is(wanted + strlen(name), job->load_suffix ? job->load_suffix : "");
}

static void ask_format(void *context, ckpt_job *job)
{
    planner *work = context;
    if (!is_the_save(work, job) || ckpt_interrupted(job))
        return;
    ckpt_frame frame;
    ckpt_frame_enter(job, &frame);
    ckpt_repointing answer = {ckpt_path_name(work->save), work->passed_over};
    job->format->repoint(job, &job->subject, &answer);
    pthread_mutex_lock(&work->lock);
    CKPT_EACH (text, &answer.files)
        add_pointer(work, job->subject.folder, text);
    pthread_mutex_unlock(&work->lock);
    ckpt_frame_leave(job);
}

static void refuse(planner *work, bool is_undecided, const char *subject, const char *predicate)
{
    work->plan->refusal = ckpt_arena_printf(work->arena, "%s%s", subject, predicate);
    work->plan->is_undecided = is_undecided;
    work->plan->pointers.count = 0;
}

static void accept_save(planner *work, const char *save)
{
    if (work->obstacle && work->error)
        refuse(work, true, work->obstacle,
               ckpt_arena_printf(work->arena, ": %s", ckpt_errno_text(work->error).text));
    else if (work->obstacle)
        refuse(work, false, work->obstacle, " is not a regular file; move it away first");
    else if (!work->can_point)
        refuse(work, false, save,
               " is the newest usable save, but no pointer can name it; resume from it by name");
    else
        work->plan->save = ckpt_arena_string(work->arena, save);
}

/* Falling back past a save that may be good would throw its training away. */
static void weigh(planner *work, const char *save, ckpt_usability usability)
{
    if (usability == CKPT_USABLE) {
        accept_save(work, save);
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

static ckpt_error choose(planner *work, const ckpt_saves *saves, const char *folder)
{
    ckpt_rollback *plan = work->plan;
    if (ckpt_saves_doubt(saves))
        refuse(work, true, ckpt_saves_doubt(saves), "");
    size_t count = 0;
    for (; !plan->save && !plan->refusal && ckpt_saves_path(saves, count); count++) {
        work->save = ckpt_saves_path(saves, count);
        work->can_point = false;
        work->obstacle = NULL;
        plan->pointers.count = 0;
        ckpt_report *report;
        ckpt_error error = ckpt_saves_check(saves, count, &report);
        if (error)
            return error;
        weigh(work, work->save, ckpt_report_usability(report));
        ckpt_report_free(report);
    }
    if (!plan->save && !plan->refusal)
        refuse(work, count == 0, folder, count ? " holds no usable save" : " holds no save");
    return CKPT_OK;
}

/* The folder that a pointer lies in, or the target itself. */
static const char *run_folder(ckpt_arena *arena, const ckpt_store *store, const char *target)
{
    ckpt_stat stat;
    if (store->stat(store, target, &stat) != 0 || stat.kind == CKPT_KIND_FOLDER)
        return target;
    return strchr(target, '/') ? ckpt_path_trim(arena, beside(arena, target, "")) : ".";
}

ckpt_error ckpt_rollback_plan(const ckpt_options *options, const char *target, ckpt_arena *arena,
                              ckpt_rollback *plan)
{
    *plan = (ckpt_rollback){0};
    planner work = {arena, plan, PTHREAD_MUTEX_INITIALIZER};
    ckpt_options observed = *options;
    observed.flags[CKPT_FLAG_QUICK] = false;
    observed.observer = (ckpt_observer){.context = &work, .concluded = ask_format};
    const char *folder = run_folder(arena, options->store, target);
    ckpt_saves *saves;
    ckpt_error error = ckpt_saves_find(&observed, folder, &saves);
    error = error ? error : choose(&work, saves, folder);
    ckpt_saves_free(saves);
    pthread_mutex_destroy(&work.lock);
    return error || arena->state == CKPT_ARENA_OK ? error : CKPT_ERROR_MEMORY;
}
