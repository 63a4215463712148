#include "saves/saves.h"
#include "store/probe.h"
#include "transfer/pointer.h"
#include "transfer/pull/pull.h"

static bool source_has(const ckpt_pull_work *pull, const char *name)
{
    const char *path = ckpt_path_join(pull->arena, pull->home_path, name);
    return pull->store->stat(pull->store, path, &(ckpt_stat){0}) == 0;
}

/* The source's own may name a save that was passed over, or a path on another machine. */
static void add_pointer(ckpt_pull_work *pull, const ckpt_pointer *pointer,
                        const ckpt_format *format)
{
    const char *name = ckpt_path_below(pull->import.root, pointer->source);
    if (!name || pointer->contents.size == 0 ||
        ckpt_map_get(&pull->import.by_path, ckpt_bytes_of(pointer->source)) ||
        !(pointer->exists || source_has(pull, name)))
        return;
    ckpt_manifest_file *made = CKPT_NEW(pull->arena, ckpt_manifest_file);
    if (!made)
        return;
    const char *path = ckpt_path_join(pull->arena, pull->home, name);
    *made = (ckpt_manifest_file){path,
                                 name,
                                 "",
                                 {pointer->contents.size},
                                 .artifact = path,
                                 .format = format,
                                 .role = CKPT_ROLE_POINTER,
                                 .held = pointer->contents};
    ckpt_import_file *file = ckpt_pull_add(pull, made);
    if (!file || !ckpt_import_survey(&pull->import))
        return;
    if (file->state != CKPT_IMPORT_NEW)
        file->state = file->obstacle ? CKPT_IMPORT_SKIPPED : CKPT_IMPORT_REPLACES;
    if (file->obstacle)
        ckpt_transfer_note(pull->transfer, file->listed, CKPT_OUTCOME_LEFT, CKPT_OBSTACLE_TEXT,
                           file->obstacle);
    else
        ckpt_import_want(file);
}

bool ckpt_pull_add_pointers(ckpt_pull_work *pull, const ckpt_manifest *planned)
{
    const ckpt_format *format = NULL;
    CKPT_EACH (file, &planned->files)
        if ((*file)->format && (*file)->format->repoint)
            format = (*file)->format;
    CKPT_EACH (pointer, &planned->pointers)
        add_pointer(pull, pointer, format);
    ckpt_inventory_sort(pull->transfer);
    return planned->pointers.count == 0 || ckpt_import_fetch(&pull->import, NULL, NULL);
}

/* Megatron's pointer holds only the number of the step. */
static bool is_called(ckpt_arena *arena, const char *path, const char *name)
{
    int order;
    return ckpt_text_is(ckpt_path_name(path), name) ||
           (ckpt_name_order(arena, ckpt_path_name(path), name, &order) && order == 0);
}

static bool has_sound_save(ckpt_pull_work *pull, const char *folder, const char *name)
{
    ckpt_transfer *transfer = pull->transfer;
    ckpt_saves *saves;
    bool is_sound = false;
    const char *path;
    transfer->error = ckpt_saves_gather(transfer->request, folder, &saves);
    for (size_t i = 0; !transfer->error && !is_sound && (path = ckpt_saves_path(saves, i)); i++) {
        ckpt_report *report = NULL;
        if (is_called(pull->arena, path, name))
            transfer->error = ckpt_saves_check(saves, i, &report);
        is_sound = report && ckpt_report_usability(report) != CKPT_UNUSABLE;
        ckpt_report_free(report);
    }
    ckpt_saves_free(saves);
    return is_sound;
}

static void keep_if_later(ckpt_pull_work *pull, ckpt_import_file *file)
{
    ckpt_arena *arena = pull->arena;
    ckpt_probe probe = {arena, pull->transfer->request.store};
    ckpt_bytes held = file->listed->local->held;
    const char *ours = held.data ? ckpt_pointer_name(arena, file->listed, held) : NULL;
    const char *theirs = ckpt_pointer_name(arena, file->listed,
                                           ckpt_probe_read(&probe, file->path, CKPT_SETTINGS_SIZE));
    int order;
    if (!ours || !theirs || !ckpt_name_order(arena, theirs, ours, &order) || order <= 0 ||
        !has_sound_save(pull, ckpt_probe_parent(&probe, file->path), theirs))
        return;
    file->state = CKPT_IMPORT_SKIPPED;
    ckpt_transfer_note(pull->transfer, file->listed, CKPT_OUTCOME_LEFT,
                       "it names a later save that is here, %.200s; --force moves it back", theirs);
}

bool ckpt_pull_keep_later_pointers(ckpt_pull_work *pull)
{
    CKPT_EACH (file, &pull->import.files)
        if ((*file)->state == CKPT_IMPORT_REPLACES &&
            (*file)->listed->local->role == CKPT_ROLE_POINTER && ckpt_import_goes_on(&pull->import))
            keep_if_later(pull, *file);
    return ckpt_import_goes_on(&pull->import);
}
