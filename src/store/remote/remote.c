#include <errno.h>

#include "base/text.h"
#include "net/url.h"
#include "store/remote/snapshot.h"

/* For the names of a store, and for each call of its service. A listing may never end. */
#define MOST_MEMORY (2 * CKPT_GIB)

static ckpt_remote *remote_of(const ckpt_store *store)
{
    return (ckpt_remote *)store;
}

/* The version stands in for the inode, since it too tells a replaced file from the old one. */
static ckpt_stat stat_of(const char *path, const ckpt_object *object)
{
    const char *const texts[] = {path, object->version ? object->version : ""};
    uint64_t identity = 1;
    for (size_t i = 0; i < CKPT_COUNT(texts); i++)
        for (const char *letter = texts[i]; *letter; letter++)
            identity =
                (identity ^ identity >> 32 ^ (uint8_t)*letter) * UINT64_C(0x9e3779b97f4a7c15);
    return (ckpt_stat){.size = object->size,
                       .mtime = object->mtime,
                       .device = UINT64_MAX,
                       .inode = identity | 1,
                       .kind = object->error_text ? CKPT_KIND_DENIED : CKPT_KIND_FILE};
}

static ckpt_stat stat_of_node(const ckpt_remote_node *node)
{
    return node->is_folder ? (ckpt_stat){.kind = CKPT_KIND_FOLDER}
                           : stat_of(node->path, &node->object);
}

static int list(const ckpt_store *store, const char *path, ckpt_visitor *visit, void *context)
{
    ckpt_remote_node *folder;
    int error = ckpt_remote_find(remote_of(store), path, &folder);
    if (!error)
        error = folder->is_folder ? ckpt_remote_list(remote_of(store), folder) : ENOTDIR;
    for (size_t i = 0; !error && i < folder->children.count; i++) {
        const ckpt_remote_node *child = folder->children.items[i];
        ckpt_stat stat = stat_of_node(child);
        if (!visit(context, ckpt_path_name(child->path), &stat))
            break;
    }
    return error;
}

static int stat_pinned(const ckpt_store *store, const char *path, ckpt_stat *stat)
{
    ckpt_remote_node *node;
    int error = ckpt_remote_find(remote_of(store), path, &node);
    if (!error)
        *stat = stat_of_node(node);
    return error;
}

/* A listing and a request for one object may differ in how exactly they give its time. */
static bool is_same_version(const ckpt_object *was, const ckpt_object *now)
{
    return was->size == now->size &&
           (was->version && now->version ? ckpt_text_is(was->version, now->version)
                                         : was->mtime / CKPT_SECOND == now->mtime / CKPT_SECOND);
}

/* A listing may not show that an object is stored packed, as a request for it does. */
static int fail_if_packed(ckpt_remote *remote, ckpt_remote_node *node, const ckpt_object *now)
{
    if (!now->error_text || node->object.error_text)
        return 0;
    ckpt_failure failure;
    ckpt_failure_set(&failure, ENOTSUP, "%s", now->error_text);
    return ckpt_remote_fail(remote, node, &failure);
}

static int stat_anew(const ckpt_store *store, const char *path, ckpt_stat *stat)
{
    ckpt_remote_node *node;
    bool was_there = ckpt_remote_find(remote_of(store), path, &node) == 0;
    if (was_there)
        *stat = stat_of_node(node);
    if (was_there && node->is_folder)
        return 0;
    ckpt_arena scratch;
    ckpt_remote_scratch(remote_of(store), &scratch);
    ckpt_object now = {0};
    int error = ckpt_remote_ask(remote_of(store), &scratch, path, &now);
    if (!error && !(was_there && is_same_version(&node->object, &now)))
        *stat = stat_of(path, &now);
    else if (!error)
        error = fail_if_packed(remote_of(store), node, &now);
    ckpt_arena_release(&scratch);
    return error == EISDIR ? ENOENT : error;
}

static int complete_sums(ckpt_remote *remote, ckpt_remote_node *node)
{
    ckpt_arena scratch;
    ckpt_remote_scratch(remote, &scratch);
    ckpt_object now = {0};
    int error = ckpt_remote_ask(remote, &scratch, node->path, &now);
    if (error == ENOENT || (!error && !is_same_version(&node->object, &now)))
        error = ckpt_remote_fail(remote, node, &(ckpt_failure){ESTALE, "it has been replaced"});
    else if (!error)
        error = fail_if_packed(remote, node, &now);
    pthread_mutex_lock(&remote->lock);
    if (!error) {
        node->object.sums = now.sums;
        node->object.proof = now.proof;
        node->object.has_all_sums = true;
    }
    pthread_mutex_unlock(&remote->lock);
    ckpt_arena_release(&scratch);
    return error;
}

int ckpt_remote_object(const ckpt_store *store, const char *path, bool with_sums,
                       ckpt_object *object, const char **key)
{
    ckpt_remote *remote = remote_of(store);
    ckpt_remote_node *node;
    int error = ckpt_remote_find(remote, path, &node);
    if (error || node->is_folder)
        return error ? error : EISDIR;
    if (key)
        *key = node->key;
    pthread_mutex_lock(&remote->lock);
    *object = node->object;
    pthread_mutex_unlock(&remote->lock);
    if (!with_sums || object->has_all_sums)
        return 0;
    error = complete_sums(remote, node);
    return error ? error : ckpt_remote_object(store, path, false, object, NULL);
}

