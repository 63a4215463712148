/* Looking into a parsed pickle, which may be deep, shared and cyclic. */
#include "base/text.h"
#include "wire/pickle.h"

size_t ckpt_pickle_count(const ckpt_pickle *sequence)
{
    bool is_sequence =
        ckpt_pickle_is(sequence, CKPT_PICKLE_TUPLE) || ckpt_pickle_is(sequence, CKPT_PICKLE_LIST);
    return is_sequence ? sequence->items.count : 0;
}

ckpt_pickle *ckpt_pickle_at(const ckpt_pickle *sequence, size_t index)
{
    return index < ckpt_pickle_count(sequence) ? sequence->items.items[index] : NULL;
}

static ckpt_pickle *value_under(const ckpt_pickle *node, const char *key)
{
    if (node && node->is_keyed)
        for (size_t i = node->items.count; i >= 2; i -= 2)
            if (ckpt_text_is(ckpt_pickle_string(node->items.items[i - 2]), key))
                return node->items.items[i - 1];
    return NULL;
}

ckpt_pickle *ckpt_pickle_get(const ckpt_pickle *node, const char *key)
{
    ckpt_pickle *value = value_under(node, key);
    if (value || !ckpt_pickle_is(node, CKPT_PICKLE_CALL))
        return value;
    /* An object with __slots__ has the state (dict or None, slots). */
    const ckpt_pickle *slots = ckpt_pickle_at(node->state, 1);
    return value_under(slots ? slots : node->state, key);
}

const char *ckpt_pickle_string(const ckpt_pickle *node)
{
    bool has_text =
        ckpt_pickle_is(node, CKPT_PICKLE_STRING) || ckpt_pickle_is(node, CKPT_PICKLE_BYTES);
    return has_text ? node->text : NULL;
}

const char *ckpt_pickle_global(const ckpt_pickle *node)
{
    return ckpt_pickle_is(node, CKPT_PICKLE_GLOBAL) ? node->text : NULL;
}

const char *ckpt_pickle_callee(const ckpt_pickle *call)
{
    return ckpt_pickle_is(call, CKPT_PICKLE_CALL) ? ckpt_pickle_global(call->callee) : NULL;
}

bool ckpt_pickle_u64(const ckpt_pickle *node, uint64_t *number)
{
    if (!ckpt_pickle_is(node, CKPT_PICKLE_NUMBER) || node->number < 0)
        return false;
    *number = (uint64_t)node->number;
    return true;
}

bool ckpt_pickle_shape_of(const ckpt_pickle *node, ckpt_pickle_shape *shape)
{
    if (ckpt_pickle_is(node, CKPT_PICKLE_CALL))
        node = ckpt_pickle_at(node->arguments, 0);
    if ((!ckpt_pickle_is(node, CKPT_PICKLE_TUPLE) && !ckpt_pickle_is(node, CKPT_PICKLE_LIST)) ||
        node->items.count > CKPT_PICKLE_MAX_RANK)
        return false;
    shape->rank = (uint32_t)node->items.count;
    for (size_t i = 0; i < shape->rank; i++)
        if (!ckpt_pickle_u64(node->items.items[i], &shape->sizes[i]))
            return false;
    return true;
}

enum { MAX_PATH_SIZE = 1024 };

typedef struct {
    ckpt_pickle *node;
    size_t next; /* its items come first, then its arguments and its state */
    uint16_t path_size;
    bool is_unnumbered; /* the positions in a call's arguments or state mean nothing to people */
} frame;

typedef struct {
    const char *const *omitted_keys;
    CKPT_LIST(frame) frames;
    uint8_t path[MAX_PATH_SIZE];
    size_t path_size;
} walker;

static void add_word(walker *w, const char *word)
{
    for (const char *const *key = w->omitted_keys; *key; key++)
        if (strcmp(word, *key) == 0)
            return;
    if (w->path_size && w->path_size < MAX_PATH_SIZE)
        w->path[w->path_size++] = '.';
    size_t size = strnlen(word, MAX_PATH_SIZE - w->path_size);
    memcpy(w->path + w->path_size, word, size);
    w->path_size += size;
}

static void name_item(walker *w, const frame *parent, size_t index)
{
    const ckpt_pickle *node = parent->node;
    if (node->is_keyed ? index % 2 == 0 : parent->is_unnumbered)
        return;
    const ckpt_pickle *key = node->is_keyed ? node->items.items[index - 1] : NULL;
    const char *word = ckpt_pickle_string(key);
    char digits[24];
    if (!word) {
        int64_t position = (int64_t)(node->is_keyed ? index / 2 : index);
        snprintf(digits, sizeof digits, "%" PRId64,
                 ckpt_pickle_is(key, CKPT_PICKLE_NUMBER) ? key->number : position);
    }
    add_word(w, word ? word : digits);
}

/* Moves to the next child that can hold others, and sets the path. At the end, it has no node. */
static frame next_child(walker *w)
{
    while (w->frames.count) {
        frame *parent = &w->frames.items[w->frames.count - 1];
        const ckpt_pickle *node = parent->node;
        size_t index = parent->next++, count = node->items.count;
        if (index >= count + (node->type == CKPT_PICKLE_CALL ? 2 : 0)) {
            w->frames.count--;
            continue;
        }
        ckpt_pickle *child = index < count    ? node->items.items[index]
                             : index == count ? node->arguments
                                              : node->state;
        if (!child || child->type < CKPT_PICKLE_TUPLE)
            continue;
        w->path_size = parent->path_size;
        if (index < count)
            name_item(w, parent, index);
        return (frame){child, 0, (uint16_t)w->path_size, index >= count};
    }
    return (frame){0};
}

bool ckpt_pickle_walk(ckpt_pickle *root, ckpt_arena *arena, const char *const *omitted_keys,
                      ckpt_pickle_visitor *visitor, void *context)
{
    walker w = {.omitted_keys = omitted_keys};
    for (frame at = {root}; at.node; at = next_child(&w)) {
        if (at.node->type >= CKPT_PICKLE_CALL &&
            !visitor(context, at.node, (ckpt_bytes){w.path, w.path_size}))
            return false;
        if (!at.node->is_visited && !CKPT_PUSH(arena, &w.frames, at))
            return false;
        at.node->is_visited = true;
    }
    return true;
}
