#include "jax/array.h"

#include "jax/chunk.h"

enum { MOST_ABSENCES_NAMED = 8 };

/* One array's grid of keys, in which positions count in C order. */
typedef struct {
    ckpt_chunk_owner owner;
    ckpt_keys *keys;
    const char *prefix;
    uint64_t across[CKPT_JAX_MAX_RANK];
    uint64_t total;
} grid;

static const char *key_in(ckpt_job *job, const char *path, const char *name)
{
    const char *separator = *path && !ckpt_text_ends(path, "/") ? "/" : "";
    return ckpt_arena_printf(ckpt_scratch(job), "%s%s%s", path, separator, name);
}

static const char *metadata_key(ckpt_job *job, const char *path, bool is_v3)
{
    return key_in(job, path, is_v3 ? CKPT_ZARR3_METADATA : CKPT_ZARR2_METADATA);
}

/* Finds the first element of the chunk that a key names. False if it names none of this array. */
static bool parse_key(const grid *g, ckpt_bytes key, uint64_t *origin)
{
    const ckpt_zarr_layout *layout = g->owner.layout;
    uint8_t separator = (uint8_t)layout->separator;
    if (layout->shape.rank == 0)
        return ckpt_bytes_is(key, layout->has_key_prefix ? "c" : "0");
    if (key.size == 0 || key.data[key.size - 1] == separator ||
        (layout->has_key_prefix && !ckpt_bytes_is(ckpt_bytes_split(&key, separator), "c")))
        return false;
    for (uint32_t i = 0; i < layout->shape.rank; i++) {
        ckpt_bytes digits = ckpt_bytes_split(&key, separator);
        uint64_t index;
        if (!ckpt_bytes_decimal(digits, &index) || index >= g->across[i] ||
            (digits.size > 1 && digits.data[0] == '0'))
            return false;
        origin[i] = index * layout->outer.sizes[i];
    }
    return key.size == 0;
}

static const char *key_at(const grid *g, uint64_t position)
{
    const ckpt_zarr_layout *layout = g->owner.layout;
    char text[CKPT_JAX_MAX_RANK * sizeof ".18446744073709551615"] = "";
    size_t size = 0;
    uint64_t stride = g->total;
    for (uint32_t i = 0; i < layout->shape.rank; i++) {
        stride /= g->across[i];
        size += (size_t)snprintf(text + size, sizeof text - size, "%c%" PRIu64, layout->separator,
                                 position / stride % g->across[i]);
    }
    ckpt_arena *arena = ckpt_scratch(g->owner.job);
    if (layout->has_key_prefix)
        return ckpt_arena_printf(arena, "%sc%s", g->prefix, text);
    return ckpt_arena_printf(arena, "%s%s", g->prefix, size ? text + 1 : "0");
}

/* Each step finds a stored key or names an absent one, so a huge grid costs nothing. */
static void flag_absent_chunks(const grid *g, uint64_t absent_count)
{
    ckpt_job *job = g->owner.job;
    ckpt_chunk_declare_lost(&g->owner);
    uint64_t left = ckpt_min(absent_count, g->keys->manifest ? 1 : MOST_ABSENCES_NAMED);
    for (uint64_t position = 0; left && position < g->total && !ckpt_interrupted(job); position++) {
        const char *key = key_at(g, position);
        if (ckpt_keys_find(g->keys, key))
            continue;
        ckpt_flag(job, CKPT_MISSING, ckpt_keys_absence(g->keys, key, g->owner.tensor->name),
                  "chunk %s does not exist; the array has %" PRIu64 " of its %s",
                  key + strlen(g->prefix), g->total - absent_count,
                  ckpt_count_text(g->total, "chunk").text);
        left--;
    }
}

