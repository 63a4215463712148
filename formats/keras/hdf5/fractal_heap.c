/*
 * A fractal heap spreads one space of positions over a table of blocks. Its rows double in size,
 * and beyond a limit each block is such a table again. Huge objects lie outside, in a B-tree.
 */
#include "keras/hdf5/heap.h"

enum {
    HEADER_SIZE = 146,
    BLOCK_PREFIX_SIZE = 13, /* signature, version and the header's address */
    CHECKSUMS_BLOCKS = 1 << 1,
    MOST_POSITION_BITS = 48, /* the library uses 32 for links and 40 for attributes */
};

enum { MANAGED_OBJECT, HUGE_OBJECT };

static const ckpt_h5_structure heap_header = {"a fractal heap", "FRHP", 0, true};
static const ckpt_h5_structure indirect_block = {"a table of heap blocks", "FHIB", 0, true};
static const ckpt_h5_structure direct_block = {"a heap block", "FHDB", 0};
static const ckpt_h5_structure huge_object = {"a heap object"};

typedef struct {
    uint64_t position, size, address;
    const uint8_t *data;
} block;

typedef struct {
    ckpt_h5 *h5;
    ckpt_h5_visitor visitor;
    bool holds_links, has_checksums;
    size_t id_size, position_width, length_width;
    uint64_t columns, first_size, largest_direct_size;
    CKPT_LIST(block) blocks; /* by position */
    ckpt_map huge_objects;   /* their records in the B-tree, by id */
} fractal_heap;

static bool load_direct(fractal_heap *heap, block b)
{
    ckpt_h5 *h5 = heap->h5;
    uint8_t *data = ckpt_h5_load(h5, &direct_block, b.address, b.size);
    if (!data)
        return false;
    if (heap->has_checksums) {
        uint8_t *field = data + BLOCK_PREFIX_SIZE + heap->position_width;
        uint32_t stored = ckpt_load_u32le(field);
        memset(field, 0, CKPT_H5_CHECKSUM_SIZE);
        if (!ckpt_h5_verify(h5, direct_block.name, h5->base + b.address, (ckpt_bytes){data, b.size},
                            stored))
            return false;
    }
    b.data = data;
    return CKPT_PUSH(h5->arena, &heap->blocks, b);
}

/* An inner table has fewer rows than the one that holds it, which bounds the recursion. */
static bool load_table(fractal_heap *heap, uint64_t address, uint64_t position, unsigned rows)
{
    size_t prefix_size = BLOCK_PREFIX_SIZE + heap->position_width;
    uint64_t count = rows * heap->columns;
    const uint8_t *table =
        ckpt_h5_load(heap->h5, &indirect_block, address,
                     prefix_size + count * CKPT_H5_ADDRESS_SIZE + CKPT_H5_CHECKSUM_SIZE);
    for (uint64_t i = 0; table && i < count; i++) {
        unsigned row = (unsigned)(i / heap->columns);
        block b = {position, heap->first_size << (row ? row - 1 : 0),
                   ckpt_load_u64le(table + prefix_size + i * CKPT_H5_ADDRESS_SIZE)};
        position += b.size;
        if (b.address == CKPT_H5_UNDEFINED)
            continue;
        unsigned inner_rows = row - (unsigned)ckpt_min(row, ckpt_h5_log2(heap->columns));
        if (b.size <= heap->largest_direct_size
                ? !load_direct(heap, b)
                : !load_table(heap, b.address, b.position, inner_rows))
            return false;
    }
    return table != NULL;
}

/* A record is an address, a size and an id. */
static bool note_huge_object(void *context, ckpt_cursor record, uint64_t position)
{
    (void)position;
    fractal_heap *heap = context;
    const uint8_t *fields = ckpt_cursor_peek(&record, 3 * sizeof(uint64_t));
    ckpt_map_value *slot = fields ? ckpt_map_put_number(heap->h5->arena, &heap->huge_objects,
                                                        ckpt_load_u64le(fields + 16), NULL)
                                  : NULL;
    if (slot)
        slot->pointer = (void *)fields;
    return slot != NULL;
}

static bool load_heap(fractal_heap *heap, uint64_t address)
{
    enum { SMALLEST_BLOCK = 32 };
    ckpt_h5 *h5 = heap->h5;
    const uint8_t *header = ckpt_h5_peek(h5, &heap_header, address, HEADER_SIZE);
    if (!header)
        return false;
    uint64_t filters_size = ckpt_load_u16le(header + 7);
    header = ckpt_h5_load(h5, &heap_header, address,
                          HEADER_SIZE + (filters_size ? 12 + filters_size : 0));
    if (!header)
        return false;
    if (filters_size)
        return CKPT_H5_UNSUPPORTED(h5, h5->base + address, "a compressed heap is not read");

    heap->has_checksums = (header[9] & CHECKSUMS_BLOCKS) != 0;
    heap->columns = ckpt_load_u16le(header + 110);
    heap->first_size = ckpt_load_u64le(header + 112);
    heap->largest_direct_size = ckpt_load_u64le(header + 120);
    unsigned position_bits = ckpt_load_u16le(header + 128), rows = ckpt_load_u16le(header + 140);
    if (position_bits > MOST_POSITION_BITS || heap->first_size < SMALLEST_BLOCK ||
        !ckpt_h5_is_power_of_two(heap->columns) ||
        rows + ckpt_h5_log2(heap->first_size) > position_bits + 1)
        return CKPT_H5_MALFORMED(h5, h5->base + address, "a fractal heap gives impossible sizes");
    heap->position_width = (position_bits + 7) / 8;
    heap->length_width = ckpt_min((ckpt_h5_log2(heap->largest_direct_size) + 7) / 8,
                                  ckpt_h5_width(ckpt_load_u32le(header + 10)));

    uint64_t huge_tree = ckpt_load_u64le(header + 22), root = ckpt_load_u64le(header + 132);
    if (huge_tree != CKPT_H5_UNDEFINED &&
        !ckpt_h5_walk_new_tree(h5, huge_tree, (ckpt_h5_visitor){note_huge_object, heap}))
        return false;
    if (root == CKPT_H5_UNDEFINED)
        return true;
    return rows ? load_table(heap, root, 0, rows)
                : load_direct(heap, (block){0, heap->first_size, root});
}

