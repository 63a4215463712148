#include "transfer/folder_push.h"

#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <unistd.h>

#include "saves/saves.h"
#include "transfer/import/import.h"
#include "transfer/match.h"

void ckpt_push_rehearse(ckpt_endpoint *endpoint, unsigned flags)
{
    (void)flags;
    ckpt_transfer *transfer = endpoint->transfer;
    CKPT_EACH (file, &transfer->files)
        if ((*file)->outcome == CKPT_OUTCOME_PENDING || (*file)->outcome == CKPT_OUTCOME_DIFFERENT)
            ckpt_transfer_note(transfer, *file, CKPT_OUTCOME_PENDING, "it would be %s",
                               (*file)->exists ? "replaced" : "sent");
}

/* Below a place where nothing is mounted, the files would stay on this machine. */
bool ckpt_folder_takes_pushes(ckpt_endpoint *endpoint, const char *folder, ckpt_failure *failure)
{
    ckpt_arena *arena = &endpoint->transfer->arena;
    const char *path = "";
    int error = ckpt_resolve_ahead(arena, folder, &path);
    const char *place = ckpt_unmounted_above(arena, path, _PATH_MNTTAB, ckpt_mount_table);
    if (place)
        return ckpt_failure_set(failure, ENODEV,
                                "nothing is mounted at %s, which " _PATH_MNTTAB " lists", place);
    while (!error && path[0] == '/' &&
           faccessat(AT_FDCWD, ckpt_path_join(arena, path, "."), W_OK, AT_EACCESS) != 0) {
        error = errno == ENOENT ? 0 : errno;
        path = ckpt_path_parent(arena, path);
    }
    return !error || ckpt_failure_set(failure, error == ENOMEM ? error : EACCES, "%s",
                                      ckpt_errno_text(error).text);
}

static bool add_files(ckpt_import *import)
{
    const ckpt_transfer *transfer = import->transfer;
    const char *name = NULL;
    CKPT_EACH (file, &transfer->files) {
        if ((*file)->outcome == CKPT_OUTCOME_LEFT)
            continue;
        name = (*file)->key + strlen(import->endpoint->prefix);
        ckpt_import_add(import, *file, name);
    }
    if (transfer->files.count > 1 || !transfer->manifest.name || !name)
        name = transfer->manifest.name ? transfer->manifest.name : "";
    (void)CKPT_PUSH(import->arena, &import->targets,
                    ckpt_path_join(import->arena, import->root, name));
    return ckpt_import_survey(import);
}

/* Another push may have been at work since the match, perhaps on the same files. */
static void match_again(ckpt_import_file *file)
{
    ckpt_endpoint *endpoint = file->import->endpoint;
    ckpt_transfer_file *listed = file->listed;
    bool exists = file->state != CKPT_IMPORT_NEW;
    if (file->obstacle ||
        (exists == listed->exists && (!exists || (file->found.size == listed->found_size &&
                                                  file->found.mtime == listed->found_mtime))))
        return;
    ckpt_arena arena;
    ckpt_arena_init(&arena, endpoint->request.options.heap, CKPT_UNKNOWN);
    ckpt_match(endpoint, &arena, listed, CKPT_MATCH_PROVE);
    ckpt_arena_release(&arena);
    if (listed->outcome == CKPT_OUTCOME_MISSING)
        listed->outcome = CKPT_OUTCOME_PENDING;
    if (listed->outcome != CKPT_OUTCOME_DIFFERENT)
        return;
    listed->message = CKPT_RACE_TEXT;
    ckpt_transfer_fail(endpoint->transfer, CKPT_EXIT_REFUSED, "%s: " CKPT_RACE_TEXT,
                       listed->destination);
}

