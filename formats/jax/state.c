#include "jax/state.h"

#include "jax/signs.h"

enum { DEEPEST = 1024 }; /* as in Python's msgpack */

#define CHUNKED_KEY "__msgpack_chunked_array__"
#define NOT_AN_ARRAY "an array is not stored as a shape, a type name and bytes"
#define NOT_A_KEY "a map key is not a string"

typedef struct {
    ckpt_job *job;
    ckpt_entry *file;
    ckpt_cursor cursor;
    ckpt_buffer path; /* of the current value; it stays where a fault stopped the walk */
    ckpt_state state;
    size_t special_count; /* maps that were read as one leaf */
    ckpt_fault oddity;    /* the first thing that is legal MessagePack, but not for Flax */
    const char *oddity_item;
    ckpt_jax_shape shape; /* of the array read last; kept here, off the recursion's stack */
} walk;

typedef struct {
    const ckpt_dtype *dtype;
    uint64_t offset, size, count;
} stored_array;

static const char *current_item(walk *w)
{
    return w->path.count ? ckpt_arena_text(ckpt_scratch(w->job), ckpt_buffer_bytes(&w->path))
                         : NULL;
}

static void note_oddity(walk *w, const ckpt_fault *fault)
{
    if (w->oddity.kind != CKPT_FAULT_NONE)
        return;
    w->oddity = *fault;
    w->oddity_item = current_item(w);
}

static bool out_of_memory(walk *w)
{
    return ckpt_cursor_fail(&w->cursor, CKPT_FAULT_INTERRUPTED, NULL);
}

static bool is_type_name(ckpt_bytes name)
{
    for (size_t i = 0; i < name.size; i++)
        if (name.data[i] <= ' ' || name.data[i] > '~')
            return false;
    return name.size > 0;
}

static bool parse_array(walk *w, ckpt_cursor *body, stored_array *array)
{
    ckpt_bytes name;
    if (!ckpt_cursor_expect(body, CKPT_LITERAL("\x93"), NOT_AN_ARRAY) ||
        !ckpt_state_read_shape(body, CKPT_MSGPACK_ARRAY, &w->shape) ||
        !ckpt_msgpack_text(body, &name, NOT_AN_ARRAY))
        return false;
    if (!is_type_name(name))
        ckpt_cursor_malformed(body, NOT_AN_ARRAY);
    array->dtype = ckpt_cursor_failed(body) ? NULL : ckpt_jax_dtype(w->job, name);
    if (!array->dtype ||
        !ckpt_msgpack_expect(body, CKPT_MSGPACK_BINARY, &array->size, NOT_AN_ARRAY))
        return false;
    w->state.is_flax = true;
    array->offset = body->offset;
    if (array->size != ckpt_cursor_left(body))
        return ckpt_cursor_malformed(body, "an array's bytes do not fill its record exactly");
    return ckpt_shape_count(w->shape.sizes, w->shape.rank, &array->count) ||
           ckpt_cursor_malformed(body, "a shape has 2^64 elements or more");
}

/* The extension's own length says where the walk goes on, so a fault within does not end it. */
static bool read_array(walk *w, ckpt_cursor body, stored_array *array)
{
    ckpt_fault fault = {0};
    uint64_t start = body.offset, needed;
    body.fault = &fault;
    if (!parse_array(w, &body, array)) {
        if (w->state.is_flax)
            ckpt_flag_fault(w->job, w->file, &fault, current_item(w));
        else
            note_oddity(w, &fault);
        return false;
    }
    if (!array->dtype->block_size && strstr(array->dtype->name, "float"))
        ckpt_flag(w->job, CKPT_UNSUPPORTED, ckpt_item(ckpt_at(w->file, start), current_item(w)),
                  "the type %s is unknown here, so neither its size nor its values are checked",
                  array->dtype->name);
    if (!array->dtype->block_size ||
        (ckpt_multiply(array->count, array->dtype->block_size, &needed) && needed == array->size))
        return true;
    ckpt_flag(w->job, CKPT_MALFORMED, ckpt_item(ckpt_at(w->file, start), current_item(w)),
              "it has %" PRIu64 " bytes, which do not make a %s array of shape %s", array->size,
              array->dtype->name, ckpt_jax_shape_text(w->job, w->shape.sizes, w->shape.rank));
    return false;
}

