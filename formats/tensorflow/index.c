#include "tensorflow/index.h"

#include "tensorflow/slice.h"
#include "tensorflow/table.h"

/* An entry that waits until all are read: a sliced variable, or one of its slices. */
typedef struct {
    ckpt_bytes key, value;
    const char *name; /* of the variable */
    ckpt_place place;
    bool is_used;
} deferred;

typedef struct {
    ckpt_job *job;
    ckpt_arena *arena;
    ckpt_tf_index index;
    CKPT_LIST(deferred) variables, slices;
    ckpt_map slice_numbers; /* by key */
    ckpt_buffer text;       /* reused for names and keys */
    bool is_part;
} reading;

static void flag_entry(reading *state, ckpt_place place, const char *name, const ckpt_fault *fault)
{
    state->index.is_complete = false;
    ckpt_flag(state->job, CKPT_MALFORMED, ckpt_item(place, name), "its entry is invalid: %s",
              fault->reason ? fault->reason : "a field runs past its end");
}

static const ckpt_tensor *add_tensor(reading *state, const char *name, const ckpt_tf_entry *entry,
                                     uint64_t size)
{
    return ckpt_add_tensor(state->job, &(ckpt_tensor){.name = name,
                                                      .dtype = ckpt_tf_dtype(entry->dtype),
                                                      .shape = entry->shape.dims,
                                                      .rank = entry->shape.rank,
                                                      .big_endian = state->index.header.big_endian,
                                                      .size = size});
}

static const ckpt_box *box_of(const reading *state, const ckpt_tf_slice *slice)
{
    if (!slice || !ckpt_wants_boxes(state->job))
        return NULL;
    size_t rank = slice->shape.rank;
    uint64_t *numbers = ckpt_arena_array(state->arena, 2 * rank, sizeof *numbers);
    ckpt_box *box = numbers ? CKPT_NEW(state->arena, ckpt_box) : NULL;
    if (box)
        *box = (ckpt_box){memcpy(numbers, slice->starts, rank * sizeof *numbers),
                          memcpy(numbers + rank, slice->shape.dims, rank * sizeof *numbers)};
    return box;
}

/* `slice` is NULL for a whole tensor. */
static void add_span(reading *state, const ckpt_tensor *tensor, const ckpt_tf_entry *entry,
                     const ckpt_tf_slice *slice)
{
    ckpt_tf_span span = {.tensor = tensor,
                         .offset = entry->offset,
                         .size = entry->size,
                         .first_index = slice ? slice->first_index : 0,
                         .box = box_of(state, slice),
                         .element_count = entry->shape.count,
                         .shard = (uint32_t)entry->shard,
                         .crc = entry->crc};
    if (tensor)
        CKPT_PUSH(state->arena, &state->index.spans, span);
}

static bool parse_entry(const reading *state, ckpt_bytes value, ckpt_tf_entry *entry,
                        ckpt_fault *fault)
{
    ckpt_cursor message = ckpt_cursor_over(value, 0, fault);
    uint64_t shard_count = state->index.has_header ? state->index.header.shard_count : INT32_MAX;
    return ckpt_tf_parse_entry(message, entry) &&
           (entry->is_sliced || entry->shard < shard_count ||
            ckpt_cursor_malformed(&message, "its shard is not among those that the header counts"));
}

/* Valid until the next use of `text`. */
static const char *name_of(reading *state, ckpt_bytes key)
{
    ckpt_buffer *text = &state->text;
    text->count = 0;
    if (memchr(key.data, 0, key.size) || !ckpt_buffer_append(state->arena, text, key) ||
        !CKPT_PUSH(state->arena, text, 0))
        return ckpt_arena_text(state->arena, key);
    return (const char *)text->items;
}

static void read_entry(reading *state, ckpt_place place, ckpt_bytes key, ckpt_bytes value)
{
    ckpt_arena *arena = state->arena;
    const char *sliced = ckpt_tf_sliced_name(arena, key);
    const char *name = sliced ? sliced : name_of(state, key);
    ckpt_fault fault = {0};
    ckpt_tf_entry entry;
    if (!parse_entry(state, value, &entry, &fault)) {
        flag_entry(state, place, name, &fault);
        return;
    }
    if (!sliced && !entry.is_sliced) {
        add_span(state, add_tensor(state, name, &entry, entry.size), &entry, NULL);
        return;
    }
    deferred waiting = {ckpt_arena_copy(arena, key), ckpt_arena_copy(arena, value),
                        ckpt_arena_string(arena, name), place};
    if (entry.is_sliced) {
        CKPT_PUSH(arena, &state->variables, waiting);
        return;
    }
    ckpt_map_value *number = ckpt_map_put(arena, &state->slice_numbers, waiting.key, NULL);
    if (number && CKPT_PUSH(arena, &state->slices, waiting))
        number->number = state->slices.count - 1;
}

