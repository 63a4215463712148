#include "tensorflow/graph.h"

#include "tensorflow/textproto.h"
#include "wire/protobuf.h"

/* What a length-delimited field holds. The kinds up to VERSION are not messages. */
/* clang-format off */
typedef enum {
    UNKNOWN, ANY_VALUE, TEXT, ASSET_NAME, COLLECTION_KEY, VERSION,
    FLAT, /* a message whose fields are not entered */
    SAVED_MODEL, META_GRAPH, META_INFO, SAVER, ASSET, KERAS_METADATA, KERAS_OBJECT,
    GRAPH, NODE, LIBRARY, FUNCTION, OP_LIST, OP, OP_ARGUMENT, OP_ATTRIBUTE, TEXT_PAIR,
    ATTRIBUTE, ATTRIBUTE_VALUE, ATTRIBUTE_LIST, NAMED_ATTRIBUTES, SHAPE, TENSOR,
    COLLECTION_PAIR, COLLECTION, ANY_LIST, ANY,
    SIGNATURE_PAIR, SIGNATURE, MESSAGE_PAIR, OBJECT_GRAPH, OBJECT, REFERENCE,
    KIND_COUNT
} kind;
/* clang-format on */

enum { FIELD_LIMIT = 11, DEEPEST = CKPT_TEXTPROTO_DEEPEST, LONGEST_TEXT = 4096, VERSION_SIZE = 64 };

/* By message and field number. TensorFlow never reuses a number, so this suits every release. */
static const uint8_t schema[KIND_COUNT][FIELD_LIMIT] = {
    [SAVED_MODEL] = {[2] = META_GRAPH},
    [META_GRAPH] =
        {[1] = META_INFO, GRAPH, SAVER, COLLECTION_PAIR, SIGNATURE_PAIR, ASSET, OBJECT_GRAPH},
    [META_INFO] = {[1] = TEXT, OP_LIST, FLAT, TEXT, VERSION, TEXT},
    [SAVER] = {[1] = TEXT, TEXT, TEXT},
    [ASSET] = {[1] = FLAT, ASSET_NAME},
    [KERAS_METADATA] = {[1] = KERAS_OBJECT},
    [KERAS_OBJECT] = {[3] = TEXT, TEXT, TEXT, FLAT},
    [GRAPH] = {[1] = NODE, LIBRARY, [4] = FLAT},
    [NODE] = {[1] = TEXT, TEXT, TEXT, TEXT, ATTRIBUTE},
    [LIBRARY] = {[1] = FUNCTION, TEXT_PAIR},
    [FUNCTION] = {[1] = OP, [3] = NODE, TEXT_PAIR, ATTRIBUTE, TEXT_PAIR, FLAT},
    [OP_LIST] = {[1] = OP},
    [OP] = {[1] = TEXT, OP_ARGUMENT, OP_ARGUMENT, OP_ATTRIBUTE},
    [OP_ARGUMENT] = {[1] = TEXT, [4] = TEXT},
    [OP_ATTRIBUTE] = {[1] = TEXT, TEXT, ATTRIBUTE_VALUE, [7] = ATTRIBUTE_VALUE},
    [TEXT_PAIR] = {[1] = TEXT, TEXT},
    [ATTRIBUTE] = {[1] = TEXT, ATTRIBUTE_VALUE},
    [ATTRIBUTE_VALUE] = {[1] = ATTRIBUTE_LIST, [7] = SHAPE, TENSOR, TEXT, NAMED_ATTRIBUTES},
    [ATTRIBUTE_LIST] = {[7] = SHAPE, TENSOR, NAMED_ATTRIBUTES},
    [NAMED_ATTRIBUTES] = {[1] = TEXT, ATTRIBUTE},
    [SHAPE] = {[2] = FLAT},
    [TENSOR] = {[2] = SHAPE},
    [COLLECTION_PAIR] = {[1] = COLLECTION_KEY, COLLECTION},
    [COLLECTION] = {[1] = FLAT, FLAT, FLAT, FLAT, ANY_LIST},
    [ANY_LIST] = {[1] = ANY},
    [ANY] = {[1] = TEXT, ANY_VALUE},
    [SIGNATURE_PAIR] = {[1] = TEXT, SIGNATURE},
    [SIGNATURE] = {[1] = MESSAGE_PAIR, MESSAGE_PAIR, TEXT},
    [MESSAGE_PAIR] = {[1] = TEXT, FLAT},
    [OBJECT_GRAPH] = {[1] = OBJECT, MESSAGE_PAIR},
    [OBJECT] = {[1] = REFERENCE, [3] = FLAT, FLAT, FLAT, FLAT, FLAT, FLAT, FLAT, FLAT},
    [REFERENCE] = {[2] = TEXT},
};

