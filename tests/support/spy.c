#include "support/spy.h"

#include <errno.h>

static const ckpt_store *const real = &ckpt_local_store;

static bool fails(const ckpt_store *store)
{
    spy *self = (spy *)store;
    return ++self->calls == self->failing_call;
}

static int spy_list(const ckpt_store *store, const char *path, ckpt_visitor *visit, void *context)
{
    return fails(store) ? EIO : real->list(real, path, visit, context);
}

static int spy_list_names(const ckpt_store *store, const char *path, ckpt_visitor *visit,
                          void *context)
{
    return fails(store) ? EIO : real->list_names(real, path, visit, context);
}

static int spy_stat(const ckpt_store *store, const char *path, ckpt_stat *stat)
{
    return fails(store) ? EIO : real->stat(real, path, stat);
}

static int spy_open(const ckpt_store *store, const char *path, ckpt_read_mode mode,
                    ckpt_handle *handle)
{
    spy *self = (spy *)store;
    self->direct_opens += mode == CKPT_READ_DIRECT;
    if (mode == CKPT_READ_DIRECT && self->refuses_direct)
        return EINVAL;
    return fails(store) ? EIO : real->open(real, path, mode, handle);
}

static int spy_read(const ckpt_store *store, ckpt_handle handle, uint64_t offset, void *buffer,
                    size_t size, size_t *arrived)
{
    spy *self = (spy *)store;
    if (self->before_read)
        self->before_read(self, offset, size);
    int error = fails(store) ? EIO : real->read(real, handle, offset, buffer, size, arrived);
    if (!error && self->after_read)
        self->after_read(self, offset, buffer, *arrived);
    return error;
}

static int spy_read_link(const ckpt_store *store, const char *path, char text[PATH_MAX])
{
    return fails(store) ? EIO : real->read_link(real, path, text);
}

static bool refuses(void *context)
{
    spy *self = context;
    return ++self->allocations == self->failing_allocation;
}

void spy_on(spy *self, ckpt_options *options)
{
    *self = (spy){*real, {refuses, self}};
    self->store.list = spy_list;
    self->store.list_names = spy_list_names;
    self->store.stat = spy_stat;
    self->store.open = spy_open;
    self->store.stat_open = NULL;
    self->store.read = spy_read;
    self->store.read_link = spy_read_link;
    options->file_system = &self->store;
    options->heap = &self->heap;
}
