/* Which of the things in a run's folder are saves, and which folder below it holds them. */
#include "saves/saves.h"

enum { DEEPEST = 6 };

/* What the structure report has below one folder, so that no level goes through all of it. */
typedef struct {
    ckpt_members artifacts;
    ckpt_strings bare_folders, unrecognised;
} contents;

/* One folder's entries, by what they seem to be. */
typedef struct {
    ckpt_saves *saves;
    ckpt_save_list *aside;
    const char *folder;
    ckpt_save_list found, companions;
    ckpt_strings other_files;  /* files without weights, or of no known format */
    ckpt_save_list containers; /* other folders with weights somewhere in them */
    ckpt_save_list folders;    /* all of them, until they are sorted */
    CKPT_LIST(contents) below; /* of each in `folders` */
    ckpt_map folder_index;     /* by name, in `folders` */
} gathering;

static bool is_unread(const ckpt_artifact *artifact)
{
    return ckpt_text_is(artifact->format, "unknown");
}

static bool holds_weights(const ckpt_artifact *artifact)
{
    bool is_broken = artifact->status >= CKPT_DAMAGED;
    bool was_meant_to = artifact->save.series ||
                        (!artifact->has_pointer && !artifact->is_record &&
                         ckpt_name_suggests_save(ckpt_path_name(artifact->path))) ||
                        is_unread(artifact);
    return !strstr(artifact->path, "!/") && (artifact->has_tensors || (is_broken && was_meant_to));
}

ckpt_save ckpt_save_at(ckpt_arena *arena, const char *path)
{
    const char *name = ckpt_path_name(path);
    ckpt_save save = {.path = path,
                      /* No command must take it for an option. */
                      .load_path = path[0] == '-' ? ckpt_path_join(arena, ".", path) : path,
                      .series = ckpt_series_key(arena, path),
                      .step = ckpt_step_in_name(name),
                      .is_temporary = ckpt_name_is(name, CKPT_NAME_TEMPORARY),
                      .is_in_series = ckpt_path_is_in_series(path),
                      .looks_whole = true};
    (void)CKPT_PUSH(arena, &save.targets, path);
    return save;
}

static void absorb(ckpt_arena *arena, ckpt_save *save, ckpt_artifact *artifact)
{
    (void)CKPT_PUSH(arena, &save->members, artifact);
    save->touch_stamp += artifact->save.touch_stamp;
    save->looks_whole &= artifact->status <= CKPT_WELLFORMED || artifact->save.is_abandoned;
    save->is_unread |= is_unread(artifact);
    save->other_stamp += artifact->save.stamp;
    if (!holds_weights(artifact) && !artifact->save.series)
        return;
    save->has_weights |= holds_weights(artifact);
    save->size += artifact->size;
    save->stamp += artifact->save.stamp;
    if (artifact->save.mtime > save->mtime)
        save->mtime = artifact->save.mtime;
}

/* For the artifact that is the save itself. */
static void identify(ckpt_arena *arena, ckpt_save *save, const ckpt_artifact *artifact)
{
    save->is_plain = false;
    save->is_folder |= artifact->is_folder;
    save->is_declared = artifact->save.series != NULL;
    save->is_abandoned = artifact->save.is_abandoned;
    save->step = ckpt_step_of(artifact);
    save->is_in_series |= ckpt_records_its_step(artifact);
    if (artifact->save.load_suffix)
        save->load_path =
            ckpt_arena_printf(arena, "%s%s", save->load_path, artifact->save.load_suffix);
}

/* The entry for the folder in which `inner`, a path below the one being gathered, starts. */
static ckpt_save *folder_of(gathering *work, const char *inner)
{
    ckpt_arena *arena = &work->saves->arena;
    ckpt_bytes name = {(const uint8_t *)inner, strcspn(inner, "/")};
    bool added;
    ckpt_map_value *index = ckpt_map_put(arena, &work->folder_index, name, &added);
    if (added) {
        const char *above = ckpt_text_is(work->folder, ".") ? "" : work->folder;
        ckpt_save folder =
            ckpt_save_at(arena, ckpt_path_join(arena, above, ckpt_arena_text(arena, name)));
        folder.is_folder = folder.is_plain = true;
        index->number = work->folders.count;
        if (CKPT_PUSH(arena, &work->below, (contents){0}))
            (void)CKPT_PUSH(arena, &work->folders, folder);
    }
    return index && index->number < work->folders.count ? &work->folders.items[index->number]
                                                        : NULL;
}

static contents *contents_of(const gathering *work, const ckpt_save *folder)
{
    return &work->below.items[folder - work->folders.items];
}

