/*
 * The calls that rebuild tensors are in torch/_utils.py, and the ids of storages in
 * torch/serialization.py: ("storage", type, key, location, count).
 */
#include "torch/contents.h"

enum { ID_KIND, ID_TYPE, ID_KEY, ID_LOCATION, ID_COUNT };
enum { ARG_STORAGE, ARG_OFFSET, ARG_SIZE, ARG_STRIDE, ARG_DTYPE = 6 };

const char *const ckpt_torch_omitted_keys[] = {"_modules", "_parameters", "_buffers", NULL};

/* The types that only PyTorch has. The packed ones count their bytes as items. */
enum { QINT8, QUINT8, QINT32, QUINT4X2, QUINT2X4 };
static const ckpt_dtype own_dtypes[] = {
    [QINT8] = {"qint8", 1, 1},
    [QUINT8] = {"quint8", 1, 1},
    [QINT32] = {"qint32", 4, 1},
    [QUINT4X2] = {"quint4x2", 1, 1},
    [QUINT2X4] = {"quint2x4", 1, 1},
    {"float4_e2m1fn_x2", 1, 1},
    {"bits8", 1, 1},
    {"bits1x8", 1, 1},
    {"bits2x4", 1, 1},
    {"bits4x2", 1, 1},
    {"bits16", 2, 1},
};

static const struct {
    const char *name;
    const ckpt_dtype *dtype;
} storage_types[] = {
    {"FloatStorage", CKPT_DTYPE(F32)},
    {"BFloat16Storage", CKPT_DTYPE(BF16)},
    {"HalfStorage", CKPT_DTYPE(F16)},
    {"DoubleStorage", CKPT_DTYPE(F64)},
    {"LongStorage", CKPT_DTYPE(I64)},
    {"IntStorage", CKPT_DTYPE(I32)},
    {"ShortStorage", CKPT_DTYPE(I16)},
    {"CharStorage", CKPT_DTYPE(I8)},
    {"ByteStorage", CKPT_DTYPE(U8)},
    {"UntypedStorage", CKPT_DTYPE(U8)},
    {"BoolStorage", CKPT_DTYPE(BOOL)},
    {"ComplexFloatStorage", CKPT_DTYPE(C64)},
    {"ComplexDoubleStorage", CKPT_DTYPE(C128)},
    {"QInt8Storage", &own_dtypes[QINT8]},
    {"QUInt8Storage", &own_dtypes[QUINT8]},
    {"QInt32Storage", &own_dtypes[QINT32]},
    {"QUInt4x2Storage", &own_dtypes[QUINT4X2]},
    {"QUInt2x4Storage", &own_dtypes[QUINT2X4]},
};

/* The last word of a global of torch's, which may lie in a submodule such as torch.cuda. */
static const char *torch_word(const ckpt_pickle *global)
{
    const char *name = ckpt_pickle_global(global);
    return name && ckpt_text_starts(name, "torch.") ? strrchr(name, '.') + 1 : "";
}

const ckpt_dtype *ckpt_torch_dtype(const ckpt_pickle *global)
{
    const char *name = torch_word(global);
    for (size_t i = 0; i < CKPT_COUNT(own_dtypes); i++)
        if (strcmp(name, own_dtypes[i].name) == 0)
            return &own_dtypes[i];
    return ckpt_dtype_named(ckpt_bytes_of(name));
}

static const ckpt_dtype *storage_dtype(const ckpt_pickle *global)
{
    const char *name = torch_word(global);
    for (size_t i = 0; i < CKPT_COUNT(storage_types); i++)
        if (strcmp(name, storage_types[i].name) == 0)
            return storage_types[i].dtype;
    return NULL;
}

ckpt_torch_storage *ckpt_torch_storage_of(const ckpt_torch_contents *contents, const char *key)
{
    const ckpt_map_value *slot = key ? ckpt_map_get(&contents->by_key, ckpt_bytes_of(key)) : NULL;
    return slot ? slot->pointer : NULL;
}

