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
void ckpt_abandon(ckpt_report *report, const ckpt_options *options, ckpt_artifact *save,
                  ckpt_finding reason, const ckpt_artifact *later)
{
    reason.code = CKPT_LEFTOVER;
    reason.severity = CKPT_WARNING;
    reason.message =
        ckpt_arena_printf(&report->arena, "%s; %s was committed", reason.message, later->path);
    reason.next = "delete it";
    save->findings.count = 0;
    save->is_incomplete = save->save.is_abandoned = true;
    ckpt_artifact_amend(report, save, options, reason);
}

static ckpt_finding why_uncommitted(const ckpt_artifact *save)
{
    CKPT_EACH (finding, &save->findings)
        if (finding->code == CKPT_UNFINISHED)
            return *finding;
    return save->findings.items[0];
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
    for (size_t i = count; i-- > 0;) {
        bool is_there = saves[i]->save.is_committed && saves[i]->status != CKPT_UNCHECKED;
        committed = is_there ? saves[i] : committed;
    }
    for (size_t i = 0; committed && i < count; i++) {
        ckpt_artifact *save = saves[i];
        if (!save->save.is_committed && !save->is_target && save->status == CKPT_DAMAGED &&
            is_overtaken(save, committed))
            ckpt_abandon(report, options, save, why_uncommitted(save), committed);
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
