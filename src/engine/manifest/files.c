/* The files of a manifest, as the walk finds them. */
#include "engine/manifest/files.h"

#include "store/local/output.h"

ckpt_entry *ckpt_survey_home(const ckpt_survey *survey)
{
    ckpt_entry *first = survey->targets.items[0].entries.items[0];
    /* The first entry of a prefix may be a folder too, but not one that the user spelled. */
    return ckpt_is_folder(first) && (!first->parent || first->shown) ? first : first->parent;
}

/* NULL for an entry that is not below the manifest's folder. */
static const char *name_of(const ckpt_manifest *manifest, const char *path)
{
    const char *folder = manifest->folder;
    if (ckpt_text_is(path, folder))
        return "";
    if (ckpt_text_is(folder, ".") && !ckpt_text_starts(path, "./"))
        return path[0] == '/' ? NULL : path;
    size_t size = ckpt_text_is(folder, "/") ? 0 : strlen(folder);
    return strncmp(path, folder, size) == 0 && path[size] == '/' ? path + size + 1 : NULL;
}

ckpt_manifest_file *ckpt_manifest_file_of(ckpt_manifest *manifest, const ckpt_entry *entry)
{
    ckpt_arena scratch;
    ckpt_arena_init_child(&scratch, manifest->arena);
    const char *name = name_of(manifest, ckpt_entry_path(&scratch, entry));
    ckpt_manifest_file *file = name ? ckpt_manifest_find(manifest, name) : NULL;
    ckpt_arena_release(&scratch);
    return file;
}

static ckpt_file_class class_of(const ckpt_entry *entry)
{
    if (ckpt_is_marked_above(entry, CKPT_MARK_EXCLUDED) && !ckpt_is_wanted(entry))
        return CKPT_FILE_EXCLUDED;
    if (!ckpt_is_file(entry))
        return ckpt_is_folder(entry) ? CKPT_FILE_REPEAT : CKPT_FILE_SPECIAL;
    return ckpt_text_ends(entry->name, CKPT_OUTPUT_SUFFIX) ? CKPT_FILE_LEFTOVER : CKPT_FILE_CONTENT;
}

ckpt_manifest_file *ckpt_manifest_add(ckpt_manifest *manifest, ckpt_entry *entry)
{
    if (!entry)
        return NULL;
    ckpt_arena *arena = manifest->arena;
    const char *path = ckpt_entry_path(arena, entry), *name = name_of(manifest, path);
    ckpt_map_value *known =
        name ? ckpt_map_put(arena, &manifest->by_name, ckpt_bytes_of(name), NULL) : NULL;
    if (!known || known->pointer)
        return known ? known->pointer : NULL;
    ckpt_manifest_file *file = CKPT_NEW(arena, ckpt_manifest_file);
    if (!file || !CKPT_PUSH(arena, &manifest->files, file))
        return NULL;
    char source[PATH_MAX];
    bool has_source = ckpt_entry_store_path(entry, NULL, source) == 0;
    *file = (ckpt_manifest_file){path,
                                 name,
                                 ckpt_arena_string(arena, has_source ? source : ""),
                                 entry->stat,
                                 class_of(entry),
                                 .entry = entry};
    return known->pointer = file;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp((*(ckpt_manifest_file *const *)a)->path, (*(ckpt_manifest_file *const *)b)->path);
}

void ckpt_manifest_sort(ckpt_manifest *manifest)
{
    CKPT_SORT(&manifest->files, compare_paths);
}

static void add_folder(ckpt_manifest *manifest, ckpt_entry *folder)
{
    ckpt_arena *arena = manifest->arena;
    const char *name = name_of(manifest, ckpt_entry_path(arena, folder));
    ckpt_entries children;
    if (!name || ckpt_is_marked(folder, CKPT_MARK_TAKEN) || ckpt_entry_list(folder, &children) != 0)
        return;
    ckpt_map_put(arena, &manifest->by_name, ckpt_bytes_of(name), NULL);
    (void)CKPT_PUSH(arena, &manifest->folders,
                    name[0] ? ckpt_arena_printf(arena, "%s/", name) : "");
    /* Links that the walk did not follow. */
    CKPT_EACH (child, &children)
        if (!ckpt_is_marked(*child, CKPT_MARK_WANTED | CKPT_MARK_EXCLUDED))
            ckpt_manifest_add(manifest, *child);
}

/* Pointers lie beside a save's folder, and need a path in the user's spelling too. */
static void spell_parent(ckpt_survey *survey, ckpt_entry *save)
{
    const char *name = save->shown ? ckpt_path_name(save->shown) : NULL;
    if (!ckpt_text_is(name, save->name) || !save->parent || save->parent->shown)
        return;
    ckpt_bytes above = {(const uint8_t *)save->shown, (size_t)(name - save->shown)};
    save->parent->shown =
        above.size ? ckpt_path_trim(&survey->arena, ckpt_arena_text(&survey->arena, above)) : ".";
}

static void ignore(ckpt_survey *survey, ckpt_entry *folder, const char *name)
{
    ckpt_entry *file = NULL;
    int error = ckpt_entry_child(folder, name, &file);
    if (error)
        ckpt_survey_report_failure(survey, folder, error);
    else if (file)
        ckpt_mark_entry(file, CKPT_MARK_TAKEN);
}

void ckpt_manifest_list(ckpt_survey *survey)
{
    ckpt_manifest *manifest = ckpt_manifest_of(survey);
    if (!manifest)
        return;
    ckpt_entry *home = ckpt_survey_home(survey);
    const ckpt_target *first = survey->targets.items;
    if (!manifest->folder) {
        manifest->folder = ckpt_entry_path(manifest->arena, home);
        if (home != first->entries.items[0])
            manifest->name = ckpt_path_name(ckpt_path_trim(manifest->arena, first->spelling));
    }
    CKPT_EACH (target, &survey->targets)
        if (manifest->passed_over)
            spell_parent(survey, target->entries.items[0]);
    CKPT_EACH (name, &manifest->ignored)
        ignore(survey, home, *name);
    CKPT_EACH (entry, &survey->wanted) {
        if (ckpt_is_folder(*entry))
            add_folder(manifest, *entry);
        else
            ckpt_manifest_add(manifest, *entry);
    }
    ckpt_manifest_sort(manifest);
}
