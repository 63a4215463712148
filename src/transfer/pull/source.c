#include <errno.h>

#include "engine/survey.h"
#include "engine/urls.h"
#include "repair/plan/overlay.h"
#include "saves/saves.h"
#include "store/hidden.h"
#include "store/remote/remote.h"
#include "transfer/pull/pull.h"

/* Enough for a file to be found different, patched in vain, and fetched whole. */
enum { MOST_CHECKS = 4 };

static bool goes_on(void *run)
{
    return ckpt_run_goes_on(run);
}

static bool open_store(ckpt_pull_work *pull, ckpt_failure *failure)
{
    ckpt_transfer *transfer = pull->transfer;
    pull->store = transfer->request.store;
    pull->path = pull->shown;
    if (!ckpt_is_url(transfer->source))
        return true;
    ckpt_service_settings settings = ckpt_service_settings_of(&transfer->request.options);
    settings.http = (ckpt_http_settings){.goes_on = goes_on, .context = pull->endpoint.run};
    pull->store = pull->remote =
        ckpt_remote_open(transfer->source, &settings, &pull->path, failure);
    return pull->remote != NULL;
}

bool ckpt_pull_open_source(ckpt_pull_work *pull)
{
    ckpt_transfer *transfer = pull->transfer;
    ckpt_failure failure = {0};
    ckpt_stat stat = {0};
    pull->shown = ckpt_path_trim(pull->arena, transfer->target);
    if (open_store(pull, &failure)) {
        int error = pull->store->stat(pull->store, pull->path, &stat);
        if (error && error != ENOENT) /* which may be a prefix */
            failure = ckpt_store_failure(pull->store, pull->path, error);
    }
    transfer->error = failure.error == ENOMEM ? CKPT_ERROR_MEMORY : pull->endpoint.run->error;
    if (failure.error)
        return ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE, "%s: %s", pull->shown, failure.text);
    pull->is_folder = stat.kind == CKPT_KIND_FOLDER;
    pull->home_path = pull->is_folder ? pull->path : ckpt_path_parent(pull->arena, pull->path);
    pull->home = pull->is_folder ? pull->shown : ckpt_path_parent(pull->arena, pull->shown);
    if (pull->remote && !pull->is_folder && ckpt_text_is(pull->home_path, "/"))
        pull->home = ckpt_arena_string(pull->arena, ckpt_remote_root(pull->remote));
    return ckpt_transfer_goes_on(transfer);
}

const char *ckpt_pull_name_of(const ckpt_pull_work *pull, const char *path)
{
    if (!pull->is_folder)
        return ckpt_path_name(pull->path);
    const char *name = ckpt_path_below(pull->home, path);
    if (ckpt_text_is(pull->home, ".") && name && ckpt_text_starts(name, "./"))
        name += strlen("./");
    return name ? name : "";
}

/* The targets were paths in a remote store, and are to be shown as URLs. */
static void show_urls(void *context, ckpt_survey *survey)
{
    const ckpt_pull_work *pull = context;
    char path[PATH_MAX];
    CKPT_EACH (target, &survey->wanted)
        for (ckpt_entry *entry = *target; entry; entry = entry->parent) {
            bool is_home = ckpt_is_folder(entry) && ckpt_entry_store_path(entry, NULL, path) == 0 &&
                           ckpt_text_is(path, pull->home_path);
            entry->shown = is_home         ? pull->home
                           : entry->parent ? NULL
                                           : ckpt_remote_root(pull->remote);
        }
    CKPT_EACH (target, &survey->targets) {
        const char *name = ckpt_path_below(pull->home_path, target->spelling);
        target->spelling = ckpt_path_join(&survey->arena, pull->home, name ? name : "");
    }
}

typedef struct {
    ckpt_pull_work *pull;
    ckpt_request request;
    ckpt_manifest manifest;
    bool is_fetching;
    ckpt_error error;
    ckpt_report *report;
} checking;

/* The user's callback must not be called from two runs at once. */
static bool relay_progress(void *context, uint64_t done, uint64_t total)
{
    const checking *work = context;
    ckpt_run *run = work->pull->endpoint.run;
    if (!work->is_fetching) {
        run->phase = CKPT_PHASE_CHECKING;
        run->shared.bytes_read = done;
        run->bytes_total = total;
    }
    return ckpt_run_goes_on(run);
}

static void run_check(void *context)
{
    checking *work = context;
    ckpt_pull_work *pull = work->pull;
    ckpt_listener urls = {pull, .aim = show_urls, .next = work->request.listeners};
    ckpt_request request = work->request;
    ckpt_strings paths = {0};
    CKPT_EACH (target, &pull->targets) {
        const char *name = ckpt_pull_name_of(pull, *target);
        (void)CKPT_PUSH(pull->arena, &paths,
                        pull->remote ? ckpt_path_join(pull->arena, pull->home_path, name)
                                     : *target);
    }
    work->manifest.arena = pull->arena;
    work->manifest.folder = pull->home;
    request.manifest = &work->manifest;
    request.listeners = pull->remote ? &urls : request.listeners;
    request.options.progress = relay_progress;
    request.options.progress_context = work;
    request.options.phase_observer = NULL;
    if (work->is_fetching)
        request.options.numbers[CKPT_NUMBER_MAX_RATE] = 0;
    work->error = pull->arena->state == CKPT_ARENA_OK
                      ? ckpt_request_run(&request, paths.items, paths.count, &work->report)
                      : CKPT_ERROR_MEMORY;
}

