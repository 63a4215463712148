/* What comes before every upload: the verdict, and what only an upload needs. */
#include "transfer/changes.h"
#include "transfer/compare.h"

/* Another uploader may go anywhere, and a mounted path may be a bucket. */
static bool may_reach_gcs(const char *destination)
{
    return !destination || !ckpt_is_url(destination) || ckpt_url_is_gcs(destination);
}

/* The save is whole and loads elsewhere, but on GCS its loader would skip or even delete it. */
static void flag_absent_marker(ckpt_transfer *transfer, ckpt_artifact *save)
{
    ckpt_arena *arena = &transfer->arena;
    ckpt_finding finding =
        ckpt_finding_make(CKPT_UNFINISHED, save->absent_marker,
                          "without this file, its loader takes the save to be unfinished on GCS");
    finding.severity = CKPT_WARNING;
    finding.next = ckpt_arena_printf(arena, "before it goes to GCS: touch -- %s",
                                     ckpt_shell_quote(arena, save->absent_marker));
    ckpt_options options = transfer->request.options;
    if (transfer->destination && ckpt_url_is_gcs(transfer->destination))
        options.denied_warnings |= 1 << CKPT_UNFINISHED;
    ckpt_artifact_amend(transfer->report, save, &options, finding);
}

static bool refuse(ckpt_transfer *transfer, ckpt_usability usability)
{
    bool is_unusable = usability == CKPT_UNUSABLE;
    const char *reason = is_unusable ? "it is not usable" : "not all of it could be checked";
    CKPT_EACH (artifact, &transfer->report->artifacts) {
        const ckpt_finding *cause = ckpt_why_unusable(artifact);
        if (is_unusable && cause)
            return ckpt_transfer_fail(
                transfer, CKPT_EXIT_REFUSED, "%s did not pass the gate, because of `%s` in %s",
                transfer->target, ckpt_code_name(cause->code), artifact->path);
    }
    return ckpt_transfer_fail(transfer, is_unusable ? CKPT_EXIT_REFUSED : CKPT_EXIT_TROUBLE,
                              "%s did not pass the gate: %s", transfer->target, reason);
}

/* The largest such file, if most bytes to go are of no known format and no record covers them. */
static const ckpt_manifest_file *unknown_bulk(const ckpt_transfer *transfer)
{
    const ckpt_manifest_file *largest = NULL;
    uint64_t known = 0, unknown = 0;
    CKPT_EACH (file, &transfer->files) {
        const ckpt_manifest_file *local = (*file)->local;
        if ((*file)->outcome == CKPT_OUTCOME_LEFT)
            continue;
        ckpt_finding finding = ckpt_finding_make(CKPT_UNRECOGNISED, local->path, NULL);
        ckpt_options_grade(&transfer->request.options, &finding, local->path);
        bool is_known = local->artifact || local->is_listed || finding.is_allowed;
        *(is_known ? &known : &unknown) += local->stat.size;
        if (!is_known && (!largest || local->stat.size > largest->stat.size))
            largest = local;
    }
    return unknown > known ? largest : NULL;
}

bool ckpt_gate_judge(ckpt_transfer *transfer)
{
    CKPT_EACH (artifact, &transfer->report->artifacts)
        if (artifact->absent_marker && artifact->status <= CKPT_WELLFORMED &&
            may_reach_gcs(transfer->destination))
            flag_absent_marker(transfer, artifact);
    ckpt_usability usability = ckpt_report_usability(transfer->report);
    const ckpt_transfer_file *unread;
    if (usability != CKPT_USABLE)
        return refuse(transfer, usability);
    if (ckpt_transfer_count(transfer, CKPT_OUTCOME_FAILED, &unread))
        return ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE, "%s did not pass the gate: %s: %s",
                                  transfer->target, unread->local->path, unread->message);
    const ckpt_manifest_file *bulk = transfer->request.options.flags[CKPT_FLAG_MOSTLY_RECOGNISED]
                                         ? unknown_bulk(transfer)
                                         : NULL;
    if (bulk)
        return ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE,
                                  "%s did not pass the gate: most of its bytes are of no known "
                                  "format, as in %s; seal it, or give --allow unrecognised",
                                  transfer->target, bulk->path);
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
    return ckpt_inventory_take(transfer) && ckpt_gate_judge(transfer);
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
