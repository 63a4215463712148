#include "jax/node.h"

enum { MAGIC_SIZE = 4, HEADER_SIZE = MAGIC_SIZE + 8, LEAST_SIZE = HEADER_SIZE + 2 + 4 };
enum { UNCOMPRESSED, ZSTD };

static const struct {
    const char *magic, *name, *wrong_magic;
} kinds[] = {
    [CKPT_NODE_MANIFEST] = {"\x0c\xdb\x3a\x2a", "manifest", "no OCDBT manifest begins here"},
    [CKPT_NODE_BTREE] = {"\x0c\xdb\x20\xde", "b-tree node", "no OCDBT b-tree node begins here"},
};

/* A manifest is a whole file, so its stated length tells a cut from other damage. */
static bool manifest_fits(ckpt_job *job, ckpt_entry *file)
{
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_cursor_over(ckpt_head(job, file), 0, &fault);
    uint64_t length, size = file->stat.size;
    if (!ckpt_cursor_expect(&cursor, ckpt_bytes_of(kinds[CKPT_NODE_MANIFEST].magic),
                            kinds[CKPT_NODE_MANIFEST].wrong_magic) ||
        !ckpt_cursor_u64le(&cursor, &length)) {
        ckpt_flag_fault(job, file, &fault, NULL);
        return false;
    }
    if (length != size)
        ckpt_flag(job, size < length ? CKPT_TRUNCATED : CKPT_MALFORMED,
                  ckpt_at(file, ckpt_min(size, length)),
                  "it has %" PRIu64 " bytes, but its header says %" PRIu64, size, length);
    return length == size;
}

static bool read_header(ckpt_cursor *cursor, ckpt_node_kind kind, uint64_t *compression)
{
    uint64_t size = ckpt_cursor_left(cursor) + CKPT_JAX_CRC_SIZE, length, version;
    if (!ckpt_cursor_expect(cursor, ckpt_bytes_of(kinds[kind].magic), kinds[kind].wrong_magic) ||
        !ckpt_cursor_u64le(cursor, &length) || !ckpt_cursor_varint(cursor, &version))
        return false;
    if (length != size)
        return ckpt_cursor_malformed(cursor,
                                     "a node's length is not the one that its parent gives");
    if (version != 0)
        return ckpt_cursor_fail(cursor, CKPT_FAULT_UNSUPPORTED, "the OCDBT version is not 0");
    if (!ckpt_cursor_varint(cursor, compression))
        return false;
    return *compression <= ZSTD ||
           ckpt_cursor_fail(cursor, CKPT_FAULT_UNSUPPORTED, "the OCDBT compression is unknown");
}

bool ckpt_node_open(ckpt_job *job, ckpt_entry *file, uint64_t offset, uint64_t size,
                    ckpt_node_kind kind, ckpt_node *node)
{
    *node = (ckpt_node){.arena = ckpt_scratch(job)};
    ckpt_bytes stored, body;
    if ((kind == CKPT_NODE_MANIFEST && !manifest_fits(job, file)) ||
        !ckpt_load(job, file, offset, size, &stored))
        return false;
    if (size < LEAST_SIZE) {
        ckpt_flag(job, CKPT_MALFORMED, ckpt_over(file, offset, size), "%s cannot hold a %s",
                  ckpt_size_text(size).text, kinds[kind].name);
        return false;
    }
    if (!ckpt_jax_crc_holds(job, file, offset, stored, kinds[kind].name))
        return false;
    stored.size -= CKPT_JAX_CRC_SIZE;
    ckpt_cursor envelope = ckpt_cursor_over(stored, offset, &node->fault);
    envelope.nested = true;
    uint64_t compression;
    if (!read_header(&envelope, kind, &compression)) {
        ckpt_flag_fault(job, file, &node->fault, NULL);
        return false;
    }
    uint64_t left = ckpt_cursor_left(&envelope);

    node->body = compression == ZSTD ? ckpt_unpack(job, file, envelope.offset, left,
                                                   CKPT_CODEC_ZSTD, CKPT_UNKNOWN, NULL)
                                     : ckpt_embed(job, file, envelope.offset, left, NULL);
    if (!node->body || !ckpt_load(job, node->body, 0, node->body->stat.size, &body))
        return false;
    node->cursor = ckpt_cursor_over(body, 0, &node->fault);
    node->cursor.nested = true;
    return true;
}

