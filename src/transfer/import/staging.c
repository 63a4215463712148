#include "transfer/import/staging.h"

#include <errno.h>
#include <unistd.h>

#include "digest/crc.h"
#include "repair/sources/download.h"
#include "store/hidden.h"
#include "store/probe.h"

#define JOURNAL_NAME "journal"
#define HEADING CKPT_LITERAL("ckptcheck-pull 1")
#define LOCK_INTERVAL (25 * CKPT_MILLISECOND)

enum { RECORD_SIZE = 16 };

int ckpt_resolve_ahead(ckpt_arena *arena, const char *path, const char **resolved)
{
    char real[PATH_MAX];
    if (realpath(path, real)) {
        *resolved = ckpt_arena_string(arena, real);
        return 0;
    }
    int error = errno;
    path = ckpt_path_trim(arena, path);
    const char *name = ckpt_path_name(path), *above = "";
    struct stat status;
    bool is_dead_link = lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
    if (error != ENOENT || is_dead_link || !name[strspn(name, ".")])
        return error;
    error = ckpt_resolve_ahead(arena, ckpt_path_parent(arena, path), &above);
    if (!error)
        *resolved = ckpt_path_join(arena, above, name);
    return error;
}

static int make_folders(const ckpt_staging *staging, const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0)
        return 0;
    int error =
        path[0] == '/' ? make_folders(staging, ckpt_path_parent(staging->arena, path)) : ENOMEM;
    error = error ? error : ckpt_disk_mkdir(staging->disk, path, ACCESSPERMS);
    return error && error != EEXIST ? error : ckpt_disk_sync_name(staging->disk, path);
}

/* One that was begun beside the destination stays in use after that has appeared. */
static const char *choose(const char *destination, const char *inside, const char *beside)
{
    struct stat own, other;
    if (stat(destination, &own) != 0)
        return beside;
    return lstat(beside, &other) == 0 && other.st_dev == own.st_dev ? beside : inside;
}

/* Another user could swap its files. A server may give all that we make another owner. */
static int check_owner(const char *folder)
{
    struct stat found, made;
    if (lstat(folder, &found) != 0)
        return errno;
    if (!S_ISDIR(found.st_mode) || found.st_uid == geteuid())
        return S_ISDIR(found.st_mode) ? 0 : ENOTDIR;
    int probe = ckpt_open_unnamed(folder);
    int error = probe < 0 || fstat(probe, &made) ? errno : made.st_uid == found.st_uid ? 0 : EPERM;
    (void)ckpt_disk_close(NULL, &probe);
    return error;
}

/* EBUSY while another process has it, or is removing it. */
static int try_to_lock(ckpt_staging *staging, const char *folder)
{
    const ckpt_disk *disk = staging->disk;
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/" JOURNAL_NAME, folder) >= PATH_MAX)
        return ENAMETOOLONG;
    int error = ckpt_disk_mkdir(disk, folder, S_IRWXU);
    if (error && error != EEXIST)
        return error;
    error = error ? check_owner(folder) : 0;
    error = error ? error : ckpt_disk_create(disk, path, S_IRUSR | S_IWUSR, &staging->journal);
    staging->is_resumed = error == EEXIST;
    if (staging->is_resumed)
        error = ckpt_disk_open_to_lock(disk, path, &staging->journal);
    error = error ? error : ckpt_disk_lock_descriptor(disk, staging->journal);
    struct stat status;
    if (!error)
        error = lstat(path, &status) || fstat(staging->journal, &status) ? errno
                : status.st_nlink                                        ? 0
                                                                         : EBUSY;
    if (error)
        (void)ckpt_disk_close(NULL, &staging->journal);
    return error == ENOENT || error == ESTALE ? EBUSY : error;
}

