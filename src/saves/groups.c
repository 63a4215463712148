#include "saves/groups.h"

#include "engine/artifact_copy.h"
#include "engine/conclude.h"
#include "saves/saves.h"

/* An entry that the walk has found in a group, or below a folder of samples or the like. */
typedef struct {
    ckpt_entry *entry;
    ckpt_group *group; /* may be NULL */
    bool is_byproduct;
    bool is_top; /* it has the group's name */
} placement;

typedef struct {
    ckpt_arena *arena;
    ckpt_groups *groups;
    ckpt_group_chooser *choose;
    void *context;
    ckpt_arena scratch;
    CKPT_LIST(placement) placements;
} grouping;

static bool names_a_group(const char *name)
{
    return strpbrk(name, "0123456789") &&
           (ckpt_name_is_step_folder(name) ||
            (ckpt_name_is(name, CKPT_NAME_DATED) && ckpt_name_suggests_save(name)));
}

/* `above` is the path up to the name. */
static const char *key_of(ckpt_arena *arena, ckpt_bytes above, const char *name)
{
    ckpt_save_step step = ckpt_step_in_name(name);
    const char *folder = ckpt_arena_text(arena, above);
    if (!step.kind)
        return ckpt_arena_printf(arena, "%s/%.*s", folder, (int)strcspn(name, "."), name);
    return ckpt_arena_printf(arena, "%s/%" PRIu64 " %" PRIu64 " %" PRIu64, folder, step.number,
                             step.epoch, (uint64_t)(step.fraction * 0x1p50));
}

static ckpt_bytes text_before(const char *path, const void *place)
{
    return (ckpt_bytes){(const uint8_t *)path, (size_t)((const char *)place - path)};
}

ckpt_group *ckpt_group_at(const ckpt_groups *groups, const char *path, bool *is_itself)
{
    const char *inner = groups->all.count ? ckpt_path_below(groups->folder, path) : NULL;
    ckpt_group *group = NULL;
    ckpt_arena arena;
    ckpt_arena_init(&arena, NULL, CKPT_UNKNOWN);
    for (ckpt_bytes rest = ckpt_bytes_of(inner ? inner : ""); rest.size && !group;) {
        ckpt_bytes part = ckpt_bytes_split(&rest, '/');
        const char *name = ckpt_arena_text(&arena, part);
        if (names_a_group(name))
            group = ckpt_map_find(
                &groups->by_key, ckpt_bytes_of(key_of(&arena, text_before(path, part.data), name)));
        if (is_itself)
            *is_itself = rest.size == 0;
    }
    ckpt_arena_release(&arena);
    return group;
}

static ckpt_group *group_named(grouping *work, const char *path)
{
    const char *name = ckpt_path_name(path);
    const char *key = key_of(&work->scratch, text_before(path, name), name);
    ckpt_groups *groups = work->groups;
    ckpt_group *group = ckpt_map_find(&groups->by_key, ckpt_bytes_of(key));
    if (group || !(group = CKPT_NEW(work->arena, ckpt_group)))
        return group;
    *group = (ckpt_group){ckpt_arena_string(work->arena, key), ckpt_step_in_name(name)};
    ckpt_map_value *slot =
        ckpt_map_put(work->arena, &groups->by_key, ckpt_bytes_of(group->key), NULL);
    return slot && CKPT_PUSH(work->arena, &groups->all, group) ? slot->pointer = group : NULL;
}

/* `outer` is its folder's. */
static placement place(grouping *work, ckpt_entry *entry, placement outer)
{
    placement own = {entry, outer.group, outer.is_byproduct};
    if (own.group || ckpt_is_marked(entry, CKPT_MARK_TARGET))
        return own;
    own.is_top = names_a_group(entry->name);
    if (!own.is_top && !ckpt_is_folder(entry))
        return own;
    own.is_byproduct |= ckpt_name_is(entry->name, CKPT_NAME_BYPRODUCT) ||
                        (!ckpt_is_folder(entry) && ckpt_name_is(entry->name, CKPT_NAME_DOCUMENT));
    const char *path = ckpt_entry_path(&work->scratch, entry);
    own.group = own.is_top ? group_named(work, path) : NULL;
    if (own.group && !own.is_byproduct)
        own.group->shape +=
            ckpt_crc64_update(0, ckpt_bytes_of(ckpt_series_key(&work->scratch, path))) | 1;
    return own;
}

