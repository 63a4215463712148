#include "transfer/changes.h"

#include <errno.h>

#include "transfer/match.h"

bool ckpt_is_unchanged(ckpt_endpoint *endpoint, ckpt_transfer_file *file)
{
    ckpt_transfer *transfer = endpoint->transfer;
    const ckpt_store *store = transfer->request.store;
    ckpt_stat now;
    /* By the user's spelling, so that a link which now leads elsewhere is a change too. */
    int error = store->stat(store, file->local->path, &now);
    if (error == ENOENT || error == ENOTDIR)
        ckpt_transfer_note(transfer, file, CKPT_OUTCOME_CHANGED, "it was deleted after the check");
    else if (error)
        ckpt_endpoint_give_up(endpoint, file, error, ckpt_errno_text(error).text);
    else if (!ckpt_stat_is_same_file(&file->local->stat, &now))
        ckpt_transfer_note(transfer, file, CKPT_OUTCOME_CHANGED, CKPT_CHANGED_TEXT);
    else /* A new hard link or mode moves the ctime too, so then the bytes decide. */
        return now.ctime == file->local->stat.ctime || ckpt_read_again(endpoint, file, NULL);
    return false;
}

static void look_at_file(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file)
{
    (void)arena;
    ckpt_is_unchanged(endpoint, file);
}

/* False if the target could not be walked. */
static bool find_new_files(ckpt_transfer *transfer)
{
    ckpt_manifest now = {&transfer->arena};
    ckpt_request walk = {transfer->request.options, transfer->request.store, .manifest = &now,
                         .only_walks = true};
    walk.options.rules[CKPT_RULE_REQUIRE].count = 0;
    ckpt_report *report;
    transfer->error = ckpt_request_run(&walk, &transfer->target, 1, &report);
    CKPT_EACH (local, &now.files) {
        bool is_new = (*local)->class == CKPT_FILE_CONTENT &&
                      !ckpt_map_get(&transfer->manifest.by_name, ckpt_bytes_of((*local)->name));
        ckpt_transfer_file *file = is_new ? ckpt_inventory_add(transfer, *local) : NULL;
        if (file)
            ckpt_transfer_note(transfer, file, CKPT_OUTCOME_CHANGED, "it appeared after the check");
    }
    ckpt_inventory_sort(transfer);
    bool is_walked = report && report->artifacts.count + report->complaints.count == 0;
    ckpt_report_free(report);
    return is_walked;
}

bool ckpt_find_changes(ckpt_endpoint *endpoint)
{
    ckpt_transfer *transfer = endpoint->transfer;
    ckpt_endpoint_visit(endpoint, transfer->files.items, transfer->files.count, look_at_file);
    bool is_walked = find_new_files(transfer);
    return ckpt_endpoint_fail_for_files(endpoint) &&
           (is_walked ||
            ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE,
                               "%s could not be listed again, to see whether it has changed",
                               transfer->target));
}
