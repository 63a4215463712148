#include "store/local/spool.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/system.h"
#include "store/local/disk.h"
#include "store/store.h"

/* The disk is asked for its free space once in so many bytes, as that may take a round trip. */
#define SPACE_INTERVAL CKPT_MIB

ckpt_spool ckpt_spool_make(uint64_t limit)
{
    /* Past the process's own limit, a write would raise a signal. */
    struct rlimit allowed;
    if (getrlimit(RLIMIT_FSIZE, &allowed) == 0)
        limit = ckpt_min(limit, allowed.rlim_cur);
    return (ckpt_spool){.descriptor = -1, .limit = limit};
}

void ckpt_spool_release(ckpt_spool *spool)
{
    if (spool->descriptor >= 0)
        close(spool->descriptor);
    spool->descriptor = -1;
}

const char *ckpt_spool_folder(void)
{
    const char *folder = secure_getenv("TMPDIR");
    return folder && folder[0] ? folder : "/tmp";
}

uint64_t ckpt_spool_free_space(void)
{
    uint64_t available, total;
    int error = ckpt_local_store.space(&ckpt_local_store, ckpt_spool_folder(), &available, &total);
    return error || total == 0 ? CKPT_UNKNOWN : available;
}

int ckpt_spool_test_room(const ckpt_spool *spool, uint64_t size)
{
    if (!ckpt_fits(spool->size, size, spool->limit))
        return EFBIG;
    uint64_t end = spool->size + size;
    bool is_due = end / SPACE_INTERVAL != spool->size / SPACE_INTERVAL;
    /* What is free shrinks as the spool grows, so a tenth of both is a ninth of the spool. */
    return is_due && !ckpt_fits(end / 9, size, ckpt_spool_free_space()) ? ENOSPC : 0;
}

int ckpt_spool_append(ckpt_spool *spool, ckpt_bytes bytes)
{
    int error = ckpt_spool_test_room(spool, bytes.size);
    if (error)
        return error;
    if (spool->descriptor < 0 && bytes.size) {
        spool->descriptor = ckpt_open_unnamed(ckpt_spool_folder());
        if (spool->descriptor < 0)
            return errno;
    }
    error = ckpt_disk_write(NULL, spool->descriptor, spool->size, bytes);
    spool->size += error ? 0 : bytes.size;
    return error;
}

int ckpt_spool_read(const ckpt_spool *spool, uint64_t offset, void *buffer, size_t size)
{
    size_t arrived;
    int error = ckpt_disk_read(NULL, spool->descriptor, offset, buffer, size, &arrived);
    return !error && arrived < size ? EIO : error;
}
