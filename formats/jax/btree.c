#include "jax/btree.h"

#include "jax/node.h"

enum { UUID_SIZE = 16, LEVEL_SIZE = 4, TIME_SIZE = 8, GENERATION_DIGITS = 16 };
enum { SINGLE_MANIFEST, NUMBERED_MANIFESTS };
enum { INLINE_VALUE, INDIRECT_VALUE };
enum { STATISTICS_COLUMNS = 3 }; /* keys, tree bytes and indirect bytes */

typedef struct {
    const char *path;
    ckpt_entry *entry;
    ckpt_map node_offsets;
    bool holds_inline;
    uint64_t indirect_count;
    ckpt_bytes first_key; /* of those indirect values */
} data_file;

typedef struct {
    ckpt_job *job;
    ckpt_arena *arena;
    ckpt_keys keys;
    ckpt_map files_by_path;
    CKPT_LIST(data_file *) files;
} tree_walk;

typedef struct {
    ckpt_bytes path, base, key_prefix;
    uint64_t offset, size;
    uint8_t height;
} node_reference;

/* The part of a node that both heights share. */
typedef struct {
    ckpt_node node;
    ckpt_node_files files;
    uint64_t count;
    const uint64_t *subtree_prefixes;
    const ckpt_bytes *keys;
} open_node;

static data_file *file_at(tree_walk *w, ckpt_bytes path)
{
    ckpt_map_value *slot = ckpt_map_put(w->arena, &w->files_by_path, path, NULL);
    if (!slot || slot->pointer)
        return slot ? slot->pointer : NULL;
    data_file *file = CKPT_NEW(w->arena, data_file);
    if (!file || !CKPT_PUSH(w->arena, &w->files, file))
        return NULL;
    file->path = (const char *)path.data;
    ckpt_entry *entry = ckpt_child(w->job, w->keys.folder, file->path);
    file->entry = ckpt_is_file(entry) ? entry : NULL;
    ckpt_take(w->job, file->entry, CKPT_ROLE_INDEX);
    return slot->pointer = file;
}

static bool add_value(tree_walk *w, ckpt_node *node, ckpt_stored value)
{
    size_t count = w->keys.values.count;
    if (count && ckpt_bytes_compare(w->keys.values.items[count - 1].key, value.key) >= 0)
        return ckpt_cursor_malformed(&node->cursor, "the keys are not in ascending order");
    return CKPT_PUSH(w->arena, &w->keys.values, value);
}

static bool read_leaf(tree_walk *w, open_node *leaf, data_file *home)
{
    ckpt_node *node = &leaf->node;
    const uint64_t *sizes = ckpt_node_column(node, leaf->count);
    const uint64_t *kinds = ckpt_node_column(node, leaf->count);
    uint64_t indirect_count = 0;
    for (uint64_t i = 0; kinds && i < leaf->count; i++) {
        if (kinds[i] > INDIRECT_VALUE)
            return ckpt_cursor_malformed(&node->cursor, "a value is neither inline nor indirect");
        indirect_count += kinds[i];
    }
    const uint64_t *ids = ckpt_node_file_ids(node, &leaf->files, indirect_count);
    const uint64_t *offsets = ckpt_node_column(node, indirect_count);
    if (!sizes || !kinds || !ids || !offsets)
        return false;
    for (uint64_t i = 0; i < leaf->count; i++) {
        ckpt_stored value = {leaf->keys[i], node->body, node->cursor.offset, sizes[i]};
        if (kinds[i] == INLINE_VALUE) {
            home->holds_inline = true;
            if (!ckpt_cursor_skip(&node->cursor, value.size))
                return false;
        } else {
            data_file *file = file_at(w, leaf->files.paths[*ids++]);
            if (!file)
                return false;
            if (file->indirect_count++ == 0)
                file->first_key = value.key;
            value.file = file->entry;
            value.offset = *offsets++;
            if (!ckpt_fits(value.offset, value.size, INT64_MAX))
                return ckpt_cursor_malformed(&node->cursor, "a value lies beyond any file's end");
        }
        if (!add_value(w, node, value))
            return false;
    }
    return ckpt_node_finish(node);
}

static void walk_node(tree_walk *w, const node_reference *at);

