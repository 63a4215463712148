/*
 * XGBoost models of 1.0 to 3.2, in JSON or UBJSON under any name:
 * https://xgboost.readthedocs.io/en/stable/tutorials/saving_model.html
 *
 *     {learner: {attributes, gradient_booster: {[gbtree:] model: {gbtree_model_param, tree_info,
 *                trees}}, learner_model_param, objective}, version}
 *
 * A tree is a set of lists with an entry for each node, and parameters are strings. A linear model
 * has `weights` instead of trees, and DART weighs its trees by `weight_drop`. The binary format
 * that 3.1 dropped is not recognised.
 *
 * Every cut shows, but there is no checksum: a changed threshold or leaf cannot be detected.
 */
#include <math.h>

#include "formats.h"
#include "reader/remote.h"
#include "trees/document.h"
#include "trees/forest.h"

#define BINARY_OPENING "{L\0\0\0\0\0\0\0\7learner"

/* A tree with vectors for leaves may lack those from LOSS_CHANGES on, or have them longer. */
enum {
    LEFT,
    RIGHT,
    PARENTS,
    FEATURES,
    CONDITIONS,
    DEFAULT_LEFT,
    LOSS_CHANGES,
    HESSIANS,
    BASE_WEIGHTS,
    LEAF_WEIGHTS,
    LIST_COUNT
};

static const char *const list_names[LIST_COUNT] = {
    "left_children", "right_children", "parents",     "split_indices", "split_conditions",
    "default_left",  "loss_changes",   "sum_hessian", "base_weights",  "leaf_weights",
};

typedef enum {
    LEARNER,
    ATTRIBUTES,
    BOOSTER,
    MODEL_PARAMETERS,
    OBJECTIVE,
    MODEL, /* all have these */
    TREES,
    TREE_INFO,
    TREE_COUNT, /* and these, or else WEIGHTS */
    WEIGHTS,
    OPTIONAL,
} part;

typedef struct {
    ckpt_forest forest;
    ckpt_cursor cursor;
    ckpt_either_json document;
    unsigned seen; /* a bit for each part */
    uint64_t stated_tree_count, tree_info_count, feature_count;
    ckpt_numbers lists[LIST_COUNT], version;
} booster;

/* `save_config` writes a learner too, but without attributes. */
static bool begins_as_json_model(ckpt_bytes head)
{
    enum { LEAST_SIZE = sizeof "{\"learner\":{\"a" - 1 };
    static const char opening[] = "{\"learner\":{\"attributes\":";
    size_t matched = 0, at = 0;
    for (; at < head.size && opening[matched]; at++) {
        if (head.data[at] == (uint8_t)opening[matched])
            matched++;
        else if (!head.data[at] || !strchr(" \t\r\n", head.data[at]))
            break;
    }
    /* A program that wrote the document again may have put the members in another order. */
    return !opening[matched] || (at == head.size && matched >= LEAST_SIZE) ||
           (matched && ckpt_bytes_contain(head, "\"gradient_booster\"") &&
            ckpt_bytes_contain(head, "\"tree_info\""));
}

/* XGBoost gives the length of every key as an 'L', which other writers of UBJSON do not. */
static bool begins_as_other_ubjson(ckpt_bytes head)
{
    return head.size >= 2 && (head.data[0] == '[' || (head.data[0] == '{' && head.data[1] &&
                                                      strchr("iUIl#$}", head.data[1])));
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *file)
{
    ckpt_bytes head = ckpt_head(job, file), opening = CKPT_LITERAL(BINARY_OPENING);
    if (ckpt_bytes_starts(head, opening))
        return (ckpt_bid){CKPT_BID_MAGIC};
    if (!ckpt_text_ends(file->name, ".jsonl") && begins_as_json_model(head))
        return (ckpt_bid){CKPT_BID_LIKELY};
    bool is_promised = ckpt_text_ends(file->name, ".ubj") && !begins_as_other_ubjson(head);
    return (ckpt_bid){is_promised ? CKPT_BID_NAME : CKPT_BID_NONE};
}

/* The first releases wrote `default_left` as booleans. */
static void read_numbers(booster *b, ckpt_numbers *numbers)
{
    numbers->count = 0;
    for (ckpt_ubjson_token item; ckpt_either_next(&b->document, &item);) {
        if (item.type == CKPT_JSON_NULL || item.type > CKPT_JSON_NUMBER)
            ckpt_fault_set(b->cursor.fault, CKPT_FAULT_MALFORMED, item.offset, "expected a number");
        else if (!CKPT_PUSH(ckpt_scratch(b->forest.job), numbers, item.number))
            ckpt_cursor_fail(&b->cursor, CKPT_FAULT_INTERRUPTED, NULL);
    }
}

static uint64_t parameter(booster *b, const ckpt_ubjson_token *value)
{
    uint64_t number = 0;
    if (value->type != CKPT_JSON_STRING || !ckpt_bytes_decimal(value->text, &number))
        ckpt_fault_set(b->cursor.fault, CKPT_FAULT_MALFORMED, value->offset,
                       "expected a count, as a string");
    return number;
}