/* The tensor of the current path and shape, whose elements the pieces hold in a row. */
static void declare(walk *w, const stored_array *pieces, size_t count)
{
    const char *name = current_item(w);
    ckpt_tensor wanted = {name ? name : w->file->name, pieces->dtype, w->shape.sizes,
                          w->shape.rank};
    for (size_t i = 0; i < count; i++)
        wanted.size += pieces[i].size;
    ckpt_extent extent = {.file = w->file, .tensor = ckpt_add_tensor(w->job, &wanted)};
    for (size_t i = 0; i < count; i++) {
        extent.offset = pieces[i].offset;
        extent.size = pieces[i].size;
        extent.is_opaque = pieces[i].dtype != pieces->dtype;
        ckpt_add_extent(w->job, &extent);
        extent.first_index += pieces[i].count;
    }
}

static bool skip_number(ckpt_cursor *body, const char *reason)
{
    ckpt_msgpack_head head;
    return ckpt_msgpack_next(body, &head) &&
           ((head.type >= CKPT_MSGPACK_BOOL && head.type <= CKPT_MSGPACK_FLOAT) ||
            ckpt_cursor_malformed(body, reason));
}

static void check_complex(walk *w, ckpt_cursor body)
{
    const char *reason = "a complex number is not two numbers";
    ckpt_fault fault = {0};
    body.fault = &fault;
    if (ckpt_cursor_expect(&body, CKPT_LITERAL("\x92"), reason) && skip_number(&body, reason) &&
        skip_number(&body, reason) && ckpt_cursor_left(&body))
        ckpt_cursor_malformed(&body, reason);
    if (ckpt_cursor_failed(&body))
        note_oddity(w, &fault);
}

static bool walk_extension(walk *w, const ckpt_msgpack_head *head)
{
    ckpt_cursor body;
    stored_array array;
    if (!ckpt_cursor_sub(&w->cursor, head->value, &body))
        return false;
    /* Of the negative types, which are reserved, only the timestamp's is in use. */
    if (head->extension > INT8_MAX && head->extension != UINT8_MAX)
        note_oddity(w, &(ckpt_fault){CKPT_FAULT_MALFORMED, head->offset,
                                     "an extension's type is reserved"});
    if (head->extension == CKPT_FLAX_COMPLEX)
        check_complex(w, body);
    if ((head->extension == CKPT_FLAX_ARRAY || head->extension == CKPT_FLAX_SCALAR) &&
        read_array(w, body, &array))
        declare(w, &array, 1);
    return true;
}

/* An array above 1 GiB: the marker, a shape, and flat pieces. The cursor is at its map. */
static bool read_chunked(walk *w, ckpt_cursor map)
{
    const char *reason = "a chunked array lacks its shape or its chunks";
    ckpt_cursor shape = map, chunks = map;
    uint64_t count, stored = 0, needed;
    if (!ckpt_msgpack_find(&shape, "shape") || !ckpt_msgpack_find(&chunks, "chunks") ||
        !ckpt_msgpack_expect(&chunks, CKPT_MSGPACK_MAP, &count, reason) || count == 0)
        return ckpt_cursor_malformed(&map, reason);
    CKPT_LIST(stored_array) pieces = {0};
    ckpt_map indexes = {0};
    for (uint64_t i = 0; i < count; i++) {
        ckpt_cursor body;
        ckpt_bytes key;
        stored_array piece;
        ckpt_msgpack_head head;
        uint64_t index;
        bool is_new = false;
        if (!ckpt_msgpack_text(&chunks, &key, NOT_A_KEY))
            return false;
        if (ckpt_bytes_decimal(key, &index) && index < count &&
            !ckpt_map_put_number(ckpt_scratch(w->job), &indexes, index, &is_new))
            return out_of_memory(w);
        if (!is_new)
            return ckpt_cursor_malformed(&chunks,
                                         "the chunks of an array are not numbered in turn");
        if (!ckpt_msgpack_next(&chunks, &head) || head.type != CKPT_MSGPACK_EXTENSION ||
            head.extension != CKPT_FLAX_ARRAY || !ckpt_cursor_sub(&chunks, head.value, &body))
            return ckpt_cursor_malformed(&chunks, NOT_AN_ARRAY);
        if (!read_array(w, body, &piece))
            return true;
        if (!CKPT_PUSH(ckpt_scratch(w->job), &pieces, piece))
            return out_of_memory(w);
        stored += piece.count;
    }
    if (!ckpt_state_read_shape(&shape, CKPT_MSGPACK_MAP, &w->shape))
        return false;
    if (ckpt_shape_count(w->shape.sizes, w->shape.rank, &needed) && needed == stored)
        declare(w, pieces.items, pieces.count);
    else
        ckpt_flag(w->job, CKPT_MALFORMED, ckpt_item(ckpt_at(w->file, map.offset), current_item(w)),
                  "it has %" PRIu64 " elements in its chunks, which do not make the shape %s",
                  stored, ckpt_jax_shape_text(w->job, w->shape.sizes, w->shape.rank));
    return true;
}

