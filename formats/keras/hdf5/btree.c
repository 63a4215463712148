#include "keras/hdf5/index.h"

/* A walk ends at its first fault, so the engine cannot find out by itself which nodes follow. */
static void announce_child(const ckpt_h5 *h5, const uint8_t *pointer)
{
    enum { LEAST_NODE_SIZE = 512 };
    ckpt_announce(h5->job, h5->entry, h5->base + ckpt_load_u64le(pointer), LEAST_NODE_SIZE);
}

/* Version 1 */

enum { OLD_PREFIX_SIZE = 24, ANY_LEVEL = -1 };

typedef struct {
    ckpt_h5 *h5;
    ckpt_h5_tree_type type;
    size_t key_size;
    ckpt_h5_visitor visitor;
} old_tree;

/* The level is a byte that falls with each step, which bounds the recursion. */
static bool walk_old_node(const old_tree *tree, uint64_t address, int wanted_level)
{
    ckpt_h5 *h5 = tree->h5;
    const ckpt_h5_structure structure = {"a B-tree node", "TREE", (uint8_t)tree->type};
    const uint8_t *node = ckpt_h5_peek(h5, &structure, address, OLD_PREFIX_SIZE);
    if (!node)
        return false;
    int level = node[5];
    size_t count = ckpt_load_u16le(node + 6), stride = tree->key_size + CKPT_H5_ADDRESS_SIZE;
    if (wanted_level != ANY_LEVEL && level != wanted_level)
        return CKPT_H5_MALFORMED(h5, h5->base + address,
                                 "expected a B-tree node of level %d, found level %d", wanted_level,
                                 level);
    node = ckpt_h5_load(h5, &structure, address, OLD_PREFIX_SIZE + count * stride + tree->key_size);
    for (size_t i = 0; node && (level || tree->type == CKPT_H5_GROUP_TREE) && i < count; i++)
        announce_child(h5, node + OLD_PREFIX_SIZE + i * stride + tree->key_size);
    for (size_t i = 0, at = OLD_PREFIX_SIZE; node && i < count; i++, at += stride) {
        ckpt_cursor record = ckpt_h5_cursor(h5, node + at, stride + tree->key_size, address + at);
        if (level ? !walk_old_node(tree, ckpt_load_u64le(node + at + tree->key_size), level - 1)
                  : !tree->visitor.visit(tree->visitor.context, record, 0))
            return false;
    }
    return node != NULL;
}

bool ckpt_h5_walk_old_tree(ckpt_h5 *h5, uint64_t address, ckpt_h5_tree_type type, size_t key_size,
                           ckpt_h5_visitor visitor)
{
    return walk_old_node(&(old_tree){h5, type, key_size, visitor}, address, ANY_LEVEL);
}

/* Version 2 */

enum {
    HEADER_SIZE = 38,
    NODE_PREFIX_SIZE = 6,
    NODE_FRAME_SIZE = NODE_PREFIX_SIZE + CKPT_H5_CHECKSUM_SIZE,
    DEPTH_LIMIT = 64, /* each level at least doubles a count of 64 bits */
};

static const ckpt_h5_structure tree_header = {"a B-tree header", "BTHD", 0, true};
static const ckpt_h5_structure inner_node = {"a B-tree node", "BTIN", 0, true};
static const ckpt_h5_structure leaf_node = {"a B-tree leaf", "BTLF", 0, true};

typedef struct {
    ckpt_h5 *h5;
    ckpt_h5_visitor visitor;
    size_t record_size, count_width;
    size_t pointer_size[DEPTH_LIMIT]; /* in a node of each depth */
} new_tree;

/* A pointer to a child counts the records below it, in just as many bytes as a full tree needs. */
static bool measure_pointers(new_tree *tree, uint64_t node_size, size_t depth)
{
    if (depth >= DEPTH_LIMIT || !tree->record_size || node_size < NODE_FRAME_SIZE)
        return false;
    uint64_t room = node_size - NODE_FRAME_SIZE, most_below = room / tree->record_size;
    tree->count_width = ckpt_h5_width(most_below);
    for (size_t i = 1; i <= depth; i++) {
        size_t pointer =
            CKPT_H5_ADDRESS_SIZE + tree->count_width + (i > 1 ? ckpt_h5_width(most_below) : 0);
        if (room < pointer)
            return false;
        uint64_t most = (room - pointer) / (tree->record_size + pointer);
        most_below = (most + 1) * most_below + most;
        tree->pointer_size[i] = pointer;
    }
    return true;
}

static bool walk_new_node(const new_tree *tree, uint64_t address, uint64_t count, size_t depth)
{
    uint64_t pointers_at = NODE_PREFIX_SIZE + count * tree->record_size;
    uint64_t size = pointers_at + (count + 1) * tree->pointer_size[depth] + CKPT_H5_CHECKSUM_SIZE;
    const uint8_t *node = ckpt_h5_load(tree->h5, depth ? &inner_node : &leaf_node, address, size);
    for (uint64_t i = 0; node && depth && i <= count; i++)
        announce_child(tree->h5, node + pointers_at + i * tree->pointer_size[depth]);
    for (uint64_t i = 0; node && i <= count; i++) {
        const uint8_t *pointer = node + pointers_at + i * tree->pointer_size[depth];
        if (depth && !walk_new_node(tree, ckpt_load_u64le(pointer),
                                    ckpt_h5_uint(pointer + CKPT_H5_ADDRESS_SIZE, tree->count_width),
                                    depth - 1))
            return false;
        if (i == count || !tree->visitor.visit)
            continue;
        uint64_t at = NODE_PREFIX_SIZE + i * tree->record_size;
        ckpt_cursor record = ckpt_h5_cursor(tree->h5, node + at, tree->record_size, address + at);
        if (!tree->visitor.visit(tree->visitor.context, record, 0))
            return false;
    }
    return node != NULL;
}

bool ckpt_h5_walk_new_tree(ckpt_h5 *h5, uint64_t address, ckpt_h5_visitor visitor)
{
    const uint8_t *header = ckpt_h5_load(h5, &tree_header, address, HEADER_SIZE);
    if (!header)
        return false;
    new_tree tree = {h5, visitor, .record_size = ckpt_load_u16le(header + 10)};
    size_t depth = ckpt_load_u16le(header + 12);
    uint64_t root = ckpt_load_u64le(header + 16);
    if (!measure_pointers(&tree, ckpt_load_u32le(header + 6), depth))
        return CKPT_H5_MALFORMED(h5, h5->base + address, "a B-tree header gives impossible sizes");
    return root == CKPT_H5_UNDEFINED ||
           walk_new_node(&tree, root, ckpt_load_u16le(header + 24), depth);
}
