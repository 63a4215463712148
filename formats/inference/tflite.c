/*
 * TensorFlow Lite and LiteRT models, of schema version 3: one flatbuffer with "TFL3" at byte 4.
 *
 * It has no overall length, and its weights come before its graph, so a cut shows only if all that
 * is reachable is visited. A model over 2 GiB keeps its weights after the flatbuffer. Whatever else
 * follows, such as a zip of labels, the interpreter ignores.
 *
 * There is no checksum, so changed weights go unseen. Whether the graph makes sense is not checked.
 */
#include "formats.h"
#include "inference/tflite_schema.h"

#define IDENTIFIER "TFL3"

enum { MODEL_VERSION, MODEL_CODES, MODEL_SUBGRAPHS, MODEL_BUFFERS = 4, MODEL_METADATA = 6 };
enum { MODEL_EXTERNAL_BUFFERS = 9 };
enum { SUBGRAPH_TENSORS, SUBGRAPH_INPUTS, SUBGRAPH_OUTPUTS, SUBGRAPH_OPERATORS };
enum { TENSOR_SHAPE, TENSOR_TYPE, TENSOR_BUFFER, TENSOR_NAME, TENSOR_SPARSITY = 6 };
enum { OPERATOR_CODE, OPERATOR_INPUTS, OPERATOR_OUTPUTS, OPERATOR_OPTIONS_OFFSET = 9 };
enum { BUFFER_DATA, BUFFER_OFFSET };

enum { IDENTIFIER_OFFSET = 4, INDEX_SIZE = 4, LONGEST_NAME = 1024, HIGHEST_RANK = 64 };

static const ckpt_dtype int4 = {"int4", 1, 2}, uint4 = {"uint4", 1, 2}, int2 = {"int2", 1, 4};

/* By TensorType. */
static const ckpt_dtype *const dtypes[] = {
    CKPT_DTYPE(F32),
    CKPT_DTYPE(F16),
    CKPT_DTYPE(I32),
    CKPT_DTYPE(U8),
    CKPT_DTYPE(I64),
    CKPT_DTYPE(STRING),
    CKPT_DTYPE(BOOL),
    CKPT_DTYPE(I16),
    CKPT_DTYPE(C64),
    CKPT_DTYPE(I8),
    CKPT_DTYPE(F64),
    CKPT_DTYPE(C128),
    CKPT_DTYPE(U64),
    CKPT_DTYPE(OPAQUE),
    CKPT_DTYPE(OPAQUE),
    CKPT_DTYPE(U32),
    CKPT_DTYPE(U16),
    &int4,
    CKPT_DTYPE(BF16),
    &int2,
    &uint4,
    CKPT_DTYPE(F8_E4M3FN),
    CKPT_DTYPE(F8_E5M2),
};

typedef struct {
    uint64_t offset, size;
    const ckpt_tensor *tensor; /* the first that has these bytes */
} data_buffer;

typedef struct {
    ckpt_job *job;
    ckpt_entry *file;
    ckpt_flat_table root;
    data_buffer *buffers;
    uint64_t buffer_count, code_count;
    bool is_compressed; /* by TFLite Micro, whose weights are indexes into tables */
} model;

/* In the layout for large models. 0 and 1 stand for no offset. */
static data_buffer range_outside(const ckpt_flat_table *table, unsigned slot)
{
    uint64_t offset = ckpt_flat_number(table, slot, sizeof offset, 0);
    return offset > 1 ? (data_buffer){offset, ckpt_flat_number(table, slot + 1, sizeof offset, 0)}
                      : (data_buffer){0};
}

static bool read_buffers(model *self)
{
    ckpt_flat_vector tables = ckpt_flat_items(&self->root, MODEL_BUFFERS, CKPT_FLAT_OFFSET_SIZE);
    self->buffer_count = tables.count;
    self->buffers = ckpt_arena_array(ckpt_scratch(self->job), tables.count, sizeof *self->buffers);
    for (uint64_t i = 0; self->buffers && ckpt_flat_has(&tables, i); i++) {
        ckpt_flat_table table = ckpt_flat_table_at(&tables, i);
        ckpt_flat_vector data = ckpt_flat_items(&table, BUFFER_DATA, 1);
        self->buffers[i] = data.count ? (data_buffer){data.offset, data.count}
                                      : range_outside(&table, BUFFER_OFFSET);
    }
    return self->buffers != NULL;
}