static bool add_link(walk *w, ckpt_state_link link)
{
    return CKPT_PUSH(ckpt_scratch(w->job), &w->state.links, link) || out_of_memory(w);
}

/* A TensorStore spec, which T5X leaves in the place of a large array. */
static bool read_spec(walk *w, ckpt_cursor map)
{
    const char *reason = "a TensorStore spec has no path";
    ckpt_arena *arena = ckpt_scratch(w->job);
    ckpt_cursor path = map, shape = map;
    ckpt_bytes text;
    if (!ckpt_msgpack_find(&path, "path") &&
        !(ckpt_msgpack_find(&path, "kvstore") && ckpt_msgpack_find(&path, "path"))) {
        note_oddity(w, &(ckpt_fault){CKPT_FAULT_MALFORMED, map.offset, reason});
        return true;
    }
    if (!ckpt_msgpack_text(&path, &text, reason))
        return false;
    text.size -= ckpt_bytes_ends(text, CKPT_LITERAL("/"));
    ckpt_state_link link = {ckpt_arena_text(arena, text)};
    if (ckpt_msgpack_find(&shape, "metadata") && ckpt_msgpack_find(&shape, "shape")) {
        if (!ckpt_state_read_shape(&shape, CKPT_MSGPACK_ARRAY, &w->shape))
            return false;
        link.rank = w->shape.rank;
        uint64_t *sizes = ckpt_arena_array(arena, link.rank + 1, sizeof *sizes);
        if (sizes)
            link.shape = memcpy(sizes, w->shape.sizes, link.rank * sizeof *sizes);
    }
    return add_link(w, link);
}

static bool read_string(walk *w, const ckpt_msgpack_head *head, ckpt_bytes *text)
{
    if (!ckpt_cursor_take(&w->cursor, head->value, text))
        return false;
    if (head->type == CKPT_MSGPACK_STRING && ckpt_utf8_valid_size(*text) < text->size)
        note_oddity(w, &(ckpt_fault){CKPT_FAULT_MALFORMED, head->offset, "a string is not UTF-8"});
    return true;
}

static bool walk_string(walk *w, const ckpt_msgpack_head *head)
{
    static const struct {
        const char *prefix;
        bool is_multiprocess;
    } stand_ins[] = {{"PLACEHOLDER://", false}, {"//GDAPlaceholder:", true}};
    ckpt_bytes text;
    if (!read_string(w, head, &text))
        return false;
    for (size_t i = 0; i < CKPT_COUNT(stand_ins); i++) {
        ckpt_bytes prefix = ckpt_bytes_of(stand_ins[i].prefix);
        if (!ckpt_bytes_starts(text, prefix))
            continue;
        const char *path =
            ckpt_arena_text(ckpt_scratch(w->job), ckpt_bytes_after(text, prefix.size));
        return add_link(w, (ckpt_state_link){path, stand_ins[i].is_multiprocess});
    }
    return true;
}

static bool extend_path(walk *w, ckpt_bytes name)
{
    ckpt_arena *arena = ckpt_scratch(w->job);
    return ((!w->path.count || CKPT_PUSH(arena, &w->path, '/')) &&
            ckpt_buffer_append(arena, &w->path, name)) ||
           out_of_memory(w);
}

/* Zeros parse as integers, so it is mostly a key that gives a zeroed stretch away. */
static bool read_key(walk *w, ckpt_bytes *key)
{
    ckpt_cursor start = w->cursor;
    ckpt_msgpack_head head;
    if (!ckpt_msgpack_next(&w->cursor, &head))
        return false;
    if (head.type == CKPT_MSGPACK_STRING || head.type == CKPT_MSGPACK_BINARY)
        return read_string(w, &head, key);
    note_oddity(w, &(ckpt_fault){CKPT_FAULT_MALFORMED, head.offset, NOT_A_KEY});
    *key = CKPT_LITERAL("?");
    w->cursor = start;
    return !w->state.is_flax && ckpt_msgpack_skip(&w->cursor);
}

typedef bool leaf_reader(walk *w, ckpt_cursor map);

/* What reads the whole map as one leaf, if this member shows that it is one. */
static leaf_reader *reader_shown_by(walk *w, ckpt_bytes key)
{
    ckpt_bytes zarr = CKPT_LITERAL("\xa4zarr");
    if (ckpt_bytes_is(key, CHUNKED_KEY))
        return read_chunked;
    if (!ckpt_bytes_is(key, "driver") || ckpt_cursor_left(&w->cursor) < zarr.size)
        return NULL;
    const uint8_t *value = ckpt_cursor_peek(&w->cursor, zarr.size);
    return value && memcmp(value, zarr.data, zarr.size) == 0 ? read_spec : NULL;
}

