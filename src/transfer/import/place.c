/*
 * From the staging folder to their names. A folder that does not exist yet appears whole, with one
 * rename. Into one that does, files come in waves, so that what makes them a save comes last; and
 * all that they displace goes before the first, so that two saves never mix.
 */
#include <errno.h>

#include "repair/sources/download.h"
#include "saves/names.h"
#include "store/hidden.h"
#include "store/local/access.h"
#include "transfer/import/import.h"

#define READ_BACK_SIZE CKPT_MIB

/* A record comes first, since it misses whatever has not followed yet. */
enum { WAVE_RECORD, WAVE_OTHER, WAVE_COMPANION, WAVE_FOLDER, WAVE_WEIGHTS, WAVE_INDEX };

typedef struct {
    const char *from, *to;
    unsigned wave;
    ckpt_import_file *file; /* that a failure is reported for */
} move;

typedef CKPT_LIST(move) moves;

typedef struct {
    ckpt_import *import;
    ckpt_arena *arena;
    const ckpt_disk *disk;
    moves departures, arrivals;
    ckpt_map arrival_index; /* by `to` */
    ckpt_map planned;       /* the paths that are moved away, and the folders that were made */
    moves unsynced;         /* one for each folder in which a name has changed */
    ckpt_map unsynced_folders;
} placing;

/* Nobody may read the copy of a local file or folder who cannot read that. */
static int narrow(const ckpt_import *import, ckpt_access *access, const char *source)
{
    char beside[PATH_MAX];
    (void)snprintf(beside, sizeof beside, "%s/..", import->staging.folder);
    return import->store->is_remote || !source[0]
               ? 0
               : ckpt_access_narrow(import->staging.disk, access, source, beside);
}

static int grant(ckpt_import_file *file, int descriptor)
{
    const ckpt_disk *disk = file->import->staging.disk;
    struct stat made;
    if (fstat(descriptor, &made) != 0)
        return errno;
    ckpt_access access = ckpt_access_make(made.st_mode & ACCESSPERMS);
    bool inherits = file->state != CKPT_IMPORT_NEW && !file->obstacle;
    int error = inherits ? ckpt_access_of(disk, file->path, &access) : 0;
    access.mode &= ACCESSPERMS;
    if (!error && (error = narrow(file->import, &access, file->source->source)) == ENOENT)
        ckpt_import_store_ok(file, error);
    if (error || !(inherits || access.is_narrowed))
        return error;
    error = ckpt_access_set_owner(disk, descriptor, &access);
    return error ? error : ckpt_access_grant(disk, descriptor, &access);
}

static int read_back(const ckpt_import_file *file)
{
    ckpt_endpoint *endpoint = file->import->endpoint;
    ckpt_service *disk = &endpoint->mounted.service;
    ckpt_arena arena;
    ckpt_arena_init(&arena, endpoint->request.options.heap, CKPT_UNKNOWN);
    uint64_t size = file->origin.size, crc = 0;
    uint8_t *buffer = ckpt_arena_alloc(&arena, ckpt_min(size, READ_BACK_SIZE) + 1);
    ckpt_failure failure = {buffer ? 0 : ENOMEM};
    for (uint64_t at = 0; !failure.error && at < size; at += READ_BACK_SIZE) {
        ckpt_bytes bytes = {buffer, ckpt_min(READ_BACK_SIZE, size - at)};
        if (!ckpt_run_goes_on(endpoint->run))
            failure.error = ECANCELED;
        else if (disk->read(disk, &arena, file->staged_path, NULL, at, buffer, bytes.size,
                            &failure))
            crc = ckpt_crc64_update(crc, bytes);
    }
    ckpt_arena_release(&arena);
    return failure.error ? failure.error : crc == file->crc64 ? 0 : EBADMSG;
}

