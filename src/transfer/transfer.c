/* The life of a transfer. */
#include "transfer/transfer.h"

#include "store/remote/remote.h"

void ckpt_transfer_init(ckpt_transfer *transfer, ckpt_request request, ckpt_purpose purpose)
{
    *transfer = (ckpt_transfer){purpose, request};
    transfer->request.options.rules[CKPT_RULE_PYTHON].count = 0;
    transfer->request.options.denied_warnings = purpose == CKPT_PURPOSE_GATE ? 1 << CKPT_SECRET : 0;
    ckpt_arena_init(&transfer->arena, transfer->request.options.heap, CKPT_UNKNOWN);
    pthread_mutex_init(&transfer->lock, NULL);
}

void ckpt_transfer_aim(ckpt_transfer *transfer, const char *url)
{
    transfer->url = ckpt_arena_string(&transfer->arena, url);
    transfer->destination = url ? ckpt_target_shown(&transfer->arena, transfer->url) : NULL;
}

void ckpt_transfer_release(ckpt_transfer *transfer)
{
    CKPT_EACH (report, &transfer->passed_over)
        ckpt_report_free(*report);
    pthread_mutex_destroy(&transfer->lock);
    ckpt_arena_release(&transfer->arena);
}

void ckpt_transfer_free(ckpt_transfer *transfer)
{
    if (!transfer)
        return;
    ckpt_report_free(transfer->report);
    ckpt_transfer_release(transfer);
    free(transfer);
}

ckpt_error ckpt_transfer_error(const ckpt_transfer *transfer)
{
    bool is_exhausted = transfer->arena.state != CKPT_ARENA_OK ||
                        (transfer->report && transfer->report->arena.state != CKPT_ARENA_OK);
    return !transfer->error && is_exhausted ? CKPT_ERROR_MEMORY : transfer->error;
}

ckpt_error ckpt_transfer_run(ckpt_request request, ckpt_purpose purpose, const char *target,
                             const char *destination, void (*work)(ckpt_transfer *, unsigned flags),
                             unsigned flags, ckpt_transfer **transfer)
{
    *transfer = NULL;
    if (!target || request.options.flags[CKPT_FLAG_QUICK])
        return CKPT_ERROR_ARGUMENT;
    ckpt_transfer *made = malloc(sizeof *made);
    if (!made)
        return CKPT_ERROR_MEMORY;
    ckpt_transfer_init(made, request, purpose);
    made->source = ckpt_arena_string(&made->arena, target);
    made->target = ckpt_target_shown(&made->arena, made->source);
    ckpt_transfer_aim(made, destination);
    if (ckpt_transfer_goes_on(made))
        work(made, flags);
    if (!made->report && !made->error)
        made->report = ckpt_report_new(made->request.options.heap);
    ckpt_error error = made->report || made->error ? ckpt_transfer_error(made) : CKPT_ERROR_MEMORY;
    if (error)
        ckpt_transfer_free(made);
    else
        *transfer = made;
    return error;
}

bool ckpt_transfer_fail(ckpt_transfer *transfer, int exit_status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&transfer->lock);
    if (!transfer->failure) {
        transfer->failure = ckpt_arena_vprintf(&transfer->arena, format, arguments);
        transfer->exit_status = exit_status;
    }
    pthread_mutex_unlock(&transfer->lock);
    va_end(arguments);
    return false;
}

void ckpt_transfer_note(ckpt_transfer *transfer, ckpt_transfer_file *file,
                        ckpt_transfer_outcome outcome, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&transfer->lock);
    file->message = ckpt_arena_vprintf(&transfer->arena, format, arguments);
    pthread_mutex_unlock(&transfer->lock);
    va_end(arguments);
    file->outcome = outcome;
}

size_t ckpt_transfer_count(const ckpt_transfer *transfer, ckpt_transfer_outcome outcome,
                           const ckpt_transfer_file **first)
{
    size_t count = 0;
    CKPT_EACH (file, &transfer->files)
        if ((*file)->outcome == outcome && count++ == 0 && first)
            *first = *file;
    return count;
}
