#include "transfer/saves.h"

ckpt_push_save *ckpt_push_save_named(const ckpt_push_saves *saves, ckpt_arena *arena,
                                     const char *name)
{
    const char *key = ckpt_save_key(arena, name, true, &(ckpt_save_step){0});
    const ckpt_map_value *found = ckpt_map_get(&saves->by_key, ckpt_bytes_of(key));
    return found ? found->pointer : NULL;
}

/* An artifact is never divided, so its files go by its path and not by their own. */
static ckpt_push_save *save_of(ckpt_transfer *transfer, ckpt_push_saves *saves,
                               const ckpt_transfer_file *file, const ckpt_artifact *artifact,
                               bool is_one_save)
{
    ckpt_arena *arena = &transfer->arena;
    const char *path = file->local->artifact
                           ? ckpt_path_below(transfer->manifest.folder, file->local->artifact)
                           : file->local->name;
    bool is_whole = artifact && (artifact->is_folder || artifact->save.series);
    ckpt_save_step step = {0};
    const char *key = path && !is_one_save ? ckpt_save_key(arena, path, is_whole, &step) : "";
    ckpt_map_value *known = ckpt_map_put(arena, &saves->by_key, ckpt_bytes_of(key), NULL);
    if (!known || known->pointer)
        return known ? known->pointer : NULL;
    ckpt_push_save *save = CKPT_NEW(arena, ckpt_push_save);
    if (!save || !CKPT_PUSH(arena, &saves->list, save))
        return NULL;
    save->key = key;
    save->step = step;
    return known->pointer = save;
}

/* One without a number, such as "last", is at least as new as any that has one. */
static int compare_newest_first(const void *a, const void *b)
{
    const ckpt_push_save *first = *(ckpt_push_save *const *)a;
    const ckpt_push_save *second = *(ckpt_push_save *const *)b;
    int order = ckpt_order(!first->key[0], !second->key[0]);
    order = order ? order : ckpt_order(first->step.kind != 0, second->step.kind != 0);
    order = order ? order : ckpt_step_order(second->step, first->step);
    order = order ? order : (first->mtime < second->mtime) - (first->mtime > second->mtime);
    return order ? order : strcmp(first->key, second->key);
}

ckpt_push_saves ckpt_push_saves_of(ckpt_transfer *transfer)
{
    ckpt_arena *arena = &transfer->arena;
    ckpt_push_saves saves = {0};
    ckpt_map artifacts = {0};
    const char *target = ckpt_path_name(ckpt_path_trim(arena, transfer->target));
    bool is_one_save = transfer->manifest.name || ckpt_name_is_numbered_save(target, false);
    CKPT_EACH (artifact, &transfer->report->artifacts) {
        ckpt_map_value *slot = ckpt_map_put(arena, &artifacts, ckpt_bytes_of(artifact->path), NULL);
        if (slot)
            slot->pointer = artifact;
    }
    CKPT_EACH (each, &transfer->files) {
        ckpt_transfer_file *file = *each;
        if (file->outcome == CKPT_OUTCOME_LEFT)
            continue;
        const ckpt_map_value *slot =
            file->local->artifact ? ckpt_map_get(&artifacts, ckpt_bytes_of(file->local->artifact))
                                  : NULL;
        const ckpt_artifact *artifact = slot ? slot->pointer : NULL;
        ckpt_push_save *save = file->save = save_of(transfer, &saves, file, artifact, is_one_save);
        if (!save)
            break;
        save->has_record |= artifact && artifact->is_record;
        save->mtime = file->local->stat.mtime > save->mtime ? file->local->stat.mtime : save->mtime;
        ckpt_transfer_files *list =
            file->local->role == CKPT_ROLE_POINTER ? &saves.pointers : &save->files;
        (void)CKPT_PUSH(arena, list, file);
    }
    CKPT_SORT(&saves.list, compare_newest_first);
    return saves;
}
