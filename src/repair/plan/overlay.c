#include "repair/plan/overlay.h"

#include <errno.h>

/* A damaged file, or a folder above one. */
typedef struct node {
    const char *path;
    const ckpt_damaged_file *damaged;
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
static const ckpt_damaged_file *damaged_of(const node *shown)
{
    return shown && !shown->children ? shown->damaged : NULL;
}

static ckpt_stat stat_of(const node *shown, bool is_link)
{
    const ckpt_damaged_file *damaged = damaged_of(shown);
    if (!damaged)
        return (ckpt_stat){.kind = CKPT_KIND_FOLDER};
    /* An identity of its own, since its hard links keep their old bytes. */
    return (ckpt_stat){.size = damaged->draft.source.size,
                       .mtime = damaged->stat.mtime,
                       .device = UINT64_MAX,
                       .inode = (uintptr_t)damaged,
                       .is_link = is_link};
}

static int overlay_stat(const ckpt_store *store, const char *path, ckpt_stat *stat)
{
    const ckpt_store *inner = overlay_of(store)->inner;
    const node *shown = node_at(overlay_of(store), path);
    int error = inner->stat(inner, path, stat);
    if (!shown || (error ? error != ENOENT : !damaged_of(shown)))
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
    list->is_stopped = !node_at(list->overlay, path) && !list->visit(list->context, name, stat);
    return !list->is_stopped;
}

static int overlay_list(const ckpt_store *store, const char *path, ckpt_visitor *visit,
                        void *context)
{
    const ckpt_store *inner = overlay_of(store)->inner;
    const node *folder = node_at(overlay_of(store), path);
    if (!folder)
        return inner->list(inner, path, visit, context);
    listing list = {overlay_of(store), path[1] ? path : "", visit, context};
    int error = inner->list(inner, path, visit_unless_shown, &list);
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
    const ckpt_damaged_file *damaged = damaged_of(node_at(overlay_of(store), path));
    open_file *file = calloc(1, sizeof *file);
    if (!file)
        return ENOMEM;
    file->draft = damaged ? &damaged->draft.source : NULL;
    int error = damaged ? 0 : inner->open(inner, path, mode, &file->inner);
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
    return inner->resolve(inner, path, resolved);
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

void ckpt_overlay_init(ckpt_overlay *overlay, ckpt_arena *arena, const ckpt_repair *repair)
{
    *overlay = (ckpt_overlay){.store = {.list = overlay_list,
                                        .stat = overlay_stat,
                                        .open = overlay_open,
                                        .read = overlay_read,
                                        .close = overlay_close,
                                        .read_link = overlay_read_link,
                                        .resolve = overlay_resolve},
                              .inner = repair->request.store};
    CKPT_EACH (alias, &repair->aliases) {
        node *shown =
            ckpt_damaged_stays(alias->damaged) ? NULL : add_node(overlay, arena, alias->path);
        if (shown)
            shown->damaged = alias->damaged;
    }
}
