/* Stages files in pieces, many at a time, while a reader of their copies follows behind. */
#include <errno.h>

#include "repair/plan/draft.h"
#include "transfer/import/import.h"

/* The disk writes while the rest arrives, so that little is left for the last sync. */
#define SYNC_INTERVAL (64 * CKPT_MIB)

typedef struct {
    ckpt_import_file *file;
    uint64_t number;
} piece;

typedef struct {
    ckpt_import *import;
    ckpt_import_files files;
    CKPT_LIST(piece) pieces;
    void (*meanwhile)(void *context);
    void *context;
} fetching;

int ckpt_import_read_copy(const ckpt_source *source, uint64_t offset, void *buffer, size_t *size)
{
    ckpt_import_file *file = source->context;
    ckpt_import *import = file->import;
    pthread_mutex_lock(&import->lock);
    for (uint64_t at = offset / CKPT_PIECE_SIZE; at * CKPT_PIECE_SIZE < offset + *size; at++)
        while (!file->has_piece[at] && !import->failed)
            pthread_cond_wait(&import->arrived, &import->lock);
    pthread_mutex_unlock(&import->lock);
    if (import->failed)
        return ECANCELED;
    ckpt_file_source staged =
        ckpt_file_source_make(import->transfer->request.store, file->staged_path, source->size);
    int error = ckpt_source_read(&staged.source, offset, buffer, *size);
    ckpt_import_disk_ok(file, error);
    return error;
}

void ckpt_import_want(ckpt_import_file *file)
{
    file->is_staged = true;
    file->has_piece = NULL;
}

static uint64_t key_of(piece part)
{
    return part.file->id + part.number;
}

static int open_staged(const ckpt_import_file *file, int *descriptor)
{
    const ckpt_disk *disk = file->import->staging.disk;
    int error = ckpt_disk_create(disk, file->staged_path, file->mode, descriptor);
    return error == EEXIST ? ckpt_disk_open(disk, file->staged_path, descriptor) : error;
}

/* Whether an earlier process has written it. */
static bool recover(piece part, int descriptor, ckpt_bytes buffer, uint64_t *crc)
{
    ckpt_import *import = part.file->import;
    const ckpt_map_value *noted = ckpt_map_get_number(&import->staging.pieces, key_of(part));
    size_t arrived = 0;
    if (!noted || !part.file->is_pinned ||
        ckpt_disk_read(import->staging.disk, descriptor, part.number * CKPT_PIECE_SIZE,
                       (void *)buffer.data, buffer.size, &arrived) != 0 ||
        arrived < buffer.size)
        return false;
    *crc = ckpt_crc64_update(0, buffer);
    if (*crc == noted->number)
        import->endpoint->run->bytes_total -= ckpt_min(arrived, import->endpoint->run->bytes_total);
    return *crc == noted->number;
}

/* A disk that cannot read the old bytes has only lost some more. */
static int fill(const ckpt_import_file *file, ckpt_range range, uint8_t *buffer)
{
    ckpt_range kept = ckpt_range_overlap(range, (ckpt_range){0, file->old.source.size});
    if (!file->is_patched || ckpt_source_read(&file->old.source, kept.offset, buffer, kept.size))
        return ckpt_source_read(&file->origin, range.offset, buffer, range.size);
    int error = 0;
    for (size_t i = ckpt_ranges_find(&file->suspects, range.offset);
         !error && i < file->suspects.count; i++) {
        ckpt_range lost = ckpt_range_overlap(file->suspects.items[i], range);
        if (lost.size == 0)
            break;
        error = ckpt_source_read(&file->origin, lost.offset, buffer + (lost.offset - range.offset),
                                 lost.size);
    }
    return error;
}

static int stage(piece part, int descriptor, uint8_t *buffer, uint64_t *crc)
{
    ckpt_import_file *file = part.file;
    ckpt_staging *staging = &file->import->staging;
    ckpt_range range = ckpt_piece_range(file, part.number);
    ckpt_bytes bytes = {buffer, range.size};
    if (range.size == 0 || recover(part, descriptor, bytes, crc))
        return 0;
    int error = fill(file, range, buffer);
    error = error ? error : ckpt_disk_write(staging->disk, descriptor, range.offset, bytes);
    if (error)
        return error;
    *crc = ckpt_crc64_update(0, bytes);
    error = file->is_patched ? 0 : ckpt_staging_note(staging, key_of(part), *crc);
    bool is_due = (file->written += range.size) % SYNC_INTERVAL < range.size;
    return !error && is_due ? ckpt_disk_sync(staging->disk, descriptor) : error;
}

static void fetch_piece(void *context, size_t index)
{
    piece part = ((const fetching *)context)->pieces.items[index];
    ckpt_import_file *file = part.file;
    ckpt_import *import = file->import;
    if (import->failed)
        return;
    ckpt_range range = ckpt_piece_range(file, part.number);
    uint8_t *buffer = ckpt_piece_buffer_take(&import->buffers, range.size);
    uint64_t crc = 0;
    int descriptor = CKPT_NO_DESCRIPTOR;
    int error = !import->failed && ckpt_run_goes_on(import->endpoint->run) ? 0 : ECANCELED;
    error = error ? error : buffer ? open_staged(file, &descriptor) : ENOMEM;
    error = error ? error : stage(part, descriptor, buffer, &crc);
    int late = ckpt_disk_close(import->staging.disk, &descriptor);
    ckpt_piece_buffer_give(&import->buffers, buffer, range.size);
    if (!ckpt_import_disk_ok(file, error ? error : late))
        return;
    file->crc64 ^= ckpt_crc64_shift(crc, file->origin.size - ckpt_range_end(range));
    pthread_mutex_lock(&import->lock);
    file->has_piece[part.number] = true;
    pthread_cond_broadcast(&import->arrived);
    pthread_mutex_unlock(&import->lock);
}

