/* The bytes of pinned objects: exactly, through a ring of recent reads, or from a whole copy. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/text.h"
#include "store/local/spool.h"
#include "store/remote/snapshot.h"

#define MOST_CACHED_BYTES (8 * CKPT_MIB)

/* All bids come before any check, so the first objects are kept rather than the latest. */
#define MOST_KEPT_BYTES (96 * CKPT_MIB)

/* What ends one record is often wanted with the start of the next. */
enum { MARGIN = 64 };

static bool call_service(ckpt_remote *remote, ckpt_remote_node *node, uint64_t offset, void *buffer,
                         size_t size, ckpt_failure *failure)
{
    pthread_mutex_lock(&remote->lock);
    ckpt_object object = node->object;
    pthread_mutex_unlock(&remote->lock);
    ckpt_arena scratch;
    ckpt_remote_scratch(remote, &scratch);
    ckpt_service *service = remote->service;
    bool learns = service->read_whole && !object.has_all_sums && size && size == object.size;
    bool read = learns ? service->read_whole(service, &scratch, node->key, &object, buffer, failure)
                       : service->read(service, &scratch, node->key, &object, offset, buffer, size,
                                       failure);
    if (read && learns && object.has_all_sums) {
        pthread_mutex_lock(&remote->lock);
        node->object.sums = object.sums;
        node->object.proof = object.proof;
        node->object.has_all_sums = true;
        pthread_mutex_unlock(&remote->lock);
    }
    if (scratch.state != CKPT_ARENA_OK)
        read = ckpt_failure_no_memory(failure);
    ckpt_arena_release(&scratch);
    return read ||
           (failure->error == ENOENT && ckpt_failure_set(failure, ESTALE, "it has been deleted"));
}

static bool request(ckpt_remote *remote, ckpt_remote_node *node, uint64_t offset, void *buffer,
                    size_t size, ckpt_failure *failure)
{
    return ckpt_remote_begin(remote, failure) &&
           ckpt_remote_end(remote, node, call_service(remote, node, offset, buffer, size, failure),
                           failure);
}

/* Temporary space that a service can read into. Its blocks are reserved, so no write can fault. */
static int map_spool(uint64_t size, uint64_t room, uint8_t **memory)
{
    ckpt_spool spool = ckpt_spool_make(room);
    /* A reservation that fails has first taken every free block, and others' writes fail too. */
    int error = ckpt_spool_test_room(&spool, size);
    if (!error)
        error = ckpt_spool_append(&spool, CKPT_LITERAL("\0"));
    if (!error)
        error = posix_fallocate(spool.descriptor, 0, (off_t)size);
    if (!error) {
        *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, spool.descriptor, 0);
        error = *memory == MAP_FAILED ? ENOMEM : 0;
    }
    ckpt_spool_release(&spool);
    return error;
}

/* For a server that ignores ranges, which would send the object's start anew for every read. */
static bool spool_whole(ckpt_remote *remote, ckpt_remote_node *node, ckpt_failure *failure)
{
    uint64_t size = node->object.size;
    uint8_t *memory = NULL;
    int error = map_spool(size, remote->spool_room, &memory);
    if (error)
        return ckpt_failure_set(failure, ESPIPE, "%s, and all %s do not fit below %s: %s",
                                failure->text, ckpt_size_text(size).text, ckpt_spool_folder(),
                                error == EFBIG ? "raise --max-spool" : ckpt_errno_text(error).text);
    if (!request(remote, node, 0, memory, size, failure)) {
        munmap(memory, size);
        return false;
    }
    remote->spool_room -= size;
    node->next_spooled = remote->spooled;
    remote->spooled = node;
    pthread_mutex_lock(&remote->lock);
    node->spooled = memory;
    pthread_mutex_unlock(&remote->lock);
    return true;
}

/* False if the service has to be asked. */
static bool is_settled(ckpt_remote *remote, const ckpt_remote_node *node, int *error)
{
    pthread_mutex_lock(&remote->lock);
    *error = node->failure ? node->failure->error : 0;
    bool settled = *error || node->spooled;
    pthread_mutex_unlock(&remote->lock);
    return settled;
}

int ckpt_remote_fetch(ckpt_remote *remote, ckpt_remote_node *node, uint64_t offset, void *buffer,
                      size_t size)
{
    int error = 0;
    if (!is_settled(remote, node, &error)) {
        ckpt_failure failure = {0};
        if (request(remote, node, offset, buffer, size, &failure))
            return 0;
        if (failure.error != ESPIPE)
            return ckpt_remote_fail(remote, node, &failure);
        pthread_mutex_lock(&remote->spooling);
        if (!is_settled(remote, node, &error) && !spool_whole(remote, node, &failure))
            error = ckpt_remote_fail(remote, node, &failure);
        pthread_mutex_unlock(&remote->spooling);
    }
    if (!error && node->spooled)
        memcpy(buffer, node->spooled + offset, size);
    return error;
}