/* Each child is one lower, so the recursion ends within 255 levels. */
static bool read_interior(tree_walk *w, open_node *parent, const node_reference *at)
{
    ckpt_node *node = &parent->node;
    const uint64_t *ids = ckpt_node_file_ids(node, &parent->files, parent->count);
    const uint64_t *offsets = ckpt_node_column(node, parent->count);
    const uint64_t *sizes = ckpt_node_column(node, parent->count);
    if (!ckpt_node_column(node, STATISTICS_COLUMNS * parent->count) || !ckpt_node_finish(node))
        return false;
    for (uint64_t i = 0; i < parent->count && !ckpt_interrupted(w->job); i++) {
        ckpt_bytes key = parent->keys[i];
        uint64_t shared = parent->subtree_prefixes[i];
        if (shared > key.size - at->key_prefix.size)
            return ckpt_cursor_malformed(&node->cursor,
                                         "a subtree's prefix is longer than its key");
        walk_node(w, &(node_reference){parent->files.paths[ids[i]], parent->files.bases[ids[i]],
                                       ckpt_bytes_first(key, at->key_prefix.size + shared),
                                       offsets[i], sizes[i], (uint8_t)(at->height - 1)});
    }
    return true;
}

static bool read_keys(open_node *opened, const node_reference *at)
{
    ckpt_node *node = &opened->node;
    uint8_t height;
    if (!ckpt_cursor_u8(&node->cursor, &height))
        return false;
    if (height != at->height)
        return ckpt_cursor_malformed(&node->cursor, "the node is not of the height expected here");
    if (!ckpt_node_read_files(node, at->base, &opened->files) ||
        !ckpt_node_count(node, &opened->count))
        return false;
    const uint64_t *shared = ckpt_node_column(node, opened->count - (opened->count > 0));
    const uint64_t *sizes = ckpt_node_column(node, opened->count);
    opened->subtree_prefixes = ckpt_node_column(node, height ? opened->count : 0);
    opened->keys = ckpt_node_names(node, at->key_prefix, opened->count, shared, sizes);
    return opened->keys != NULL;
}

static bool read_node(tree_walk *w, const node_reference *at)
{
    data_file *file = file_at(w, at->path);
    bool is_new;
    if (!file || !ckpt_map_put_number(w->arena, &file->node_offsets, at->offset, &is_new) ||
        !file->entry)
        return false;
    if (!is_new) {
        ckpt_flag(w->job, CKPT_MALFORMED, ckpt_at(file->entry, at->offset),
                  "the b-tree leads to this node twice");
        return false;
    }
    open_node opened;
    if (!ckpt_node_open(w->job, file->entry, at->offset, at->size, CKPT_NODE_BTREE, &opened.node))
        return false;
    bool is_sound = read_keys(&opened, at) &&
                    (at->height ? read_interior(w, &opened, at) : read_leaf(w, &opened, file));
    ckpt_flag_fault(w->job, opened.node.body, &opened.node.fault, NULL);
    return is_sound;
}

static void walk_node(tree_walk *w, const node_reference *at)
{
    if (!read_node(w, at))
        w->keys.is_partial = true;
}

static bool read_configuration(ckpt_cursor *cursor, uint64_t *kind)
{
    uint64_t limit, compression;
    uint8_t arity;
    if (!ckpt_cursor_skip(cursor, UUID_SIZE) || !ckpt_cursor_varint(cursor, kind) ||
        !ckpt_cursor_varint(cursor, &limit) || !ckpt_cursor_varint(cursor, &limit) ||
        !ckpt_cursor_u8(cursor, &arity) || !ckpt_cursor_varint(cursor, &compression))
        return false;
    if (*kind > NUMBERED_MANIFESTS || compression > 1)
        return ckpt_cursor_fail(cursor, CKPT_FAULT_UNSUPPORTED, "the configuration is unknown");
    return ckpt_cursor_skip(cursor, compression ? LEVEL_SIZE : 0);
}

static bool skip_older_versions(ckpt_node *node)
{
    enum { VARINT_COLUMNS = 5, HEIGHT_SIZE = 1 };
    uint64_t count;
    return ckpt_node_count(node, &count) && ckpt_node_column(node, VARINT_COLUMNS * count) &&
           ckpt_cursor_skip(&node->cursor, count * (TIME_SIZE + HEIGHT_SIZE));
}

/* The last of the manifest's versions is the live one. */
static bool read_versions(ckpt_node *node, node_reference *root, uint64_t *key_count)
{
    ckpt_node_files files;
    ckpt_bytes heights;
    uint64_t count;
    if (!ckpt_node_read_files(node, CKPT_LITERAL(""), &files) || !ckpt_node_count(node, &count) ||
        !ckpt_node_column(node, count) || !ckpt_cursor_take(&node->cursor, count, &heights))
        return false;
    if (count == 0)
        return ckpt_cursor_malformed(&node->cursor, "the manifest lists no version");
    const uint64_t *ids = ckpt_node_file_ids(node, &files, count);
    const uint64_t *offsets = ckpt_node_column(node, count);
    const uint64_t *sizes = ckpt_node_column(node, count);
    const uint64_t *statistics = ckpt_node_column(node, STATISTICS_COLUMNS * count);
    if (!statistics || !ckpt_cursor_skip(&node->cursor, count * TIME_SIZE) ||
        !skip_older_versions(node) || !ckpt_node_finish(node))
        return false;
    uint64_t live = count - 1;
    *root = (node_reference){files.paths[ids[live]],
                             files.bases[ids[live]],
                             CKPT_LITERAL(""),
                             offsets[live],
                             sizes[live],
                             heights.data[live]};
    *key_count = statistics[live];
    return true;
}

