/* The order of one folder's saves: by step where steps can be compared, else by time. */
#include "saves/saves.h"

ckpt_save_step ckpt_step_of(const ckpt_artifact *artifact)
{
    ckpt_save_step named = ckpt_step_in_name(ckpt_path_name(artifact->path));
    if (artifact->step == CKPT_UNKNOWN || artifact->step == named.number)
        return named;
    return (ckpt_save_step){CKPT_STEP_COUNT, artifact->step, 0, named.epoch};
}

bool ckpt_records_its_step(const ckpt_artifact *artifact)
{
    const char *name = ckpt_path_name(artifact->path);
    /* Orbax calls a step's folder by the bare number. */
    bool is_bare =
        artifact->is_folder && artifact->save.series && !name[strspn(name, "0123456789")];
    return is_bare ||
           (artifact->save.has_recorded_step && artifact->step == ckpt_step_in_name(name).number);
}

static int by_time(const void *a, const void *b)
{
    const ckpt_save *first = a;
    const ckpt_save *second = b;
    int order = (first->mtime < second->mtime) - (first->mtime > second->mtime);
    return order ? order : strverscmp(second->path, first->path);
}

/* Of two at one step, the one with a final name comes first. */
static int by_step(const void *a, const void *b)
{
    const ckpt_save *first = a;
    const ckpt_save *second = b;
    int order = ckpt_step_order(second->step, first->step);
    order = order ? order : ckpt_order(first->is_temporary, second->is_temporary);
    return order ? order : by_time(a, b);
}

/* "model.pt" beside "model_900.pt". */
static bool shares_stem(const char *name, const char *numbered)
{
    size_t size = strcspn(name, ".");
    return size && strncmp(name, numbered, size) == 0;
}

/*
 * Among numbered saves, one without a number may be anything, such as the weights that the run
 * started from, or a final model without the state of training.
 */
static bool belongs_beside(const ckpt_save *save, const ckpt_save *numbered)
{
    const char *name = ckpt_path_name(save->path);
    if (ckpt_name_is(name, CKPT_NAME_SELECTED))
        return false;
    if (save->step.kind == CKPT_STEP_EPOCH || save->is_temporary ||
        ckpt_name_is(name, CKPT_NAME_LAST))
        return true;
    return save->is_folder == numbered->is_folder && save->is_declared == numbered->is_declared &&
           (ckpt_name_is(name, CKPT_NAME_FINAL) || ckpt_name_is(name, CKPT_NAME_SAVE) ||
            shares_stem(name, ckpt_path_name(numbered->path)));
}

static ckpt_save_list merged_by_time(ckpt_arena *arena, ckpt_save_list first, ckpt_save_list second)
{
    ckpt_save_list merged = {0};
    for (size_t i = 0, j = 0; i < first.count || j < second.count;) {
        bool takes_first =
            j == second.count || (i < first.count && first.items[i].mtime >= second.items[j].mtime);
        ckpt_save next = takes_first ? first.items[i++] : second.items[j++];
        (void)CKPT_PUSH(arena, &merged, next);
    }
    return merged;
}

/* A number that ends a word counts only if it is seen to change: "net9" beside "net10". */
static ckpt_step_kind kind_to_go_by(ckpt_save_list all)
{
    ckpt_step_kind best = CKPT_STEP_NONE;
    const ckpt_save *vague = NULL;
    CKPT_EACH (save, &all) {
        bool counts = save->step.kind != CKPT_STEP_VAGUE ||
                      (vague && ckpt_text_is(vague->series, save->series));
        vague = save->step.kind == CKPT_STEP_VAGUE ? save : vague;
        best = counts && save->step.kind > best && !save->is_temporary ? save->step.kind : best;
    }
    return best;
}

ckpt_save_list ckpt_order_saves(ckpt_arena *arena, ckpt_save_list all, ckpt_save_list *aside)
{
    ckpt_step_kind kind = kind_to_go_by(all);
    ckpt_save_list numbered = {0}, timed = {0};
    bool have_epochs = true;
    CKPT_EACH (save, &all) {
        if (!kind || save->step.kind != kind)
            continue;
        have_epochs &= save->step.epoch != CKPT_UNKNOWN;
        (void)CKPT_PUSH(arena, &numbered, *save);
    }
    /* An order needs one measure for all. */
    CKPT_EACH (save, &numbered) {
        save->step.epoch = have_epochs ? save->step.epoch : CKPT_UNKNOWN;
        save->is_by_step = true;
    }
    CKPT_SORT(&numbered, by_step);
    CKPT_EACH (save, &all) {
        if (kind && save->step.kind == kind)
            continue;
        bool belongs = numbered.count == 0 || belongs_beside(save, numbered.items);
        (void)CKPT_PUSH(arena, belongs ? &timed : aside, *save);
    }
    CKPT_SORT(&timed, by_time);
    return merged_by_time(arena, numbered, timed);
}
