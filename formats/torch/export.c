/*
 * The weights of a .pt2 archive: torch/export/pt2_archive/_package.py. Each model has
 * data/weights/MODEL_weights_config.json and data/constants/MODEL_constants_config.json, which give
 * every tensor's member and layout. A member is a raw storage, unless "use_pickle" is set.
 */
#include "torch/torch.h"

/* By ScalarType in torch/_export/serde/schema.py. */
static const ckpt_dtype_id scalar_types[] = {
    [1] = CKPT_U8, CKPT_I8,          CKPT_I16,         CKPT_I32,        CKPT_I64,
    CKPT_F16,      CKPT_F32,         CKPT_F64,         CKPT_C32,        CKPT_C64,
    CKPT_C128,     CKPT_BOOL,        CKPT_BF16,        [28] = CKPT_U16, CKPT_F8_E4M3FN,
    CKPT_F8_E5M2,  CKPT_F8_E4M3FNUZ, CKPT_F8_E5M2FNUZ, CKPT_F8_E8M0,    CKPT_U32,
    CKPT_U64,
};

static bool read_int(const ckpt_json *value, uint64_t *number)
{
    return ckpt_json_u64(ckpt_json_member(value, "as_int"), number);
}

static bool read_shape(const ckpt_json *array, ckpt_pickle_shape *shape)
{
    shape->rank = 0;
    CKPT_JSON_EACH (size, array)
        if (shape->rank == CKPT_PICKLE_MAX_RANK || !read_int(size, &shape->sizes[shape->rank++]))
            return false;
    return true;
}

static bool read_layout(const ckpt_json *meta, ckpt_torch_layout *layout)
{
    uint64_t type;
    if (!ckpt_json_u64(ckpt_json_member(meta, "dtype"), &type) ||
        type >= CKPT_COUNT(scalar_types) || scalar_types[type] == CKPT_OPAQUE)
        return false;
    layout->dtype = &ckpt_dtypes[scalar_types[type]];
    return read_int(ckpt_json_member(meta, "storage_offset"), &layout->first) &&
           read_shape(ckpt_json_member(meta, "sizes"), &layout->shape) &&
           read_shape(ckpt_json_member(meta, "strides"), &layout->strides);
}

static void add_weight(ckpt_job *job, ckpt_zip *zip, ckpt_bytes folder, const ckpt_json *weight,
                       ckpt_torch_contents *contents)
{
    const char *name = ckpt_json_string_at(weight, "path_name");
    if (!name)
        return;
    const char *path =
        ckpt_arena_printf(contents->arena, "%.*s%s", (int)folder.size, folder.data, name);
    const ckpt_zip_member *member = ckpt_zip_find(zip, path);
    if (!member)
        ckpt_torch_flag_absent(job, zip->file, (const char *)weight->key.data, path);
    ckpt_torch_layout layout;
    /* A fake tensor has a layout and an empty member. */
    if (!ckpt_zip_is_readable(member) || member->size == 0 ||
        ckpt_json_is(ckpt_json_member(weight, "use_pickle"), CKPT_JSON_TRUE) ||
        !read_layout(ckpt_json_member(weight, "tensor_meta"), &layout))
        return;
    ckpt_torch_storage *storage =
        ckpt_torch_add_storage(contents, path, CKPT_DTYPE(U8), member->size);
    if (storage && ckpt_torch_add_view(contents, storage, &layout, weight->key))
        storage->extent = ckpt_torch_extent(zip, member);
}

void ckpt_torch_describe_export(ckpt_job *job, ckpt_zip *zip)
{
    static const char *const configs[] = {"*/data/weights/*_weights_config.json",
                                          "*/data/constants/*_constants_config.json", NULL};
    ckpt_torch_contents contents = {ckpt_scratch(job)};
    bool has_model = false;
    CKPT_EACH (member, &zip->members) {
        has_model |= ckpt_text_matches(member->name, "*/models/?*") ||
                     ckpt_text_matches(member->name, "*/data/aotinductor/?*") ||
                     ckpt_text_matches(member->name, "*/data/executorch/?*");
        ckpt_entry *file =
            ckpt_text_matches_any(member->name, configs) ? ckpt_zip_entry(job, zip, member) : NULL;
        if (!file)
            continue;
        ckpt_bytes folder = ckpt_bytes_of(member->name);
        folder.size -= strlen(ckpt_path_name(member->name));
        CKPT_JSON_EACH (weight, ckpt_json_member(ckpt_load_json(job, file), "config"))
            if (weight->key.data)
                add_weight(job, zip, folder, weight, &contents);
    }
    if (!has_model)
        ckpt_torch_flag_absent(job, zip->file, NULL, "models/*.json");
    ckpt_torch_declare_tensors(job, zip->file, &contents);
}
