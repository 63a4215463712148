/* The links of a group: in a symbol table, in messages of its header, or in a fractal heap. */
#include "keras/hdf5/heap.h"
#include "keras/hdf5/object.h"

enum { HEAP_HEADER_SIZE = 32, NODE_PREFIX_SIZE = 8, ENTRY_SIZE = 40, SOFT_LINK_ENTRY = 2 };

static const ckpt_h5_structure heap_header = {"a heap of names", "HEAP", 0};
static const ckpt_h5_structure heap_data = {"a block of names"};
static const ckpt_h5_structure symbol_node = {"a symbol table node", "SNOD", 1};

typedef struct {
    ckpt_h5 *h5;
    ckpt_h5_links *links;
    ckpt_bytes names;
    uint64_t names_offset;
} group;

/* The library follows this list whenever it opens the group. A block is the next one and a size. */
static bool check_free_list(const group *g, uint64_t next)
{
    enum { END = 1, BLOCK_SIZE = 16 };
    for (size_t left = g->names.size / BLOCK_SIZE; next != END && next != CKPT_H5_UNDEFINED;
         left--) {
        if (!left || !ckpt_fits(next, BLOCK_SIZE, g->names.size) ||
            !ckpt_fits(next, ckpt_load_u64le(g->names.data + next + 8), g->names.size))
            return CKPT_H5_MALFORMED(g->h5, g->names_offset,
                                     "a heap of names has a broken list of free space");
        next = ckpt_load_u64le(g->names.data + next);
    }
    return true;
}

static bool load_names(group *g, uint64_t address)
{
    const uint8_t *header = ckpt_h5_load(g->h5, &heap_header, address, HEAP_HEADER_SIZE);
    if (!header)
        return false;
    uint64_t size = ckpt_load_u64le(header + 8), data_address = ckpt_load_u64le(header + 24);
    g->names = (ckpt_bytes){ckpt_h5_load(g->h5, &heap_data, data_address, size), size};
    g->names_offset = g->h5->base + data_address;
    return g->names.data && check_free_list(g, ckpt_load_u64le(header + 16));
}

/* The name at `position` in the heap, which the bytes at `offset` ask for. */
static bool find_name(const group *g, uint64_t position, uint64_t offset, ckpt_bytes *name)
{
    ckpt_bytes rest = ckpt_bytes_after(g->names, position);
    *name = ckpt_bytes_first(rest, ckpt_bytes_find(rest, CKPT_LITERAL("\0")));
    if (name->size == rest.size)
        return CKPT_H5_MALFORMED(g->h5, offset, "a name runs past the end of its heap");
    return ckpt_h5_spend(g->h5, name->size);
}

/* Names are looked up by bisection, so one that is out of order cannot be opened. */
static bool read_entries(const group *g, ckpt_cursor entries, ckpt_bytes after, ckpt_bytes up_to)
{
    while (ckpt_cursor_left(&entries)) {
        uint64_t offset = entries.offset;
        ckpt_bytes entry;
        ckpt_h5_link link;
        if (!ckpt_cursor_take(&entries, ENTRY_SIZE, &entry) ||
            !find_name(g, ckpt_load_u64le(entry.data), offset, &link.name))
            return false;
        if (ckpt_bytes_compare(link.name, after) <= 0 || ckpt_bytes_compare(link.name, up_to) > 0)
            return CKPT_H5_MALFORMED(g->h5, offset,
                                     "the name \"%.*s\" is out of order in its group",
                                     (int)ckpt_min(link.name.size, 80), link.name.data);
        link.address = ckpt_load_u64le(entry.data + 8);
        if (ckpt_load_u32le(entry.data + 16) == SOFT_LINK_ENTRY)
            link.address = CKPT_H5_UNDEFINED;
        if (!CKPT_PUSH(g->h5->arena, g->links, link))
            return false;
        after = link.name;
    }
    return true;
}

