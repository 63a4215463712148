/* A watch that pushes each usable save, with the CRCs from the watch's own check. */
#include "upload/push.h"

typedef struct {
    ckpt_transfer transfer; /* of the save that was checked last; first, for the inventory's sake */
    ckpt_observer inventory;
    ckpt_options options;
    ckpt_arena arena;
    const char *folder, *url;
    unsigned flags;
    ckpt_push_watcher *watcher;
    void *context;

    ckpt_strings passed_over;                 /* the names of saves that were not usable */
    CKPT_LIST(ckpt_transfer_file *) pointers; /* beside the save, in the transfer's arena */
    bool is_pushed;
    ckpt_error error;
} pusher;

static void begin_transfer(pusher *self)
{
    ckpt_transfer_init(&self->transfer, &self->options);
    self->transfer.target = self->transfer.folder = self->folder;
    ckpt_transfer_aim(&self->transfer, self->url);
    memset(&self->pointers, 0, sizeof self->pointers);
}

static bool is_full_check(const ckpt_survey *survey)
{
    return survey->depth == 0 && !survey->run->options->flags[CKPT_FLAG_QUICK];
}

/* Pointers lie beside a save's folder, and need a name below the watched one too. */
static void spell_parent(ckpt_survey *survey, const ckpt_target *target)
{
    ckpt_entry *save = target->entries.items[0];
    const char *name = save->shown ? ckpt_path_name(save->shown) : NULL;
    if (!ckpt_text_is(name, save->name) || !save->parent || save->parent->shown)
        return;
    ckpt_bytes above = {(const uint8_t *)save->shown, (size_t)(name - save->shown)};
    save->parent->shown =
        above.size ? ckpt_path_trim(&survey->arena, ckpt_arena_text(&survey->arena, above)) : ".";
}

static void on_walked(void *context, ckpt_survey *survey)
{
    pusher *self = context;
    if (!is_full_check(survey))
        return;
    ckpt_transfer_release(&self->transfer);
    begin_transfer(self);
    CKPT_EACH (target, &survey->targets)
        spell_parent(survey, target);
    self->inventory.walked(&self->transfer, survey);
}

static void add_pointer(pusher *self, ckpt_job *job, const ckpt_pointer_text *text)
{
    ckpt_transfer *transfer = &self->transfer;
    ckpt_entry *entry = ckpt_child(job, job->subject.folder, text->name);
    ckpt_transfer_file *file =
        ckpt_is_file(entry) && !ckpt_is_wanted(entry) ? ckpt_inventory_add(transfer, entry) : NULL;
    if (!file || file->print.parts || !CKPT_PUSH(&transfer->arena, &self->pointers, file))
        return;
    file->artifact = file->path;
    file->pointer_format = job->format;
    ckpt_inventory_hold(transfer, file, job, entry, text->contents);
}

/* The trainer's own pointer may have moved on to a save that is unusable, or not uploaded yet. */
static void on_concluded(void *context, ckpt_job *job)
{
    pusher *self = context;
    const ckpt_subject *subject = &job->subject;
    if (!is_full_check(job->survey) || !job->format->repoint || !job->save_name ||
        !subject->folder || !ckpt_is_marked(subject->entry, CKPT_MARK_TARGET) ||
        ckpt_interrupted(job))
        return;
    ckpt_frame frame;
    ckpt_frame_enter(job, &frame);
    const char *name = ckpt_arena_printf(ckpt_scratch(job), "%s%s",
                                         subject->name ? subject->name : subject->entry->name,
                                         job->load_suffix ? job->load_suffix : "");
    ckpt_repointing answer = {name, self->passed_over};
    job->format->repoint(job, subject, &answer);
    pthread_mutex_lock(&self->transfer.lock);
    CKPT_EACH (text, &answer.files)
        add_pointer(self, job, text);
    pthread_mutex_unlock(&self->transfer.lock);
    ckpt_frame_leave(job);
}

static void push_save(pusher *self, bool is_newest)
{
    ckpt_transfer *transfer = &self->transfer;
    for (size_t i = 0; !is_newest && i < self->pointers.count; i++)
        ckpt_transfer_note(transfer, self->pointers.items[i], CKPT_OUTCOME_LEFT,
                           "it belongs to a newer save");
    ckpt_inventory_close(transfer);
    if (!ckpt_gate_judge(transfer))
        return;
    ckpt_site site;
    if (ckpt_site_open(&site, transfer, true))
        ckpt_push_files(&site, self->flags);
    ckpt_site_close(&site);
}

static bool on_judged(void *context, ckpt_report *report, bool is_newest)
{
    pusher *self = context;
    ckpt_transfer *transfer = &self->transfer;
    transfer->report = report;
    transfer->target = report->save;
    if (ckpt_report_usability(report) == CKPT_USABLE)
        push_save(self, is_newest);
    /* The gate may have found it unusable after all. */
    self->is_pushed = ckpt_report_usability(report) == CKPT_USABLE;
    if (!self->is_pushed)
        (void)CKPT_PUSH(&self->arena, &self->passed_over,
                        ckpt_arena_string(&self->arena, ckpt_path_name(report->save)));
    self->error = ckpt_transfer_error(transfer);
    return transfer->exit_status != CKPT_EXIT_TROUBLE;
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
    ckpt_site site;
    ckpt_site_open(&site, &self->transfer, true);
    ckpt_site_close(&site);
    if (!self->transfer.failure || ckpt_transfer_error(&self->transfer))
        return ckpt_transfer_error(&self->transfer);
    self->watcher(self->context, NULL,
                  &(ckpt_report){.complaints = {&self->transfer.failure, 1, 1}}, NULL);
    return CKPT_ERROR_ARGUMENT;
}

ckpt_error ckpt_watch_and_push(const ckpt_options *options, const char *folder, const char *url,
                               unsigned flags, ckpt_push_watcher *watcher, void *context)
{
    pusher self = {.url = url, .flags = flags, .watcher = watcher, .context = context};
    if (options)
        self.options = *options;
    else
        ckpt_options_init(&self.options);
    if (!url || self.options.flags[CKPT_FLAG_QUICK] || strstr(folder, "://"))
        return CKPT_ERROR_ARGUMENT;
    ckpt_arena_init(&self.arena, self.options.heap, CKPT_UNKNOWN);
    self.folder = ckpt_path_trim(&self.arena, folder);
    begin_transfer(&self);
    self.inventory = ckpt_inventory_observer(&self.transfer);
    ckpt_options observed = self.options;
    observed.observer = self.inventory;
    observed.observer.walked = on_walked;
    observed.observer.concluded = on_concluded;
    observed.observer.judged = on_judged;
    ckpt_error error =
        self.arena.state == CKPT_ARENA_OK ? try_destination(&self) : CKPT_ERROR_MEMORY;
    error = error ? error : ckpt_watch(&observed, folder, on_save, &self);
    ckpt_transfer_release(&self.transfer);
    ckpt_arena_release(&self.arena);
    return error ? error : self.error;
}
