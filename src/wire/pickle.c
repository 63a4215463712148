/* The pickle machine: a stack, marks and a memo, all of inert nodes. */
#include "wire/pickle.h"

#include "base/map.h"
#include "base/text.h"
#include "wire/pickle_joblib.h"
#include "wire/pickle_ops.h"

enum { HIGHEST_PROTOCOL = 5, SHARED_NUMBERS = 256, SPARSE_MEMO_COST = 128 };

typedef struct {
    ckpt_cursor *cursor;
    ckpt_arena *arena;
    ckpt_unpickling *result;
    uint64_t spent;
    uint64_t op_offset;
    CKPT_LIST(ckpt_pickle *) stack, memo;
    CKPT_LIST(size_t) marks;
    ckpt_map sparse_memo; /* indexes that do not count up from 0 */
    uint64_t memo_size;   /* counting what was not kept */
    ckpt_pickle *other, *none, *numbers[SHARED_NUMBERS];

    uint64_t spent_on_joblib;
    size_t layout_depth; /* of the stack up to the dtype or wrapper under construction, or 0 */
    bool is_layout_op;   /* the current opcode may bear on the size of an array */
    bool names_joblib;
} machine;

/* What an opcode took off the stack, valid until the next push. */
typedef struct {
    ckpt_pickle **items;
    size_t count;
} operands;

static bool refuse(const machine *m, const char *reason)
{
    return ckpt_fault_set(m->cursor->fault, CKPT_FAULT_MALFORMED, m->op_offset, reason);
}

static bool afford(machine *m, uint64_t size)
{
    m->spent += size;
    m->result->is_partial |= m->spent > m->result->budget;
    if (!m->result->is_partial || !m->is_layout_op)
        return !m->result->is_partial;
    m->spent_on_joblib += size;
    return m->spent_on_joblib <= m->result->joblib_budget;
}

/* NULL once the budget is spent, which `push` takes for a node of no known type. */
static ckpt_pickle *new_node(machine *m, ckpt_pickle_type type)
{
    ckpt_pickle *node = afford(m, sizeof *node) ? CKPT_NEW(m->arena, ckpt_pickle) : NULL;
    if (node)
        node->type = type;
    return node;
}

static bool push(machine *m, ckpt_pickle *node)
{
    return CKPT_PUSH(m->arena, &m->stack, node ? node : m->other);
}

static size_t depth_above_mark(const machine *m)
{
    return m->stack.count - (m->marks.count ? m->marks.items[m->marks.count - 1] : 0);
}

static ckpt_pickle *top(const machine *m)
{
    if (m->stack.items && depth_above_mark(m))
        return m->stack.items[m->stack.count - 1];
    refuse(m, "a pickle opcode finds the stack empty");
    return NULL;
}

static bool pop(machine *m, uint8_t pops, operands *taken)
{
    size_t depth = depth_above_mark(m);
    if (pops == CKPT_OP_TO_MARK ? m->marks.count == 0 : pops > depth)
        return refuse(m, "a pickle opcode lacks its operands");
    taken->count = pops == CKPT_OP_TO_MARK ? depth : pops;
    m->marks.count -= pops == CKPT_OP_TO_MARK;
    m->stack.count -= taken->count;
    taken->items = taken->count ? m->stack.items + m->stack.count : NULL;
    return true;
}

static bool remember(machine *m, uint64_t index)
{
    ckpt_pickle *node = top(m);
    if (!node)
        return false;
    if (index < m->memo.count) {
        m->memo.items[index] = node;
        return true;
    }
    m->memo_size++;
    if (index == m->memo.count)
        return !afford(m, 2 * sizeof node) || CKPT_PUSH(m->arena, &m->memo, node);
    if (!afford(m, SPARSE_MEMO_COST))
        return true;
    ckpt_map_value *slot = ckpt_map_put_number(m->arena, &m->sparse_memo, index, NULL);
    if (slot)
        slot->pointer = node;
    return slot != NULL;
}