typedef struct {
    uint64_t node_count, leaf_size;
} tree_shape;

static void read_tree_parameters(booster *b, tree_shape *shape)
{
    for (ckpt_either_member member; ckpt_either_next_member(&b->document, &member);) {
        if (ckpt_text_is(member.key, "num_nodes"))
            shape->node_count = parameter(b, &member.value);
        else if (ckpt_text_is(member.key, "size_leaf_vector"))
            shape->leaf_size = parameter(b, &member.value);
        else
            ckpt_either_skip(&b->document, &member.value);
    }
}

static void read_tree_members(booster *b, tree_shape *shape)
{
    for (size_t i = 0; i < LIST_COUNT; i++)
        b->lists[i].count = 0;
    for (ckpt_either_member member; ckpt_either_next_member(&b->document, &member);) {
        size_t list = 0;
        while (list < LIST_COUNT && !ckpt_text_is(member.key, list_names[list]))
            list++;
        if (list < LIST_COUNT && member.value.type == CKPT_JSON_ARRAY)
            read_numbers(b, &b->lists[list]);
        else if (ckpt_text_is(member.key, "tree_param") && member.value.type == CKPT_JSON_OBJECT)
            read_tree_parameters(b, shape);
        else
            ckpt_either_skip(&b->document, &member.value);
    }
}

/* A leaf keeps its value where a split has its threshold, unless that value is a vector. */
static bool read_tree(booster *b, const ckpt_ubjson_token *opening)
{
    uint64_t start = opening->offset;
    tree_shape shape = {0};
    if (opening->type == CKPT_JSON_OBJECT)
        read_tree_members(b, &shape);
    if (ckpt_cursor_failed(&b->cursor))
        return false;
    if (shape.node_count == 0)
        return ckpt_forest_refuse(&b->forest, start, "does not say how many nodes it has");
    bool has_vectors = shape.leaf_size > 1;
    for (size_t i = 0; i < (has_vectors ? LOSS_CHANGES : LEAF_WEIGHTS); i++)
        if (b->lists[i].count != shape.node_count)
            return ckpt_forest_refuse(&b->forest, start, "has %s, but %zu in \"%s\"",
                                      ckpt_count_text(shape.node_count, "node").text,
                                      b->lists[i].count, list_names[i]);
    if (has_vectors)
        CKPT_EACH (value, &b->lists[b->lists[LEAF_WEIGHTS].count ? LEAF_WEIGHTS : BASE_WEIGHTS])
            ckpt_forest_note_value(&b->forest, start, *value);
    return ckpt_forest_add_tree(&b->forest,
                                &(ckpt_decision_tree){{start, b->cursor.offset - start},
                                                      &b->lists[LEFT],
                                                      &b->lists[RIGHT],
                                                      &b->lists[FEATURES],
                                                      has_vectors ? NULL : &b->lists[CONDITIONS]});
}

static void read_trees(booster *b, const ckpt_ubjson_token *value)
{
    (void)value;
    for (ckpt_ubjson_token tree; ckpt_either_next(&b->document, &tree);)
        if (!read_tree(b, &tree))
            ckpt_cursor_fail(&b->cursor, CKPT_FAULT_INTERRUPTED, NULL);
}

static void read_weights(booster *b, const ckpt_ubjson_token *value)
{
    read_numbers(b, &b->lists[LEAF_WEIGHTS]);
    CKPT_EACH (weight, &b->lists[LEAF_WEIGHTS])
        ckpt_forest_note_value(&b->forest, value->offset, *weight);
}

/* One number or a list of them, as a string. Every prediction starts from it. */
static void read_base_score(booster *b, const ckpt_ubjson_token *value)
{
    if (ckpt_bytes_contain(value->text, "NaN"))
        ckpt_forest_note_value(&b->forest, value->offset, NAN);
    if (ckpt_bytes_contain(value->text, "Infinity"))
        ckpt_forest_note_value(&b->forest, value->offset, INFINITY);
}

static void read_tree_info(booster *b, const ckpt_ubjson_token *value)
{
    b->tree_info_count = ckpt_either_skip(&b->document, value);
}

static void read_tree_count(booster *b, const ckpt_ubjson_token *value)
{
    b->stated_tree_count = parameter(b, value);
}

/* Early releases also have an unused parameter of this name, which is 0. */
static void read_feature_count(booster *b, const ckpt_ubjson_token *value)
{
    b->feature_count = ckpt_max(b->feature_count, parameter(b, value));
}

static void read_version(booster *b, const ckpt_ubjson_token *value)
{
    (void)value;
    read_numbers(b, &b->version);
}

static void pass_over(booster *b, const ckpt_ubjson_token *value)
{
    ckpt_either_skip(&b->document, value);
}

static void read_object(booster *b, const ckpt_ubjson_token *value);

