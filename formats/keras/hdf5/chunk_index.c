/* Finds the chunks of a dataset, through any of the six kinds of index. Absent ones are legal. */
#include "keras/hdf5/dataset.h"
#include "keras/hdf5/index.h"

enum { SINGLE_CHUNK = 1, IMPLICIT, FIXED_ARRAY, EXTENSIBLE_ARRAY, NEW_TREE };
enum { SPARES_EDGES = 1 << 0, SINGLE_CHUNK_IS_FILTERED = 1 << 1 };
enum { MASK_SIZE = 4 };

/* The shape of a chunk, and the size of an element as one more dimension. */
static bool read_shape(ckpt_h5_dataset *dataset, ckpt_cursor *layout, unsigned count, size_t width)
{
    uint64_t offset = layout->offset, element_size;
    bool is_possible = count == dataset->space.rank + 1 && width >= 1 && width <= sizeof(uint64_t);
    dataset->chunk_size = dataset->type.size;
    for (uint32_t i = 0; is_possible && i < dataset->space.rank; i++)
        is_possible =
            ckpt_cursor_uint_le(layout, width, &dataset->chunk_shape[i]) &&
            ckpt_multiply(dataset->chunk_size, dataset->chunk_shape[i], &dataset->chunk_size);
    if (!is_possible || !dataset->chunk_size || !ckpt_cursor_uint_le(layout, width, &element_size))
        return CKPT_H5_MALFORMED(dataset->h5, offset,
                                 "the shape of its chunks does not fit its own");
    return element_size == dataset->type.size ||
           CKPT_H5_MALFORMED(dataset->h5, offset,
                             "its chunks have elements of %" PRIu64
                             " bytes, but its type has %" PRIu32,
                             element_size, dataset->type.size);
}

/* A key of a version 1 B-tree is a size, a mask and a place; the chunk's address follows. */
static bool visit_key(void *context, ckpt_cursor record, uint64_t position)
{
    (void)position;
    const ckpt_h5_dataset *dataset = context;
    uint64_t offset = record.offset;
    ckpt_h5_chunk chunk;
    if (!ckpt_cursor_uint_le(&record, 4, &chunk.size) ||
        !ckpt_cursor_u32le(&record, &chunk.skipped_filters))
        return false;
    for (uint32_t i = 0; i < dataset->space.rank; i++)
        if (!ckpt_cursor_u64le(&record, &chunk.start[i]) ||
            chunk.start[i] % dataset->chunk_shape[i])
            return CKPT_H5_MALFORMED(dataset->h5, offset, "a chunk starts off the grid of chunks");
    return ckpt_cursor_skip(&record, sizeof(uint64_t)) &&
           ckpt_cursor_u64le(&record, &chunk.address) && ckpt_h5_add_chunk(dataset, &chunk);
}

/* The newer indexes give an address and, with filters, a size as wide as there is room for. */
static bool read_record(const ckpt_h5_dataset *dataset, ckpt_cursor *record, size_t tail_size,
                        ckpt_h5_chunk *chunk)
{
    chunk->size = dataset->chunk_size;
    chunk->skipped_filters = 0;
    if (!ckpt_cursor_u64le(record, &chunk->address))
        return false;
    if (ckpt_cursor_left(record) == tail_size)
        return true;
    uint64_t width = ckpt_cursor_left(record) - tail_size - MASK_SIZE;
    if (width > sizeof(uint64_t))
        return ckpt_cursor_malformed(record, "a chunk index has records of an impossible size");
    return ckpt_cursor_uint_le(record, width, &chunk->size) &&
           ckpt_cursor_u32le(record, &chunk->skipped_filters);
}

static bool visit_tree_record(void *context, ckpt_cursor record, uint64_t position)
{
    (void)position;
    const ckpt_h5_dataset *dataset = context;
    ckpt_h5_chunk chunk;
    if (!read_record(dataset, &record, dataset->space.rank * sizeof(uint64_t), &chunk))
        return false;
    for (uint32_t i = 0; i < dataset->space.rank; i++) {
        if (!ckpt_cursor_u64le(&record, &chunk.start[i]))
            return false;
        chunk.start[i] *= dataset->chunk_shape[i];
    }
    return ckpt_h5_add_chunk(dataset, &chunk);
}

/* How many chunks the dataset has along a dimension once it has grown to its limit. */
static uint64_t most_chunks(const ckpt_h5_dataset *dataset, uint32_t dimension)
{
    uint64_t limit = dataset->space.limits[dimension];
    return limit ? (limit - 1) / dataset->chunk_shape[dimension] + 1 : 1;
}

