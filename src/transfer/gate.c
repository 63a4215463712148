/* The one predicate before every upload: each artifact is usable, and free of inf and zeros. */
#include "transfer/changes.h"
#include "transfer/compare.h"

static void deny(ckpt_artifact *artifact, ckpt_code code)
{
    CKPT_EACH (finding, &artifact->findings)
        if (finding->code == code)
            finding->is_denied |= finding->severity == CKPT_WARNING;
    ckpt_artifact_settle(artifact);
}

/* Another uploader may go anywhere, and a mounted path may be a bucket. */
static bool may_reach_gcs(const char *destination)
{
    return !destination || !ckpt_is_url(destination) || ckpt_text_starts(destination, "gs://");
}

/* The save is whole, and loads anywhere else. On GCS its loader would skip it, or even delete it.
 */
static void flag_absent_marker(ckpt_transfer *transfer, ckpt_artifact *save)
{
    ckpt_arena *arena = &transfer->arena;
    ckpt_finding finding =
        ckpt_finding_make(CKPT_UNFINISHED, save->absent_marker,
                          "without this file, its loader takes the save to be unfinished on GCS");
    finding.severity = CKPT_WARNING;
    finding.next = ckpt_arena_printf(arena, "before it goes to GCS: touch -- %s",
                                     ckpt_shell_quote(arena, save->absent_marker));
    ckpt_artifact_amend(transfer->report, save, &transfer->request.options, finding);
    if (transfer->destination && ckpt_text_starts(transfer->destination, "gs://"))
        deny(save, CKPT_UNFINISHED);
}

static void amend_report(ckpt_transfer *transfer)
{
    CKPT_EACH (artifact, &transfer->report->artifacts) {
        deny(artifact, CKPT_INF);
        deny(artifact, CKPT_ZEROS);
        if (transfer->purpose == CKPT_PURPOSE_GATE)
            deny(artifact, CKPT_SECRET);
        if (artifact->absent_marker && artifact->status <= CKPT_WELLFORMED &&
            may_reach_gcs(transfer->destination))
            flag_absent_marker(transfer, artifact);
    }
}

static bool refuse(ckpt_transfer *transfer, ckpt_usability usability)
{
    bool is_unusable = usability == CKPT_UNUSABLE;
    const char *reason = is_unusable ? "it is not usable" : "not all of it could be checked";
    CKPT_EACH (artifact, &transfer->report->artifacts) {
        const ckpt_finding *bar = ckpt_artifact_bar(artifact);
        if (is_unusable && bar)
            return ckpt_transfer_fail(transfer, CKPT_EXIT_REFUSED,
                                      "%s did not pass the gate, because of `%s` in %s",
                                      transfer->target, ckpt_code_name(bar->code), artifact->path);
    }
    return ckpt_transfer_fail(transfer, is_unusable ? CKPT_EXIT_REFUSED : CKPT_EXIT_TROUBLE,
                              "%s did not pass the gate: %s", transfer->target, reason);
}

bool ckpt_gate_judge(ckpt_transfer *transfer)
{
    amend_report(transfer);
    ckpt_usability usability = ckpt_report_usability(transfer->report);
    const ckpt_transfer_file *unread;
    if (usability != CKPT_USABLE)
        return refuse(transfer, usability);
    if (ckpt_transfer_count(transfer, CKPT_OUTCOME_FAILED, &unread))
        return ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE, "%s did not pass the gate: %s: %s",
                                  transfer->target, unread->local->path, unread->message);
    if (transfer->obstacle)
        return ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE, "nothing was uploaded: %s",
                                  transfer->obstacle);
    if (ckpt_transfer_count(transfer, CKPT_OUTCOME_PENDING, NULL) == 0)
        return ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE,
                                  "%s did not pass the gate: it holds only leftovers",
                                  transfer->target);
    return ckpt_transfer_goes_on(transfer);
}

bool ckpt_gate_pass(ckpt_transfer *transfer)
{
    if (!ckpt_inventory_take(transfer))
        return false;
    if (ckpt_report_usability(transfer->report) == CKPT_USABLE)
        ckpt_gate_weigh_saves(transfer);
    return ckpt_transfer_goes_on(transfer) && ckpt_gate_judge(transfer);
}

/* What would make the confirmation fail should show before an upload of hours. */
void ckpt_gate_open(ckpt_transfer *transfer, unsigned flags)
{
    (void)flags;
    ckpt_endpoint endpoint;
    if (ckpt_endpoint_open(&endpoint, transfer, false) && ckpt_gate_pass(transfer) &&
        ckpt_endpoint_address(&endpoint))
        ckpt_find_changes(&endpoint);
    ckpt_endpoint_close(&endpoint);
}

ckpt_error ckpt_gate_confirm(ckpt_transfer *transfer)
{
    if (!ckpt_transfer_goes_on(transfer))
        return ckpt_transfer_error(transfer);
    ckpt_endpoint endpoint;
    if (ckpt_endpoint_open(&endpoint, transfer, false) && ckpt_endpoint_address(&endpoint) &&
        ckpt_find_changes(&endpoint) && transfer->destination)
        ckpt_compare_files(&endpoint);
    ckpt_endpoint_close(&endpoint);
    return ckpt_transfer_error(transfer);
}