/* A kill may have left it in the tree, or read-only. Returns the space that it takes already. */
static uint64_t take_over(const ckpt_import_file *file)
{
    enum { BLOCK_SIZE = 512 };
    const ckpt_staging *staging = &file->import->staging;
    struct stat status;
    int descriptor;
    if (lstat(file->staged_path, &status) != 0) {
        const char *moved =
            ckpt_arena_printf(staging->arena, "%s/tree/%s", staging->folder, file->name);
        if (ckpt_disk_rename(staging->disk, moved, file->staged_path) != 0)
            return 0;
    }
    bool is_sound = ckpt_disk_open(staging->disk, file->staged_path, &descriptor) == 0 &&
                    fstat(descriptor, &status) == 0 &&
                    (uint64_t)status.st_size <= file->origin.size;
    (void)ckpt_disk_close(NULL, &descriptor);
    if (!is_sound)
        (void)ckpt_disk_unlink(staging->disk, file->staged_path);
    return is_sound ? ckpt_min((uint64_t)status.st_blocks * BLOCK_SIZE, file->origin.size) : 0;
}

/* A disk that fills up would also stop whoever else writes to it. */
static bool find_room(ckpt_import *import, uint64_t size)
{
    const ckpt_store *store = import->transfer->request.store;
    uint64_t available = 0, total = 0;
    for (int attempt = 0; attempt < 2; attempt++) {
        if (!store->space || store->space(store, import->staging.folder, &available, &total) != 0 ||
            total == 0 || size <= available)
            return true;
        ckpt_map own = {0};
        CKPT_EACH (file, &import->files)
            if ((*file)->staged_path)
                ckpt_map_put(import->arena, &own, ckpt_bytes_of((*file)->staged_path), NULL);
        ckpt_staging_clear(&import->staging, &own);
    }
    return ckpt_transfer_fail(
        import->transfer, CKPT_EXIT_TROUBLE, "%s: there is no space for %s more; %s is free",
        import->transfer->destination, ckpt_size_text(size).text, ckpt_size_text(available).text);
}

/* As a check takes them. */
static int compare_largest_first(const void *a, const void *b)
{
    const ckpt_import_file *first = *(ckpt_import_file *const *)a;
    const ckpt_import_file *second = *(ckpt_import_file *const *)b;
    int order = ckpt_order(second->origin.size, first->origin.size);
    return order ? order : strcmp(first->name, second->name);
}

static bool choose_files(fetching *work)
{
    ckpt_import *import = work->import;
    uint64_t space = 0, traffic = 0;
    CKPT_EACH (each, &import->files) {
        ckpt_import_file *file = *each;
        if (!file->is_staged || file->has_piece || !CKPT_PUSH(import->arena, &work->files, file))
            continue;
        bool may_exist = import->staging.is_resumed || file->staged_path;
        file->staged_path =
            ckpt_arena_printf(import->arena, "%s/%" PRIu64, import->staging.folder, file->id);
        if (!ckpt_add(space, file->origin.size - (may_exist ? take_over(file) : 0), &space))
            space = UINT64_MAX;
        traffic += file->is_patched ? ckpt_ranges_size(&file->suspects) : file->origin.size;
    }
    CKPT_SORT(&work->files, compare_largest_first);
    bool is_push = import->transfer->purpose == CKPT_PURPOSE_PUSH;
    ckpt_endpoint_expect(import->endpoint, is_push ? CKPT_PHASE_UPLOADING : CKPT_PHASE_DOWNLOADING,
                         traffic);
    return ckpt_import_goes_on(import) && find_room(import, space);
}

/* A check begins with both ends of every file. */
static void list_pieces(fetching *work)
{
    ckpt_arena *arena = work->import->arena;
    CKPT_EACH (each, &work->files) {
        ckpt_import_file *file = *each;
        uint64_t count = ckpt_piece_count(file);
        file->crc64 = 0;
        file->has_piece = ckpt_arena_array(arena, count, sizeof *file->has_piece);
        if (CKPT_PUSH(arena, &work->pieces, (piece){file, 0}) && count > 1)
            (void)CKPT_PUSH(arena, &work->pieces, (piece){file, count - 1});
    }
    CKPT_EACH (file, &work->files)
        for (uint64_t i = 1; i + 1 < ckpt_piece_count(*file) && arena->state == CKPT_ARENA_OK; i++)
            (void)CKPT_PUSH(arena, &work->pieces, (piece){*file, i});
}

/* Without a second thread, the fetch comes first and nothing waits. */
static void fetch_or_follow(void *context, size_t index)
{
    fetching *work = context;
    if (index == 0)
        ckpt_endpoint_in_parallel(work->import->endpoint, work->pieces.count, fetch_piece, work);
    else
        work->meanwhile(work->context);
}

bool ckpt_import_fetch(ckpt_import *import, void (*meanwhile)(void *context), void *context)
{
    fetching work = {import, .meanwhile = meanwhile, .context = context};
    if (!choose_files(&work))
        return false;
    list_pieces(&work);
    if (!ckpt_import_goes_on(import))
        return false;
    ckpt_pool pair;
    ckpt_pool_init(&pair, 2);
    ckpt_pool_run(&pair, 0, meanwhile ? 2 : 1, fetch_or_follow, &work);
    ckpt_pool_release(&pair);
    return ckpt_import_goes_on(import);
}