/* Saves without a number go by their times, so a copy keeps that of its source. */
static void finish(ckpt_import_file *file)
{
    const ckpt_import *import = file->import;
    const ckpt_disk *disk = import->staging.disk;
    int descriptor;
    if (!ckpt_import_is_placed(file) ||
        !ckpt_import_disk_ok(file, ckpt_disk_open(disk, file->staged_path, &descriptor)))
        return;
    if (file->source->stat.mtime)
        (void)ckpt_disk_set_mtime(disk, descriptor, file->source->stat.mtime);
    int error = grant(file, descriptor);
    if (!error && import->label)
        import->label(file, descriptor);
    error = error ? error : ckpt_disk_sync(disk, descriptor);
    int late = ckpt_disk_close(disk, &descriptor);
    if (ckpt_import_disk_ok(file, error ? error : late) && import->reads_back)
        ckpt_import_disk_ok(file, read_back(file));
}

static unsigned wave_of(const ckpt_import_file *file, const char *top)
{
    const ckpt_manifest_file *checked = file->listed->local;
    bool is_itself = ckpt_text_is(top, file->path);
    if (is_itself && checked->format && checked->format->stage == CKPT_STAGE_RECORD &&
        checked->role != CKPT_ROLE_POINTER && !checked->is_needed)
        return WAVE_RECORD;
    if (is_itself && checked->role != CKPT_ROLE_DATA)
        return WAVE_INDEX + checked->role - CKPT_ROLE_INDEX;
    if (!checked->has_tensors)
        return WAVE_OTHER;
    if (ckpt_name_is_companion(ckpt_path_name(top)))
        return WAVE_COMPANION;
    return is_itself ? WAVE_WEIGHTS : WAVE_FOLDER;
}