/* Sets the size as loaded. False if the shape does not tell it. */
static bool measure(ckpt_tensor *tensor)
{
    const ckpt_dtype *dtype = tensor->dtype;
    uint64_t count;
    if (!dtype || !dtype->block_size)
        return false;
    if (!ckpt_shape_count(tensor->shape, tensor->rank, &count) ||
        !ckpt_multiply(count / dtype->block_items + (count % dtype->block_items != 0),
                       dtype->block_size, &tensor->size))
        tensor->size = UINT64_MAX;
    return true;
}

/* Graphs hold their bounds and the fill of their masks, often infinite, as tiny tensors. */
static void add_weight(model *self, ckpt_tensor *tensor, data_buffer *data, bool is_dense)
{
    enum { LARGEST_CONSTANT = 4 };
    bool is_measured = measure(tensor) && is_dense;
    if (is_measured && data->size < tensor->size)
        ckpt_flag(self->job, CKPT_MALFORMED,
                  ckpt_item(ckpt_over(self->file, data->offset, data->size), tensor->name),
                  "it has %s, but its shape needs %s", ckpt_count_text(data->size, "byte").text,
                  ckpt_count_text(tensor->size, "").text);
    bool is_plain = is_measured && data->size >= tensor->size;
    tensor->size = is_plain ? tensor->size : data->size;
    tensor->storage = data->tensor;
    const ckpt_tensor *added = ckpt_add_tensor(self->job, tensor);
    if (!added)
        return;
    if (data->tensor) {
        if (added->size == data->tensor->size)
            ckpt_tie_tensor(added, data->tensor);
        return;
    }
    data->tensor = added;
    bool is_tiny =
        is_plain && tensor->size <= LARGEST_CONSTANT * (uint64_t)tensor->dtype->block_size;
    ckpt_extent extent = {self->file, data->offset, tensor->size, added,
                          .is_opaque = !is_plain || is_tiny};
    ckpt_add_extent(self->job, &extent);
    ckpt_add_box(self->job, &extent, &(ckpt_box){.is_encoded = !is_plain});
}

static void read_tensor(model *self, const ckpt_flat_table *table, uint64_t graph, uint64_t number)
{
    uint64_t index = ckpt_flat_number(table, TENSOR_BUFFER, INDEX_SIZE, 0);
    if (index && index >= self->buffer_count)
        ckpt_flat_malformed(table, "a tensor names a buffer that the model does not have");
    if (index == 0 || index >= self->buffer_count || self->buffers[index].size == 0)
        return;
    uint64_t shape[HIGHEST_RANK], type = ckpt_flat_number(table, TENSOR_TYPE, 1, 0);
    ckpt_flat_vector sizes = ckpt_flat_items(table, TENSOR_SHAPE, INDEX_SIZE);
    if (sizes.count > HIGHEST_RANK)
        ckpt_cursor_fail(&table->buffer->cursor, CKPT_FAULT_LIMIT,
                         "a tensor has over 64 dimensions");
    for (uint64_t i = 0; ckpt_flat_has(&sizes, i); i++)
        shape[i] = ckpt_flat_number_at(&sizes, i, 0, INDEX_SIZE);
    ckpt_arena *scratch = ckpt_scratch(self->job);
    const char *name = ckpt_arena_text(scratch, ckpt_flat_string(table, TENSOR_NAME, LONGEST_NAME));
    ckpt_tensor tensor = {
        name[0] ? name : ckpt_arena_printf(scratch, "tensor %" PRIu64 ".%" PRIu64, graph, number),
        type < CKPT_COUNT(dtypes) ? dtypes[type] : NULL, shape, (uint32_t)sizes.count};
    if (!ckpt_cursor_failed(&table->buffer->cursor))
        add_weight(self, &tensor, &self->buffers[index],
                   !table->slots[TENSOR_SPARSITY] && !self->is_compressed);
}

