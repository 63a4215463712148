/*
 * Plain pickles of protocols 0 to 5, one or several in a row, with the NumPy arrays and PyTorch
 * tensors in them. They are parsed (see wire/pickle.h) and never run.
 *
 * joblib puts its arrays between the opcodes (see wire/pickle_joblib.h), and may compress the whole
 * file, which data/packed.c undoes. Its releases before 0.10 are in old_joblib.c.
 *
 * Every cut shows, but there is no checksum: changed values cannot be detected.
 */
#include "common/numpy_array.h"
#include "common/pickle_signs.h"
#include "formats.h"
#include "reader/rehearsal.h"
#include "store/archive/walk.h"
#include "torch/old_joblib.h"
#include "torch/torch.h"
#include "wire/pickle_joblib.h"

/* Pickled datasets hold millions of objects, and here the graph serves only to find arrays. */
#define GRAPH_BUDGET (32 * CKPT_MIB)

typedef struct {
    ckpt_job *job;
    ckpt_entry *file;
    ckpt_entry *folder; /* in which the pickle lies */
    ckpt_cursor cursor;
    ckpt_torch_contents *contents;
    ckpt_map storages;         /* by the offset of their bytes; NULL for one that is not sound */
    const char *library_path;  /* of the outermost object of a library of statistics, or NULL */
    const char *library_class; /* of the latest such object */
} finder;

/* Two bytes of magic come about by chance, so the name must agree, or more of the content. */
static ckpt_bid bid(ckpt_job *job, ckpt_entry *file)
{
    static const char *const other_names[] = {"*.npy",  "*.npz", "*.p",     "*.pck",
                                              "*.sav",  "*.tar", "*.tar.*", "*.t[gx]z",
                                              "*.nemo", "*.zip", NULL};
    enum { FRAME_OFFSET = 2, FRAME = 0x95, FRAME_END = 11 };
    bool is_named = ckpt_has_pickle_name(file->name);
    ckpt_bytes head = ckpt_head(job, file);
    if (ckpt_old_joblib_is_packed(head) || ckpt_shows_pickled_model(head))
        return (ckpt_bid){CKPT_BID_LIKELY};
    if (!ckpt_begins_as_pickle(head))
        return (ckpt_bid){is_named ? CKPT_BID_NAME : CKPT_BID_NONE};
    bool is_framed_target = ckpt_is_marked(file, CKPT_MARK_TARGET) &&
                            !ckpt_text_ends(file->name, ".bin") && ckpt_pickle_has_magic(head) &&
                            head.size > FRAME_END && head.data[FRAME_OFFSET] == FRAME &&
                            ckpt_load_u64le(head.data + FRAME_OFFSET + 1) <= UINT32_MAX;
    bool is_other_name =
        ckpt_text_matches_any(file->name, other_names) && ckpt_layout_of(head) != CKPT_LAYOUT_TAR;
    bool is_ours =
        is_named || is_framed_target || is_other_name || ckpt_torch_is_promised(job, file);
    return (ckpt_bid){is_ours ? CKPT_BID_LIKELY : CKPT_BID_NONE};
}

static bool is_call_to(const ckpt_pickle *node, const char *pattern)
{
    const char *callee = ckpt_pickle_callee(node);
    return callee && ckpt_text_matches(callee, pattern);
}

/* numpy.dtype("f4", ...), whose state holds the byte order. */
static bool read_dtype(const ckpt_pickle *dtype, ckpt_npy_header *header)
{
    if (!is_call_to(dtype, "numpy.dtype"))
        return false;
    const char *descr = ckpt_pickle_string(ckpt_pickle_at(dtype->arguments, 0));
    if (!descr || !ckpt_npy_parse_type(ckpt_bytes_of(descr), header))
        return false;
    header->big_endian = ckpt_text_is(ckpt_pickle_string(ckpt_pickle_at(dtype->state, 1)), ">");
    return true;
}

static bool lies_in_library_object(const finder *f, ckpt_bytes path)
{
    size_t size = f->library_path ? strlen(f->library_path) : 0;
    return f->library_path && ckpt_bytes_starts(path, ckpt_bytes_of(f->library_path)) &&
           (size == 0 || path.size == size || path.data[size] == '.');
}

static void note_library_object(finder *f, const ckpt_pickle *node, ckpt_bytes path)
{
    static const char *const libraries[] = {"sklearn.", "pandas.", "statsmodels.", "xgboost.",
                                            "lightgbm."};
    const char *class = ckpt_pickle_callee(node);
    for (size_t i = 0; class && i < CKPT_COUNT(libraries); i++) {
        if (!ckpt_text_starts(class, libraries[i]))
            continue;
        f->library_class = class;
        if (!lies_in_library_object(f, path))
            f->library_path = ckpt_arena_text(f->contents->arena, path);
    }
}

