#include "transfer/match.h"

#include <errno.h>

#include "digest/sums.h"

#define REMOTE_READ (4 * CKPT_MIB)
#define LOCAL_READ (256 * CKPT_KIB)

/* A blind CRC shows that the object is intact, but not that it is this file. */
typedef enum { SUMS_UNKNOWN, SUMS_BLIND, SUMS_EQUAL, SUMS_DIFFER } agreement;

typedef struct {
    ckpt_endpoint *endpoint;
    ckpt_service *service;
    const char *key;
    const ckpt_object *object;
    const ckpt_digests *digests;
    ckpt_hasher *hasher;

    _Atomic uint64_t wrong_part;
    atomic_bool has_failed;
    ckpt_failure failure;
} reading;

static uint64_t read_size(const reading *read)
{
    const ckpt_mounted *mounted = &read->endpoint->mounted;
    bool is_cached = read->service == &mounted->service && mounted->mode == CKPT_READ_CACHED;
    return ckpt_min(is_cached ? LOCAL_READ : REMOTE_READ, read->digests->size);
}

static bool sum_part(reading *read, ckpt_arena *arena, size_t part, uint64_t *crc,
                     ckpt_failure *failure)
{
    uint64_t most = read_size(read), end = ckpt_part_end(read->digests, part);
    uint8_t *buffer = ckpt_arena_alloc(arena, most + 1);
    for (uint64_t at = part * read->digests->part_size; buffer && at < end; at += most) {
        ckpt_bytes bytes = {buffer, ckpt_min(most, end - at)};
        if (!read->service->read(read->service, arena, read->key, read->object, at, buffer,
                                 bytes.size, failure))
            return false;
        if (!ckpt_endpoint_advance(read->endpoint, bytes.size))
            return ckpt_failure_set(failure, ECANCELED, "cancelled");
        if (read->hasher && !ckpt_hasher_update(read->hasher, bytes))
            buffer = NULL;
        *crc = ckpt_crc64_update(*crc, bytes);
    }
    return buffer || ckpt_failure_no_memory(failure);
}

static void read_part(void *context, size_t part)
{
    reading *read = context;
    if (read->has_failed || read->wrong_part < part)
        return;
    ckpt_arena arena;
    ckpt_arena_init(&arena, read->endpoint->request.options.heap, CKPT_UNKNOWN);
    ckpt_failure failure = {0};
    uint64_t crc = 0;
    if (!sum_part(read, &arena, part, &crc, &failure)) {
        if (!atomic_exchange(&read->has_failed, true))
            read->failure = failure;
    } else if (crc != read->digests->parts[part].crc64) {
        uint64_t first = read->wrong_part;
        while (part < first && !atomic_compare_exchange_weak(&read->wrong_part, &first, part))
            continue;
    }
    ckpt_arena_release(&arena);
}

/* False after marking the file as failed. */
static bool read_through(reading *read, ckpt_transfer_file *file)
{
    read->digests = &file->local->digests;
    read->wrong_part = CKPT_UNKNOWN;
    for (size_t part = 0; read->hasher && part < file->local->digests.part_count; part++)
        read_part(read, part);
    if (!read->hasher)
        ckpt_endpoint_in_parallel(read->endpoint, file->local->digests.part_count, read_part, read);
    if (read->has_failed)
        ckpt_endpoint_give_up(read->endpoint, file, read->failure.error, read->failure.text);
    return !read->has_failed;
}

bool ckpt_read_again(ckpt_endpoint *endpoint, ckpt_transfer_file *file, ckpt_hasher *hasher)
{
    reading read = {endpoint, &endpoint->mounted.service, file->local->source, .hasher = hasher};
    if (!read_through(&read, file))
        return false;
    if (read.wrong_part != CKPT_UNKNOWN)
        ckpt_transfer_note(endpoint->transfer, file, CKPT_OUTCOME_CHANGED, CKPT_CHANGED_TEXT);
    return read.wrong_part == CKPT_UNKNOWN;
}

static agreement compare_crcs(const ckpt_transfer_file *file, const ckpt_sums *theirs)
{
    const ckpt_sums *ours = &file->local->digests.whole;
    ckpt_agreement found = ckpt_sums_identify(ours, theirs, file->local->embedded_crc.kind, NULL);
    if (found != CKPT_SUMS_INCOMPARABLE)
        return found == CKPT_SUMS_DIFFER ? SUMS_DIFFER : SUMS_EQUAL;
    return ckpt_sums_compare(ours, theirs, NULL) == CKPT_SUMS_AGREE ? SUMS_BLIND : SUMS_UNKNOWN;
}

