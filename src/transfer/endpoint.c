#include "transfer/endpoint.h"

#include <errno.h>

#include "engine/urls.h"

/* They mostly wait for the network. */
enum { USUAL_THREADS = 12 };

enum { FILE_LEVEL, PART_LEVEL };

static bool goes_on(void *context)
{
    ckpt_site *site = context;
    if (site->is_committing)
        return true;
    return site->grace ? ckpt_steady_clock() < site->grace : ckpt_run_goes_on(site->run);
}

static bool open_service(ckpt_site *site, bool writes)
{
    ckpt_transfer *transfer = site->transfer;
    ckpt_service_settings settings = ckpt_service_settings_of(&site->request.options);
    settings.http = (ckpt_http_settings){.goes_on = goes_on, .context = site};
    settings.writes = writes;
    ckpt_mishap mishap = {0};
    ckpt_service *service = ckpt_service_open(transfer->url, &settings, &site->root, &mishap);
    if (!service && mishap.error == ENOMEM)
        transfer->error = CKPT_ERROR_MEMORY;
    site->service = service ? service : site->service;
    return service || ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE, "%s: %s",
                                         transfer->destination, mishap.text);
}

bool ckpt_site_open(ckpt_site *site, ckpt_transfer *transfer, bool writes)
{
    const char *destination = transfer->destination;
    bool is_remote = destination && strstr(destination, "://");
    bool is_direct = transfer->request.options.flags[CKPT_FLAG_DIRECT];
    *site = (ckpt_site){transfer, transfer->request, .root = destination};
    site->mounted =
        ckpt_mounted_service(site->request.store, is_direct ? CKPT_READ_DIRECT : CKPT_READ_CACHED);
    site->service = &site->mounted.service;
    if (is_remote && site->request.options.numbers[CKPT_NUMBER_THREADS] == 0)
        site->request.options.numbers[CKPT_NUMBER_THREADS] = USUAL_THREADS;
    site->run = ckpt_run_new(&site->request);
    if (!site->run)
        transfer->error = CKPT_ERROR_MEMORY;
    if (!site->run || (is_remote && !open_service(site, writes)))
        return false;
    if (destination && !destination[0])
        return ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE, "the destination is empty");
    return !writes || site->service->put ||
           ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE,
                              "only s3:// and gs:// can be pushed to; elsewhere, let "
                              "'ckptcheck gate' run another uploader");
}

void ckpt_site_close(ckpt_site *site)
{
    if (!ckpt_site_is_mounted(site))
        ckpt_service_free(site->service);
    ckpt_report *report = NULL;
    ckpt_error error = site->run ? ckpt_run_finish(site->run, &report) : CKPT_OK;
    ckpt_report_free(report);
    site->transfer->error = site->transfer->error ? site->transfer->error : error;
}

static const char *extension_of(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && dot != name ? dot : NULL;
}

/* Whether the destination's last name stands for a file or a prefix, and not for its folder. */
static bool names_target(const ckpt_site *site)
{
    const ckpt_transfer *transfer = site->transfer;
    const ckpt_store *store = site->request.store;
    const char *last = ckpt_path_name(site->root);
    ckpt_stat stat;
    if (!transfer->manifest.name || !last[0])
        return false;
    if (ckpt_site_is_mounted(site) && store->stat(store, site->root, &stat) == 0)
        return stat.kind != CKPT_KIND_FOLDER;
    const char *extension = extension_of(last);
    return ckpt_text_is(last, transfer->manifest.name) ||
           (extension && ckpt_text_is(extension_of(transfer->manifest.name), extension) &&
            ckpt_map_get(&transfer->manifest.by_name, ckpt_bytes_of(transfer->manifest.name)));
}

/* With a '/' at its end, unless it is empty. */
static const char *folder_of(ckpt_arena *arena, const char *path, bool drops_name)
{
    if (drops_name)
        return ckpt_arena_printf(arena, "%.*s", (int)(ckpt_path_name(path) - path), path);
    return !path[0] || ckpt_text_ends(path, "/") ? path : ckpt_arena_printf(arena, "%s/", path);
}

