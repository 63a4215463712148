#include "store/local/pipe.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/text.h"

static int list_root(const ckpt_store *store, const char *path, ckpt_visitor *visit, void *context)
{
    (void)store;
    (void)path;
    visit(context, CKPT_PIPE_NAME, &(ckpt_stat){.kind = CKPT_KIND_FILE});
    return 0;
}

static int stat_path(const ckpt_store *store, const char *path, ckpt_stat *stat)
{
    (void)store;
    bool is_root = ckpt_text_is(path, "/");
    *stat = (ckpt_stat){.kind = is_root ? CKPT_KIND_FOLDER : CKPT_KIND_FILE};
    return is_root || ckpt_text_is(path, "/" CKPT_PIPE_NAME) ? 0 : ENOENT;
}

static int open_input(const ckpt_store *store, const char *path, ckpt_read_mode mode,
                      ckpt_handle *handle)
{
    (void)store;
    (void)path;
    (void)mode;
    handle->descriptor = STDIN_FILENO;
    return 0;
}

static int read_input(const ckpt_store *store, ckpt_handle handle, uint64_t offset, void *buffer,
                      size_t size, size_t *arrived)
{
    (void)store;
    (void)offset;
    for (*arrived = 0; *arrived < size;) {
        ssize_t result = read(handle.descriptor, (uint8_t *)buffer + *arrived, size - *arrived);
        if (result == 0)
            break;
        if (result > 0)
            *arrived += result;
        else if (errno == EAGAIN)
            (void)poll(&(struct pollfd){handle.descriptor, POLLIN}, 1, -1);
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

static void leave_open(const ckpt_store *store, ckpt_handle handle)
{
    (void)store;
    (void)handle;
}

const ckpt_store ckpt_pipe_store = {
    .list = list_root,
    .stat = stat_path,
    .open = open_input,
    .read = read_input,
    .close = leave_open,
};
