/*
 * A request for each folder would make a run's cost grow with its saves. So one listing without a
 * delimiter is cut up into those that the folders would have given.
 */
#include <errno.h>

#include "base/text.h"
#include "store/remote/snapshot.h"

/* Pages come one after another, so crowded folders are better listed each by itself. */
enum { SPARE_KEYS = 1000, KEYS_A_FOLDER = 250, MOST_KEYS = 100000 };

typedef struct {
    const char *name;
    const ckpt_object *object; /* NULL for a folder */
} listed_name;

typedef CKPT_LIST(listed_name) listed_folder;

typedef struct {
    ckpt_arena *arena;
    const char *prefix;
    ckpt_map folders; /* by their prefixes */
    size_t inner_count;
    bool is_given_up;
} sorting;

static listed_folder *folder_at(sorting *work, ckpt_bytes prefix, bool *is_new)
{
    ckpt_map_value *slot = ckpt_map_put(work->arena, &work->folders, prefix, is_new);
    if (slot && !slot->pointer)
        slot->pointer = CKPT_NEW(work->arena, listed_folder);
    return slot ? slot->pointer : NULL;
}

static bool sort_key(void *context, const char *rest, const ckpt_object *object)
{
    sorting *work = context;
    ckpt_arena *arena = work->arena;
    const char *key = ckpt_arena_printf(arena, "%s%s", work->prefix, rest);
    if (!object || arena->state != CKPT_ARENA_OK)
        return !(work->is_given_up = true);
    const char *name = key + strlen(work->prefix);
    listed_folder *folder = folder_at(work, ckpt_bytes_of(work->prefix), NULL);
    for (const char *slash; folder && (slash = strchr(name, '/')); name = slash + 1) {
        bool is_new = false;
        listed_folder *inner = folder_at(
            work, ckpt_bytes_first(ckpt_bytes_of(key), (size_t)(slash + 1 - key)), &is_new);
        if (is_new)
            (void)CKPT_PUSH(
                arena, folder,
                (listed_name){ckpt_arena_printf(arena, "%.*s", (int)(slash - name), name)});
        folder = inner;
    }
    ckpt_object *copy = CKPT_NEW(arena, ckpt_object);
    if (folder && copy && CKPT_PUSH(arena, folder, (listed_name){name, copy})) {
        *copy = *object;
        copy->version = ckpt_arena_string(arena, object->version);
    }
    work->inner_count += strchr(rest, '/') != NULL;
    work->is_given_up =
        work->inner_count > ckpt_min(SPARE_KEYS + KEYS_A_FOLDER * work->folders.count, MOST_KEYS);
    return !work->is_given_up;
}

/* A policy may allow only listings with a delimiter, and a store may know no others. */
static bool is_refusal(const ckpt_failure *failure)
{
    return failure->error == EACCES || failure->error == EPROTO || failure->error == EINVAL ||
           failure->error == ENOTSUP;
}

void ckpt_remote_list_deep(const ckpt_store *store, const char *path)
{
    ckpt_remote *remote = (ckpt_remote *)store;
    ckpt_service *service = remote->service;
    ckpt_remote_node *node;
    if (!service->list_deep || ckpt_remote_find(remote, path, &node) != 0 || !node->is_folder ||
        node->listing == CKPT_LISTED || node->failure)
        return;
    sorting work = {&remote->arena, node->key};
    ckpt_arena scratch;
    ckpt_remote_scratch(remote, &scratch);
    ckpt_failure failure = {0};
    bool is_listed = service->list_deep(service, &scratch, node->key, sort_key, &work, &failure);
    folder_at(&work, ckpt_bytes_of(node->key), NULL);
    if (scratch.state != CKPT_ARENA_OK || remote->arena.state != CKPT_ARENA_OK)
        is_listed = ckpt_failure_no_memory(&failure);
    ckpt_arena_release(&scratch);
    if (is_listed && !work.is_given_up)
        remote->deep_listing = work.folders;
    else if (!is_listed && !is_refusal(&failure))
        ckpt_remote_fail(remote, node, &failure);
}

bool ckpt_remote_recall_listing(const ckpt_remote *remote, const char *prefix,
                                ckpt_object_visitor *visit, void *context)
{
    const listed_folder *folder = ckpt_map_find(&remote->deep_listing, ckpt_bytes_of(prefix));
    for (size_t i = 0; folder && i < folder->count; i++)
        if (!visit(context, folder->items[i].name, folder->items[i].object))
            break;
    return folder != NULL;
}
