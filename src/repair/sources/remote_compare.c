/* Compares with a remote copy while fetching little or none of it. */
#include <errno.h>

#include "repair/sources/sources.h"

enum {
    PAGE_SIZE = 4096,
    LEAST_GAP = 64 * 1024, /* fetching less than this costs less than another request */
};

typedef struct {
    ckpt_arena *arena;
    ckpt_range within;
    uint64_t position;
    ckpt_ranges found;
} hole_search;

/* A hole may begin and end anywhere in the pages beside it. */
static bool note_hole(hole_search *search, uint64_t offset, uint64_t size)
{
    uint64_t lead = ckpt_min(offset, PAGE_SIZE);
    ckpt_range hole =
        ckpt_range_overlap((ckpt_range){offset - lead, lead + size + PAGE_SIZE}, search->within);
    ckpt_ranges *found = &search->found;
    ckpt_range *last = found->count ? &found->items[found->count - 1] : NULL;
    if (!last || hole.offset >= ckpt_range_end(*last) + LEAST_GAP)
        return CKPT_PUSH(search->arena, found, hole);
    last->size = ckpt_range_end(hole) - last->offset;
    return true;
}

static bool seek_holes(void *context, ckpt_bytes bytes)
{
    hole_search *search = context;
    for (size_t at = 0; at < bytes.size; at += PAGE_SIZE) {
        ckpt_bytes page = ckpt_bytes_first(ckpt_bytes_after(bytes, at), PAGE_SIZE);
        if (ckpt_bytes_all_zero(page) && !note_hole(search, search->position + at, page.size))
            return false;
    }
    search->position += bytes.size;
    return true;
}

int ckpt_find_losses(ckpt_arena *arena, const ckpt_source *ours, const ckpt_source *other,
                     ckpt_range range, ckpt_ranges *runs)
{
    range = ckpt_range_overlap(range, (ckpt_range){0, other->size});
    ckpt_range kept = ckpt_range_overlap(range, (ckpt_range){0, ours->size});
    hole_search search = {arena, range, kept.offset};
    int error = ckpt_source_feed(ours, kept.offset, kept.size, seek_holes, &search);
    if (kept.size < range.size)
        note_hole(&search, ckpt_range_end(kept), range.size - kept.size);
    CKPT_EACH (hole, &search.found)
        error = error ? error : ckpt_find_differences(arena, ours, other, *hole, runs);
    return error || arena->state == CKPT_ARENA_OK ? error : ENOMEM;
}

ckpt_agreement ckpt_compare_with_store(ckpt_repair *repair, const ckpt_source *ours,
                                       const ckpt_file_source *theirs, ckpt_crc_kind embedded)
{
    const ckpt_store *store = theirs->store;
    ckpt_sums stored = {0};
    if (!store->sums ||
        !ckpt_repair_store_ok(repair, store, store->sums(store, theirs->path, &stored),
                              theirs->path) ||
        !ckpt_sums_name(&stored))
        return CKPT_SUMS_INCOMPARABLE;
    ckpt_sums own = ckpt_sums_handiest(&stored);
    if (ours->size != theirs->source.size ||
        !ckpt_repair_ok(repair, ckpt_sums_take(&own, ours, (ckpt_range){0, ours->size}),
                        theirs->path))
        return CKPT_SUMS_DIFFER;
    return ckpt_sums_identify(&own, &stored, embedded, NULL);
}

bool ckpt_choose_losses(ckpt_repair *repair, const ckpt_draft *draft,
                        const ckpt_mend_candidate *candidate, ckpt_choices *choices)
{
    ckpt_arena *arena = &repair->arena;
    ckpt_choices losses = {candidate->source, candidate->origin, .group_count = 1};
    if (!ckpt_candidate_is_remote(candidate))
        return false;
    int error = ckpt_find_losses(arena, &draft->source, candidate->source,
                                 (ckpt_range){0, CKPT_UNKNOWN}, &losses.runs);
    if (!ckpt_repair_ok(repair, error, candidate->copy->shown) || losses.runs.count == 0)
        return false;
    losses.groups = ckpt_arena_array(arena, losses.runs.count, 1);
    ckpt_draft filled = ckpt_draft_make(&draft->source);
    ckpt_choices_apply(arena, &losses, 1, &filled);
    if (ckpt_compare_with_store(repair, &filled.source, candidate->file, CKPT_CRC_NONE) !=
        CKPT_SUMS_AGREE)
        return false;
    *choices = losses;
    return true;
}
