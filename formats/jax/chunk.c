#include "jax/chunk.h"

#include "digest/blosc.h"
#include "jax/decode.h"

enum { INDEX_ENTRY_SIZE = 16 };

static bool is_whole_file(const ckpt_stored *value)
{
    return !value->file->is_embedded && value->offset == 0 && value->size == value->file->stat.size;
}

static ckpt_place place_of(const ckpt_chunk_owner *array, const ckpt_stored *value)
{
    return ckpt_item(ckpt_over(value->file, value->offset, value->size), array->tensor->name);
}

/* An extent that says only where the tensor's bytes are. */
static ckpt_extent opaque_extent(const ckpt_chunk_owner *array, const ckpt_stored *value)
{
    return (ckpt_extent){.file = value->file,
                         .offset = value->offset,
                         .size = value->size,
                         .tensor = array->tensor,
                         .is_opaque = true};
}

void ckpt_chunk_declare_lost(const ckpt_chunk_owner *array)
{
    ckpt_add_extent(array->job, &(ckpt_extent){.file = NULL, .tensor = array->tensor});
}

/* Where a chunk starts in the flattened array, if its elements stand in a row there too. */
static uint64_t first_index_of(const ckpt_zarr_layout *layout, const uint64_t *origin)
{
    uint64_t index = 0;
    bool is_spanning = false; /* an earlier dimension has more than one element */
    for (uint32_t i = 0; i < layout->shape.rank; i++) {
        if (is_spanning &&
            (layout->pipeline->is_transposed || layout->inner.sizes[i] != layout->shape.sizes[i]))
            return CKPT_UNKNOWN;
        is_spanning = is_spanning || layout->inner.sizes[i] > 1;
        index = index * layout->shape.sizes[i] + origin[i];
    }
    return index;
}

static bool has_size(const ckpt_chunk_owner *array, const ckpt_stored *value, uint64_t needed)
{
    if (value->size == needed)
        return true;
    ckpt_place place = place_of(array, value);
    place.offset += ckpt_min(value->size, needed);
    place.length = CKPT_UNKNOWN;
    ckpt_flag(array->job, value->size < needed ? CKPT_TRUNCATED : CKPT_MALFORMED, place,
              "it has a chunk of %" PRIu64 " bytes where %" PRIu64 " belong", value->size, needed);
    return false;
}

static void check_blosc_header(ckpt_job *job, const ckpt_extent *extent, uint64_t plain_size)
{
    uint8_t header[CKPT_BLOSC_HEADER_SIZE];
    size_t size = ckpt_min(extent->size, sizeof header);
    ckpt_fault fault = {0};
    if (ckpt_read(job, extent->file, extent->offset, header, size) &&
        !ckpt_blosc_header_fits((ckpt_bytes){header, size}, extent->size, plain_size, &fault))
        ckpt_chunk_flag_fault(job, extent, fault);
}

/* Takes the CRC off one end of an encoded chunk, and has the rest checked against it. */
static bool split_crc(const ckpt_chunk_owner *array, const ckpt_step *step, ckpt_stored *value)
{
    uint8_t stored[CKPT_JAX_CRC_SIZE];
    if (value->size < sizeof stored)
        return has_size(array, value, sizeof stored);
    value->size -= sizeof stored;
    uint64_t offset = value->offset + (step->is_first ? 0 : value->size);
    value->offset += step->is_first ? sizeof stored : 0;
    if (!ckpt_read(array->job, value->file, offset, stored, sizeof stored))
        return false;
    ckpt_extent extent = opaque_extent(array, value);
    extent.crc_kind = step->crc_kind;
    extent.crc = ckpt_load_u32le(stored);
    ckpt_add_extent(array->job, &extent);
    return true;
}

static size_t count_steps_before_crc(const ckpt_pipeline *pipeline)
{
    size_t count = pipeline->step_count;
    return count - (count && pipeline->steps[count - 1].kind == CKPT_STEP_CRC);
}

bool ckpt_chunk_is_streamed(const ckpt_pipeline *pipeline)
{
    size_t count = count_steps_before_crc(pipeline);
    return !pipeline->items &&
           (count == 0 || (count == 1 && pipeline->steps[0].kind <= CKPT_STEP_BLOSCLZ));
}

/* Blosc is decoded in memory. Where it is not decoded, its header still gives both sizes. */
static void set_codec(ckpt_job *job, const ckpt_step *step, ckpt_extent *extent)
{
    const ckpt_settings *settings = ckpt_settings_of(job);
    bool is_blosc = step->codec == CKPT_CODEC_BLOSC;
    bool is_too_large = is_blosc && extent->size > settings->max_memory / 4;
    extent->codec = is_too_large ? CKPT_CODEC_NONE : step->codec;
    extent->decoded_size = step->plain_size;
    if (!extent->codec || (is_blosc && settings->quick))
        check_blosc_header(job, extent, step->plain_size);
    if (is_too_large)
        ckpt_flag(job, CKPT_REMARK, ckpt_item(ckpt_in(extent->file), extent->tensor->name),
                  "only the sizes of so large a Blosc chunk are checked; raise --max-memory");
}