static bool recall(machine *m, uint64_t index)
{
    if (index < m->memo.count)
        return push(m, m->memo.items[index]);
    const ckpt_map_value *slot = ckpt_map_get_number(&m->sparse_memo, index);
    if (!slot && !m->result->is_partial)
        return refuse(m, "the pickle refers to an object that it never stored");
    return push(m, slot ? slot->pointer : NULL);
}

static ckpt_pickle *new_number(machine *m, int64_t number)
{
    bool is_shared = number >= 0 && number < SHARED_NUMBERS;
    if (is_shared && m->numbers[number])
        return m->numbers[number];
    ckpt_pickle *node = new_node(m, CKPT_PICKLE_NUMBER);
    if (node)
        node->number = number;
    if (is_shared)
        m->numbers[number] = node;
    return node;
}

static ckpt_pickle *new_text(machine *m, ckpt_pickle_type type, const ckpt_pickle_op *op)
{
    ckpt_bytes text = {op->text, op->has_text ? op->text_size : 0};
    m->names_joblib |= ckpt_bytes_ends(text, CKPT_LITERAL(CKPT_JOBLIB_WRAPPER));
    ckpt_pickle *node = afford(m, text.size) ? new_node(m, type) : NULL;
    if (node) {
        node->text = op->has_text ? ckpt_arena_text(m->arena, text) : NULL;
        node->offset = op->offset;
        node->size = op->size;
    }
    return node;
}

static ckpt_pickle *new_global(machine *m, operands taken)
{
    const char *module = ckpt_pickle_string(taken.items[0]);
    const char *name = ckpt_pickle_string(taken.items[1]);
    if (!module || !name || !afford(m, strlen(module) + strlen(name)))
        return NULL;
    ckpt_pickle *node = new_node(m, CKPT_PICKLE_GLOBAL);
    if (node)
        node->text = ckpt_arena_printf(m->arena, "%s.%s", module, name);
    return node;
}

/* Containers are stored in the memo while empty, so they are filled in place. */
static bool extend(machine *m, ckpt_pickle *node, operands taken, bool is_keyed)
{
    if (is_keyed && taken.count % 2)
        return refuse(m, "a dict in the pickle has a key without a value");
    if (!node || node->type < CKPT_PICKLE_TUPLE ||
        (node->items.count && node->is_keyed != is_keyed) ||
        !afford(m, 2 * taken.count * sizeof node))
        return true;
    node->is_keyed = is_keyed;
    if (!taken.items)
        return true;
    if (node->items.capacity == 0 && taken.count) {
        node->items.items = ckpt_arena_array(m->arena, taken.count, sizeof node);
        if (!node->items.items)
            return false;
        memcpy(node->items.items, taken.items, taken.count * sizeof node);
        node->items.count = node->items.capacity = taken.count;
        return true;
    }
    for (size_t i = 0; i < taken.count; i++)
        if (!CKPT_PUSH(m->arena, &node->items, taken.items[i]))
            return false;
    return true;
}

static bool push_container(machine *m, ckpt_pickle_type type, operands taken)
{
    ckpt_pickle *node = new_node(m, type);
    return extend(m, node, taken, type == CKPT_PICKLE_DICT) && push(m, node);
}

/* Python 2 hands an OrderedDict its items as a list of pairs. */
static bool adopt_pairs(machine *m, ckpt_pickle *call)
{
    const ckpt_pickle *pairs = ckpt_pickle_at(call->arguments, 0);
    if (!pairs || !ckpt_text_is(ckpt_pickle_callee(call), "collections.OrderedDict"))
        return true;
    for (size_t i = 0; i < ckpt_pickle_count(pairs) && !m->result->is_partial; i++) {
        const ckpt_pickle *pair = ckpt_pickle_at(pairs, i);
        if (ckpt_pickle_count(pair) != 2)
            return true;
        if (!extend(m, call, (operands){pair->items.items, 2}, true))
            return false;
    }
    call->arguments = call->items.count ? NULL : call->arguments;
    return true;
}

