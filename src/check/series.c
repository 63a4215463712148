#include "check/series.h"

#include "check/conclude.h"
#include "check/saves/names.h"

/* Of files alone: a folder's time also moves while the save is being deleted. */
static int64_t last_written(const ckpt_job *job)
{
    int64_t newest = 0;
    CKPT_EACH (member, &job->members)
        if (ckpt_is_file(member->entry) && member->entry->stat.mtime > newest)
            newest = member->entry->stat.mtime;
    return newest ? newest : ckpt_job_mtime(job);
}

void ckpt_place_in_series(const ckpt_job *job, ckpt_arena *arena, ckpt_artifact *artifact)
{
    artifact->step = job->step;
    artifact->save.mtime = last_written(job);
    artifact->save.load_suffix = ckpt_arena_string(arena, job->load_suffix);
    if (!job->save_name)
        return;
    const ckpt_entry *folder = job->subject.folder;
    bool is_own_folder = folder && ckpt_text_is(job->subject.name, ".");
    const char *own_name = is_own_folder ? folder->name : job->subject.name;
    folder = is_own_folder ? folder->parent : folder;
    const char *name = ckpt_name_once_committed(arena, job->save_name);
    const char *pattern = ckpt_name_pattern(arena, name);
    artifact->save.is_committed &= name == job->save_name;
    artifact->save.series = folder ? ckpt_entry_path_in(arena, folder, pattern) : pattern;
    /* A temporary name such as "checkpoint_tmp" may not tell the step. */
    if (artifact->step == CKPT_UNKNOWN && ckpt_step_in_name(own_name).kind)
        artifact->step = ckpt_step_in_name(name).number;
}

static int compare_steps(const ckpt_artifact *first, const ckpt_artifact *second)
{
    int order = ckpt_order(first->step, second->step);
    if (order || first->step == CKPT_UNKNOWN)
        return order;
    double fractions[] = {ckpt_step_in_name(ckpt_path_name(first->path)).fraction,
                          ckpt_step_in_name(ckpt_path_name(second->path)).fraction};
    return (fractions[0] > fractions[1]) - (fractions[0] < fractions[1]);
}

/* By series, and within one from the latest step down; at one step, committed saves first. */
static int compare_saves(const void *a, const void *b)
{
    const ckpt_artifact *first = *(ckpt_artifact *const *)a;
    const ckpt_artifact *second = *(ckpt_artifact *const *)b;
    int order = strcmp(first->save.series, second->save.series);
    order = order ? order : compare_steps(second, first);
    order = order ? order : ckpt_order(second->save.is_committed, first->save.is_committed);
    return order ? order : ckpt_order((uintptr_t)first, (uintptr_t)second);
}

/* What is wrong within a save that was abandoned no longer matters. */
static void demote_to_leftover(ckpt_run *run, ckpt_artifact *save, const ckpt_artifact *later)
{
    ckpt_finding *kept = save->findings.items;
    CKPT_EACH (finding, &save->findings)
        if (finding->code == CKPT_UNFINISHED && kept->code != CKPT_UNFINISHED)
            kept = finding;
    ckpt_finding leftover = *kept;
    leftover.code = CKPT_LEFTOVER;
    leftover.severity = CKPT_WARNING;
    leftover.message =
        ckpt_arena_printf(&run->report->arena, "%s; %s was committed", kept->message, later->path);
    leftover.next = "delete it";
    ckpt_options_grade(run->options, &leftover, save->path);
    save->findings.items[0] = leftover;
    save->findings.count = 1;
    save->is_incomplete = save->save.is_abandoned = true;
    ckpt_artifact_settle(save);
}

static void advise_resuming(ckpt_run *run, ckpt_artifact *save, const ckpt_artifact *sound)
{
    CKPT_EACH (finding, &save->findings) {
        bool is_grave = finding->severity == CKPT_ERROR ||
                        (finding->code == CKPT_NAN && finding->severity == CKPT_WARNING);
        if (is_grave && !finding->has_own_next)
            finding->next =
                ckpt_arena_printf(&run->report->arena, "resume from %s, which %s", sound->path,
                                  sound->status == CKPT_VERIFIED ? "verifies" : "is well formed");
    }
}

/* Where a save has no step and the committed one has, their times decide. */
static bool is_overtaken(const ckpt_artifact *save, const ckpt_artifact *committed)
{
    if (save->step == CKPT_UNKNOWN && committed->step != CKPT_UNKNOWN)
        return save->save.mtime <= committed->save.mtime;
    return compare_steps(save, committed) <= 0;
}

static void relate_series(ckpt_run *run, ckpt_artifact **saves, size_t count)
{
    const ckpt_artifact *committed = NULL;
    const ckpt_artifact *usable = NULL;
    for (size_t i = count; i-- > 0;) {
        bool is_there = saves[i]->save.is_committed && saves[i]->status != CKPT_UNCHECKED;
        committed = is_there ? saves[i] : committed;
        usable = is_there && saves[i]->is_usable ? saves[i] : usable;
    }
    for (size_t i = 0; committed && i < count; i++) {
        ckpt_artifact *save = saves[i];
        if (!save->save.is_committed && !save->is_target && save->status == CKPT_DAMAGED &&
            is_overtaken(save, committed))
            demote_to_leftover(run, save, committed);
        else if (usable)
            advise_resuming(run, save, usable);
    }
}

void ckpt_relate_saves(ckpt_run *run)
{
    CKPT_LIST(ckpt_artifact *) saves = {0};
    CKPT_EACH (artifact, &run->report->artifacts)
        if (artifact->save.series)
            (void)CKPT_PUSH(&run->report->arena, &saves, artifact);
    CKPT_SORT(&saves, compare_saves);
    for (size_t first = 0, count = 1; first < saves.count; first += count, count = 1) {
        const char *series = saves.items[first]->save.series;
        while (first + count < saves.count &&
               ckpt_text_is(saves.items[first + count]->save.series, series))
            count++;
        relate_series(run, saves.items + first, count);
    }
}