/*
 * Estimators keep training data, scores and thresholds, where NaN and infinity are meant. Only
 * their coefficients are weights, and not those of plain least squares, which may rightly be huge.
 */
static bool is_library_data(const finder *f, const char *name)
{
    static const char *const weights[] = {"*coef_", "*coefs_.[0-9]*", "*intercepts_.[0-9]*", NULL};
    return lies_in_library_object(f, ckpt_bytes_of(name)) &&
           (!ckpt_text_matches_any(name, weights) ||
            ckpt_text_ends(f->library_class, ".LinearRegression"));
}

static void declare_array(const finder *f, const ckpt_pickle *shape_node, const ckpt_pickle *dtype,
                          const ckpt_pickle *data, bool is_fortran, ckpt_bytes path)
{
    ckpt_npy_header header = {.is_fortran = is_fortran};
    ckpt_pickle_shape shape;
    if (!read_dtype(dtype, &header) || !ckpt_pickle_shape_of(shape_node, &shape) ||
        !ckpt_shape_size(&header.dtype, shape.sizes, shape.rank, &header.data_size))
        return;
    header.rank = shape.rank;
    memcpy(header.shape, shape.sizes, shape.rank * sizeof *shape.sizes);
    /* Before protocol 3 the bytes are spelled as text, in which no values can be scanned. */
    bool is_encoded = is_call_to(data, "_codecs.encode");
    if (is_encoded)
        data = ckpt_pickle_at(data->arguments, 0);
    if (!ckpt_pickle_is(data, CKPT_PICKLE_BYTES) && !ckpt_pickle_is(data, CKPT_PICKLE_STRING))
        return;
    const char *name = path.size ? ckpt_arena_text(f->contents->arena, path) : "array";
    header.is_data = is_library_data(f, name);
    ckpt_npy_add_extent(f->job, &header,
                        (ckpt_extent){.file = f->file,
                                      .offset = data->offset,
                                      .size = data->size,
                                      .tensor = ckpt_npy_add_tensor(f->job, &header, name),
                                      .is_opaque = is_encoded || data->size != header.data_size});
}

static void declare_joblib_array(const finder *f, const ckpt_pickle *wrapper, ckpt_bytes path)
{
    const ckpt_pickle *state = wrapper->state;
    declare_array(f, ckpt_pickle_get(state, "shape"), ckpt_pickle_get(state, "dtype"),
                  wrapper->arguments,
                  ckpt_text_is(ckpt_pickle_string(ckpt_pickle_get(state, "order")), "F"), path);
}

static ckpt_torch_storage *read_storage(const finder *f, const ckpt_pickle *bytes)
{
    ckpt_fault fault = {0};
    ckpt_cursor cursor = f->cursor;
    cursor.fault = &fault;
    cursor.offset = bytes->offset;
    cursor.end = bytes->offset + bytes->size;
    cursor.nested = true;
    ckpt_arena arena;
    ckpt_arena_init_child(&arena, f->contents->arena);
    ckpt_torch_contents inner = {&arena};
    ckpt_torch_storage *storage = NULL;
    if (ckpt_torch_take_legacy(f->job, f->file, &cursor, &inner) && inner.storages.count == 1 &&
        (storage = CKPT_NEW(f->contents->arena, ckpt_torch_storage))) {
        const ckpt_torch_storage *read = inner.storages.items[0];
        *storage = (ckpt_torch_storage){
            .dtype = read->dtype, .count = read->count, .size = read->size, .extent = read->extent};
    }
    ckpt_arena_release(&arena);
    return storage;
}

/* A pickled storage is a whole legacy save of its own, as bytes. */
static bool add_tensor(finder *f, const ckpt_pickle *arguments, ckpt_bytes path)
{
    const ckpt_pickle *call = ckpt_pickle_at(arguments, 0);
    const ckpt_pickle *bytes = is_call_to(call, "torch.storage._load_from_bytes")
                                   ? ckpt_pickle_at(call->arguments, 0)
                                   : NULL;
    if (!ckpt_pickle_is(bytes, CKPT_PICKLE_BYTES))
        return true;
    bool is_new;
    ckpt_map_value *slot =
        ckpt_map_put_number(f->contents->arena, &f->storages, bytes->offset, &is_new);
    if (!slot)
        return false;
    if (is_new)
        slot->pointer = read_storage(f, bytes);
    return !slot->pointer || ckpt_torch_add_rebuilt(f->contents, slot->pointer, arguments, path);
}