/* Slices */

static bool same_shape(const ckpt_tf_shape *a, const ckpt_tf_shape *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, a->rank * sizeof *a->dims) == 0;
}

/* Finds the entry of a slice that `variable` lists, and adds its span. */
static bool join_slice(reading *state, const deferred *variable, const ckpt_tensor *tensor,
                       const ckpt_tf_slice *slice)
{
    ckpt_place place = ckpt_item(variable->place, variable->name);
    if (!ckpt_tf_slice_key(state->arena, variable->key, slice, &state->text))
        return false;
    ckpt_map_value *number = ckpt_map_get(&state->slice_numbers, ckpt_buffer_bytes(&state->text));
    if (!number) {
        if (state->index.is_complete)
            ckpt_flag(state->job, CKPT_MISSING, place, "its slice %s has no entry",
                      ckpt_tf_slice_text(state->arena, slice));
        return false;
    }
    deferred *stored = &state->slices.items[number->number];
    ckpt_fault fault = {0};
    ckpt_tf_entry entry;
    if (stored->is_used || !parse_entry(state, stored->value, &entry, &fault) ||
        ckpt_tf_dtype(entry.dtype) != tensor->dtype || !same_shape(&entry.shape, &slice->shape)) {
        ckpt_flag(state->job, CKPT_INCONSISTENT, place, "its slice %s is %s",
                  ckpt_tf_slice_text(state->arena, slice),
                  stored->is_used ? "listed twice" : "stored with another type or shape");
        return false;
    }
    stored->is_used = true;
    add_span(state, tensor, &entry, slice);
    return true;
}

/* Returns whether every slice was found, and counts their elements. */
static bool join_slices(reading *state, const deferred *variable, const ckpt_tensor *tensor,
                        uint64_t *count)
{
    ckpt_fault fault = {0};
    ckpt_cursor message = ckpt_cursor_over(variable->value, 0, &fault);
    bool joined = true;
    for (ckpt_proto_field field; joined && ckpt_proto_next(&message, &field);) {
        ckpt_tf_slice slice;
        if (ckpt_proto_is(&field, CKPT_TF_ENTRY_SLICES, CKPT_PROTO_BYTES))
            joined = ckpt_tf_parse_slice(field.body, tensor, &slice) &&
                     join_slice(state, variable, tensor, &slice) &&
                     ckpt_add(*count, slice.shape.count, count);
    }
    if (fault.kind != CKPT_FAULT_NONE)
        flag_entry(state, variable->place, variable->name, &fault);
    return joined;
}

static bool join_variable(reading *state, const deferred *variable)
{
    ckpt_fault fault = {0};
    ckpt_tf_entry entry;
    uint64_t size, count = 0;
    if (!parse_entry(state, variable->value, &entry, &fault))
        return false;
    if (!ckpt_multiply(entry.shape.count, ckpt_tf_dtype(entry.dtype)->block_size, &size))
        size = 0;
    const ckpt_tensor *tensor = add_tensor(state, variable->name, &entry, size);
    if (!tensor || !join_slices(state, variable, tensor, &count))
        return false;
    if (count > entry.shape.count || (count < entry.shape.count && !state->is_part))
        ckpt_flag(state->job, CKPT_INCONSISTENT, ckpt_item(variable->place, variable->name),
                  "its slices hold %" PRIu64 " elements, but its shape has %" PRIu64, count,
                  entry.shape.count);
    return true;
}