static void add_to_folder(gathering *work, ckpt_artifact *artifact, const char *inner)
{
    ckpt_save *folder = folder_of(work, inner);
    if (!folder)
        return;
    (void)CKPT_PUSH(&work->saves->arena, &contents_of(work, folder)->artifacts, artifact);
    absorb(&work->saves->arena, folder, artifact);
    const char *below = strchr(inner, '/');
    if (!holds_weights(artifact))
        return;
    if (!below) {
        identify(&work->saves->arena, folder, artifact);
        return;
    }
    ckpt_save_step step = ckpt_step_in_name(below);
    folder->holds_saves |= step.kind > CKPT_STEP_VAGUE && step.number != folder->step.number &&
                           ckpt_name_is(below, CKPT_NAME_SAVE);
}

static void add_file(gathering *work, ckpt_artifact *artifact)
{
    ckpt_arena *arena = &work->saves->arena;
    ckpt_save file = ckpt_save_at(arena, artifact->path);
    absorb(arena, &file, artifact);
    identify(arena, &file, artifact);
    bool is_companion = ckpt_name_is_companion(ckpt_path_name(file.path)) && !file.is_temporary;
    ckpt_save_list *list = is_companion ? &work->companions : &work->found;
    (void)CKPT_PUSH(arena, artifact->save.kind == CKPT_SAVE_WEIGHTS_ONLY ? work->aside : list,
                    file);
}

static void sort_artifact(gathering *work, ckpt_artifact *artifact, const char *inner)
{
    if (strchr(inner, '/') || artifact->is_folder)
        add_to_folder(work, artifact, inner);
    else if (!holds_weights(artifact) && !(artifact->save.series && ckpt_name_is_companion(inner)))
        (void)CKPT_PUSH(&work->saves->arena, &work->other_files, artifact->path);
    else if (!artifact->save.is_abandoned && !ckpt_name_is(inner, CKPT_NAME_BYPRODUCT))
        add_file(work, artifact);
}

/* A slash in a file's name, as in "epoch=3-val/loss=0.2.ckpt", makes a folder that is no save. */
static bool add_files_of(gathering *work, const ckpt_save *folder)
{
    bool has_own_files = false;
    CKPT_EACH (member, &folder->members)
        has_own_files |= (*member)->save.kind != CKPT_SAVE_UNSTATED;
    if (!has_own_files || !folder->is_plain || folder->is_temporary)
        return false;
    CKPT_EACH (member, &folder->members)
        if (holds_weights(*member) &&
            ((*member)->save.kind != CKPT_SAVE_UNSTATED || (*member)->status >= CKPT_DAMAGED))
            add_file(work, *member);
    return true;
}

/* A rank may write its random state before any weights are there. Unknown files may hold them. */
static bool has_only_state(const ckpt_save *folder)
{
    CKPT_EACH (member, &folder->members)
        if (holds_weights(*member) &&
            ((*member)->is_folder ||
             !ckpt_name_is(ckpt_path_name((*member)->path), CKPT_NAME_STATE)))
            return false;
    return folder->unknown_size == 0;
}

static void sort_folder(gathering *work, ckpt_save *folder)
{
    folder->has_weights &= !has_only_state(folder);
    const char *name = ckpt_path_name(folder->path);
    bool is_named = folder->has_weights
                        ? ckpt_name_is_step_folder(name) || ckpt_name_is(name, CKPT_NAME_LAST) ||
                              ckpt_name_is(name, CKPT_NAME_FINAL)
                        : ckpt_name_is_step_folder(name) && ckpt_name_suggests_save(name);
    bool is_run = folder->holds_saves && !(ckpt_name_is(name, CKPT_NAME_SAVE) && folder->step.kind);
    bool is_save = !is_run && (folder->is_declared || is_named);
    folder->looks_whole &= folder->has_weights;
    if (folder->is_abandoned || ckpt_name_is(name, CKPT_NAME_BYPRODUCT) ||
        (name[0] == '.' && !is_save) || ckpt_remains_in(name).kind == CKPT_REMAINS_ASIDE)
        return;
    if (is_save && add_files_of(work, folder))
        return;
    if (is_save || folder->has_weights)
        (void)CKPT_PUSH(&work->saves->arena, is_save ? &work->found : &work->containers, *folder);
}

