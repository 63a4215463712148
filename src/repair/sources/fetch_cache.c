/* Keeps what was fetched of remote copies. */
#include <errno.h>

#include "engine/urls.h"
#include "repair/sources/sources.h"
#include "store/remote/remote.h"

#define LARGEST_REQUEST (8 * CKPT_MIB)

/* Checks read from many threads while the repair's own arena and stash are in use. */
typedef struct ckpt_fetch_cache {
    pthread_mutex_t lock;
    ckpt_arena arena;
    ckpt_stash stash;
    uint8_t *buffer; /* for one request */
    CKPT_LIST(ckpt_store *) stores;
    const ckpt_file_source *failed; /* the first file that could not be read, and why */
    int error;
} fetch_cache;

typedef struct {
    ckpt_source source;
    fetch_cache *shared;
    const ckpt_file_source *remote;
    ckpt_draft kept;             /* patches from the stash, over the remote file */
    ckpt_ranges held, announced; /* merged */
} fetched_file;

static void include(ckpt_arena *arena, ckpt_ranges *ranges, ckpt_range range)
{
    size_t at = ckpt_ranges_find(ranges, range.offset);
    bool is_known =
        at < ranges->count && ckpt_range_overlap(ranges->items[at], range).size == range.size;
    if (!is_known && CKPT_PUSH(arena, ranges, range))
        ckpt_ranges_merge(ranges);
}

static int fetch(fetched_file *file, ckpt_range range)
{
    fetch_cache *shared = file->shared;
    const ckpt_source *remote = &file->remote->source;
    ckpt_patch patch = {range, &shared->stash.source, shared->stash.source.size};
    int error = ckpt_source_read(remote, range.offset, shared->buffer, range.size);
    if (error && !shared->failed) {
        shared->failed = file->remote;
        shared->error = error;
    }
    if (!error)
        error = ckpt_stash_append(&shared->stash, (ckpt_bytes){shared->buffer, range.size});
    if (error)
        return error;
    ckpt_draft_patch(&shared->arena, &file->kept, patch);
    include(&shared->arena, &file->held, range);
    return shared->arena.state == CKPT_ARENA_OK ? 0 : ENOMEM;
}

/* From the first byte that is not held: as far as is wanted or announced, and not held. */
static ckpt_range next_request(const fetched_file *file, ckpt_range wanted)
{
    uint64_t start = wanted.offset, end = ckpt_range_end(wanted);
    size_t next = ckpt_ranges_find(&file->held, start);
    if (next < file->held.count && file->held.items[next].offset <= start)
        start = ckpt_range_end(file->held.items[next++]);
    if (start >= end)
        return (ckpt_range){0};
    size_t ahead = ckpt_ranges_find(&file->announced, end);
    if (ahead < file->announced.count && file->announced.items[ahead].offset <= end)
        end = ckpt_range_end(file->announced.items[ahead]);
    if (next < file->held.count)
        end = ckpt_min(end, file->held.items[next].offset);
    return (ckpt_range){start, ckpt_min(end - start, LARGEST_REQUEST)};
}

static int read_fetched(const ckpt_source *source, uint64_t offset, void *buffer, size_t *size)
{
    fetched_file *file = (fetched_file *)source;
    pthread_mutex_lock(&file->shared->lock);
    int error = file->shared->arena.state == CKPT_ARENA_OK ? 0 : ENOMEM;
    for (ckpt_range next; !error && (next = next_request(file, (ckpt_range){offset, *size})).size;)
        error = fetch(file, next);
    if (!error)
        error = ckpt_source_read(&file->kept.source, offset, buffer, *size);
    pthread_mutex_unlock(&file->shared->lock);
    return error;
}

static void announce(const ckpt_source *source, const ckpt_range *ranges, size_t count)
{
    fetched_file *file = (fetched_file *)source;
    pthread_mutex_lock(&file->shared->lock);
    for (size_t i = 0; i < count; i++)
        if (ranges[i].offset < source->size)
            include(&file->shared->arena, &file->announced,
                    (ckpt_range){ranges[i].offset,
                                 ckpt_min(ranges[i].size, source->size - ranges[i].offset)});
    pthread_mutex_unlock(&file->shared->lock);
}

static fetch_cache *fetch_cache_of(ckpt_repair *repair)
{
    if (repair->fetch_cache)
        return repair->fetch_cache;
    fetch_cache *shared = CKPT_NEW(&repair->arena, fetch_cache);
    if (!shared || !(shared->buffer = ckpt_arena_alloc(&repair->arena, LARGEST_REQUEST)))
        return NULL;
    pthread_mutex_init(&shared->lock, NULL);
    ckpt_arena_init(&shared->arena, repair->request.options.heap, CKPT_UNKNOWN);
    ckpt_stash_init(&shared->stash, &shared->arena);
    return repair->fetch_cache = shared;
}

const ckpt_store *ckpt_repair_open_store(ckpt_repair *repair, const char *url, const char **path)
{
    fetch_cache *shared = fetch_cache_of(repair);
    if (!shared)
        return NULL;
    ckpt_service_settings settings = ckpt_service_settings_of(&repair->request.options);
    ckpt_failure failure = {0};
    ckpt_store *store = ckpt_remote_open(url, &settings, path, &failure);
    if (!store)
        ckpt_repair_fail(repair, "%s: %s", ckpt_target_shown(&repair->arena, url), failure.text);
    else if (CKPT_PUSH(&repair->arena, &shared->stores, store))
        return store;
    ckpt_remote_close(store);
    return NULL;
}

bool ckpt_repair_store_ok(ckpt_repair *repair, const ckpt_store *store, int error, const char *path)
{
    if (!error || !ckpt_remote_service(store))
        return ckpt_repair_ok(repair, error, path);
    return ckpt_repair_fail(repair, "%s%s: %s", ckpt_remote_root(store), path,
                            ckpt_store_failure(store, path, error).text);
}

void ckpt_report_fetch_error(ckpt_repair *repair)
{
    const fetch_cache *shared = repair->fetch_cache;
    if (!shared || !shared->failed)
        return;
    repair->trouble = NULL;
    ckpt_repair_store_ok(repair, shared->failed->store, shared->error, shared->failed->path);
}

const ckpt_source *ckpt_fetch_once(ckpt_repair *repair, const ckpt_file_source *file)
{
    fetch_cache *shared = fetch_cache_of(repair);
    fetched_file *own = shared ? CKPT_NEW(&repair->arena, fetched_file) : NULL;
    if (!own)
        return NULL;
    *own = (fetched_file){{read_fetched, NULL, file->source.size, announce},
                          shared,
                          file,
                          ckpt_draft_make(&file->source)};
    return &own->source;
}

void ckpt_fetch_cache_release(ckpt_repair *repair)
{
    fetch_cache *shared = repair->fetch_cache;
    if (!shared)
        return;
    CKPT_EACH (store, &shared->stores)
        ckpt_remote_close(*store);
    ckpt_stash_release(&shared->stash);
    ckpt_arena_release(&shared->arena);
    pthread_mutex_destroy(&shared->lock);
}