/* No key has two meanings in the objects that are entered, so one table serves them all. */
static const struct {
    const char *key;
    ckpt_json_type type;
    part part;
    void (*read)(booster *b, const ckpt_ubjson_token *value);
} members[] = {
    {"learner", CKPT_JSON_OBJECT, LEARNER, read_object},
    {"attributes", CKPT_JSON_OBJECT, ATTRIBUTES, pass_over},
    {"gradient_booster", CKPT_JSON_OBJECT, BOOSTER, read_object},
    {"gbtree", CKPT_JSON_OBJECT, OPTIONAL, read_object},
    {"model", CKPT_JSON_OBJECT, MODEL, read_object},
    {"gbtree_model_param", CKPT_JSON_OBJECT, OPTIONAL, read_object},
    {"num_trees", CKPT_JSON_STRING, TREE_COUNT, read_tree_count},
    {"tree_info", CKPT_JSON_ARRAY, TREE_INFO, read_tree_info},
    {"trees", CKPT_JSON_ARRAY, TREES, read_trees},
    {"weights", CKPT_JSON_ARRAY, WEIGHTS, read_weights},
    {"weight_drop", CKPT_JSON_ARRAY, OPTIONAL, read_weights},
    {"learner_model_param", CKPT_JSON_OBJECT, MODEL_PARAMETERS, read_object},
    {"base_score", CKPT_JSON_STRING, OPTIONAL, read_base_score},
    {"num_feature", CKPT_JSON_STRING, OPTIONAL, read_feature_count},
    {"objective", CKPT_JSON_OBJECT, OBJECTIVE, pass_over},
    {"version", CKPT_JSON_ARRAY, OPTIONAL, read_version},
};

static void read_object(booster *b, const ckpt_ubjson_token *value)
{
    (void)value;
    for (ckpt_either_member member; ckpt_either_next_member(&b->document, &member);) {
        size_t i = 0;
        while (i < CKPT_COUNT(members) &&
               (members[i].type != member.value.type || !ckpt_text_is(member.key, members[i].key)))
            i++;
        if (i < CKPT_COUNT(members))
            b->seen |= 1U << members[i].part;
        (i < CKPT_COUNT(members) ? members[i].read : pass_over)(b, &member.value);
    }
}

static bool has(const booster *b, part wanted)
{
    return b->seen & 1U << wanted;
}

static void check_parts(booster *b)
{
    ckpt_arena *arena = ckpt_scratch(b->forest.job);
    part last_needed = has(b, WEIGHTS) ? MODEL : TREE_COUNT;
    const char *reason = NULL;
    for (size_t i = 0; i < CKPT_COUNT(members) && !reason; i++)
        if (members[i].part <= last_needed && !has(b, members[i].part))
            reason = ckpt_arena_printf(arena, "the model lacks its \"%s\"", members[i].key);
    if (!reason && (b->stated_tree_count != b->forest.tree_count ||
                    b->stated_tree_count != b->tree_info_count))
        reason = ckpt_arena_printf(
            arena, "it declares %s, but has %" PRIu64 ", and %" PRIu64 " in \"tree_info\"",
            ckpt_count_text(b->stated_tree_count, "tree").text, b->forest.tree_count,
            b->tree_info_count);
    if (reason)
        ckpt_fault_set(b->cursor.fault, CKPT_FAULT_MALFORMED, CKPT_UNKNOWN, reason);
}

static bool has_surplus(const booster *b)
{
    ckpt_cursor rest = b->cursor;
    for (ckpt_bytes piece; (piece = ckpt_cursor_available(&rest)).size; rest.offset += piece.size)
        if (ckpt_bytes_trim(piece).size)
            return true;
    return false;
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *file = subject->entry;
    ckpt_fault fault = {0};
    booster b = {{job, file, &fault}, ckpt_open(job, file, &fault)};
    if (ckpt_reject_placeholder(job, file) || !ckpt_may_download(job, file))
        return;
    ckpt_announce(job, file, 0, file->stat.size);
    b.document = ckpt_either_begin(&b.cursor, !begins_as_json_model(ckpt_head(job, file)));
    ckpt_ubjson_token root;
    if (ckpt_either_next(&b.document, &root) && root.type == CKPT_JSON_OBJECT)
        read_object(&b, &root);
    else
        ckpt_fault_set(&fault, CKPT_FAULT_MALFORMED, 0, "expected the object that holds a model");
    bool is_model = has(&b, LEARNER) && (has(&b, BOOSTER) || has(&b, MODEL_PARAMETERS));
    if (!fault.kind && !is_model && !has_surplus(&b)) {
        ckpt_disown(job);
        return;
    }
    check_parts(&b);
    uint64_t left = ckpt_cursor_left(&b.cursor);
    if (!fault.kind && has_surplus(&b))
        ckpt_flag(job, CKPT_TRAILING, ckpt_over(file, b.cursor.offset, left),
                  "has a surplus of %s after the model", ckpt_size_text(left).text);
    if (b.version.count == 3)
        ckpt_declare_writer(job, "XGBoost %.6g.%.6g.%.6g", b.version.items[0], b.version.items[1],
                            b.version.items[2]);
    ckpt_forest_finish(&b.forest, b.feature_count);
}

const ckpt_format ckpt_format_xgboost = {
    .name = "xgboost",
    .title = "XGBoost model",
    .unit = "tree",
    .remedy = "copy the model again, or save it again with save_model",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
