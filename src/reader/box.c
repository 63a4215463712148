#include "digest/fingerprint.h"
#include "reader/job.h"

enum { MOST_DIMENSIONS = 64, BYTE_AXES = 2 };

/* A tensor's fingerprint in the making. */
typedef struct ckpt_print_state {
    const ckpt_entry *file;
    uint64_t covered;         /* elements that have a box */
    _Atomic uint64_t awaited; /* bytes of those that the scan has yet to bring */
    _Atomic uint64_t sum;
    bool is_encoded, has_rows;
} print_state;

typedef struct {
    print_state *print;
    uint64_t skipped_size;
    ckpt_layout layout;
    const ckpt_axis *repeats; /* along which the same bytes stand for every index */
    size_t repeat_count;
} placement;

/* A layout in the making, whose axes are in order of their stored strides. */
typedef struct {
    ckpt_axis axes[MOST_DIMENSIONS + BYTE_AXES];
    size_t rank;
    uint64_t base, element_count;
} draft;

static bool feed(ckpt_stream *stream, ckpt_bytes bytes)
{
    const placement *place = stream->extent->context;
    uint64_t start = ckpt_max(stream->position, place->skipped_size);
    uint64_t sum = ckpt_fingerprint(&place->layout, start - place->skipped_size,
                                    ckpt_bytes_after(bytes, start - stream->position));
    for (size_t i = 0; i < place->repeat_count; i++)
        sum = ckpt_fingerprint_repeat(sum, place->repeats[i].count, place->repeats[i].stride);
    place->print->sum ^= sum;
    place->print->awaited -= bytes.size;
    return true;
}

static const ckpt_consumer printer = {.feed = feed, .takes_pieces = true, .is_passive = true};

bool ckpt_wants_boxes(const ckpt_job *job)
{
    return job->shared->wants_boxes;
}

/* NULL if the extent cannot be read at all. */
static print_state *print_for(ckpt_job *job, const ckpt_extent *extent)
{
    if (!ckpt_wants_boxes(job) || !extent->tensor || !extent->tensor->dtype || !extent->file ||
        !ckpt_fits(extent->offset, extent->size, extent->file->stat.size))
        return NULL;
    ckpt_tensor_state *state = ckpt_tensor_state_of(extent->tensor);
    if (!state->print && (state->print = CKPT_NEW(&job->lasting, print_state)))
        state->print->file = ckpt_stored_file(extent->file);
    return state->print;
}

static uint64_t plain_size(const ckpt_extent *extent)
{
    return extent->codec ? extent->decoded_size : extent->size;
}

/* Has the `span` bytes of the layout read, which hold so many elements. */
static void place(ckpt_job *job, const ckpt_extent *extent, placement wanted, uint64_t span,
                  uint64_t element_count)
{
    uint64_t size = plain_size(extent);
    placement *kept = CKPT_NEW(&job->lasting, placement);
    if (!kept || size == CKPT_UNKNOWN || !ckpt_fits(wanted.skipped_size, span, size))
        return;
    ckpt_extent read = {extent->file,
                        extent->offset,
                        extent->size,
                        .item = extent->tensor->name,
                        .codec = extent->codec,
                        .decoded_size = extent->decoded_size,
                        .may_trail = extent->may_trail,
                        .consumer = &printer,
                        .context = kept};
    *kept = wanted;
    if (!read.codec) {
        read.offset += kept->skipped_size;
        read.size = span;
        kept->skipped_size = 0;
    }
    kept->print->covered += element_count;
    kept->print->awaited += plain_size(&read);
    ckpt_add_extent(job, &read);
}

static void add_axis(draft *plan, ckpt_axis axis)
{
    if (axis.count == 1)
        return;
    size_t at = plan->rank++;
    for (; at && plan->axes[at - 1].stored_stride < axis.stored_stride; at--)
        plan->axes[at] = plan->axes[at - 1];
    plan->axes[at] = axis;
}

/* The fingerprint is of little-endian elements. `plane` is the stored distance of their bytes. */
static void add_byte_axes(draft *plan, const ckpt_tensor *tensor, uint64_t plane)
{
    const ckpt_dtype *dtype = tensor->dtype;
    uint64_t numbers = dtype->block_items == 1 && dtype->float_count ? dtype->float_count : 1;
    uint64_t size = dtype->block_size / numbers;
    add_axis(plan, (ckpt_axis){numbers, size * plane, size});
    add_axis(plan, (ckpt_axis){size, plane, tensor->big_endian ? UINT64_MAX : 1});
    plan->base += tensor->big_endian ? size - 1 : 0;
}

/* Joins the inner axes into a run. Does nothing if they overlap, as sliding windows do. */
static void place_draft(ckpt_job *job, const ckpt_extent *extent, draft *plan, placement wanted)
{
    uint64_t span = 1, run_size = 1, reach;
    size_t stored_rank = plan->rank;
    while (stored_rank && plan->axes[stored_rank - 1].stored_stride == 0)
        stored_rank--;
    size_t rank = stored_rank;
    for (size_t i = rank; i-- > 0;) {
        const ckpt_axis *axis = &plan->axes[i];
        if (axis->stored_stride < span ||
            !ckpt_multiply(axis->count - 1, axis->stored_stride, &reach) ||
            !ckpt_add(span, reach, &span))
            return;
        if (rank == i + 1 && axis->stored_stride == run_size && axis->stride == run_size) {
            run_size = span;
            rank--;
        }
    }
    wanted.repeat_count = plan->rank - stored_rank;
    ckpt_axis *axes = ckpt_arena_array(&job->lasting, rank + wanted.repeat_count, sizeof *axes);
    if (!axes)
        return;
    wanted.layout =
        (ckpt_layout){plan->base, run_size, memcpy(axes, plan->axes, rank * sizeof *axes), rank};
    wanted.repeats =
        memcpy(axes + rank, plan->axes + stored_rank, wanted.repeat_count * sizeof *axes);
    place(job, extent, wanted, span, plan->element_count);
}