/* A hash is slow, so it is taken only for a store that has nothing else. False on failure. */
static bool compare_hashes(ckpt_endpoint *endpoint, ckpt_transfer_file *file,
                           const ckpt_sums *theirs, agreement *found)
{
    uint8_t ours[CKPT_HASH_MAX_SIZE];
    ckpt_hasher *hasher = ckpt_hasher_new(theirs->hash_kind, file->local->digests.size);
    bool is_read =
        !hasher || (file->local->held.data ? ckpt_hasher_update(hasher, file->local->held)
                                           : ckpt_read_again(endpoint, file, hasher));
    bool is_hashed = hasher && is_read && ckpt_hasher_finish(hasher, ours);
    ckpt_hasher_free(hasher);
    if (is_hashed)
        *found = memcmp(ours, theirs->hash, ckpt_hash_size(theirs->hash_kind)) ? SUMS_DIFFER
                                                                               : SUMS_EQUAL;
    else if (is_read || file->local->held.data)
        ckpt_endpoint_give_up(endpoint, file, ENOMEM, "out of memory");
    return is_hashed;
}

static void match_bytes(ckpt_endpoint *endpoint, ckpt_transfer_file *file,
                        const ckpt_object *object, ckpt_match_kind kind)
{
    agreement found = object->size ? compare_crcs(file, &object->sums) : SUMS_EQUAL;
    if (found == SUMS_BLIND && kind == CKPT_MATCH_SENT)
        found = SUMS_EQUAL;
    if (found < SUMS_EQUAL && object->sums.hash_kind &&
        !compare_hashes(endpoint, file, &object->sums, &found))
        return;
    bool must_prove = kind != CKPT_MATCH_SENT || ckpt_endpoint_is_mounted(endpoint);
    if (endpoint->request.options.flags[CKPT_FLAG_DEEP] || (found < SUMS_EQUAL && must_prove)) {
        reading read = {endpoint, endpoint->service, file->key, object};
        if (!read_through(&read, file))
            return;
        file->wrong_part = read.wrong_part;
        found = read.wrong_part == CKPT_UNKNOWN ? SUMS_EQUAL : SUMS_DIFFER;
    }
    if (found == SUMS_DIFFER)
        ckpt_transfer_note(endpoint->transfer, file, CKPT_OUTCOME_DIFFERENT,
                           "it has the size of %s, but other bytes", file->local->path);
    else
        file->outcome = found == SUMS_EQUAL ? CKPT_OUTCOME_IDENTICAL : CKPT_OUTCOME_UNCONFIRMED;
}

void ckpt_match(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file,
                ckpt_match_kind kind)
{
    ckpt_transfer *transfer = endpoint->transfer;
    ckpt_object object = {0};
    ckpt_failure failure = {0};
    file->exists = endpoint->service->stat(endpoint->service, arena, file->key, &object, &failure);
    file->message = NULL;
    file->found_size = object.size;
    file->found_mtime = object.mtime;
    file->wrong_part = CKPT_UNKNOWN;
    pthread_mutex_lock(&transfer->lock);
    file->version = file->exists ? ckpt_arena_string(&transfer->arena, object.version) : NULL;
    pthread_mutex_unlock(&transfer->lock);
    if (!file->exists && failure.error == ENOENT)
        file->outcome = CKPT_OUTCOME_MISSING;
    else if (!file->exists)
        ckpt_endpoint_give_up(endpoint, file, failure.error, failure.text);
    else if (object.error_text)
        ckpt_transfer_note(transfer, file,
                           kind == CKPT_MATCH_COPY ? CKPT_OUTCOME_FAILED : CKPT_OUTCOME_DIFFERENT,
                           "%s", object.error_text);
    else if (object.size != file->local->digests.size)
        ckpt_transfer_note(transfer, file, CKPT_OUTCOME_DIFFERENT, "it has %s, and %s has %s",
                           ckpt_count_text(object.size, "byte").text, file->local->path,
                           ckpt_count_text(file->local->digests.size, "byte").text);
    else
        match_bytes(endpoint, file, &object, kind);
}
