/* From drafts to the steps of the plan. */
#include <errno.h>

#include "repair/download/download.h"
#include "repair/mend/undo.h"

/* FAT keeps times no finer. */
#define COARSEST_TICK (2 * CKPT_SECOND)

enum { MOST_ORIGINS = 4 };

uint32_t ckpt_crc_of_range(ckpt_repair *repair, const ckpt_supply *supply, ckpt_crc_kind kind,
                           ckpt_range range, const char *shown)
{
    ckpt_running_sums sum = {kind};
    range = ckpt_range_overlap(range, (ckpt_range){0, supply->size});
    ckpt_repair_did(repair, ckpt_supply_digest(supply, range.offset, range.size, &sum), shown);
    return sum.crc;
}

ckpt_ranges ckpt_differences_of(ckpt_repair *repair, const ckpt_patient *patient)
{
    ckpt_ranges changes = ckpt_draft_changes(&repair->arena, &patient->draft);
    ckpt_ranges runs = {0};
    CKPT_EACH (range, &changes)
        ckpt_repair_did(repair,
                        ckpt_find_differences(&repair->arena, &patient->old.supply,
                                              &patient->draft.supply, *range, &runs),
                        patient->shown);
    ckpt_ranges_tidy(&runs);
    return runs;
}

static void list_chunks(ckpt_repair *repair, const ckpt_patient *patient, ckpt_change *change)
{
    const ckpt_supply *old = &patient->old.supply, *draft = &patient->draft.supply;
    ckpt_ranges ranges = ckpt_draft_changes(&repair->arena, &patient->draft);
    if (old->size > draft->size)
        (void)CKPT_PUSH(&repair->arena, &ranges,
                        (ckpt_range){draft->size, old->size - draft->size});
    CKPT_EACH (range, &ranges) {
        for (uint64_t done = 0; done < range->size && ckpt_repair_goes_on(repair);
             done += CKPT_CHUNK_SIZE) {
            ckpt_range part = {range->offset + done, ckpt_min(range->size - done, CKPT_CHUNK_SIZE)};
            ckpt_chunk chunk = {
                part, ckpt_crc_of_range(repair, old, CKPT_CRC32C, part, patient->shown),
                ckpt_crc_of_range(repair, draft, CKPT_CRC32C, part, patient->shown)};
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
            ckpt_repair_did(repair, error, folder);
            break;
        }
    }
    return count;
}

static void describe_creation(ckpt_repair *repair, const ckpt_patient *patient, ckpt_change *change)
{
    const ckpt_offer *model = patient->model;
    change->new_mtime = model && model->mtime ? model->mtime : ckpt_wall_clock();
    if (patient->removal)
        change->new_mtime = patient->mtime;
    /* Or the next damage to it would look like a newer save. */
    if (patient->chart.record && change->new_mtime >= patient->chart.record_mtime)
        change->new_mtime = patient->chart.record_mtime - COARSEST_TICK;
    change->folder_count = count_absent_folders(repair, patient->real);
}

static ckpt_change change_of(ckpt_repair *repair, ckpt_patient *patient)
{
    if (patient->is_removed)
        patient->draft.supply.size = 0;
    ckpt_change change = {patient->is_removed ? CKPT_ACTION_REMOVE : CKPT_ACTION_MEND,
                          patient->real,
                          patient->stat.size,
                          patient->draft.supply.size,
                          patient->stat.mtime,
                          patient->mtime};
    struct stat status = {0};
    if (patient->is_absent) {
        change.action = CKPT_ACTION_CREATE;
        describe_creation(repair, patient, &change);
    } else {
        ckpt_repair_did(repair, ckpt_disk_stat(NULL, patient->real, &status), patient->shown);
    }
    change.access = ckpt_access_for(repair, patient, &change);
    /* A running program may have a package's file mapped, and other names must keep their bytes. */
    change.is_replaced = patient->is_absent || patient->is_installed || patient->is_rewritten ||
                         patient->is_removed || status.st_nlink > 1;
    list_chunks(repair, patient, &change);
    change.has_rest_crc = !(repair->flags & CKPT_REPAIR_UNDO);
    if (change.has_rest_crc)
        change.rest_crc = ckpt_crc_of_rest(repair, &patient->old.supply, &change);
    return change;
}

/* "64 KiB from parity and 3 bytes from backup" */
static const char *account_of(ckpt_repair *repair, const ckpt_patient *patient)
{
    ckpt_arena *arena = &repair->arena;
    struct {
        const char *origin;
        uint64_t size;
    } totals[MOST_ORIGINS] = {0};
    CKPT_EACH (patch, &patient->draft.patches) {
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
    uint64_t size = patient->draft.supply.size;
    if (size < patient->stat.size && !patient->is_rewritten)
        return ckpt_arena_printf(arena, "%s%sa surplus of %s is cut off", text, text[0] ? "; " : "",
                                 ckpt_size_text(patient->stat.size - size).text);
    return text[0] ? text : "it is recorded as empty";
}

static const char *why_unmended(ckpt_repair *repair, const ckpt_patient *patient)
{
    const char *failure = ckpt_why_not_downloaded(repair, patient);
    if (failure)
        return failure;
    if (patient->error_text)
        return patient->error_text;
    if (repair->copies.count && patient->has_offers && patient->offers.count == 0)
        return "no copy has this file";
    if (patient->is_installed)
        return "it takes its wheel, or another copy: add --download, or name their folder with "
               "--from";
    if (repair->copies.count)
        return "no checksum could prove a copy's bytes right";
    return "there is no parity for it; name another copy with --from";
}

static const char *effect_of_force(const ckpt_repair *repair, const ckpt_patient *patient)
{
    if (repair->flags & CKPT_REPAIR_UNDO)
        return "undoes the repair all the same";
    return patient->is_unproven ? "takes the copy's, unproven" : "restores what was recorded";
}

static void add_step(ckpt_repair *repair, ckpt_patient *patient)
{
    ckpt_repair_step step = {CKPT_ACTION_LEAVE, patient->shown};
    if (patient->hold) {
        step.action = CKPT_ACTION_HOLD;
        step.message = ckpt_arena_printf(&repair->arena, "%s; --force %s", patient->hold,
                                         effect_of_force(repair, patient));
    } else if (patient->is_dismissed) {
        step.message = why_unmended(repair, patient);
    } else {
        step.message = patient->account ? patient->account : account_of(repair, patient);
        if (patient->is_unproven && patient->is_proven)
            step.message = ckpt_arena_printf(
                &repair->arena, "%s, unproven: the copy may be of another save", step.message);
        step.patient = patient;
        step.change = change_of(repair, patient);
        step.action = step.change.action;
    }
    (void)CKPT_PUSH(&repair->arena, &repair->steps, step);
}

/* Packagers edit installed files, which is no concern of a repair that has nothing to put back. */
static bool is_worth_a_step(const ckpt_repair *repair, const ckpt_patient *patient)
{
    if (!patient->is_dismissed)
        return true;
    if (patient->is_installed && patient->first_chart.is_modified && repair->copies.count == 0 &&
        !patient->download_tries)
        return false;
    return patient->hold || patient->is_unmended;
}

static int by_file(const void *a, const void *b)
{
    return strcmp(((const ckpt_repair_step *)a)->file, ((const ckpt_repair_step *)b)->file);
}

void ckpt_list_steps(ckpt_repair *repair)
{
    CKPT_EACH (patient, &repair->patients)
        if (ckpt_repair_goes_on(repair) && is_worth_a_step(repair, *patient))
            add_step(repair, *patient);
    CKPT_SORT(&repair->steps, by_file);
}
