#include "tensorflow/v1_table.h"

#include "tensorflow/slice.h"
#include "tensorflow/table.h"

enum { VALUE_LIST = 1, VALUE_SLICE };
enum { LIST_TENSOR = 1 };
enum { TENSOR_NAME = 1, TENSOR_SHAPE, TENSOR_DTYPE, TENSOR_SLICE };
enum { SLICE_NAME = 1, SLICE_BOX, SLICE_VALUES };

/* The fields of a TensorProto that hold elements as they lie in memory; others hold varints. */
enum { RAW_VALUES = 4, FLOAT_VALUES, DOUBLE_VALUES, COMPLEX64_VALUES = 9, COMPLEX128_VALUES = 12 };

typedef struct {
    ckpt_job *job;
    ckpt_tf_table table;
    ckpt_map *tensors;
    ckpt_tf_rows rows;
    uint64_t listed_count, stored_count; /* of slices */
    bool has_list, is_complete;

    /* Of the current block */
    const ckpt_tf_block *block;
    bool is_packed;
    const ckpt_tensor *first, *last;
} reading;

static void list_tensor(reading *state, ckpt_cursor message)
{
    ckpt_arena *arena = ckpt_scratch(state->job);
    ckpt_bytes name = CKPT_LITERAL("");
    ckpt_tf_shape shape = {.count = 1};
    uint64_t dtype = 0;
    for (ckpt_proto_field field; ckpt_proto_next(&message, &field);) {
        if (ckpt_proto_is(&field, TENSOR_NAME, CKPT_PROTO_BYTES))
            name = ckpt_arena_copy(arena, ckpt_proto_bytes(&field));
        else if (ckpt_proto_is(&field, TENSOR_DTYPE, CKPT_PROTO_VARINT))
            dtype = field.value;
        else if (ckpt_proto_is(&field, TENSOR_SLICE, CKPT_PROTO_BYTES))
            state->listed_count++;
        else if (ckpt_proto_is(&field, TENSOR_SHAPE, CKPT_PROTO_BYTES) &&
                 !ckpt_tf_parse_shape(field.body, &shape))
            return;
    }
    ckpt_map_value *known = ckpt_map_put(arena, state->tensors, name, NULL);
    if (!known || known->pointer || ckpt_cursor_failed(&message))
        return;
    ckpt_tensor tensor = {ckpt_arena_text(arena, name), ckpt_tf_dtype(dtype), shape.dims,
                          shape.rank};
    if (!ckpt_multiply(shape.count, tensor.dtype->block_size, &tensor.size))
        tensor.size = 0;
    known->pointer = (void *)ckpt_add_tensor(state->job, &tensor);
}

static void read_list(reading *state, ckpt_cursor list)
{
    state->has_list = true;
    for (ckpt_proto_field field; ckpt_proto_next(&list, &field);)
        if (ckpt_proto_is(&field, LIST_TENSOR, CKPT_PROTO_BYTES))
            list_tensor(state, field.body);
}

/* These extents lie inside the block's, whose CRC covers them. */
static void add_values(reading *state, const ckpt_tensor *tensor, const ckpt_tf_slice *slice,
                       ckpt_cursor values)
{
    ckpt_extent extent = {.file = state->table.file,
                          .offset = values.offset,
                          .size = ckpt_cursor_left(&values),
                          .tensor = tensor,
                          .is_opaque = true,
                          .first_index = slice->first_index};
    bool has_floats = tensor->dtype->float_kind != CKPT_NO_FLOAT;
    for (ckpt_proto_field field; has_floats && ckpt_proto_next(&values, &field);) {
        bool is_raw = (field.number >= RAW_VALUES && field.number <= DOUBLE_VALUES) ||
                      field.number == COMPLEX64_VALUES || field.number == COMPLEX128_VALUES;
        if (is_raw && field.type == CKPT_PROTO_BYTES &&
            field.value == slice->shape.count * tensor->dtype->block_size) {
            extent.offset = field.body.offset;
            extent.size = field.value;
            extent.is_opaque = false;
        }
    }
    if (ckpt_cursor_failed(&values))
        return;
    ckpt_add_extent(state->job, &extent);
    ckpt_add_box(state->job, &extent,
                 &(ckpt_box){slice->starts, slice->shape.dims, .is_encoded = extent.is_opaque});
}

