#include "repair/plan/draft.h"

/* The first patch that ends after `offset`. */
static size_t patch_after(const ckpt_draft *draft, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = draft->patches.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        bool is_before = ckpt_range_end(draft->patches.items[middle].range) <= offset;
        *(is_before ? &low : &high) = middle + is_before;
    }
    return low;
}

static int read_base(const ckpt_source *base, ckpt_range range, uint8_t *buffer)
{
    size_t there = ckpt_range_overlap(range, (ckpt_range){0, base->size}).size;
    memset(buffer + there, 0, range.size - there);
    return there ? ckpt_source_read(base, range.offset, buffer, there) : 0;
}

static int read_draft(const ckpt_source *source, uint64_t offset, void *buffer, size_t *size)
{
    const ckpt_draft *draft = (const ckpt_draft *)source;
    uint64_t end = offset + *size;
    size_t next = patch_after(draft, offset);
    int error = 0;
    for (uint64_t at = offset, stop; !error && at < end; at = stop) {
        const ckpt_patch *patch = next < draft->patches.count ? &draft->patches.items[next] : NULL;
        uint8_t *into = (uint8_t *)buffer + (at - offset);
        if (patch && patch->range.offset <= at) {
            stop = ckpt_min(end, ckpt_range_end(patch->range));
            error = ckpt_source_read(patch->source, patch->from + at - patch->range.offset, into,
                                     stop - at);
            next++;
        } else {
            stop = patch ? ckpt_min(end, patch->range.offset) : end;
            error = read_base(draft->base, (ckpt_range){at, stop - at}, into);
        }
    }
    return error;
}

ckpt_draft ckpt_draft_make(const ckpt_source *base)
{
    return (ckpt_draft){{read_draft, .size = base->size}, base};
}

ckpt_draft ckpt_draft_copy(ckpt_arena *arena, const ckpt_draft *draft)
{
    ckpt_draft copy = {draft->source, draft->base};
    CKPT_EACH (patch, &draft->patches)
        (void)CKPT_PUSH(arena, &copy.patches, *patch);
    return copy;
}

static ckpt_patch part_of(ckpt_patch patch, uint64_t start, uint64_t end)
{
    patch.from += start - patch.range.offset;
    patch.range = (ckpt_range){start, end - start};
    return patch;
}

void ckpt_draft_patch(ckpt_arena *arena, ckpt_draft *draft, ckpt_patch patch)
{
    uint64_t start = patch.range.offset;
    uint64_t end = ckpt_range_end(patch.range);
    size_t count = draft->patches.count;
    ckpt_patch *last = count ? &draft->patches.items[count - 1] : NULL;
    if (count && last->source == patch.source && ckpt_range_end(last->range) == start &&
        last->from + last->range.size == patch.from) {
        last->range.size += patch.range.size;
        draft->source.size = ckpt_max(draft->source.size, end);
        return;
    }
    /* Makes room: the patch may cut another in two. */
    bool has_room = patch.range.size && CKPT_PUSH(arena, &draft->patches, patch);
    has_room = has_room && CKPT_PUSH(arena, &draft->patches, patch);
    draft->patches.count = count;
    if (!has_room)
        return;
    ckpt_patch *all = draft->patches.items;
    size_t first = patch_after(draft, start);
    size_t after = patch_after(draft, end);
    ckpt_patch middle[3];
    size_t made = 0;
    if (first < count && all[first].range.offset < start)
        middle[made++] = part_of(all[first], all[first].range.offset, start);
    middle[made++] = patch;
    if (after < count && all[after].range.offset < end) {
        middle[made++] = part_of(all[after], end, ckpt_range_end(all[after].range));
        after++;
    }
    memmove(all + first + made, all + after, (count - after) * sizeof *all);
    memcpy(all + first, middle, made * sizeof *all);
    draft->patches.count = first + made + count - after;
    draft->source.size = ckpt_max(draft->source.size, end);
}

ckpt_ranges ckpt_draft_changes(ckpt_arena *arena, const ckpt_draft *draft)
{
    ckpt_ranges changes = {0};
    ckpt_range whole = {0, draft->source.size};
    CKPT_EACH (patch, &draft->patches)
        (void)CKPT_PUSH(arena, &changes, ckpt_range_overlap(patch->range, whole));
    if (whole.size > draft->base->size)
        (void)CKPT_PUSH(arena, &changes,
                        (ckpt_range){draft->base->size, whole.size - draft->base->size});
    ckpt_ranges_merge(&changes);
    return changes;
}
