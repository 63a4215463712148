/* A save that lacks what the one before it had was cut short in a way that no format can show. */
#include "saves/saves.h"

typedef struct {
    ckpt_strings names;
    ckpt_strings empty; /* files of no known format, and with nothing in them */
    uint64_t step;
} inventory;

/* Shards and chunks come and go with the layout, and the tensors in them are compared anyway. */
static bool is_incidental(const char *path)
{
    enum { HASH_DIGITS = 16 };
    const char *name = ckpt_path_name(path);
    return ckpt_name_is(name, CKPT_NAME_INCIDENTAL) || name[strspn(name, "0123456789.")] == '\0' ||
           strspn(name, "0123456789abcdef") >= HASH_DIGITS ||
           ckpt_name_is(name + (name[0] == '.'), CKPT_NAME_TEMPORARY);
}

/* "model_0900.pt" in the save of step 900 is "model_#.pt" in every save. */
static const char *without_step(ckpt_arena *arena, const char *path, uint64_t step)
{
    ckpt_buffer plain = {0};
    while (*path) {
        ckpt_bytes digits = {(const uint8_t *)path, strspn(path, "0123456789")};
        ckpt_bytes piece = {digits.data, ckpt_max(digits.size, 1)};
        uint64_t number;
        bool is_step = ckpt_bytes_decimal(digits, &number) && number == step;
        ckpt_buffer_append(arena, &plain, is_step ? CKPT_LITERAL("#") : piece);
        path += piece.size;
    }
    return ckpt_arena_text(arena, ckpt_buffer_bytes(&plain));
}

static void add_file(ckpt_arena *arena, ckpt_strings *files, const ckpt_save *save,
                     const char *path)
{
    const char *name = save->is_folder ? ckpt_path_below(save->path, path) : ckpt_path_name(path);
    if (name && !is_incidental(name))
        (void)CKPT_PUSH(arena, files, name);
}

/* The files of a folder; for anything else, its companions. */
static inventory files_of(ckpt_arena *arena, const ckpt_save *save, const ckpt_report *report)
{
    inventory files = {.step = save->step.number};
    for (size_t i = 1; i < save->targets.count; i++)
        add_file(arena, &files.names, save, save->targets.items[i]);
    if (!save->is_folder)
        return files;
    CKPT_EACH (artifact, &report->artifacts)
        CKPT_EACH (path, &artifact->files)
            add_file(arena, &files.names, save, *path);
    ckpt_map empty = {0};
    CKPT_EACH (path, &report->empty)
        ckpt_map_put(arena, &empty, ckpt_bytes_of(*path), NULL);
    CKPT_EACH (path, &report->unrecognised) {
        bool is_empty = ckpt_map_get(&empty, ckpt_bytes_of(*path));
        add_file(arena, is_empty ? &files.empty : &files.names, save, *path);
    }
    return files;
}

/* Without scalars: scores and counters come and go, and some are filed under a save's name. */
static inventory tensors_of(ckpt_arena *arena, const ckpt_save *save, const ckpt_report *report)
{
    inventory tensors = {.step = save->step.number};
    CKPT_EACH (artifact, &report->artifacts)
        CKPT_EACH (listing, &artifact->listings)
            if (listing->rank)
                (void)CKPT_PUSH(arena, &tensors.names, listing->name);
    return tensors;
}

static ckpt_map set_of(ckpt_arena *arena, ckpt_map set, ckpt_strings names, uint64_t step)
{
    CKPT_EACH (name, &names) {
        ckpt_map_put(arena, &set, ckpt_bytes_of(*name), NULL);
        ckpt_map_put(arena, &set, ckpt_bytes_of(without_step(arena, *name, step)), NULL);
    }
    return set;
}

static void add_absent(ckpt_arena *arena, ckpt_strings *lost, const ckpt_map *present,
                       ckpt_strings names, uint64_t step)
{
    CKPT_EACH (name, &names)
        if (!ckpt_map_get(present, ckpt_bytes_of(*name)) &&
            !ckpt_map_get(present, ckpt_bytes_of(without_step(arena, *name, step))))
            (void)CKPT_PUSH(arena, lost, *name);
}

/* An empty file is what a kill leaves, so it can only stand for one that was empty before. */
static ckpt_strings lacking(ckpt_arena *arena, inventory now, inventory before)
{
    ckpt_strings lost = {0};
    ckpt_map present = set_of(arena, (ckpt_map){0}, now.names, now.step);
    add_absent(arena, &lost, &present, before.names, before.step);
    present = set_of(arena, present, now.empty, now.step);
    add_absent(arena, &lost, &present, before.empty, before.step);
    return lost;
}

static bool flag_lacking(const ckpt_options *options, ckpt_report *report, ckpt_strings lost,
                         const char *noun, const char *older)
{
    ckpt_artifact *main = report->artifacts.items;
    CKPT_EACH (artifact, &report->artifacts)
        if (artifact->size > main->size)
            main = artifact;
    /* One by one while the user's globs may forgive them; the first that stands speaks for all. */
    for (size_t i = 0; i < lost.count; i++) {
        ckpt_finding shrunk = ckpt_finding_make(CKPT_SHRUNK, NULL, NULL);
        shrunk.item = lost.items[i];
        ckpt_options_grade(options, &shrunk, main->path);
        if (shrunk.is_allowed)
            continue;
        shrunk.message = ckpt_arena_printf(&report->arena, "this save lacks %s that %s has",
                                           ckpt_count_text(lost.count - i, noun).text, older);
        ckpt_artifact_amend(report, main, options, shrunk);
        report->fuller_save = ckpt_arena_string(&report->arena, older);
        return true;
    }
    return false;
}

void ckpt_flag_shrinkage(const ckpt_options *options, const ckpt_save *save, ckpt_report *report,
                         const ckpt_save *older, const ckpt_report *older_report)
{
    ckpt_arena arena;
    ckpt_arena_init_child(&arena, &report->arena);
    ckpt_strings lost =
        lacking(&arena, files_of(&arena, save, report), files_of(&arena, older, older_report));
    if (!flag_lacking(options, report, lost, "file", older->path)) {
        lost = lacking(&arena, tensors_of(&arena, save, report),
                       tensors_of(&arena, older, older_report));
        flag_lacking(options, report, lost, "tensor", older->path);
    }
    ckpt_arena_release(&arena);
}
