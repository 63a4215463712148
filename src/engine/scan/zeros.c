/*
 * Zeros that a crash left in weights without a checksum.
 *
 * Honest zeros (biases, fresh optimizer state, adapters, padded or unused rows) fill whole tensors
 * or whole rows. Lost writes fill pages of the file instead. So a run is reported only if one of
 * its edges lies on a page boundary, in the middle of a row, and right beside dense values.
 * A download into a file of full length can stop anywhere, so a long run needs no page boundary.
 * Where rows and pages have the same boundaries, the bytes cannot tell: that is `blank`.
 */
#include "engine/scan/use.h"

enum {
    EDGE_SIZE = 256, /* how much is looked at beside an edge */
    LEAST_ROW = 256, /* shorter rows end on every page boundary by chance */
    MOST_RUNS = 64,  /* of one tensor that are looked at */
    LONG_RUN = 64 * 1024,
    LEAST_BLANK_RUN = 16 * 1024,
};

static uint64_t row_size(const ckpt_tensor *tensor)
{
    for (size_t first = tensor->rank; first-- > 1;) {
        uint64_t size;
        if (ckpt_shape_size(tensor->dtype, tensor->shape + first, tensor->rank - first, &size) &&
            size >= LEAST_ROW)
            return size;
    }
    return CKPT_UNKNOWN;
}

bool ckpt_splits_a_row(const ckpt_slot *slot, uint64_t offset)
{
    const ckpt_extent *extent = &slot->extent;
    const ckpt_dtype *dtype = extent->tensor->dtype;
    if (extent->first_index == CKPT_UNKNOWN) /* a tile, whose rows are not the tensor's */
        return false;
    uint64_t before = extent->first_index / dtype->block_items * dtype->block_size;
    uint64_t inside = before + offset - slot->offset - extent->header_size;
    uint64_t row = row_size(extent->tensor);
    return inside % row >= CKPT_ZERO_SLACK && row - inside % row >= CKPT_ZERO_SLACK;
}

/* Whether hardly any group of eight bytes there is zero, and not the one at the edge. */
static bool is_dense(ckpt_job *job, const ckpt_slot *slot, uint64_t offset, size_t edge_at)
{
    uint8_t bytes[EDGE_SIZE];
    if (!ckpt_read(job, ckpt_slot_file(job, slot), offset, bytes, sizeof bytes))
        return false;
    size_t empty = 0;
    for (size_t at = 0; at < sizeof bytes; at += 8)
        empty += ckpt_load_u64le(bytes + at) == 0;
    return ckpt_load_u64le(bytes + edge_at) != 0 && empty <= sizeof bytes / 8 / 4;
}

static bool looks_like_lost_pages(ckpt_job *job, const ckpt_zero_run *run)
{
    const ckpt_slot *slot = run->slot;
    uint64_t first = slot->offset + slot->extent.header_size;
    uint64_t last = slot->offset + slot->size;
    bool starts_inside = run->start >= first + EDGE_SIZE;
    bool ends_inside = run->end + EDGE_SIZE <= last;
    return (starts_inside && ckpt_splits_a_row(slot, run->start) &&
            is_dense(job, slot, run->start - EDGE_SIZE, EDGE_SIZE - 8)) ||
           (ends_inside && ckpt_splits_a_row(slot, run->end) && is_dense(job, slot, run->end, 0));
}

/* Whether a long run over several rows begins in the middle of one, wherever in its page. */
static bool looks_abandoned(ckpt_job *job, const ckpt_zero_run *run)
{
    const ckpt_slot *slot = run->slot;
    const ckpt_tensor *tensor = slot->extent.tensor;
    uint64_t first = slot->offset + slot->extent.header_size;
    uint64_t row;
    uint8_t page[CKPT_PAGE_SIZE];
    if (tensor->rank < 2 || slot->extent.first_index != 0 ||
        run->start < first + sizeof page + EDGE_SIZE ||
        !ckpt_shape_size(tensor->dtype, tensor->shape + tensor->rank - 1, 1, &row) ||
        row < LEAST_ROW || run->end - run->start < ckpt_max(LONG_RUN, 2 * row) ||
        !ckpt_read(job, ckpt_slot_file(job, slot), run->start - sizeof page, page, sizeof page))
        return false;
    uint64_t edge = run->start;
    for (size_t at = sizeof page; at > 0 && page[at - 1] == 0; at--)
        edge--;
    /* A row that ends in a few honest zeros moves the edge back a little. */
    uint64_t inside = (edge - first) % row;
    return inside >= CKPT_ZERO_SLACK && row - inside >= LEAST_ROW / 4 &&
           is_dense(job, slot, edge - EDGE_SIZE, EDGE_SIZE - 8);
}

