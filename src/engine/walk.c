/*
 * Finds everything below the targets. Each level of folders is listed in parallel and then gone
 * through in order, so the outcome does not depend on the threads. Links to folders wait until all
 * real folders are done, so that a folder is reported under its own name.
 */
#include <errno.h>

#include "engine/survey.h"
#include "reader/detect.h"

typedef struct {
    ckpt_survey *survey;
    ckpt_arena arena;
    ckpt_entries level, next_level, links;
    ckpt_map visited;       /* the first folder with each device and inode */
    ckpt_map visited_paths; /* of those that share them, free of links */
} walker;

static void list_folder(void *context, size_t index)
{
    const walker *walk = context;
    ckpt_entry *folder = walk->level.items[index];
    ckpt_entries children;
    int error = ckpt_run_goes_on(walk->survey->run) ? ckpt_entry_list(folder, &children) : 0;
    if (error)
        ckpt_survey_report_failure(walk->survey, folder, error);
}

/* Empty if the store cannot tell. */
static ckpt_bytes real_path(walker *walk, const ckpt_entry *folder)
{
    const ckpt_store *store = folder->tree->store;
    char path[PATH_MAX], resolved[PATH_MAX];
    bool is_known = store->resolve && ckpt_entry_store_path(folder, NULL, path) == 0 &&
                    store->resolve(store, path, resolved) == 0;
    return is_known ? ckpt_arena_copy(&walk->arena, ckpt_bytes_of(resolved)) : (ckpt_bytes){0};
}

static bool add_path(walker *walk, const ckpt_entry *folder)
{
    ckpt_bytes path = real_path(walk, folder);
    bool added = true;
    if (path.size)
        ckpt_map_put(&walk->arena, &walk->visited_paths, path, &added);
    return added;
}

/*
 * Inode numbers only show which paths are worth resolving: Btrfs subvolumes over NFS, and some FUSE
 * and overlay mounts, give one number to different folders.
 */
static bool is_first_visit(walker *walk, ckpt_entry *folder)
{
    const ckpt_stat *stat = &folder->stat;
    uint64_t *identity = stat->inode ? ckpt_arena_array(&walk->arena, 2, sizeof *identity) : NULL;
    if (!identity)
        return true;
    identity[0] = stat->device;
    identity[1] = stat->inode;
    bool added;
    ckpt_bytes key = {(const uint8_t *)identity, 2 * sizeof *identity};
    ckpt_map_value *first = ckpt_map_put(&walk->arena, &walk->visited, key, &added);
    if (!first)
        return true;
    if (first->pointer)
        add_path(walk, first->pointer);
    first->pointer = added ? folder : NULL;
    return added || add_path(walk, folder);
}

/* Applies --exclude and notes --require, which both go by the path as it is shown. */
static bool passes_rules(walker *walk, ckpt_entry *entry)
{
    ckpt_run *run = walk->survey->run;
    const ckpt_strings *required = &run->options->rules[CKPT_RULE_REQUIRE];
    if (required->count + run->options->rules[CKPT_RULE_EXCLUDE].count == 0)
        return true;
    ckpt_arena scratch;
    ckpt_arena_init_child(&scratch, &walk->arena);
    const char *path = ckpt_entry_path(&scratch, entry);
    pthread_mutex_lock(&run->lock);
    for (size_t i = 0; i < required->count && entry->stat.kind != CKPT_KIND_DANGLING; i++)
        run->required_seen[i] |= ckpt_path_matches(path, required->items[i]);
    pthread_mutex_unlock(&run->lock);
    bool excluded = ckpt_options_exclude(run->options, path);
    ckpt_arena_release(&scratch);
    return !excluded;
}

static void want(walker *walk, ckpt_entry *entry)
{
    ckpt_survey *survey = walk->survey;
    if (ckpt_is_folder(entry) && !is_first_visit(walk, entry))
        return;
    ckpt_mark_entry(entry, CKPT_MARK_WANTED);
    (void)CKPT_PUSH(&survey->arena, &survey->wanted, entry);
    survey->run->bytes_total += entry->stat.size;
    if (ckpt_is_folder(entry))
        (void)CKPT_PUSH(&walk->arena, &walk->next_level, entry);
}

static void consider(walker *walk, ckpt_entry *entry)
{
    if (ckpt_is_wanted(entry)) /* a target of its own */
        return;
    /* A repository's objects are git's to check, and hold old versions that nothing loads. */
    if ((ckpt_is_folder(entry) && ckpt_text_is(entry->name, ".git")) || !passes_rules(walk, entry))
        ckpt_mark_entry(entry, CKPT_MARK_EXCLUDED);
    else if (ckpt_is_folder(entry) && entry->stat.is_link)
        (void)CKPT_PUSH(&walk->arena, &walk->links, entry);
    else
        want(walk, entry);
}

