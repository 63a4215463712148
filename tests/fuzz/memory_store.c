#include "fuzz/memory_store.h"

#include <errno.h>

enum { MOST_HOPS = 8 };

#define MTIME (1700000000 * CKPT_SECOND)

typedef struct memory_node {
    const char *name;
    const fuzz_file *file; /* NULL for a folder */
    uint64_t inode;
    struct memory_node *parent, *first, *next;
} node;

static node *child_of(node *folder, ckpt_bytes name)
{
    if (name.size == 0 || ckpt_bytes_is(name, "."))
        return folder;
    if (ckpt_bytes_is(name, ".."))
        return folder->parent ? folder->parent : folder;
    node *child = folder->first;
    while (child && !ckpt_bytes_is(name, child->name))
        child = child->next;
    return child;
}

static node *add(memory_store *self, ckpt_arena *arena, node *at, const char *path,
                 const fuzz_file *file)
{
    for (ckpt_bytes rest = ckpt_bytes_of(path); rest.size;) {
        ckpt_bytes name = ckpt_bytes_split(&rest, '/');
        if (at->file || name.size > NAME_MAX || ckpt_bytes_is(name, ".."))
            return NULL;
        node *child = child_of(at, name);
        if (!child) {
            child = CKPT_NEW(arena, node);
            FUZZ_REQUIRE(child);
            *child = (node){ckpt_arena_text(arena, name), rest.size ? NULL : file,
                            ++self->node_count, at, .next = at->first};
            at->first = child;
        }
        at = child;
    }
    return at;
}

static bool is_link(const node *at)
{
    return at->file && at->file->is_link;
}

static int walk(const memory_store *self, node **at, ckpt_bytes path, unsigned *hops);

static int follow(const memory_store *self, node **at, unsigned *hops)
{
    while (is_link(*at)) {
        ckpt_bytes text = (*at)->file->content;
        *at = (*at)->parent;
        int error = ++*hops > MOST_HOPS ? ELOOP : walk(self, at, text, hops);
        if (error)
            return error;
    }
    return 0;
}

/* A link at the end of the path is not followed. */
static int walk(const memory_store *self, node **at, ckpt_bytes path, unsigned *hops)
{
    if (path.size == 0)
        return ENOENT;
    if (path.data[0] == '/')
        *at = self->root;
    while (path.size) {
        int error = follow(self, at, hops);
        if (error || (*at)->file)
            return error ? error : ENOTDIR;
        if (!(*at = child_of(*at, ckpt_bytes_split(&path, '/'))))
            return ENOENT;
    }
    return 0;
}

static bool fails(void *context)
{
    memory_store *self = context;
    return ++self->operations == self->failing;
}

static int find(const ckpt_store *store, const char *path, bool follows, node **at)
{
    memory_store *self = (memory_store *)store;
    unsigned hops = 0;
    *at = self->home;
    int error = fails(self) ? EIO : walk(self, at, ckpt_bytes_of(path), &hops);
    return error || !follows ? error : follow(self, at, &hops);
}

static ckpt_stat stat_of(const ckpt_store *store, node *named)
{
    node *at = named;
    if (follow((const memory_store *)store, &at, &(unsigned){0}))
        return (ckpt_stat){.kind = CKPT_KIND_DANGLING, .is_link = true};
    return (ckpt_stat){.size = at->file ? at->file->content.size : 0,
                       .mtime = MTIME,
                       .device = 1,
                       .inode = at->inode,
                       .kind = at->file ? CKPT_KIND_FILE : CKPT_KIND_FOLDER,
                       .is_link = is_link(named)};
}

static int memory_list(const ckpt_store *store, const char *path, ckpt_visitor *visit,
                       void *context)
{
    node *folder;
    int error = find(store, path, true, &folder);
    if (error || folder->file)
        return error ? error : ENOTDIR;
    for (node *child = folder->first; child; child = child->next) {
        ckpt_stat stat = stat_of(store, child);
        if (!visit(context, child->name, &stat))
            break;
    }
    return 0;
}

static int memory_stat(const ckpt_store *store, const char *path, ckpt_stat *stat)
{
    node *at;
    int error = find(store, path, false, &at);
    if (!error)
        *stat = stat_of(store, at);
    return error;
}

static int memory_open(const ckpt_store *store, const char *path, ckpt_read_mode mode,
                       ckpt_handle *handle)
{
    node *at;
    int error = mode == CKPT_READ_DIRECT ? EINVAL : find(store, path, true, &at);
    if (error || !at->file)
        return error ? error : EISDIR;
    handle->pointer = at;
    ((memory_store *)store)->open_count++;
    return 0;
}

static int memory_read(const ckpt_store *store, ckpt_handle handle, uint64_t offset, void *buffer,
                       size_t size, size_t *arrived)
{
    if (fails((memory_store *)store))
        return EIO;
    ckpt_bytes content = ((const node *)handle.pointer)->file->content;
    ckpt_bytes part = ckpt_bytes_first(ckpt_bytes_after(content, offset), size);
    if (part.size)
        memcpy(buffer, part.data, part.size);
    *arrived = part.size;
    return 0;
}

static void memory_close(const ckpt_store *store, ckpt_handle handle)
{
    (void)handle;
    ((memory_store *)store)->open_count--;
}

static int memory_read_link(const ckpt_store *store, const char *path, char text[PATH_MAX])
{
    node *at;
    int error = find(store, path, false, &at);
    if (error || !is_link(at))
        return error ? error : EINVAL;
    ckpt_bytes content = ckpt_bytes_first(at->file->content, PATH_MAX - 1);
    *(char *)mempcpy(text, content.data, content.size) = '\0';
    return 0;
}

/* Returns the length that the path needs. */
static size_t spell(const node *at, char path[PATH_MAX])
{
    if (!at->parent)
        return 0;
    size_t size = spell(at->parent, path);
    return size < PATH_MAX ? size + snprintf(path + size, PATH_MAX - size, "/%s", at->name) : size;
}

static int memory_resolve(const ckpt_store *store, const char *path, char resolved[PATH_MAX])
{
    node *at;
    int error = find(store, path, true, &at);
    stpcpy(resolved, "/");
    return error || spell(at, resolved) < PATH_MAX ? error : ENAMETOOLONG;
}

void memory_store_init(memory_store *self, ckpt_arena *arena, const char *home,
                       const fuzz_case *input)
{
    *self = (memory_store){.store = {.list = memory_list,
                                     .stat = memory_stat,
                                     .open = memory_open,
                                     .read = memory_read,
                                     .close = memory_close,
                                     .read_link = memory_read_link,
                                     .resolve = memory_resolve},
                           .heap = {fails, self},
                           .root = CKPT_NEW(arena, node)};
    FUZZ_REQUIRE(self->root);
    self->root->inode = ++self->node_count;
    self->home = add(self, arena, self->root, home, NULL);
    CKPT_EACH (file, &input->files)
        add(self, arena, self->home, file->path, file);
}
