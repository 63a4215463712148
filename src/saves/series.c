/* Saves of one folder whose names differ only in numbers are a series, ordered by step. */
#include "engine/run.h"
#include "saves/saves.h"

static void place_in_series(ckpt_arena *arena, ckpt_artifact *artifact)
{
    ckpt_save_info *save = &artifact->save;
    const char *path = ckpt_name_once_committed(arena, save->name);
    save->is_committed &= path == save->name;
    save->series = ckpt_series_key(arena, path);
    /* A temporary name such as "checkpoint_tmp" may not tell the step. */
    if (artifact->step == CKPT_UNKNOWN && ckpt_step_in_name(save->own_name).kind)
        artifact->step = ckpt_step_in_name(ckpt_path_name(path)).number;
}

static int compare_steps(const ckpt_artifact *first, const ckpt_artifact *second)
{
    if (first->step == CKPT_UNKNOWN || second->step == CKPT_UNKNOWN)
        return ckpt_order(first->step, second->step);
    return ckpt_step_order(ckpt_step_of(first), ckpt_step_of(second));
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
static void demote_to_leftover(ckpt_report *report, const ckpt_options *options,
                               ckpt_artifact *save, const ckpt_artifact *later)
{
    ckpt_finding *kept = save->findings.items;
    CKPT_EACH (finding, &save->findings)
        if (finding->code == CKPT_UNFINISHED && kept->code != CKPT_UNFINISHED)
            kept = finding;
    ckpt_finding leftover = *kept;
    leftover.code = CKPT_LEFTOVER;
    leftover.severity = CKPT_WARNING;
    leftover.message =
        ckpt_arena_printf(&report->arena, "%s; %s was committed", kept->message, later->path);
    leftover.next = "delete it";
    ckpt_options_grade(options, &leftover, save->path);
    save->findings.items[0] = leftover;
    save->findings.count = 1;
    save->is_incomplete = save->save.is_abandoned = true;
    ckpt_artifact_settle(save);
}

static void advise_resuming(ckpt_report *report, ckpt_artifact *save, const ckpt_artifact *sound)
{
    CKPT_EACH (finding, &save->findings) {
        bool is_grave = finding->severity == CKPT_ERROR ||
                        (finding->code == CKPT_NAN && finding->severity == CKPT_WARNING);
        if (is_grave && !finding->has_own_next)
            finding->next =
                ckpt_arena_printf(&report->arena, "resume from %s, which %s", sound->path,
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

static void relate_series(ckpt_report *report, const ckpt_options *options, ckpt_artifact **saves,
                          size_t count)
{
    const ckpt_artifact *committed = NULL;
    const ckpt_artifact *usable = NULL;
    for (size_t i = count; i-- > 0;) {
        bool is_there = saves[i]->save.is_committed && saves[i]->status != CKPT_UNCHECKED;
        committed = is_there ? saves[i] : committed;
        usable = is_there && ckpt_artifact_is_usable(saves[i]) ? saves[i] : usable;
    }
    for (size_t i = 0; committed && i < count; i++) {
        ckpt_artifact *save = saves[i];
        if (!save->save.is_committed && !save->is_target && save->status == CKPT_DAMAGED &&
            is_overtaken(save, committed))
            demote_to_leftover(report, options, save, committed);
        else if (usable)
            advise_resuming(report, save, usable);
    }
}

void ckpt_relate_saves(ckpt_report *report, const ckpt_options *options)
{
    CKPT_LIST(ckpt_artifact *) saves = {0};
    CKPT_EACH (artifact, &report->artifacts)
        if (artifact->save.series)
            (void)CKPT_PUSH(&report->arena, &saves, artifact);
    CKPT_SORT(&saves, compare_saves);
    for (size_t first = 0, count = 1; first < saves.count; first += count, count = 1) {
        const char *series = saves.items[first]->save.series;
        while (first + count < saves.count &&
               ckpt_text_is(saves.items[first + count]->save.series, series))
            count++;
        relate_series(report, options, saves.items + first, count);
    }
}

void ckpt_series_finish(void *context, ckpt_run *run)
{
    (void)context;
    CKPT_EACH (artifact, &run->report->artifacts)
        if (artifact->save.name)
            place_in_series(&run->report->arena, artifact);
    /* One part of a split check sees only some of the saves. */
    if (!run->request->scheduler)
        ckpt_relate_saves(run->report, run->options);
}
