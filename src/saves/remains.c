/* What ckptcheck's own saving leaves in a run: a save that was killed, refused or replaced. */
#include "saves/saves.h"

typedef struct {
    ckpt_artifact *artifact;
    ckpt_remains remains;
} entry;

/* The usable weights in one folder that were written last, and those of the latest step. */
typedef struct {
    const ckpt_artifact *last, *latest;
    ckpt_save_step step;
} successors;

static ckpt_save_step step_of_first(ckpt_arena *arena, const char *names)
{
    return ckpt_step_in_name(
        ckpt_arena_text(arena, (ckpt_bytes){(const uint8_t *)names, strcspn(names, "/")}));
}

static ckpt_bytes text_before(const char *path, const char *place)
{
    return (ckpt_bytes){(const uint8_t *)path, (size_t)(place - path)};
}

/* NULL if it has none. */
static const char *after_slash(const char *path)
{
    const char *slash = strchr(path, '/');
    return slash ? slash + 1 : NULL;
}

static void enter(ckpt_arena *arena, const ckpt_map *folders, const ckpt_artifact *usable)
{
    for (const char *name = usable->path; name; name = after_slash(name)) {
        const ckpt_map_value *folder = ckpt_map_get(folders, text_before(usable->path, name));
        successors *own = folder ? folder->pointer : NULL;
        if (!own)
            continue;
        ckpt_save_step step = step_of_first(arena, name);
        if (!own->last || usable->save.mtime > own->last->save.mtime)
            own->last = usable;
        if (step.kind && (!own->latest || ckpt_step_order(step, own->step) > 0)) {
            own->latest = usable;
            own->step = step;
        }
    }
}

static const ckpt_artifact *successor_of(ckpt_arena *arena, const successors *all, entry left)
{
    const char *name = left.remains.name, *inner = after_slash(name);
    ckpt_save_step step =
        step_of_first(arena, left.remains.kind == CKPT_REMAINS_ASIDE && inner ? inner : name);
    bool has_steps = step.kind && all->latest;
    if (has_steps && ckpt_step_order(all->step, step) >= 0)
        return all->latest;
    int64_t written = left.artifact->save.mtime;
    return all->last && (all->last->save.mtime > written ||
                         (all->last->save.mtime == written && !has_steps))
               ? all->last
               : NULL;
}

static void judge(ckpt_report *report, const ckpt_options *options, entry left,
                  const ckpt_artifact *successor)
{
    static const char *const stories[] = {
        [CKPT_REMAINS_ASIDE] = "it is left from a save that was stopped",
        [CKPT_REMAINS_UNUSABLE] = "it was set aside as unusable",
        [CKPT_REMAINS_REPLACED] = "it was set aside to be replaced"};
    const char *story = stories[left.remains.kind];
    if (successor)
        ckpt_abandon(report, options, left.artifact, ckpt_finding_make(CKPT_LEFTOVER, NULL, story),
                     successor);
    else if (left.remains.kind == CKPT_REMAINS_UNUSABLE && left.artifact->has_tensors &&
             ckpt_artifact_is_usable(left.artifact))
        ckpt_artifact_amend(report, left.artifact, options,
                            ckpt_finding_make(CKPT_UNFINISHED, NULL, story));
}

void ckpt_judge_remains(ckpt_arena *arena, ckpt_report *report, const ckpt_options *options,
                        const char *folder)
{
    ckpt_slice slice = ckpt_slice_of(report, folder);
    CKPT_LIST(entry) all = {0};
    ckpt_map folders = {0};
    CKPT_EACH (artifact, &slice.artifacts) {
        const char *inner = ckpt_path_below(folder, artifact->path);
        entry left = {artifact, ckpt_remains_in(inner ? inner : "")};
        if (!left.remains.kind || artifact->save.is_abandoned || !CKPT_PUSH(arena, &all, left))
            continue;
        ckpt_map_value *home =
            ckpt_map_put(arena, &folders, text_before(artifact->path, left.remains.name), NULL);
        if (home && !home->pointer)
            home->pointer = CKPT_NEW(arena, successors);
    }
    if (all.count == 0 || arena->state != CKPT_ARENA_OK)
        return;
    CKPT_EACH (artifact, &slice.artifacts) {
        const char *inner = ckpt_path_below(folder, artifact->path);
        if (inner && artifact->has_tensors && ckpt_artifact_is_usable(artifact) &&
            !ckpt_remains_in(inner).kind)
            enter(arena, &folders, artifact);
    }
    CKPT_EACH (left, &all) {
        const ckpt_map_value *home =
            ckpt_map_get(&folders, text_before(left->artifact->path, left->remains.name));
        judge(report, options, *left, successor_of(arena, home->pointer, *left));
    }
}
