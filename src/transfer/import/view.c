/* The folder with whatever else it holds, which a loader will see too. */
#include "repair/plan/overlay.h"
#include "saves/saves.h"
#include "transfer/import/import.h"

typedef struct {
    const ckpt_import *import;
    ckpt_map departed; /* paths */
} view;

/* Other folders may be many and large, and are none of these files' business. */
static bool hides(const void *context, const char *path, bool is_folder)
{
    const view *self = context;
    const ckpt_import *import = self->import;
    if (!ckpt_path_below(import->root, path))
        return false;
    ckpt_bytes whole = ckpt_bytes_of(path);
    for (size_t end = strlen(import->root) + 1; self->departed.count && end <= whole.size; end++)
        if ((!path[end] || path[end] == '/') &&
            ckpt_map_get(&self->departed, ckpt_bytes_first(whole, end)))
            return true;
    return is_folder && !ckpt_map_get(&import->by_path, whole);
}

static void show_plan(ckpt_import *import, ckpt_overlay *overlay, view *self)
{
    ckpt_arena *arena = import->arena;
    CKPT_EACH (path, &import->surplus)
        ckpt_map_put(arena, &self->departed, ckpt_bytes_of(*path), NULL);
    CKPT_EACH (each, &import->files) {
        ckpt_import_file *file = *each;
        if (!ckpt_import_is_placed(file))
            continue;
        ckpt_overlay_add(overlay, arena, file->path, &file->copy, file->source->stat.mtime);
        if (file->obstacle)
            ckpt_map_put(arena, &self->departed, ckpt_bytes_of(file->obstacle), NULL);
    }
}

ckpt_report *ckpt_import_check(ckpt_import *import, ckpt_request request, bool as_planned)
{
    view self = {import};
    ckpt_overlay overlay = ckpt_overlay_over(request.store);
    overlay.hides = hides;
    overlay.context = &self;
    if (as_planned)
        show_plan(import, &overlay, &self);
    request.store = &overlay.store;
    ckpt_report *report = NULL;
    if (ckpt_import_goes_on(import))
        import->transfer->error =
            ckpt_request_run(&request, import->targets.items, import->targets.count, &report);
    if (ckpt_import_goes_on(import))
        return report;
    ckpt_report_free(report);
    return NULL;
}

static bool wants_none(void *context, const ckpt_manifest_file *file)
{
    (void)context, (void)file;
    return false;
}

static bool is_displaced(const ckpt_import *import, const ckpt_manifest_file *old)
{
    const ckpt_import_file *file = ckpt_map_find(&import->by_path, ckpt_bytes_of(old->source));
    return file && file->state == CKPT_IMPORT_DISPLACES;
}

/* A record also has the files that it merely lists. */
static bool belongs_to_its_artifact(const ckpt_manifest_file *file)
{
    return file->artifact && file->class != CKPT_FILE_EXCLUDED &&
           file->stat.kind == CKPT_KIND_FILE &&
           (file->format->stage != CKPT_STAGE_RECORD || file->role != CKPT_ROLE_DATA ||
            file->is_dispensable);
}

bool ckpt_import_find_surplus(ckpt_import *import)
{
    ckpt_arena *arena = import->arena;
    /* A manifest tells what each record lists only to those who may want digests. */
    ckpt_manifest old = {arena, wants_none, .folder = import->root};
    ckpt_request request = ckpt_structure_request(import->transfer->request);
    request.manifest = &old;
    ckpt_report_free(ckpt_import_check(import, request, false));
    ckpt_map outdated = {0};
    CKPT_EACH (file, &old.files) {
        bool is_outdated = is_displaced(import, *file);
        CKPT_EACH (listed, &(*file)->listed)
            is_outdated |= is_displaced(import, *listed);
        if (is_outdated && (*file)->artifact)
            ckpt_map_put(arena, &outdated, ckpt_bytes_of((*file)->artifact), NULL);
    }
    CKPT_EACH (file, &old.files)
        if (belongs_to_its_artifact(*file) &&
            ckpt_map_get(&outdated, ckpt_bytes_of((*file)->artifact)) &&
            !ckpt_map_get(&import->by_path, ckpt_bytes_of((*file)->source)))
            (void)CKPT_PUSH(arena, &import->surplus, (*file)->source);
    return ckpt_import_goes_on(import);
}
