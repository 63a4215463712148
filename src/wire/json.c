#include "wire/json.h"

#include "wire/json_pull.h"

/* An array or an object whose closing bracket is still to come. */
typedef struct {
    ckpt_json *node, *last;
} open_node;

static bool has_children(const ckpt_json *node)
{
    return node->type == CKPT_JSON_ARRAY || node->type == CKPT_JSON_OBJECT;
}

static ckpt_json *new_node(ckpt_arena *arena, const ckpt_json_token *token, ckpt_bytes key)
{
    ckpt_json *node = ckpt_arena_alloc(arena, sizeof *node);
    if (!node)
        return NULL;
    bool has_text = token->type == CKPT_JSON_STRING || token->type == CKPT_JSON_NUMBER;
    *node = (ckpt_json){.type = token->type,
                        .offset = token->offset,
                        .key = key,
                        .text = has_text ? ckpt_json_token_text(token, arena) : CKPT_LITERAL("")};
    return arena->state == CKPT_ARENA_OK ? node : NULL;
}

static void append(open_node *parent, ckpt_json *child)
{
    *(parent->last ? &parent->last->next : &parent->node->first) = child;
    parent->last = child;
    parent->node->count++;
}

/* NULL at the closing bracket, and on a fault. */
static ckpt_json *next_child(ckpt_json_reader *reader, ckpt_arena *arena, const ckpt_json *parent)
{
    ckpt_json_token token;
    ckpt_bytes key = CKPT_LITERAL("");
    if (!ckpt_json_next(reader, &token))
        return NULL;
    if (parent->type == CKPT_JSON_OBJECT) {
        key = ckpt_json_token_text(&token, arena);
        if (!ckpt_json_next(reader, &token))
            return NULL;
    }
    ckpt_json *child = new_node(arena, &token, key);
    if (!child)
        ckpt_cursor_fail(reader->cursor, CKPT_FAULT_INTERRUPTED, NULL);
    return child;
}

const ckpt_json *ckpt_json_subtree(ckpt_json_reader *reader, const ckpt_json_token *token,
                                   ckpt_arena *arena)
{
    ckpt_json *root = new_node(arena, token, CKPT_LITERAL(""));
    if (!root) {
        ckpt_cursor_fail(reader->cursor, CKPT_FAULT_INTERRUPTED, NULL);
        return NULL;
    }
    open_node open[CKPT_JSON_MAX_DEPTH];
    open[0] = (open_node){root, NULL};
    uint64_t used_before = arena->used;
    for (size_t depth = has_children(root); depth > 0;) {
        if (!ckpt_arena_admits(arena, arena->used - used_before)) {
            ckpt_cursor_fail(reader->cursor, CKPT_FAULT_INTERRUPTED, NULL);
            break;
        }
        ckpt_json *child = next_child(reader, arena, open[depth - 1].node);
        if (!child) {
            depth--;
            continue;
        }
        append(&open[depth - 1], child);
        if (has_children(child))
            open[depth++] = (open_node){child, NULL};
    }
    return ckpt_cursor_failed(reader->cursor) ? NULL : root;
}

const ckpt_json *ckpt_json_parse(ckpt_cursor *cursor, ckpt_arena *arena, ckpt_json_dialect dialect)
{
    ckpt_json_reader reader = ckpt_json_begin(cursor, dialect);
    ckpt_json_token token;
    if (!ckpt_json_next(&reader, &token))
        return NULL;
    const ckpt_json *root = ckpt_json_subtree(&reader, &token, arena);
    return ckpt_json_finish(&reader) ? root : NULL;
}

const ckpt_json *ckpt_json_member(const ckpt_json *object, const char *key)
{
    if (!ckpt_json_is(object, CKPT_JSON_OBJECT))
        return NULL;
    const ckpt_json *found = NULL;
    ckpt_bytes wanted = ckpt_bytes_of(key);
    CKPT_JSON_EACH (member, object)
        if (ckpt_bytes_equal(member->key, wanted))
            found = member;
    return found;
}

const char *ckpt_json_string(const ckpt_json *value)
{
    return ckpt_json_is(value, CKPT_JSON_STRING) ? (const char *)value->text.data : NULL;
}

bool ckpt_json_u64(const ckpt_json *value, uint64_t *number)
{
    return ckpt_json_is(value, CKPT_JSON_NUMBER) && ckpt_bytes_decimal(value->text, number);
}