static bool push_call(machine *m, ckpt_pickle_type type, ckpt_pickle *callee,
                      ckpt_pickle *arguments)
{
    ckpt_pickle *node = new_node(m, type);
    if (!node)
        return push(m, NULL);
    node->callee = callee;
    node->arguments = arguments;
    if (type == CKPT_PICKLE_PERSISTENT && !CKPT_PUSH(m->arena, &m->result->persistent, node))
        return false;
    return adopt_pairs(m, node) && push(m, node);
}

/* INST names its class in the opcode, and OBJ as its first operand. */
static bool push_instance(machine *m, const ckpt_pickle_op *op, operands taken)
{
    if (!op->size && !taken.count)
        return refuse(m, "a pickle opcode lacks its operands");
    ckpt_pickle *callee = op->size ? new_text(m, CKPT_PICKLE_GLOBAL, op) : taken.items[0];
    if (!op->size)
        taken = (operands){taken.items + 1, taken.count - 1};
    ckpt_pickle *arguments = new_node(m, CKPT_PICKLE_TUPLE);
    return extend(m, arguments, taken, false) && push_call(m, CKPT_PICKLE_CALL, callee, arguments);
}

static bool make_value(machine *m, const ckpt_pickle_op *op, operands taken)
{
    switch (op->action) {
    case CKPT_OP_NONE:
        return push(m, m->none);
    case CKPT_OP_NUMBER:
        return push(m, new_number(m, op->number));
    case CKPT_OP_STRING:
        return push(m, new_text(m, CKPT_PICKLE_STRING, op));
    case CKPT_OP_OLD_STRING:
    case CKPT_OP_BYTES:
        return push(m, new_text(m, CKPT_PICKLE_BYTES, op));
    case CKPT_OP_GLOBAL:
        return push(m, new_text(m, CKPT_PICKLE_GLOBAL, op));
    case CKPT_OP_STACK_GLOBAL:
        return taken.count == 2 && push(m, new_global(m, taken));
    case CKPT_OP_TUPLE:
        return push_container(m, CKPT_PICKLE_TUPLE, taken);
    case CKPT_OP_LIST:
        return push_container(m, CKPT_PICKLE_LIST, taken);
    case CKPT_OP_DICT:
        return push_container(m, CKPT_PICKLE_DICT, taken);
    case CKPT_OP_CALL:
        return taken.count >= 2 && push_call(m, CKPT_PICKLE_CALL, taken.items[0], taken.items[1]);
    case CKPT_OP_INSTANCE:
        return push_instance(m, op, taken);
    case CKPT_OP_PERSISTENT:
        return taken.count == 1 && push_call(m, CKPT_PICKLE_PERSISTENT, NULL, taken.items[0]);
    default:
        return push(m, NULL);
    }
}

static bool take_joblib_array(machine *m, ckpt_pickle *wrapper)
{
    ckpt_pickle *bytes = new_node(m, CKPT_PICKLE_BYTES);
    if (!bytes || m->spent_on_joblib > m->result->joblib_budget)
        return true; /* which `follow_layouts` refuses */
    wrapper->arguments = bytes;
    return ckpt_joblib_take_array(m->cursor, m->arena, wrapper, bytes) &&
           CKPT_PUSH(m->arena, &m->result->joblib_arrays, wrapper);
}

static bool change_top(machine *m, ckpt_pickle_action action, operands taken)
{
    ckpt_pickle *node = top(m);
    if (!node)
        return false;
    if (action != CKPT_OP_BUILD)
        return extend(m, node, taken, action == CKPT_OP_SET_ITEMS);
    if (node->type != CKPT_PICKLE_CALL || !taken.count)
        return true;
    node->state = taken.items[0];
    return !m->result->joblib_budget || !ckpt_joblib_is_wrapper(node) || take_joblib_array(m, node);
}