/* A slice that no variable took still has its own CRC to be checked against. */
static void join_variables(reading *state)
{
    bool all_joined = true;
    CKPT_EACH (variable, &state->variables)
        all_joined &= join_variable(state, variable);
    CKPT_EACH (slice, &state->slices) {
        ckpt_fault fault = {0};
        ckpt_tf_entry entry;
        if (slice->is_used || !parse_entry(state, slice->value, &entry, &fault))
            continue;
        if (all_joined && state->index.is_complete)
            ckpt_flag(state->job, CKPT_INCONSISTENT, ckpt_item(slice->place, slice->name),
                      "a slice is stored that the variable does not list");
        add_span(state, add_tensor(state, slice->name, &entry, entry.size), &entry, NULL);
    }
}

/* Blocks */

/* Returns whether the entries that follow can be understood. */
static bool read_header(reading *state, ckpt_tf_rows *rows, ckpt_place place)
{
    ckpt_tf_index *index = &state->index;
    bool has_row = ckpt_tf_rows_next(rows);
    if (ckpt_cursor_failed(&rows->rest))
        return true;
    index->is_foreign = !has_row || rows->key.count > 0;
    index->has_header = !index->is_foreign && ckpt_tf_parse_header(rows->value, &index->header);
    if (index->has_header && index->header.needs_newer_reader)
        ckpt_flag(state->job, CKPT_UNSUPPORTED, place,
                  "its header asks for a reader of a later version of the bundle format");
    return !index->is_foreign && !index->header.needs_newer_reader;
}

/* A cache numbers its elements from 0, padded with spaces, and then their components. */
static bool is_first_key_of_cache(ckpt_bytes key)
{
    ckpt_bytes number = ckpt_bytes_trim(ckpt_bytes_split(&key, '_'));
    return ckpt_bytes_is(number, "0") && ckpt_bytes_is(ckpt_bytes_trim(key), "0");
}

/* Returns whether to go on. */
static bool read_block(reading *state, ckpt_tf_table *table, const ckpt_tf_block *block,
                       ckpt_tf_rows *rows)
{
    ckpt_bytes contents;
    if (!ckpt_tf_block_load(table, block, &contents)) {
        state->index.is_complete = false;
        return true;
    }
    ckpt_fault fault = {0};
    ckpt_place place = ckpt_tf_block_place(table, block);
    ckpt_tf_rows_enter(rows, ckpt_cursor_over(contents, 0, &fault), table, block);
    if (block == table->blocks.items && !read_header(state, rows, place))
        return false;
    while (!ckpt_interrupted(state->job) && ckpt_tf_rows_next(rows)) {
        ckpt_bytes key = ckpt_buffer_bytes(&rows->key);
        if (state->index.spans.count == 0)
            state->index.is_cache = key.data[0] == ' ' && is_first_key_of_cache(key);
        read_entry(state, place, key, ckpt_cursor_available(&rows->value));
    }
    ckpt_tf_block_flag(table, block, &fault);
    state->index.is_complete &= fault.kind == CKPT_FAULT_NONE;
    return true;
}

static int compare_spans(const void *left, const void *right)
{
    const ckpt_tf_span *a = left, *b = right;
    if (a->shard != b->shard)
        return ckpt_order(a->shard, b->shard);
    if (a->offset != b->offset)
        return ckpt_order(a->offset, b->offset);
    return a->size != b->size ? ckpt_order(a->size, b->size)
                              : strcmp(a->tensor->name, b->tensor->name);
}

static bool is_sorted(const ckpt_tf_spans *spans)
{
    for (size_t i = 1; i < spans->count; i++)
        if (compare_spans(&spans->items[i - 1], &spans->items[i]) > 0)
            return false;
    return true;
}

ckpt_tf_index ckpt_tf_read_index(ckpt_job *job, ckpt_entry *file, bool is_part)
{
    reading state = {.job = job, .arena = ckpt_scratch(job), .is_part = is_part};
    ckpt_tf_table table;
    if (!ckpt_tf_table_open(job, file, &table))
        return state.index;
    state.index.is_foreign = table.blocks.count == 0;
    state.index.is_complete = !state.index.is_foreign;
    ckpt_tf_rows rows = {.arena = state.arena};
    CKPT_EACH (block, &table.blocks) {
        if (ckpt_interrupted(job) || !read_block(&state, &table, block, &rows)) {
            state.index.is_complete = false;
            return state.index;
        }
    }
    if (!ckpt_interrupted(job))
        join_variables(&state);
    if (!is_sorted(&state.index.spans))
        CKPT_SORT(&state.index.spans, compare_spans);
    return state.index;
}
