#include "store/archive/archive.h"

#include <errno.h>

#include "base/text.h"

enum { MOST_HOPS = 40 };

typedef struct node {
    ckpt_bytes path;
    const char *name;
    struct node *parent, *first_child, *next;
    ckpt_packed_kind kind;
    int64_t mtime;
    const char *link;
    ckpt_content *content;
} node;

static node *node_at(const ckpt_archive *archive, ckpt_bytes path)
{
    return ckpt_map_find(&archive->nodes, path);
}

/* Appends a component to the `*size` bytes of `path`. */
static bool extend(char path[PATH_MAX], size_t *size, ckpt_bytes name)
{
    if (name.size + 2 >= PATH_MAX - *size)
        return false;
    if (*size)
        path[(*size)++] = '/';
    memcpy(path + *size, name.data, name.size);
    *size += name.size;
    return true;
}

static const node *child_of(const ckpt_archive *archive, const node *folder, ckpt_bytes name)
{
    if (name.size == 0 || ckpt_bytes_is(name, "."))
        return folder;
    if (ckpt_bytes_is(name, ".."))
        return folder->parent;
    char path[PATH_MAX];
    size_t size = folder->path.size;
    memcpy(path, folder->path.data, size);
    return extend(path, &size, name) ? node_at(archive, (ckpt_bytes){(uint8_t *)path, size}) : NULL;
}

/* Follows every link on the way, and one at the end if `to_the_end`. At most MOST_HOPS deep. */
static const node *follow(const ckpt_archive *archive, const node *at, const char *path,
                          bool to_the_end, unsigned *hops)
{
    for (ckpt_bytes rest = ckpt_bytes_of(path); at && rest.size;) {
        ckpt_bytes name = ckpt_bytes_split(&rest, '/');
        at = at->kind == CKPT_PACKED_FOLDER ? child_of(archive, at, name) : NULL;
        if (at && at->kind == CKPT_PACKED_SYMLINK && (rest.size || to_the_end))
            at = ++*hops > MOST_HOPS || at->link[0] == '/' || !at->link[0]
                     ? NULL
                     : follow(archive, at->parent, at->link, true, hops);
    }
    return at;
}

/* The node spelled exactly so, if only folders lead to it: one hash, however deep it lies. */
static const node *plainly_at(const ckpt_archive *archive, const char *path)
{
    const node *found = node_at(archive, ckpt_bytes_of(path + (path[0] == '/')));
    for (const node *above = found ? found->parent : NULL; above; above = above->parent)
        if (above->kind != CKPT_PACKED_FOLDER)
            return NULL;
    return found;
}

static const node *find(const ckpt_store *store, const char *path, bool to_the_end)
{
    const ckpt_archive *archive = (const ckpt_archive *)store;
    const node *plain = plainly_at(archive, path);
    if (plain && plain->kind != CKPT_PACKED_SYMLINK)
        return plain;
    return follow(archive, node_at(archive, CKPT_LITERAL("")), path, to_the_end, &(unsigned){0});
}

static ckpt_stat stat_of(const ckpt_store *store, const node *at)
{
    bool is_link = at->kind == CKPT_PACKED_SYMLINK;
    if (is_link)
        at = follow((const ckpt_archive *)store, at->parent, at->name, true, &(unsigned){0});
    if (!at)
        return (ckpt_stat){.kind = CKPT_KIND_DANGLING, .is_link = true};
    ckpt_kind kind = at->kind == CKPT_PACKED_FOLDER ? CKPT_KIND_FOLDER : CKPT_KIND_SPECIAL;
    return (ckpt_stat){.size = at->content ? at->content->size : 0,
                       .mtime = at->mtime,
                       .device = 1,
                       .inode = at->content ? (uintptr_t)at->content : (uintptr_t)at,
                       .kind = at->content ? CKPT_KIND_FILE : kind,
                       .is_link = is_link};
}

