#include "repair/mend/fetching.h"

#include <errno.h>

#include "engine/urls.h"
#include "store/remote/remote.h"

#define LARGEST_REQUEST (8 * CKPT_MIB)

/* Examinations read from many threads while the repair's own arena and stash are in use. */
typedef struct ckpt_fetching {
    pthread_mutex_t lock;
    ckpt_arena arena;
    ckpt_stash stash;
    uint8_t *buffer; /* for one request */
    CKPT_LIST(ckpt_store *) stores;
    const ckpt_file_supply *failed; /* the first file that could not be read, and why */
    int error;
} fetching;

typedef struct {
    ckpt_supply supply;
    fetching *shared;
    const ckpt_file_supply *remote;
    ckpt_draft kept;            /* patches from the stash, over the remote file */
    ckpt_ranges held, foreseen; /* tidy */
} fetched_file;

static void include(ckpt_arena *arena, ckpt_ranges *ranges, ckpt_range range)
{
    size_t at = ckpt_ranges_find(ranges, range.offset);
    bool is_known =
        at < ranges->count && ckpt_range_overlap(ranges->items[at], range).size == range.size;
    if (!is_known && CKPT_PUSH(arena, ranges, range))
        ckpt_ranges_tidy(ranges);
}

static int fetch(fetched_file *file, ckpt_range range)
{
    fetching *shared = file->shared;
    const ckpt_supply *remote = &file->remote->supply;
    ckpt_patch patch = {range, &shared->stash.supply, shared->stash.supply.size};
    int error = remote->read(remote, range.offset, shared->buffer, range.size);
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

/* From the first byte that is not held: as far as is wanted or foreseen, and not held. */
static ckpt_range next_request(const fetched_file *file, ckpt_range wanted)
{
    uint64_t start = wanted.offset, end = ckpt_range_end(wanted);
    size_t next = ckpt_ranges_find(&file->held, start);
    if (next < file->held.count && file->held.items[next].offset <= start)
        start = ckpt_range_end(file->held.items[next++]);
    if (start >= end)
        return (ckpt_range){0};
    size_t ahead = ckpt_ranges_find(&file->foreseen, end);
    if (ahead < file->foreseen.count && file->foreseen.items[ahead].offset <= end)
        end = ckpt_range_end(file->foreseen.items[ahead]);
    if (next < file->held.count)
        end = ckpt_min(end, file->held.items[next].offset);
    return (ckpt_range){start, ckpt_min(end - start, LARGEST_REQUEST)};
}

static int read_fetched(const ckpt_supply *supply, uint64_t offset, void *buffer, size_t count)
{
    fetched_file *file = (fetched_file *)supply;
    pthread_mutex_lock(&file->shared->lock);
    int error = file->shared->arena.state == CKPT_ARENA_OK ? 0 : ENOMEM;
    for (ckpt_range next; !error && (next = next_request(file, (ckpt_range){offset, count})).size;)
        error = fetch(file, next);
    if (!error)
        error = file->kept.supply.read(&file->kept.supply, offset, buffer, count);
    pthread_mutex_unlock(&file->shared->lock);
    return error;
}

static void foresee(const ckpt_supply *supply, uint64_t offset, uint64_t size)
{
    fetched_file *file = (fetched_file *)supply;
    if (offset >= supply->size)
        return;
    pthread_mutex_lock(&file->shared->lock);
    include(&file->shared->arena, &file->foreseen,
            (ckpt_range){offset, ckpt_min(size, supply->size - offset)});
    pthread_mutex_unlock(&file->shared->lock);
}

static fetching *fetching_of(ckpt_repair *repair)
{
    if (repair->fetching)
        return repair->fetching;
    fetching *shared = CKPT_NEW(&repair->arena, fetching);
    if (!shared || !(shared->buffer = ckpt_arena_alloc(&repair->arena, LARGEST_REQUEST)))
        return NULL;
    pthread_mutex_init(&shared->lock, NULL);
    ckpt_arena_init(&shared->arena, repair->request.options.heap, CKPT_UNKNOWN);
    ckpt_stash_init(&shared->stash, &shared->arena);
    return repair->fetching = shared;
}

const ckpt_store *ckpt_repair_open_store(ckpt_repair *repair, const char *url, const char **path)
{
    fetching *shared = fetching_of(repair);
    if (!shared)
        return NULL;
    ckpt_service_settings settings = ckpt_service_settings_of(&repair->request.options);
    ckpt_failure failure = {0};
    ckpt_store *store = ckpt_remote_open(url, &settings, path, &failure);
    if (!store)
        ckpt_repair_refuse(repair, "%s: %s", ckpt_target_shown(&repair->arena, url), failure.text);
    else if (CKPT_PUSH(&repair->arena, &shared->stores, store))
        return store;
    ckpt_remote_close(store);
    return NULL;
}

bool ckpt_store_did(ckpt_repair *repair, const ckpt_store *store, int error, const char *path)
{
    if (!error || !ckpt_remote_service(store))
        return ckpt_repair_did(repair, error, path);
    return ckpt_repair_refuse(repair, "%s%s: %s", ckpt_remote_root(store), path,
                              ckpt_store_failure(store, path, error).text);
}

void ckpt_blame_fetching(ckpt_repair *repair)
{
    const fetching *shared = repair->fetching;
    if (!shared || !shared->failed)
        return;
    repair->trouble = NULL;
    ckpt_store_did(repair, shared->failed->store, shared->error, shared->failed->path);
}

const ckpt_supply *ckpt_fetch_once(ckpt_repair *repair, const ckpt_file_supply *file)
{
    fetching *shared = fetching_of(repair);
    fetched_file *own = shared ? CKPT_NEW(&repair->arena, fetched_file) : NULL;
    if (!own)
        return NULL;
    *own = (fetched_file){
        {read_fetched, file->supply.size, foresee}, shared, file, ckpt_draft_make(&file->supply)};
    return &own->supply;
}

void ckpt_fetching_release(ckpt_repair *repair)
{
    fetching *shared = repair->fetching;
    if (!shared)
        return;
    CKPT_EACH (store, &shared->stores)
        ckpt_remote_close(*store);
    ckpt_stash_release(&shared->stash);
    ckpt_arena_release(&shared->arena);
    pthread_mutex_destroy(&shared->lock);
}

void ckpt_foresee(ckpt_repair *repair, ckpt_patient *patient, ckpt_range range)
{
    ckpt_gather_offers(repair, patient);
    CKPT_EACH (offer, &patient->offers)
        if (offer->supply->foresee)
            offer->supply->foresee(offer->supply, range.offset, range.size);
}
