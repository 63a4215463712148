#include "jax/layout.h"

typedef struct {
    ckpt_job *job;
    ckpt_entry *file;
    const char *item;
    ckpt_zarr_layout *layout;
} reading;

static bool refuse(const reading *r, const char *member, const char *expected)
{
    ckpt_flag(r->job, CKPT_MALFORMED, ckpt_item(ckpt_in(r->file), r->item), "\"%s\" should be %s",
              member, expected);
    return false;
}

static const ckpt_json *setting_of(const ckpt_json *extension, const char *key)
{
    return ckpt_json_member(ckpt_json_member(extension, "configuration"), key);
}

/* Version 3 lets a bare name stand for an object that has only a name. */
static const char *name_of(const ckpt_json *extension)
{
    const char *name = ckpt_json_string(extension);
    return name ? name : ckpt_json_string_at(extension, "name");
}

static bool read_shape(const reading *r, const ckpt_json *list, const char *member,
                       ckpt_jax_shape *shape)
{
    if (!ckpt_json_is(list, CKPT_JSON_ARRAY) || list->count > CKPT_JAX_MAX_RANK)
        return refuse(r, member, "a list of at most 64 sizes");
    shape->rank = 0;
    CKPT_JSON_EACH (size, list)
        if (!ckpt_json_u64(size, &shape->sizes[shape->rank++]))
            return refuse(r, member, "a list of sizes");
    uint64_t count;
    return ckpt_shape_count(shape->sizes, shape->rank, &count) ||
           refuse(r, member, "a shape of fewer than 2^64 elements");
}

static bool read_chunk_shape(const reading *r, const ckpt_json *list, const char *member,
                             ckpt_jax_shape *chunk)
{
    const ckpt_jax_shape *whole = &r->layout->shape;
    if (!read_shape(r, list, member, chunk))
        return false;
    if (chunk->rank != whole->rank)
        return refuse(r, member, "as long as \"shape\"");
    for (uint32_t i = 0; i < chunk->rank; i++) {
        if (chunk->sizes[i] == 0 && whole->sizes[i] != 0)
            return refuse(r, member, "a list of sizes above zero");
        chunk->sizes[i] = ckpt_max(chunk->sizes[i], 1);
    }
    return true;
}

static bool read_separator(const reading *r, const ckpt_json *value, const char *member)
{
    const char *text = ckpt_json_string(value);
    if (!value || value->type == CKPT_JSON_NULL)
        return true;
    if (!ckpt_text_is(text, ".") && !ckpt_text_is(text, "/"))
        return refuse(r, member, "\".\" or \"/\"");
    r->layout->separator = *text;
    return true;
}

/* The type and the shape of a piece are known by now. */
static void begin_pipeline(const ckpt_zarr_layout *layout)
{
    ckpt_pipeline *pipeline = layout->pipeline;
    const ckpt_jax_shape *inner = &layout->inner;
    if (!ckpt_shape_count(inner->sizes, inner->rank, &pipeline->item_count) ||
        !ckpt_shape_size(layout->dtype, inner->sizes, inner->rank, &pipeline->size))
        pipeline->size = CKPT_UNKNOWN;
}

/* NumPy's "<f4" and "|S12", a bare name such as "bfloat16", or a list of fields. */
static bool read_v2_dtype(const reading *r, const ckpt_json *value)
{
    ckpt_zarr_layout *layout = r->layout;
    const char *text = ckpt_json_string(value);
    uint32_t size = (uint32_t)ckpt_zarr_item_size(value);
    if (ckpt_json_is(value, CKPT_JSON_ARRAY)) {
        layout->dtype = ckpt_jax_other_dtype(r->job, CKPT_LITERAL("record"), size);
    } else if (text && ckpt_text_matches(text, "[a-z]*")) {
        layout->dtype = ckpt_jax_dtype(r->job, value->text);
    } else if (text && ckpt_text_matches(text, "[<>|][biufcmMSUVO]*")) {
        layout->pipeline->big_endian = text[0] == '>';
        layout->dtype = ckpt_dtype_of_kind(text[1], size);
        if (!layout->dtype)
            layout->dtype = ckpt_jax_other_dtype(r->job, value->text, size);
    } else {
        return refuse(r, "dtype", "a NumPy type");
    }
    return layout->dtype != NULL;
}

static bool read_v2(const reading *r, const ckpt_json *root)
{
    ckpt_zarr_layout *layout = r->layout;
    layout->separator = '.';
    if (!read_chunk_shape(r, ckpt_json_member(root, "chunks"), "chunks", &layout->outer) ||
        !read_v2_dtype(r, ckpt_json_member(root, "dtype")) ||
        !read_separator(r, ckpt_json_member(root, "dimension_separator"), "dimension_separator"))
        return false;
    layout->inner = layout->outer;
    const char *order = ckpt_json_string_at(root, "order");
    layout->pipeline->is_transposed = ckpt_text_is(order, "F");
    if (!layout->pipeline->is_transposed && !ckpt_text_is(order, "C"))
        return refuse(r, "order", "\"C\" or \"F\"");
    const ckpt_json *compressor = ckpt_json_member(root, "compressor");
    const char *id = ckpt_json_string_at(compressor, "id");
    if (!id && !ckpt_json_is(compressor, CKPT_JSON_NULL))
        return refuse(r, "compressor", "null or an object with an \"id\"");
    begin_pipeline(layout);
    CKPT_JSON_EACH (filter, ckpt_json_member(root, "filters")) {
        if (!ckpt_json_string_at(filter, "id"))
            return refuse(r, "filters", "null or a list of objects with an \"id\"");
        ckpt_pipeline_add(layout->pipeline, ckpt_json_string_at(filter, "id"), filter);
    }
    if (id)
        ckpt_pipeline_add(layout->pipeline, id, compressor);
    return true;
}