bool ckpt_node_count(ckpt_node *node, uint64_t *count)
{
    return !ckpt_cursor_failed(&node->cursor) && ckpt_cursor_varint(&node->cursor, count) &&
           ckpt_cursor_holds(&node->cursor, *count, 1);
}

static void *allocate(ckpt_node *node, uint64_t count, size_t item_size)
{
    if (ckpt_cursor_failed(&node->cursor))
        return NULL;
    void *items = ckpt_arena_array(node->arena, ckpt_max(count, 1), item_size);
    if (!items)
        ckpt_cursor_fail(&node->cursor, CKPT_FAULT_INTERRUPTED, NULL);
    return items;
}

const uint64_t *ckpt_node_column(ckpt_node *node, uint64_t count)
{
    uint64_t *column = allocate(node, count, sizeof *column);
    for (uint64_t i = 0; column && i < count; i++)
        if (!ckpt_cursor_varint(&node->cursor, &column[i]))
            return NULL;
    return column;
}

const ckpt_bytes *ckpt_node_names(ckpt_node *node, ckpt_bytes inherited, uint64_t count,
                                  const uint64_t *shared, const uint64_t *sizes)
{
    ckpt_bytes *names = allocate(node, count, sizeof *names);
    ckpt_bytes previous = inherited;
    for (uint64_t i = 0; names && i < count; i++) {
        uint64_t kept = i ? shared[i - 1] : 0;
        ckpt_bytes suffix;
        if (kept > previous.size - inherited.size) {
            ckpt_cursor_malformed(&node->cursor, "a name shares more than the one before it has");
            return NULL;
        }
        kept += inherited.size;
        uint8_t *name = ckpt_cursor_take(&node->cursor, sizes[i], &suffix)
                            ? allocate(node, kept + suffix.size + 1, 1)
                            : NULL;
        if (!name)
            return NULL;
        memcpy(name, previous.data, kept);
        memcpy(name + kept, suffix.data, suffix.size);
        names[i] = previous = (ckpt_bytes){name, kept + suffix.size};
    }
    return names;
}

bool ckpt_node_read_files(ckpt_node *node, ckpt_bytes inherited, ckpt_node_files *files)
{
    if (!ckpt_node_count(node, &files->count))
        return false;
    const uint64_t *shared = ckpt_node_column(node, files->count - (files->count > 0));
    const uint64_t *sizes = ckpt_node_column(node, files->count);
    const uint64_t *base_sizes = ckpt_node_column(node, files->count);
    files->paths = ckpt_node_names(node, inherited, files->count, shared, sizes);
    files->bases = allocate(node, files->count, sizeof *files->bases);
    for (uint64_t i = 0; files->bases && i < files->count; i++) {
        ckpt_bytes path = files->paths[i];
        if (base_sizes[i] > path.size - inherited.size)
            return ckpt_cursor_malformed(&node->cursor, "a base path is longer than its path");
        if (memchr(path.data, 0, path.size) || !ckpt_path_stays_inside((const char *)path.data))
            return ckpt_cursor_malformed(&node->cursor, "a data file lies outside the store");
        files->bases[i] = ckpt_bytes_first(path, inherited.size + base_sizes[i]);
    }
    return files->bases != NULL;
}

const uint64_t *ckpt_node_file_ids(ckpt_node *node, const ckpt_node_files *files, uint64_t count)
{
    const uint64_t *ids = ckpt_node_column(node, count);
    for (uint64_t i = 0; ids && i < count; i++) {
        if (ids[i] >= files->count) {
            ckpt_cursor_malformed(&node->cursor, "an entry names a file that is not in the table");
            return NULL;
        }
    }
    return ids;
}

bool ckpt_node_finish(ckpt_node *node)
{
    if (ckpt_cursor_left(&node->cursor))
        ckpt_cursor_malformed(&node->cursor, "bytes follow the last entry");
    return !ckpt_cursor_failed(&node->cursor);
}
