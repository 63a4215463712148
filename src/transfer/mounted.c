#include "transfer/mounted.h"

#include <errno.h>

#include "base/text.h"

enum { ALIGNMENT = CKPT_DIRECT_ALIGNMENT };

typedef struct {
    ckpt_object_visitor *visit;
    void *context;
} listener;

static bool succeeds(int error, ckpt_failure *failure)
{
    return !error || ckpt_failure_set(failure, error == ENOTDIR ? ENOENT : error, "%s",
                                      ckpt_errno_text(error).text);
}

static bool pass_on(void *context, const char *name, const ckpt_stat *stat)
{
    const listener *outer = context;
    ckpt_object object = {stat->size, stat->mtime};
    return outer->visit(outer->context, name, stat->kind == CKPT_KIND_FOLDER ? NULL : &object);
}

static bool list(ckpt_service *service, ckpt_arena *arena, const char *prefix,
                 ckpt_object_visitor *visit, void *context, ckpt_failure *failure)
{
    (void)arena;
    const ckpt_store *store = ((ckpt_mounted *)service)->store;
    return succeeds(
        store->list(store, prefix[0] ? prefix : ".", pass_on, &(listener){visit, context}),
        failure);
}

static bool stat_file(ckpt_service *service, ckpt_arena *arena, const char *key,
                      ckpt_object *object, ckpt_failure *failure)
{
    (void)arena;
    const ckpt_store *store = ((ckpt_mounted *)service)->store;
    ckpt_stat stat = {0};
    int error = store->stat(store, key, &stat);
    if (!error && stat.kind != CKPT_KIND_FILE)
        error = stat.kind == CKPT_KIND_DENIED ? EACCES : ENOENT;
    *object = (ckpt_object){stat.size, stat.mtime, .has_all_sums = true};
    return succeeds(error, failure);
}

static int read_range(const ckpt_store *store, const char *path, ckpt_read_mode mode,
                      uint64_t offset, void *buffer, size_t size, size_t *arrived)
{
    ckpt_handle handle;
    int error = store->open(store, path, mode, &handle);
    if (error)
        return error;
    if (mode == CKPT_READ_DIRECT && offset == 0 && store->flush)
        error = store->flush(store, handle);
    error = error ? error : store->read(store, handle, offset, buffer, size, arrived);
    store->close(store, handle);
    return error;
}

static int read_direct(const ckpt_store *store, ckpt_arena *arena, const char *path,
                       uint64_t offset, void *buffer, size_t size, size_t *arrived)
{
    ckpt_arena scratch;
    ckpt_arena_init_child(&scratch, arena);
    uint8_t *memory = ckpt_arena_alloc(&scratch, size + 2 * (size_t)ALIGNMENT);
    if (!memory)
        return ENOMEM;
    memory += -(uintptr_t)memory & (ALIGNMENT - 1);
    size_t widened = (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    int error = read_range(store, path, CKPT_READ_DIRECT, offset, memory, widened, arrived);
    if (!error)
        memcpy(buffer, memory, ckpt_min(size, *arrived));
    ckpt_arena_release(&scratch);
    return error;
}

static bool read_file(ckpt_service *service, ckpt_arena *arena, const char *key,
                      const ckpt_object *object, uint64_t offset, void *buffer, size_t size,
                      ckpt_failure *failure)
{
    (void)object;
    const ckpt_mounted *self = (ckpt_mounted *)service;
    size_t arrived = 0;
    int error = self->mode == CKPT_READ_DIRECT
                    ? read_direct(self->store, arena, key, offset, buffer, size, &arrived)
                    : EINVAL;
    if (error == EINVAL)
        error = read_range(self->store, key, CKPT_READ_CACHED, offset, buffer, size, &arrived);
    if (!error && arrived < size)
        return ckpt_failure_set(failure, ESTALE, "it became shorter while it was read");
    return succeeds(error, failure);
}

ckpt_mounted ckpt_mounted_service(const ckpt_store *store, ckpt_read_mode mode)
{
    return (ckpt_mounted){{.list = list, .stat = stat_file, .read = read_file}, store, mode};
}