static ckpt_cached_read *cached_at(ckpt_remote *remote, size_t index)
{
    return &remote->cache[(remote->oldest_cached + index) % CKPT_CACHED_READS];
}

static void drop_oldest(ckpt_remote *remote)
{
    ckpt_cached_read *oldest = cached_at(remote, 0);
    free(oldest->data);
    remote->cached_bytes -= oldest->size;
    remote->oldest_cached++;
    remote->cached_count--;
}

/* Returns how many of the first bytes were at hand. `buffer` may be NULL. */
static size_t recall(ckpt_remote *remote, const ckpt_remote_node *node, uint64_t offset,
                     uint8_t *buffer, size_t size)
{
    size_t filled = 0;
    pthread_mutex_lock(&remote->lock);
    for (size_t i = remote->cached_count; i-- > 0 && filled < size;) {
        const ckpt_cached_read *cached = cached_at(remote, i);
        uint64_t inside = offset + filled - cached->offset;
        if (cached->node != node || inside >= cached->size)
            continue;
        size_t count = ckpt_min(size - filled, cached->size - inside);
        if (buffer)
            memcpy(buffer + filled, cached->data + inside, count);
        filled += count;
        i = remote->cached_count;
    }
    pthread_mutex_unlock(&remote->lock);
    return filled;
}

bool ckpt_remote_recalls(ckpt_remote *remote, const ckpt_remote_node *node, ckpt_range range)
{
    int error;
    return node->kept || is_settled(remote, node, &error) ||
           recall(remote, node, range.offset, NULL, range.size) == range.size;
}

int ckpt_remote_fetch_small(ckpt_remote *remote, ckpt_remote_node *node, uint64_t offset,
                            void *buffer, size_t size)
{
    size_t filled = recall(remote, node, offset, buffer, size);
    if (filled == size)
        return 0;
    uint64_t total = node->object.size;
    uint64_t margin = total <= CKPT_SMALL_OBJECT ? CKPT_SMALL_OBJECT : MARGIN;
    uint64_t first = offset + filled;
    ckpt_cached_read cached = {node, first - ckpt_min(first, margin)};
    cached.size = offset + size + ckpt_min(margin, total - offset - size) - cached.offset;
    cached.data = malloc(cached.size);
    int error = cached.data
                    ? ckpt_remote_fetch(remote, node, cached.offset, cached.data, cached.size)
                    : ENOMEM;
    if (error) {
        free(cached.data);
        return error;
    }
    memcpy((uint8_t *)buffer + filled, cached.data + (first - cached.offset), size - filled);
    pthread_mutex_lock(&remote->lock);
    while (remote->cached_count == CKPT_CACHED_READS || remote->cached_bytes > MOST_CACHED_BYTES)
        drop_oldest(remote);
    *cached_at(remote, remote->cached_count++) = cached;
    remote->cached_bytes += cached.size;
    pthread_mutex_unlock(&remote->lock);
    return 0;
}

static int keep(ckpt_remote *remote, ckpt_remote_node *node)
{
    uint64_t size = node->object.size;
    pthread_mutex_lock(&remote->lock);
    bool has_room = ckpt_fits(remote->kept_size, size, MOST_KEPT_BYTES);
    remote->kept_size += has_room ? size : 0;
    pthread_mutex_unlock(&remote->lock);
    uint8_t *bytes = has_room ? malloc(size) : NULL;
    int error = bytes ? ckpt_remote_fetch(remote, node, 0, bytes, size) : 0;
    if (error || !bytes) {
        free(bytes);
        return error;
    }
    pthread_mutex_lock(&remote->lock);
    node->kept = bytes;
    node->next_kept = remote->kept;
    remote->kept = node;
    pthread_mutex_unlock(&remote->lock);
    return 0;
}

int ckpt_remote_keep(ckpt_remote *remote, ckpt_remote_node *node)
{
    if (node->kept || node->object.size == 0)
        return 0;
    ckpt_remote_enter(remote, node);
    int error = node->kept ? 0 : keep(remote, node);
    ckpt_remote_leave(remote, node);
    return error;
}

void ckpt_remote_forget_bytes(ckpt_remote *remote)
{
    for (const ckpt_remote_node *node = remote->kept; node; node = node->next_kept)
        free(node->kept);
    while (remote->cached_count)
        drop_oldest(remote);
    for (const ckpt_remote_node *node = remote->spooled; node; node = node->next_spooled)
        munmap(node->spooled, node->object.size);
}
