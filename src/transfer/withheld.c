#include "transfer/withheld.h"

#include "engine/manifest/credentials.h"
#include "engine/manifest/secrets.h"
#include "seal/seal.h"
#include "store/probe.h"

/* More than this behind one link may be data that the user counts on. */
#define MOST_LEFT_BEHIND CKPT_MIB

/* What the files of one record come to. */
typedef struct {
    bool has_sent;
    const char *missed;         /* the first without which the record calls the copy damaged */
    const char *private;        /* the first that nobody must be able to rebuild */
    ckpt_transfer_file *parity; /* if it is a seal's, and goes */
} coverage;

static void obstruct(ckpt_transfer *transfer, const char *sentence)
{
    transfer->obstacle = transfer->obstacle ? transfer->obstacle : sentence;
}

static const char *exclusion(ckpt_arena *arena, const char *path, const char *ending)
{
    return ckpt_shell_quote(arena,
                            ckpt_arena_printf(arena, "%s%s", ckpt_glob_quote(arena, path), ending));
}

static void weigh_what_stays(ckpt_transfer *transfer)
{
    ckpt_arena *arena = &transfer->arena;
    CKPT_EACH (file, &transfer->manifest.files)
        if ((*file)->class == CKPT_FILE_EXCLUDED && (*file)->has_tensors)
            obstruct(transfer,
                     ckpt_arena_printf(
                         arena, "%s is excluded, but its checkpoint is not; exclude all of that",
                         (*file)->path));
    CKPT_EACH (each, &transfer->manifest.secrets)
        if ((*each)->size > MOST_LEFT_BEHIND)
            obstruct(transfer,
                     ckpt_arena_printf(arena,
                                       "%s leads out of the target, to %s of no artifact; %s sends "
                                       "that too, and --exclude %s leaves it behind",
                                       (*each)->path, ckpt_size_text((*each)->size).text,
                                       ckpt_secret_permission(arena, *each),
                                       exclusion(arena, (*each)->path, "")));
}

static void cover(const ckpt_transfer *transfer, coverage *sum, const ckpt_manifest_file *file,
                  bool is_dispensable)
{
    bool is_withheld = file->class == CKPT_FILE_EXCLUDED || file->class == CKPT_FILE_SECRET;
    sum->has_sent |= !is_withheld;
    if (!is_withheld || sum->missed)
        return;
    ckpt_finding missing = {CKPT_MISSING, .file = file->path};
    ckpt_options_grade(&transfer->request.options, &missing, file->path);
    sum->private = sum->private ? sum->private : file->path;
    sum->missed = is_dispensable || missing.is_allowed ? NULL : file->path;
}

/* By the seal's own list, since parity also rebuilds a file that has been deleted since. */
static void cover_seal(ckpt_transfer *transfer, coverage *sum, const ckpt_manifest_file *own)
{
    ckpt_arena *arena = &transfer->arena;
    ckpt_probe probe = {arena, transfer->request.store};
    const ckpt_seal *seal = ckpt_seal_parse(
        arena, ckpt_probe_read(&probe, own->source, own->stat.size), &(ckpt_fault){0});
    if (!seal) {
        obstruct(transfer, ckpt_arena_printf(arena, "%s could not be read again", own->path));
        return;
    }
    for (const ckpt_sealed_file *sealed = seal->files; sealed < seal->files + seal->file_count;
         sealed++) {
        const char *name = ckpt_path_beside(arena, own->name, sealed->path);
        const ckpt_manifest_file *file = ckpt_manifest_find(&transfer->manifest, name);
        bool is_dispensable = sealed->flags & CKPT_SEALED_DISPENSABLE;
        if (file)
            cover(transfer, sum, file, is_dispensable);
        else if (!sum->private && (!is_dispensable || ckpt_names_credentials(name) ||
                                   ckpt_options_exclude_below(&transfer->request.options, arena,
                                                              transfer->manifest.folder, name)))
            sum->private = ckpt_path_beside(arena, own->path, sealed->path);
    }
    if (seal->parity_percent)
        sum->parity = ckpt_inventory_find(
            transfer, ckpt_manifest_find(&transfer->manifest,
                                         ckpt_path_beside(arena, own->name, seal->parity.path)));
}

static void object_to(ckpt_transfer *transfer, const ckpt_manifest_file *list, const coverage *sum)
{
    ckpt_arena *arena = &transfer->arena;
    bool is_seal = list->format == &ckpt_format_seal;
    const char *advice = ckpt_arena_printf(
        arena, "%s, or leave it behind too with --exclude %s",
        is_seal ? "write the seal again without that file ('ckptcheck seal' leaves out secrets, "
                  "and takes --exclude)"
                : "renew the list",
        exclusion(arena, list->path, is_seal ? "*" : ""));
    if (sum->parity && sum->private)
        obstruct(transfer, ckpt_arena_printf(
                               arena, "%s stays behind, but anyone could rebuild it from %s; %s",
                               sum->private, sum->parity->local->path, advice));
    else if (sum->missed && transfer->purpose == CKPT_PURPOSE_PUSH)
        obstruct(transfer,
                 ckpt_arena_printf(
                     arena, "%s stays behind, but %s lists it and would call the copy damaged; %s",
                     sum->missed, list->path, advice));
}

/* Returns the parity that goes with it, if any. */
static const ckpt_transfer_file *weigh_record(ckpt_transfer *transfer, ckpt_transfer_file *record)
{
    const ckpt_manifest_file *list = record->local;
    coverage sum = {0};
    if (list->format == &ckpt_format_seal)
        cover_seal(transfer, &sum, list);
    else
        CKPT_EACH (file, &list->listed)
            cover(transfer, &sum, *file, false);
    if (!sum.has_sent && !list->is_needed) {
        ckpt_transfer_note(transfer, record, CKPT_OUTCOME_LEFT, "all that it lists stays behind");
        return NULL;
    }
    object_to(transfer, list, &sum);
    return sum.parity;
}

void ckpt_withhold(ckpt_transfer *transfer)
{
    bool is_push = transfer->purpose == CKPT_PURPOSE_PUSH;
    if (is_push)
        weigh_what_stays(transfer);
    if (transfer->purpose != CKPT_PURPOSE_COMPARE)
        ckpt_secrets_report(&transfer->manifest, transfer->report, &transfer->request.options,
                            transfer->target, is_push ? "it stays behind" : NULL);
    ckpt_map explained = {0};
    CKPT_EACH (file, &transfer->files)
        if ((*file)->local->listed.count && (*file)->outcome != CKPT_OUTCOME_LEFT)
            ckpt_map_put_number(&transfer->arena, &explained,
                                (uintptr_t)weigh_record(transfer, *file), NULL);
    /* Nothing tells whose bytes such parity holds. */
    CKPT_EACH (file, &transfer->files)
        if (ckpt_names_parity((*file)->local->name) &&
            !ckpt_map_get_number(&explained, (uintptr_t)*file))
            ckpt_transfer_note(transfer, *file, CKPT_OUTCOME_LEFT,
                               "it is parity, and its seal does not go");
}
