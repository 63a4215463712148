/*
 * The check of a file looks at the names beside it, for records and for shards. Among thousands of
 * saves in one folder that would take time by their square, so the first check notes the names, and
 * later ones are shown only those that do not belong to another save.
 */
#include "engine/survey.h"
#include "saves/saves.h"

enum { LEAST_SERIES = 16 };

typedef struct {
    const char *place;   /* the folder, as its store spells it; NULL if it is not crowded */
    ckpt_strings names;  /* those of the saves, in strcmp order */
    ckpt_map by_step;    /* the same, in lists */
    ckpt_strings common; /* the others */
} crowd;

typedef struct {
    ckpt_saves *saves;
    const char *folder; /* as the targets begin */
    crowd *noted;
} census;

static ckpt_strings *names_at_step(ckpt_arena *arena, crowd *self, const char *name)
{
    ckpt_save_step step = ckpt_step_in_name(name);
    ckpt_map_value *slot =
        step.kind ? ckpt_map_put_number(arena, &self->by_step, step.number, NULL) : NULL;
    if (slot && !slot->pointer)
        slot->pointer = CKPT_NEW(arena, ckpt_strings);
    return slot ? slot->pointer : NULL;
}

static void sort_names(const census *work, ckpt_arena *scratch, ckpt_strings names)
{
    ckpt_arena *arena = &work->saves->arena;
    ckpt_map series = {0}, saves = {0};
    ckpt_strings keys = {0};
    CKPT_EACH (save, &work->saves->list)
        if (ckpt_text_starts(save->path, work->folder))
            ckpt_map_put(scratch, &saves, ckpt_bytes_of(save->path + strlen(work->folder)), NULL);
    CKPT_EACH (name, &names) {
        const char *key = ckpt_series_key(scratch, *name);
        ckpt_map_value *count = ckpt_map_put(scratch, &series, ckpt_bytes_of(key), NULL);
        if (!count || !CKPT_PUSH(scratch, &keys, key))
            return;
        count->number++;
    }
    for (size_t i = 0; i < keys.count; i++) {
        const char *name = ckpt_arena_string(arena, names.items[i]);
        bool is_common =
            ckpt_map_get(&series, ckpt_bytes_of(keys.items[i]))->number < LEAST_SERIES &&
            !ckpt_map_get(&saves, ckpt_bytes_of(name));
        ckpt_strings *list = is_common ? &work->noted->common : &work->noted->names;
        ckpt_strings *peers = is_common ? NULL : names_at_step(arena, work->noted, name);
        if (CKPT_PUSH(arena, list, name) && peers)
            (void)CKPT_PUSH(arena, peers, name);
    }
}

static void note_names(void *context, ckpt_survey *survey)
{
    const census *work = context;
    ckpt_entry *file = survey->wanted.count ? survey->wanted.items[0] : NULL;
    ckpt_strings names;
    char place[PATH_MAX];
    if (!ckpt_is_file(file) || ckpt_entry_names(file->parent, &names) != 0 ||
        names.count < LEAST_SERIES || ckpt_entry_store_path(file->parent, NULL, place) != 0)
        return;
    ckpt_arena scratch;
    ckpt_arena_init_child(&scratch, &work->saves->arena);
    sort_names(work, &scratch, names);
    ckpt_arena_release(&scratch);
    if (work->noted->names.count >= LEAST_SERIES)
        work->noted->place = ckpt_arena_string(&work->saves->arena, place);
}

static void add_names_of(ckpt_arena *arena, const crowd *self, const char *target,
                         ckpt_strings *shown)
{
    size_t low = 0;
    for (size_t high = self->names.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(self->names.items[middle], target) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < self->names.count && ckpt_text_starts(self->names.items[low], target); low++)
        if (!strspn(self->names.items[low] + strlen(target), "0123456789"))
            (void)CKPT_PUSH(arena, shown, self->names.items[low]);
    const ckpt_map_value *step =
        ckpt_map_get_number(&self->by_step, ckpt_step_in_name(target).number);
    const ckpt_strings *peers = step ? step->pointer : NULL;
    for (size_t i = 0; peers && i < peers->count; i++)
        (void)CKPT_PUSH(arena, shown, peers->items[i]);
}

static ckpt_strings shortlist_for(ckpt_arena *arena, const crowd *self, const ckpt_save *save)
{
    ckpt_strings shown = {0};
    CKPT_EACH (name, &self->common)
        (void)CKPT_PUSH(arena, &shown, *name);
    CKPT_EACH (target, &save->targets)
        add_names_of(arena, self, ckpt_path_name(*target), &shown);
    ckpt_strings_sort(&shown);
    size_t kept = 0;
    CKPT_EACH (name, &shown)
        if (kept == 0 || *name != shown.items[kept - 1])
            shown.items[kept++] = *name;
    shown.count = kept;
    return shown;
}

ckpt_error ckpt_save_run(ckpt_saves *saves, ckpt_request request, const ckpt_save *save,
                         ckpt_report **report)
{
    ckpt_arena arena;
    ckpt_arena_init_child(&arena, &saves->arena);
    census work = {saves, ckpt_path_beside(&arena, save->path, "")};
    ckpt_listener listener = {&work, .walked = note_names, .next = request.listeners};
    const crowd *known = ckpt_map_find(&saves->crowds, ckpt_bytes_of(work.folder));
    if (known && known->place) {
        request.shortlist = (ckpt_shortlist){known->place, shortlist_for(&arena, known, save)};
    } else if (!known && !save->is_folder && (work.noted = CKPT_NEW(&saves->arena, crowd))) {
        ckpt_bytes key = ckpt_arena_copy(&saves->arena, ckpt_bytes_of(work.folder));
        ckpt_map_value *slot = ckpt_map_put(&saves->arena, &saves->crowds, key, NULL);
        if (slot)
            slot->pointer = work.noted;
        request.listeners = &listener;
    }
    *report = NULL;
    ckpt_error error =
        saves->arena.state == CKPT_ARENA_OK
            ? ckpt_request_run(&request, save->targets.items, save->targets.count, report)
            : CKPT_ERROR_MEMORY;
    ckpt_arena_release(&arena);
    return error;
}