ckpt_import_file *ckpt_pull_add(ckpt_pull_work *pull, const ckpt_manifest_file *source)
{
    ckpt_transfer_file *listed = ckpt_inventory_add(pull->transfer, source);
    ckpt_pulled_file *extra = CKPT_NEW(pull->arena, ckpt_pulled_file);
    ckpt_import_file *file = extra ? ckpt_import_add(&pull->import, listed, source->name) : NULL;
    if (!file)
        return NULL;
    listed->destination = ckpt_path_join(pull->arena, pull->folder, source->name);
    extra->pull = pull;
    file->extra = extra;
    return file;
}

/* NULL for a file that is pulled. */
static const char *why_left(const ckpt_manifest_file *file)
{
    if (file->stat.kind != CKPT_KIND_FILE)
        return "it is not a regular file, nor a link to one";
    bool is_own =
        ckpt_name_is_hidden(file->name) || ckpt_text_starts(file->name, CKPT_REPLACED_NAME);
    return is_own || ckpt_remains_in(file->name).kind ? "it is a leftover" : NULL;
}

/* Returns whether the manifest has files that were not known. */
static bool adopt(ckpt_pull_work *pull, const ckpt_manifest *manifest, ckpt_map *known)
{
    bool has_new = false;
    CKPT_EACH (each, &manifest->files) {
        const ckpt_manifest_file *source = *each;
        if (source->class == CKPT_FILE_EXCLUDED || !ckpt_path_stays_inside(source->name))
            continue;
        ckpt_map_value *slot = ckpt_map_put(pull->arena, known, ckpt_bytes_of(source->name), NULL);
        const char *reason = why_left(source);
        if (!slot)
            break;
        ckpt_transfer_file *listed = slot->pointer;
        if (listed) {
            listed->local = source;
        } else if (!reason) {
            const ckpt_import_file *file = ckpt_pull_add(pull, source);
            slot->pointer = file ? file->listed : NULL;
            has_new = true;
        } else if ((slot->pointer = listed = ckpt_inventory_add(pull->transfer, source))) {
            ckpt_transfer_note(pull->transfer, listed, CKPT_OUTCOME_LEFT, "%s", reason);
        }
    }
    ckpt_inventory_sort(pull->transfer);
    return has_new;
}

static bool is_leftover(const void *context, const char *path, bool is_folder)
{
    (void)is_folder;
    const char *name = ckpt_path_below(context, path);
    return name && ckpt_remains_in(name).kind;
}

static bool wants_all(void *context, const ckpt_manifest_file *file)
{
    (void)context, (void)file;
    return true;
}

/* If that is all that the store has of a file, the check takes it on the way. */
static bool needs_sha256(const ckpt_pull_work *pull, const ckpt_import_file *file)
{
    ckpt_object object;
    return pull->remote && !ckpt_pulled(file)->has_crc &&
           ckpt_remote_object(pull->remote, file->source->source, false, &object, NULL) == 0 &&
           ckpt_sums_handiest(&object.sums).hash_kind == CKPT_SHA256;
}

/* Leaves the report in `work`, whatever happens. */
static bool check_copies(checking *work)
{
    ckpt_pull_work *pull = work->pull;
    ckpt_import *import = &pull->import;
    ckpt_overlay mirror = ckpt_overlay_over(pull->store);
    if (!ckpt_import_survey(import) || !ckpt_import_visit(import, ckpt_pull_read_receipt) ||
        !ckpt_pull_plan_mending(pull))
        return false;
    CKPT_EACH (each, &import->files) {
        ckpt_import_file *file = *each;
        const ckpt_manifest_file *source = file->source;
        if (file->state == CKPT_IMPORT_NEW && !file->is_staged)
            ckpt_import_want(file);
        work->is_fetching |= file->is_staged && !file->has_piece;
        work->manifest.wants_sha256 |= needs_sha256(pull, file);
        ckpt_overlay_add(&mirror, pull->arena, source->source,
                         file->is_staged ? &file->copy : &file->old.source, source->stat.mtime);
        mirror.context =
            ckpt_arena_printf(pull->arena, "%.*s",
                              (int)(strlen(source->source) - strlen(source->name)), source->source);
    }
    mirror.hides = mirror.context ? is_leftover : NULL;
    work->request.store = &mirror.store;
    work->manifest.wants_digests = wants_all;
    bool is_fetched = ckpt_import_fetch(import, run_check, work);
    pull->transfer->error = pull->transfer->error ? pull->transfer->error : work->error;
    return is_fetched && !work->error;
}

