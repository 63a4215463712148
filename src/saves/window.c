/*
 * Opening a run's saves only as far back as they are needed.
 *
 * Groups of one shape form a line. Of each, a window of the newest is open, and any older one whose
 * size sets it apart. An open group that closed ones follow is an edge: it stands for them as a
 * baseline, and the order of the saves is certain only before it. Wherever an edge is in the way,
 * or is no sound save, the window grows.
 */
#include "saves/saves.h"

enum {
    FIRST_WINDOW = 2, /* the newest save and its baseline */
    SMALL_WINDOW = 4, /* up to here it grows by one; each time takes another listing */
    GROWTH = 8,
};

struct ckpt_line {
    ckpt_group **groups; /* the newest first */
    size_t count, window;
};

/* Returns whether it opens any. These are marked to be copied. */
static bool open_window(ckpt_line *line)
{
    bool opens = false;
    ckpt_group *nearest = NULL;
    for (size_t i = 0; i < line->count; i++) {
        ckpt_group *group = line->groups[i];
        group->is_edge = false;
        bool is_needed = group->shape && (!nearest || !group->step.kind ||
                                          !ckpt_is_alike(group->saved_size, nearest->saved_size));
        if (group->is_closed && (i < line->window || is_needed)) {
            group->is_closed = false;
            opens = group->is_copied = true;
        }
        if (!group->is_closed)
            nearest = group;
        else if (group->shape)
            nearest->is_edge = true;
    }
    return opens;
}

static int compare_groups(const void *a, const void *b)
{
    const ckpt_group *first = *(ckpt_group *const *)a, *second = *(ckpt_group *const *)b;
    int order = ckpt_order(first->shape, second->shape);
    order = order || !first->shape ? order : ckpt_step_order(second->step, first->step);
    return order ? order : strcmp(first->key, second->key);
}

void ckpt_open_newest(void *context, ckpt_groups *groups)
{
    ckpt_saves *saves = context;
    CKPT_SORT(&groups->all, compare_groups);
    CKPT_EACH (group, &groups->all)
        (*group)->is_closed = !(*group)->is_unlisted;
    for (size_t first = 0, count = 1; first < groups->all.count; first += count, count = 1) {
        ckpt_group **start = groups->all.items + first;
        while (first + count < groups->all.count && start[count]->shape == start[0]->shape)
            count++;
        ckpt_line line = {start, count, start[0]->shape ? FIRST_WINDOW : 0};
        open_window(&line);
        (void)CKPT_PUSH(&saves->arena, &saves->lines, line);
    }
}

/* Returns the index of the first own save at an edge. */
static size_t review_groups(ckpt_saves *saves, size_t needed_count)
{
    size_t first_edge = saves->own_count;
    CKPT_EACH (each, &saves->groups.all) {
        ckpt_group *group = *each;
        group->has_sound_save = group->has_other_save = group->is_copied = false;
        group->is_reported = false;
    }
    for (size_t i = 0; i < saves->list.count; i++) {
        const ckpt_save *save = &saves->list.items[i];
        bool is_itself = false, is_own = i < saves->own_count;
        ckpt_group *group = ckpt_group_at(&saves->groups, save->path, &is_itself);
        if (!group)
            continue;
        /* Otherwise names do not tell which saves are the newest. */
        group->has_other_save |=
            !is_itself || save->step.number != group->step.number || (is_own && !save->is_by_step);
        group->has_sound_save = (group->has_sound_save || !group->is_reported) &&
                                ckpt_save_seems_usable(save) && !(is_own && i < needed_count);
        group->is_reported = true;
        first_edge = is_own && group->is_edge && i < first_edge ? i : first_edge;
    }
    return first_edge;
}

/* Returns whether it opens any group. */
static bool widen(ckpt_line *line, bool needs_all)
{
    bool needs_more = false, has_saves = false;
    for (size_t i = 0; i < line->count; i++) {
        const ckpt_group *group = line->groups[i];
        needs_all |= group->shape && group->has_other_save;
        needs_more |= group->is_edge && !group->has_sound_save;
        has_saves |= group->is_reported;
    }
    if (needs_all || (needs_more && !has_saves))
        line->window = line->count;
    if (!needs_all && !needs_more)
        return false;
    while (!open_window(line)) {
        if (line->window >= line->count)
            return false;
        line->window = line->window < SMALL_WINDOW ? line->window + 1 : GROWTH * line->window;
    }
    return true;
}