ckpt_torch_storage *ckpt_torch_add_storage(ckpt_torch_contents *contents, const char *key,
                                           const ckpt_dtype *dtype, uint64_t count)
{
    ckpt_map_value *slot =
        ckpt_map_put(contents->arena, &contents->by_key, ckpt_bytes_of(key), NULL);
    if (!slot || slot->pointer)
        return slot ? slot->pointer : NULL;
    ckpt_torch_storage *storage = CKPT_NEW(contents->arena, ckpt_torch_storage);
    if (!storage || !CKPT_PUSH(contents->arena, &contents->storages, storage))
        return NULL;
    *storage = (ckpt_torch_storage){.key = key, .dtype = dtype, .count = count};
    if (dtype && !ckpt_multiply(count, dtype->block_size, &storage->size))
        storage->size = INT64_MAX; /* which no file holds */
    return slot->pointer = storage;
}

/* The storage that a persistent id stands for; NULL if it is none, or has no data. */
static ckpt_torch_storage *storage_for(ckpt_torch_contents *contents, const ckpt_pickle *node)
{
    const ckpt_pickle *id = ckpt_pickle_is(node, CKPT_PICKLE_PERSISTENT) ? node->arguments : NULL;
    const char *key = ckpt_pickle_string(ckpt_pickle_at(id, ID_KEY));
    uint64_t count;
    if (!ckpt_text_is(ckpt_pickle_string(ckpt_pickle_at(id, ID_KIND)), "storage") || !key ||
        ckpt_text_is(ckpt_pickle_string(ckpt_pickle_at(id, ID_LOCATION)), "meta") ||
        !ckpt_pickle_u64(ckpt_pickle_at(id, ID_COUNT), &count))
        return NULL;
    return ckpt_torch_add_storage(contents, key, storage_dtype(ckpt_pickle_at(id, ID_TYPE)), count);
}

const ckpt_pickle *ckpt_torch_tensor_arguments(const ckpt_pickle *node)
{
    static const char *const rebuilders[] = {"_rebuild_tensor_v2", "_rebuild_tensor_v3",
                                             "_rebuild_tensor", "_rebuild_qtensor"};
    if (!ckpt_pickle_is(node, CKPT_PICKLE_CALL))
        return NULL;
    const char *name = torch_word(node->callee);
    const ckpt_pickle *arguments = node->arguments;
    if (ckpt_text_starts(name, "_rebuild_from_type")) {
        name = torch_word(ckpt_pickle_at(arguments, 0));
        arguments = ckpt_pickle_at(arguments, 2);
    }
    for (size_t i = 0; i < CKPT_COUNT(rebuilders); i++)
        if (strcmp(name, rebuilders[i]) == 0)
            return arguments;
    return NULL;
}

/* Overflow leaves a span that no storage holds. */
static void measure(ckpt_torch_view *view, uint64_t first, const ckpt_pickle_shape *strides)
{
    const ckpt_tensor *tensor = &view->tensor;
    uint64_t item_size = tensor->dtype->block_size;
    if (!ckpt_shape_size(tensor->dtype, tensor->shape, tensor->rank, &view->tensor.size))
        view->tensor.size = INT64_MAX;
    uint64_t items = 1, distinct = 1, step;
    bool fits = true;
    for (size_t i = tensor->rank; i-- > 0;) {
        if (tensor->shape[i] == 0)
            return;
        view->is_reordered |= tensor->shape[i] > 1 && strides->sizes[i] != items;
        fits = fits && ckpt_multiply(tensor->shape[i] - 1, strides->sizes[i], &step) &&
               ckpt_add(items, step, &items);
        distinct *= strides->sizes[i] ? tensor->shape[i] : 1;
    }
    view->is_dense = distinct == items;
    if (!fits || !ckpt_multiply(first, item_size, &view->offset) ||
        !ckpt_multiply(items, item_size, &view->span))
        view->span = UINT64_MAX;
}

static bool fills_storage(const ckpt_torch_view *view)
{
    return view->is_dense && view->span == view->storage->size;
}

static bool push_view(ckpt_torch_contents *contents, ckpt_torch_view view, ckpt_bytes name)
{
    ckpt_torch_storage *storage = view.storage;
    view.tensor.name = name.size ? ckpt_arena_text(contents->arena, name) : "tensor";
    if (!CKPT_PUSH(contents->arena, &contents->views, view))
        return false;
    if (!storage->name ||
        (fills_storage(&view) && !fills_storage(&contents->views.items[storage->owner]))) {
        storage->name = view.tensor.name;
        storage->owner = contents->views.count - 1;
    }
    return true;
}

/* A storage that no tensor explains is shown as a row of its items. */
static bool add_bare_view(ckpt_torch_contents *contents, ckpt_torch_storage *storage,
                          ckpt_bytes name)
{
    ckpt_tensor row = {
        .dtype = storage->dtype, .shape = &storage->count, .rank = 1, .size = storage->size};
    return storage->name ||
           push_view(contents, (ckpt_torch_view){row, storage, 0, storage->size, true}, name);
}

