#include "transfer/import/import.h"

#include <errno.h>

#include "store/local/access.h"
#include "store/remote/remote.h"

bool ckpt_import_open(ckpt_import *import, ckpt_endpoint *endpoint, const ckpt_store *store,
                      const char *folder)
{
    ckpt_transfer *transfer = endpoint->transfer;
    ckpt_arena *arena = &transfer->arena;
    *import = (ckpt_import){endpoint, transfer, arena, store,
                            .staging = {transfer->disk, arena, .journal = CKPT_NO_DESCRIPTOR}};
    ckpt_piece_buffers_init(&import->buffers, (ckpt_pool_size(&endpoint->run->pool) + 1) / 2);
    pthread_mutex_init(&import->lock, NULL);
    pthread_cond_init(&import->arrived, NULL);
    struct stat status;
    int error = ckpt_resolve_ahead(arena, folder[0] ? folder : ".", &import->root);
    if (!error && stat(import->root, &status) == 0 && !S_ISDIR(status.st_mode))
        error = ENOTDIR;
    if (error)
        ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE, "%s: %s", transfer->destination,
                           ckpt_errno_text(error).text);
    return ckpt_transfer_goes_on(transfer);
}

void ckpt_import_close(ckpt_import *import)
{
    const ckpt_transfer *transfer = import->transfer;
    bool is_done = ckpt_transfer_goes_on(transfer) && !import->endpoint->run->error;
    ckpt_staging_close(&import->staging, is_done);
    ckpt_piece_buffers_release(&import->buffers);
    pthread_cond_destroy(&import->arrived);
    pthread_mutex_destroy(&import->lock);
}

bool ckpt_import_lock(ckpt_import *import)
{
    ckpt_staging *staging = &import->staging;
    int error =
        staging->folder ? 0 : ckpt_staging_open(staging, import->root, import->endpoint->run);
    if (error)
        ckpt_transfer_fail(import->transfer, CKPT_EXIT_TROUBLE, "%s cannot be written to: %s",
                           import->transfer->destination, ckpt_errno_text(error).text);
    return ckpt_import_goes_on(import);
}

bool ckpt_import_lies_outside(ckpt_import *import, const char *source)
{
    char real[PATH_MAX];
    return !realpath(source, real) || !ckpt_path_below(real, import->root) ||
           ckpt_transfer_fail(import->transfer, CKPT_EXIT_TROUBLE, "%s lies within %s",
                              import->transfer->destination, source);
}

static bool stop(ckpt_import_file *file, const ckpt_failure *failure, bool has_changed)
{
    ckpt_import *import = file->import;
    if (failure->error == ENOMEM)
        ckpt_run_stop(import->endpoint->run, CKPT_ERROR_MEMORY);
    pthread_mutex_lock(&import->lock);
    if (!import->failed) {
        import->failure = *failure;
        import->has_changed = has_changed;
        import->failed = file;
    }
    pthread_cond_broadcast(&import->arrived);
    pthread_mutex_unlock(&import->lock);
    return false;
}

bool ckpt_import_disk_ok(ckpt_import_file *file, int error)
{
    if (!error)
        return true;
    ckpt_failure failure;
    ckpt_failure_set(&failure, error, "%s",
                     error == EBADMSG ? "its copy reads back with other bytes than were written"
                                      : ckpt_errno_text(error).text);
    return stop(file, &failure, false);
}

bool ckpt_import_store_ok(ckpt_import_file *file, int error)
{
    if (!error)
        return true;
    ckpt_failure cause = ckpt_store_failure(file->import->store, file->source->source, error);
    ckpt_failure failure;
    ckpt_failure_set(&failure, error, "%s cannot be read: %s", file->source->path, cause.text);
    return stop(file, &failure, error == ESTALE || error == ENOENT);
}

bool ckpt_import_goes_on(ckpt_import *import)
{
    ckpt_transfer *transfer = import->transfer;
    ckpt_import_file *file = import->failed;
    if (file && import->has_changed)
        ckpt_transfer_note(transfer, file->listed, CKPT_OUTCOME_CHANGED,
                           "it was replaced or deleted while it was copied");
    else if (file)
        ckpt_transfer_note(transfer, file->listed, CKPT_OUTCOME_FAILED, "%s", import->failure.text);
    if (file && !import->has_changed)
        ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE, "%s: %s", file->listed->destination,
                           import->failure.text);
    transfer->error = transfer->error ? transfer->error : import->endpoint->run->error;
    return !file && ckpt_transfer_goes_on(transfer);
}

/* A remote store pins its reads by itself. A direct one fetches just what it asks for. */
static int read_origin(const ckpt_source *source, uint64_t offset, void *buffer, size_t *size)
{
    ckpt_import_file *file = source->context;
    const ckpt_store *store = file->import->store;
    ckpt_stat now = file->source->stat;
    ckpt_handle handle;
    size_t arrived = 0;
    int error = store->open(store, file->source->source,
                            store->is_remote ? CKPT_READ_DIRECT : CKPT_READ_CACHED, &handle);
    if (!error) {
        error = store->read(store, handle, offset, buffer, *size, &arrived);
        if (!error && store->stat_open)
            error = store->stat_open(store, handle, &now);
        store->close(store, handle);
    }
    if (!error && (arrived < *size || !ckpt_stat_is_same_file(&file->source->stat, &now)))
        error = ESTALE;
    if (!error && !ckpt_endpoint_advance(file->import->endpoint, arrived))
        error = ECANCELED;
    ckpt_import_store_ok(file, error);
    return error;
}