/* Whether both edges are exactly those of pages, or one is and the run goes on past the tensor. */
static bool is_aligned_hole(ckpt_job *job, const ckpt_zero_run *run)
{
    const ckpt_slot *slot = run->slot;
    const ckpt_tensor_state *tensor_state = ckpt_tensor_state_of(slot->extent.tensor);
    if (tensor_state->use != CKPT_USE_WEIGHT || tensor_state->tensor.rank < 2 ||
        run->end - run->start < LEAST_BLANK_RUN)
        return false;
    bool starts =
        run->start >= EDGE_SIZE && is_dense(job, slot, run->start - EDGE_SIZE, EDGE_SIZE - 8);
    bool ends = ckpt_fits(run->end, EDGE_SIZE, ckpt_slot_file(job, slot)->stat.size) &&
                is_dense(job, slot, run->end, 0);
    return (starts && (ends || ckpt_slot_end(slot) - run->end < CKPT_PAGE_SIZE)) ||
           (ends && run->start - slot->offset < CKPT_PAGE_SIZE);
}

int ckpt_compare_zero_runs(const void *a, const void *b)
{
    const ckpt_zero_run *first = a;
    const ckpt_zero_run *second = b;
    int order = ckpt_order((uintptr_t)first->slot, (uintptr_t)second->slot);
    return order ? order : ckpt_order(first->start, second->start);
}

/* The pieces of an extent were scanned apart. */
static void join_runs(ckpt_zero_runs *runs)
{
    size_t kept = 0;
    CKPT_SORT(runs, ckpt_compare_zero_runs);
    CKPT_EACH (run, runs) {
        ckpt_zero_run *last = kept ? &runs->items[kept - 1] : NULL;
        if (last && last->slot == run->slot && last->end >= run->start)
            last->end = ckpt_max(last->end, run->end);
        else
            runs->items[kept++] = *run;
    }
    runs->count = kept;
}

static void flag_run(ckpt_job *job, const ckpt_zero_run *run, ckpt_code code)
{
    const ckpt_extent *extent = &run->slot->extent;
    uint64_t offset = extent->offset + (run->start - run->slot->offset);
    uint64_t size = run->end - run->start;
    ckpt_finding *finding = ckpt_flag(
        job, code, ckpt_item(ckpt_over(extent->file, offset, size), extent->tensor->name),
        "%s of zeros, from byte %" PRIu64 ", fill whole pages %s", ckpt_size_text(size).text,
        offset,
        code == CKPT_ZEROS ? "amid dense values, as after a crash"
                           : "and whole rows: a crash may have left them, or they may be meant");
    if (code == CKPT_BLANK)
        ckpt_advise(job, finding, "%s", ckpt_code_remedy(CKPT_ZEROS));
    else if (ckpt_lower(finding, ckpt_severity_for(ckpt_tensor_state_of(extent->tensor))))
        finding->cause = CKPT_CAUSE_ZERO_FILLED;
}

/* `runs` are those of one extent. */
static void judge_runs(ckpt_job *job, const ckpt_zero_run *runs, size_t count)
{
    bool is_flagged = false;
    for (size_t i = 0; i < count; i++)
        if (looks_like_lost_pages(job, &runs[i]) || looks_abandoned(job, &runs[i])) {
            flag_run(job, &runs[i], CKPT_ZEROS);
            is_flagged = true;
        }
    for (size_t i = 0; i < count && !is_flagged; i++)
        if ((is_flagged = is_aligned_hole(job, &runs[i])))
            flag_run(job, &runs[i], CKPT_BLANK);
}

void ckpt_flag_zeros(ckpt_job *job, ckpt_zero_runs *zeros)
{
    join_runs(zeros);
    for (size_t first = 0, count = 1; first < zeros->count; first += count, count = 1) {
        const ckpt_zero_run *runs = &zeros->items[first];
        while (first + count < zeros->count && runs[count].slot == runs->slot)
            count++;
        if (runs->slot->is_covered)
            continue;
        ckpt_classify_tensors(job);
        judge_runs(job, runs, ckpt_min(count, MOST_RUNS));
    }
}