static bool is_big_endian(const ckpt_json *codec)
{
    return ckpt_text_is(ckpt_json_string(setting_of(codec, "endian")), "big");
}

static bool read_codecs(const reading *r, const ckpt_json *codecs)
{
    ckpt_zarr_layout *layout = r->layout;
    if (!ckpt_json_is(codecs, CKPT_JSON_ARRAY) || codecs->count == 0)
        return refuse(r, "codecs", "a list of codecs");
    begin_pipeline(layout);
    CKPT_JSON_EACH (codec, codecs) {
        const char *name = name_of(codec);
        if (!name)
            return refuse(r, "codecs", "a list of codecs with names");
        /* Version 3 has a codec of this name too, which is not the one of numcodecs. */
        if (ckpt_text_is(name, "packbits"))
            layout->pipeline->unknown = name;
        ckpt_pipeline_add(layout->pipeline, name, ckpt_json_member(codec, "configuration"));
    }
    return true;
}

static bool read_sharding(const reading *r, const ckpt_json *sharding)
{
    ckpt_zarr_layout *layout = r->layout;
    layout->is_sharded = true;
    layout->index_is_first =
        ckpt_text_is(ckpt_json_string(setting_of(sharding, "index_location")), "start");
    if (!read_chunk_shape(r, setting_of(sharding, "chunk_shape"), "chunk_shape", &layout->inner))
        return false;
    for (uint32_t i = 0; i < layout->shape.rank; i++)
        if (layout->outer.sizes[i] % layout->inner.sizes[i])
            return refuse(r, "chunk_shape", "a shape that divides the shard's");
    const ckpt_json *index_codecs = setting_of(sharding, "index_codecs");
    if (!ckpt_json_is(index_codecs, CKPT_JSON_ARRAY))
        return refuse(r, "index_codecs", "a list of codecs");
    CKPT_JSON_EACH (codec, index_codecs) {
        if (ckpt_text_is(name_of(codec), "crc32c") && !layout->index_has_crc)
            layout->index_has_crc = true;
        else if (!ckpt_text_is(name_of(codec), "bytes") || is_big_endian(codec))
            layout->pipeline->unknown = "index_codecs";
    }
    return read_codecs(r, setting_of(sharding, "codecs"));
}

static bool read_v3(const reading *r, const ckpt_json *root)
{
    ckpt_zarr_layout *layout = r->layout;
    const ckpt_json *grid = ckpt_json_member(root, "chunk_grid");
    const ckpt_json *encoding = ckpt_json_member(root, "chunk_key_encoding");
    const ckpt_json *codecs = ckpt_json_member(root, "codecs");
    const char *type = name_of(ckpt_json_member(root, "data_type"));
    if (!type)
        return refuse(r, "data_type", "the name of a type");
    if (name_of(grid) && !ckpt_text_is(name_of(grid), "regular")) {
        ckpt_flag(r->job, CKPT_UNSUPPORTED, ckpt_item(ckpt_in(r->file), r->item),
                  "it has a \"%s\" chunk grid, and only regular ones are checked", name_of(grid));
        return false;
    }
    uint32_t size = (uint32_t)ckpt_zarr_item_size(ckpt_json_member(root, "data_type"));
    layout->dtype = size && !ckpt_dtype_named(ckpt_bytes_of(type))
                        ? ckpt_jax_other_dtype(r->job, ckpt_bytes_of(type), size)
                        : ckpt_jax_dtype(r->job, ckpt_bytes_of(type));
    layout->has_key_prefix = !ckpt_text_is(name_of(encoding), "v2");
    layout->separator = layout->has_key_prefix ? '/' : '.';
    if (!layout->dtype || !read_separator(r, setting_of(encoding, "separator"), "separator") ||
        !read_chunk_shape(r, setting_of(grid, "chunk_shape"), "chunk_shape", &layout->outer))
        return false;
    layout->inner = layout->outer;
    const ckpt_json *first = ckpt_json_first(codecs);
    bool is_sharded = first && !first->next && ckpt_text_is(name_of(first), "sharding_indexed");
    return is_sharded ? read_sharding(r, first) : read_codecs(r, codecs);
}

bool ckpt_zarr_layout_read(ckpt_job *job, ckpt_entry *file, const char *item, bool is_v3,
                           ckpt_zarr_layout *layout)
{
    file = ckpt_without_bom(job, file); /* as TensorStore does */
    const ckpt_json *root = ckpt_load_json(job, file);
    *layout = (ckpt_zarr_layout){.pipeline = CKPT_NEW(ckpt_lasting(job), ckpt_pipeline)};
    if (!root || !layout->pipeline)
        return false;
    reading r = {job, file, item, layout};
    uint64_t version;
    if (!ckpt_json_u64(ckpt_json_member(root, "zarr_format"), &version) ||
        version != (is_v3 ? 3 : 2))
        return refuse(&r, "zarr_format", is_v3 ? "3" : "2");
    const ckpt_json *fill = ckpt_json_member(root, "fill_value");
    layout->has_fill = is_v3 || !ckpt_json_is(fill, CKPT_JSON_NULL);
    layout->has_wild_fill = ckpt_json_is(fill, CKPT_JSON_STRING) ||
                            ckpt_json_is(ckpt_json_first(fill), CKPT_JSON_STRING);
    return read_shape(&r, ckpt_json_member(root, "shape"), "shape", &layout->shape) &&
           (is_v3 ? read_v3(&r, root) : read_v2(&r, root));
}
