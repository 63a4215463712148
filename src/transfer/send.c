#include "transfer/send.h"

#include <errno.h>

#include "transfer/changes.h"
#include "transfer/match.h"
#include "transfer/resume_token.h"

typedef struct {
    ckpt_endpoint *endpoint;
    ckpt_transfer_file *file;
    bool stages;
    ckpt_handle handle;
    ckpt_resume_token resume_token;
    atomic_bool has_changed;
} sending;

/* Not every store refuses bytes with a wrong checksum, so a change is sought here too. */
static int read_uncounted(const ckpt_source *source, uint64_t offset, void *buffer, size_t *size)
{
    sending *work = source->context;
    const ckpt_store *store = work->endpoint->request.store;
    ckpt_stat now = work->file->local->stat;
    size_t arrived = 0;
    int error = store->read(store, work->handle, offset, buffer, *size, &arrived);
    if (!error && store->stat_open)
        error = store->stat_open(store, work->handle, &now);
    /* A save that is rotated away stays readable while it is open. */
    if (error && (error != ESTALE || arrived < *size))
        return error;
    if (arrived < *size || !ckpt_stat_is_same_file(&work->file->local->stat, &now)) {
        work->has_changed = true;
        return EBADMSG;
    }
    return 0;
}

static int read_body(const ckpt_source *source, uint64_t offset, void *buffer, size_t *size)
{
    int error = read_uncounted(source, offset, buffer, size);
    const sending *work = source->context;
    return error || ckpt_endpoint_advance(work->endpoint, *size) ? error : ECANCELED;
}

static void in_parallel(void *context, size_t count, void (*step)(void *, size_t), void *argument)
{
    ckpt_endpoint_in_parallel(((sending *)context)->endpoint, count, step, argument);
}

static void keep_resume_token(void *context, const char *text)
{
    ckpt_resume_token_keep(&((sending *)context)->resume_token, text);
}

static void abort_upload(ckpt_endpoint *endpoint, const ckpt_transfer_file *file,
                         ckpt_resume_token *resume_token)
{
    ckpt_failure failure = {0};
    if (endpoint->service->abort(endpoint->service, resume_token->arena, file->key,
                                 resume_token->text, &failure) ||
        failure.error == ENOENT)
        ckpt_resume_token_keep(resume_token, NULL);
}

static bool stage(sending *work, ckpt_arena *arena, const ckpt_put_request *put_request,
                  ckpt_failure *failure)
{
    ckpt_service *service = work->endpoint->service;
    ckpt_transfer *transfer = work->endpoint->transfer;
    ckpt_bytes staged;
    if (!service->stage(service, arena, put_request, &staged, failure))
        return false;
    pthread_mutex_lock(&transfer->lock);
    work->file->staged = ckpt_arena_copy(&transfer->arena, staged);
    work->file->staged_upload = ckpt_arena_string(&transfer->arena, work->resume_token.text);
    bool is_kept = transfer->arena.state == CKPT_ARENA_OK;
    pthread_mutex_unlock(&transfer->lock);
    return is_kept || ckpt_failure_no_memory(failure);
}

static bool put(sending *work, ckpt_arena *arena, ckpt_failure *failure)
{
    ckpt_endpoint *endpoint = work->endpoint;
    ckpt_transfer_file *file = work->file;
    ckpt_resume_token_open(&work->resume_token, arena, endpoint->transfer, file);
    if (file->staged_upload)
        ckpt_resume_token_keep(&work->resume_token, file->staged_upload);
    if (work->resume_token.is_stale)
        abort_upload(endpoint, file, &work->resume_token);
    ckpt_bytes held = file->local->held;
    ckpt_source uncounted = {read_uncounted, work, file->local->digests.size};
    ckpt_put_request put_request = {
        .key = file->key,
        .replaces = file->version,
        .body = held.data ? ckpt_source_of(held) : (ckpt_source){read_body, work, uncounted.size},
        .uncounted = held.data ? NULL : &uncounted,
        .sums = file->local->digests.whole,
        .parts = file->local->digests.parts,
        .part_size = file->local->digests.part_size,
        .preferred = file->local->own_crc ? file->local->own_crc : CKPT_CRC32C,
        .embedded = file->local->embedded_crc.kind,
        .proof = &file->local->proof,
        .in_parallel = in_parallel,
        .resume_token = work->resume_token.is_stale ? NULL : work->resume_token.text,
        .keep_resume_token = keep_resume_token,
        .context = work,
        .is_removed_first = file->is_removed_first && (work->stages || file->staged.data),
        .staged = file->staged};
    bool is_sent = work->stages
                       ? stage(work, arena, &put_request, failure)
                       : endpoint->service->put(endpoint->service, arena, &put_request, failure);
    /* After trouble with the network, the parts that arrived are worth keeping for a rerun. */
    bool is_given_up = endpoint->run->error || work->has_changed || failure->error == EBADMSG ||
                       failure->error == ESTALE || !work->resume_token.path || work->stages;
    if (!work->stages)
        file->staged_upload = NULL;
    if (!is_sent && is_given_up && work->resume_token.text && !work->resume_token.is_stale) {
        pthread_mutex_lock(&endpoint->transfer->lock);
        file->doomed_upload =
            ckpt_arena_string(&endpoint->transfer->arena, work->resume_token.text);
        pthread_mutex_unlock(&endpoint->transfer->lock);
    }
    ckpt_resume_token_close(&work->resume_token);
    return is_sent;
}

