/*
 * Each save of a series is held against the last usable one before it, its baseline. Structure
 * alone proposes that one, and its payload is read only before a save is called shrunk beside it.
 */
#include "saves/blanked.h"
#include "store/probe.h"

enum { DEEPEST = 4, SIZE_SHARE = 10 };

bool ckpt_save_seems_usable(const ckpt_save *save)
{
    CKPT_EACH (member, &save->members)
        if (ckpt_artifact_counts(*member) && !ckpt_artifact_is_usable(*member))
            return false;
    return save->has_weights && save->members.count && !save->is_temporary && !save->is_spoiled;
}

void ckpt_save_add_unknown(ckpt_save *save, const ckpt_report *report, const char *path)
{
    const char *name = ckpt_path_name(path);
    uint64_t size = ckpt_unrecognised_size(report, path);
    save->unknown_size += size;
    save->large_unknown_size += size >= CKPT_LARGE_FILE ? size : 0;
    if (size == 0 && ckpt_text_ends(name, ".json") && ckpt_name_is(name, CKPT_NAME_SETTINGS))
        save->empty_settings = name;
}

void ckpt_save_take(ckpt_arena *arena, ckpt_save *save, const ckpt_report *report, ckpt_slice slice)
{
    save->members = (ckpt_members){0};
    save->unknown_size = save->large_unknown_size = 0;
    save->empty_settings = NULL;
    CKPT_EACH (artifact, &slice.artifacts)
        (void)CKPT_PUSH(arena, &save->members, artifact);
    CKPT_EACH (path, &slice.unrecognised)
        ckpt_save_add_unknown(save, report, *path);
}

static uint64_t listed_size(ckpt_probe *probe, const char *path, unsigned depth)
{
    ckpt_stat stat;
    const ckpt_store *store = probe->store;
    if (store->stat(store, path, &stat) != 0 &&
        store->stat(store, ckpt_arena_printf(probe->arena, "%s.index", path), &stat) != 0)
        return 0;
    if (stat.kind != CKPT_KIND_FOLDER)
        return stat.size;
    uint64_t size = 0;
    ckpt_strings names = depth < DEEPEST ? ckpt_probe_list(probe, path) : (ckpt_strings){0};
    CKPT_EACH (name, &names)
        if ((*name)[0] != '.')
            size += listed_size(probe, ckpt_probe_join(probe, path, *name), depth + 1);
    return size;
}

bool ckpt_is_alike(uint64_t size, uint64_t newer_size)
{
    return size <= newer_size && size >= newer_size - newer_size / SIZE_SHARE;
}

static ckpt_error open_save(ckpt_saves *saves, ckpt_save *save)
{
    ckpt_report *report;
    ckpt_error error = ckpt_save_run(saves, ckpt_structure_request(saves->request), save, &report);
    if (!error && !CKPT_PUSH(&saves->arena, &saves->opened, report)) {
        ckpt_report_free(report);
        error = CKPT_ERROR_MEMORY;
    }
    if (error)
        return error;
    ckpt_save_take(&saves->arena, save, report, ckpt_slice_of(report, NULL));
    save->is_unopened = false;
    save->is_unread = ckpt_report_count(report, CKPT_UNCHECKED) > 0;
    return CKPT_OK;
}

/* Of those known only by name: the nearest usable one, and any whose size sets it apart. */
static ckpt_error open_candidates(ckpt_saves *saves, ckpt_save **series, size_t count)
{
    const ckpt_save *nearest = NULL;
    for (size_t i = 0; i < count; i++) {
        ckpt_save *save = series[i];
        if (save->is_unopened && save->size == 0) {
            ckpt_arena scratch;
            ckpt_arena_init_child(&scratch, &saves->arena);
            save->size = listed_size(&(ckpt_probe){&scratch, saves->request.store}, save->path, 0);
            ckpt_arena_release(&scratch);
        }
        bool is_alike = nearest && ckpt_is_alike(save->size, nearest->size);
        ckpt_error error = save->is_unopened && !is_alike ? open_save(saves, save) : CKPT_OK;
        if (error)
            return error;
        if (save->is_target)
            nearest = NULL;
        else if (ckpt_save_seems_usable(save))
            nearest = save;
    }
    return CKPT_OK;
}

static void link_series(ckpt_saves *saves, ckpt_save **series, size_t count)
{
    ckpt_save *last = NULL;
    const char *unread = NULL;
    for (size_t i = count; i-- > 0;) {
        ckpt_save *save = series[i];
        save->baseline = last;
        save->unread_before = unread;
        if (ckpt_save_seems_usable(save) && !ckpt_is_shrunk(saves, save, last, NULL)) {
            last = save;
            unread = NULL;
        } else if (save->is_unread) {
            unread = save->path;
        }
    }
}

