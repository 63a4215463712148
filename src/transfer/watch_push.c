/* A watch that pushes each usable save, with the CRCs from the watch's own check. */
#include "receipts/receipts.h"
#include "saves/saves.h"
#include "store/remote/remote.h"
#include "transfer/push.h"

typedef struct {
    ckpt_transfer transfer; /* of the save that was checked last */
    ckpt_arena arena;
    const char *folder, *url;
    unsigned flags;
    ckpt_push_watcher *watcher;
    void *context;

    ckpt_strings passed_over; /* the names of saves that were not usable */
    bool is_pushed;
    ckpt_error error;
} pusher;

static void begin_transfer(pusher *self, ckpt_request request)
{
    ckpt_transfer_init(&self->transfer, request, CKPT_PURPOSE_PUSH);
    self->transfer.target = self->folder;
    ckpt_transfer_aim(&self->transfer, self->url);
}

static ckpt_manifest *prepare(void *context)
{
    pusher *self = context;
    ckpt_transfer_release(&self->transfer);
    begin_transfer(self, self->transfer.request);
    ckpt_manifest *manifest = ckpt_inventory_open(&self->transfer);
    manifest->folder = self->folder;
    manifest->passed_over = &self->passed_over;
    return manifest;
}

/* As ckpt_push_files. */
static bool push_save(pusher *self, bool is_newest)
{
    ckpt_transfer *transfer = &self->transfer;
    ckpt_inventory_close(transfer);
    CKPT_EACH (pointer, &transfer->manifest.pointers) {
        ckpt_transfer_file *file = is_newest ? NULL : ckpt_inventory_find(transfer, pointer->file);
        if (file)
            ckpt_transfer_note(transfer, file, CKPT_OUTCOME_LEFT, "it belongs to a newer save");
    }
    if (!ckpt_gate_judge(transfer))
        return true;
    ckpt_endpoint endpoint;
    bool is_over =
        !ckpt_endpoint_open(&endpoint, transfer, true) || ckpt_push_files(&endpoint, self->flags);
    ckpt_endpoint_close(&endpoint);
    return is_over;
}

static ckpt_settlement settle(void *context, ckpt_report *report, bool is_newest)
{
    pusher *self = context;
    ckpt_transfer *transfer = &self->transfer;
    transfer->report = report;
    transfer->target = report->save;
    if (ckpt_report_usability(report) == CKPT_USABLE && !push_save(self, is_newest))
        return CKPT_SETTLED_AGAIN;
    /* The gate may have found it unusable after all. */
    self->is_pushed = ckpt_report_usability(report) == CKPT_USABLE;
    if (!self->is_pushed)
        (void)CKPT_PUSH(&self->arena, &self->passed_over,
                        ckpt_arena_string(&self->arena, ckpt_path_name(report->save)));
    self->error = ckpt_transfer_error(transfer);
    if (transfer->exit_status == CKPT_EXIT_TROUBLE)
        return CKPT_SETTLED_LATER;
    return self->is_pushed && transfer->exit_status ? CKPT_SETTLED_REFUSED : CKPT_SETTLED;
}

static bool on_save(void *context, const char *path, const ckpt_report *report)
{
    pusher *self = context;
    const ckpt_transfer *transfer = self->is_pushed ? &self->transfer : NULL;
    self->is_pushed = false;
    return !self->error && self->watcher(self->context, path, report, transfer);
}

/* A mistyped URL should show now, and not with the first save. */
static ckpt_error try_destination(pusher *self)
{
    ckpt_endpoint endpoint;
    ckpt_endpoint_open(&endpoint, &self->transfer, true);
    ckpt_endpoint_close(&endpoint);
    if (!self->transfer.failure || ckpt_transfer_error(&self->transfer))
        return ckpt_transfer_error(&self->transfer);
    self->watcher(self->context, NULL,
                  &(ckpt_report){.complaints = {&self->transfer.failure, 1, 1}}, NULL);
    return CKPT_ERROR_ARGUMENT;
}

ckpt_error ckpt_push_each_save(ckpt_request request, const char *folder, const char *url,
                               unsigned flags, ckpt_push_watcher *watcher, void *context)
{
    pusher self = {.url = url, .flags = flags, .watcher = watcher, .context = context};
    if (!url || request.options.flags[CKPT_FLAG_QUICK] || ckpt_is_url(folder))
        return CKPT_ERROR_ARGUMENT;
    ckpt_arena_init(&self.arena, request.options.heap, CKPT_UNKNOWN);
    self.folder = ckpt_path_trim(&self.arena, folder);
    ckpt_receipts_attach(&request, folder, ckpt_target_shown(&self.arena, url));
    begin_transfer(&self, request);
    ckpt_error error =
        self.arena.state == CKPT_ARENA_OK ? try_destination(&self) : CKPT_ERROR_MEMORY;
    if (!error)
        error = ckpt_saves_watch(request, folder,
                                 &(ckpt_watch_client){&self, on_save, prepare, settle});
    ckpt_transfer_release(&self.transfer);
    ckpt_receipts_detach(&request);
    ckpt_arena_release(&self.arena);
    return error ? error : self.error;
}
