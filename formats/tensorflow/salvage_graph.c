#include "tensorflow/salvage_graph.h"

#include "tensorflow/salvage_writer.h"

enum { GRAPH_NODES = 1, NODE_ATTRIBUTES = 2, ATTRIBUTE_KEY = 3 };

/* An attribute with several tensors may have only the start of their keys. */
static bool is_whole(ckpt_cursor attribute, const ckpt_tf_survivors *whole)
{
    for (ckpt_proto_field field; ckpt_proto_next(&attribute, &field);)
        if (ckpt_proto_is(&field, ATTRIBUTE_KEY, CKPT_PROTO_BYTES))
            return whole->has(whole->context, ckpt_proto_bytes(&field));
    return true;
}

/* An object, such as a table with its keys and values, restores from all its attributes or none. */
static void prune_node(ckpt_tf_draft *pruned, ckpt_cursor node, const ckpt_tf_survivors *whole)
{
    bool has_all = true;
    ckpt_cursor ahead = node;
    for (ckpt_proto_field field; ckpt_proto_next(&ahead, &field);)
        if (ckpt_proto_is(&field, NODE_ATTRIBUTES, CKPT_PROTO_BYTES))
            has_all &= is_whole(field.body, whole);
    pruned->buffer.count = 0;
    for (ckpt_proto_field field; ckpt_proto_next(&node, &field);)
        if (has_all || field.number != NODE_ATTRIBUTES)
            ckpt_tf_add_passed(pruned, &node, &field);
}

/* See elements.h for the layout and its CRC. */
static ckpt_bytes as_string_tensor(ckpt_arena *arena, ckpt_bytes text, uint32_t *crc)
{
    uint8_t covered[2 * sizeof(uint32_t)];
    ckpt_store_le(covered, text.size, sizeof(uint32_t));
    uint32_t guard = ckpt_crc_mask(ckpt_crc32c(0, (ckpt_bytes){covered, sizeof(uint32_t)}));
    ckpt_store_le(covered + sizeof(uint32_t), guard, sizeof guard);
    *crc = ckpt_crc32c(ckpt_crc32c(0, (ckpt_bytes){covered, sizeof covered}), text);
    ckpt_tf_draft tensor = {arena};
    ckpt_tf_add_varint(&tensor, text.size);
    ckpt_tf_add_u32le(&tensor, guard);
    ckpt_tf_add_bytes(&tensor, text);
    return ckpt_tf_draft_bytes(&tensor);
}

ckpt_bytes ckpt_tf_prune_graph(ckpt_arena *arena, ckpt_bytes stored, const ckpt_tf_survivors *whole,
                               uint32_t *crc)
{
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_cursor_over(stored, 0, &fault);
    uint64_t size;
    if (!ckpt_cursor_varint(&cursor, &size) || !ckpt_cursor_skip(&cursor, sizeof(uint32_t)) ||
        size != ckpt_cursor_left(&cursor) || size > UINT32_MAX)
        return (ckpt_bytes){0};
    ckpt_tf_draft graph = {arena}, node = {arena};
    for (ckpt_proto_field field; ckpt_proto_next(&cursor, &field);) {
        if (!ckpt_proto_is(&field, GRAPH_NODES, CKPT_PROTO_BYTES)) {
            ckpt_tf_add_passed(&graph, &cursor, &field);
            continue;
        }
        prune_node(&node, field.body, whole);
        ckpt_tf_add_field(&graph, GRAPH_NODES, CKPT_PROTO_BYTES, node.buffer.count);
        ckpt_tf_add_bytes(&graph, ckpt_tf_draft_bytes(&node));
    }
    return fault.kind ? (ckpt_bytes){0} : as_string_tensor(arena, ckpt_tf_draft_bytes(&graph), crc);
}
