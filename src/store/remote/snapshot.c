/* Keys as a tree of names, each of which is asked about once. */
#include "store/remote/snapshot.h"

#include <errno.h>

#include "base/text.h"

/* One listing answers all that readers will ask of a folder, unless it has more names than this. */
enum { MOST_NAMES_FOR_A_LOOKUP = 900 };

static const char *const escapes[][2] = {{"", "%2F"}, {".", "%2E"}, {"..", "%2E%2E"}};

/* From a part of a key to its name in a path, or back. */
static const char *respell(const char *name, bool to_path)
{
    for (size_t i = 0; i < CKPT_COUNT(escapes); i++)
        if (ckpt_text_is(name, escapes[i][!to_path]))
            return escapes[i][to_path];
    return name;
}

/* With the lock held, as for the next three. */
static ckpt_remote_node *known(const ckpt_remote *remote, ckpt_bytes path)
{
    return ckpt_map_find(&remote->nodes, path);
}

/* The node that was there first stays. */
static ckpt_remote_node *pin(ckpt_remote *remote, ckpt_remote_node seen)
{
    ckpt_arena *arena = &remote->arena;
    ckpt_remote_node *node = known(remote, ckpt_bytes_of(seen.path));
    if (node && (node->exists || !seen.exists))
        return node;
    node = CKPT_NEW(arena, ckpt_remote_node);
    seen.path = ckpt_arena_string(arena, seen.path);
    seen.key = ckpt_arena_string(arena, seen.key);
    seen.object.version = ckpt_arena_string(arena, seen.object.version);
    ckpt_map_value *value =
        arena->state == CKPT_ARENA_OK
            ? ckpt_map_put(arena, &remote->nodes, ckpt_bytes_of(seen.path), NULL)
            : NULL;
    if (!node || !value)
        return NULL;
    *node = seen;
    ckpt_failure *failure = seen.object.error_text ? CKPT_NEW(arena, ckpt_failure) : NULL;
    if (failure)
        ckpt_failure_set(failure, EACCES, "%s", seen.object.error_text);
    node->failure = failure;
    value->pointer = node;
    return node;
}

/* What `name` would be in `folder`. Its path is one that no other key has. */
static ckpt_remote_node child_of(const ckpt_remote *remote, ckpt_arena *arena,
                                 const ckpt_remote_node *folder, const char *name, bool is_folder)
{
    ckpt_remote_node child = {
        .path = ckpt_arena_printf(arena, "%s/%s", folder->path, respell(name, true)),
        .key = ckpt_arena_printf(arena, "%s%s%s", folder->key, name, is_folder ? "/" : ""),
        .exists = true,
        .is_folder = is_folder};
    for (const ckpt_remote_node *rival; arena->state == CKPT_ARENA_OK &&
                                        (rival = known(remote, ckpt_bytes_of(child.path))) &&
                                        rival->exists && !ckpt_text_is(rival->key, child.key);)
        child.path = ckpt_arena_printf(arena, "%s%s", child.path, is_folder ? "%2F" : "%");
    return child;
}

static const char *place(ckpt_remote *remote, const char *key)
{
    ckpt_arena *arena = &remote->arena;
    ckpt_remote_node *folder = pin(remote, (ckpt_remote_node){"", "", true, true});
    for (const char *end; folder && (end = strchr(key, '/')); key = end + 1) {
        const char *name = respell(ckpt_arena_printf(arena, "%.*s", (int)(end - key), key), false);
        folder = pin(remote, child_of(remote, arena, folder, name, true));
        /* That is how the folder is shown which has the name of an object. */
        if (folder && ckpt_text_ends(folder->key, "%2F/") && folder->listing == CKPT_UNLISTED)
            folder->key =
                ckpt_arena_printf(arena, "%.*s/", (int)(strlen(folder->key) - 4), folder->key);
    }
    if (!folder)
        return NULL;
    if (!key[0])
        return folder->path[0] ? folder->path : "/";
    return ckpt_arena_printf(arena, "%s/%s", folder->path, respell(key, true));
}

