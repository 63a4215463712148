#include "transfer/endpoint.h"

#include <errno.h>

#include "engine/urls.h"

/* They mostly wait for the network. */
enum { REMOTE_THREADS = 32, FOLDER_THREADS = 8 };

enum { FILE_LEVEL, PART_LEVEL };

static bool goes_on(void *context)
{
    ckpt_endpoint *endpoint = context;
    if (endpoint->is_committing)
        return true;
    return endpoint->grace ? ckpt_steady_clock() < endpoint->grace
                           : ckpt_run_goes_on(endpoint->run);
}

static bool open_service(ckpt_endpoint *endpoint, bool writes)
{
    ckpt_transfer *transfer = endpoint->transfer;
    ckpt_service_settings settings = ckpt_service_settings_of(&endpoint->request.options);
    settings.http = (ckpt_http_settings){.goes_on = goes_on, .context = endpoint};
    settings.writes = writes;
    ckpt_failure failure = {0};
    ckpt_service *service = ckpt_service_open(transfer->url, &settings, &endpoint->root, &failure);
    if (!service && failure.error == ENOMEM)
        transfer->error = CKPT_ERROR_MEMORY;
    endpoint->service = service ? service : endpoint->service;
    return service || ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE, "%s: %s",
                                         transfer->destination, failure.text);
}

bool ckpt_endpoint_open(ckpt_endpoint *endpoint, ckpt_transfer *transfer, bool writes)
{
    const char *destination = transfer->destination;
    bool is_remote = destination && ckpt_is_url(destination);
    bool is_direct = transfer->request.options.flags[CKPT_FLAG_DIRECT];
    *endpoint = (ckpt_endpoint){transfer, transfer->request, .root = destination};
    endpoint->mounted = ckpt_mounted_service(endpoint->request.store,
                                             is_direct ? CKPT_READ_DIRECT : CKPT_READ_CACHED);
    endpoint->service = &endpoint->mounted.service;
    uint64_t *threads = &endpoint->request.options.numbers[CKPT_NUMBER_THREADS];
    if (*threads == 0 && (is_remote || writes))
        *threads = is_remote || ckpt_is_url(transfer->target) ? REMOTE_THREADS : FOLDER_THREADS;
    endpoint->run = ckpt_run_new(&endpoint->request);
    if (!endpoint->run)
        transfer->error = CKPT_ERROR_MEMORY;
    if (!endpoint->run || (is_remote && !open_service(endpoint, writes)))
        return false;
    if (destination && !destination[0])
        return ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE, "the destination is empty");
    /* A mistyped URL, or another program's HOST:PATH, must not end up on this machine. */
    if (writes && !is_remote && destination && destination[strcspn(destination, ":/")] == ':')
        return ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE,
                                  "%s is no URL; if it is a folder, write ./ before it",
                                  destination);
    return !writes || !is_remote || endpoint->service->put ||
           ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE,
                              "only s3://, gs:// and folders can be pushed to; elsewhere, let "
                              "'ckptcheck gate' run another uploader");
}

void ckpt_endpoint_close(ckpt_endpoint *endpoint)
{
    if (!ckpt_endpoint_is_mounted(endpoint))
        ckpt_service_free(endpoint->service);
    ckpt_report *report = NULL;
    ckpt_error error = endpoint->run ? ckpt_run_finish(endpoint->run, &report) : CKPT_OK;
    ckpt_report_free(report);
    endpoint->transfer->error = endpoint->transfer->error ? endpoint->transfer->error : error;
}

static const char *extension_of(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && dot != name ? dot : NULL;
}

/* Whether the destination's last name stands for a file or a prefix, and not for its folder. */
static bool names_target(const ckpt_endpoint *endpoint)
{
    const ckpt_transfer *transfer = endpoint->transfer;
    const ckpt_store *store = endpoint->request.store;
    const char *last = ckpt_path_name(endpoint->root);
    ckpt_stat stat;
    if (!transfer->manifest.name || !last[0])
        return false;
    if (ckpt_endpoint_is_mounted(endpoint) && store->stat(store, endpoint->root, &stat) == 0)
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
        return ckpt_path_beside(arena, path, "");
    return !path[0] || ckpt_text_ends(path, "/") ? path : ckpt_arena_printf(arena, "%s/", path);
}