static void identify(ckpt_import_file *file)
{
    const ckpt_store *store = file->import->store;
    const ckpt_manifest_file *source = file->source;
    bool is_remote = ckpt_remote_service(store) && !source->held.data;
    ckpt_object object = {0};
    if (is_remote)
        (void)ckpt_remote_object(store, source->source, false, &object, NULL);
    /* A listing and a request for one object may differ in how exactly they give its time. */
    const uint64_t numbers[] = {source->stat.size, object.version ? 0 : source->stat.mtime,
                                source->stat.ctime};
    const char *const texts[] = {is_remote ? ckpt_remote_root(store) : "", source->source,
                                 object.version ? object.version : "", file->name};
    file->id = ckpt_crc64_update(0, (ckpt_bytes){(const uint8_t *)numbers, sizeof numbers});
    for (size_t i = 0; i < CKPT_COUNT(texts); i++)
        file->id = ckpt_crc64_update(file->id,
                                     (ckpt_bytes){(const uint8_t *)texts[i], strlen(texts[i]) + 1});
    file->is_pinned = !source->held.data && (object.version || source->stat.mtime);
}

ckpt_import_file *ckpt_import_add(ckpt_import *import, ckpt_transfer_file *listed, const char *name)
{
    ckpt_arena *arena = import->arena;
    ckpt_import_file *file = CKPT_NEW(arena, ckpt_import_file);
    if (!file || !listed)
        return NULL;
    const ckpt_manifest_file *source = listed->local;
    *file = (ckpt_import_file){.origin = source->held.data
                                             ? ckpt_source_of(source->held)
                                             : (ckpt_source){read_origin, file, source->stat.size},
                               .copy = {ckpt_import_read_copy, file, source->stat.size},
                               .import = import,
                               .listed = listed,
                               .source = source,
                               .name = name,
                               .path = ckpt_path_join(arena, import->root, name),
                               .mode = DEFFILEMODE};
    identify(file);
    ckpt_bytes path = ckpt_bytes_of(file->path);
    for (size_t end = strlen(import->root); end < path.size; end++)
        if (path.data[end] == '/')
            ckpt_map_put(arena, &import->by_path, ckpt_bytes_first(path, end), NULL);
    ckpt_map_value *known = ckpt_map_put(arena, &import->by_path, path, NULL);
    return known && CKPT_PUSH(arena, &import->files, file) ? known->pointer = file : NULL;
}

void ckpt_import_discard(ckpt_import *import)
{
    CKPT_EACH (file, &import->files)
        if ((*file)->staged_path)
            (void)ckpt_disk_unlink(import->staging.disk, (*file)->staged_path);
    import->files = (ckpt_import_files){0};
    import->by_path = (ckpt_map){0};
    import->failed = NULL;
}

typedef struct {
    ckpt_import *import;
    ckpt_import_step *step;
} visit;

static void visit_file(void *context, size_t index)
{
    const visit *work = context;
    if (!work->import->failed && ckpt_run_goes_on(work->import->endpoint->run))
        work->step(work->import->files.items[index]);
}

bool ckpt_import_visit(ckpt_import *import, ckpt_import_step *step)
{
    if (ckpt_import_goes_on(import))
        ckpt_endpoint_each(import->endpoint, import->files.count, visit_file,
                           &(visit){import, step});
    return ckpt_import_goes_on(import);
}

int ckpt_import_look(const ckpt_import *import, const char *path, char first[PATH_MAX],
                     ckpt_stat *stat)
{
    const ckpt_store *store = import->transfer->request.store;
    if (strlen(path) >= PATH_MAX)
        return ENAMETOOLONG;
    for (size_t end = strlen(import->root);; end += 1 + strcspn(path + end + 1, "/")) {
        memcpy(first, path, end);
        first[end] = '\0';
        int error = store->stat(store, first, stat);
        if (error || !path[end] || stat->kind != CKPT_KIND_FOLDER || stat->is_link)
            return error;
    }
}

static void survey_file(ckpt_import_file *file)
{
    const ckpt_import *import = file->import;
    ckpt_transfer *transfer = import->transfer;
    char first[PATH_MAX];
    struct stat status;
    if (file->state != CKPT_IMPORT_UNSEEN)
        return;
    if (!import->store->is_remote && stat(file->source->source, &status) == 0)
        file->mode = (status.st_mode & ACCESSPERMS) | S_IRUSR | S_IWUSR;
    int error = ckpt_import_look(import, file->path, first, &file->found);
    file->state = CKPT_IMPORT_NEW;
    if (error == ENOENT || !ckpt_import_disk_ok(file, error))
        return;
    file->state = CKPT_IMPORT_DIFFERENT;
    if (!ckpt_text_is(first, file->path) || file->found.kind != CKPT_KIND_FILE) {
        pthread_mutex_lock(&transfer->lock);
        file->obstacle = ckpt_arena_string(import->arena, first);
        pthread_mutex_unlock(&transfer->lock);
        return;
    }
    file->old = ckpt_file_source_make(transfer->request.store, file->path, file->found.size);
    if (file->found.size == file->origin.size)
        file->state = CKPT_IMPORT_UNCOMPARED;
}

bool ckpt_import_survey(ckpt_import *import)
{
    return ckpt_import_visit(import, survey_file);
}