/* What is named like the other saves was meant to be one. A dead link's may still be good. */
static void sort_other_files(gathering *work)
{
    ckpt_arena *arena = &work->saves->arena;
    ckpt_map patterns = {0};
    CKPT_EACH (save, &work->found)
        ckpt_map_put(arena, &patterns, ckpt_bytes_of(save->series), NULL);
    CKPT_EACH (path, &work->other_files) {
        ckpt_save file = ckpt_save_at(arena, *path);
        if (!ckpt_map_get(&patterns, ckpt_bytes_of(file.series)))
            continue;
        file.has_weights = ckpt_map_get(&work->saves->dangling, ckpt_bytes_of(*path)) != NULL;
        file.looks_whole = false;
        (void)CKPT_PUSH(arena, &work->found, file);
    }
}

static void sort_entries(gathering *work, const contents *all)
{
    ckpt_arena *arena = &work->saves->arena;
    const char *inner;
    CKPT_EACH (artifact, &all->artifacts)
        if ((inner = ckpt_path_below(work->folder, (*artifact)->path)))
            sort_artifact(work, *artifact, inner);
    CKPT_EACH (path, &all->bare_folders) {
        inner = ckpt_path_below(work->folder, *path);
        const ckpt_save *folder = inner ? folder_of(work, inner) : NULL;
        if (folder)
            (void)CKPT_PUSH(arena, &contents_of(work, folder)->bare_folders, *path);
    }
    CKPT_EACH (path, &all->unrecognised) {
        inner = ckpt_path_below(work->folder, *path);
        ckpt_save *folder = inner && strchr(inner, '/') ? folder_of(work, inner) : NULL;
        if (folder) {
            folder->other_stamp++;
            ckpt_save_add_unknown(folder, work->saves->structure, *path);
            (void)CKPT_PUSH(arena, &contents_of(work, folder)->unrecognised, *path);
        } else if (inner) {
            (void)CKPT_PUSH(arena, &work->other_files, *path);
        }
    }
    CKPT_EACH (folder, &work->folders)
        sort_folder(work, folder);
    sort_other_files(work);
}

static bool attach(ckpt_arena *arena, ckpt_save *save, const ckpt_save *companion)
{
    if (save->is_folder || save->is_temporary || ckpt_step_order(save->step, companion->step) != 0)
        return false;
    save->looks_whole &= companion->looks_whole;
    save->size += companion->size;
    save->stamp += companion->stamp;
    save->touch_stamp += companion->touch_stamp;
    CKPT_EACH (member, &companion->members)
        (void)CKPT_PUSH(arena, &save->members, *member);
    save->mtime = companion->mtime > save->mtime ? companion->mtime : save->mtime;
    return CKPT_PUSH(arena, &save->targets, companion->path);
}

/* Indexes in `found`, by the number of their step. */
typedef CKPT_LIST(size_t) peers;

static peers *peers_at(ckpt_arena *arena, ckpt_map *by_step, ckpt_save_step step)
{
    ckpt_map_value *value = ckpt_map_put_number(arena, by_step, step.number, NULL);
    if (value && !value->pointer)
        value->pointer = CKPT_NEW(arena, peers);
    return value ? value->pointer : NULL;
}

/* A companion whose weights have not been written makes a save that lacks them. */
static void attach_companions(gathering *work)
{
    ckpt_arena *arena = &work->saves->arena;
    size_t numbered_count = 0;
    CKPT_EACH (save, &work->found)
        numbered_count += save->step.kind > CKPT_STEP_VAGUE && !save->is_temporary;
    ckpt_map by_step = {0};
    size_t indexed = 0;
    CKPT_EACH (companion, &work->companions) {
        peers *same;
        for (; indexed < work->found.count; indexed++)
            if ((same = peers_at(arena, &by_step, work->found.items[indexed].step)))
                (void)CKPT_PUSH(arena, same, indexed);
        if (!(same = peers_at(arena, &by_step, companion->step)))
            return;
        bool attached = false;
        CKPT_EACH (index, same)
            attached |= attach(arena, &work->found.items[*index], companion);
        companion->has_weights =
            numbered_count == 0 && !ckpt_name_is(ckpt_path_name(companion->path), CKPT_NAME_STATE);
        companion->looks_whole &= companion->has_weights;
        if (!attached && (companion->step.kind || companion->has_weights))
            (void)CKPT_PUSH(arena, &work->found, *companion);
    }
}

static bool has_numbers(ckpt_save_list saves)
{
    CKPT_EACH (save, &saves)
        if (save->step.kind > CKPT_STEP_VAGUE)
            return true;
    return false;
}

static void append(ckpt_arena *arena, ckpt_save_list *list, ckpt_save_list more)
{
    CKPT_EACH (save, &more)
        (void)CKPT_PUSH(arena, list, *save);
}