static int list_folder(const ckpt_store *store, const char *path, ckpt_visitor *visit,
                       void *context)
{
    const node *folder = find(store, path, true);
    if (!folder || folder->kind != CKPT_PACKED_FOLDER)
        return folder ? ENOTDIR : ENOENT;
    for (const node *child = folder->first_child; child; child = child->next) {
        ckpt_stat stat = stat_of(store, child);
        if (!visit(context, child->name, &stat))
            break;
    }
    return 0;
}

static int stat_path(const ckpt_store *store, const char *path, ckpt_stat *stat)
{
    const node *at = find(store, path, false);
    if (at)
        *stat = stat_of(store, at);
    return at ? 0 : ENOENT;
}

static int read_link(const ckpt_store *store, const char *path, char text[PATH_MAX])
{
    const node *at = find(store, path, false);
    if (!at || at->kind != CKPT_PACKED_SYMLINK)
        return at ? EINVAL : ENOENT;
    return snprintf(text, PATH_MAX, "%s", at->link) < PATH_MAX ? 0 : ENAMETOOLONG;
}

static int resolve(const ckpt_store *store, const char *path, char resolved[PATH_MAX])
{
    const node *at = find(store, path, true);
    if (at)
        (void)snprintf(resolved, PATH_MAX, "/%.*s", (int)at->path.size, (char *)at->path.data);
    return at ? 0 : ENOENT;
}

/* No device lies behind a member, so a direct read is an ordinary one. */
static int open_file(const ckpt_store *store, const char *path, ckpt_read_mode mode,
                     ckpt_handle *handle)
{
    (void)mode;
    handle->pointer = (void *)ckpt_archive_content(store, path);
    return handle->pointer ? 0 : ENOENT;
}

static void close_file(const ckpt_store *store, ckpt_handle handle)
{
    (void)store;
    (void)handle;
}

static int recover(ckpt_archive *archive, const ckpt_content *content)
{
    pthread_mutex_lock(&archive->lock);
    if (!archive->has_tried)
        archive->recovery_error = archive->recover(archive->context);
    archive->has_tried = true;
    pthread_mutex_unlock(&archive->lock);
    if (content->location != CKPT_PASSED_OVER)
        return 0;
    return archive->recovery_error ? archive->recovery_error : EIO;
}

/* Where a range stands in the spool if it lies in the excerpt; otherwise CKPT_UNKNOWN. */
static uint64_t excerpt_offset(const ckpt_content *content, uint64_t offset, size_t size)
{
    uint64_t tail_start = content->size - content->tail_size;
    if (ckpt_fits(offset, size, content->head_size))
        return content->excerpt_offset + offset;
    return offset >= tail_start ? content->excerpt_offset + content->head_size + offset - tail_start
                                : CKPT_UNKNOWN;
}

static int read_file(const ckpt_store *store, ckpt_handle handle, uint64_t offset, void *buffer,
                     size_t size, size_t *arrived)
{
    ckpt_archive *archive = (ckpt_archive *)store;
    const ckpt_content *content = handle.pointer;
    *arrived = size = offset < content->size ? ckpt_min(size, content->size - offset) : 0;
    if (size == 0)
        return 0;
    if (content->location == CKPT_IN_SOURCE)
        return archive->source->read(archive->source, content->offset + offset, buffer, arrived);
    if (content->location == CKPT_PASSED_OVER) {
        uint64_t kept_at = excerpt_offset(content, offset, size);
        if (kept_at != CKPT_UNKNOWN)
            return ckpt_spool_read(&archive->spool, kept_at, buffer, size);
        int error = recover(archive, content);
        if (error)
            return error;
    }
    return ckpt_spool_read(&archive->spool, content->offset + offset, buffer, size);
}

const ckpt_content *ckpt_archive_content(const ckpt_store *store, const char *path)
{
    const node *at = store->read == read_file ? find(store, path, true) : NULL;
    return at ? at->content : NULL;
}

