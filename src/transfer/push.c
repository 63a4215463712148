#include "transfer/push.h"

#include <errno.h>

#include "receipts/receipts.h"
#include "transfer/commit.h"
#include "transfer/folder_push.h"
#include "transfer/keep.h"
#include "transfer/match.h"
#include "transfer/pointer.h"
#include "transfer/replace.h"
#include "transfer/send.h"

enum { LONGEST_KEY = 1024 };

static bool is_valid_key(const char *key)
{
    size_t size = strlen(key);
    return size <= LONGEST_KEY && ckpt_utf8_valid_size(ckpt_bytes_of(key)) == size &&
           !strpbrk(key, "\r\n");
}

static bool can_be_sent(ckpt_transfer *transfer)
{
    CKPT_EACH (file, &transfer->files)
        if ((*file)->key && !is_valid_key((*file)->key))
            return ckpt_transfer_fail(
                transfer, CKPT_EXIT_TROUBLE,
                "%s cannot be named in a bucket, which takes one line of UTF-8 "
                "of up to 1,024 bytes; rename or --exclude it",
                (*file)->local->path);
    return true;
}

static bool note_any(void *context, const char *name, const ckpt_object *object)
{
    (void)name, (void)object;
    *(bool *)context = true;
    return false;
}

/* One listing can spare a request for each file. */
static bool may_be_occupied(ckpt_endpoint *endpoint)
{
    ckpt_transfer *transfer = endpoint->transfer;
    if (transfer->manifest.name)
        return true;
    bool is_occupied = false;
    ckpt_failure failure = {0};
    if (endpoint->service->list(endpoint->service, &transfer->arena, endpoint->prefix, note_any,
                                &is_occupied, &failure))
        return is_occupied;
    return failure.error == EACCES ||
           ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE, "%s: %s", endpoint->shown, failure.text);
}

static void look_ahead(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file)
{
    ckpt_match(endpoint, arena, file, CKPT_MATCH_PROVE);
    if (file->outcome == CKPT_OUTCOME_MISSING)
        file->outcome = CKPT_OUTCOME_PENDING;
}

/* A pointer that differs is no conflict: moving it is what a push is for. */
static void weigh_pointers(ckpt_endpoint *endpoint, bool is_forced)
{
    ckpt_transfer *transfer = endpoint->transfer;
    ckpt_transfer_files moved = {0};
    CKPT_EACH (file, &transfer->files) {
        if ((*file)->local->role != CKPT_ROLE_POINTER || (*file)->outcome != CKPT_OUTCOME_DIFFERENT)
            continue;
        (*file)->outcome = CKPT_OUTCOME_PENDING;
        (*file)->message = NULL;
        (void)CKPT_PUSH(&transfer->arena, &moved, *file);
    }
    if (!is_forced)
        ckpt_endpoint_visit(endpoint, moved.items, moved.count, ckpt_pointer_keep_later);
}

static bool may_write(ckpt_transfer *transfer, const char *place, bool is_forced)
{
    size_t count = ckpt_transfer_count(transfer, CKPT_OUTCOME_DIFFERENT, NULL);
    return !count || is_forced ||
           ckpt_transfer_fail(transfer, CKPT_EXIT_REFUSED,
                              "nothing was uploaded: %s already has %s with other contents; "
                              "--force replaces what differs",
                              place, ckpt_count_text(count, "file").text);
}

static void send_pending(ckpt_endpoint *endpoint)
{
    ckpt_transfer *transfer = endpoint->transfer;
    ckpt_push_saves saves = ckpt_push_saves_of(transfer);
    CKPT_EACH (save, &saves.list)
        ckpt_replace_plan(&transfer->arena, *save);
    uint64_t size = 0;
    CKPT_EACH (file, &transfer->files)
        size += (*file)->outcome == CKPT_OUTCOME_PENDING ? (*file)->local->stat.size : 0;
    ckpt_endpoint_expect(endpoint, CKPT_PHASE_UPLOADING,
                         endpoint->request.options.flags[CKPT_FLAG_DEEP] ? 2 * size : size);
    if (ckpt_transfer_goes_on(transfer))
        ckpt_commit_saves(endpoint, &saves);
    CKPT_EACH (save, &saves.list)
        if ((*save)->is_half_written && (*save)->has_failed)
            (void)CKPT_PUSH(&transfer->report->arena, &transfer->report->notices,
                            ckpt_arena_printf(&transfer->report->arena,
                                              "the save that holds %s is half replaced and "
                                              "incomplete; push --force again to finish it",
                                              (*save)->files.items[0]->destination));
    endpoint->grace = ckpt_steady_clock() + CKPT_GRACE;
    ckpt_endpoint_visit(endpoint, transfer->files.items, transfer->files.count, ckpt_send_tidy);
}

