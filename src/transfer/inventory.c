/* The files of a transfer, from the manifest of its check. */
#include "receipts/receipts.h"
#include "saves/saves.h"
#include "transfer/withheld.h"

#define LEFTOVER "it is a leftover"

static bool is_content(void *context, const ckpt_manifest_file *file)
{
    (void)context;
    return file->class == CKPT_FILE_CONTENT;
}

ckpt_manifest *ckpt_inventory_open(ckpt_transfer *transfer)
{
    ckpt_receipts_begin(&transfer->request);
    transfer->files.count = 0;
    transfer->manifest =
        (ckpt_manifest){&transfer->arena, is_content,
                        .accepts_unrecognised = transfer->purpose == CKPT_PURPOSE_COMPARE};
    return &transfer->manifest;
}

/* NULL for a file that goes. */
static const char *why_left(const ckpt_manifest_file *file, const ckpt_map *abandoned)
{
    static const char *const reasons[] = {
        [CKPT_FILE_LEFTOVER] = LEFTOVER,
        [CKPT_FILE_BOOKKEEPING] = "it is a downloader's bookkeeping",
        [CKPT_FILE_SPECIAL] = "it is not a regular file, nor a link to one",
        [CKPT_FILE_REPEAT] =
            "it is a link to a folder that goes under another name, or lies above"};
    if (file->secret)
        return file->secret->is_link ? "it lies outside the target" : file->secret->reason;
    bool is_abandoned = file->artifact && !(file->is_needed && file->is_listed) &&
                        ckpt_map_get(abandoned, ckpt_bytes_of(file->artifact));
    return is_abandoned || ckpt_remains_in(file->name).kind ? LEFTOVER : reasons[file->class];
}

ckpt_transfer_file *ckpt_inventory_add(ckpt_transfer *transfer, const ckpt_manifest_file *local)
{
    ckpt_transfer_file *file = CKPT_NEW(&transfer->arena, ckpt_transfer_file);
    if (!file || !CKPT_PUSH(&transfer->arena, &transfer->files, file))
        return NULL;
    file->local = local;
    return file;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp((*(ckpt_transfer_file *const *)a)->local->path,
                  (*(ckpt_transfer_file *const *)b)->local->path);
}

void ckpt_inventory_sort(ckpt_transfer *transfer)
{
    CKPT_SORT(&transfer->files, compare_paths);
}

ckpt_transfer_file *ckpt_inventory_find(const ckpt_transfer *transfer,
                                        const ckpt_manifest_file *local)
{
    const ckpt_transfer_file *key = &(ckpt_transfer_file){local};
    ckpt_transfer_file **found =
        local && transfer->files.count
            ? bsearch(&key, transfer->files.items, transfer->files.count, sizeof key, compare_paths)
            : NULL;
    return found ? *found : NULL;
}

void ckpt_inventory_close(ckpt_transfer *transfer)
{
    ckpt_map abandoned = {0};
    CKPT_EACH (artifact, &transfer->report->artifacts)
        if (artifact->save.is_abandoned)
            ckpt_map_put(&transfer->arena, &abandoned, ckpt_bytes_of(artifact->path), NULL);
    CKPT_EACH (local, &transfer->manifest.files) {
        ckpt_transfer_file *file =
            (*local)->class == CKPT_FILE_EXCLUDED ? NULL : ckpt_inventory_add(transfer, *local);
        const char *reason = file ? why_left(*local, &abandoned) : NULL;
        if (reason)
            ckpt_transfer_note(transfer, file, CKPT_OUTCOME_LEFT, "%s", reason);
        else if (file && !(*local)->digests.is_complete)
            ckpt_transfer_note(transfer, file, CKPT_OUTCOME_FAILED,
                               "it could not be read to its end");
    }
    ckpt_withhold(transfer);
}

bool ckpt_inventory_take(ckpt_transfer *transfer)
{
    const char *target = transfer->target;
    if (ckpt_is_url(target) || ckpt_text_is(target, "-"))
        return ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE,
                                  "the files to upload or to compare with must be local");
    ckpt_request request = transfer->request;
    request.manifest = ckpt_inventory_open(transfer);
    transfer->error = ckpt_check_targets(&request, &target, 1, &transfer->report);
    if (!ckpt_transfer_error(transfer))
        ckpt_inventory_close(transfer);
    return ckpt_transfer_goes_on(transfer);
}