/* A folder until it is told otherwise. `path` is borrowed. */
static node *new_node(ckpt_archive *archive, node *parent, ckpt_bytes path)
{
    node *made = CKPT_NEW(archive->arena, node);
    ckpt_map_value *value = made ? ckpt_map_put(archive->arena, &archive->nodes, path, NULL) : NULL;
    if (!value)
        return NULL;
    value->pointer = made;
    *made = (node){.path = path, .name = "", .parent = parent, .kind = CKPT_PACKED_FOLDER};
    if (parent) {
        size_t start = parent->path.size + (parent->path.size > 0);
        made->name = ckpt_arena_text(archive->arena, ckpt_bytes_after(path, start));
        made->next = parent->first_child;
        parent->first_child = made;
    }
    return made;
}

static ckpt_bytes folder_of(ckpt_bytes path)
{
    const uint8_t *slash = memrchr(path.data, '/', path.size);
    return ckpt_bytes_first(path, slash ? (size_t)(slash - path.data) : 0);
}

/* Makes the folders on the way too. */
static node *ensure_node(ckpt_archive *archive, ckpt_bytes path)
{
    ckpt_bytes known = path;
    node *at = node_at(archive, known);
    for (; !at; at = node_at(archive, known))
        known = folder_of(known);
    if (known.size < path.size)
        path = ckpt_arena_copy(archive->arena, path);
    while (at && at->path.size < path.size) {
        size_t start = at->path.size + 1;
        size_t size = ckpt_bytes_find(ckpt_bytes_after(path, start), CKPT_LITERAL("/"));
        at = new_node(archive, at, ckpt_bytes_first(path, start + size));
    }
    return archive->arena->state == CKPT_ARENA_OK ? at : NULL;
}

/* Empty for the root, and for a path that no file system would take. */
static ckpt_bytes tidy(const char *path, char tidied[PATH_MAX])
{
    size_t size = 0;
    for (ckpt_bytes rest = ckpt_bytes_of(path); rest.size;) {
        ckpt_bytes name = ckpt_bytes_split(&rest, '/');
        if (name.size && !ckpt_bytes_is(name, ".") && !ckpt_bytes_is(name, "..") &&
            !extend(tidied, &size, name))
            return CKPT_LITERAL("");
    }
    return (ckpt_bytes){(const uint8_t *)tidied, size};
}

ckpt_content *ckpt_archive_add(ckpt_archive *archive, const ckpt_packed *member)
{
    char buffer[PATH_MAX];
    ckpt_bytes path = tidy(member->path, buffer);
    node *at = path.size ? ensure_node(archive, path) : NULL;
    if (!at || (at->first_child && member->kind != CKPT_PACKED_FOLDER))
        return NULL;
    at->mtime = member->mtime;
    at->link = ckpt_arena_string(archive->arena, member->link ? member->link : "");
    if (member->kind == CKPT_PACKED_HARD_LINK) {
        const node *original = node_at(archive, tidy(at->link, buffer));
        bool is_linkable = original && original->kind != CKPT_PACKED_FOLDER;
        at->kind = is_linkable ? original->kind : CKPT_PACKED_SYMLINK;
        at->link = is_linkable ? original->link : "";
        at->content = is_linkable ? original->content : NULL;
        /* cpio stores the bytes with the last of the names. */
        return member->size && member->size != CKPT_UNKNOWN ? at->content : NULL;
    }
    at->kind = member->kind;
    at->content = at->kind == CKPT_PACKED_FILE ? CKPT_NEW(archive->arena, ckpt_content) : NULL;
    return at->content;
}

bool ckpt_archive_init(ckpt_archive *archive, ckpt_arena *arena, const ckpt_source *source,
                       uint64_t spool_limit)
{
    *archive = (ckpt_archive){
        .store = {.list = list_folder,
                  .stat = stat_path,
                  .open = open_file,
                  .read = read_file,
                  .close = close_file,
                  .read_link = read_link,
                  .resolve = resolve},
        .arena = arena,
        .source = source,
        .spool = ckpt_spool_make(spool_limit),
    };
    pthread_mutex_init(&archive->lock, NULL);
    return new_node(archive, NULL, CKPT_LITERAL("")) != NULL;
}

void ckpt_archive_release(ckpt_archive *archive)
{
    pthread_mutex_destroy(&archive->lock);
    ckpt_spool_release(&archive->spool);
}
