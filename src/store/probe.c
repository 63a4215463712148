#include "store/probe.h"

#include <errno.h>

#include "base/text.h"

static bool succeeded(ckpt_probe *probe, const char *path, int error)
{
    bool is_absent = error == ENOENT || error == ENOTDIR || error == EACCES || error == ELOOP ||
                     error == ENAMETOOLONG;
    if (error && !is_absent && !probe->failure)
        probe->failure = ckpt_arena_printf(probe->arena, "%s cannot be read: %s", path,
                                           ckpt_errno_text(error).text);
    return !error;
}

static bool look_at(ckpt_probe *probe, const char *path, ckpt_stat *stat)
{
    return path && succeeded(probe, path, probe->store->stat(probe->store, path, stat));
}

bool ckpt_probe_exists(ckpt_probe *probe, const char *path)
{
    ckpt_stat stat;
    return look_at(probe, path, &stat);
}

bool ckpt_probe_is(ckpt_probe *probe, const char *path, ckpt_kind kind)
{
    ckpt_stat stat;
    return look_at(probe, path, &stat) && stat.kind == kind;
}

const char *ckpt_probe_resolve(ckpt_probe *probe, const char *path)
{
    const ckpt_store *store = probe->store;
    if (!path || !store->resolve)
        return ckpt_probe_exists(probe, path) ? path : NULL;
    char resolved[PATH_MAX];
    if (!succeeded(probe, path, store->resolve(store, path, resolved)))
        return NULL;
    return ckpt_arena_string(probe->arena, resolved);
}

typedef struct {
    ckpt_arena *arena;
    ckpt_strings names;
} listing;

static bool add_name(void *context, const char *name, const ckpt_stat *stat)
{
    (void)stat;
    listing *found = context;
    return CKPT_PUSH(found->arena, &found->names, ckpt_arena_string(found->arena, name));
}

ckpt_strings ckpt_probe_list(ckpt_probe *probe, const char *folder)
{
    listing found = {.arena = probe->arena};
    const ckpt_store *store = probe->store;
    if (folder)
        succeeded(
            probe, folder,
            (store->list_names ? store->list_names : store->list)(store, folder, add_name, &found));
    ckpt_strings_sort(&found.names);
    return found.names;
}

ckpt_bytes ckpt_probe_read(ckpt_probe *probe, const char *path, uint64_t most)
{
    const ckpt_store *store = probe->store;
    ckpt_stat stat;
    if (!look_at(probe, path, &stat) || stat.kind != CKPT_KIND_FILE || stat.size == 0)
        return (ckpt_bytes){0};
    size_t size = ckpt_min(stat.size, most);
    uint8_t *buffer = ckpt_arena_alloc(probe->arena, size);
    ckpt_handle handle;
    if (!buffer || !succeeded(probe, path, store->open(store, path, CKPT_READ_CACHED, &handle)))
        return (ckpt_bytes){0};
    bool arrived = succeeded(probe, path, store->read(store, handle, 0, buffer, size, &size));
    store->close(store, handle);
    return (ckpt_bytes){buffer, arrived ? size : 0};
}

const char *ckpt_probe_join(ckpt_probe *probe, const char *folder, const char *name)
{
    return folder ? ckpt_path_join(probe->arena, folder, name) : NULL;
}

const char *ckpt_probe_parent(ckpt_probe *probe, const char *path)
{
    if (!path)
        return NULL;
    const char *slash = strrchr(path, '/');
    if (!slash)
        return ".";
    size_t size = ckpt_max((size_t)(slash - path), 1);
    return ckpt_arena_text(probe->arena, ckpt_bytes_first(ckpt_bytes_of(path), size));
}