/* By series, and the newest first; at one step, in the order of the list. */
static int compare_saves(const void *a, const void *b)
{
    const ckpt_save *first = *(ckpt_save *const *)a, *second = *(ckpt_save *const *)b;
    int order = strcmp(first->series, second->series);
    order = order ? order : ckpt_step_order(second->step, first->step);
    return order ? order : ckpt_order((uintptr_t)first, (uintptr_t)second);
}

static ckpt_error link_saves(ckpt_saves *saves)
{
    CKPT_LIST(ckpt_save *) all = {0};
    CKPT_EACH (save, &saves->list)
        if (save->is_in_series && !save->is_temporary)
            (void)CKPT_PUSH(&saves->arena, &all, save);
    CKPT_SORT(&all, compare_saves);
    for (size_t first = 0, count = 1; first < all.count; first += count, count = 1) {
        ckpt_save **series = all.items + first;
        while (first + count < all.count && ckpt_text_is(series[count]->series, series[0]->series))
            count++;
        ckpt_error error = open_candidates(saves, series, count);
        if (error)
            return error;
        link_series(saves, series, count);
    }
    saves->is_linked = true;
    return saves->arena.state == CKPT_ARENA_OK ? CKPT_OK : CKPT_ERROR_MEMORY;
}

static ckpt_error confirm(ckpt_saves *saves, ckpt_save *baseline)
{
    ckpt_request full = ckpt_structure_request(saves->request);
    full.options.flags[CKPT_FLAG_QUICK] = saves->request.options.flags[CKPT_FLAG_QUICK];
    ckpt_report *report;
    ckpt_error error = ckpt_save_run(saves, full, baseline, &report);
    if (error)
        return error;
    baseline->is_confirmed = true;
    baseline->is_spoiled = ckpt_report_usability(report) == CKPT_UNUSABLE;
    ckpt_report_free(report);
    return CKPT_OK;
}

static bool needs_confirming(ckpt_saves *saves, const ckpt_save *seen, const ckpt_save *baseline)
{
    return baseline && !baseline->is_confirmed && ckpt_is_shrunk(saves, seen, baseline, NULL);
}

/* A baseline with bad values is none. A run that has diverged has many in a row. */
ckpt_error ckpt_find_baseline(ckpt_saves *saves, const ckpt_save *save, const ckpt_save *seen)
{
    ckpt_error error = saves->is_linked ? CKPT_OK : link_saves(saves);
    while (!error && needs_confirming(saves, seen, save->baseline)) {
        ckpt_save *older = save->baseline;
        while (!(error = confirm(saves, older)) && older->is_spoiled &&
               needs_confirming(saves, seen, older->baseline))
            older = older->baseline;
        saves->has_spoiled |= save->baseline->is_spoiled;
        if (!error && save->baseline->is_spoiled)
            error = link_saves(saves);
    }
    return error;
}

ckpt_error ckpt_flag_shrinkage(ckpt_saves *saves, ckpt_save *save, const ckpt_save *seen,
                               ckpt_report *report)
{
    ckpt_error error = ckpt_find_baseline(saves, save, seen);
    if (error)
        return error;
    save->is_shrunk = ckpt_is_shrunk(saves, seen, save->baseline, report);
    if (save->baseline)
        error = ckpt_flag_blanked(saves, report, seen, save->baseline);
    if (save->unread_before)
        (void)CKPT_PUSH(&report->arena, &report->notices,
                        ckpt_arena_printf(&report->arena,
                                          "%s could not be read, to see whether %s lacks anything",
                                          save->unread_before, save->path));
    return saves->arena.state == CKPT_ARENA_OK ? error : CKPT_ERROR_MEMORY;
}

const char *ckpt_why_deliberate(ckpt_saves *saves, size_t index)
{
    if (index >= saves->own_count)
        return NULL;
    const ckpt_save *save = &saves->list.items[index], *newer = save;
    while (save->is_shrunk && newer > saves->list.items && !(--newer)->is_shrunk)
        continue;
    if (newer == save || !newer->is_shrunk || newer->baseline != save->baseline ||
        ckpt_is_shrunk(saves, newer, save, NULL) || ckpt_is_shrunk(saves, save, newer, NULL))
        return NULL;
    return ckpt_arena_printf(&saves->arena,
                             "%s and %s are shrunk alike, which may be deliberate: give --allow "
                             "shrunk to go on from the newest, or move them away",
                             newer->path, save->path);
}