static void describe_chunks(grid *g)
{
    const ckpt_zarr_layout *layout = g->owner.layout;
    g->total = 1;
    for (uint32_t i = 0; i < layout->shape.rank; i++) {
        uint64_t size = layout->shape.sizes[i];
        g->across[i] = size ? (size - 1) / layout->outer.sizes[i] + 1 : 0;
        g->total *= g->across[i];
    }
    ckpt_bytes prefix = ckpt_bytes_of(g->prefix);
    uint64_t found = 0, origin[CKPT_JAX_MAX_RANK];
    ckpt_entry *last_file = NULL;
    for (size_t i = ckpt_keys_seek(g->keys, prefix); i < g->keys->values.count; i++) {
        ckpt_stored *value = &g->keys->values.items[i];
        if (!ckpt_bytes_starts(value->key, prefix))
            break;
        if (!parse_key(g, ckpt_bytes_after(value->key, prefix.size), origin))
            continue;
        found++;
        last_file = value->file;
        value->is_described = true;
        if (!g->keys->manifest)
            ckpt_take(g->owner.job, value->file, CKPT_ROLE_DATA);
        ckpt_chunk_describe(&g->owner, value, origin);
    }
    if (found == g->total)
        return;
    if (g->keys->is_partial)
        ckpt_chunk_declare_lost(&g->owner);
    else if (g->owner.is_dense)
        flag_absent_chunks(g, g->total - found);
    else if (!g->keys->manifest) /* nothing proves that the absent ones were never written */
        ckpt_declare_unproven(g->owner.job, last_file);
}

static void flag_absent_array(ckpt_job *job, const ckpt_keys *keys, const ckpt_zarr_array *array)
{
    const char *key = metadata_key(job, array->path, array->is_v3);
    if (keys->manifest) {
        ckpt_flag(job, CKPT_MISSING, ckpt_keys_absence(keys, key, array->path),
                  "it has no key %s, though the checkpoint lists this array", key);
    } else if (keys->values.count == 0) {
        ckpt_flag(job, CKPT_MISSING, ckpt_absent(keys->folder, array->path),
                  "it is absent or empty, though the checkpoint lists this array");
    } else {
        ckpt_finding *finding =
            ckpt_flag(job, CKPT_MISSING, ckpt_keys_absence(keys, key, array->path),
                      "it does not exist, so the chunks beside it cannot be read");
        if (!array->is_v3)
            ckpt_advise(job, finding,
                        "copy the checkpoint again with its dot files, as cp -a does");
    }
}

/* With its folder, which would otherwise be offered as an array on its own. */
static void take_metadata(ckpt_job *job, const ckpt_keys *keys, ckpt_entry *file)
{
    ckpt_take(job, file, CKPT_ROLE_INDEX);
    if (file->parent != keys->folder)
        ckpt_take(job, file->parent, CKPT_ROLE_INDEX);
}

/* Without their metadata, an array's files are still the checkpoint's. */
static const ckpt_tensor *give_up(ckpt_job *job, ckpt_keys *keys)
{
    if (!keys->manifest)
        CKPT_EACH (value, &keys->values)
            if (!value->is_described)
                ckpt_take(job, value->file, CKPT_ROLE_DATA);
    return NULL;
}

static const ckpt_tensor *declare(ckpt_job *job, const char *name, const ckpt_zarr_layout *layout)
{
    ckpt_tensor tensor = {name, layout->dtype, layout->shape.sizes, layout->shape.rank,
                          layout->pipeline->big_endian};
    if (!ckpt_shape_size(tensor.dtype, tensor.shape, tensor.rank, &tensor.size))
        tensor.size = 0;
    return ckpt_add_tensor(job, &tensor);
}

static void flag_undecoded(ckpt_job *job, ckpt_place place, const ckpt_zarr_layout *layout)
{
    const ckpt_pipeline *pipeline = layout->pipeline;
    bool has_blosclz = false;
    for (size_t i = 0; i < pipeline->step_count; i++)
        has_blosclz |= pipeline->steps[i].kind == CKPT_STEP_BLOSCLZ;
    if (pipeline->unknown)
        ckpt_flag(job, CKPT_UNSUPPORTED, place, "it is encoded with \"%s\", which is not checked",
                  pipeline->unknown);
    else if (has_blosclz)
        ckpt_flag(job, CKPT_REMARK, place,
                  "it is compressed with BloscLZ, so only sizes are checked");
    else if (layout->dtype->float_kind &&
             (pipeline->hides_values || !ckpt_chunk_is_streamed(pipeline)))
        ckpt_flag(job, CKPT_REMARK, place,
                  "its filters or codecs keep its values from being scanned");
}