static bool open_and_put(sending *work, ckpt_arena *arena, ckpt_failure *failure)
{
    const ckpt_store *store = work->endpoint->request.store;
    if (work->file->local->held.data || work->file->staged.data ||
        work->file->local->digests.size == 0)
        return put(work, arena, failure);
    int error = store->open(store, work->file->local->source, CKPT_READ_CACHED, &work->handle);
    work->has_changed = error == ENOENT;
    if (error)
        return ckpt_failure_set(failure, error, "%s: %s", work->file->local->path,
                                ckpt_errno_text(error).text);
    bool is_sent = put(work, arena, failure);
    store->close(store, work->handle);
    return is_sent;
}

/* What a store took without checking must not stay there to be loaded. */
static void withdraw(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file)
{
    ckpt_failure failure = {0};
    bool is_removed =
        endpoint->service->remove(endpoint->service, arena, file->key, file->version, &failure);
    ckpt_transfer_note(endpoint->transfer, file, file->outcome, "%s; what arrived %s",
                       file->message, is_removed ? "was removed" : "could not be removed");
}

static void confirm(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file)
{
    ckpt_match(endpoint, arena, file, CKPT_MATCH_SENT);
    if (file->outcome == CKPT_OUTCOME_IDENTICAL)
        file->outcome = CKPT_OUTCOME_UPLOADED;
    else if (file->outcome == CKPT_OUTCOME_MISSING)
        ckpt_endpoint_give_up(endpoint, file, ENOENT,
                              "the store accepted it, but does not have it");
    else if (file->outcome == CKPT_OUTCOME_DIFFERENT && !file->local->held.data &&
             !ckpt_is_unchanged(endpoint, file) && file->outcome == CKPT_OUTCOME_CHANGED)
        withdraw(endpoint, arena, file);
}

static void explain(sending *work, ckpt_arena *arena, const ckpt_failure *failure)
{
    ckpt_endpoint *endpoint = work->endpoint;
    ckpt_transfer_file *file = work->file;
    if (work->has_changed) {
        if (ckpt_is_unchanged(endpoint, file))
            ckpt_transfer_note(endpoint->transfer, file, CKPT_OUTCOME_CHANGED, CKPT_CHANGED_TEXT);
    } else if (failure->error == EBADMSG) {
        if (file->local->held.data || ckpt_read_again(endpoint, file, NULL))
            ckpt_endpoint_give_up(endpoint, file, failure->error, failure->text);
        else if (file->outcome == CKPT_OUTCOME_CHANGED)
            file->message = CKPT_CHANGED_TEXT ", so it was not stored";
    } else if (failure->error == ESTALE) {
        /* It may be our own write, whose reply was lost, or that of another push of these files. */
        ckpt_match(endpoint, arena, file, CKPT_MATCH_PROVE);
        if (file->outcome == CKPT_OUTCOME_DIFFERENT || file->outcome == CKPT_OUTCOME_MISSING)
            ckpt_transfer_note(endpoint->transfer, file, CKPT_OUTCOME_DIFFERENT, CKPT_RACE_TEXT);
    } else {
        ckpt_endpoint_give_up(endpoint, file, failure->error, failure->text);
    }
}

void ckpt_send(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file)
{
    sending work = {endpoint, file};
    ckpt_failure failure = {0};
    if (open_and_put(&work, arena, &failure))
        confirm(endpoint, arena, file);
    else
        explain(&work, arena, &failure);
}

void ckpt_send_stage(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file)
{
    sending work = {endpoint, file, .stages = true};
    ckpt_failure failure = {0};
    if (file->local->digests.size == 0 || open_and_put(&work, arena, &failure))
        return;
    if (failure.error == ESTALE && !work.has_changed)
        ckpt_transfer_note(endpoint->transfer, file, CKPT_OUTCOME_DIFFERENT, CKPT_RACE_TEXT);
    else
        explain(&work, arena, &failure);
}

void ckpt_send_recheck(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file)
{
    ckpt_object object = {0};
    ckpt_failure failure = {0};
    bool exists = endpoint->service->stat(endpoint->service, arena, file->key, &object, &failure);
    if (!exists && failure.error != ENOENT)
        ckpt_endpoint_give_up(endpoint, file, failure.error, failure.text);
    else if (exists != file->exists ||
             (file->version && !ckpt_text_is(object.version, file->version)))
        ckpt_transfer_note(endpoint->transfer, file, CKPT_OUTCOME_DIFFERENT, CKPT_RACE_TEXT);
}

/* A removal that seems to have failed may only have lost its reply. */
static bool is_gone(ckpt_service *service, ckpt_arena *arena, const char *key)
{
    ckpt_failure failure = {0};
    return !service->stat(service, arena, key, &(ckpt_object){0}, &failure) &&
           failure.error == ENOENT;
}

void ckpt_send_remove(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file)
{
    ckpt_failure failure = {0};
    if (endpoint->service->remove(endpoint->service, arena, file->key, file->version, &failure) ||
        failure.error == ENOENT || is_gone(endpoint->service, arena, file->key)) {
        file->exists = false;
        file->version = NULL;
    } else if (failure.error == ESTALE) {
        ckpt_transfer_note(endpoint->transfer, file, CKPT_OUTCOME_DIFFERENT, CKPT_RACE_TEXT);
    } else {
        ckpt_endpoint_give_up(endpoint, file, failure.error, failure.text);
    }
}

void ckpt_send_tidy(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file)
{
    bool is_there = file->outcome == CKPT_OUTCOME_IDENTICAL && file->local->digests.part_count > 1;
    if (!is_there && !file->doomed_upload)
        return;
    ckpt_resume_token resume_token;
    ckpt_resume_token_open(&resume_token, arena, endpoint->transfer, file);
    resume_token.text = file->doomed_upload ? file->doomed_upload : resume_token.text;
    if (resume_token.text)
        abort_upload(endpoint, file, &resume_token);
    ckpt_resume_token_close(&resume_token);
}