/* -1 stands for an operand that is left out. */
static void check_indexes(const ckpt_flat_table *table, unsigned slot, uint64_t tensor_count)
{
    ckpt_flat_vector indexes = ckpt_flat_items(table, slot, INDEX_SIZE);
    for (uint64_t i = 0; ckpt_flat_has(&indexes, i); i++) {
        uint64_t index = ckpt_flat_number_at(&indexes, i, 0, INDEX_SIZE);
        if (index >= tensor_count && index != UINT32_MAX)
            ckpt_flat_malformed(table, "the graph names a tensor that it does not have");
    }
}

static void read_operator(model *self, const ckpt_flat_table *table, uint64_t tensor_count)
{
    if (ckpt_flat_number(table, OPERATOR_CODE, INDEX_SIZE, 0) >= self->code_count)
        ckpt_flat_malformed(table, "an operator has a code that the model does not list");
    check_indexes(table, OPERATOR_INPUTS, tensor_count);
    check_indexes(table, OPERATOR_OUTPUTS, tensor_count);
    data_buffer options = range_outside(table, OPERATOR_OPTIONS_OFFSET);
    if (options.size)
        ckpt_add_extent(self->job, &(ckpt_extent){self->file, options.offset, options.size});
}

static void read_subgraph(model *self, const ckpt_flat_table *graph, uint64_t number)
{
    ckpt_flat_vector tensors = ckpt_flat_items(graph, SUBGRAPH_TENSORS, CKPT_FLAT_OFFSET_SIZE);
    for (uint64_t i = 0; ckpt_flat_has(&tensors, i) && !ckpt_interrupted(self->job); i++) {
        ckpt_flat_table tensor = ckpt_flat_table_at(&tensors, i);
        read_tensor(self, &tensor, number, i);
    }
    check_indexes(graph, SUBGRAPH_INPUTS, tensors.count);
    check_indexes(graph, SUBGRAPH_OUTPUTS, tensors.count);
    ckpt_flat_vector operators = ckpt_flat_items(graph, SUBGRAPH_OPERATORS, CKPT_FLAT_OFFSET_SIZE);
    for (uint64_t i = 0; ckpt_flat_has(&operators, i); i++) {
        ckpt_flat_table operation = ckpt_flat_table_at(&operators, i);
        read_operator(self, &operation, tensors.count);
    }
}

static bool has_metadata(const model *self, const char *name)
{
    ckpt_flat_vector all = ckpt_flat_items(&self->root, MODEL_METADATA, CKPT_FLAT_OFFSET_SIZE);
    for (uint64_t i = 0; ckpt_flat_has(&all, i); i++) {
        ckpt_flat_table each = ckpt_flat_table_at(&all, i);
        if (ckpt_bytes_is(ckpt_flat_string(&each, 0, strlen(name) + 1), name))
            return true;
    }
    return false;
}

static void read_model(model *self)
{
    const ckpt_flat_table *root = &self->root;
    ckpt_flat_vector graphs = ckpt_flat_items(root, MODEL_SUBGRAPHS, CKPT_FLAT_OFFSET_SIZE);
    if (ckpt_flat_number(root, MODEL_VERSION, INDEX_SIZE, 0) != 3)
        ckpt_flat_malformed(root, "it is not of schema version 3, the only one that loads");
    if (graphs.count == 0)
        ckpt_flat_malformed(root, "it has no graph");
    self->code_count = ckpt_flat_items(root, MODEL_CODES, CKPT_FLAT_OFFSET_SIZE).count;
    self->is_compressed = has_metadata(self, "COMPRESSION_METADATA");
    if (!read_buffers(self))
        return;
    for (uint64_t i = 0; ckpt_flat_has(&graphs, i); i++) {
        ckpt_flat_table graph = ckpt_flat_table_at(&graphs, i);
        read_subgraph(self, &graph, i);
    }
    for (data_buffer *data = self->buffers; data < self->buffers + self->buffer_count; data++)
        if (data->size && !data->tensor)
            ckpt_add_extent(self->job, &(ckpt_extent){self->file, data->offset, data->size});
    if (ckpt_flat_items(root, MODEL_EXTERNAL_BUFFERS, CKPT_FLAT_OFFSET_SIZE).count)
        ckpt_flag(self->job, CKPT_UNSUPPORTED, ckpt_in(self->file),
                  "some of its weights lie in other files, which are not checked");
}

