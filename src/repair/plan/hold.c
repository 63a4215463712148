/*
 * What takes --force. Above all, a newer save differs from its seal as damage does, and must never
 * be turned back into the old.
 */
#include "repair/apply/undo.h"
#include "repair/plan/plan.h"

/* Many file systems and archives keep whole seconds, so a later write can have the same time. */
static bool may_be_newer(const ckpt_damaged_file *damaged)
{
    const ckpt_diagnosis *diagnosis = &damaged->initial;
    return !damaged->is_absent && diagnosis->record &&
           damaged->stat.mtime >= diagnosis->record->mtime;
}

/* Of a file with checksums, a seal has said already whether it is modified. */
static bool may_be_sound(const ckpt_diagnosis *diagnosis)
{
    return !(diagnosis->found & CKPT_FOUND_OWN_FAULT) &&
           !(diagnosis->found & CKPT_FOUND_OWN_SUMS && diagnosis->seals.count);
}

static bool is_edited_install(ckpt_repair *repair, const ckpt_damaged_file *damaged)
{
    (void)repair;
    return damaged->from.is_installed && damaged->initial.found & CKPT_FOUND_MODIFIED;
}

static bool is_other_save(ckpt_repair *repair, const ckpt_damaged_file *damaged)
{
    (void)repair;
    return damaged->initial.found & CKPT_FOUND_MODIFIED &&
           !(damaged->initial.found & CKPT_FOUND_OWN_FAULT);
}

static bool is_edited_source(ckpt_repair *repair, const ckpt_damaged_file *damaged)
{
    (void)repair;
    return damaged->initial.is_written_later && damaged->initial.is_source_code;
}

static bool is_sound_and_newer(ckpt_repair *repair, const ckpt_damaged_file *damaged)
{
    (void)repair;
    return may_be_sound(&damaged->initial) && may_be_newer(damaged) &&
           damaged->stat.mtime > damaged->initial.record->mtime;
}

/* Whether the draft does nothing but finish the interrupted repair, in the file that it left. */
static bool only_resumes(ckpt_repair *repair, const ckpt_damaged_file *damaged)
{
    const ckpt_change *earlier = damaged->interrupted;
    if (!earlier || damaged->state != CKPT_STATE_MENDED ||
        earlier->new_size != damaged->draft.source.size)
        return false;
    ckpt_ranges allowed = ckpt_change_ranges(repair, earlier);
    ckpt_ranges runs = ckpt_differences_of(repair, damaged);
    CKPT_EACH (run, &runs)
        if (ckpt_ranges_gaps(&repair->arena, &allowed, *run).count)
            return false;
    ckpt_change_state found =
        ckpt_change_state_of(repair, &damaged->old.source, earlier, &damaged->draft.source);
    return earlier->is_replaced ? found.is_old : found.is_between;
}

static bool differs_throughout(ckpt_repair *repair, const ckpt_damaged_file *damaged)
{
    ckpt_ranges runs = ckpt_differences_of(repair, damaged);
    ckpt_ranges kept = ckpt_ranges_gaps(&repair->arena, &runs, (ckpt_range){0, damaged->stat.size});
    return damaged->is_absent || 2 * ckpt_ranges_size(&kept) < damaged->stat.size;
}

static bool feed_zeros(void *context, ckpt_bytes bytes)
{
    return *(bool *)context = ckpt_bytes_all_zero(bytes);
}

/* Of as much of the range as the file has. */
static bool was_zeros(ckpt_repair *repair, const ckpt_damaged_file *damaged, ckpt_range range)
{
    const ckpt_source *old = &damaged->old.source;
    bool is_zeros = true;
    range = ckpt_range_overlap(range, (ckpt_range){0, old->size});
    ckpt_repair_ok(repair, ckpt_source_feed(old, range.offset, range.size, feed_zeros, &is_zeros),
                   damaged->shown);
    return is_zeros;
}

/* A newer save that was cut starts as the old one does, and then differs to its end. */
static bool looks_resaved(ckpt_repair *repair, const ckpt_damaged_file *damaged)
{
    return may_be_newer(damaged) && damaged->initial.tensors.count && !damaged->is_rewritten &&
           differs_throughout(repair, damaged) &&
           !was_zeros(repair, damaged, (ckpt_range){damaged->stat.size / 2, damaged->stat.size});
}

static bool is_one_flipped_bit(ckpt_repair *repair, const ckpt_damaged_file *damaged,
                               const ckpt_ranges *runs)
{
    const ckpt_source *old = &damaged->old.source, *draft = &damaged->draft.source;
    uint8_t was = 0, is = 0;
    if (runs->count != 1 || runs->items->size != 1 || old->size != draft->size)
        return false;
    int error = ckpt_source_read(old, runs->items->offset, &was, 1);
    error = error ? error : ckpt_source_read(draft, runs->items->offset, &is, 1);
    return ckpt_repair_ok(repair, error, damaged->shown) && __builtin_popcount(was ^ is) == 1;
}

