#include "transfer/send.h"

#include <errno.h>

#include "transfer/changes.h"
#include "transfer/match.h"
#include "transfer/resume_token.h"

typedef struct {
    ckpt_site *site;
    ckpt_transfer_file *file;
    bool stages;
    ckpt_handle handle;
    ckpt_ticket ticket;
    atomic_bool has_changed;
} sending;

/* Not every store refuses bytes that do not match their checksum, so a change is sought here too.
 */
static int peek_body(void *context, uint64_t offset, void *buffer, size_t size)
{
    sending *work = context;
    const ckpt_store *store = work->site->request.store;
    ckpt_stat now = work->file->local->stat;
    size_t arrived = 0;
    int error = store->read(store, work->handle, offset, buffer, size, &arrived);
    if (!error && store->stat_open)
        error = store->stat_open(store, work->handle, &now);
    /* A save that is rotated away stays readable while it is open. */
    if (error && (error != ESTALE || arrived < size))
        return error;
    if (arrived < size || !ckpt_stat_is_same_file(&work->file->local->stat, &now)) {
        work->has_changed = true;
        return EBADMSG;
    }
    return 0;
}

static int read_body(void *context, uint64_t offset, void *buffer, size_t size)
{
    int error = peek_body(context, offset, buffer, size);
    return error || ckpt_site_advance(((sending *)context)->site, size) ? error : ECANCELED;
}

static void in_parallel(void *context, size_t count, void (*step)(void *, size_t), void *argument)
{
    ckpt_site_in_parallel(((sending *)context)->site, count, step, argument);
}

static void keep_ticket(void *context, const char *text)
{
    ckpt_ticket_keep(&((sending *)context)->ticket, text);
}

static void abort_upload(ckpt_site *site, const ckpt_transfer_file *file, ckpt_ticket *ticket)
{
    ckpt_mishap mishap = {0};
    if (site->service->abort(site->service, ticket->arena, file->key, ticket->text, &mishap) ||
        mishap.error == ENOENT)
        ckpt_ticket_keep(ticket, NULL);
}

static bool stage(sending *work, ckpt_arena *arena, const ckpt_parcel *parcel, ckpt_mishap *mishap)
{
    ckpt_service *service = work->site->service;
    ckpt_transfer *transfer = work->site->transfer;
    ckpt_bytes staged;
    if (!service->stage(service, arena, parcel, &staged, mishap))
        return false;
    pthread_mutex_lock(&transfer->lock);
    work->file->staged = ckpt_arena_copy(&transfer->arena, staged);
    work->file->staged_upload = ckpt_arena_string(&transfer->arena, work->ticket.text);
    bool is_kept = transfer->arena.state == CKPT_ARENA_OK;
    pthread_mutex_unlock(&transfer->lock);
    return is_kept || ckpt_mishap_no_memory(mishap);
}

static bool put(sending *work, ckpt_arena *arena, ckpt_mishap *mishap)
{
    ckpt_site *site = work->site;
    ckpt_transfer_file *file = work->file;
    ckpt_ticket_open(&work->ticket, arena, site->transfer, file);
    if (file->staged_upload)
        ckpt_ticket_keep(&work->ticket, file->staged_upload);
    if (work->ticket.is_stale)
        abort_upload(site, file, &work->ticket);
    ckpt_parcel parcel = {.key = file->key,
                          .replaces = file->version,
                          .body = {file->local->held, file->local->held.data ? NULL : read_body,
                                   work, file->local->digests.size},
                          .peek = peek_body,
                          .sums = file->local->digests.whole,
                          .parts = file->local->digests.parts,
                          .part_size = file->local->digests.part_size,
                          .preferred = file->local->own_crc ? file->local->own_crc : CKPT_CRC32C,
                          .embedded = file->local->embedded_crc.kind,
                          .in_parallel = in_parallel,
                          .ticket = work->ticket.is_stale ? NULL : work->ticket.text,
                          .keep_ticket = keep_ticket,
                          .context = work,
                          .is_removed_first =
                              file->is_removed_first && (work->stages || file->staged.data),
                          .staged = file->staged};
    bool is_sent = work->stages ? stage(work, arena, &parcel, mishap)
                                : site->service->put(site->service, arena, &parcel, mishap);
    /* After trouble with the network, the parts that arrived are worth keeping for a rerun. */
    bool is_given_up = site->run->error || work->has_changed || mishap->error == EBADMSG ||
                       mishap->error == ESTALE || !work->ticket.path || work->stages;
    if (!work->stages)
        file->staged_upload = NULL;
    if (!is_sent && is_given_up && work->ticket.text && !work->ticket.is_stale) {
        pthread_mutex_lock(&site->transfer->lock);
        file->doomed_upload = ckpt_arena_string(&site->transfer->arena, work->ticket.text);
        pthread_mutex_unlock(&site->transfer->lock);
    }
    ckpt_ticket_close(&work->ticket);
    return is_sent;
}

static bool open_and_put(sending *work, ckpt_arena *arena, ckpt_mishap *mishap)
{
    const ckpt_store *store = work->site->request.store;
    if (work->file->local->held.data || work->file->staged.data ||
        work->file->local->digests.size == 0)
        return put(work, arena, mishap);
    int error = store->open(store, work->file->local->source, CKPT_READ_CACHED, &work->handle);
    work->has_changed = error == ENOENT;
    if (error)
        return ckpt_mishap_set(mishap, error, "%s: %s", work->file->local->path,
                               ckpt_errno_text(error).text);
    bool is_sent = put(work, arena, mishap);
    store->close(store, work->handle);
    return is_sent;
}