static int locate(const void *key, const void *item)
{
    uint64_t position = *(const uint64_t *)key;
    const block *b = item;
    return position < b->position ? -1 : position - b->position >= b->size;
}

static bool absent(fractal_heap *heap, const ckpt_cursor *id)
{
    return CKPT_H5_MALFORMED(heap->h5, id->offset, "an index names an object that its heap lacks");
}

static bool find_managed(fractal_heap *heap, ckpt_cursor id, ckpt_cursor *object)
{
    uint64_t position, size;
    if (!ckpt_cursor_uint_le(&id, heap->position_width, &position) ||
        !ckpt_cursor_uint_le(&id, heap->length_width, &size))
        return false;
    const block *b = heap->blocks.count ? bsearch(&position, heap->blocks.items, heap->blocks.count,
                                                  sizeof(block), locate)
                                        : NULL;
    if (!b || !ckpt_fits(position - b->position, size, b->size))
        return absent(heap, &id);
    uint64_t at = position - b->position;
    *object = ckpt_h5_cursor(heap->h5, b->data + at, size, b->address + at);
    return ckpt_h5_spend(heap->h5, size);
}

static bool find_huge(fractal_heap *heap, ckpt_cursor id, ckpt_cursor *object)
{
    uint64_t number;
    if (!ckpt_cursor_uint_le(&id, ckpt_cursor_left(&id), &number))
        return false;
    const ckpt_map_value *slot = ckpt_map_get_number(&heap->huge_objects, number);
    if (!slot)
        return absent(heap, &id);
    const uint8_t *record = slot->pointer;
    uint64_t address = ckpt_load_u64le(record), size = ckpt_load_u64le(record + 8);
    const uint8_t *data = ckpt_h5_load(heap->h5, &huge_object, address, size);
    *object = ckpt_h5_cursor(heap->h5, data, size, address);
    return data != NULL;
}

/* A link's record is a hash and an id; an attribute's is an id, its message's flags, and more. */
static bool visit_name(void *context, ckpt_cursor record, uint64_t position)
{
    enum { HASH_SIZE = 4, IS_SHARED = 1 << 1 };
    fractal_heap *heap = context;
    ckpt_cursor id, object = {0};
    uint8_t kind, flags = 0;
    if (!ckpt_cursor_skip(&record, heap->holds_links ? HASH_SIZE : 0) ||
        !ckpt_cursor_sub(&record, heap->id_size, &id) || !ckpt_cursor_u8(&id, &kind) ||
        (!heap->holds_links && !ckpt_cursor_u8(&record, &flags)))
        return false;
    if (flags & IS_SHARED)
        return ckpt_h5_skip_shared(heap->h5, &id);
    if (kind >> 4 > HUGE_OBJECT)
        return CKPT_H5_UNSUPPORTED(heap->h5, id.offset, "a heap object of an unknown kind");
    return (kind >> 4 == HUGE_OBJECT ? find_huge : find_managed)(heap, id, &object) &&
           heap->visitor.visit(heap->visitor.context, object, position);
}

bool ckpt_h5_walk_dense(ckpt_h5 *h5, const ckpt_h5_message *info, ckpt_h5_visitor visitor)
{
    enum { TRACKS_ORDER = 1 << 0, INDEXES_ORDER = 1 << 1 };
    bool holds_links = info->type == CKPT_H5_LINK_INFO;
    size_t order_size = holds_links ? 8 : 2;
    ckpt_cursor body = info->body;
    uint8_t version, flags;
    uint64_t address, by_name, by_order = CKPT_H5_UNDEFINED;
    if (!ckpt_cursor_u8(&body, &version) || !ckpt_cursor_u8(&body, &flags))
        return false;
    if (version)
        return CKPT_H5_UNSUPPORTED(h5, info->body.offset, "an index of names has version %d",
                                   version);
    if (!ckpt_cursor_skip(&body, flags & TRACKS_ORDER ? order_size : 0) ||
        !ckpt_cursor_u64le(&body, &address) || !ckpt_cursor_u64le(&body, &by_name) ||
        (flags & INDEXES_ORDER && !ckpt_cursor_u64le(&body, &by_order)))
        return false;
    if (address == CKPT_H5_UNDEFINED)
        return true;
    fractal_heap heap = {h5, visitor, holds_links, .id_size = holds_links ? 7 : 8};
    return load_heap(&heap, address) &&
           ckpt_h5_walk_new_tree(h5, by_name, (ckpt_h5_visitor){visit_name, &heap}) &&
           (by_order == CKPT_H5_UNDEFINED ||
            ckpt_h5_walk_new_tree(h5, by_order, (ckpt_h5_visitor){0}));
}