/* An element takes `size` bytes in the tensor and `step` as stored. False if the box is empty. */
static bool add_dimensions(draft *plan, const ckpt_tensor *tensor, const ckpt_box *box,
                           uint64_t size, uint64_t step)
{
    const uint64_t *shape = box->shape ? box->shape : tensor->shape;
    uint64_t stored[MOST_DIMENSIONS], packed = step;
    for (size_t n = 0; n < tensor->rank; n++) {
        size_t i = box->is_fortran ? n : tensor->rank - 1 - n;
        stored[i] = box->strides ? box->strides[i] * step : packed;
        packed *= shape[i];
    }
    for (size_t i = tensor->rank; i-- > 0; size *= tensor->shape[i]) {
        uint64_t start = box->origin ? box->origin[i] : 0;
        if (start >= tensor->shape[i] || shape[i] == 0)
            return false;
        uint64_t count = ckpt_min(shape[i], tensor->shape[i] - start);
        add_axis(plan, (ckpt_axis){count, stored[i], size});
        plan->base += start * size;
        plan->element_count *= count;
    }
    return true;
}

/* The bytes count as they are stored, each box's far from any other's. */
static void place_encoded(ckpt_job *job, ckpt_extent extent, const draft *plan, print_state *print)
{
    const uint64_t spread = UINT64_C(0x9e3779b97f4a7c15);
    extent.codec = CKPT_CODEC_NONE;
    /* Strings have no other form than their format's. */
    print->is_encoded |= extent.tensor->dtype != CKPT_DTYPE(STRING);
    place(job, &extent, (placement){print, 0, {plan->base * spread >> 2, extent.size}}, extent.size,
          plan->element_count);
}

void ckpt_add_box(ckpt_job *job, const ckpt_extent *extent, const ckpt_box *box)
{
    print_state *print = print_for(job, extent);
    const ckpt_tensor *tensor = extent->tensor;
    if (!print || tensor->rank > MOST_DIMENSIONS)
        return;
    uint64_t size = tensor->dtype->block_size, plane = 1;
    bool is_encoded = box->is_encoded || size == 0 || tensor->dtype->block_items != 1;
    draft plan = {.element_count = 1};
    if (!add_dimensions(&plan, tensor, box, is_encoded ? 1 : size, box->is_shuffled ? 1 : size) ||
        (box->is_shuffled && !ckpt_shape_count(box->shape, tensor->rank, &plane)))
        return;
    if (is_encoded) {
        place_encoded(job, *extent, &plan, print);
        return;
    }
    add_byte_axes(&plan, tensor, plane);
    place_draft(job, extent, &plan, (placement){print, extent->header_size + box->skipped_size});
}

void ckpt_tie_tensor(const ckpt_tensor *tensor, const ckpt_tensor *other)
{
    if (tensor && other)
        ckpt_tensor_state_of(tensor)->print = ckpt_tensor_state_of(other)->print;
}

static void add_row(ckpt_job *job, const ckpt_extent *extent, print_state *print)
{
    const ckpt_tensor *tensor = extent->tensor;
    const ckpt_dtype *dtype = tensor->dtype;
    uint64_t size = plain_size(extent) - extent->header_size;
    uint64_t blocks = size / dtype->block_size;
    draft plan = {.base = extent->first_index / dtype->block_items * dtype->block_size,
                  .element_count = blocks * dtype->block_items};
    /* The last block of a packed type may be part empty. */
    if (blocks == 0 || (size == tensor->size &&
                        !ckpt_shape_count(tensor->shape, tensor->rank, &plan.element_count)))
        return;
    add_axis(&plan, (ckpt_axis){blocks, dtype->block_size, dtype->block_size});
    add_byte_axes(&plan, tensor, 1);
    print->has_rows = true;
    place_draft(job, extent, &plan, (placement){print, extent->header_size});
}

void ckpt_box_rows(ckpt_job *job)
{
    for (size_t i = 0, count = ckpt_wants_boxes(job) ? job->slots.count : 0; i < count; i++) {
        ckpt_extent extent = job->slots.items[i].extent;
        if (!extent.tensor || extent.is_opaque || extent.first_index == CKPT_UNKNOWN)
            continue;
        const print_state *boxed = ckpt_tensor_state_of(extent.tensor)->print;
        print_state *print = boxed && !boxed->has_rows ? NULL : print_for(job, &extent);
        if (print && extent.tensor->dtype->block_size)
            add_row(job, &extent, print);
    }
}

ckpt_print ckpt_print_of(const ckpt_tensor *tensor, const ckpt_entry **file)
{
    const print_state *print = ckpt_tensor_state_of(tensor)->print;
    uint64_t count;
    *file = print ? print->file : NULL;
    if (!ckpt_shape_count(tensor->shape, tensor->rank, &count))
        return (ckpt_print){CKPT_PRINT_NONE};
    if (count == 0)
        return (ckpt_print){CKPT_PRINT_ELEMENTS};
    if (!print || print->covered != count || print->awaited)
        return (ckpt_print){CKPT_PRINT_NONE};
    return (ckpt_print){print->is_encoded ? CKPT_PRINT_ENCODED : CKPT_PRINT_ELEMENTS, print->sum};
}