static void read_slice(reading *state, ckpt_cursor message)
{
    const ckpt_map_value *known = NULL;
    ckpt_cursor box = ckpt_cursor_over(CKPT_LITERAL(""), 0, message.fault), values = box;
    for (ckpt_proto_field field; ckpt_proto_next(&message, &field);) {
        if (ckpt_proto_is(&field, SLICE_NAME, CKPT_PROTO_BYTES))
            known = ckpt_map_get(state->tensors, ckpt_proto_bytes(&field));
        else if (ckpt_proto_is(&field, SLICE_BOX, CKPT_PROTO_BYTES))
            box = field.body;
        else if (ckpt_proto_is(&field, SLICE_VALUES, CKPT_PROTO_BYTES))
            values = field.body;
    }
    state->stored_count++;
    if (!known || !known->pointer) {
        if (state->has_list && state->is_complete)
            ckpt_cursor_malformed(&message, "it holds a slice of a tensor that is not listed");
        return;
    }
    state->last = known->pointer;
    state->first = state->first ? state->first : state->last;
    ckpt_tf_slice slice;
    if (ckpt_tf_parse_slice(box, state->last, &slice) && !state->is_packed)
        add_values(state, state->last, &slice, values);
}

static void read_rows(reading *state, ckpt_cursor contents)
{
    ckpt_tf_rows *rows = &state->rows;
    state->first = state->last = NULL;
    ckpt_tf_rows_enter(rows, contents, &state->table, state->block);
    while (!ckpt_interrupted(state->job) && ckpt_tf_rows_next(rows)) {
        for (ckpt_proto_field field; ckpt_proto_next(&rows->value, &field);) {
            if (rows->key.count == 0 && ckpt_proto_is(&field, VALUE_LIST, CKPT_PROTO_BYTES))
                read_list(state, field.body);
            else if (rows->key.count && ckpt_proto_is(&field, VALUE_SLICE, CKPT_PROTO_BYTES))
                read_slice(state, field.body);
        }
    }
}

static const char *name_of_block(const reading *state)
{
    if (state->first == state->last)
        return state->first ? state->first->name : NULL;
    return ckpt_arena_printf(ckpt_scratch(state->job), "%s to %s", state->first->name,
                             state->last->name);
}

/* Whether the scan is going to report this block, which would explain any fault in it. */
static bool fails_its_crc(const reading *state, ckpt_cursor file, uint32_t stored)
{
    if (ckpt_settings_of(state->job)->quick)
        return false;
    ckpt_cursor covered = file;
    covered.offset = state->block->offset;
    covered.end = covered.offset + state->block->size + 1;
    uint32_t crc = 0;
    for (ckpt_bytes piece; (piece = ckpt_cursor_available(&covered)).size;
         covered.offset += piece.size)
        crc = ckpt_crc32c(crc, piece);
    return crc != stored;
}

/* A plain block can be a tensor of gigabytes: the walk skips the values and leaves the CRC. */
static void read_block(reading *state, ckpt_cursor file)
{
    const ckpt_tf_block *block = state->block;
    ckpt_tf_trailer trailer;
    if (!ckpt_tf_block_trailer(&state->table, block, &trailer))
        return;
    ckpt_fault fault = {0};
    ckpt_cursor contents = file;
    contents.fault = &fault;
    state->is_packed = trailer.compression != CKPT_TF_PLAIN;
    if (state->is_packed) {
        ckpt_bytes unpacked;
        if (!ckpt_tf_block_load(&state->table, block, &unpacked)) {
            state->is_complete = false;
            return;
        }
        contents = ckpt_cursor_over(unpacked, 0, &fault);
    } else {
        contents.offset = block->offset;
        contents.end = block->offset + block->size;
    }
    read_rows(state, contents);
    if (fault.kind != CKPT_FAULT_NONE) {
        state->is_complete = false;
        if (!fails_its_crc(state, file, trailer.crc))
            ckpt_tf_block_flag(&state->table, block, &fault);
    }
    ckpt_add_extent(state->job, &(ckpt_extent){.file = state->table.file,
                                               .offset = block->offset,
                                               .size = block->size + 1,
                                               .item = name_of_block(state),
                                               .crc = trailer.crc,
                                               .crc_kind = CKPT_CRC32C});
}

void ckpt_tf_read_v1_table(ckpt_job *job, ckpt_entry *file, ckpt_map *tensors)
{
    reading state = {
        .job = job, .tensors = tensors, .rows.arena = ckpt_scratch(job), .is_complete = true};
    if (!ckpt_tf_table_open(job, file, &state.table))
        return;
    ckpt_fault unread = {0};
    ckpt_cursor whole = ckpt_open(job, file, &unread);
    CKPT_EACH (block, &state.table.blocks) {
        if (ckpt_interrupted(job))
            return;
        state.block = block;
        read_block(&state, whole);
    }
    if (!state.is_complete)
        ckpt_declare_unproven(job, file);
    else if (!state.has_list)
        ckpt_flag(job, CKPT_MALFORMED, ckpt_in(file), "it is a table with no list of tensors");
    else if (state.listed_count != state.stored_count)
        ckpt_flag(job, CKPT_INCONSISTENT, ckpt_in(file), "it lists %s, but holds %" PRIu64,
                  ckpt_count_text(state.listed_count, "slice").text, state.stored_count);
}
