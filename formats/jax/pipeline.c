#include "jax/pipeline.h"

#include "common/numpy_array.h"

static const struct {
    const char *name;
    ckpt_step step;
} steps[] = {
    {"zstd", {CKPT_STEP_STREAM, CKPT_CODEC_ZSTD}},
    {"gzip", {CKPT_STEP_STREAM, CKPT_CODEC_GZIP}},
    {"zlib", {CKPT_STEP_STREAM, CKPT_CODEC_ZLIB}},
    {"bz2", {CKPT_STEP_STREAM, CKPT_CODEC_BZIP2}},
    {"lzma", {CKPT_STEP_STREAM, CKPT_CODEC_XZ}},
    {"blosc", {CKPT_STEP_STREAM, CKPT_CODEC_BLOSC}},
    {"lz4", {CKPT_STEP_LZ4}},
    {"shuffle", {CKPT_STEP_SHUFFLE, .item_size = 4}},
    {"crc32c", {CKPT_STEP_CRC, .crc_kind = CKPT_CRC32C}},
    {"crc32", {CKPT_STEP_CRC, .crc_kind = CKPT_CRC32, .is_first = true}},
    {"adler32", {CKPT_STEP_ADLER32, .is_first = true}},
    {"fletcher32", {CKPT_STEP_FLETCHER32}},
    {"jenkins_lookup3", {CKPT_STEP_LOOKUP3}},
};

/* Filters that make one element of each, with the settings that name the two types. */
static const struct {
    const char *name, *from, *to;
    bool keeps_values; /* unless the type changes */
} conversions[] = {
    {"bitround", "dtype", "astype", true}, {"quantize", "dtype", "astype", true},
    {"squeeze", "dtype", "astype", true},  {"astype", "decode_dtype", "encode_dtype", true},
    {"delta", "dtype", "astype"},          {"fixedscaleoffset", "dtype", "astype"},
    {"categorize", "dtype", "astype"},
};

static uint64_t named_type_size(const char *name, const ckpt_json *settings)
{
    ckpt_bytes text = ckpt_bytes_of(name);
    const ckpt_dtype *known = ckpt_dtype_named(text);
    ckpt_npy_header header = {0};
    uint64_t size;
    if (known || ckpt_npy_parse_type(text, &header))
        return (known ? known : &header.dtype)->block_size;
    if (ckpt_text_is(name, "numpy.datetime64") || ckpt_text_is(name, "numpy.timedelta64"))
        return sizeof(int64_t);
    if (name[0] == 'r' && ckpt_bytes_decimal(ckpt_bytes_after(text, 1), &size))
        return size / 8;
    return ckpt_json_u64(ckpt_json_member(settings, "length_bytes"), &size) ? size : 0;
}

/* [name, type], [name, type, shape], or an object with a name and a type. */
static uint64_t field_size(const ckpt_json *field)
{
    const ckpt_json *type = ckpt_json_member(field, "data_type");
    const ckpt_json *shape = NULL;
    if (field->type == CKPT_JSON_ARRAY && field->count >= 2) {
        type = field->first->next;
        shape = type->next;
    }
    uint64_t size = ckpt_zarr_item_size(type), count;
    CKPT_JSON_EACH (dimension, shape)
        if (!ckpt_json_u64(dimension, &count) || !ckpt_multiply(size, count, &size))
            return 0;
    return size;
}

/* The parser bounds the depth. */
uint64_t ckpt_zarr_item_size(const ckpt_json *type)
{
    const ckpt_json *settings = ckpt_json_member(type, "configuration");
    const ckpt_json *fields =
        ckpt_json_is(type, CKPT_JSON_ARRAY) ? type : ckpt_json_member(settings, "fields");
    const char *name =
        ckpt_json_string(type) ? ckpt_json_string(type) : ckpt_json_string_at(type, "name");
    uint64_t total = !fields && name ? named_type_size(name, settings) : 0;
    CKPT_JSON_EACH (field, fields) {
        uint64_t size = field_size(field);
        if (!size || !ckpt_add(total, size, &total))
            return 0;
    }
    return total <= UINT32_MAX ? total : 0;
}

/* False if they ask for something that is not known here. */
static bool apply_settings(ckpt_step *step, const ckpt_json *settings)
{
    enum { XZ_CONTAINER = 1, LZMA_CONTAINER = 2 };
    const char *location = ckpt_json_string_at(settings, "location");
    uint64_t number;
    step->is_first = location ? ckpt_text_is(location, "start") : step->is_first;
    if (ckpt_text_is(ckpt_json_string_at(settings, "cname"), "blosclz"))
        *step = (ckpt_step){CKPT_STEP_BLOSCLZ};
    if (ckpt_json_u64(ckpt_json_member(settings, "elementsize"), &number))
        step->item_size = ckpt_max(number, 1);
    if (step->codec == CKPT_CODEC_XZ &&
        ckpt_json_u64(ckpt_json_member(settings, "format"), &number)) {
        step->codec = number == LZMA_CONTAINER ? CKPT_CODEC_LZMA : step->codec;
        return number == XZ_CONTAINER || number == LZMA_CONTAINER;
    }
    const ckpt_json *prefix = ckpt_json_member(settings, "prefix");
    return (!prefix || prefix->type == CKPT_JSON_NULL) &&
           (!ckpt_json_u64(ckpt_json_member(settings, "initval"), &number) || number == 0);
}