bool ckpt_torch_add_view(ckpt_torch_contents *contents, ckpt_torch_storage *storage,
                         const ckpt_torch_layout *layout, ckpt_bytes name)
{
    const ckpt_pickle_shape *shape = &layout->shape;
    if (layout->strides.rank != shape->rank)
        return add_bare_view(contents, storage, name);
    uint64_t *sizes = ckpt_arena_array(contents->arena, 2 * shape->rank + 1, sizeof *sizes);
    if (!sizes)
        return false;
    memcpy(sizes, shape->sizes, shape->rank * sizeof *sizes);
    const ckpt_dtype *dtype = layout->dtype;
    ckpt_torch_view view = {{.dtype = dtype, .shape = sizes, .rank = shape->rank}, storage};
    bool is_packed = dtype == &own_dtypes[QUINT4X2] || dtype == &own_dtypes[QUINT2X4];
    if (dtype && storage->dtype && !is_packed) {
        measure(&view, layout->first, &layout->strides);
        view.strides =
            memcpy(sizes + shape->rank, layout->strides.sizes, shape->rank * sizeof *sizes);
    } else {
        view.tensor.size = storage->size;
    }
    return push_view(contents, view, name);
}

bool ckpt_torch_add_rebuilt(ckpt_torch_contents *contents, ckpt_torch_storage *storage,
                            const ckpt_pickle *arguments, ckpt_bytes name)
{
    ckpt_torch_layout layout;
    const ckpt_pickle *own_type = ckpt_pickle_at(arguments, ARG_DTYPE);
    layout.dtype = ckpt_pickle_global(own_type) ? ckpt_torch_dtype(own_type) : storage->dtype;
    if (ckpt_pickle_u64(ckpt_pickle_at(arguments, ARG_OFFSET), &layout.first) &&
        ckpt_pickle_shape_of(ckpt_pickle_at(arguments, ARG_SIZE), &layout.shape) &&
        ckpt_pickle_shape_of(ckpt_pickle_at(arguments, ARG_STRIDE), &layout.strides))
        return ckpt_torch_add_view(contents, storage, &layout, name);
    return add_bare_view(contents, storage, name);
}

static bool visit(void *context, ckpt_pickle *node, ckpt_bytes path)
{
    ckpt_torch_contents *contents = context;
    const ckpt_pickle *arguments = ckpt_torch_tensor_arguments(node);
    ckpt_torch_storage *storage =
        storage_for(contents, arguments ? ckpt_pickle_at(arguments, ARG_STORAGE) : node);
    return !storage || ckpt_torch_add_rebuilt(contents, storage, arguments, path);
}

static bool unpickle(ckpt_job *job, ckpt_cursor *cursor, ckpt_arena *arena, ckpt_unpickling *result)
{
    *result = (ckpt_unpickling){.budget = ckpt_settings_of(job)->max_memory / 4};
    return ckpt_pickle_parse(cursor, arena, result);
}

const ckpt_pickle *ckpt_torch_unpickle(ckpt_job *job, ckpt_cursor *cursor, ckpt_arena *arena)
{
    ckpt_unpickling result;
    return unpickle(job, cursor, arena, &result) ? result.root : NULL;
}

bool ckpt_torch_read_contents(ckpt_job *job, ckpt_cursor *cursor, ckpt_torch_contents *contents)
{
    ckpt_unpickling result;
    if (!unpickle(job, cursor, contents->arena, &result))
        return false;
    contents->root = result.root;
    contents->is_partial = result.is_partial;
    ckpt_pickle_walk(result.root, contents->arena, ckpt_torch_omitted_keys, visit, contents);
    /* Keyword arguments and cloudpickle's closures hold tensors that no path leads to. */
    CKPT_EACH (id, &result.persistent) {
        ckpt_torch_storage *storage = (*id)->is_visited ? NULL : storage_for(contents, *id);
        if (storage)
            add_bare_view(
                contents, storage,
                ckpt_bytes_of(ckpt_arena_printf(contents->arena, "storage.%s", storage->key)));
    }
    return contents->arena->state == CKPT_ARENA_OK ||
           ckpt_cursor_fail(cursor, CKPT_FAULT_INTERRUPTED, NULL);
}
