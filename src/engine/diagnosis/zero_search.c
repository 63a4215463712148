/* Sound files are full of zeros too, so a run needs more against it than its length. */
#include "engine/diagnosis/causes.h"

enum {
    LEAST_RUN = 16,
    SECTOR = 512,
    LEAST_TAIL = 2048,
    SLACK = CKPT_ZERO_SLACK,
};

static bool is_on_sector(const ckpt_zero_search *search, uint64_t start, uint64_t end)
{
    bool starts = -start % SECTOR < SLACK || start == search->first;
    bool ends = end % SECTOR < SLACK || end == search->last;
    bool has_real_edge = -start % SECTOR < SLACK || end % SECTOR < SLACK;
    return end - start >= SECTOR && starts && ends && has_real_edge;
}

static bool cuts_a_row(const ckpt_slot *slot, uint64_t edge)
{
    return edge > slot->offset && edge < slot->offset + slot->size && ckpt_splits_a_row(slot, edge);
}

static bool is_suspect(const ckpt_zero_search *search, uint64_t start, uint64_t end)
{
    bool is_long = end - start >= SECTOR;
    bool holds_fault = search->fault != CKPT_UNKNOWN && search->fault + SLACK >= start &&
                       (end == search->limit || (search->fault < end && is_long));
    /* Where a file is cut, a few zeros before the end are just what happened to be there. */
    if (search->is_cut && !search->after_text)
        return end == search->limit && (start == 0 || end - start >= LEAST_TAIL);
    if (holds_fault || search->after_text || (start == search->first && end == search->last))
        return true;
    if (search->slot && is_long &&
        (cuts_a_row(search->slot, start) || cuts_a_row(search->slot, end)))
        return true;
    return is_on_sector(search, start, end) && (search->slot || end - start >= CKPT_PAGE_SIZE);
}

static void close_run(ckpt_zero_search *search, uint64_t end)
{
    uint64_t size = end - search->start;
    if (size >= LEAST_RUN && size > search->best_end - search->best_start &&
        is_suspect(search, search->start, end)) {
        search->best_start = search->start;
        search->best_end = end;
    }
}

static bool is_text(ckpt_bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        if (bytes.data[i] < '\t')
            return false;
    return bytes.size && ckpt_utf8_valid_size(bytes) + 3 >= bytes.size;
}

void ckpt_zero_search_feed(ckpt_zero_search *search, ckpt_bytes bytes)
{
    /* Text has no zeros at all, so there the first run is suspect wherever it lies. */
    if (search->position == 0 && !search->slot) {
        size_t before = ckpt_bytes_find(bytes, CKPT_LITERAL("\0"));
        search->after_text = before >= LEAST_RUN && is_text(ckpt_bytes_first(bytes, before));
    }
    for (size_t at = 0; at < bytes.size; at++) {
        if (bytes.data[at] == 0)
            continue;
        uint64_t offset = search->position + at;
        if (offset > search->start) {
            close_run(search, offset);
            search->after_text = false;
        }
        /* No run long enough can start before a byte that is not zero and this near. */
        while (!search->after_text && at + LEAST_RUN < bytes.size && bytes.data[at + LEAST_RUN])
            at += LEAST_RUN;
        search->start = search->position + at + 1;
    }
    search->position += bytes.size;
}

ckpt_explanation ckpt_zero_search_finish(ckpt_job *job, ckpt_zero_search *search)
{
    close_run(search, search->position);
    uint64_t start = search->best_start;
    uint64_t end = search->best_end;
    if (start == end)
        return (ckpt_explanation){0};
    /* Zeros that were there before blur the edges of a lost sector. */
    start += -start % SECTOR < SLACK ? -start % SECTOR : 0;
    end -= end % SECTOR < SLACK && end != search->last ? end % SECTOR : 0;
    return (ckpt_explanation){
        CKPT_CAUSE_ZERO_FILLED,
        ckpt_arena_printf(&job->lasting, "bytes %" PRIu64 " to %" PRIu64 " are zero-filled (%s)",
                          start, end - 1, ckpt_size_text(end - start).text)};
}