/* Text is balanced without a schema, so only the fields that tell something are named. */
static const struct {
    kind message;
    const char *name;
    kind field;
} text_schema[] = {
    {SAVED_MODEL, "meta_graphs", META_GRAPH},
    {META_GRAPH, "meta_info_def", META_INFO},
    {META_GRAPH, "graph_def", GRAPH},
    {META_GRAPH, "saver_def", SAVER},
    {META_GRAPH, "collection_def", COLLECTION_PAIR},
    {META_GRAPH, "asset_file_def", ASSET},
    {META_INFO, "tensorflow_version", VERSION},
    {GRAPH, "node", NODE},
    {ASSET, "filename", ASSET_NAME},
    {COLLECTION_PAIR, "key", COLLECTION_KEY},
    {COLLECTION_PAIR, "value", COLLECTION},
    {COLLECTION, "any_list", ANY_LIST},
    {ANY_LIST, "value", ANY},
    {ANY, "value", ANY_VALUE},
    {ANY, "type.googleapis.com/tensorflow.AssetFileDef", ASSET},
};

typedef struct {
    ckpt_job *job;
    ckpt_tf_graph graph;

    /* A collection's key may follow its items, so those count as assets until it has ended. */
    size_t assets_before_collection;
    bool collects_assets;
} walk;

static void enter(walk *state, kind message)
{
    state->graph.graph_count += message == GRAPH;
    state->graph.node_count += message == NODE;
    if (message == COLLECTION_PAIR) {
        state->assets_before_collection = state->graph.assets.count;
        state->collects_assets = false;
    }
}

static void leave(walk *state, kind message)
{
    if (message == COLLECTION_PAIR && !state->collects_assets)
        state->graph.assets.count = state->assets_before_collection;
}

static void walk_binary(walk *state, ckpt_cursor message, kind type, size_t depth);

static void read_leaf(walk *state, kind leaf, ckpt_bytes bytes)
{
    ckpt_arena *arena = ckpt_scratch(state->job);
    ckpt_fault of_another_type = {0};
    if (leaf == ASSET_NAME && bytes.size)
        CKPT_PUSH(arena, &state->graph.assets, ckpt_arena_text(arena, bytes));
    else if (leaf == COLLECTION_KEY)
        state->collects_assets = ckpt_bytes_is(bytes, "saved_model_assets");
    else if (leaf == ANY_VALUE)
        walk_binary(state, ckpt_cursor_over(bytes, 0, &of_another_type), ASSET, 0);
    else if (leaf == VERSION && bytes.size && bytes.size <= VERSION_SIZE)
        ckpt_declare_writer(state->job, "TensorFlow %s", ckpt_arena_text(arena, bytes));
}

static void walk_binary(walk *state, ckpt_cursor message, kind type, size_t depth)
{
    if (depth > DEEPEST) {
        ckpt_cursor_fail(&message, CKPT_FAULT_LIMIT, "messages nest over 100 deep");
        return;
    }
    enter(state, type);
    for (ckpt_proto_field field; ckpt_proto_next(&message, &field);) {
        bool is_known = field.type == CKPT_PROTO_BYTES && field.number < FIELD_LIMIT;
        kind inner = is_known ? schema[type][field.number] : UNKNOWN;
        state->graph.has_saver |= type == SAVER;
        if (inner >= FLAT) {
            walk_binary(state, field.body, inner, depth + 1);
        } else if (inner != UNKNOWN && field.value <= LONGEST_TEXT) {
            ckpt_bytes bytes = ckpt_proto_bytes(&field);
            if (inner != ANY_VALUE && ckpt_utf8_valid_size(bytes) < bytes.size)
                ckpt_cursor_malformed(&field.body, "a name is not UTF-8");
            else
                read_leaf(state, inner, bytes);
        }
    }
    leave(state, type);
}

