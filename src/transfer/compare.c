#include "transfer/compare.h"

#include <errno.h>

#include "store/hidden.h"
#include "transfer/match.h"

#define COPY_FORMAT "copy"

typedef struct {
    ckpt_endpoint *endpoint;
    ckpt_arena *arena; /* the transfer's */
    CKPT_LIST(ckpt_finding) findings;
    const char *folder; /* that is being listed */
    ckpt_strings extra_files;
} comparison;

static void match_file(ckpt_endpoint *endpoint, ckpt_arena *arena, ckpt_transfer_file *file)
{
    if (file->outcome == CKPT_OUTCOME_PENDING)
        ckpt_match(endpoint, arena, file, CKPT_MATCH_COPY);
}

static void flag(comparison *work, ckpt_finding finding)
{
    (void)CKPT_PUSH(work->arena, &work->findings, finding);
}

static void flag_difference(comparison *work, const ckpt_transfer_file *file)
{
    const ckpt_digests *digests = &file->local->digests;
    ckpt_finding finding = ckpt_finding_make(CKPT_CHECKSUM, file->destination, file->message);
    finding.next = "upload or copy those files again";
    if (!file->exists) {
        finding.code = CKPT_MISSING;
        finding.message =
            ckpt_arena_printf(work->arena, "it is not there, though %s is", file->local->path);
    } else if (file->found_size < digests->size) {
        finding.code = CKPT_TRUNCATED;
        finding.offset = file->found_size;
        finding.length = digests->size - file->found_size;
    } else if (file->wrong_part != CKPT_UNKNOWN) {
        finding.offset = file->wrong_part * digests->part_size;
        finding.length = ckpt_part_end(digests, file->wrong_part) - finding.offset;
    }
    flag(work, finding);
}

static void flag_file(comparison *work, const ckpt_transfer_file *file)
{
    if (file->outcome == CKPT_OUTCOME_MISSING || file->outcome == CKPT_OUTCOME_DIFFERENT)
        flag_difference(work, file);
    else if (file->outcome == CKPT_OUTCOME_FAILED)
        flag(work, ckpt_finding_make(CKPT_UNREADABLE, file->destination, file->message));
    else if (file->outcome == CKPT_OUTCOME_CHANGED)
        flag(work, ckpt_finding_make(CKPT_CHANGING, file->local->path, file->message));
}

static bool note_extra_file(void *context, const char *name, const ckpt_object *object)
{
    (void)object;
    comparison *work = context;
    const ckpt_transfer *transfer = work->endpoint->transfer;
    ckpt_arena *arena = work->arena;
    const char *below = ckpt_arena_printf(arena, "%s%s", work->folder, name);
    if (!name[0] || ckpt_text_is(name, ".git") || ckpt_text_ends(name, CKPT_UNDO_SUFFIX) ||
        ckpt_name_is_hidden(name) ||
        ckpt_map_get(&transfer->manifest.by_name, ckpt_bytes_of(below)) ||
        ckpt_options_exclude(&transfer->request.options,
                             ckpt_path_join(arena, transfer->manifest.folder, below)))
        return true;
    return CKPT_PUSH(arena, &work->extra_files,
                     ckpt_arena_printf(arena, "%s%s", work->endpoint->shown, below));
}

/* Only folders that the original has are listed, which bounds the search. */
static void flag_extra_files(comparison *work)
{
    ckpt_endpoint *endpoint = work->endpoint;
    CKPT_EACH (folder, &endpoint->transfer->manifest.folders) {
        ckpt_arena scratch;
        ckpt_failure failure = {0};
        ckpt_arena_init_child(&scratch, work->arena);
        work->folder = *folder;
        const char *prefix = ckpt_arena_printf(&scratch, "%s%s", endpoint->prefix, *folder);
        bool is_listed = endpoint->service->list(endpoint->service, &scratch, prefix,
                                                 note_extra_file, work, &failure);
        ckpt_arena_release(&scratch);
        if (!is_listed && failure.error != ENOENT) {
            flag(work, ckpt_finding_make(CKPT_UNREADABLE, endpoint->shown,
                                         ckpt_arena_string(work->arena, failure.text)));
            break;
        }
    }
    ckpt_strings_sort(&work->extra_files);
    const char *message =
        ckpt_arena_printf(work->arena, "%s has nothing of this name", endpoint->transfer->target);
    CKPT_EACH (path, &work->extra_files)
        flag(work, ckpt_finding_make(CKPT_LEFTOVER, *path, message));
}