bool ckpt_site_address(ckpt_site *site)
{
    ckpt_transfer *transfer = site->transfer;
    ckpt_arena *arena = &transfer->arena;
    if (!transfer->destination)
        return true;
    bool is_named = names_target(site);
    const char *last = ckpt_path_name(site->root);
    bool is_renamed = is_named && !ckpt_text_is(last, transfer->manifest.name);
    if (is_renamed && transfer->files.count > 1)
        return ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE,
                                  "%s comes with other files that know it by name, so it cannot "
                                  "become %s; name a folder, with a '/' at its end",
                                  transfer->target, last);
    site->prefix = folder_of(arena, site->root, is_named);
    site->shown = folder_of(arena, transfer->destination, is_named);
    CKPT_EACH (each, &transfer->files) {
        ckpt_transfer_file *file = *each;
        if (file->outcome == CKPT_OUTCOME_LEFT)
            continue;
        file->key =
            ckpt_arena_printf(arena, "%s%s", site->prefix, is_renamed ? last : file->local->name);
        file->destination = is_renamed
                                ? transfer->destination
                                : ckpt_arena_printf(arena, "%s%s", site->shown, file->local->name);
    }
    return ckpt_transfer_goes_on(transfer);
}

typedef struct {
    ckpt_site *site;
    ckpt_transfer_file **files;
    ckpt_file_step *step;
} visit;

static void visit_one(void *context, size_t index)
{
    const visit *work = context;
    ckpt_site *site = work->site;
    ckpt_transfer_file *file = work->files[index];
    bool is_stopped = site->is_down && !site->grace && !site->is_committing;
    if (file->outcome == CKPT_OUTCOME_LEFT || is_stopped || !goes_on(site))
        return;
    ckpt_arena arena;
    ckpt_arena_init(&arena, site->request.options.heap, CKPT_UNKNOWN);
    work->step(site, &arena, file);
    if (arena.state != CKPT_ARENA_OK)
        ckpt_run_stop(site->run, CKPT_ERROR_MEMORY);
    ckpt_arena_release(&arena);
}

void ckpt_site_visit(ckpt_site *site, ckpt_transfer_file **files, size_t count,
                     ckpt_file_step *step)
{
    ckpt_pool_run(&site->run->pool, FILE_LEVEL, count, visit_one, &(visit){site, files, step});
}

void ckpt_site_in_parallel(ckpt_site *site, size_t count, ckpt_step *step, void *context)
{
    ckpt_pool_run(&site->run->pool, PART_LEVEL, count, step, context);
}

void ckpt_site_expect(ckpt_site *site, uint64_t size)
{
    site->run->started = ckpt_steady_clock();
    site->run->commons.bytes_read = 0;
    site->run->bytes_total = size;
}

bool ckpt_site_advance(ckpt_site *site, uint64_t size)
{
    site->run->commons.bytes_read += size;
    return ckpt_run_goes_on(site->run) || site->is_committing;
}

void ckpt_site_give_up(ckpt_site *site, ckpt_transfer_file *file, int error, const char *reason)
{
    if (error == ENOMEM)
        ckpt_run_stop(site->run, CKPT_ERROR_MEMORY);
    /* Whatever keeps one file from the network would keep each of the others waiting as long. */
    if (!ckpt_site_is_mounted(site))
        site->is_down = true;
    ckpt_transfer_note(site->transfer, file, CKPT_OUTCOME_FAILED, "%s", reason);
}

bool ckpt_site_fail_for_files(ckpt_site *site)
{
    ckpt_transfer *transfer = site->transfer;
    const ckpt_transfer_file *first;
    transfer->error = transfer->error ? transfer->error : site->run->error;
    if (ckpt_transfer_count(transfer, CKPT_OUTCOME_CHANGED, &first))
        ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE, "%s is no longer what was checked: %s: %s",
                           transfer->target, first->local->path, first->message);
    if (ckpt_transfer_count(transfer, CKPT_OUTCOME_FAILED, &first))
        ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE, "%s: %s",
                           first->destination ? first->destination : first->local->path,
                           first->message);
    return ckpt_transfer_goes_on(transfer);
}

void ckpt_site_mention_unconfirmed(ckpt_site *site)
{
    ckpt_report *report = site->transfer->report;
    size_t count = ckpt_transfer_count(site->transfer, CKPT_OUTCOME_UNCONFIRMED, NULL);
    if (count)
        (void)CKPT_PUSH(&report->arena, &report->notices,
                        ckpt_arena_printf(&report->arena,
                                          "%s unconfirmed at %s: the size is right, but the store "
                                          "gives no checksum; --deep reads the bytes back",
                                          ckpt_count_text(count, "file").text, site->shown));
}