static ckpt_entry *newest_numbered_manifest(tree_walk *w)
{
    const char *prefix = "manifest.";
    ckpt_entries files = ckpt_children_from(w->job, w->keys.folder, prefix);
    ckpt_entry *newest = NULL;
    CKPT_EACH (file, &files) {
        uint8_t generation[GENERATION_DIGITS / 2];
        ckpt_bytes digits = ckpt_bytes_of((*file)->name + strlen(prefix));
        if (!ckpt_is_file(*file) || !ckpt_hex_decode(digits, generation, sizeof generation))
            continue;
        ckpt_take(w->job, *file, CKPT_ROLE_LITTER);
        newest = *file;
    }
    if (!newest)
        ckpt_flag(w->job, CKPT_MISSING, ckpt_in(w->keys.manifest),
                  "it leaves the versions to numbered manifests, and there is none");
    ckpt_take(w->job, newest, CKPT_ROLE_INDEX);
    return newest;
}

static bool read_manifest(tree_walk *w, ckpt_entry *file, node_reference *root, uint64_t *key_count)
{
    ckpt_node node;
    uint64_t kind;
    if (!file || !ckpt_node_open(w->job, file, 0, file->stat.size, CKPT_NODE_MANIFEST, &node))
        return false;
    bool is_read = read_configuration(&node.cursor, &kind);
    if (is_read && kind == NUMBERED_MANIFESTS && file == w->keys.manifest)
        return read_manifest(w, newest_numbered_manifest(w), root, key_count);
    is_read = is_read && read_versions(&node, root, key_count);
    ckpt_flag_fault(w->job, node.body, &node.fault, NULL);
    return is_read;
}

/* Only a node's CRC covers anything: inline values have one, and indirect values have none. */
static void settle_file(tree_walk *w, const data_file *file)
{
    ckpt_place absent = ckpt_absent(w->keys.folder, file->path);
    if (!file->entry && file->indirect_count)
        ckpt_flag(w->job, CKPT_MISSING, absent, "it does not exist, and held %s, from %s on",
                  ckpt_count_text(file->indirect_count, "chunk").text,
                  ckpt_arena_text(w->arena, file->first_key));
    else if (!file->entry)
        ckpt_flag(w->job, CKPT_MISSING, absent,
                  "it does not exist, and held a node of the tree that says where each array is");
    else if (file->indirect_count || file->holds_inline)
        ckpt_take(w->job, file->entry, CKPT_ROLE_DATA);
    if (file->entry && !file->indirect_count && !w->keys.is_partial)
        ckpt_declare_proven(w->job, file->entry);
}

void ckpt_btree_take_rest(ckpt_job *job, ckpt_entry *folder, ckpt_role role)
{
    static const char *const names[] = {"d", "ocdbt_data", "ocdbt_meta", "ocdbt.process_*", NULL};
    ckpt_entries children = ckpt_children(job, folder);
    CKPT_EACH (child, &children)
        if (ckpt_is_folder(*child) && ckpt_text_matches_any((*child)->name, names))
            ckpt_take_tree(job, *child, role);
}

ckpt_keys ckpt_btree_read(ckpt_job *job, ckpt_entry *folder)
{
    tree_walk w = {job, ckpt_scratch(job), .keys.folder = folder};
    w.keys.manifest = ckpt_require(job, folder, CKPT_OCDBT_MANIFEST, CKPT_ROLE_INDEX);
    node_reference root = {0};
    uint64_t key_count = 0;
    if (!read_manifest(&w, w.keys.manifest, &root, &key_count))
        w.keys.is_partial = true;
    else if (root.offset != UINT64_MAX || root.size != UINT64_MAX)
        walk_node(&w, &root);
    if (!w.keys.is_partial && key_count != w.keys.values.count)
        ckpt_flag(job, CKPT_INCONSISTENT, ckpt_in(w.keys.manifest),
                  "it counts %s, but its tree has %zu", ckpt_count_text(key_count, "key").text,
                  w.keys.values.count);
    CKPT_EACH (file, &w.files)
        settle_file(&w, *file);
    ckpt_btree_take_rest(job, folder, w.keys.is_partial ? CKPT_ROLE_DATA : CKPT_ROLE_LITTER);
    return w.keys;
}