static int by_name_downwards(const void *a, const void *b)
{
    return strverscmp(((const ckpt_save *)b)->path, ((const ckpt_save *)a)->path);
}

static ckpt_save_list gather(ckpt_saves *saves, ckpt_save_list *aside, const char *folder,
                             const contents *all, unsigned depth);

/*
 * The numbered saves in the containers, or any in a folder such as "checkpoints". Another
 * container is a save in itself, and joins those that were found.
 */
static ckpt_save_list gather_below(gathering *work, unsigned depth)
{
    ckpt_saves *saves = work->saves;
    ckpt_save_list run = {0};
    const ckpt_save *home = NULL;
    bool has_own = has_numbers(work->found);
    bool is_only = work->found.count == 0 && work->containers.count == 1;
    CKPT_SORT(&work->containers, by_name_downwards);
    CKPT_EACH (container, &work->containers) {
        const char *name = ckpt_path_name(container->path);
        ckpt_save_list inner_aside = {0};
        const ckpt_map_value *index = ckpt_map_get(&work->folder_index, ckpt_bytes_of(name));
        if (!index)
            break; /* memory ran out */
        ckpt_save_list inside = gather(saves, &inner_aside, container->path,
                                       &work->below.items[index->number], depth + 1);
        bool is_restart = ckpt_name_is(name, CKPT_NAME_RESTART);
        bool is_home =
            has_numbers(inside) || (container->is_plain && inside.count &&
                                    (is_only || ckpt_text_ends(name, "checkpoints") || is_restart));
        if (!is_home) {
            if (container->is_unread)
                saves->error_text = ckpt_arena_printf(
                    &saves->arena, "%s may hold saves, but cannot be read", container->path);
            container->step = ckpt_step_in_name("");
            container->is_in_series = false;
            (void)CKPT_PUSH(&saves->arena, &work->found, *container);
            continue;
        }
        bool is_own = !has_own && (is_only || !ckpt_name_is(name, CKPT_NAME_SELECTED));
        bool continues_home =
            is_restart && home && ckpt_name_is(ckpt_path_name(home->path), CKPT_NAME_RESTART);
        if (is_own && home && !continues_home && !saves->error_text)
            saves->error_text = ckpt_arena_printf(
                &saves->arena, "%s and %s hold the saves of different runs; name one of them",
                container->path, home->path);
        home = is_own ? container : home;
        append(&saves->arena, is_own ? &run : work->aside, inside);
        append(&saves->arena, work->aside, inner_aside);
    }
    return run;
}

static ckpt_save_list gather(ckpt_saves *saves, ckpt_save_list *aside, const char *folder,
                             const contents *all, unsigned depth)
{
    gathering work = {saves, aside, folder};
    sort_entries(&work, all);
    attach_companions(&work);
    const char *earlier_error = saves->error_text;
    ckpt_save_list below = depth < DEEPEST ? gather_below(&work, depth) : (ckpt_save_list){0};
    if (below.count) {
        append(&saves->arena, aside, work.found);
        return below;
    }
    if (has_numbers(work.found))
        saves->error_text = earlier_error;
    return ckpt_order_saves(&saves->arena, work.found, aside);
}

void ckpt_gather_saves(ckpt_saves *saves, const char *folder)
{
    const ckpt_report *structure = saves->structure;
    ckpt_slice slice = ckpt_slice_of(structure, folder);
    contents all = {.bare_folders = structure->bare_folders, .unrecognised = slice.unrecognised};
    CKPT_EACH (artifact, &slice.artifacts)
        (void)CKPT_PUSH(&saves->arena, &all.artifacts, artifact);
    CKPT_EACH (link, &structure->dangling)
        ckpt_map_put(&saves->arena, &saves->dangling, ckpt_bytes_of(*link), NULL);
    ckpt_save_list aside = {0};
    saves->list = gather(saves, &aside, folder, &all, 0);
    ckpt_artifact *artifact = ckpt_artifact_at(structure, folder);
    if (artifact && holds_weights(artifact) && !has_numbers(saves->list)) {
        ckpt_save itself = ckpt_save_at(&saves->arena, artifact->path);
        absorb(&saves->arena, &itself, artifact);
        identify(&saves->arena, &itself, artifact);
        itself.is_temporary = false;
        if (itself.is_unread)
            saves->error_text = ckpt_arena_printf(&saves->arena, "%s cannot be read", folder);
        saves->list.count = aside.count = 0;
        (void)CKPT_PUSH(&saves->arena, &saves->list, itself);
    }
    saves->own_count = saves->error_text ? 0 : saves->list.count;
    append(&saves->arena, &saves->list, aside);
}