static bool walk_value(walk *w, size_t depth);

static bool walk_map(walk *w, const ckpt_msgpack_head *head, size_t depth)
{
    size_t path_size = w->path.count, special_count = w->special_count;
    for (uint64_t i = 0; i < head->value; i++) {
        ckpt_bytes key;
        if (!read_key(w, &key) || !extend_path(w, key))
            return false;
        leaf_reader *read_leaf = reader_shown_by(w, key);
        /* A leaf holds no other, so no byte is gone over again more than once. */
        if (read_leaf && special_count == w->special_count) {
            w->special_count++;
            w->path.count = path_size;
            w->cursor.offset = head->offset;
            ckpt_cursor map = w->cursor;
            return ckpt_msgpack_skip(&w->cursor) && read_leaf(w, map);
        }
        if (!walk_value(w, depth + 1))
            return false;
        w->path.count = path_size;
    }
    return true;
}

static bool walk_list(walk *w, const ckpt_msgpack_head *head, size_t depth)
{
    size_t path_size = w->path.count;
    for (uint64_t i = 0; i < head->value; i++) {
        char index[sizeof "4294967295"];
        snprintf(index, sizeof index, "%" PRIu32, (uint32_t)i);
        if (!extend_path(w, ckpt_bytes_of(index)) || !walk_value(w, depth + 1))
            return false;
        w->path.count = path_size;
    }
    return true;
}

static bool walk_value(walk *w, size_t depth)
{
    ckpt_msgpack_head head;
    if (depth > DEEPEST)
        return ckpt_cursor_malformed(&w->cursor, "values nest more deeply than msgpack can load");
    if (!ckpt_msgpack_next(&w->cursor, &head))
        return false;
    switch (head.type) {
    case CKPT_MSGPACK_MAP:
        return walk_map(w, &head, depth);
    case CKPT_MSGPACK_ARRAY:
        return walk_list(w, &head, depth);
    case CKPT_MSGPACK_EXTENSION:
        return walk_extension(w, &head);
    case CKPT_MSGPACK_STRING:
        return walk_string(w, &head);
    default:
        return ckpt_cursor_skip(&w->cursor, ckpt_msgpack_body_size(&head));
    }
}

/* Other programs write maps or lists one after another. */
static bool is_stream(ckpt_cursor cursor)
{
    for (cursor.offset = 0; ckpt_cursor_left(&cursor);) {
        ckpt_cursor ahead = cursor;
        ckpt_msgpack_head head;
        if (!ckpt_msgpack_next(&ahead, &head) ||
            (head.type != CKPT_MSGPACK_MAP && head.type != CKPT_MSGPACK_ARRAY) ||
            !ckpt_msgpack_skip(&cursor))
            return false;
    }
    return true;
}

static void flag_stop(walk *w)
{
    const ckpt_fault *fault = w->cursor.fault;
    uint64_t left = ckpt_cursor_left(&w->cursor);
    if (fault->kind == CKPT_FAULT_CUT && w->path.count)
        ckpt_flag(w->job, CKPT_TRUNCATED,
                  ckpt_item(ckpt_at(w->file, w->file->stat.size), current_item(w)),
                  "it ends after %s, so this value and all that followed it are lost",
                  ckpt_size_text(w->file->stat.size).text);
    else if (fault->kind != CKPT_FAULT_NONE)
        ckpt_flag_fault(w->job, w->file, fault, current_item(w));
    else
        ckpt_flag(w->job, CKPT_MALFORMED, ckpt_over(w->file, w->cursor.offset, left),
                  "it has %s after the end of its one MessagePack value",
                  ckpt_size_text(left).text);
}

ckpt_state ckpt_state_describe(ckpt_job *job, ckpt_entry *file, bool is_promised)
{
    ckpt_fault fault = {0};
    walk w = {job, file, ckpt_open(job, file, &fault), .state.is_flax = is_promised};
    ckpt_take(job, file, CKPT_ROLE_DATA);
    ckpt_declare_unproven(job, file);
    w.state.is_whole = walk_value(&w, 0) &&
                       (!ckpt_cursor_left(&w.cursor) || (!w.state.is_flax && is_stream(w.cursor)));
    /* What goes wrong after an oddity is most likely its echo, but a cut is reported as one. */
    bool is_cut = fault.kind == CKPT_FAULT_CUT;
    if (w.oddity.kind != CKPT_FAULT_NONE && (w.state.is_flax || (!w.state.is_whole && !is_cut))) {
        ckpt_flag_fault(job, file, &w.oddity, w.oddity_item);
        w.state.is_whole = false;
    } else if (!w.state.is_whole) {
        flag_stop(&w);
    }
    return w.state;
}