/* What a store took without checking must not stay there to be loaded. */
static void withdraw(ckpt_site *site, ckpt_arena *arena, ckpt_transfer_file *file)
{
    ckpt_mishap mishap = {0};
    bool is_removed =
        site->service->remove(site->service, arena, file->key, file->version, &mishap);
    ckpt_transfer_note(site->transfer, file, file->outcome, "%s; what arrived %s", file->message,
                       is_removed ? "was removed" : "could not be removed");
}

static void confirm(ckpt_site *site, ckpt_arena *arena, ckpt_transfer_file *file)
{
    ckpt_match(site, arena, file, CKPT_MATCH_SENT);
    if (file->outcome == CKPT_OUTCOME_IDENTICAL)
        file->outcome = CKPT_OUTCOME_UPLOADED;
    else if (file->outcome == CKPT_OUTCOME_MISSING)
        ckpt_site_give_up(site, file, ENOENT, "the store accepted it, but does not have it");
    else if (file->outcome == CKPT_OUTCOME_DIFFERENT && !file->local->held.data &&
             !ckpt_is_unchanged(site, file) && file->outcome == CKPT_OUTCOME_CHANGED)
        withdraw(site, arena, file);
}

static void explain(sending *work, ckpt_arena *arena, const ckpt_mishap *mishap)
{
    ckpt_site *site = work->site;
    ckpt_transfer_file *file = work->file;
    if (work->has_changed) {
        if (ckpt_is_unchanged(site, file))
            ckpt_transfer_note(site->transfer, file, CKPT_OUTCOME_CHANGED, CKPT_CHANGED_TEXT);
    } else if (mishap->error == EBADMSG) {
        if (file->local->held.data || ckpt_read_again(site, file, NULL))
            ckpt_site_give_up(site, file, mishap->error, mishap->text);
        else if (file->outcome == CKPT_OUTCOME_CHANGED)
            file->message = CKPT_CHANGED_TEXT ", so it was not stored";
    } else if (mishap->error == ESTALE) {
        /* It may be our own write, whose reply was lost, or that of another push of these files. */
        ckpt_match(site, arena, file, CKPT_MATCH_PROVE);
        if (file->outcome == CKPT_OUTCOME_DIFFERENT || file->outcome == CKPT_OUTCOME_MISSING)
            ckpt_transfer_note(site->transfer, file, CKPT_OUTCOME_DIFFERENT, CKPT_RACE_TEXT);
    } else {
        ckpt_site_give_up(site, file, mishap->error, mishap->text);
    }
}

void ckpt_send(ckpt_site *site, ckpt_arena *arena, ckpt_transfer_file *file)
{
    sending work = {site, file};
    ckpt_mishap mishap = {0};
    if (open_and_put(&work, arena, &mishap))
        confirm(site, arena, file);
    else
        explain(&work, arena, &mishap);
}

void ckpt_send_stage(ckpt_site *site, ckpt_arena *arena, ckpt_transfer_file *file)
{
    sending work = {site, file, .stages = true};
    ckpt_mishap mishap = {0};
    if (file->local->digests.size == 0 || open_and_put(&work, arena, &mishap))
        return;
    if (mishap.error == ESTALE && !work.has_changed)
        ckpt_transfer_note(site->transfer, file, CKPT_OUTCOME_DIFFERENT, CKPT_RACE_TEXT);
    else
        explain(&work, arena, &mishap);
}

void ckpt_send_recheck(ckpt_site *site, ckpt_arena *arena, ckpt_transfer_file *file)
{
    ckpt_object object = {0};
    ckpt_mishap mishap = {0};
    bool exists = site->service->stat(site->service, arena, file->key, &object, &mishap);
    if (!exists && mishap.error != ENOENT)
        ckpt_site_give_up(site, file, mishap.error, mishap.text);
    else if (exists != file->exists ||
             (file->version && !ckpt_text_is(object.version, file->version)))
        ckpt_transfer_note(site->transfer, file, CKPT_OUTCOME_DIFFERENT, CKPT_RACE_TEXT);
}

/* A removal that seems to have failed may only have lost its reply. */
static bool is_gone(ckpt_service *service, ckpt_arena *arena, const char *key)
{
    ckpt_mishap mishap = {0};
    return !service->stat(service, arena, key, &(ckpt_object){0}, &mishap) &&
           mishap.error == ENOENT;
}

void ckpt_send_remove(ckpt_site *site, ckpt_arena *arena, ckpt_transfer_file *file)
{
    ckpt_mishap mishap = {0};
    if (site->service->remove(site->service, arena, file->key, file->version, &mishap) ||
        mishap.error == ENOENT || is_gone(site->service, arena, file->key)) {
        file->exists = false;
        file->version = NULL;
    } else if (mishap.error == ESTALE) {
        ckpt_transfer_note(site->transfer, file, CKPT_OUTCOME_DIFFERENT, CKPT_RACE_TEXT);
    } else {
        ckpt_site_give_up(site, file, mishap.error, mishap.text);
    }
}

void ckpt_send_tidy(ckpt_site *site, ckpt_arena *arena, ckpt_transfer_file *file)
{
    bool is_there = file->outcome == CKPT_OUTCOME_IDENTICAL && file->local->digests.part_count > 1;
    if (!is_there && !file->doomed_upload)
        return;
    ckpt_ticket ticket;
    ckpt_ticket_open(&ticket, arena, site->transfer, file);
    ticket.text = file->doomed_upload ? file->doomed_upload : ticket.text;
    if (ticket.text)
        abort_upload(site, file, &ticket);
    ckpt_ticket_close(&ticket);
}