static int sums_of(const ckpt_store *store, const char *path, ckpt_sums *sums)
{
    ckpt_object object = {0};
    int error = ckpt_remote_object(store, path, true, &object, NULL);
    *sums = object.sums;
    return error;
}

static const ckpt_store operations = {
    .list = list,
    .stat = stat_pinned,
    .open = ckpt_remote_open_file,
    .read = ckpt_remote_read,
    .close = ckpt_remote_close_file,
    .prefetch = ckpt_remote_prefetch,
    .is_at_hand = ckpt_remote_is_at_hand,
    .stat_anew = stat_anew,
    .sums = sums_of,
    .is_remote = true,
};

static void name_root(ckpt_remote *remote, const char *url, const char *key)
{
    ckpt_arena *arena = &remote->arena;
    size_t key_offset = (uintptr_t)key - (uintptr_t)url;
    remote->takes_urls = key_offset <= strlen(url);
    const char *root = "";
    ckpt_url parts;
    if (remote->takes_urls)
        root = ckpt_arena_printf(arena, "%.*s", (int)key_offset, url);
    else if (ckpt_url_split(url, &parts))
        root = ckpt_arena_printf(arena, "%s://%s", ckpt_arena_text(arena, parts.scheme),
                                 ckpt_arena_text(arena, parts.host));
    remote->root = remote->service->root ? remote->service->root : ckpt_path_trim(arena, root);
}

ckpt_store *ckpt_remote_open(const char *url, const ckpt_service_settings *settings,
                             const char **path, ckpt_failure *failure)
{
    const char *key;
    ckpt_service *service = ckpt_service_open(url, settings, &key, failure);
    if (!service)
        return NULL;
    ckpt_remote *remote = calloc(1, sizeof *remote);
    if (!remote) {
        ckpt_service_free(service);
        ckpt_failure_no_memory(failure);
        return NULL;
    }
    remote->store = operations;
    remote->store.lists_partly = service->lists_partly;
    remote->service = service;
    remote->spool_room = settings->max_spool ? settings->max_spool : CKPT_UNKNOWN;
    pthread_mutex_init(&remote->lock, NULL);
    pthread_mutex_init(&remote->spooling, NULL);
    pthread_cond_init(&remote->node_done, NULL);
    ckpt_semaphore_init(&remote->requests, ckpt_most_in_flight());
    ckpt_arena_init(&remote->arena, settings->heap, MOST_MEMORY);
    name_root(remote, url, key);
    *path = ckpt_remote_place(remote, key);
    if (*path)
        return &remote->store;
    ckpt_remote_close(&remote->store);
    ckpt_failure_no_memory(failure);
    return NULL;
}

void ckpt_remote_close(ckpt_store *store)
{
    ckpt_remote *remote = remote_of(store);
    if (!remote)
        return;
    ckpt_remote_forget_bytes(remote);
    ckpt_service_free(remote->service);
    ckpt_arena_release(&remote->arena);
    ckpt_semaphore_release(&remote->requests);
    pthread_cond_destroy(&remote->node_done);
    pthread_mutex_destroy(&remote->spooling);
    pthread_mutex_destroy(&remote->lock);
    free(remote);
}

const char *ckpt_remote_locate(ckpt_store *store, const char *url)
{
    ckpt_remote *remote = remote_of(store);
    if (remote->service->key_of) {
        const char *key = remote->service->key_of(remote->service, url);
        return key ? ckpt_remote_place(remote, key) : NULL;
    }
    if (!remote->takes_urls || !ckpt_text_starts(url, remote->root))
        return NULL;
    const char *rest = url + strlen(remote->root);
    return !rest[0] || rest[0] == '/' ? ckpt_remote_place(remote, rest + (rest[0] == '/')) : NULL;
}

const char *ckpt_remote_root(const ckpt_store *store)
{
    return remote_of(store)->root;
}

ckpt_service *ckpt_remote_service(const ckpt_store *store)
{
    return store->list == list ? remote_of(store)->service : NULL;
}

ckpt_failure ckpt_store_failure(const ckpt_store *store, const char *path, int error)
{
    ckpt_failure failure = {0};
    if (ckpt_remote_service(store)) {
        ckpt_remote *remote = remote_of(store);
        pthread_mutex_lock(&remote->lock);
        const ckpt_map_value *value = ckpt_map_get(&remote->nodes, ckpt_bytes_of(path));
        const ckpt_failure *own =
            value ? ((const ckpt_remote_node *)value->pointer)->failure : NULL;
        failure = own && own->error == error ? *own : remote->latest;
        pthread_mutex_unlock(&remote->lock);
    }
    if (failure.error != error)
        ckpt_failure_set(&failure, error, "%s", ckpt_errno_text(error).text);
    return failure;
}
