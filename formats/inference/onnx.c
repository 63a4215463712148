/*
 * ONNX models with their external data: onnx/onnx, onnx/onnx.proto. All IR versions.
 *
 * One protobuf message with no magic and no overall length. A cut between its fields still parses,
 * so it is told by the graph and the operator sets, which follow the graph. Tensors may stand in
 * the graph, in nodes, in subgraphs and in functions, and each may keep its data in another file.
 *
 * There is no checksum, so changed weights go unseen, and so does the loss of metadata at the end.
 * Whether the graph makes sense is not checked.
 */
#include "common/model_names.h"
#include "formats.h"
#include "inference/onnx_tensor.h"
#include "wire/protobuf.h"

enum { IR_VERSION = 1, PRODUCER_NAME, PRODUCER_VERSION, MODEL_GRAPH = 7, MODEL_OPSET };
enum { NODE_OUTPUT = 2, NODE_DOMAIN = 7, OPSET_DOMAIN = 1, ATTRIBUTE_NAME = 1 };
enum { FIRST_IR_WITH_OPSETS = 3, LAST_FIELD = 26, DEEPEST = 256 };

typedef enum {
    NO_MESSAGE,
    FLAT, /* holds no messages that matter */
    MODEL,
    OPSET,
    TRAINING,
    FUNCTION,
    GRAPH,
    NODE,
    ATTRIBUTE,
    TENSOR,
    SPARSE_TENSOR,
    VALUE,
    TYPE,
    TYPE_WRAPPER,
    TENSOR_TYPE,
    SHAPE,
    KIND_COUNT
} message_kind;

/* The message that each field of each message holds. */
static const uint8_t schema[KIND_COUNT][LAST_FIELD + 1] = {
    [MODEL] =
        {[7] = GRAPH, [8] = OPSET, [14] = FLAT, [20] = TRAINING, [25] = FUNCTION, [26] = FLAT},
    [TRAINING] = {[1] = GRAPH, [2] = GRAPH, [3] = FLAT, [4] = FLAT},
    [FUNCTION] = {[7] = NODE, [9] = OPSET, [11] = ATTRIBUTE, [12] = VALUE, [14] = FLAT},
    [GRAPH] = {[1] = NODE,
               [5] = TENSOR,
               [11] = VALUE,
               [12] = VALUE,
               [13] = VALUE,
               [14] = FLAT,
               [15] = SPARSE_TENSOR,
               [16] = FLAT},
    [NODE] = {[5] = ATTRIBUTE, [9] = FLAT, [10] = FLAT},
    [ATTRIBUTE] = {[5] = TENSOR,
                   [6] = GRAPH,
                   [10] = TENSOR,
                   [11] = GRAPH,
                   [14] = TYPE,
                   [15] = TYPE,
                   [22] = SPARSE_TENSOR,
                   [23] = SPARSE_TENSOR},
    [SPARSE_TENSOR] = {[1] = TENSOR, [2] = TENSOR},
    [VALUE] = {[2] = TYPE, [4] = FLAT},
    [TYPE] =
        {[1] = TENSOR_TYPE, [4] = TYPE_WRAPPER, [5] = VALUE, [8] = TENSOR_TYPE, [9] = TYPE_WRAPPER},
    [TYPE_WRAPPER] = {[1] = TYPE},
    [TENSOR_TYPE] = {[2] = SHAPE},
    [SHAPE] = {[1] = FLAT},
};

typedef struct {
    ckpt_job *job;
    ckpt_onnx_tensors tensors;
    ckpt_buffer output;   /* of the latest node, which names its constant */
    ckpt_map is_imported; /* for each domain of operators */
    ckpt_strings domains;
    uint64_t ir_version, graph_count, opset_count;
    const char *producer, *producer_version;
} model_walk;

static void note_domain(model_walk *walk, ckpt_bytes domain, bool is_imported)
{
    ckpt_arena *scratch = ckpt_scratch(walk->job);
    if (domain.size == 0 || ckpt_bytes_is(domain, "ai.onnx"))
        return;
    ckpt_map_value *slot = ckpt_map_get(&walk->is_imported, domain);
    if (!slot) {
        const char *copy = ckpt_arena_text(scratch, domain);
        slot = ckpt_map_put(scratch, &walk->is_imported, ckpt_bytes_of(copy), NULL);
        CKPT_PUSH(scratch, &walk->domains, copy);
    }
    if (slot)
        slot->number |= is_imported;
}

