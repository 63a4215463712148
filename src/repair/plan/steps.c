/* From drafts to the steps of the plan. */
#include <errno.h>

#include "repair/apply/undo.h"
#include "repair/plan/plan.h"

/* FAT keeps times no finer. */
#define COARSEST_TICK (2 * CKPT_SECOND)

enum { MOST_ORIGINS = 4 };

static void list_chunks(ckpt_repair *repair, const ckpt_damaged_file *damaged, ckpt_change *change)
{
    const ckpt_source *old = &damaged->old.source, *draft = &damaged->draft.source;
    ckpt_ranges ranges = ckpt_draft_changes(&repair->arena, &damaged->draft);
    if (old->size > draft->size)
        (void)CKPT_PUSH(&repair->arena, &ranges,
                        (ckpt_range){draft->size, old->size - draft->size});
    CKPT_EACH (range, &ranges) {
        for (uint64_t done = 0; done < range->size && ckpt_repair_goes_on(repair);
             done += CKPT_CHUNK_SIZE) {
            ckpt_range part = {range->offset + done, ckpt_min(range->size - done, CKPT_CHUNK_SIZE)};
            ckpt_chunk chunk = {
                part, ckpt_crc_of_range(repair, old, CKPT_CRC32C, part, damaged->shown),
                ckpt_crc_of_range(repair, draft, CKPT_CRC32C, part, damaged->shown)};
            (void)CKPT_PUSH(&repair->arena, &change->chunks, chunk);
        }
    }
}

static uint32_t count_absent_folders(ckpt_repair *repair, const char *path)
{
    const ckpt_store *store = repair->request.store;
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%s", path);
    uint32_t count = 0;
    ckpt_stat stat;
    for (char *slash; (slash = strrchr(folder, '/')) && slash > folder; count++) {
        *slash = '\0';
        int error = store->stat(store, folder, &stat);
        if (error != ENOENT) {
            ckpt_repair_ok(repair, error, folder);
            break;
        }
    }
    return count;
}

static void describe_creation(ckpt_repair *repair, const ckpt_damaged_file *damaged,
                              ckpt_change *change)
{
    const ckpt_mend_candidate *chosen = damaged->search.chosen;
    change->new_mtime = chosen && chosen->mtime ? chosen->mtime : ckpt_wall_clock();
    if (damaged->removal)
        change->new_mtime = damaged->mtime;
    /* Or the next damage to it would look like a newer save. */
    if (damaged->diagnosis.record && change->new_mtime >= damaged->diagnosis.record->mtime)
        change->new_mtime = damaged->diagnosis.record->mtime - COARSEST_TICK;
    change->folder_count = count_absent_folders(repair, damaged->real);
}

static ckpt_change change_of(ckpt_repair *repair, ckpt_damaged_file *damaged)
{
    if (damaged->state == CKPT_STATE_REMOVED)
        damaged->draft.source.size = 0;
    ckpt_change change = {damaged->state == CKPT_STATE_REMOVED ? CKPT_ACTION_REMOVE
                                                               : CKPT_ACTION_MEND,
                          damaged->real,
                          damaged->stat.size,
                          damaged->draft.source.size,
                          damaged->stat.mtime,
                          damaged->mtime};
    struct stat status = {0};
    if (damaged->is_absent) {
        change.action = CKPT_ACTION_CREATE;
        describe_creation(repair, damaged, &change);
    } else {
        ckpt_repair_ok(repair, ckpt_disk_stat(NULL, damaged->real, &status), damaged->shown);
    }
    change.access = ckpt_access_for(repair, damaged, &change);
    /* A running program may have a package's file mapped, and other names must keep their bytes. */
    change.is_replaced = damaged->is_absent || damaged->from.is_installed ||
                         damaged->is_rewritten || damaged->state == CKPT_STATE_REMOVED ||
                         status.st_nlink > 1;
    list_chunks(repair, damaged, &change);
    change.has_rest_crc = !(repair->flags & CKPT_REPAIR_UNDO);
    if (change.has_rest_crc)
        change.rest_crc = ckpt_crc_of_rest(repair, &damaged->old.source, &change);
    return change;
}

