/* Tells a file that a stopped repair or undo left half changed from one that others wrote. */
#include <errno.h>

#include "repair/apply/undo.h"

static ckpt_range within(const ckpt_chunk *chunk, uint64_t size)
{
    return ckpt_range_overlap(chunk->range, (ckpt_range){0, size});
}

ckpt_ranges ckpt_change_ranges(ckpt_repair *repair, const ckpt_change *change)
{
    ckpt_ranges changed = {0};
    CKPT_EACH (chunk, &change->chunks)
        (void)CKPT_PUSH(&repair->arena, &changed, chunk->range);
    ckpt_ranges_merge(&changed);
    return changed;
}

static ckpt_ranges unchanged_ranges(ckpt_repair *repair, const ckpt_change *change)
{
    ckpt_ranges changed = ckpt_change_ranges(repair, change);
    return ckpt_ranges_gaps(&repair->arena, &changed, (ckpt_range){0, change->old_size});
}

static bool extend_crc64(void *crc, ckpt_bytes bytes)
{
    *(uint64_t *)crc = ckpt_crc64_update(*(uint64_t *)crc, bytes);
    return true;
}

uint64_t ckpt_crc_of_rest(ckpt_repair *repair, const ckpt_source *file, const ckpt_change *change)
{
    ckpt_ranges rest = unchanged_ranges(repair, change);
    uint64_t crc = 0;
    CKPT_EACH (range, &rest) {
        ckpt_range part = ckpt_range_overlap(*range, (ckpt_range){0, file->size});
        ckpt_repair_ok(repair, ckpt_source_feed(file, part.offset, part.size, extend_crc64, &crc),
                       change->path);
    }
    return crc;
}

typedef struct {
    ckpt_repair *repair;
    const ckpt_source *file, *mended;
    const ckpt_change *change;
} comparison;

static bool has_crc(const comparison *work, const ckpt_source *source, ckpt_range range,
                    uint32_t crc)
{
    return ckpt_fits(range.offset, range.size, source->size) &&
           ckpt_crc_of_range(work->repair, source, CKPT_CRC32C, range, work->change->path) == crc;
}

/* Whether each byte that the file has of the chunk is the old one or the new one. */
static bool is_torn(const comparison *work, const ckpt_chunk *chunk)
{
    const ckpt_change *change = work->change;
    ckpt_range present = within(chunk, work->file->size);
    ckpt_range before = within(chunk, change->old_size), after = within(chunk, change->new_size);
    const ckpt_source *source = chunk->new_kept_at ? change->record : work->mended;
    after.offset = chunk->new_kept_at ? chunk->new_kept_at : after.offset;
    if (present.size == 0)
        return true;
    if (present.size > CKPT_CHUNK_SIZE ||
        (after.size && !has_crc(work, source, after, chunk->new_crc)))
        return false;
    size_t old_size = ckpt_min(before.size, present.size);
    size_t new_size = ckpt_min(after.size, present.size);
    uint8_t *now = malloc(3 * present.size);
    if (!now)
        return ckpt_repair_ok(work->repair, ENOMEM, change->path);
    uint8_t *old = now + present.size, *new = old + present.size;
    int error = ckpt_source_read(work->file, present.offset, now, present.size);
    if (!error && old_size)
        error = ckpt_source_read(change->record, chunk->kept_at, old, old_size);
    if (!error && new_size)
        error = ckpt_source_read(source, after.offset, new, new_size);
    bool is_either = ckpt_repair_ok(work->repair, error, change->path);
    for (size_t i = 0; is_either && i < present.size; i++)
        is_either = (i < old_size && now[i] == old[i]) || (i < new_size && now[i] == new[i]);
    free(now);
    return is_either;
}

ckpt_change_state ckpt_change_state_of(ckpt_repair *repair, const ckpt_source *file,
                                       const ckpt_change *change, const ckpt_source *mended)
{
    const comparison work = {repair, file, mended, change};
    uint64_t size = file->size;
    ckpt_change_state found = {size == change->old_size, size == change->new_size,
                               size >= ckpt_min(change->old_size, change->new_size) &&
                                   size <= ckpt_max(change->old_size, change->new_size)};
    for (size_t i = 0; i < change->chunks.count && found.is_between; i++) {
        const ckpt_chunk *chunk = &change->chunks.items[i];
        ckpt_range present = within(chunk, size);
        uint32_t crc = ckpt_crc_of_range(repair, file, CKPT_CRC32C, present, change->path);
        bool is_old = present.size == within(chunk, change->old_size).size && crc == chunk->old_crc;
        bool is_new = present.size == within(chunk, change->new_size).size && crc == chunk->new_crc;
        found.is_old &= is_old;
        found.is_new &= is_new;
        found.is_between = is_old || is_new || is_torn(&work, chunk);
    }
    if (!found.is_between ||
        (change->has_rest_crc && ckpt_crc_of_rest(repair, file, change) != change->rest_crc))
        return (ckpt_change_state){0};
    found.is_certain = change->has_rest_crc || unchanged_ranges(repair, change).count == 0;
    return found;
}