/* In TreeEnsemble and LabelEncoder, NaN ends a set or is a key, and a split may be infinite. */
static bool takes_any_value(ckpt_bytes attribute)
{
    static const char *const names[] = {"membership_values",      "nodes_splits",
                                        "nodes_values_as_tensor", "keys_tensor",
                                        "values_tensor",          "default_tensor"};
    for (size_t i = 0; i < CKPT_COUNT(names); i++)
        if (ckpt_bytes_is(attribute, names[i]))
            return true;
    return false;
}

static void read_message(model_walk *walk, ckpt_cursor *message, message_kind kind, unsigned depth);

static void read_field(model_walk *walk, ckpt_proto_field *field, message_kind kind, unsigned depth)
{
    if (field->type != CKPT_PROTO_BYTES || field->number > LAST_FIELD)
        return;
    message_kind inner = schema[kind][field->number];
    if (inner == TENSOR) {
        ckpt_onnx_tensor_read(&walk->tensors, &field->body,
                              walk->output.count ? ckpt_buffer_bytes(&walk->output)
                                                 : CKPT_LITERAL("(unnamed)"));
    } else if (inner != NO_MESSAGE) {
        read_message(walk, &field->body, inner, depth + 1);
    } else if (kind == ATTRIBUTE && field->number == ATTRIBUTE_NAME) {
        walk->tensors.are_data = takes_any_value(ckpt_proto_bytes(field));
    } else if (kind == NODE && field->number == NODE_OUTPUT && walk->output.count == 0) {
        ckpt_buffer_append(ckpt_scratch(walk->job), &walk->output, ckpt_proto_bytes(field));
    } else if ((kind == NODE && field->number == NODE_DOMAIN) ||
               (kind == OPSET && field->number == OPSET_DOMAIN)) {
        note_domain(walk, ckpt_proto_bytes(field), kind == OPSET);
    }
}

static void read_message(model_walk *walk, ckpt_cursor *message, message_kind kind, unsigned depth)
{
    if (depth > DEEPEST) {
        ckpt_cursor_fail(message, CKPT_FAULT_LIMIT,
                         "messages are nested more than 256 levels deep");
        return;
    }
    if (kind == GRAPH)
        walk->output.count = 0;
    ckpt_proto_field field;
    while (!ckpt_interrupted(walk->job) && ckpt_proto_next(message, &field))
        read_field(walk, &field, kind, depth);
    if (kind == NODE)
        walk->output.count = 0;
    if (kind == ATTRIBUTE)
        walk->tensors.are_data = false;
}

static void note_model_field(model_walk *walk, const ckpt_proto_field *field)
{
    enum { LONGEST_PRODUCER = 64 };
    if (ckpt_proto_is(field, IR_VERSION, CKPT_PROTO_VARINT))
        walk->ir_version = field->value;
    if (field->type != CKPT_PROTO_BYTES)
        return;
    walk->graph_count += field->number == MODEL_GRAPH;
    walk->opset_count += field->number == MODEL_OPSET;
    if ((field->number == PRODUCER_NAME || field->number == PRODUCER_VERSION) && field->value > 0 &&
        field->value <= LONGEST_PRODUCER)
        *(field->number == PRODUCER_NAME ? &walk->producer : &walk->producer_version) =
            ckpt_arena_text(ckpt_scratch(walk->job), ckpt_proto_bytes(field));
}

/* Says whether all of the file parsed. */
static bool read_model(model_walk *walk, ckpt_entry *file)
{
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(walk->job, file, &fault);
    ckpt_proto_field field = {0};
    for (; ckpt_proto_next(&cursor, &field); field = (ckpt_proto_field){0}) {
        note_model_field(walk, &field);
        if (walk->graph_count > 1)
            ckpt_fault_set(&fault, CKPT_FAULT_MALFORMED, field.offset, "a second graph begins");
        read_field(walk, &field, MODEL, 0);
    }
    uint64_t needed;
    if (fault.kind == CKPT_FAULT_CUT && ckpt_proto_is(&field, MODEL_GRAPH, CKPT_PROTO_BYTES) &&
        field.value > 0 && ckpt_add(fault.offset, field.value, &needed))
        ckpt_flag(walk->job, CKPT_TRUNCATED, ckpt_at(file, file->stat.size),
                  "ends within the graph, at %s of %s or more",
                  ckpt_size_text(file->stat.size).text, ckpt_size_text(needed).text);
    else if (walk->ir_version == 0 && walk->graph_count == 0 && file->stat.size > 1)
        ckpt_flag(walk->job, CKPT_MALFORMED, ckpt_at(file, 0), "does not begin as an ONNX model");
    else if (fault.kind != CKPT_FAULT_NONE)
        ckpt_flag_fault(walk->job, file, &fault, NULL);
    else
        return true;
    return false;
}

