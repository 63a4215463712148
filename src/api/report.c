/* The public view of a report's opaque types. */
#include "engine/report.h"
#include "engine/diagnosis/causes.h"

static const char *string_at(const ckpt_strings *strings, size_t index)
{
    return index < strings->count ? strings->items[index] : NULL;
}

const ckpt_artifact *ckpt_report_artifact(const ckpt_report *report, size_t index)
{
    return index < report->artifacts.count ? &report->artifacts.items[index] : NULL;
}

const char *ckpt_report_unrecognised(const ckpt_report *report, size_t index)
{
    return string_at(&report->unrecognised, index);
}

const char *ckpt_report_complaint(const ckpt_report *report, size_t index)
{
    return string_at(&report->complaints, index);
}

const char *ckpt_report_notice(const ckpt_report *report, size_t index)
{
    return string_at(&report->notices, index);
}

uint64_t ckpt_report_bytes_read(const ckpt_report *report)
{
    return report->bytes_read;
}

bool ckpt_report_is_repeat(const ckpt_report *report)
{
    return report->is_repeat;
}

uint64_t ckpt_report_hashes_matched(const ckpt_report *report)
{
    return report->hashes_matched;
}

/* A seal answers for the files that no other artifact has, but is not to be blamed for them. */
static const char *changed_file(const ckpt_artifact *artifact)
{
    const ckpt_finding *gravest = artifact->findings.count ? artifact->findings.items : NULL;
    bool is_other = gravest && gravest->severity != CKPT_NOTE && gravest->file &&
                    ckpt_text_is(artifact->format, "seal") &&
                    !ckpt_text_ends(gravest->file, ".seal");
    return is_other ? gravest->file : NULL;
}

const char *ckpt_artifact_path(const ckpt_artifact *artifact)
{
    return changed_file(artifact) ? changed_file(artifact) : artifact->path;
}

const char *ckpt_artifact_format(const ckpt_artifact *artifact)
{
    return artifact->format;
}

ckpt_status ckpt_artifact_status(const ckpt_artifact *artifact)
{
    return artifact->status;
}

uint64_t ckpt_artifact_size(const ckpt_artifact *artifact)
{
    return artifact->size;
}

const char *ckpt_artifact_written_by(const ckpt_artifact *artifact)
{
    return artifact->written_by;
}

uint64_t ckpt_artifact_step(const ckpt_artifact *artifact)
{
    return artifact->step;
}

const char *ckpt_artifact_description(const ckpt_artifact *artifact)
{
    return changed_file(artifact) ? "sealed file" : artifact->description;
}

uint64_t ckpt_artifact_last_read(const ckpt_artifact *artifact)
{
    return artifact->last_read ? (uint64_t)(artifact->last_read / CKPT_SECOND) : CKPT_NO_NUMBER;
}

const char *ckpt_artifact_reason(const ckpt_artifact *artifact)
{
    return artifact->reason;
}

ckpt_values ckpt_artifact_values(const ckpt_artifact *artifact)
{
    return artifact->values;
}

bool ckpt_artifact_is_target(const ckpt_artifact *artifact)
{
    return artifact->is_target;
}

const ckpt_finding *ckpt_artifact_finding(const ckpt_artifact *artifact, size_t index)
{
    return index < artifact->findings.count ? &artifact->findings.items[index] : NULL;
}

const ckpt_listing *ckpt_artifact_listing(const ckpt_artifact *artifact, size_t index)
{
    return index < artifact->listings.count ? &artifact->listings.items[index] : NULL;
}

const char *ckpt_listing_name(const ckpt_listing *listing)
{
    return listing->name;
}

const char *ckpt_listing_type(const ckpt_listing *listing)
{
    return listing->type;
}

uint64_t ckpt_listing_size(const ckpt_listing *listing)
{
    return listing->size;
}

ckpt_status ckpt_listing_status(const ckpt_listing *listing)
{
    return listing->status;
}

uint64_t ckpt_listing_nan_count(const ckpt_listing *listing)
{
    return listing->nan_count;
}

uint64_t ckpt_listing_inf_count(const ckpt_listing *listing)
{
    return listing->inf_count;
}

double ckpt_listing_statistic(const ckpt_listing *listing, ckpt_statistic which)
{
    return ckpt_value_stats_get(listing->stats, which);
}

uint64_t ckpt_listing_magnitude_count(const ckpt_listing *listing, size_t bin)
{
    return listing->stats && bin < CKPT_MAGNITUDE_BINS ? listing->stats->magnitudes[bin] : 0;
}

const uint64_t *ckpt_listing_shape(const ckpt_listing *listing, size_t *rank)
{
    *rank = listing->rank;
    return listing->shape;
}

ckpt_code ckpt_finding_code(const ckpt_finding *finding)
{
    return finding->code;
}

ckpt_severity ckpt_finding_severity(const ckpt_finding *finding)
{
    return finding->severity;
}

bool ckpt_finding_is_denied(const ckpt_finding *finding)
{
    return finding->is_denied;
}

const char *ckpt_finding_file(const ckpt_finding *finding)
{
    return finding->file;
}

const char *ckpt_finding_item(const ckpt_finding *finding)
{
    return finding->item;
}

uint64_t ckpt_finding_offset(const ckpt_finding *finding)
{
    return finding->offset;
}

uint64_t ckpt_finding_length(const ckpt_finding *finding)
{
    return finding->length;
}

const char *ckpt_finding_cause(const ckpt_finding *finding)
{
    return ckpt_causes[finding->cause].name;
}

const char *ckpt_finding_message(const ckpt_finding *finding)
{
    return finding->message;
}

const char *ckpt_finding_next(const ckpt_finding *finding)
{
    return finding->next;
}