/* "64 KiB from parity and 3 bytes from backup" */
static const char *describe_patches(ckpt_repair *repair, const ckpt_damaged_file *damaged)
{
    ckpt_arena *arena = &repair->arena;
    struct {
        const char *origin;
        uint64_t size;
    } totals[MOST_ORIGINS] = {0};
    CKPT_EACH (patch, &damaged->draft.patches) {
        size_t i = 0;
        while (i + 1 < MOST_ORIGINS && totals[i].origin &&
               !ckpt_text_is(totals[i].origin, patch->origin))
            i++;
        bool fits = !totals[i].origin || ckpt_text_is(totals[i].origin, patch->origin);
        totals[i].origin = fits ? patch->origin : "from other copies";
        totals[i].size += patch->range.size;
    }
    const char *text = "";
    for (size_t i = 0; i < MOST_ORIGINS && totals[i].origin; i++)
        text = ckpt_arena_printf(arena, "%s%s%s %s", text, i ? " and " : "",
                                 ckpt_size_text(totals[i].size).text, totals[i].origin);
    uint64_t size = damaged->draft.source.size;
    if (size < damaged->stat.size && !damaged->is_rewritten)
        return ckpt_arena_printf(arena, "%s%sa surplus of %s is cut off", text, text[0] ? "; " : "",
                                 ckpt_size_text(damaged->stat.size - size).text);
    return text[0] ? text : "it is recorded as empty";
}

static const char *why_unmended(ckpt_repair *repair, const ckpt_damaged_file *damaged)
{
    const char *failure = ckpt_why_not_downloaded(repair, damaged);
    if (failure)
        return failure;
    if (damaged->error_text)
        return damaged->error_text;
    if (repair->copies.count && damaged->search.has_candidates &&
        damaged->search.candidates.count == 0)
        return "no copy has this file";
    if (ckpt_provider_of(damaged)->advice)
        return ckpt_provider_of(damaged)->advice;
    if (repair->copies.count)
        return "no checksum could prove a copy's bytes right";
    return "there is no parity for it; name another copy with --from";
}

static const char *effect_of_force(const ckpt_repair *repair, const ckpt_damaged_file *damaged)
{
    if (repair->flags & CKPT_REPAIR_UNDO)
        return "undoes the repair all the same";
    return damaged->search.is_unproven ? "takes the copy's, unproven"
                                       : "restores what was recorded";
}

static void add_step(ckpt_repair *repair, ckpt_damaged_file *damaged)
{
    ckpt_repair_step step = {CKPT_ACTION_LEAVE, damaged->shown};
    if (damaged->hold) {
        step.action = CKPT_ACTION_HOLD;
        step.message = ckpt_arena_printf(&repair->arena, "%s; --force %s", damaged->hold,
                                         effect_of_force(repair, damaged));
    } else if (ckpt_damaged_stays(damaged)) {
        step.message = why_unmended(repair, damaged);
    } else {
        step.message = damaged->summary ? damaged->summary : describe_patches(repair, damaged);
        if (damaged->search.is_unproven && damaged->state == CKPT_STATE_MENDED)
            step.message = ckpt_arena_printf(
                &repair->arena, "%s, unproven: the copy may be of another save", step.message);
        step.damaged = damaged;
        step.change = change_of(repair, damaged);
        step.action = step.change.action;
    }
    (void)CKPT_PUSH(&repair->arena, &repair->steps, step);
}

/* Packagers edit installed files, which is no concern of a repair that has nothing to put back. */
static bool is_worth_a_step(const ckpt_repair *repair, const ckpt_damaged_file *damaged)
{
    if (!ckpt_damaged_stays(damaged))
        return true;
    if (damaged->from.is_installed && damaged->initial.found & CKPT_FOUND_MODIFIED &&
        repair->copies.count == 0 && !damaged->search.download_tries)
        return false;
    return damaged->hold || damaged->state == CKPT_STATE_UNMENDED;
}

static int by_file(const void *a, const void *b)
{
    return strcmp(((const ckpt_repair_step *)a)->file, ((const ckpt_repair_step *)b)->file);
}

void ckpt_list_steps(ckpt_repair *repair)
{
    CKPT_EACH (damaged, &repair->files)
        if (ckpt_repair_goes_on(repair) && is_worth_a_step(repair, *damaged))
            add_step(repair, *damaged);
    CKPT_SORT(&repair->steps, by_file);
}