static void decide(ckpt_import_file *file, bool is_forced)
{
    ckpt_transfer *transfer = file->import->transfer;
    ckpt_transfer_file *listed = file->listed;
    /* A link may lead back to the very file that is to be copied. */
    if (!file->obstacle && file->state != CKPT_IMPORT_NEW && file->found.is_link)
        file->obstacle = file->path;
    if (ckpt_text_is(file->path, file->source->source)) {
        ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE, "%s is the target itself",
                           listed->destination);
    } else if (file->obstacle && !is_forced) {
        ckpt_transfer_note(transfer, listed, CKPT_OUTCOME_DIFFERENT, CKPT_OBSTACLE_TEXT,
                           file->obstacle);
        ckpt_transfer_fail(transfer, CKPT_EXIT_REFUSED,
                           "nothing was uploaded: " CKPT_OBSTACLE_TEXT "; --force sets it aside",
                           file->obstacle);
    } else if (!file->obstacle && listed->outcome == CKPT_OUTCOME_IDENTICAL) {
        file->state = CKPT_IMPORT_SKIPPED;
    } else {
        bool is_pointer = listed->local->role == CKPT_ROLE_POINTER && !file->obstacle;
        if (file->state != CKPT_IMPORT_NEW)
            file->state = is_pointer ? CKPT_IMPORT_REPLACES : CKPT_IMPORT_DISPLACES;
        listed->outcome = CKPT_OUTCOME_PENDING;
        listed->message = NULL;
        ckpt_import_want(file);
    }
}

static bool copy_files(ckpt_import *import)
{
    ckpt_transfer *transfer = import->transfer;
    bool displaces = false;
    ckpt_import_fetch(import, NULL, NULL);
    CKPT_EACH (each, &import->files) {
        const ckpt_import_file *file = *each;
        displaces |= file->state == CKPT_IMPORT_DISPLACES;
        if (file->is_staged && ckpt_import_goes_on(import) &&
            file->crc64 != file->source->digests.whole.crc64)
            ckpt_transfer_note(transfer, file->listed, CKPT_OUTCOME_CHANGED, CKPT_CHANGED_TEXT);
    }
    if (ckpt_transfer_count(transfer, CKPT_OUTCOME_CHANGED, NULL))
        ckpt_import_discard(import);
    return ckpt_endpoint_fail_for_files(import->endpoint) &&
           (!displaces || !import->keeps_displaced || ckpt_import_find_surplus(import)) &&
           ckpt_import_place(import);
}

static bool prepare(ckpt_import *import, unsigned flags)
{
    ckpt_transfer *transfer = import->transfer;
    ckpt_failure failure = {0};
    if (!ckpt_folder_takes_pushes(import->endpoint, import->root, &failure))
        return ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE, "%s: %s", transfer->destination,
                                  failure.text);
    if (!(transfer->manifest.name || ckpt_import_lies_outside(import, transfer->manifest.folder)) ||
        !(transfer->is_dry || ckpt_import_lock(import)) || !add_files(import) ||
        !ckpt_import_visit(import, match_again) || !ckpt_endpoint_fail_for_files(import->endpoint))
        return false;
    CKPT_EACH (file, &import->files)
        decide(*file, flags & (CKPT_PUSH_FORCE | CKPT_PUSH_KEEP));
    return ckpt_import_goes_on(import);
}

void ckpt_push_to_folder(ckpt_endpoint *endpoint, unsigned flags)
{
    ckpt_transfer *transfer = endpoint->transfer;
    ckpt_import import;
    bool is_ready =
        ckpt_import_open(&import, endpoint, transfer->request.store, endpoint->prefix) &&
        prepare(&import, flags);
    import.keeps_displaced = flags & CKPT_PUSH_KEEP;
    import.reads_back = true;
    if (is_ready && transfer->is_dry)
        ckpt_push_rehearse(endpoint, flags);
    else if (is_ready && copy_files(&import))
        CKPT_EACH (file, &import.files)
            if ((*file)->is_staged)
                (*file)->listed->outcome = CKPT_OUTCOME_UPLOADED;
    ckpt_endpoint_fail_for_files(endpoint);
    ckpt_import_close(&import);
}