static bool read_symbol_node(void *context, ckpt_cursor record, uint64_t position)
{
    (void)position;
    const group *g = context;
    uint64_t offset = record.offset, left_key, address, right_key;
    if (!ckpt_cursor_u64le(&record, &left_key) || !ckpt_cursor_u64le(&record, &address) ||
        !ckpt_cursor_u64le(&record, &right_key))
        return false;
    const uint8_t *node = ckpt_h5_peek(g->h5, &symbol_node, address, NODE_PREFIX_SIZE);
    if (!node)
        return false;
    uint64_t size = ENTRY_SIZE * (uint64_t)ckpt_load_u16le(node + 6);
    node = ckpt_h5_load(g->h5, &symbol_node, address, NODE_PREFIX_SIZE + size);
    ckpt_bytes after, up_to;
    if (!node || !find_name(g, left_key, offset, &after) ||
        !find_name(g, right_key, offset, &up_to))
        return false;
    ckpt_cursor entries =
        ckpt_h5_cursor(g->h5, node + NODE_PREFIX_SIZE, size, address + NODE_PREFIX_SIZE);
    if (!read_entries(g, entries, after, up_to))
        return false;
    /* The key is the node's last name, which shows when the node has lost entries. */
    return (size && ckpt_bytes_equal(g->links->items[g->links->count - 1].name, up_to)) ||
           CKPT_H5_MALFORMED(g->h5, g->h5->base + address,
                             "a symbol table node should end with \"%.*s\", but lacks that name",
                             (int)ckpt_min(up_to.size, 80), up_to.data);
}

static bool read_symbol_table(group *g, ckpt_cursor body)
{
    uint64_t tree, heap;
    return ckpt_cursor_u64le(&body, &tree) && ckpt_cursor_u64le(&body, &heap) &&
           load_names(g, heap) &&
           ckpt_h5_walk_old_tree(g->h5, tree, CKPT_H5_GROUP_TREE, sizeof(uint64_t),
                                 (ckpt_h5_visitor){read_symbol_node, g});
}

static bool read_link(void *context, ckpt_cursor body, uint64_t position)
{
    enum { NAME_WIDTH = 3, HAS_ORDER = 1 << 2, HAS_KIND = 1 << 3, HAS_ENCODING = 1 << 4, HARD = 0 };
    (void)position;
    const group *g = context;
    uint8_t version, flags, kind = HARD;
    uint64_t name_size;
    ckpt_h5_link link = {.address = CKPT_H5_UNDEFINED};
    return ckpt_h5_read_version(g->h5, &body, "a link", 1, &version) &&
           ckpt_cursor_u8(&body, &flags) && (!(flags & HAS_KIND) || ckpt_cursor_u8(&body, &kind)) &&
           ckpt_cursor_skip(&body, (flags & HAS_ORDER ? 8 : 0) + (flags & HAS_ENCODING ? 1 : 0)) &&
           ckpt_cursor_uint_le(&body, (size_t)1 << (flags & NAME_WIDTH), &name_size) &&
           ckpt_cursor_take(&body, name_size, &link.name) &&
           (kind != HARD || ckpt_cursor_u64le(&body, &link.address)) &&
           CKPT_PUSH(g->h5->arena, g->links, link);
}

bool ckpt_h5_read_links(ckpt_h5 *h5, const ckpt_h5_header *header, ckpt_h5_links *links)
{
    group g = {h5, links};
    const ckpt_h5_message *info = ckpt_h5_find_message(header, CKPT_H5_LINK_INFO);
    const ckpt_h5_message *table = ckpt_h5_find_message(header, CKPT_H5_SYMBOL_TABLE);
    if (!info)
        return table ? read_symbol_table(&g, table->body)
                     : CKPT_H5_MALFORMED(h5, h5->object_offset,
                                         "its header describes neither a group nor a dataset");
    for (size_t i = 0; i < header->count; i++)
        if (header->items[i].type == CKPT_H5_LINK && !read_link(&g, header->items[i].body, 0))
            return false;
    return ckpt_h5_walk_dense(h5, info, (ckpt_h5_visitor){read_link, &g});
}