const char *ckpt_remote_place(ckpt_remote *remote, const char *key)
{
    pthread_mutex_lock(&remote->lock);
    const char *path = place(remote, key);
    path = remote->arena.state == CKPT_ARENA_OK ? path : NULL;
    pthread_mutex_unlock(&remote->lock);
    return path;
}

typedef struct {
    const char *name;
    bool is_folder;
    ckpt_object object;
} sighting;

typedef struct {
    ckpt_arena arena;
    size_t most;
    CKPT_LIST(sighting) seen;
    bool has_bad_name;
} listing;

static bool note(void *context, const char *name, const ckpt_object *object)
{
    listing *found = context;
    sighting seen = {ckpt_arena_string(&found->arena, name), !object};
    if (object) {
        seen.object = *object;
        seen.object.version = ckpt_arena_string(&found->arena, object->version);
    }
    found->has_bad_name |= strchr(name, '/') != NULL;
    return CKPT_PUSH(&found->arena, &found->seen, seen) && found->seen.count <= found->most;
}

/* By name, and an object before the folder of its name. */
static int compare_sightings(const void *a, const void *b)
{
    const sighting *first = a;
    const sighting *second = b;
    int order = strcmp(first->name, second->name);
    return order ? order : first->is_folder - second->is_folder;
}

/* An empty object that some tool made to stand for a folder. */
static bool is_marker(const listing *found, const sighting *seen)
{
    bool is_last = seen + 1 == found->seen.items + found->seen.count;
    return !seen->is_folder && seen->object.size == 0 &&
           (!seen->name[0] || (!is_last && seen[1].is_folder && !strcmp(seen[1].name, seen->name)));
}

/* With the lock held. */
static bool adopt(ckpt_remote *remote, ckpt_remote_node *folder, listing *found)
{
    CKPT_EACH (seen, &found->seen) {
        if (is_marker(found, seen))
            continue;
        ckpt_remote_node made =
            child_of(remote, &found->arena, folder, seen->name, seen->is_folder);
        made.object = seen->object;
        ckpt_remote_node *child = found->arena.state == CKPT_ARENA_OK ? pin(remote, made) : NULL;
        if (!child || (!child->is_child && !CKPT_PUSH(&remote->arena, &folder->children, child)))
            return false;
        child->is_child = true;
    }
    folder->listing = CKPT_LISTED;
    return true;
}

static bool fetch_listing(ckpt_remote *remote, const char *prefix, listing *found,
                          ckpt_failure *failure)
{
    ckpt_arena scratch;
    ckpt_remote_scratch(remote, &scratch);
    ckpt_service *service = remote->service;
    bool listed = ckpt_remote_recall_listing(remote, prefix, note, found);
    if (!listed && ckpt_remote_begin(remote, failure))
        listed = ckpt_remote_end(
            remote, NULL, service->list(service, &scratch, prefix, note, found, failure), failure);
    if (scratch.state != CKPT_ARENA_OK || found->arena.state != CKPT_ARENA_OK)
        listed = ckpt_failure_no_memory(failure);
    ckpt_arena_release(&scratch);
    if (listed && found->has_bad_name)
        return ckpt_failure_set(failure, EPROTO, "the listing has names from another folder");
    return listed;
}

static int list_unless_settled(ckpt_remote *remote, ckpt_remote_node *folder, size_t most)
{
    pthread_mutex_lock(&remote->lock);
    const ckpt_failure *earlier = folder->failure;
    bool is_settled = folder->listing == CKPT_LISTED ||
                      (folder->listing == CKPT_TOO_LONG_TO_LIST && most != SIZE_MAX);
    pthread_mutex_unlock(&remote->lock);
    if (is_settled || earlier)
        return is_settled ? 0 : ckpt_remote_fail(remote, NULL, earlier);
    listing found = {.most = most};
    ckpt_remote_scratch(remote, &found.arena);
    ckpt_failure failure = {0};
    bool listed = fetch_listing(remote, folder->key, &found, &failure);
    CKPT_SORT(&found.seen, compare_sightings);
    pthread_mutex_lock(&remote->lock);
    if (listed && folder->listing != CKPT_LISTED) {
        folder->listing = CKPT_TOO_LONG_TO_LIST;
        if (found.seen.count <= most && !adopt(remote, folder, &found))
            listed = ckpt_failure_no_memory(&failure);
    }
    pthread_mutex_unlock(&remote->lock);
    ckpt_arena_release(&found.arena);
    return listed ? 0 : ckpt_remote_fail(remote, folder, &failure);
}