static kind kind_named(kind message, const char *name)
{
    for (size_t i = 0; i < CKPT_COUNT(text_schema); i++)
        if (text_schema[i].message == message && ckpt_text_is(name, text_schema[i].name))
            return text_schema[i].field;
    return UNKNOWN;
}

static void walk_text(walk *state, ckpt_cursor text, kind type)
{
    ckpt_textproto parser = {.cursor = text};
    kind open[DEEPEST + 1] = {type};
    enter(state, type);
    for (ckpt_textproto_field field; ckpt_textproto_next(&parser, &field);) {
        kind inner = kind_named(open[field.depth], field.name);
        state->graph.has_saver |= open[field.depth] == SAVER;
        if (field.kind == CKPT_TEXTPROTO_OPEN) {
            open[field.depth + 1] = inner;
            enter(state, inner);
        } else if (field.kind == CKPT_TEXTPROTO_CLOSE) {
            leave(state, inner);
        } else {
            read_leaf(state, inner, field.value);
        }
    }
}

ckpt_tf_graph ckpt_tf_read_graph(ckpt_job *job, ckpt_entry *file, ckpt_tf_document document,
                                 bool is_text)
{
    static const kind roots[] = {
        [CKPT_TF_SAVED_MODEL] = SAVED_MODEL,
        [CKPT_TF_META_GRAPH] = META_GRAPH,
        [CKPT_TF_GRAPH] = GRAPH,
        [CKPT_TF_KERAS_METADATA] = KERAS_METADATA,
    };
    walk state = {.job = job};
    ckpt_fault fault = {0};
    if (is_text)
        walk_text(&state, ckpt_open(job, file, &fault), roots[document]);
    else
        walk_binary(&state, ckpt_open(job, file, &fault), roots[document], 0);
    if (fault.kind != CKPT_FAULT_NONE)
        ckpt_flag_fault(job, file, &fault, NULL);
    else if (document != CKPT_TF_KERAS_METADATA && state.graph.graph_count == 0)
        ckpt_flag(job, CKPT_TRUNCATED, ckpt_at(file, file->stat.size),
                  "it ends after %s, before any graph", ckpt_size_text(file->stat.size).text);
    return state.graph;
}

/* `.meta` files */

static bool is_text_meta_graph(ckpt_bytes head)
{
    head = ckpt_bytes_trim(head);
    return ckpt_bytes_starts(head, CKPT_LITERAL("meta_info_def")) ||
           ckpt_bytes_starts(head, CKPT_LITERAL("graph_def"));
}

bool ckpt_tf_opens_fields(ckpt_bytes head, const char *tags)
{
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_cursor_over(head, 0, &fault);
    uint64_t outer = UINT64_MAX, size = 0;
    for (; *tags; tags++, outer = size)
        if (!ckpt_cursor_expect(&cursor, (ckpt_bytes){(const uint8_t *)tags, 1}, NULL) ||
            !ckpt_cursor_varint(&cursor, &size) || size >= outer)
            return false;
    return size > 0;
}

bool ckpt_tf_is_meta_graph(ckpt_job *job, ckpt_entry *file)
{
    if (!ckpt_is_file(file))
        return false;
    /* The name of the first operation in meta_info_def, or that of the first node. */
    ckpt_bytes head = ckpt_head(job, file);
    return ckpt_tf_opens_fields(head, "\x0a\x12\x0a\x0a") ||
           ckpt_tf_opens_fields(head, "\x12\x0a\x0a") || is_text_meta_graph(head);
}

bool ckpt_tf_is_own_meta(ckpt_job *job, ckpt_entry *file)
{
    enum { PICKLE_PROTO = 0x80 };
    if (!file || ckpt_is_folder(file))
        return false;
    /* Training scripts keep their settings under this name too, as JSON or a pickle. */
    ckpt_bytes head = ckpt_head(job, file);
    return head.size == 0 || (head.data[0] != '{' && head.data[0] != PICKLE_PROTO);
}

ckpt_tf_graph ckpt_tf_take_meta(ckpt_job *job, ckpt_entry *file, ckpt_role role)
{
    ckpt_take(job, file, role);
    bool is_text = is_text_meta_graph(ckpt_head(job, file));
    return ckpt_tf_read_graph(job, file, CKPT_TF_META_GRAPH, is_text);
}