static void push_to_bucket(ckpt_endpoint *endpoint, unsigned flags, bool is_forced)
{
    ckpt_transfer *transfer = endpoint->transfer;
    ckpt_old_objects kept = {0};
    if (flags & CKPT_PUSH_KEEP && ckpt_endpoint_fail_for_files(endpoint))
        kept = ckpt_keep_old_save(endpoint);
    if (ckpt_endpoint_fail_for_files(endpoint) && may_write(transfer, endpoint->shown, is_forced))
        send_pending(endpoint);
    const ckpt_transfer_file *first;
    if (ckpt_endpoint_fail_for_files(endpoint) &&
        ckpt_transfer_count(transfer, CKPT_OUTCOME_DIFFERENT, &first))
        ckpt_transfer_fail(transfer, CKPT_EXIT_REFUSED, "%s: %s", first->destination,
                           first->message);
    if (ckpt_transfer_goes_on(transfer))
        ckpt_remove_surplus(endpoint, kept);
    ckpt_endpoint_mention_unconfirmed(endpoint);
}

/* Only bytes that this run has checked are sent, since they may have rotted since their receipt. */
static bool must_read_more(const ckpt_transfer *transfer)
{
    bool must = false;
    CKPT_EACH (file, &transfer->files)
        if ((*file)->outcome == CKPT_OUTCOME_PENDING || (*file)->outcome == CKPT_OUTCOME_DIFFERENT)
            must |= ckpt_receipts_distrust(&transfer->request, (*file)->local);
    return must;
}

static bool has_arrived(void *context, const ckpt_manifest_file *local)
{
    const ckpt_transfer_file *file = ckpt_inventory_find(context, local);
    return !file || (file->outcome >= CKPT_OUTCOME_UPLOADED && file->outcome <= CKPT_OUTCOME_LEFT);
}

bool ckpt_push_files(ckpt_endpoint *endpoint, unsigned flags)
{
    ckpt_transfer *transfer = endpoint->transfer;
    bool is_folder = ckpt_endpoint_is_mounted(endpoint);
    if (!ckpt_endpoint_address(endpoint) || !(is_folder || can_be_sent(transfer)))
        return true;
    ckpt_endpoint_expect(endpoint, CKPT_PHASE_LISTING, 0);
    if (is_folder || may_be_occupied(endpoint))
        ckpt_endpoint_visit(endpoint, transfer->files.items, transfer->files.count, look_ahead);
    bool is_forced = flags & (CKPT_PUSH_FORCE | CKPT_PUSH_KEEP);
    weigh_pointers(endpoint, is_forced);
    if (ckpt_endpoint_fail_for_files(endpoint) && must_read_more(transfer))
        return false;
    if (!is_folder && !transfer->is_dry)
        push_to_bucket(endpoint, flags, is_forced);
    else if (ckpt_endpoint_fail_for_files(endpoint) &&
             may_write(transfer, endpoint->shown, is_forced))
        (is_folder ? ckpt_push_to_folder : ckpt_push_rehearse)(endpoint, flags);
    if (!transfer->is_dry)
        ckpt_receipts_confirm(&transfer->request, has_arrived, transfer);
    return true;
}

void ckpt_push_target(ckpt_transfer *transfer, unsigned flags)
{
    ckpt_endpoint endpoint;
    transfer->is_dry = flags & CKPT_PUSH_DRY_RUN;
    if (ckpt_endpoint_open(&endpoint, transfer, true)) {
        ckpt_receipts_attach(&transfer->request, transfer->target, transfer->destination);
        while (ckpt_gate_pass(transfer) && !ckpt_push_files(&endpoint, flags)) {
            ckpt_report_free(transfer->report);
            transfer->report = NULL;
        }
        ckpt_receipts_detach(&transfer->request);
    }
    ckpt_endpoint_close(&endpoint);
}

void ckpt_push_try_destination(ckpt_transfer *transfer, unsigned flags)
{
    (void)flags;
    ckpt_endpoint endpoint;
    ckpt_failure failure = {0};
    if (!ckpt_endpoint_open(&endpoint, transfer, true)) {
        transfer->exit_status = CKPT_EXIT_REFUSED;
    } else if (!ckpt_replace_try_access(&endpoint, &failure)) {
        bool is_refused =
            failure.error == EACCES || failure.error == ENOENT || failure.error == EINVAL;
        transfer->error = failure.error == ENOMEM ? CKPT_ERROR_MEMORY : endpoint.run->error;
        ckpt_transfer_fail(transfer, is_refused ? CKPT_EXIT_REFUSED : CKPT_EXIT_TROUBLE, "%s: %s",
                           transfer->destination, failure.text);
    }
    ckpt_endpoint_close(&endpoint);
}
