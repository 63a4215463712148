#include "transfer/pull/pull.h"

#include "saves/saves.h"
#include "store/remote/remote.h"

/* Bytes that were refused are of no use to a later pull, unlike those that trouble cut off. */
static void discard(ckpt_pull_work *pull)
{
    if (pull->is_importing)
        ckpt_import_discard(&pull->import);
}

static void refuse(ckpt_pull_work *pull, const char *path)
{
    ckpt_transfer *transfer = pull->transfer;
    ckpt_usability usability = ckpt_report_usability(transfer->report);
    if (usability != CKPT_IN_PROGRESS)
        discard(pull);
    CKPT_EACH (artifact, &transfer->report->artifacts) {
        const ckpt_finding *cause = ckpt_why_unusable(artifact);
        if (usability == CKPT_UNUSABLE && cause)
            ckpt_transfer_fail(transfer, CKPT_EXIT_REFUSED,
                               "nothing was pulled, because of `%s` in %s",
                               ckpt_code_name(cause->code), artifact->path);
    }
    ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE, "nothing was pulled: %s %s", path,
                       usability == CKPT_IN_PROGRESS ? "is being written or deleted"
                                                     : "could not be checked");
}

/* `suffix` is what the loader wants after the path of the first target. */
static void finish(ckpt_pull_work *pull, const char *suffix)
{
    ckpt_transfer *transfer = pull->transfer;
    const char *target = pull->targets.items[0];
    if (ckpt_report_usability(transfer->report) != CKPT_USABLE || !pull->is_staged) {
        refuse(pull, target);
    } else if (ckpt_pull_arrive(pull)) {
        const char *name = ckpt_pull_name_of(pull, target);
        const char *folder = ckpt_text_is(pull->folder, ".") && name[0] ? "" : pull->folder;
        const char *path = ckpt_path_join(pull->arena, folder, name);
        /* No command must take it for an option. */
        transfer->path =
            ckpt_arena_printf(pull->arena, "%s%s%s", path[0] == '-' ? "./" : "", path, suffix);
    } else {
        ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE, "%s changed during the pull", target);
    }
}

static void pull_all(ckpt_pull_work *pull)
{
    ckpt_transfer *transfer = pull->transfer;
    if (!ckpt_pull_open_source(pull) || !CKPT_PUSH(pull->arena, &pull->targets, pull->shown))
        return;
    /* As with cp, a new name that is the file's own stands for the file. */
    struct stat status;
    if (!pull->is_folder && !ckpt_text_ends(transfer->destination, "/") &&
        ckpt_text_is(ckpt_path_name(pull->folder), ckpt_path_name(pull->path)) &&
        (stat(pull->folder, &status) != 0 || !S_ISDIR(status.st_mode)))
        pull->folder = ckpt_path_parent(pull->arena, pull->folder);
    transfer->report = ckpt_pull_download(pull, !pull->is_folder, true);
    if (transfer->report && ckpt_transfer_goes_on(transfer))
        transfer->error =
            ckpt_judge_targets(transfer->request, NULL, &pull->shown, 1, transfer->report);
    if (transfer->report && ckpt_transfer_goes_on(transfer))
        finish(pull, "");
}

/* Where the transfer has failed, a report without a verdict ends the search. */
static ckpt_error read_save(void *context, const ckpt_save *save, ckpt_report **report)
{
    ckpt_pull_work *pull = context;
    bool may_be_usable = pull->insists || (save->has_weights && !save->is_temporary);
    pull->targets = save->targets;
    *report = ckpt_pull_download(pull, !may_be_usable || !save->is_folder || !save->looks_whole,
                                 may_be_usable);
    if (!*report)
        *report = ckpt_report_new(pull->transfer->request.options.heap);
    ckpt_error error = *report ? ckpt_transfer_error(pull->transfer) : CKPT_ERROR_MEMORY;
    if (error)
        ckpt_report_free(*report);
    return error;
}

