/* Whether what was checked can be used. Every verb asks here, and nothing else decides it. */
#include "saves/verdict.h"

/* Codes that rule out using bytes that are whole, unless they were allowed. */
static const bool rules_out_use[] = {
    [CKPT_NAN] = true, [CKPT_UNGATHERED] = true, [CKPT_SHRUNK] = true, [CKPT_MODIFIED] = true};

static bool fails_check(const ckpt_finding *finding)
{
    return finding->severity == CKPT_ERROR || finding->is_denied;
}

const ckpt_finding *ckpt_why_unusable(const ckpt_artifact *artifact)
{
    CKPT_EACH (finding, &artifact->findings)
        if (fails_check(finding) ||
            (finding->severity != CKPT_NOTE && (size_t)finding->code < CKPT_COUNT(rules_out_use) &&
             rules_out_use[finding->code]))
            return finding;
    return NULL;
}

bool ckpt_artifact_is_usable(const ckpt_artifact *artifact)
{
    return artifact->status <= CKPT_WELLFORMED && !ckpt_why_unusable(artifact);
}

static ckpt_usability usability_of(const ckpt_artifact *artifact)
{
    /* An abandoned temporary file is no part of what a loader reads. */
    if (ckpt_artifact_is_usable(artifact) ||
        (artifact->save.is_abandoned && !artifact->findings.items->is_denied))
        return CKPT_USABLE;
    if (ckpt_why_unusable(artifact))
        return CKPT_UNUSABLE;
    CKPT_EACH (finding, &artifact->findings)
        if (finding->code == CKPT_CHANGING || finding->code == CKPT_ROTATED)
            return CKPT_IN_PROGRESS;
    return artifact->status == CKPT_UNCHECKED ? CKPT_UNDECIDED : CKPT_UNUSABLE;
}

ckpt_usability ckpt_report_usability(const ckpt_report *report)
{
    bool seen[CKPT_UNDECIDED + 1] = {[CKPT_UNDECIDED] = report->complaints.count > 0};
    CKPT_EACH (artifact, &report->artifacts)
        seen[usability_of(artifact)] = true;
    for (ckpt_usability worst = CKPT_UNUSABLE; worst <= CKPT_UNDECIDED; worst++)
        if (seen[worst])
            return worst;
    return seen[CKPT_USABLE] ? CKPT_USABLE : CKPT_UNDECIDED;
}

int ckpt_report_exit_status(const ckpt_report *report)
{
    bool checked = report->part.count > 0;
    bool troubled = report->complaints.count > 0;
    CKPT_EACH (artifact, &report->artifacts) {
        checked |= artifact->status != CKPT_UNCHECKED;
        CKPT_EACH (finding, &artifact->findings) {
            if (fails_check(finding))
                return 1;
            troubled |= finding->severity == CKPT_TROUBLE;
        }
    }
    return troubled || !checked ? 2 : 0;
}

const char *ckpt_report_advice(const ckpt_report *report)
{
    CKPT_EACH (artifact, &report->artifacts)
        if (artifact->advice)
            return ckpt_report_exit_status(report) == 0 ? artifact->advice : NULL;
    return NULL;
}