/* Arrays run through the grid row by row, but a dimension without a limit varies the slowest. */
static bool visit_array_record(void *context, ckpt_cursor record, uint64_t position)
{
    const ckpt_h5_dataset *dataset = context;
    ckpt_h5_chunk chunk;
    if (!read_record(dataset, &record, 0, &chunk))
        return false;
    if (chunk.address == CKPT_H5_UNDEFINED)
        return true;
    for (uint32_t i = dataset->space.rank; i-- > 0;) {
        if (dataset->space.limits[i] == CKPT_H5_UNDEFINED)
            continue;
        chunk.start[i] = position % most_chunks(dataset, i) * dataset->chunk_shape[i];
        position /= most_chunks(dataset, i);
    }
    for (uint32_t i = 0; i < dataset->space.rank; i++)
        if (dataset->space.limits[i] == CKPT_H5_UNDEFINED)
            chunk.start[i] = position * dataset->chunk_shape[i];
    return ckpt_h5_add_chunk(dataset, &chunk);
}

/* All chunks in a row, with no index and no filter. */
static bool add_implicit(const ckpt_h5_dataset *dataset, uint64_t address)
{
    ckpt_extent all = {.size = dataset->chunk_size, .is_opaque = true};
    for (uint32_t i = 0; i < dataset->space.rank; i++)
        if (!ckpt_multiply(all.size, most_chunks(dataset, i), &all.size))
            all.size = UINT64_MAX;
    return ckpt_h5_add_elements(dataset, address, &all);
}

static bool read_old_layout(ckpt_h5_dataset *dataset, ckpt_cursor layout)
{
    uint8_t count;
    uint64_t address;
    if (!ckpt_cursor_u8(&layout, &count) || !ckpt_cursor_u64le(&layout, &address) ||
        !read_shape(dataset, &layout, count, sizeof(uint32_t)))
        return false;
    return address == CKPT_H5_UNDEFINED ||
           ckpt_h5_walk_old_tree(dataset->h5, address, CKPT_H5_CHUNK_TREE,
                                 (1 + (size_t)count) * sizeof(uint64_t),
                                 (ckpt_h5_visitor){visit_key, dataset});
}

static bool read_new_layout(ckpt_h5_dataset *dataset, ckpt_cursor layout)
{
    /* Each index repeats these parameters in its own header. */
    static const uint8_t parameter_sizes[] = {
        [FIXED_ARRAY] = 1, [EXTENSIBLE_ARRAY] = 5, [NEW_TREE] = 6};
    ckpt_h5 *h5 = dataset->h5;
    uint8_t flags, count, width, index;
    if (!ckpt_cursor_u8(&layout, &flags) || !ckpt_cursor_u8(&layout, &count) ||
        !ckpt_cursor_u8(&layout, &width) || !read_shape(dataset, &layout, count, width) ||
        !ckpt_cursor_u8(&layout, &index))
        return false;
    if (index < SINGLE_CHUNK || index > NEW_TREE)
        return CKPT_H5_UNSUPPORTED(h5, layout.offset, "a chunk index of type %d is not read",
                                   index);
    dataset->spares_edges = (flags & SPARES_EDGES) != 0;

    ckpt_h5_chunk top = {.size = dataset->chunk_size};
    if (index == SINGLE_CHUNK && flags & SINGLE_CHUNK_IS_FILTERED &&
        !(ckpt_cursor_u64le(&layout, &top.size) &&
          ckpt_cursor_u32le(&layout, &top.skipped_filters)))
        return false;
    if (!ckpt_cursor_skip(&layout, parameter_sizes[index]) ||
        !ckpt_cursor_u64le(&layout, &top.address))
        return false;
    if (top.address == CKPT_H5_UNDEFINED)
        return true;
    ckpt_h5_visitor in_array = {visit_array_record, dataset};
    switch (index) {
    case SINGLE_CHUNK:
        return ckpt_h5_add_chunk(dataset, &top);
    case IMPLICIT:
        return add_implicit(dataset, top.address);
    case FIXED_ARRAY:
        return ckpt_h5_walk_fixed_array(h5, top.address, in_array);
    case EXTENSIBLE_ARRAY:
        return ckpt_h5_walk_extensible_array(h5, top.address, in_array);
    default:
        return ckpt_h5_walk_new_tree(h5, top.address,
                                     (ckpt_h5_visitor){visit_tree_record, dataset});
    }
}

bool ckpt_h5_read_chunks(ckpt_h5_dataset *dataset, ckpt_cursor layout, unsigned version)
{
    return version == 3 ? read_old_layout(dataset, layout) : read_new_layout(dataset, layout);
}