static void open_marked(void *context, ckpt_groups *groups)
{
    const ckpt_groups *first = context;
    CKPT_EACH (group, &groups->all) {
        const ckpt_group *known = ckpt_map_find(&first->by_key, ckpt_bytes_of((*group)->key));
        (*group)->is_closed = !known || !known->is_copied;
    }
}

/* The saves that a caller may have seen keep their places, and all keep what is known of them. */
static void find_anew(ckpt_saves *saves)
{
    ckpt_arena *arena = &saves->arena;
    ckpt_save_list old = saves->list, list = {0};
    ckpt_map known = {0};
    CKPT_EACH (save, &old) {
        ckpt_map_value *slot = ckpt_map_put(arena, &known, ckpt_bytes_of(save->path), NULL);
        if (slot)
            slot->pointer = save;
        save->members.count = 0; /* the artifacts have moved */
        if (list.count < saves->certain_count)
            (void)CKPT_PUSH(arena, &list, *save);
    }
    ckpt_find_saves(saves);
    size_t own_count = list.count, fixed_count = list.count;
    CKPT_EACH (save, &saves->list) {
        const ckpt_save *was = ckpt_map_find(&known, ckpt_bytes_of(save->path));
        if (was) {
            save->is_confirmed = was->is_confirmed;
            save->is_spoiled = was->is_spoiled;
            save->is_shrunk = was->is_shrunk;
        }
        if (was && list.items && was < old.items + fixed_count)
            list.items[was - old.items] = *save;
        else if (CKPT_PUSH(arena, &list, *save))
            own_count += save < saves->list.items + saves->own_count;
    }
    saves->list = list;
    saves->own_count = own_count;
    saves->is_linked = false;
}

/* Adds the groups that are marked. All else stays as the first listing showed it. */
static bool open_more(ckpt_saves *saves)
{
    ckpt_arena arena;
    ckpt_arena_init_child(&arena, &saves->arena);
    ckpt_groups now = {saves->groups.folder};
    ckpt_report *report;
    saves->failure = ckpt_groups_check(saves->request, saves->target, &arena, &now, open_marked,
                                       &saves->groups, &report);
    ckpt_arena_release(&arena);
    bool is_read = report && !report->misses_target;
    if (is_read)
        CKPT_EACH (artifact, &report->artifacts)
            if (ckpt_text_is(artifact->format, "unknown") &&
                !ckpt_group_at(&saves->groups, artifact->path, NULL))
                is_read &= ckpt_artifact_at(saves->structure, artifact->path) != NULL;
    if (is_read) {
        ckpt_groups_copy(&saves->groups, report, saves->structure, &saves->request.options);
        find_anew(saves);
    }
    ckpt_report_free(report);
    if (saves->arena.state != CKPT_ARENA_OK || saves->structure->arena.state != CKPT_ARENA_OK)
        saves->failure = CKPT_ERROR_MEMORY;
    return is_read && !saves->failure;
}

/* The saves that are not known must not look like none, so after the first, one stands for them. */
static void give_up(ckpt_saves *saves)
{
    saves->is_stuck = true;
    saves->own_count = ckpt_min(saves->certain_count, saves->list.count);
    saves->stand_in = (ckpt_save){saves->groups.folder, saves->groups.folder};
}

bool ckpt_saves_reach(ckpt_saves *saves, size_t count)
{
    bool has_grown = false;
    while (!saves->is_stuck) {
        size_t first_edge = review_groups(saves, count);
        bool opens = false;
        CKPT_EACH (line, &saves->lines)
            opens |= widen(line, saves->own_count == 0);
        if (!opens) {
            saves->certain_count = ckpt_max(saves->certain_count, first_edge);
            break;
        }
        has_grown = true;
        if (!open_more(saves))
            give_up(saves);
    }
    return has_grown;
}

ckpt_save *ckpt_saves_at(ckpt_saves *saves, size_t index)
{
    if (index >= saves->certain_count && saves->certain_count < saves->own_count)
        ckpt_saves_reach(saves, index + (index < SIZE_MAX));
    if (index < saves->own_count)
        return &saves->list.items[index];
    return saves->is_stuck && index && index == saves->own_count ? &saves->stand_in : NULL;
}