/* NULL on failure. */
static const ckpt_artifact *report_copy(ckpt_endpoint *endpoint, uint64_t size, size_t count)
{
    ckpt_transfer *transfer = endpoint->transfer;
    comparison work = {endpoint, &transfer->arena};
    CKPT_EACH (file, &transfer->files)
        flag_file(&work, *file);
    if (!transfer->manifest.name && !endpoint->is_down)
        flag_extra_files(&work);
    ckpt_artifact copy = ckpt_artifact_make(
        transfer->destination, COPY_FORMAT,
        ckpt_arena_printf(&transfer->report->arena, "copy of %s, %s, %s", transfer->target,
                          ckpt_count_text(count, "file").text, ckpt_size_text(size).text));
    copy.is_proven = ckpt_transfer_count(transfer, CKPT_OUTCOME_IDENTICAL, NULL) == count;
    copy.is_target = true;
    copy.size = size;
    return ckpt_report_add(transfer->report, &transfer->request.options, copy, work.findings.items,
                           work.findings.count);
}

void ckpt_compare_files(ckpt_endpoint *endpoint)
{
    ckpt_transfer *transfer = endpoint->transfer;
    uint64_t size = 0;
    size_t count = transfer->files.count - ckpt_transfer_count(transfer, CKPT_OUTCOME_LEFT, NULL);
    CKPT_EACH (file, &transfer->files)
        size += (*file)->outcome == CKPT_OUTCOME_LEFT ? 0 : (*file)->local->stat.size;
    ckpt_endpoint_expect(endpoint, CKPT_PHASE_COMPARING, size);
    ckpt_endpoint_visit(endpoint, transfer->files.items, transfer->files.count, match_file);
    transfer->report->bytes_read += endpoint->run->shared.bytes_read;
    const ckpt_artifact *copy = report_copy(endpoint, size, count);
    if (copy && ckpt_why_unusable(copy))
        ckpt_transfer_fail(transfer, CKPT_EXIT_REFUSED, "%s differs from %s", copy->path,
                           transfer->target);
    else if (!copy || !ckpt_artifact_is_usable(copy))
        ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE, "%s could not be compared with %s",
                           transfer->destination, transfer->target);
    ckpt_report_sort(transfer->report);
    CKPT_EACH (artifact, &transfer->report->artifacts)
        if (ckpt_text_is(artifact->format, COPY_FORMAT))
            transfer->copy = artifact;
}

/* A copy is as sound as its original, so the verdict on that counts too. */
void ckpt_compare_target(ckpt_transfer *transfer, unsigned flags)
{
    (void)flags;
    ckpt_endpoint endpoint;
    if (ckpt_endpoint_open(&endpoint, transfer, false) && ckpt_inventory_take(transfer)) {
        ckpt_report *report = transfer->report;
        bool has_files =
            transfer->files.count > ckpt_transfer_count(transfer, CKPT_OUTCOME_LEFT, NULL);
        if (has_files && ckpt_endpoint_address(&endpoint))
            ckpt_compare_files(&endpoint);
        int status = has_files ? ckpt_report_exit_status(report) : CKPT_EXIT_TROUBLE;
        if (status)
            ckpt_transfer_fail(transfer, status, "%s did not pass the check", transfer->target);
        transfer->exit_status = status == CKPT_EXIT_REFUSED ? status : transfer->exit_status;
    }
    ckpt_endpoint_close(&endpoint);
}