static bool is_settled(const ckpt_pull_work *pull)
{
    CKPT_EACH (file, &pull->import.files)
        if (!ckpt_pulled(*file)->is_confirmed)
            return false;
    return true;
}

static void add_finding(ckpt_pull_work *pull, ckpt_report *report, ckpt_finding finding)
{
    ckpt_report_add(report, &pull->transfer->request.options,
                    ckpt_artifact_make(finding.file, "unknown", "not examined"), &finding, 1);
    ckpt_report_sort(report);
}

static void flag_wrong_sums(ckpt_pull_work *pull, ckpt_report *report)
{
    CKPT_EACH (file, &pull->import.files) {
        const ckpt_manifest_file *checked = (*file)->listed->local;
        const char *name = ckpt_pulled(*file)->wrong_sum;
        if (!name)
            continue;
        ckpt_finding finding = ckpt_finding_make(
            CKPT_CHECKSUM, checked->path,
            ckpt_arena_printf(pull->arena,
                              "the bytes that the store serves do not have the %s that it keeps",
                              name));
        finding.next = "upload it again";
        ckpt_artifact *owner =
            checked->artifact ? ckpt_artifact_at(report, checked->artifact) : NULL;
        if (owner)
            ckpt_artifact_amend(report, owner, &pull->transfer->request.options, finding);
        else
            add_finding(pull, report, finding);
    }
}

/* It is not tried again: a save that is being replaced may be half old and half new. */
static ckpt_report *report_change(ckpt_pull_work *pull)
{
    const ckpt_import_file *file = pull->import.failed;
    if (!ckpt_transfer_goes_on(pull->transfer))
        return NULL;
    ckpt_report *report = ckpt_report_new(pull->transfer->request.options.heap);
    if (report)
        add_finding(pull, report,
                    ckpt_finding_make(CKPT_CHANGING, file ? file->source->path : pull->shown,
                                      "it changed during the download"));
    else
        pull->transfer->error = CKPT_ERROR_MEMORY;
    return report;
}

static ckpt_report *check_until_settled(ckpt_pull_work *pull, ckpt_map *known)
{
    for (int i = 0; i < MOST_CHECKS; i++) {
        checking work = {pull, pull->transfer->request};
        bool is_checked = check_copies(&work);
        bool has_new = is_checked && adopt(pull, &work.manifest, known);
        is_checked = is_checked && ckpt_import_visit(&pull->import, ckpt_pull_confirm);
        if (is_checked && !has_new && is_settled(pull)) {
            flag_wrong_sums(pull, work.report);
            return work.report;
        }
        ckpt_report_free(work.report);
        if (!is_checked)
            break;
    }
    return report_change(pull);
}

static bool begin_import(ckpt_pull_work *pull)
{
    ckpt_import *import = &pull->import;
    if (!pull->is_importing) {
        pull->is_importing = true;
        if (!ckpt_import_open(import, &pull->endpoint, pull->store, pull->folder) ||
            !(pull->remote || ckpt_import_lies_outside(import, pull->shown)))
            return false;
    }
    import->label = ckpt_pull_write_receipt;
    import->keeps_displaced = true;
    import->reads_back = pull->transfer->request.options.flags[CKPT_FLAG_DIRECT];
    import->targets.count = 0;
    CKPT_EACH (target, &pull->targets) {
        const char *name = ckpt_pull_name_of(pull, *target);
        (void)CKPT_PUSH(pull->arena, &import->targets,
                        ckpt_path_join(pull->arena, import->root, name));
    }
    return ckpt_import_lock(import);
}

/* A walk reports only what it could not list. What a quick look cannot decide, a full one may. */
static bool has_verdict(const ckpt_report *report, bool is_look)
{
    ckpt_usability usability = ckpt_report_usability(report);
    return report->complaints.count ||
           (is_look ? usability == CKPT_UNUSABLE || usability == CKPT_IN_PROGRESS
                    : report->artifacts.count > 0);
}

/* Only an artifact's own files tell which others belong to a file or a prefix. */
ckpt_report *ckpt_pull_download(ckpt_pull_work *pull, bool looks_first, bool is_wanted)
{
    checking look = {pull, ckpt_structure_request(pull->transfer->request)};
    look.request.store = pull->store;
    look.request.only_walks = !looks_first;
    if (pull->remote)
        look.request.options.numbers[CKPT_NUMBER_THREADS] =
            ckpt_pool_size(&pull->endpoint.run->pool);
    run_check(&look);
    pull->transfer->error = look.error;
    ckpt_report *report = look.report;
    if (report && report->has_absent_target && pull->remote)
        CKPT_EACH (complaint, &report->complaints)
            *complaint =
                ckpt_arena_printf(&report->arena, "%s: no such object, folder or checkpoint prefix",
                                  pull->targets.items[0]);
    if (!report || !is_wanted || has_verdict(report, looks_first))
        return report;
    ckpt_report_free(report);
    ckpt_map known = {0};
    if (!begin_import(pull))
        return NULL;
    pull->is_staged = true;
    adopt(pull, &look.manifest, &known);
    return check_until_settled(pull, &known);
}