static void find_groups(grouping *work, const ckpt_survey *survey)
{
    ckpt_map folders = {0}; /* indexes in `placements`, from 1 */
    CKPT_EACH (each, &survey->wanted) {
        ckpt_entry *entry = *each;
        const ckpt_map_value *outer = ckpt_map_get_number(&folders, (uintptr_t)entry->parent);
        placement own =
            place(work, entry, outer ? work->placements.items[outer->number - 1] : (placement){0});
        if ((!own.group && !own.is_byproduct) || !CKPT_PUSH(&work->scratch, &work->placements, own))
            continue;
        ckpt_map_value *index =
            ckpt_is_folder(entry)
                ? ckpt_map_put_number(&work->scratch, &folders, (uintptr_t)entry, NULL)
                : NULL;
        if (index)
            index->number = work->placements.count;
        if (!own.group)
            continue;
        own.group->stamp += ckpt_entry_stamp(entry) + ckpt_touch_stamp(entry);
        own.group->size += entry->stat.size;
        own.group->saved_size += own.is_byproduct ? 0 : entry->stat.size;
        own.group->is_unlisted |= ckpt_is_marked(entry, CKPT_MARK_TAKEN);
    }
}

/* No format is offered what is taken, and no record reads what is adopted. */
static void close_groups(void *context, ckpt_survey *survey)
{
    grouping *work = context;
    if (survey->wanted.count == 0)
        return;
    find_groups(work, survey);
    if (work->arena->state == CKPT_ARENA_OK)
        work->choose(work->context, work->groups);
    CKPT_EACH (each, &work->placements)
        if (each->group && (each->group->is_closed &= !each->group->is_unlisted))
            ckpt_mark_entry(each->entry, CKPT_MARK_TAKEN | CKPT_MARK_ADOPTED | CKPT_MARK_ELSEWHERE);
}

static void reopen_taken_groups(void *context, ckpt_survey *survey)
{
    (void)survey;
    grouping *work = context;
    size_t kept = 0;
    CKPT_EACH (each, &work->placements)
        if (each->is_top && each->group && each->group->is_closed &&
            !ckpt_is_marked(each->entry, CKPT_MARK_REPORTED))
            work->placements.items[kept++] = *each;
    CKPT_EACH (group, &work->groups->all)
        (*group)->is_closed = false;
    for (size_t i = 0; i < kept; i++)
        work->placements.items[i].group->is_closed = true;
}

ckpt_error ckpt_groups_check(ckpt_request request, const char *target, ckpt_arena *arena,
                             ckpt_groups *groups, ckpt_group_chooser *choose, void *context,
                             ckpt_report **report)
{
    grouping work = {arena, groups, choose, context};
    ckpt_arena_init_child(&work.scratch, arena);
    ckpt_listener listener = {&work, .walked = close_groups, .surveyed = reopen_taken_groups,
                              .next = request.listeners};
    request = ckpt_structure_request(request);
    request.listeners = &listener;
    request.lists_at_once = true;
    request.run_url = NULL; /* the target is spelled in full */
    ckpt_error error = ckpt_request_run(&request, &target, 1, report);
    ckpt_arena_release(&work.scratch);
    if (error || arena->state == CKPT_ARENA_OK)
        return error;
    ckpt_report_free(*report);
    *report = NULL;
    return CKPT_ERROR_MEMORY;
}

bool ckpt_groups_are_apart(const ckpt_groups *groups, const ckpt_report *report)
{
    CKPT_EACH (artifact, &report->artifacts) {
        const ckpt_group *group = ckpt_group_at(groups, artifact->path, NULL);
        if (group && artifact->size > group->size && !strstr(artifact->path, "!/"))
            return false;
    }
    return true;
}

static bool is_copied(const ckpt_groups *groups, const char *path)
{
    const ckpt_group *group = ckpt_group_at(groups, path, NULL);
    return group && group->is_copied;
}

static void copy_paths(const ckpt_groups *groups, const ckpt_strings *from, ckpt_arena *arena,
                       ckpt_strings *to)
{
    CKPT_EACH (path, from)
        if (is_copied(groups, *path))
            (void)CKPT_PUSH(arena, to, ckpt_arena_string(arena, *path));
}

void ckpt_groups_copy(const ckpt_groups *groups, const ckpt_report *from, ckpt_report *to,
                      const ckpt_options *options)
{
    ckpt_arena *arena = &to->arena;
    CKPT_EACH (artifact, &from->artifacts)
        if (is_copied(groups, artifact->path))
            (void)CKPT_PUSH(arena, &to->artifacts, ckpt_artifact_copy(arena, artifact));
    CKPT_EACH (path, &from->unrecognised)
        if (is_copied(groups, *path))
            ckpt_report_add_unrecognised(to, *path, ckpt_unrecognised_size(from, *path));
    copy_paths(groups, &from->bare_folders, arena, &to->bare_folders);
    copy_paths(groups, &from->dangling, arena, &to->dangling);
    ckpt_report_sort(to);
    ckpt_relate_saves(to, options);
}