bool ckpt_endpoint_address(ckpt_endpoint *endpoint)
{
    ckpt_transfer *transfer = endpoint->transfer;
    ckpt_arena *arena = &transfer->arena;
    if (!transfer->destination)
        return true;
    bool is_named = names_target(endpoint);
    const char *last = ckpt_path_name(endpoint->root);
    bool is_renamed = is_named && !ckpt_text_is(last, transfer->manifest.name);
    if (is_renamed && transfer->files.count > 1)
        return ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE,
                                  "%s comes with other files that know it by name, so it cannot "
                                  "become %s; name a folder, with a '/' at its end",
                                  transfer->target, last);
    endpoint->prefix = folder_of(arena, endpoint->root, is_named);
    endpoint->shown = folder_of(arena, transfer->destination, is_named);
    CKPT_EACH (each, &transfer->files) {
        ckpt_transfer_file *file = *each;
        if (file->outcome == CKPT_OUTCOME_LEFT)
            continue;
        file->key = ckpt_arena_printf(arena, "%s%s", endpoint->prefix,
                                      is_renamed ? last : file->local->name);
        file->destination =
            is_renamed ? transfer->destination
                       : ckpt_arena_printf(arena, "%s%s", endpoint->shown, file->local->name);
    }
    return ckpt_transfer_goes_on(transfer);
}

typedef struct {
    ckpt_endpoint *endpoint;
    ckpt_transfer_file **files;
    ckpt_file_step *step;
} visit;

static void visit_one(void *context, size_t index)
{
    const visit *work = context;
    ckpt_endpoint *endpoint = work->endpoint;
    ckpt_transfer_file *file = work->files[index];
    bool is_stopped = endpoint->is_down && !endpoint->grace && !endpoint->is_committing;
    if (file->outcome == CKPT_OUTCOME_LEFT || is_stopped || !goes_on(endpoint))
        return;
    ckpt_arena arena;
    ckpt_arena_init(&arena, endpoint->request.options.heap, CKPT_UNKNOWN);
    work->step(endpoint, &arena, file);
    if (arena.state != CKPT_ARENA_OK)
        ckpt_run_stop(endpoint->run, CKPT_ERROR_MEMORY);
    ckpt_arena_release(&arena);
}

void ckpt_endpoint_each(ckpt_endpoint *endpoint, size_t count, ckpt_step *step, void *context)
{
    ckpt_pool_run(&endpoint->run->pool, FILE_LEVEL, count, step, context);
}

void ckpt_endpoint_visit(ckpt_endpoint *endpoint, ckpt_transfer_file **files, size_t count,
                         ckpt_file_step *step)
{
    ckpt_endpoint_each(endpoint, count, visit_one, &(visit){endpoint, files, step});
}

void ckpt_endpoint_in_parallel(ckpt_endpoint *endpoint, size_t count, ckpt_step *step,
                               void *context)
{
    ckpt_pool_run(&endpoint->run->pool, PART_LEVEL, count, step, context);
}

void ckpt_endpoint_expect(ckpt_endpoint *endpoint, ckpt_phase phase, uint64_t size)
{
    endpoint->run->phase = phase;
    endpoint->run->started = ckpt_steady_clock();
    endpoint->run->shared.bytes_read = 0;
    endpoint->run->bytes_total = size;
}

bool ckpt_endpoint_advance(ckpt_endpoint *endpoint, uint64_t size)
{
    endpoint->run->shared.bytes_read += size;
    return ckpt_run_goes_on(endpoint->run) || endpoint->is_committing;
}

void ckpt_endpoint_give_up(ckpt_endpoint *endpoint, ckpt_transfer_file *file, int error,
                           const char *reason)
{
    if (error == ENOMEM)
        ckpt_run_stop(endpoint->run, CKPT_ERROR_MEMORY);
    /* Whatever keeps one file from the network would keep each of the others waiting as long. */
    if (!ckpt_endpoint_is_mounted(endpoint))
        endpoint->is_down = true;
    ckpt_transfer_note(endpoint->transfer, file, CKPT_OUTCOME_FAILED, "%s", reason);
}

bool ckpt_endpoint_fail_for_files(ckpt_endpoint *endpoint)
{
    ckpt_transfer *transfer = endpoint->transfer;
    const ckpt_transfer_file *first;
    transfer->error = transfer->error ? transfer->error : endpoint->run->error;
    if (ckpt_transfer_count(transfer, CKPT_OUTCOME_CHANGED, &first))
        ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE, "%s is no longer what was checked: %s: %s",
                           transfer->target, first->local->path, first->message);
    if (ckpt_transfer_count(transfer, CKPT_OUTCOME_FAILED, &first))
        ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE, "%s: %s",
                           first->destination ? first->destination : first->local->path,
                           first->message);
    return ckpt_transfer_goes_on(transfer);
}

void ckpt_endpoint_mention_unconfirmed(ckpt_endpoint *endpoint)
{
    ckpt_report *report = endpoint->transfer->report;
    size_t count = ckpt_transfer_count(endpoint->transfer, CKPT_OUTCOME_UNCONFIRMED, NULL);
    if (count)
        (void)CKPT_PUSH(&report->arena, &report->notices,
                        ckpt_arena_printf(&report->arena,
                                          "%s unconfirmed at %s: the size is right, but the store "
                                          "gives no checksum; --deep reads the bytes back",
                                          ckpt_count_text(count, "file").text, endpoint->shown));
}