/* A save that was only looked at may pass after all, as when `unfinished` is allowed. */
static ckpt_error check_save(ckpt_pull_work *pull, ckpt_saves *saves, size_t index,
                             ckpt_report **report)
{
    pull->is_staged = pull->insists = false;
    ckpt_error error = ckpt_saves_check(saves, index, report);
    if (error || pull->is_staged || ckpt_report_usability(*report) != CKPT_USABLE)
        return error;
    ckpt_report_free(*report);
    pull->insists = true;
    return ckpt_saves_check(saves, index, report);
}

/* Returns whether an older save is to be tried. */
static bool try_save(ckpt_pull_work *pull, ckpt_saves *saves, size_t index)
{
    ckpt_transfer *transfer = pull->transfer;
    ckpt_report *report;
    transfer->error = check_save(pull, saves, index, &report);
    if (!ckpt_transfer_goes_on(transfer)) {
        ckpt_report_free(report);
        return false;
    }
    const ckpt_save *save = ckpt_saves_at(saves, index);
    const char *doubt = ckpt_why_deliberate(saves, index);
    ckpt_usability usability = ckpt_report_usability(report);
    /* Falling back past a save that may be good would throw its training away. */
    if (usability == CKPT_USABLE || usability == CKPT_UNDECIDED) {
        transfer->report = report;
        if (usability == CKPT_UNDECIDED)
            refuse(pull, save->load_path);
        else
            finish(pull, strstr(save->load_path, save->path) + strlen(save->path));
        return false;
    }
    discard(pull);
    transfer->files.count = 0;
    if (!CKPT_PUSH(pull->arena, &transfer->passed_over, report))
        ckpt_report_free(report);
    (void)CKPT_PUSH(pull->arena, &pull->passed_over, ckpt_path_name(save->load_path));
    if (doubt)
        ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE, "%s", doubt);
    return ckpt_transfer_goes_on(transfer);
}

static void choose(ckpt_pull_work *pull, ckpt_saves *saves, bool allows_none)
{
    ckpt_transfer *transfer = pull->transfer;
    size_t count = 0;
    saves->read_save = read_save;
    saves->context = pull;
    if (ckpt_saves_doubt(saves))
        ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE, "%s", ckpt_saves_doubt(saves));
    else if (!ckpt_saves_path(saves, 0) || ckpt_pull_open_source(pull))
        while (ckpt_saves_path(saves, count) && try_save(pull, saves, count))
            count++;
    bool has_unusable = false;
    CKPT_EACH (report, &transfer->passed_over)
        has_unusable |= ckpt_report_usability(*report) == CKPT_UNUSABLE;
    if (!transfer->path && (count || !allows_none))
        ckpt_transfer_fail(transfer, has_unusable ? CKPT_EXIT_REFUSED : CKPT_EXIT_TROUBLE,
                           "%s holds no %ssave", transfer->target, count ? "usable " : "");
}

static void pull_latest(ckpt_pull_work *pull, bool allows_none)
{
    ckpt_transfer *transfer = pull->transfer;
    ckpt_saves *saves;
    transfer->error = ckpt_saves_gather(transfer->request, transfer->source, &saves);
    if (!transfer->error)
        choose(pull, saves, allows_none);
    ckpt_saves_free(saves);
}

void ckpt_pull_source(ckpt_transfer *transfer, unsigned flags)
{
    ckpt_pull_work pull = {transfer, &transfer->arena, flags & CKPT_PULL_FORCE,
                           .folder = ckpt_path_trim(&transfer->arena, transfer->destination),
                           .is_latest = flags & CKPT_PULL_LATEST};
    if (ckpt_is_url(transfer->destination) || ckpt_text_is(transfer->target, "-")) {
        ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE,
                           "a pull goes from a URL or a path to a local folder");
        return;
    }
    bool is_open = ckpt_endpoint_open(&pull.endpoint, transfer, true);
    if (is_open && pull.is_latest)
        pull_latest(&pull, flags & CKPT_PULL_ALLOW_NONE);
    else if (is_open)
        pull_all(&pull);
    if (transfer->exit_status == CKPT_EXIT_REFUSED)
        discard(&pull);
    if (pull.is_importing)
        ckpt_import_close(&pull.import);
    ckpt_remote_close(pull.remote);
    ckpt_endpoint_close(&pull.endpoint);
}
