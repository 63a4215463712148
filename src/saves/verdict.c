/* Whether what was checked can be used. Every verb asks here, and nothing else decides it. */
#include "saves/verdict.h"

bool ckpt_finding_rules_out_use(const ckpt_finding *finding)
{
    if (finding->severity == CKPT_ERROR || finding->is_denied)
        return true;
    return finding->severity == CKPT_WARNING &&
           (ckpt_code_spoils(finding->code) ||
            (finding->code == CKPT_MODIFIED && finding->is_in_weights));
}

const char *ckpt_finding_allowance(const ckpt_finding *finding)
{
    bool is_against = ckpt_finding_rules_out_use(finding) || finding->code == CKPT_UNSUPPORTED;
    return is_against && finding->severity == CKPT_WARNING && !finding->is_denied
               ? ckpt_code_name(finding->code)
               : NULL;
}

const ckpt_finding *ckpt_why_unusable(const ckpt_artifact *artifact)
{
    CKPT_EACH (finding, &artifact->findings)
        if (ckpt_finding_rules_out_use(finding))
            return finding;
    return NULL;
}

static bool has_code(const ckpt_artifact *artifact, ckpt_code code)
{
    CKPT_EACH (finding, &artifact->findings)
        if (finding->code == code && !finding->is_allowed)
            return true;
    return false;
}

ckpt_usability ckpt_artifact_usability(const ckpt_artifact *artifact)
{
    if (ckpt_why_unusable(artifact))
        return CKPT_UNUSABLE;
    if (artifact->status <= CKPT_WELLFORMED)
        return CKPT_USABLE;
    return has_code(artifact, CKPT_CHANGING) ? CKPT_IN_PROGRESS : CKPT_UNDECIDED;
}

bool ckpt_artifact_is_usable(const ckpt_artifact *artifact)
{
    return ckpt_artifact_usability(artifact) == CKPT_USABLE;
}

/* Whether all that kept it from being checked was allowed, or is no reason for doubt. */
static bool is_excused(const ckpt_artifact *artifact)
{
    bool has_excuse = false;
    CKPT_EACH (finding, &artifact->findings) {
        if (finding->code != CKPT_ROTATED && ckpt_finding_leaves_unchecked(finding))
            return false;
        has_excuse |= finding->code == CKPT_ROTATED || finding->code == CKPT_UNSUPPORTED ||
                      ckpt_code_severity(finding->code) == CKPT_TROUBLE;
    }
    return has_excuse;
}

bool ckpt_artifact_counts(const ckpt_artifact *artifact)
{
    return artifact->status != CKPT_UNCHECKED || ckpt_why_unusable(artifact) ||
           !(artifact->is_cache || artifact->save.is_abandoned || is_excused(artifact));
}

ckpt_usability ckpt_report_usability(const ckpt_report *report)
{
    bool seen[CKPT_UNDECIDED + 1] = {[CKPT_UNDECIDED] = report->complaints.count > 0};
    bool has_rotated = false;
    CKPT_EACH (artifact, &report->artifacts) {
        seen[ckpt_artifact_usability(artifact)] |= ckpt_artifact_counts(artifact);
        has_rotated |= has_code(artifact, CKPT_ROTATED);
    }
    /* A run loses old saves all the time, but a save that loses a file is on its way out. */
    seen[CKPT_IN_PROGRESS] |= has_rotated && (report->save || !seen[CKPT_USABLE]);
    for (ckpt_usability worst = CKPT_UNUSABLE; worst <= CKPT_UNDECIDED; worst++)
        if (seen[worst])
            return worst;
    return seen[CKPT_USABLE] || report->has_allowed_target ? CKPT_USABLE : CKPT_UNDECIDED;
}

int ckpt_report_exit_status(const ckpt_report *report)
{
    static const int statuses[] = {
        [CKPT_USABLE] = 0, [CKPT_UNUSABLE] = 1, [CKPT_IN_PROGRESS] = 2, [CKPT_UNDECIDED] = 2};
    if (report->part.count && !report->complaints.count)
        return 0;
    return statuses[ckpt_report_usability(report)];
}

const char *ckpt_report_advice(const ckpt_report *report)
{
    CKPT_EACH (artifact, &report->artifacts)
        if (artifact->advice)
            return ckpt_report_exit_status(report) == 0 ? artifact->advice : NULL;
    return NULL;
}