static uint64_t table_offset(const ckpt_flat_vector *tables, uint64_t index)
{
    return tables->offset + index * CKPT_FLAT_OFFSET_SIZE +
           ckpt_flat_number_at(tables, index, 0, CKPT_FLAT_OFFSET_SIZE);
}

static void announce(const model *self, uint64_t first, uint64_t last)
{
    enum { MARGIN = 1024, LARGEST = 32 << 20 };
    uint64_t start = first - ckpt_min(first, MARGIN), size = self->file->stat.size;
    if (first <= last && last < size && last - first < LARGEST)
        ckpt_announce(self->job, self->file, start, ckpt_min(last + MARGIN, size) - start);
}

/* Each buffer's table lies beside its weights. The graphs follow, and then the operators' codes. */
static void announce_tables(const model *self)
{
    ckpt_flat_vector buffers = ckpt_flat_items(&self->root, MODEL_BUFFERS, CKPT_FLAT_OFFSET_SIZE);
    ckpt_flat_vector graphs = ckpt_flat_items(&self->root, MODEL_SUBGRAPHS, CKPT_FLAT_OFFSET_SIZE);
    ckpt_flat_vector codes = ckpt_flat_items(&self->root, MODEL_CODES, CKPT_FLAT_OFFSET_SIZE);
    if (graphs.count && codes.count)
        announce(self, table_offset(&graphs, graphs.count - 1), table_offset(&codes, 0));
    for (uint64_t i = 0; ckpt_flat_has(&buffers, i); i++)
        announce(self, table_offset(&buffers, i), table_offset(&buffers, i));
}

static ckpt_bytes identifier_of(ckpt_job *job, ckpt_entry *file)
{
    return ckpt_bytes_first(ckpt_bytes_after(ckpt_head(job, file), IDENTIFIER_OFFSET),
                            strlen(IDENTIFIER));
}

/* The root lies near the start, so unlike a text, a model has a zero before the identifier. */
static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    if (ckpt_bytes_is(identifier_of(job, entry), IDENTIFIER) &&
        ckpt_head(job, entry).data[IDENTIFIER_OFFSET - 1] == 0)
        return (ckpt_bid){CKPT_BID_MAGIC};
    return (ckpt_bid){ckpt_text_ends(entry->name, ".tflite") ? CKPT_BID_NAME : CKPT_BID_NONE};
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *file = subject->entry;
    ckpt_declare_unproven(job, file);
    if (!ckpt_bytes_starts(CKPT_LITERAL(IDENTIFIER), identifier_of(job, file))) {
        ckpt_flag(job, CKPT_MALFORMED, ckpt_at(file, IDENTIFIER_OFFSET),
                  "it lacks the identifier \"" IDENTIFIER "\"");
        return;
    }
    ckpt_fault fault = {0};
    ckpt_flatbuffer buffer;
    model self = {job, file, ckpt_flat_root(&buffer, ckpt_open(job, file, &fault))};
    announce_tables(&self);
    ckpt_flat_verify(&self.root, ckpt_tflite_model);
    if (fault.kind == CKPT_FAULT_NONE)
        read_model(&self);
    ckpt_flag_fault(job, file, &fault, NULL);
}

const ckpt_format ckpt_format_tflite = {
    .name = "tflite",
    .title = "TFLite model",
    .remedy = "fetch the model again, or convert it again",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
