#include "repair/download/download.h"

#include <errno.h>
#include <ftw.h>

enum { MOST_TRIES = 2, OPEN_FOLDERS = 16, LONGEST_COMPLAINT = 300 };

/* The cheaper or likelier first. */
static ckpt_fetcher *const fetchers[][MOST_TRIES] = {
    [CKPT_ORIGIN_HUB] = {ckpt_fetch_from_hub},
    [CKPT_ORIGIN_LFS] = {ckpt_fetch_kept_lfs_object, ckpt_fetch_lfs_object},
    [CKPT_ORIGIN_WHEEL] = {ckpt_fetch_preferred_wheel, ckpt_fetch_tagged_wheel},
};

void ckpt_note_origin(ckpt_repair *repair, ckpt_job *job, ckpt_entry *file, ckpt_patient *patient)
{
    if (!(repair->flags & CKPT_REPAIR_DOWNLOAD) || patient->origin.kind)
        return;
    ckpt_frame frame;
    ckpt_frame_enter(job, &frame);
    ckpt_origin *origin = &patient->origin;
    *origin = ckpt_trace_origin(job, file);
    const char **texts[] = {&origin->error_text, &origin->name,   &origin->version, &origin->path,
                            &origin->guess,      &origin->python, &origin->tag};
    for (size_t i = 0; i < CKPT_COUNT(texts); i++)
        *texts[i] = ckpt_arena_string(&repair->arena, *texts[i]);
    ckpt_frame_leave(job);
}

/* A pointer is its own record, whatever format the file was to have. */
static ckpt_origin_kind kind_of(const ckpt_patient *patient)
{
    return patient->origin.kind    ? patient->origin.kind
           : patient->pointee.hash ? CKPT_ORIGIN_LFS
                                   : CKPT_ORIGIN_NONE;
}

bool ckpt_offer_origins(ckpt_repair *repair)
{
    bool has_tried = false;
    CKPT_EACH (each, &repair->patients) {
        ckpt_patient *patient = *each;
        ckpt_fetcher *fetch = patient->download_tries < MOST_TRIES
                                  ? fetchers[kind_of(patient)][patient->download_tries]
                                  : NULL;
        if (!(repair->flags & CKPT_REPAIR_DOWNLOAD) || !fetch || patient->origin.error_text ||
            !ckpt_patient_is_waiting(patient) || !ckpt_repair_goes_on(repair))
            continue;
        ckpt_gather_offers(repair, patient);
        patient->download_tries++;
        size_t offer_count = patient->offers.count;
        const char *failure = fetch(repair, patient);
        if (patient->offers.count > offer_count)
            patient->download_failure = "what its origin has fails the checksum too";
        else if (!patient->download_failure || patient->origin.kind != CKPT_ORIGIN_WHEEL)
            patient->download_failure = failure;
        has_tried = true;
    }
    return has_tried;
}

const char *ckpt_why_not_downloaded(const ckpt_repair *repair, const ckpt_patient *patient)
{
    if (!(repair->flags & CKPT_REPAIR_DOWNLOAD))
        return NULL;
    if (patient->origin.error_text)
        return patient->origin.error_text;
    if (patient->download_tries || patient->error_text || repair->copies.count)
        return patient->download_failure;
    return "nothing says where it came from; name another copy with --from";
}

ckpt_haul *ckpt_haul_of(ckpt_repair *repair, const char *key)
{
    ckpt_map_value *slot = ckpt_map_put(&repair->arena, &repair->hauls, ckpt_bytes_of(key), NULL);
    if (slot && !slot->pointer)
        slot->pointer = CKPT_NEW(&repair->arena, ckpt_haul);
    return slot ? slot->pointer : NULL;
}

const char *ckpt_download_folder(ckpt_repair *repair)
{
    char above[PATH_MAX], path[2 * PATH_MAX];
    int error = realpath(ckpt_spool_folder(), above) ? 0 : errno;
    if (!error) {
        (void)snprintf(path, sizeof path, "%s/ckptcheck-XXXXXX", above);
        error = mkdtemp(path) ? 0 : errno;
    }
    if (!ckpt_repair_did(repair, error, ckpt_spool_folder()))
        return NULL;
    const char *folder = ckpt_arena_string(&repair->arena, path);
    if (folder[0] && CKPT_PUSH(&repair->arena, &repair->download_folders, folder))
        return folder;
    ckpt_remove_download_folder(path);
    return NULL;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    (void)remove(path);
    return 0;
}

void ckpt_remove_download_folder(const char *folder)
{
    (void)nftw(folder, remove_one, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

void ckpt_end_downloads(ckpt_repair *repair)
{
    CKPT_EACH (folder, &repair->download_folders)
        ckpt_remove_download_folder(*folder);
}

bool ckpt_is_plain_word(const char *text, const char *others)
{
    static const char plain[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    for (size_t i = 0; text && text[i]; i++)
        if (!strchr(plain, text[i]) && (i == 0 || !strchr(others, text[i])))
            return false;
    return text && text[0];
}

/* A password or a token can stand in the user, the path or the query of an address. */
static const char *without_secrets(ckpt_arena *arena, ckpt_bytes line)
{
    const char *text = "";
    while (line.size) {
        ckpt_bytes word = ckpt_bytes_split(&line, ' ');
        if (ckpt_bytes_contain(word, "/") &&
            (ckpt_bytes_contain(word, "://") || ckpt_bytes_contain(word, "?")))
            word = CKPT_LITERAL("URL");
        text = ckpt_arena_printf(arena, "%s%s%s", text, text[0] ? " " : "",
                                 ckpt_arena_text(arena, word));
    }
    return text;
}

const char *ckpt_program_failure(ckpt_arena *arena, const char *name, ckpt_program_end end,
                                 const char *marker)
{
    if (end.error)
        return ckpt_arena_printf(arena, "%s could not be run: %s", name,
                                 ckpt_errno_text(end.error).text);
    ckpt_bytes chosen = {0};
    for (ckpt_bytes lines = ckpt_bytes_of(end.error_output); lines.size;) {
        ckpt_bytes line = ckpt_bytes_trim(ckpt_bytes_split(&lines, '\n'));
        if (line.size && (ckpt_bytes_contain(line, marker) || !ckpt_bytes_contain(chosen, marker)))
            chosen = line;
    }
    if (!chosen.size)
        return ckpt_arena_printf(arena, "%s failed with status %d", name, end.status);
    return ckpt_arena_printf(arena, "%s failed: %.*s", name, LONGEST_COMPLAINT,
                             without_secrets(arena, chosen));
}