/* One of another version is begun anew, which only costs a download. */
static int load_journal(ckpt_staging *staging)
{
    uint8_t buffer[4096];
    size_t size = 0;
    int error = ckpt_disk_read(staging->disk, staging->journal, 0, buffer, RECORD_SIZE, &size);
    staging->journal_size = RECORD_SIZE;
    if (!error && !ckpt_bytes_equal((ckpt_bytes){buffer, size}, HEADING))
        return ckpt_disk_write(staging->disk, staging->journal, 0, HEADING);
    while (!error && size >= RECORD_SIZE) {
        error = ckpt_disk_read(staging->disk, staging->journal, staging->journal_size, buffer,
                               sizeof buffer, &size);
        for (size_t at = 0; !error && at + RECORD_SIZE <= size; at += RECORD_SIZE) {
            ckpt_map_value *crc = ckpt_map_put_number(staging->arena, &staging->pieces,
                                                      ckpt_load_u64le(buffer + at), NULL);
            if (!crc)
                return ENOMEM;
            crc->number = ckpt_load_u64le(buffer + at + sizeof crc->number);
            staging->journal_size += RECORD_SIZE;
        }
    }
    return error;
}

int ckpt_staging_open(ckpt_staging *staging, const char *destination, ckpt_run *run)
{
    ckpt_arena *arena = staging->arena;
    const char *above = ckpt_path_parent(arena, destination);
    const char *inside = ckpt_path_join(arena, destination, CKPT_STAGING_NAME);
    uint64_t tag = ckpt_crc64_update(0, ckpt_bytes_of(ckpt_path_name(destination)));
    const char *beside =
        ckpt_path_join(arena, above, ckpt_arena_printf(arena, CKPT_STAGING_NAME "-%" PRIx64, tag));
    int error = arena->state == CKPT_ARENA_OK ? make_folders(staging, above) : ENOMEM;
    const char *folder = NULL;
    while (!error &&
           (error = try_to_lock(staging, folder = choose(destination, inside, beside))) == EBUSY) {
        ckpt_sleep(LOCK_INTERVAL);
        error = ckpt_run_goes_on(run) ? 0 : ECANCELED;
    }
    if (error)
        return error;
    staging->folder = folder;
    return load_journal(staging);
}

int ckpt_staging_note(ckpt_staging *staging, uint64_t key, uint64_t crc)
{
    uint8_t record[RECORD_SIZE];
    ckpt_store_le(record, key, sizeof key);
    ckpt_store_le(record + sizeof key, crc, sizeof crc);
    return ckpt_disk_write(staging->disk, staging->journal,
                           atomic_fetch_add(&staging->journal_size, RECORD_SIZE),
                           (ckpt_bytes){record, sizeof record});
}

static ckpt_strings names_in(const ckpt_staging *staging)
{
    return ckpt_probe_list(&(ckpt_probe){staging->arena, &ckpt_local_store}, staging->folder);
}

void ckpt_staging_clear(ckpt_staging *staging, const ckpt_map *kept)
{
    ckpt_strings names = names_in(staging);
    CKPT_EACH (name, &names) {
        const char *path = ckpt_path_join(staging->arena, staging->folder, *name);
        if (staging->arena->state == CKPT_ARENA_OK && !ckpt_text_is(*name, JOURNAL_NAME) &&
            !ckpt_map_get(kept, ckpt_bytes_of(path)))
            ckpt_remove_tree(path);
    }
}

void ckpt_staging_close(ckpt_staging *staging, bool is_done)
{
    if (!staging->folder)
        return;
    if (is_done)
        ckpt_staging_clear(staging, &(ckpt_map){0});
    const char *journal = ckpt_path_join(staging->arena, staging->folder, JOURNAL_NAME);
    /* The journal goes last, since another process may move in from then on. */
    if (names_in(staging).count == 1)
        (void)ckpt_disk_unlink(staging->disk, journal);
    (void)ckpt_disk_close(NULL, &staging->journal);
    (void)ckpt_disk_rmdir(staging->disk, staging->folder);
    staging->folder = NULL;
}
