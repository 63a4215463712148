/* From what a user typed to entries of the tree. */
#include <errno.h>

#include "engine/survey.h"
#include "reader/detect.h"
#include "registry.h"
#include "store/remote/remote.h"

static void complain(ckpt_survey *survey, const char *spelling, const char *reason)
{
    ckpt_run_say(survey->run, &survey->run->report->complaints, "%s: %s", spelling, reason);
}

void ckpt_survey_add_entry(ckpt_survey *survey, ckpt_entry *entry)
{
    if (!ckpt_mark_entry(entry, CKPT_MARK_WANTED))
        (void)CKPT_PUSH(&survey->arena, &survey->wanted, entry);
    for (ckpt_entry *above = entry->parent; above; above = above->parent)
        if (!ckpt_mark_entry(above, CKPT_MARK_ABOVE))
            (void)CKPT_PUSH(&survey->arena, &survey->around, above);
}

static int find_folder(ckpt_survey *survey, const char *spelling, ckpt_entry **folder)
{
    const ckpt_store *store = survey->tree.store;
    char resolved[PATH_MAX];
    int error = store->resolve ? store->resolve(store, spelling, resolved) : 0;
    *folder = survey->tree.root;
    ckpt_bytes rest =
        error ? CKPT_LITERAL("") : ckpt_bytes_of(store->resolve ? resolved : spelling);
    while (!error && rest.size) {
        const char *name = ckpt_arena_text(&survey->arena, ckpt_bytes_split(&rest, '/'));
        if (name[0])
            error = ckpt_entry_child(*folder, name, folder);
        if (!error && !ckpt_is_folder(*folder))
            error = *folder ? ENOTDIR : ENOENT;
    }
    if (!error && !(*folder)->shown && !ckpt_remote_service(store))
        (*folder)->shown = spelling;
    return error;
}

typedef struct {
    ckpt_entry *folder;
    const char *prefix;
    ckpt_entries *found;
} prefix_search;

/* The siblings that would make an artifact of that name. */
static void find_prefix(ckpt_job *job, void *context)
{
    const prefix_search *self = context;
    ckpt_entries candidates = ckpt_children_from(job, self->folder, self->prefix);
    CKPT_EACH (each, &candidates) {
        ckpt_frame frame;
        ckpt_frame_enter(job, &frame);
        ckpt_detection detection =
            ckpt_detect_format(job, *each, ckpt_registry, ckpt_stages_for(*each));
        if (detection.format && ckpt_text_is(detection.name, self->prefix))
            (void)CKPT_PUSH(&job->survey->arena, self->found, *each);
        ckpt_frame_leave(job);
    }
}

static int find_in_parent(ckpt_survey *survey, const char *path, ckpt_entries *entries)
{
    const char *name = ckpt_path_name(path);
    ckpt_bytes parent = {(const uint8_t *)path, (size_t)(name - path)};
    while (parent.size > 1 && parent.data[parent.size - 1] == '/')
        parent.size--;
    ckpt_entry *folder;
    ckpt_entry *file = NULL;
    int error =
        find_folder(survey, parent.size ? ckpt_arena_text(&survey->arena, parent) : ".", &folder);
    if (!error)
        error = ckpt_entry_child(folder, name, &file);
    if (error)
        return error;
    if (file)
        return CKPT_PUSH(&survey->arena, entries, file) ? 0 : ENOMEM;
    ckpt_survey_inspect(survey, folder, find_prefix, &(prefix_search){folder, name, entries});
    return entries->count ? 0 : ENOENT;
}

static int find_target(ckpt_survey *survey, const char *spelling, ckpt_entries *entries)
{
    const char *path = ckpt_path_trim(&survey->arena, spelling);
    if (!path[0])
        return ENOENT;
    ckpt_stat stat;
    int error = survey->tree.store->stat(survey->tree.store, path, &stat);
    if (error && error != ENOENT)
        return error;
    if (error || stat.kind != CKPT_KIND_FOLDER)
        return find_in_parent(survey, path, entries);
    ckpt_entry *folder;
    error = find_folder(survey, path, &folder);
    return error || CKPT_PUSH(&survey->arena, entries, folder) ? error : ENOMEM;
}

int ckpt_survey_add_path(ckpt_survey *survey, const char *path, const char *spelling, bool named)
{
    ckpt_target target = {spelling};
    int error = find_target(survey, path, &target.entries);
    if (error)
        return error;
    CKPT_EACH (entry, &target.entries) {
        ckpt_survey_add_entry(survey, *entry);
        if (named)
            ckpt_mark_entry(*entry, CKPT_MARK_TARGET);
    }
    if (named)
        (void)CKPT_PUSH(&survey->arena, &survey->targets, target);
    return 0;
}

void ckpt_survey_add_target(ckpt_survey *survey, const char *spelling, bool named)
{
    int error = ckpt_survey_add_path(survey, spelling, spelling, named);
    if (!error)
        return;
    survey->run->report->misses_target = true;
    survey->run->report->has_absent_target |= error == ENOENT;
    complain(survey, spelling,
             error == ENOENT ? "no such file, folder or checkpoint prefix"
                             : ckpt_errno_text(error).text);
}

static const char *why_no_artifact(const ckpt_survey *survey, ckpt_entry *entry)
{
    ckpt_entries children = {0};
    if (survey->run->formats != ckpt_registry)
        return "nothing to check: there is nothing of the formats that --only names";
    if (ckpt_is_folder(entry) && ckpt_entry_list(entry, &children) == 0 && children.count == 0)
        return "nothing to check: the folder is empty";
    if (ckpt_is_folder(entry))
        return "nothing to check: no checkpoint, model, tokenizer, bytecode or data shard is there";
    if (entry->stat.kind == CKPT_KIND_DANGLING)
        return "nothing to check: the link leads nowhere";
    if (!ckpt_is_file(entry))
        return "nothing to check: it is not a regular file";
    return entry->stat.size ? "nothing to check: the file is of no format that ckptcheck knows"
                            : "nothing to check: the file is empty";
}

/* As a list of changed files has them. A folder with nothing to check is still a mistake. */
static bool is_allowed_unknown(const ckpt_survey *survey, const ckpt_target *target)
{
    ckpt_finding unknown = ckpt_finding_make(CKPT_UNRECOGNISED, target->spelling, NULL);
    ckpt_options_grade(survey->run->options, &unknown, target->spelling);
    return unknown.is_allowed && ckpt_is_file(target->entries.items[0]);
}

const char *ckpt_why_no_artifact(const ckpt_survey *survey, const ckpt_target *target)
{
    CKPT_EACH (entry, &target->entries)
        if (ckpt_is_marked(*entry, CKPT_MARK_REPORTED))
            return NULL;
    if (!is_allowed_unknown(survey, target))
        return why_no_artifact(survey, target->entries.items[0]);
    survey->run->report->has_allowed_target = true;
    return NULL;
}

void ckpt_survey_account(ckpt_survey *survey)
{
    CKPT_EACH (target, &survey->targets) {
        const char *reason = ckpt_why_no_artifact(survey, target);
        if (reason)
            complain(survey, target->spelling, reason);
    }
}