static size_t depth_of(const char *path)
{
    size_t depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

/* Within a wave what lies deeper comes first, since what lies above may commit that too. */
static int compare_waves(const move *a, const move *b)
{
    return a->wave != b->wave ? ckpt_order(a->wave, b->wave)
                              : ckpt_order(depth_of(b->to), depth_of(a->to));
}

static int compare_arrivals(const void *a, const void *b)
{
    int order = compare_waves(a, b);
    return order ? order : strcmp(((const move *)a)->to, ((const move *)b)->to);
}

static int compare_departures(const void *a, const void *b)
{
    return compare_arrivals(b, a);
}

static bool is_first_time(placing *work, ckpt_map *seen, ckpt_bytes key)
{
    bool is_new = false;
    return ckpt_map_put(work->arena, seen, key, &is_new) && is_new;
}

static void note_change(placing *work, ckpt_import_file *file, const char *path)
{
    ckpt_bytes folder = {(const uint8_t *)path, (size_t)(ckpt_path_name(path) - path)};
    if (is_first_time(work, &work->unsynced_folders, folder))
        (void)CKPT_PUSH(work->arena, &work->unsynced, (move){.to = path, .file = file});
}

static void sync_folder(void *context, size_t index)
{
    const placing *work = context;
    const move *change = &work->unsynced.items[index];
    ckpt_import_disk_ok(change->file, ckpt_disk_sync_name(work->disk, change->to));
}

static void sync_changes(placing *work)
{
    ckpt_endpoint_each(work->import->endpoint, work->unsynced.count, sync_folder, work);
    work->unsynced = (moves){0};
    work->unsynced_folders = (ckpt_map){0};
}

/* Makes the folder of the tree that lies `rest` above the file. */
static int make_folder(placing *work, ckpt_import_file *file, const char *path, const char *rest)
{
    const char *source = file->source->source;
    size_t size = strlen(source);
    for (size_t up = depth_of(rest); up && size;)
        up -= source[--size] == '/';
    ckpt_access access = ckpt_access_make(DEFFILEMODE);
    int error =
        narrow(work->import, &access, ckpt_arena_printf(work->arena, "%.*s", (int)size, source));
    note_change(work, file, path);
    if (error)
        return error;
    return access.is_narrowed ? ckpt_access_make_folder(work->disk, path, &access)
                              : ckpt_disk_mkdir(work->disk, path, ACCESSPERMS);
}

/* A folder comes with the last of its files' waves. */
static void plan_arrival(placing *work, move arrival)
{
    bool is_new = false;
    ckpt_map_value *index =
        ckpt_map_put(work->arena, &work->arrival_index, ckpt_bytes_of(arrival.to), &is_new);
    if (!index)
        return;
    if (is_new) {
        index->number = work->arrivals.count;
        (void)CKPT_PUSH(work->arena, &work->arrivals, arrival);
    } else if (index->number < work->arrivals.count) {
        move *known = &work->arrivals.items[index->number];
        known->wave = (unsigned)ckpt_max(known->wave, arrival.wave);
    }
}

/* Moves the file into the tree, where `top` is the first folder on its way that is new. */
static int add_to_tree(placing *work, ckpt_import_file *file, const char *top)
{
    const ckpt_import *import = work->import;
    const char *tree = ckpt_path_join(work->arena, import->staging.folder, "tree");
    const char *path = ckpt_path_join(work->arena, tree, file->name);
    if (work->arena->state != CKPT_ARENA_OK)
        return ENOMEM;
    const char *top_end = path + strlen(path) - (strlen(file->path) - strlen(top));
    int error = 0;
    for (const char *end = path + strlen(tree); !error && end; end = strchr(end + 1, '/')) {
        const char *folder = ckpt_arena_printf(work->arena, "%.*s", (int)(end - path), path);
        if (is_first_time(work, &work->planned, ckpt_bytes_of(folder)))
            error = make_folder(work, file, folder, end);
        if (end == top_end)
            plan_arrival(work, (move){folder, ckpt_arena_string(work->arena, top),
                                      wave_of(file, top), file});
    }
    note_change(work, file, path);
    return error ? error : ckpt_disk_rename(work->disk, file->staged_path, path);
}

static void plan_departure(placing *work, ckpt_import_file *file, const char *path, unsigned wave)
{
    const ckpt_import *import = work->import;
    const char *home = import->keeps_displaced
                           ? ckpt_path_join(work->arena, import->root, CKPT_REPLACED_NAME)
                           : ckpt_path_join(work->arena, import->staging.folder, "replaced");
    const char *name = ckpt_path_below(import->root, path);
    if (name && is_first_time(work, &work->planned, ckpt_bytes_of(path)))
        (void)CKPT_PUSH(work->arena, &work->departures,
                        (move){path, ckpt_path_join(work->arena, home, name), wave, file});
}

/* The lock keeps out only our own kind, so all is looked at once more. */
static void plan(placing *work, ckpt_import_file *file)
{
    char top[PATH_MAX];
    ckpt_stat now;
    int error = ckpt_import_look(work->import, file->path, top, &now);
    if (error != ENOENT && !ckpt_import_disk_ok(file, error))
        return;
    const char *occupied = file->obstacle ? file->obstacle : file->path;
    if (!error && (file->state == CKPT_IMPORT_NEW || !ckpt_text_is(top, occupied) ||
                   (!file->obstacle && !ckpt_stat_is_same_file(&file->found, &now)))) {
        ckpt_transfer_note(work->import->transfer, file->listed, CKPT_OUTCOME_DIFFERENT,
                           CKPT_RACE_TEXT);
        ckpt_transfer_fail(work->import->transfer, CKPT_EXIT_REFUSED, "%s: " CKPT_RACE_TEXT,
                           file->listed->destination);
        return;
    }
    if (!error && file->state == CKPT_IMPORT_DISPLACES)
        plan_departure(work, file, occupied, wave_of(file, top));
    if (ckpt_text_is(top, file->path))
        plan_arrival(work, (move){file->staged_path, file->path, wave_of(file, top), file});
    else
        ckpt_import_disk_ok(file, add_to_tree(work, file, top));
}

/* What was displaced from the same name before goes, and so does a link on the way. */
static int clear_way(placing *work, const move *departure)
{
    const ckpt_import *import = work->import;
    const char *to = departure->to;
    const char *end = to + strlen(import->keeps_displaced ? import->root : import->staging.folder);
    int error = 0;
    while (!error && (end = strchr(end + 1, '/'))) {
        const char *folder = ckpt_arena_printf(work->arena, "%.*s", (int)(end - to), to);
        struct stat status;
        if (lstat(folder, &status) == 0 && S_ISDIR(status.st_mode))
            continue;
        (void)ckpt_disk_unlink(work->disk, folder);
        error = ckpt_disk_mkdir(work->disk, folder, S_IRWXU);
        note_change(work, departure->file, folder);
    }
    if (!error)
        ckpt_remove_tree(to);
    return error;
}

/* A single file keeps its name until the new one is renamed over it. */
static bool replaces_one_file(const placing *work)
{
    return work->departures.count == 1 && work->arrivals.count == 1 &&
           !work->departures.items->file->obstacle &&
           ckpt_text_is(work->departures.items->from, work->arrivals.items->to);
}

static int depart(placing *work, const move *departure)
{
    int error = clear_way(work, departure);
    if (error || (replaces_one_file(work) &&
                  ckpt_disk_link(work->disk, departure->from, departure->to) == 0))
        return error;
    note_change(work, departure->file, departure->from);
    return ckpt_disk_rename(work->disk, departure->from, departure->to);
}

static int arrive(placing *work, const move *arrival)
{
    return ckpt_disk_rename(work->disk, arrival->from, arrival->to);
}

static void run_waves(placing *work, const moves *list, int (*step)(placing *, const move *))
{
    for (size_t i = 0; i < list->count && !work->import->failed; i++) {
        const move *each = &list->items[i];
        if (ckpt_import_disk_ok(each->file, step(work, each)))
            note_change(work, each->file, each->to);
        if (i + 1 == list->count || compare_waves(each, each + 1) != 0)
            sync_changes(work);
    }
}

static void mention_displaced(placing *work)
{
    ckpt_report *report = work->import->transfer->report;
    if (work->departures.count && work->import->keeps_displaced)
        (void)CKPT_PUSH(&report->arena, &report->notices,
                        ckpt_arena_printf(&report->arena,
                                          "what was replaced is kept in %s/" CKPT_REPLACED_NAME,
                                          work->import->root));
}

bool ckpt_import_place(ckpt_import *import)
{
    placing work = {import, import->arena, import->staging.disk};
    if (!ckpt_import_visit(import, finish))
        return false;
    /* What a killed process had put there must not come along with a folder. */
    ckpt_remove_tree(ckpt_path_join(work.arena, import->staging.folder, "tree"));
    /* Nobody who asks for a file to be replaced means a whole folder to be deleted. */
    CKPT_EACH (file, &import->files)
        import->keeps_displaced |= (*file)->obstacle != NULL;
    CKPT_EACH (file, &import->files)
        if (ckpt_import_is_placed(*file) && ckpt_import_goes_on(import))
            plan(&work, *file);
    CKPT_EACH (path, &import->surplus)
        plan_departure(&work, import->files.items[0], *path, WAVE_INDEX);
    /* A process may have been killed between its last rename and the sync. */
    CKPT_EACH (file, &import->files)
        if (import->staging.is_resumed && (*file)->state == CKPT_IMPORT_SKIPPED) {
            note_change(&work, *file, (*file)->path);
            note_change(&work, *file, import->root);
        }
    sync_changes(&work);
    if (!ckpt_import_goes_on(import))
        return false;
    CKPT_SORT(&work.departures, compare_departures);
    CKPT_SORT(&work.arrivals, compare_arrivals);
    if (import->keeps_displaced || !replaces_one_file(&work))
        run_waves(&work, &work.departures, depart);
    run_waves(&work, &work.arrivals, arrive);
    mention_displaced(&work);
    return ckpt_import_goes_on(import);
}
