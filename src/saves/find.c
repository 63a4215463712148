/* From a run's folder to its saves, opening no more of them than need be. */
#include "saves/saves.h"
#include "store/remote/remote.h"

void ckpt_find_saves(ckpt_saves *saves)
{
    const ckpt_report *structure = saves->structure;
    const char *folder = saves->groups.folder;
    saves->error_text = NULL;
    if (structure->misses_target) {
        saves->error_text = structure->complaints.count ? structure->complaints.items[0] : "";
        CKPT_EACH (artifact, &structure->artifacts)
            CKPT_EACH (finding, &artifact->findings)
                saves->error_text =
                    ckpt_arena_printf(&saves->arena, "%s: %s", folder, finding->message);
        return;
    }
    ckpt_gather_saves(saves, folder);
    if (ckpt_has_never_committed(saves, folder))
        saves->own_count = 0;
    else if (saves->own_count == 0 && !saves->error_text)
        saves->error_text = ckpt_why_not_fresh(saves, folder);
}

/* NULL if memory is short. */
static ckpt_saves *new_saves(ckpt_request request, const char *folder)
{
    ckpt_saves *saves = calloc(1, sizeof *saves);
    if (!saves)
        return NULL;
    saves->request = request;
    ckpt_arena_init(&saves->arena, request.options.heap, CKPT_UNKNOWN);
    const char *shown = ckpt_target_shown(&saves->arena, folder);
    saves->target = ckpt_arena_string(&saves->arena, folder);
    saves->request.run_url = ckpt_text_is(shown, folder) ? NULL : saves->target;
    saves->groups.folder = ckpt_path_trim(&saves->arena, shown);
    return saves;
}

static ckpt_error check_structure(ckpt_saves *saves, ckpt_group_chooser *choose, void *context)
{
    ckpt_report_free(saves->structure);
    saves->groups = (ckpt_groups){saves->groups.folder};
    saves->lines.count = 0;
    return ckpt_groups_check(saves->request, saves->target, &saves->arena, &saves->groups, choose,
                             context, &saves->structure);
}

static ckpt_error hand_over(ckpt_saves *saves, ckpt_error error, ckpt_saves **found)
{
    if (!error &&
        (saves->arena.state != CKPT_ARENA_OK || saves->structure->arena.state != CKPT_ARENA_OK))
        error = CKPT_ERROR_MEMORY;
    if (error)
        ckpt_saves_free(saves);
    *found = error ? NULL : saves;
    return error;
}

static void open_all(void *context, ckpt_groups *groups)
{
    (void)context, (void)groups;
}

ckpt_error ckpt_saves_gather(ckpt_request request, const char *folder, ckpt_saves **found)
{
    ckpt_saves *saves = new_saves(request, folder);
    ckpt_error error = saves ? check_structure(saves, ckpt_open_newest, saves) : CKPT_ERROR_MEMORY;
    if (!error && !ckpt_groups_are_apart(&saves->groups, saves->structure))
        error = check_structure(saves, open_all, NULL);
    if (!error) {
        ckpt_find_saves(saves);
        ckpt_saves_reach(saves, 1);
    }
    if (!error && saves->is_stuck)
        saves->error_text =
            ckpt_arena_printf(&saves->arena, "%s could not be read", saves->groups.folder);
    return hand_over(saves, error ? error : saves->failure, found);
}

static void note_reported(const ckpt_groups *groups, const char *path, bool stands)
{
    ckpt_group *group = ckpt_group_at(groups, path, NULL);
    if (group)
        *(stands ? &group->is_reported : &group->has_other_save) = true;
}

/*
 * Marks the groups that were reported under their own names, and those that may come right with no
 * change of their own: by a read that succeeds, or by a pointer that commits them.
 */
static void review_previous(const ckpt_saves *previous)
{
    const ckpt_groups *groups = &previous->groups;
    const ckpt_report *structure = previous->structure;
    CKPT_EACH (artifact, &structure->artifacts)
        note_reported(groups, artifact->path,
                      artifact->status != CKPT_UNCHECKED || artifact->save.is_abandoned);
    CKPT_EACH (path, &structure->unrecognised)
        note_reported(groups, *path, true);
    CKPT_EACH (save, &previous->list)
        note_reported(groups, save->path, save->looks_whole || save->is_told);
}

static void open_changed(void *context, ckpt_groups *groups)
{
    const ckpt_groups *previous = context;
    CKPT_EACH (group, &groups->all) {
        const ckpt_group *was = ckpt_map_find(&previous->by_key, ckpt_bytes_of((*group)->key));
        (*group)->is_closed =
            was && was->stamp == (*group)->stamp && was->is_reported && !was->has_other_save;
    }
}

ckpt_error ckpt_saves_refresh(ckpt_request request, const char *folder, ckpt_saves *previous,
                              ckpt_saves **found)
{
    bool reuses = previous && ckpt_groups_are_apart(&previous->groups, previous->structure);
    if (reuses)
        review_previous(previous);
    ckpt_saves *saves = new_saves(request, folder);
    ckpt_error error = !saves   ? CKPT_ERROR_MEMORY
                       : reuses ? check_structure(saves, open_changed, &previous->groups)
                                : check_structure(saves, open_all, NULL);
    if (!error && reuses) {
        CKPT_EACH (group, &saves->groups.all)
            (*group)->is_copied = (*group)->is_closed;
        ckpt_groups_copy(&saves->groups, previous->structure, saves->structure, &request.options);
    }
    if (!error) {
        ckpt_find_saves(saves);
        saves->certain_count = saves->own_count;
    }
    return hand_over(saves, error, found);
}