static bool execute(machine *m, const ckpt_pickle_op *op, operands taken)
{
    switch (op->action) {
    case CKPT_OP_PROTO:
        return op->number <= HIGHEST_PROTOCOL || refuse(m, "expected a pickle protocol up to 5");
    case CKPT_OP_FRAME:
        return ckpt_cursor_holds(m->cursor, (uint64_t)op->number, 1);
    case CKPT_OP_STOP:
        m->result->root = taken.count ? taken.items[0] : NULL;
        return (m->stack.count == 0 && m->marks.count == 0) ||
               refuse(m, "the pickle stops with objects still under construction");
    case CKPT_OP_MARK:
        return CKPT_PUSH(m->arena, &m->marks, m->stack.count);
    case CKPT_OP_POP:
        return pop(m, depth_above_mark(m) ? 1 : CKPT_OP_TO_MARK, &taken);
    case CKPT_OP_DROP:
        return true;
    case CKPT_OP_DUP:
        return top(m) && push(m, top(m));
    case CKPT_OP_PUT:
        return remember(m, (uint64_t)op->number);
    case CKPT_OP_MEMOIZE:
        return remember(m, m->memo_size);
    case CKPT_OP_GET:
        return recall(m, (uint64_t)op->number);
    case CKPT_OP_APPEND:
    case CKPT_OP_SET_ITEMS:
    case CKPT_OP_BUILD:
        return change_top(m, op->action, taken);
    default:
        return make_value(m, op, taken);
    }
}

/* A word or a class that is stored early may be recalled for an array much later. */
static bool bears_on_layouts(const machine *m, const ckpt_pickle_op *op)
{
    if (m->layout_depth || op->action == CKPT_OP_GLOBAL || op->action == CKPT_OP_STACK_GLOBAL)
        return true;
    if (op->action == CKPT_OP_PUT || op->action == CKPT_OP_MEMOIZE)
        return m->stack.count && m->stack.items[m->stack.count - 1] != m->other;
    return (op->action == CKPT_OP_STRING || op->action == CKPT_OP_OLD_STRING) && op->has_text &&
           ckpt_joblib_is_word((ckpt_bytes){op->text, op->text_size});
}

/* A dtype or a wrapper is under construction from when its class is pushed until its BUILD. */
static bool follow_layouts(machine *m, const ckpt_pickle_op *op)
{
    size_t depth = m->stack.count;
    if (depth < m->layout_depth || (op->action == CKPT_OP_BUILD && depth == m->layout_depth))
        m->layout_depth = 0;
    if (!m->layout_depth && depth && ckpt_joblib_is_layout_class(m->stack.items[depth - 1]))
        m->layout_depth = depth;
    return !m->names_joblib || m->spent_on_joblib <= m->result->joblib_budget ||
           ckpt_cursor_fail(m->cursor, CKPT_FAULT_LIMIT,
                            "it has too many arrays to keep in memory; raise --max-memory");
}

static bool step(machine *m, ckpt_pickle_op *op)
{
    bool reads_joblib = m->result->joblib_budget > 0;
    operands taken;
    m->op_offset = m->cursor->offset;
    if (!ckpt_pickle_take_op(m->cursor, op))
        return false;
    m->is_layout_op = reads_joblib && bears_on_layouts(m, op);
    return pop(m, op->pops, &taken) && execute(m, op, taken) &&
           (!reads_joblib || follow_layouts(m, op));
}

bool ckpt_pickle_parse(ckpt_cursor *cursor, ckpt_arena *arena, ckpt_unpickling *unpickling)
{
    machine m = {.cursor = cursor,
                 .arena = arena,
                 .result = unpickling,
                 .other = CKPT_NEW(arena, ckpt_pickle),
                 .none = CKPT_NEW(arena, ckpt_pickle)};
    if (m.none)
        m.none->type = CKPT_PICKLE_NONE;
    unpickling->is_partial = unpickling->budget == 0;
    ckpt_pickle_op op;
    while (m.other && m.none && arena->state == CKPT_ARENA_OK && step(&m, &op))
        if (op.action == CKPT_OP_STOP)
            return true;
    unpickling->root = NULL;
    return ckpt_cursor_fail(cursor, CKPT_FAULT_INTERRUPTED, NULL);
}