static int list_at_most(ckpt_remote *remote, ckpt_remote_node *folder, size_t most)
{
    ckpt_remote_enter(remote, folder);
    int error = list_unless_settled(remote, folder, most);
    ckpt_remote_leave(remote, folder);
    return error;
}

int ckpt_remote_list(ckpt_remote *remote, ckpt_remote_node *folder)
{
    return list_at_most(remote, folder, SIZE_MAX);
}

static bool stat_key(ckpt_remote *remote, ckpt_arena *scratch, const char *key, ckpt_object *object,
                     ckpt_failure *failure)
{
    ckpt_service *service = remote->service;
    return ckpt_remote_begin(remote, failure) &&
           ckpt_remote_end(remote, NULL, service->stat(service, scratch, key, object, failure),
                           failure);
}

/* Fills in what `seen->key` is: an object, or else a folder if some key goes on from it. */
static bool probe(ckpt_remote *remote, ckpt_arena *scratch, ckpt_remote_node *seen,
                  ckpt_failure *failure)
{
    ckpt_service *service = remote->service;
    seen->exists = stat_key(remote, scratch, seen->key, &seen->object, failure);
    const char *prefix = ckpt_arena_printf(scratch, "%s/", seen->key);
    bool is_folder = !seen->exists && failure->error == EISDIR;
    bool may_be_folder = seen->exists ? seen->object.size == 0
                                      : failure->error == ENOENT || failure->error == EACCES;
    if (may_be_folder && !service->lists_partly) {
        listing found = {.most = 0};
        ckpt_remote_scratch(remote, &found.arena);
        ckpt_failure unlisted = {0};
        bool listed = fetch_listing(remote, prefix, &found, &unlisted);
        is_folder = listed && found.seen.count;
        ckpt_arena_release(&found.arena);
        if (!listed && unlisted.error != EACCES && unlisted.error != ENOENT) {
            *failure = unlisted;
            seen->exists = false;
        }
    }
    if (is_folder)
        *seen = (ckpt_remote_node){seen->path, prefix, true, true};
    if (scratch->state != CKPT_ARENA_OK)
        seen->exists = ckpt_failure_no_memory(failure);
    return seen->exists;
}

static int probe_child(ckpt_remote *remote, const ckpt_remote_node *folder, const char *name,
                       ckpt_remote_node **node)
{
    ckpt_arena scratch;
    ckpt_remote_scratch(remote, &scratch);
    ckpt_remote_node seen = {
        ckpt_arena_printf(&scratch, "%s/%s", folder->path, name),
        ckpt_arena_printf(&scratch, "%s%s", folder->key, respell(name, false))};
    ckpt_failure failure = {0};
    if (!probe(remote, &scratch, &seen, &failure))
        seen.object = (ckpt_object){0};
    /* Where nothing may be listed, absent names are denied too. Asking anew tells the two apart. */
    if (failure.error == EACCES && remote->service->lists_partly)
        failure.error = ENOENT;
    pthread_mutex_lock(&remote->lock);
    *node = scratch.state == CKPT_ARENA_OK ? pin(remote, seen) : NULL;
    pthread_mutex_unlock(&remote->lock);
    ckpt_arena_release(&scratch);
    if (!*node)
        return ENOMEM;
    return (*node)->exists ? 0 : ckpt_remote_fail(remote, *node, &failure);
}

