#include "upload/changes.h"

#include <errno.h>

#include "store/disk.h"
#include "upload/match.h"

int64_t ckpt_change_time(const char *path)
{
    struct stat status;
    if (ckpt_disk_stat(NULL, path, &status) != 0)
        return 0;
    return (int64_t)((uint64_t)status.st_ctim.tv_sec * CKPT_SECOND + status.st_ctim.tv_nsec);
}

bool ckpt_is_unchanged(ckpt_site *site, ckpt_transfer_file *file)
{
    ckpt_transfer *transfer = site->transfer;
    const ckpt_store *store = transfer->options.store;
    ckpt_stat now;
    /* By the user's spelling, so that a link which now leads elsewhere is a change too. */
    int error = store->stat(store, file->path, &now);
    if (error == ENOENT || error == ENOTDIR)
        ckpt_transfer_note(transfer, file, CKPT_OUTCOME_CHANGED, "it was deleted after the check");
    else if (error)
        ckpt_site_give_up(site, file, error, ckpt_errno_text(error).text);
    else if (!ckpt_stat_is_same_file(&file->stat, &now))
        ckpt_transfer_note(transfer, file, CKPT_OUTCOME_CHANGED, CKPT_CHANGED_TEXT);
    else /* A new hard link or mode moves the ctime too, so then the bytes decide. */
        return ckpt_change_time(file->path) == file->ctime || ckpt_read_again(site, file, NULL);
    return false;
}

static void look_at_file(ckpt_site *site, ckpt_arena *arena, ckpt_transfer_file *file)
{
    (void)arena;
    ckpt_is_unchanged(site, file);
}

static void find_new_files(ckpt_site *site)
{
    ckpt_transfer *transfer = site->transfer;
    ckpt_survey survey;
    if (ckpt_survey_init(&survey, site->run, transfer->options.store, 0)) {
        ckpt_survey_add_target(&survey, transfer->target, true);
        ckpt_survey_walk(&survey);
    }
    CKPT_EACH (entry, &survey.wanted) {
        const char *name = ckpt_inventory_name(transfer, &survey.arena, *entry);
        bool is_new =
            ckpt_is_file(*entry) && name && !ckpt_map_get(&transfer->by_name, ckpt_bytes_of(name));
        ckpt_transfer_file *file = is_new ? ckpt_inventory_add(transfer, *entry) : NULL;
        if (file && file->outcome != CKPT_OUTCOME_LEFT)
            ckpt_transfer_note(transfer, file, CKPT_OUTCOME_CHANGED, "it appeared after the check");
    }
    ckpt_survey_release(&survey);
    ckpt_inventory_sort(transfer);
}

bool ckpt_find_changes(ckpt_site *site)
{
    ckpt_transfer *transfer = site->transfer;
    ckpt_site_visit(site, transfer->files.items, transfer->files.count, look_at_file);
    find_new_files(site);
    if (!ckpt_site_fail_for_files(site))
        return false;
    const ckpt_report *walk = site->run->report;
    if (walk->artifacts.count || walk->complaints.count)
        return ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE,
                                  "%s could not be listed again, to see whether it has changed",
                                  transfer->target);
    return true;
}
