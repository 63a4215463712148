/* One save on its own, for the program that has just written it and knows what came before. */
#include "saves/saves.h"

static ckpt_save candidate_at(ckpt_saves *saves, const char *given)
{
    const ckpt_store *store = saves->request.store;
    const char *path = ckpt_path_trim(&saves->arena, given);
    ckpt_stat stat;
    ckpt_save save = {.path = path,
                      .load_path = path,
                      .series = "",
                      .step = ckpt_step_in_name(ckpt_path_name(path)),
                      .is_folder =
                          store->stat(store, path, &stat) == 0 && stat.kind == CKPT_KIND_FOLDER,
                      .has_weights = true,
                      .looks_whole = true};
    (void)CKPT_PUSH(&saves->arena, &save.targets, path);
    return save;
}

ckpt_error ckpt_saves_check_one(ckpt_request request, const char *path, const char *previous,
                                ckpt_report **report)
{
    *report = NULL;
    ckpt_saves saves = {request};
    ckpt_arena_init(&saves.arena, request.options.heap, CKPT_UNKNOWN);
    (void)CKPT_PUSH(&saves.arena, &saves.list, candidate_at(&saves, path));
    if (previous)
        (void)CKPT_PUSH(&saves.arena, &saves.list, candidate_at(&saves, previous));
    ckpt_error error = saves.arena.state == CKPT_ARENA_OK
                           ? ckpt_save_check(&saves, saves.list.items, NULL, report)
                           : CKPT_ERROR_MEMORY;
    ckpt_arena_release(&saves.arena);
    return error;
}
