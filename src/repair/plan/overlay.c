#include "repair/plan/overlay.h"

#include <errno.h>

/* A file that was added, or a folder above one. */
typedef struct node {
    const char *path;
    const ckpt_source *bytes;
    int64_t mtime;
    struct node *children, *next;
} node;

typedef struct {
    const ckpt_source *draft; /* NULL for a file of the inner store */
    ckpt_handle inner;
} open_file;

static const ckpt_overlay *overlay_of(const ckpt_store *store)
{
    return (const ckpt_overlay *)store;
}

static node *node_at(const ckpt_overlay *overlay, const char *path)
{
    const ckpt_map_value *found = ckpt_map_get(&overlay->nodes, ckpt_bytes_of(path));
    return found ? found->pointer : NULL;
}

/* Something that is missing is taken for a file, until something else is missing within it. */
static const ckpt_source *bytes_of(const node *shown)
{
    return shown && !shown->children ? shown->bytes : NULL;
}

static ckpt_stat stat_of(const node *shown, bool is_link)
{
    const ckpt_source *bytes = bytes_of(shown);
    if (!bytes)
        return (ckpt_stat){.kind = CKPT_KIND_FOLDER};
    /* An identity of its own, since its hard links keep their old bytes. */
    return (ckpt_stat){.size = bytes->size,
                       .mtime = shown->mtime,
                       .device = UINT64_MAX,
                       .inode = (uintptr_t)bytes,
                       .is_link = is_link};
}

static bool is_hidden(const ckpt_overlay *overlay, const char *path, bool is_folder)
{
    return overlay->hides && overlay->hides(overlay->context, path, is_folder);
}

static int overlay_stat(const ckpt_store *store, const char *path, ckpt_stat *stat)
{
    const ckpt_store *inner = overlay_of(store)->inner;
    const node *shown = node_at(overlay_of(store), path);
    int error = inner->stat(inner, path, stat);
    if (is_hidden(overlay_of(store), path, !error && stat->kind == CKPT_KIND_FOLDER))
        error = ENOENT;
    if (!shown || (error ? error != ENOENT : !bytes_of(shown)))
        return error;
    *stat = stat_of(shown, !error && stat->is_link);
    return 0;
}

typedef struct {
    const ckpt_overlay *overlay;
    const char *folder; /* empty for the root */
    ckpt_visitor *visit;
    void *context;
    bool is_stopped;
} listing;

static bool visit_unless_shown(void *context, const char *name, const ckpt_stat *stat)
{
    listing *list = context;
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", list->folder, name);
    list->is_stopped = !node_at(list->overlay, path) &&
                       !is_hidden(list->overlay, path, stat->kind == CKPT_KIND_FOLDER) &&
                       !list->visit(list->context, name, stat);
    return !list->is_stopped;
}

static int overlay_list(const ckpt_store *store, const char *path, ckpt_visitor *visit,
                        void *context)
{
    const ckpt_store *inner = overlay_of(store)->inner;
    const node *folder = node_at(overlay_of(store), path);
    listing list = {overlay_of(store), path[1] ? path : "", visit, context};
    int error = is_hidden(list.overlay, path, true)
                    ? ENOENT
                    : inner->list(inner, path, visit_unless_shown, &list);
    if (!folder)
        return error;
    error = error == ENOENT ? 0 : error;
    for (const node *child = folder->children; child && !error && !list.is_stopped;
         child = child->next) {
        ckpt_stat stat;
        error = overlay_stat(store, child->path, &stat);
        list.is_stopped = !error && !visit(context, ckpt_path_name(child->path), &stat);
    }
    return error;
}

static int overlay_open(const ckpt_store *store, const char *path, ckpt_read_mode mode,
                        ckpt_handle *handle)
{
    const ckpt_store *inner = overlay_of(store)->inner;
    open_file *file = calloc(1, sizeof *file);
    if (!file)
        return ENOMEM;
    file->draft = bytes_of(node_at(overlay_of(store), path));
    int error = file->draft ? 0 : inner->open(inner, path, mode, &file->inner);
    if (error)
        free(file);
    else
        handle->pointer = file;
    return error;
}