static void describe_encoded(const ckpt_chunk_owner *array, ckpt_stored value,
                             const uint64_t *origin)
{
    const ckpt_zarr_layout *layout = array->layout;
    const ckpt_pipeline *pipeline = layout->pipeline;
    size_t count = count_steps_before_crc(pipeline);
    bool is_streamed = ckpt_chunk_is_streamed(pipeline);
    bool is_whole = pipeline->size == CKPT_UNKNOWN || has_size(array, &value, pipeline->size);
    if (is_whole && is_streamed && count < pipeline->step_count &&
        !split_crc(array, &pipeline->steps[count], &value))
        return;
    ckpt_extent extent = opaque_extent(array, &value);
    if (is_whole && !is_streamed) {
        extent.consumer = &ckpt_chunk_decoder;
        extent.context = pipeline;
    } else if (is_streamed && count) {
        set_codec(array->job, &pipeline->steps[0], &extent);
    }
    bool is_encoded = !is_whole || pipeline->hides_values || (count && !extent.codec);
    extent.first_index = first_index_of(layout, origin);
    extent.is_opaque = is_encoded || layout->has_wild_fill;
    ckpt_add_extent(array->job, &extent);
    ckpt_add_box(array->job, &extent,
                 &(ckpt_box){origin, layout->inner.sizes,
                             .is_encoded = is_encoded || pipeline->is_transposed});
}

/* Finds the origin of a shard's chunk. False if it lies beyond the array's edge. */
static bool locate_inner(const ckpt_zarr_layout *layout, const uint64_t *shard_origin,
                         uint64_t index, uint64_t *origin)
{
    for (uint32_t i = layout->shape.rank; i-- > 0;) {
        uint64_t across = layout->outer.sizes[i] / layout->inner.sizes[i];
        uint64_t inside = index % across * layout->inner.sizes[i];
        if (inside >= layout->shape.sizes[i] - shard_origin[i])
            return false;
        origin[i] = shard_origin[i] + inside;
        index /= across;
    }
    return true;
}

static void describe_inner_chunks(const ckpt_chunk_owner *array, const ckpt_stored *shard,
                                  const uint64_t *shard_origin, ckpt_bytes index)
{
    for (uint64_t i = 0; i < index.size / INDEX_ENTRY_SIZE; i++) {
        const uint8_t *entry = index.data + i * INDEX_ENTRY_SIZE;
        uint64_t offset = ckpt_load_u64le(entry), size = ckpt_load_u64le(entry + sizeof offset);
        uint64_t origin[CKPT_JAX_MAX_RANK];
        bool is_absent = offset == UINT64_MAX && size == UINT64_MAX;
        if (!locate_inner(array->layout, shard_origin, i, origin) ||
            (is_absent && !array->is_dense))
            continue;
        if (is_absent) {
            ckpt_flag(array->job, CKPT_MISSING, place_of(array, shard),
                      "it has a shard that lacks its chunk %" PRIu64, i);
            return;
        }
        if (!ckpt_fits(offset, size, shard->size)) {
            ckpt_flag(array->job, array->layout->index_is_first ? CKPT_TRUNCATED : CKPT_MALFORMED,
                      place_of(array, shard),
                      "it has a shard of %" PRIu64 " bytes whose index puts %" PRIu64
                      " bytes at %" PRIu64,
                      shard->size, size, offset);
            return;
        }
        describe_encoded(
            array, (ckpt_stored){shard->key, shard->file, shard->offset + offset, size}, origin);
    }
}

/*
 * A file that lost its end fails the CRC of what is taken for its index. The index of a lone chunk
 * is known, though, so bytes that share neither of its numbers are no index at all.
 */
static bool lacks_index(const ckpt_zarr_layout *layout, const ckpt_stored *shard, ckpt_bytes index)
{
    if (!is_whole_file(shard) || layout->index_is_first ||
        index.size != INDEX_ENTRY_SIZE + CKPT_JAX_CRC_SIZE)
        return false;
    uint64_t offset = ckpt_load_u64le(index.data), size = ckpt_load_u64le(index.data + 8);
    return offset != 0 && size != shard->size - index.size;
}

static void describe_shard(const ckpt_chunk_owner *array, const ckpt_stored *shard,
                           const uint64_t *origin)
{
    const ckpt_zarr_layout *layout = array->layout;
    uint64_t count = 1, crc_size = layout->index_has_crc ? CKPT_JAX_CRC_SIZE : 0;
    for (uint32_t i = 0; i < layout->shape.rank; i++)
        count *= layout->outer.sizes[i] / layout->inner.sizes[i];
    if (shard->size < crc_size || count > (shard->size - crc_size) / INDEX_ENTRY_SIZE) {
        ckpt_flag(array->job, CKPT_TRUNCATED, place_of(array, shard),
                  "it has a shard of %s, too few for its index", ckpt_size_text(shard->size).text);
        return;
    }
    uint64_t size = count * INDEX_ENTRY_SIZE + crc_size;
    uint64_t offset = shard->offset + (layout->index_is_first ? 0 : shard->size - size);
    ckpt_bytes index;
    if (!ckpt_load(array->job, shard->file, offset, size, &index))
        return;
    if (!crc_size ||
        ckpt_jax_crc_holds(array->job, shard->file, offset, index, array->tensor->name)) {
        describe_inner_chunks(array, shard, origin, index);
        return;
    }
    ckpt_chunk_declare_lost(array);
    if (lacks_index(layout, shard, index))
        ckpt_flag(array->job, CKPT_TRUNCATED,
                  ckpt_item(ckpt_at(shard->file, shard->size), array->tensor->name),
                  "it ends after %s without the shard's index", ckpt_size_text(shard->size).text);
}

void ckpt_chunk_describe(const ckpt_chunk_owner *array, const ckpt_stored *value,
                         const uint64_t *origin)
{
    if (!value->file || array->layout->pipeline->unknown ||
        !ckpt_fits(value->offset, value->size, value->file->stat.size)) {
        ckpt_extent extent = opaque_extent(array, value);
        ckpt_add_extent(array->job, &extent);
    } else if (array->layout->is_sharded) {
        describe_shard(array, value, origin);
    } else {
        describe_encoded(array, *value, origin);
    }
}