static void check_parts(const model_walk *walk, ckpt_entry *file)
{
    ckpt_job *job = walk->job;
    ckpt_place end = ckpt_at(file, file->stat.size);
    if (walk->graph_count == 0)
        ckpt_flag(job, CKPT_TRUNCATED, end, "ends before its graph");
    else if (walk->ir_version == 0)
        ckpt_flag(job, CKPT_MALFORMED, ckpt_at(file, 0), "has no ir_version");
    else if (walk->ir_version >= FIRST_IR_WITH_OPSETS && walk->opset_count == 0)
        ckpt_flag(job, CKPT_TRUNCATED, end, "ends after its graph, without an operator set");
    for (size_t i = 0; walk->opset_count && i < walk->domains.count; i++) {
        const char *domain = walk->domains.items[i];
        const ckpt_map_value *is_imported = ckpt_map_get(&walk->is_imported, ckpt_bytes_of(domain));
        if (is_imported && !is_imported->number) {
            ckpt_lower(
                ckpt_flag(job, CKPT_INCONSISTENT, end,
                          "uses operators of \"%s\" but imports none, so its end may be lost",
                          domain),
                CKPT_WARNING);
            return;
        }
    }
}

/* The model of a data file that has one of the usual names, or NULL. */
static ckpt_entry *model_beside(ckpt_job *job, const ckpt_entry *file)
{
    const char *name = file->name;
    if (!ckpt_text_ends(name, ".onnx.data") && !ckpt_text_ends(name, ".onnx_data"))
        return NULL;
    ckpt_entry *model =
        ckpt_childf(job, file->parent, "%.*s", (int)(strlen(name) - strlen(".data")), name);
    return ckpt_is_file(model) ? model : NULL;
}

/* There is no magic, but exporters begin with a small IR version and then their own name. */
static bool begins_like_export(ckpt_bytes head)
{
    enum { VERSION_TAG = 0x08, PRODUCER_TAG = 0x12, NAME_OFFSET = 4, SHORTEST_NAME = 4 };
    enum { LATEST_PLAUSIBLE_VERSION = 31, LONGEST_NAME = 64 };
    if (head.size < NAME_OFFSET + LONGEST_NAME || head.data[0] != VERSION_TAG ||
        head.data[1] > LATEST_PLAUSIBLE_VERSION || head.data[2] != PRODUCER_TAG ||
        head.data[3] < SHORTEST_NAME || head.data[3] > LONGEST_NAME)
        return false;
    for (size_t i = NAME_OFFSET; i < NAME_OFFSET + (size_t)head.data[3]; i++)
        if (head.data[i] < ' ' || head.data[i] > '~')
            return false;
    return true;
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    if (ckpt_text_ends(entry->name, ".onnx"))
        return (ckpt_bid){CKPT_BID_NAME};
    if (ckpt_may_be_any_model(entry) && begins_like_export(ckpt_head(job, entry)))
        return (ckpt_bid){CKPT_BID_LIKELY};
    ckpt_entry *model = ckpt_is_marked(entry, CKPT_MARK_TARGET) ? model_beside(job, entry) : NULL;
    return model ? (ckpt_bid){CKPT_BID_NAME, model->name} : (ckpt_bid){CKPT_BID_NONE};
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    enum { IDENTIFIER_OFFSET = 4 };
    ckpt_entry *file = model_beside(job, subject->entry);
    if (!file)
        file = subject->entry;
    ckpt_take(job, file, CKPT_ROLE_DATA);
    if (ckpt_bytes_starts(ckpt_bytes_after(ckpt_head(job, file), IDENTIFIER_OFFSET),
                          CKPT_LITERAL("ORTM"))) {
        ckpt_flag(job, CKPT_UNSUPPORTED, ckpt_in(file), "is in ONNX Runtime's own ORT format");
        return;
    }
    model_walk walk = {.job = job, .tensors = {job, file}};
    if (read_model(&walk, file))
        check_parts(&walk, file);
    if (walk.producer && walk.ir_version)
        ckpt_declare_writer(job, "%s%s%s", walk.producer, walk.producer_version ? " " : "",
                            walk.producer_version ? walk.producer_version : "");
}

const ckpt_format ckpt_format_onnx = {
    .name = "onnx",
    .title = "ONNX model",
    .remedy = "fetch the model again with its external data, or export it again",
    .stage = CKPT_STAGE_INDEX,
    .bid = bid,
    .describe = describe,
};