static int overlay_read(const ckpt_store *store, ckpt_handle handle, uint64_t offset, void *buffer,
                        size_t size, size_t *arrived)
{
    const ckpt_store *inner = overlay_of(store)->inner;
    const open_file *file = handle.pointer;
    if (!file->draft)
        return inner->read(inner, file->inner, offset, buffer, size, arrived);
    *arrived = ckpt_min(size, file->draft->size - ckpt_min(offset, file->draft->size));
    return ckpt_source_read(file->draft, offset, buffer, *arrived);
}

static void overlay_close(const ckpt_store *store, ckpt_handle handle)
{
    const ckpt_store *inner = overlay_of(store)->inner;
    open_file *file = handle.pointer;
    if (!file->draft)
        inner->close(inner, file->inner);
    free(file);
}

static int overlay_read_link(const ckpt_store *store, const char *path, char text[PATH_MAX])
{
    const ckpt_store *inner = overlay_of(store)->inner;
    return inner->read_link(inner, path, text);
}

static int overlay_resolve(const ckpt_store *store, const char *path, char resolved[PATH_MAX])
{
    const ckpt_store *inner = overlay_of(store)->inner;
    const node *shown = node_at(overlay_of(store), path);
    int error = inner->resolve(inner, path, resolved);
    if (!shown || bytes_of(shown) || !(error || is_hidden(overlay_of(store), path, true)))
        return error;
    return snprintf(resolved, PATH_MAX, "%s", path) < PATH_MAX ? 0 : ENAMETOOLONG;
}

static node *add_node(ckpt_overlay *overlay, ckpt_arena *arena, const char *path)
{
    node *made = node_at(overlay, path);
    if (made)
        return made;
    made = CKPT_NEW(arena, node);
    ckpt_map_value *slot =
        made ? ckpt_map_put(arena, &overlay->nodes, ckpt_bytes_of(path), NULL) : NULL;
    if (!slot)
        return NULL;
    slot->pointer = made;
    made->path = path;
    int above = (int)(ckpt_path_name(path) - path);
    node *parent = NULL;
    if (above && path[1])
        parent = add_node(overlay, arena,
                          ckpt_arena_printf(arena, "%.*s", above > 1 ? above - 1 : 1, path));
    if (parent) {
        made->next = parent->children;
        parent->children = made;
    }
    return made;
}

ckpt_overlay ckpt_overlay_over(const ckpt_store *inner)
{
    return (ckpt_overlay){.store = {.list = overlay_list,
                                    .stat = overlay_stat,
                                    .open = overlay_open,
                                    .read = overlay_read,
                                    .close = overlay_close,
                                    .read_link = inner->read_link ? overlay_read_link : NULL,
                                    .resolve = inner->resolve ? overlay_resolve : NULL,
                                    .lists_partly = inner->lists_partly},
                          .inner = inner};
}

void ckpt_overlay_add(ckpt_overlay *overlay, ckpt_arena *arena, const char *path,
                      const ckpt_source *bytes, int64_t mtime)
{
    node *shown = add_node(overlay, arena, path);
    if (shown) {
        shown->bytes = bytes;
        shown->mtime = mtime;
    }
}

void ckpt_overlay_init(ckpt_overlay *overlay, ckpt_arena *arena, const ckpt_repair *repair)
{
    *overlay = ckpt_overlay_over(repair->request.store);
    CKPT_EACH (alias, &repair->aliases)
        if (!ckpt_damaged_stays(alias->damaged))
            ckpt_overlay_add(overlay, arena, alias->path, &alias->damaged->draft.source,
                             alias->damaged->stat.mtime);
}