/* Anything but zeros, or a single bit among tensors, may be somebody's work. */
static bool overwrites_work(ckpt_repair *repair, const ckpt_damaged_file *damaged)
{
    bool is_blank = damaged->draft.source.size >= damaged->stat.size;
    ckpt_ranges runs = ckpt_differences_of(repair, damaged);
    CKPT_EACH (run, &runs)
        is_blank = is_blank && was_zeros(repair, damaged, *run);
    return !is_blank &&
           !(damaged->initial.tensors.count && is_one_flipped_bit(repair, damaged, &runs));
}

static bool undoes_an_edit(ckpt_repair *repair, const ckpt_damaged_file *damaged)
{
    const ckpt_diagnosis *diagnosis = &damaged->initial;
    return (diagnosis->found & CKPT_FOUND_MODIFIED || diagnosis->is_written_later) &&
           !(diagnosis->found & CKPT_FOUND_PLACEHOLDER) && overwrites_work(repair, damaged);
}

static bool overwrites_sound_file(ckpt_repair *repair, const ckpt_damaged_file *damaged)
{
    return may_be_newer(damaged) && may_be_sound(&damaged->initial) && !damaged->is_rewritten &&
           overwrites_work(repair, damaged);
}

/* The first rule that applies holds the file. A table ends with an empty row. */
typedef struct {
    bool (*applies)(ckpt_repair *repair, const ckpt_damaged_file *damaged);
    const char *reason;
    bool names_record; /* the reason goes on with the record's path */
} rule;

static const rule by_diagnosis[] = {
    {is_edited_install, "it seems to have been edited on purpose"},
    {is_other_save, "it is sound, so it may be a newer save"},
    {is_edited_source,
     "it was written long after its install, so it may have been edited on purpose"},
    {is_sound_and_newer, "it is well formed and newer than", .names_record = true},
    {0},
};

static const rule by_draft[] = {
    {looks_resaved,
     "it is newer than its checksums and differs throughout, so it may be a damaged newer save"},
    {undoes_an_edit, "it is damaged, but was also changed later, which may have been on purpose"},
    {overwrites_sound_file, "it is well formed and no older than", .names_record = true},
    {0},
};

static const char *reason_to_hold(ckpt_repair *repair, const ckpt_damaged_file *damaged,
                                  const rule *row)
{
    if (repair->flags & CKPT_REPAIR_FORCE)
        return NULL;
    while (row->applies && !row->applies(repair, damaged))
        row++;
    if (!row->names_record)
        return row->reason;
    return ckpt_arena_printf(&repair->arena, "%s %s, so it may be a newer save", row->reason,
                             damaged->initial.record->path);
}

void ckpt_hold_newer_saves(ckpt_repair *repair)
{
    CKPT_EACH (each, &repair->files) {
        ckpt_damaged_file *damaged = *each;
        if (damaged->has_initial)
            continue;
        damaged->initial = damaged->diagnosis;
        damaged->has_initial = true;
        damaged->interrupted = ckpt_undo_find_interrupted(repair, damaged->real);
        damaged->hold = reason_to_hold(repair, damaged, by_diagnosis);
        if (damaged->hold && damaged->diagnosis.found & CKPT_FOUND_MODIFIED &&
            damaged->diagnosis.artifact && damaged->diagnosis.found & CKPT_FOUND_OWN_SUMS)
            damaged->diagnosis.artifact->is_held = true;
    }
    CKPT_EACH (each, &repair->files) {
        const ckpt_artifact_state *artifact = (*each)->initial.artifact;
        if (!(*each)->hold && artifact && artifact->is_held && may_be_newer(*each))
            (*each)->hold = "it is damaged, but belongs to a save that is newer than its checksums";
    }
}

void ckpt_review_hold(ckpt_repair *repair, ckpt_damaged_file *damaged)
{
    if (only_resumes(repair, damaged)) {
        damaged->hold = NULL;
        damaged->mtime = damaged->interrupted->new_mtime;
        return;
    }
    if (damaged->search.is_unproven && damaged->state == CKPT_STATE_UNMENDED && !damaged->hold)
        damaged->hold =
            "no surviving checksum covers the lost bytes, so the copy may be of another save";
    if (!damaged->hold && damaged->state == CKPT_STATE_MENDED)
        damaged->hold = reason_to_hold(repair, damaged, by_draft);
}
