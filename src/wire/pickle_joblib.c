#include "wire/pickle_joblib.h"

#include "base/text.h"

#define ALIGNMENT_KEY "numpy_array_alignment_bytes"

/* A wrapper's state has six members. Lookups are linear, so a huge one is refused. */
enum { MOST_STATE_ITEMS = 64 };

/* The state of a dtype: (version, byte order, subarray, names, fields, size, alignment, flags). */
enum { DTYPE_SIZE = 5, DTYPE_FLAGS = 7, FLAG_HAS_OBJECTS = 1 };

/* scikit-learn once had a copy of joblib among its own modules. */
static bool names_wrapper(const char *global)
{
    return global && ckpt_text_ends(global, "joblib.numpy_pickle." CKPT_JOBLIB_WRAPPER);
}

bool ckpt_joblib_is_wrapper(const ckpt_pickle *node)
{
    return names_wrapper(ckpt_pickle_callee(node));
}

/* NumPy's strings of any length are rebuilt by a function of their own. */
static bool names_string_dtype(const char *global)
{
    return global && ckpt_text_ends(global, "._convert_to_stringdtype_kwargs");
}

bool ckpt_joblib_is_layout_class(const ckpt_pickle *node)
{
    const char *global = ckpt_pickle_global(node);
    return global && (ckpt_text_is(global, "numpy.dtype") || names_wrapper(global));
}

bool ckpt_joblib_is_word(ckpt_bytes text)
{
    static const char *const words[] = {
        "numpy", "dtype", "shape", "order", "F", "<", ">", CKPT_JOBLIB_WRAPPER, ALIGNMENT_KEY};
    for (size_t i = 0; i < CKPT_COUNT(words); i++)
        if (ckpt_bytes_is(text, words[i]))
            return true;
    return ckpt_bytes_ends(text, CKPT_LITERAL("joblib.numpy_pickle"));
}

/* Only records and strings state their size. The others have it in their name, as "f4" does. */
static bool read_item_size(const ckpt_pickle *dtype, uint64_t *size, bool *has_objects)
{
    *has_objects = names_string_dtype(ckpt_pickle_callee(dtype));
    if (!ckpt_text_is(ckpt_pickle_callee(dtype), "numpy.dtype"))
        return *has_objects;
    const ckpt_pickle *flags = ckpt_pickle_at(dtype->state, DTYPE_FLAGS);
    const char *name = ckpt_pickle_string(ckpt_pickle_at(dtype->arguments, 0));
    *has_objects = ckpt_pickle_is(flags, CKPT_PICKLE_NUMBER) && flags->number & FLAG_HAS_OBJECTS;
    return *has_objects || ckpt_pickle_u64(ckpt_pickle_at(dtype->state, DTYPE_SIZE), size) ||
           (name && ckpt_bytes_decimal(ckpt_bytes_after(ckpt_bytes_of(name), 1), size));
}

static bool skip_pickle(ckpt_cursor *cursor, ckpt_arena *parent)
{
    ckpt_arena arena;
    ckpt_arena_init_child(&arena, parent);
    bool parsed = ckpt_pickle_parse(cursor, &arena, &(ckpt_unpickling){0});
    ckpt_arena_release(&arena);
    return parsed;
}

static bool skip_padding(ckpt_cursor *cursor, const ckpt_pickle *state)
{
    uint8_t size;
    return !ckpt_pickle_is(ckpt_pickle_get(state, ALIGNMENT_KEY), CKPT_PICKLE_NUMBER) ||
           (ckpt_cursor_u8(cursor, &size) && ckpt_cursor_skip(cursor, size));
}

bool ckpt_joblib_take_array(ckpt_cursor *cursor, ckpt_arena *arena, const ckpt_pickle *wrapper,
                            ckpt_pickle *bytes)
{
    const ckpt_pickle *state = wrapper->state;
    ckpt_pickle_shape shape;
    uint64_t size = 0;
    bool has_objects;
    if (!ckpt_pickle_is(state, CKPT_PICKLE_DICT) || state->items.count > MOST_STATE_ITEMS ||
        !ckpt_pickle_shape_of(ckpt_pickle_get(state, "shape"), &shape) ||
        !read_item_size(ckpt_pickle_get(state, "dtype"), &size, &has_objects))
        return ckpt_cursor_malformed(cursor, "an array of joblib's lacks its shape or its type");
    if (has_objects)
        return skip_pickle(cursor, arena);
    for (uint32_t i = 0; i < shape.rank; i++)
        if (!ckpt_multiply(size, shape.sizes[i], &size))
            return ckpt_cursor_malformed(cursor, "an array's shape is larger than any file");
    if (!skip_padding(cursor, state))
        return false;
    bytes->offset = cursor->offset;
    bytes->size = size;
    if (size > ckpt_cursor_left(cursor))
        return ckpt_cursor_fail(cursor, CKPT_FAULT_CUT, "the array that begins here is not whole");
    return ckpt_cursor_skip(cursor, size);
}