/* False if the path is not known yet. Otherwise `*error` says whether something is there. */
static bool recall(ckpt_remote *remote, ckpt_bytes path, ckpt_remote_node **node, int *error)
{
    pthread_mutex_lock(&remote->lock);
    *node = known(remote, path);
    const ckpt_failure *failure = *node ? (*node)->failure : NULL;
    pthread_mutex_unlock(&remote->lock);
    if (!*node || (!(*node)->exists && !failure))
        return false;
    *error = (*node)->exists ? 0 : ckpt_remote_fail(remote, NULL, failure);
    return true;
}

static int find(ckpt_remote *remote, ckpt_bytes path, ckpt_remote_node **node)
{
    int error = 0;
    if (recall(remote, path, node, &error))
        return error;
    const uint8_t *slash = memrchr(path.data, '/', path.size);
    if (!slash || path.size >= PATH_MAX)
        return ENOENT;
    ckpt_remote_node *folder;
    error = find(remote, ckpt_bytes_first(path, (size_t)(slash - path.data)), &folder);
    if (error || !folder->is_folder)
        return error ? error : ENOTDIR;
    bool lists_all = !remote->service->lists_partly;
    /* Whoever may not list a folder may still be allowed what is in it. */
    error = lists_all ? list_at_most(remote, folder, MOST_NAMES_FOR_A_LOOKUP) : 0;
    if ((error && error != EACCES) || recall(remote, path, node, &error))
        return error;
    pthread_mutex_lock(&remote->lock);
    bool is_absent = lists_all && folder->listing == CKPT_LISTED && !known(remote, path);
    const char *name =
        is_absent ? ""
                  : ckpt_arena_text(&remote->arena, ckpt_bytes_after(path, slash + 1 - path.data));
    pthread_mutex_unlock(&remote->lock);
    return is_absent ? ENOENT : probe_child(remote, folder, name, node);
}

/* On a server without index pages, only a file in it shows that a folder exists. */
static bool has_unseen_parent(ckpt_remote *remote, ckpt_bytes path)
{
    const uint8_t *slash = memrchr(path.data, '/', path.size);
    ckpt_remote_node *parent;
    return slash && path.data[0] == '/' &&
           find(remote, ckpt_bytes_first(path, (size_t)(slash - path.data)), &parent) == ENOENT;
}

int ckpt_remote_find(ckpt_remote *remote, const char *path, ckpt_remote_node **node)
{
    ckpt_bytes trimmed = ckpt_bytes_of(path);
    trimmed.size -= ckpt_text_ends(path, "/");
    int error = find(remote, trimmed, node);
    if (error != ENOENT || !remote->service->lists_partly || !has_unseen_parent(remote, trimmed))
        return error;
    ckpt_arena scratch;
    ckpt_remote_scratch(remote, &scratch);
    error = ckpt_remote_ask(remote, &scratch, path, &(ckpt_object){0});
    ckpt_arena_release(&scratch);
    if (error)
        return error == EACCES || error == EISDIR ? ENOENT : error;
    return ckpt_remote_place(remote, path + 1) ? find(remote, trimmed, node) : ENOMEM;
}

int ckpt_remote_ask(ckpt_remote *remote, ckpt_arena *scratch, const char *path, ckpt_object *object)
{
    /* The nearest name that is known has the key, and the rest of the path is as it is spelled. */
    ckpt_bytes start = ckpt_bytes_of(path);
    pthread_mutex_lock(&remote->lock);
    const ckpt_remote_node *node;
    while (!(node = known(remote, start)))
        while (--start.size && path[start.size] != '/')
            continue;
    pthread_mutex_unlock(&remote->lock);
    const char *rest = path + start.size;
    const char *key =
        ckpt_arena_printf(scratch, "%s%s", node->key, rest + (node->is_folder && rest[0]));
    ckpt_failure failure = {0};
    bool found =
        scratch->state == CKPT_ARENA_OK && stat_key(remote, scratch, key, object, &failure);
    if (scratch->state != CKPT_ARENA_OK)
        found = ckpt_failure_no_memory(&failure);
    return found ? 0 : ckpt_remote_fail(remote, NULL, &failure);
}