static void descend(walker *walk)
{
    while (walk->next_level.count && !walk->survey->run->error) {
        walk->level = walk->next_level;
        walk->next_level = (ckpt_entries){0};
        ckpt_survey_loop(walk->survey, walk->level.count, list_folder, walk);
        CKPT_EACH (folder, &walk->level) {
            ckpt_entries children = {0};
            if (ckpt_is_marked(*folder, CKPT_MARK_TAKEN) || walk->survey->run->error ||
                ckpt_entry_list(*folder, &children) != 0)
                continue;
            CKPT_EACH (child, &children)
                consider(walk, *child);
        }
    }
}

typedef struct {
    ckpt_survey *survey;
    ckpt_entry *folder;
    ckpt_strings names;
    ckpt_entry **records; /* one for each name */
} sibling_search;

/* Records bid by name, so a name that none of them wants needs no stat. */
static void look_at_sibling(void *context, size_t index)
{
    const sibling_search *search = context;
    ckpt_entry *folder = search->folder;
    ckpt_entry named = {search->names.items[index], folder, .tree = folder->tree,
                        .depth = folder->depth + 1};
    ckpt_job job;
    ckpt_frame frame;
    ckpt_survey_start_job(search->survey, &job);
    job.is_outside = true;
    ckpt_frame_enter(&job, &frame);
    unsigned stages = CKPT_STAGE_BIT(CKPT_STAGE_RECORD);
    bool is_wanted = ckpt_detect_format(&job, &named, job.shared->formats, stages).format != NULL;
    ckpt_frame_leave(&job);
    int error = is_wanted ? ckpt_entry_child(folder, named.name, &search->records[index]) : 0;
    if (error && error != EACCES)
        ckpt_job_fail(&job, folder, error);
    if (ckpt_interrupted(&job))
        ckpt_survey_give_up(&job, folder);
    ckpt_job_release(&job);
}

/* A record beside a file may hold its hash. A folder that cannot be listed holds none for us. */
static void add_siblings(walker *walk, ckpt_entry *file, ckpt_map *done)
{
    ckpt_survey *survey = walk->survey;
    sibling_search search = {survey, file->parent};
    bool added;
    ckpt_map_put_number(&walk->arena, done, (uintptr_t)file->parent, &added);
    int error = added ? ckpt_entry_names(file->parent, &search.names) : 0;
    if (error && error != EACCES)
        ckpt_run_say(survey->run, &survey->run->report->complaints, "%s: %s",
                     ckpt_entry_path(&walk->arena, file->parent), ckpt_errno_text(error).text);
    if (added && !error)
        ckpt_mark_entry(file->parent, CKPT_MARK_SEARCHED);
    search.records = ckpt_arena_array(&walk->arena, search.names.count, sizeof(ckpt_entry *));
    if (!search.records)
        return;
    ckpt_survey_loop(survey, search.names.count, look_at_sibling, &search);
    for (size_t i = 0; i < search.names.count; i++)
        if (search.records[i] && !ckpt_is_marked(search.records[i], CKPT_MARK_ABOVE))
            (void)CKPT_PUSH(&survey->arena, &survey->around, search.records[i]);
}

static void start_at_targets(walker *walk)
{
    ckpt_survey *survey = walk->survey;
    ckpt_map listed = {0};
    CKPT_EACH (target, &survey->wanted) {
        passes_rules(walk, *target);
        survey->run->bytes_total += (*target)->stat.size;
        if (!ckpt_is_folder(*target))
            add_siblings(walk, *target, &listed);
        else if (is_first_visit(walk, *target) || ckpt_is_marked(*target, CKPT_MARK_TARGET))
            (void)CKPT_PUSH(&walk->arena, &walk->next_level, *target);
    }
}

/* A link to a folder above itself is a loop, and may take in the whole disk. */
static bool leads_upwards(walker *walk, const ckpt_entry *link)
{
    ckpt_bytes target = real_path(walk, link);
    for (const ckpt_entry *above = link->parent; above && target.size; above = above->parent) {
        bool is_root = !above->parent; /* whose entry is not from the store */
        if ((is_root || above->stat.inode == link->stat.inode) &&
            ckpt_bytes_equal(target, real_path(walk, above)))
            return true;
    }
    return false;
}

void ckpt_survey_walk(ckpt_survey *survey)
{
    walker walk = {survey};
    ckpt_arena_init_child(&walk.arena, &survey->arena);
    start_at_targets(&walk);
    descend(&walk);
    for (size_t i = 0; i < walk.links.count; i++) {
        if (!leads_upwards(&walk, walk.links.items[i]))
            want(&walk, walk.links.items[i]);
        descend(&walk);
    }
    ckpt_arena_release(&walk.arena);
}