static bool visit(void *context, ckpt_pickle *node, ckpt_bytes path)
{
    finder *f = context;
    const ckpt_pickle *arguments = ckpt_torch_tensor_arguments(node);
    if (arguments)
        return add_tensor(f, arguments, path);
    if (node->is_visited)
        return true;
    uint64_t is_fortran = 0;
    note_library_object(f, node, path);
    if (ckpt_joblib_is_wrapper(node) && ckpt_pickle_is(node->arguments, CKPT_PICKLE_BYTES))
        declare_joblib_array(f, node, path);
    else if (is_call_to(node, "*joblib.*NDArrayWrapper"))
        ckpt_old_joblib_require_array(f->job, f->folder, node);
    else if (is_call_to(node, "numpy.*._reconstruct") &&
             ckpt_pickle_u64(ckpt_pickle_at(node->state, 3), &is_fortran))
        declare_array(f, ckpt_pickle_at(node->state, 1), ckpt_pickle_at(node->state, 2),
                      ckpt_pickle_at(node->state, 4), is_fortran, path);
    else if (is_call_to(node, "numpy.*._frombuffer"))
        declare_array(f, ckpt_pickle_at(node->arguments, 2), ckpt_pickle_at(node->arguments, 1),
                      ckpt_pickle_at(node->arguments, 0),
                      !ckpt_text_is(ckpt_pickle_string(ckpt_pickle_at(node->arguments, 3)), "C"),
                      path);
    return !ckpt_interrupted(f->job);
}

/* Past the budget, the graph leads to no array, and so nothing shows what one is for. */
static void declare_strays(finder *f, const ckpt_unpickling *unpickling)
{
    f->library_path = f->library_class = "";
    CKPT_EACH (wrapper, &unpickling->joblib_arrays) {
        char name[32];
        if ((*wrapper)->is_visited)
            continue;
        snprintf(name, sizeof name, "array.%zu", ckpt_tensor_count(f->job));
        declare_joblib_array(f, *wrapper, ckpt_bytes_of(name));
    }
}

/*
 * Only the first pickle of a file is kept as a graph: a later one may share the memo of those
 * before it, and then its references cannot be followed.
 */
static bool take_pickle(ckpt_job *job, ckpt_entry *file, ckpt_cursor *cursor)
{
    bool is_first = cursor->offset == 0;
    uint64_t share = ckpt_settings_of(job)->max_memory / 8;
    ckpt_unpickling unpickling = {is_first ? ckpt_min(GRAPH_BUDGET, share) : 0, 2 * share};
    ckpt_arena arena;
    ckpt_arena_init_child(&arena, ckpt_scratch(job));
    bool parsed = ckpt_pickle_parse(cursor, &arena, &unpickling);
    if (unpickling.joblib_arrays.count)
        ckpt_declare_title(job, "joblib pickle");
    ckpt_torch_contents contents = {&arena};
    finder f = {job, file, (file->unpacked ? file->parent : file)->parent, *cursor, &contents};
    if (parsed && is_first &&
        ckpt_pickle_walk(unpickling.root, &arena, ckpt_torch_omitted_keys, visit, &f))
        ckpt_torch_declare_tensors(job, file, &contents);
    if (parsed)
        declare_strays(&f, &unpickling);
    ckpt_arena_release(&arena);
    return parsed;
}

/* pickle.load never looks past a STOP, so only what starts as the file did must be a pickle. */
static void take_later_pickles(ckpt_job *job, ckpt_entry *file, ckpt_cursor *cursor)
{
    ckpt_bytes head = ckpt_head(job, file);
    while (ckpt_cursor_left(cursor)) {
        uint64_t start = cursor->offset, left = ckpt_cursor_left(cursor);
        ckpt_bytes next = {ckpt_cursor_peek(cursor, ckpt_min(left, 2)), ckpt_min(left, 2)};
        bool is_pickle =
            next.data && (ckpt_pickle_has_magic(next) || ckpt_bytes_starts(head, next));
        if (take_pickle(job, file, cursor))
            continue;
        if (is_pickle)
            ckpt_flag_fault(job, file, cursor->fault, NULL);
        else
            ckpt_flag(job, CKPT_TRAILING, ckpt_over(file, start, left),
                      "has a surplus of %s after the last pickle", ckpt_size_text(left).text);
        return;
    }
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *file = subject->entry;
    if (ckpt_torch_is_promised(job, file))
        ckpt_declare_save(job, NULL);
    if (ckpt_old_joblib_is_packed(ckpt_head(job, file)))
        file = ckpt_old_joblib_unpack(job, file);
    else
        ckpt_declare_unproven(job, file);
    if (!file)
        return;
    /* Only the end of one array shows where the next begins, and a forest has thousands. */
    if (ckpt_shows_pickled_model(ckpt_head(job, file)) && ckpt_expects_to_read(job, file))
        ckpt_announce(job, file, 0, file->stat.size);
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(job, file, &fault);
    if (take_pickle(job, file, &cursor))
        take_later_pickles(job, file, &cursor);
    else
        ckpt_flag_fault(job, file, &fault, NULL);
}

const ckpt_format ckpt_format_pickle = {
    .name = "pickle",
    .title = "pickle",
    .unit = "array",
    .stage = CKPT_STAGE_FILE,
    .may_hold_data = true,
    .bid = bid,
    .describe = describe,
};
