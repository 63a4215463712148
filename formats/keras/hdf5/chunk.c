/* What the scan can test in a chunk, given the filters that it went through. */
#include "digest/fletcher32.h"
#include "keras/hdf5/dataset.h"

enum { DEFLATE = 1, SHUFFLE = 2, FLETCHER32 = 3, FIRST_NAMED_FILTER = 256 };

static bool read_filter(ckpt_cursor *body, unsigned version, uint16_t *id)
{
    uint16_t name_size = 0, flags, value_count;
    return ckpt_cursor_u16le(body, id) &&
           ((version > 1 && *id < FIRST_NAMED_FILTER) || ckpt_cursor_u16le(body, &name_size)) &&
           ckpt_cursor_u16le(body, &flags) && ckpt_cursor_u16le(body, &value_count) &&
           ckpt_cursor_skip(body, name_size) &&
           ckpt_cursor_skip(body, version > 1 ? value_count * sizeof(uint32_t)
                                              : ckpt_h5_padded(value_count * sizeof(uint32_t)));
}

bool ckpt_h5_read_filters(ckpt_h5_dataset *dataset, const ckpt_h5_message *message)
{
    ckpt_cursor body = message->body;
    uint8_t version, count;
    if (message->is_shared)
        return ckpt_h5_skip_shared(dataset->h5, &body);
    if (!ckpt_h5_read_version(dataset->h5, &body, "a list of filters", 2, &version) ||
        !ckpt_cursor_u8(&body, &count) || !ckpt_cursor_skip(&body, version == 1 ? 6 : 0))
        return false;
    if (count > CKPT_H5_MAX_FILTERS)
        return CKPT_H5_MALFORMED(dataset->h5, message->body.offset,
                                 "it has %d filters, of 32 at most", count);
    while (dataset->filter_count < count)
        if (!read_filter(&body, version, &dataset->filters[dataset->filter_count++]))
            return false;
    return true;
}

typedef struct {
    ckpt_fletcher32 sum;
    uint32_t stored;
} fletcher_state;

static bool feed_fletcher(ckpt_stream *stream, ckpt_bytes bytes)
{
    fletcher_state *state = stream->state;
    uint64_t covered = stream->extent->size - CKPT_H5_CHECKSUM_SIZE;
    ckpt_bytes summed = ckpt_bytes_first(bytes, covered - ckpt_min(covered, stream->position));
    ckpt_fletcher32_update(&state->sum, summed);
    for (size_t i = summed.size; i < bytes.size; i++)
        state->stored = state->stored >> 8 | (uint32_t)bytes.data[i] << 24;
    return true;
}

static void end_fletcher(ckpt_stream *stream)
{
    const fletcher_state *state = stream->state;
    const ckpt_extent *extent = stream->extent;
    uint32_t computed = ckpt_fletcher32_value(&state->sum);
    /* Before HDF5 1.6.3 the bytes of each half were swapped, and the library still takes that. */
    uint32_t swapped = (computed & 0x00ff00ff) << 8 | (computed >> 8 & 0x00ff00ff);
    if (state->stored == computed || state->stored == swapped) {
        /* Zeros have the checksum 0, so a chunk that was wiped with its checksum matches too. */
        stream->proven = computed != 0;
        return;
    }
    ckpt_flag(
        stream->job, CKPT_CHECKSUM,
        ckpt_item(ckpt_over(extent->file, extent->offset, extent->size), extent->tensor->name),
        "a chunk has the Fletcher-32 checksum %08" PRIx32 ", but %08" PRIx32 " is stored", computed,
        state->stored);
}

static const ckpt_consumer fletcher = {sizeof(fletcher_state), feed_fletcher, end_fletcher};

/* The filters that one chunk went through. */
typedef struct {
    uint16_t ids[CKPT_H5_MAX_FILTERS];
    size_t count;
} pipeline;

static bool undo(pipeline *applied, uint16_t id)
{
    bool is_last = applied->count && applied->ids[applied->count - 1] == id;
    applied->count -= is_last;
    return is_last;
}

static uint64_t size_after(const pipeline *applied, uint64_t size)
{
    for (size_t i = 0; i < applied->count; i++) {
        if (applied->ids[i] == FLETCHER32)
            size += CKPT_H5_CHECKSUM_SIZE;
        else if (applied->ids[i] != SHUFFLE)
            return CKPT_UNKNOWN;
    }
    return size;
}

static bool is_at_edge(const ckpt_h5_dataset *dataset, const ckpt_h5_chunk *chunk)
{
    for (uint32_t i = 0; i < dataset->space.rank; i++)
        if (!ckpt_fits(chunk->start[i], dataset->chunk_shape[i], dataset->space.shape[i]))
            return true;
    return false;
}

static uint64_t first_index(const ckpt_h5_dataset *dataset, const ckpt_h5_chunk *chunk)
{
    uint64_t index = 0;
    for (uint32_t i = 0; i < dataset->space.rank; i++)
        index = index * dataset->space.shape[i] + chunk->start[i];
    return index;
}

bool ckpt_h5_add_chunk(const ckpt_h5_dataset *dataset, const ckpt_h5_chunk *chunk)
{
    ckpt_h5 *h5 = dataset->h5;
    bool at_edge = is_at_edge(dataset, chunk);
    pipeline applied = {0};
    for (size_t i = 0; i < dataset->filter_count && !(at_edge && dataset->spares_edges); i++)
        if (!(chunk->skipped_filters >> i & 1))
            applied.ids[applied.count++] = dataset->filters[i];

    uint64_t needed = size_after(&applied, dataset->chunk_size);
    bool has_checksum = undo(&applied, FLETCHER32);
    uint64_t checksum_size = has_checksum ? CKPT_H5_CHECKSUM_SIZE : 0;
    if (chunk->size <= checksum_size || (needed != CKPT_UNKNOWN && chunk->size < needed))
        return CKPT_H5_MALFORMED(h5, h5->object_offset,
                                 "a chunk for %" PRIu64 " bytes of elements has only %" PRIu64,
                                 dataset->chunk_size, chunk->size);

    bool is_deflated = undo(&applied, DEFLATE);
    ckpt_extent content = {
        .size = chunk->size - checksum_size,
        .codec = is_deflated ? CKPT_CODEC_ZLIB : CKPT_CODEC_NONE,
        .decoded_size = size_after(&applied, dataset->chunk_size),
        .may_trail = true,
        /* What lies past the shape is filling, which may well be zeros or NaN. */
        .is_opaque = at_edge || applied.count,
        .first_index = first_index(dataset, chunk),
    };
    if (!ckpt_h5_contains(h5, "a chunk", chunk->address, chunk->size) ||
        !ckpt_h5_add_elements(dataset, chunk->address, &content))
        return false;
    bool is_shuffled = undo(&applied, SHUFFLE);
    if (!dataset->type.is_indirect)
        ckpt_add_box(h5->job, &content,
                     &(ckpt_box){chunk->start, dataset->chunk_shape, .is_shuffled = is_shuffled,
                                 .is_encoded = applied.count > 0});
    if (has_checksum)
        ckpt_add_extent(h5->job,
                        &(ckpt_extent){h5->entry, content.offset, chunk->size, dataset->tensor,
                                       .is_opaque = true, .consumer = &fletcher});
    return true;
}