bool ckpt_zarr_exists(ckpt_job *job, const ckpt_keys *keys, const char *path)
{
    return ckpt_keys_find(keys, metadata_key(job, path, false)) ||
           ckpt_keys_find(keys, metadata_key(job, path, true));
}

const ckpt_tensor *ckpt_zarr_describe(ckpt_job *job, ckpt_keys *keys, const ckpt_zarr_array *array)
{
    bool is_v3 = array->is_v3;
    if (!ckpt_keys_find(keys, metadata_key(job, array->path, is_v3)))
        is_v3 = !is_v3;
    ckpt_stored *metadata = ckpt_keys_find(keys, metadata_key(job, array->path, is_v3));
    if (!metadata && !keys->is_partial)
        flag_absent_array(job, keys, array);
    if (!metadata || !metadata->file || metadata->is_described)
        return give_up(job, keys);
    metadata->is_described = true;
    ckpt_entry *file = metadata->file;
    if (keys->manifest)
        file = ckpt_embed(job, file, metadata->offset, metadata->size,
                          ckpt_arena_text(ckpt_scratch(job), metadata->key));
    else
        take_metadata(job, keys, file);
    const char *name = *array->path ? array->path : keys->folder->name;
    ckpt_zarr_layout layout;
    if (!file || !ckpt_zarr_layout_read(job, file, name, is_v3, &layout))
        return give_up(job, keys);
    flag_undecoded(job, ckpt_item(ckpt_in(file), name), &layout);
    bool is_dense = array->rule == CKPT_CHUNKS_ALL ||
                    (array->rule == CKPT_CHUNKS_UNLESS_FILL && !layout.has_fill);
    grid g = {
        {job, &layout, declare(job, name, &layout), is_dense}, keys, key_in(job, array->path, "")};
    if (g.owner.tensor)
        describe_chunks(&g);
    return g.owner.tensor;
}

/* Version 3 gives groups a zarr.json too. */
static bool is_group(ckpt_job *job, const ckpt_stored *metadata)
{
    ckpt_entry *file = ckpt_embed(job, metadata->file, metadata->offset, metadata->size, NULL);
    const ckpt_json *root = ckpt_peek_json(job, ckpt_without_bom(job, file));
    return ckpt_text_is(ckpt_json_string_at(root, "node_type"), "group");
}

void ckpt_zarr_describe_rest(ckpt_job *job, ckpt_keys *keys)
{
    CKPT_EACH (value, &keys->values) {
        if (value->is_described || !value->file)
            continue;
        const char *key = ckpt_arena_text(ckpt_scratch(job), value->key);
        const char *name = ckpt_path_name(key);
        bool is_v3 = ckpt_text_is(name, CKPT_ZARR3_METADATA);
        if (is_v3 ? is_group(job, value) : !ckpt_text_is(name, CKPT_ZARR2_METADATA))
            continue;
        size_t path_size = name > key ? (size_t)(name - key) - 1 : 0;
        const char *path =
            ckpt_arena_text(ckpt_scratch(job), ckpt_bytes_first(value->key, path_size));
        if (ckpt_zarr_exists(job, keys, path))
            ckpt_zarr_describe(job, keys, &(ckpt_zarr_array){path, CKPT_CHUNKS_OPTIONAL, is_v3});
    }
    CKPT_EACH (value, &keys->values)
        if (!value->is_described && keys->manifest)
            ckpt_add_extent(job,
                            &(ckpt_extent){.file = value->file,
                                           .offset = value->offset,
                                           .size = value->size,
                                           .item = ckpt_arena_text(ckpt_scratch(job), value->key)});
}