static bool add_step(ckpt_pipeline *pipeline, ckpt_step step, const ckpt_json *settings)
{
    if (pipeline->step_count == CKPT_MOST_STEPS || !apply_settings(&step, settings))
        return false;
    /* Where no step needs the elements back, a shuffle need not be undone. */
    if (step.kind == CKPT_STEP_SHUFFLE && !pipeline->step_count && !pipeline->items) {
        pipeline->hides_values |= step.item_size > 1;
        return true;
    }
    step.plain_size = pipeline->size;
    pipeline->steps[pipeline->step_count++] = step;
    if (step.kind < CKPT_STEP_SHUFFLE ||
        (step.kind >= CKPT_STEP_CRC &&
         !ckpt_add(pipeline->size, CKPT_JAX_CRC_SIZE, &pipeline->size)))
        pipeline->size = CKPT_UNKNOWN;
    return true;
}

/* A filter sees the bytes as elements of its own type, which need not be the array's. */
static bool convert(ckpt_pipeline *pipeline, const ckpt_json *from, const ckpt_json *to)
{
    if (!ckpt_json_string(to) || ckpt_text_is(ckpt_json_string(from), ckpt_json_string(to)))
        return true;
    uint64_t from_size = ckpt_zarr_item_size(from), to_size = ckpt_zarr_item_size(to);
    if (from_size && pipeline->size != CKPT_UNKNOWN)
        pipeline->item_count = pipeline->size / from_size;
    pipeline->hides_values = true;
    return to_size && ckpt_multiply(pipeline->item_count, to_size, &pipeline->size);
}

static bool add_filter(ckpt_pipeline *pipeline, const char *name, const ckpt_json *settings)
{
    for (size_t i = 0; i < CKPT_COUNT(conversions); i++) {
        if (!ckpt_text_is(name, conversions[i].name))
            continue;
        pipeline->hides_values |= !conversions[i].keeps_values;
        return convert(pipeline, ckpt_json_member(settings, conversions[i].from),
                       ckpt_json_member(settings, conversions[i].to));
    }
    if (ckpt_text_is(name, "transpose")) {
        pipeline->is_transposed = true;
    } else if (ckpt_text_is(name, "bytes") || ckpt_text_is(name, "endian")) {
        pipeline->big_endian = ckpt_text_is(ckpt_json_string_at(settings, "endian"), "big");
    } else if (ckpt_text_is(name, "packbits")) {
        /* A first byte says how many bits fill up the last. */
        pipeline->size = pipeline->item_count =
            1 + pipeline->item_count / 8 + (pipeline->item_count % 8 > 0);
        pipeline->hides_values = true;
    } else if (ckpt_text_starts(name, "vlen-") || ckpt_text_is(name, "vlen_v2")) {
        pipeline->items = ckpt_text_is(name, "vlen-utf8") ? CKPT_ITEMS_TEXT : CKPT_ITEMS_BYTES;
        pipeline->size = CKPT_UNKNOWN;
        pipeline->hides_values = true;
    } else {
        return false;
    }
    return true;
}

/* Version 3 names what it took from elsewhere by that origin: "numcodecs.zlib", or an address. */
static const char *bare_name(const char *name)
{
    static const char *const prefixes[] = {"numcodecs.", "zarrs."};
    if (ckpt_text_starts(name, "https://codec.zarrs.dev/"))
        return ckpt_path_name(name);
    for (size_t i = 0; i < CKPT_COUNT(prefixes); i++)
        if (ckpt_text_starts(name, prefixes[i]))
            return name + strlen(prefixes[i]);
    return name;
}

void ckpt_pipeline_add(ckpt_pipeline *pipeline, const char *name, const ckpt_json *settings)
{
    const char *bare = bare_name(name);
    size_t i = 0;
    while (i < CKPT_COUNT(steps) && !ckpt_text_is(bare, steps[i].name))
        i++;
    bool is_known = i < CKPT_COUNT(steps) ? add_step(pipeline, steps[i].step, settings)
                                          : !pipeline->step_count && !pipeline->items &&
                                                add_filter(pipeline, bare, settings);
    if (!is_known && !pipeline->unknown)
        pipeline->unknown = name;
}
