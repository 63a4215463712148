/* A report as JSON Lines. ckptcheck-check(1) has the members; later releases only add some. */
#include "api/json_report.h"

#include "split/part.h"

static const char *const values_names[] = {
    [CKPT_VALUES_SCANNED] = "scanned",
    [CKPT_VALUES_SEALED] = "sealed",
    [CKPT_VALUES_UNSCANNED] = "not scanned",
};

static json_object *finding_object(ckpt_json_lines *out, const ckpt_finding *finding)
{
    json_object *object = json_object_new_object();
    ckpt_line_put_text(out, object, "code", ckpt_code_name(finding->code));
    ckpt_line_put_text(out, object, "severity", ckpt_severity_name(finding->severity));
    ckpt_line_put_if(out, object, "allowed", finding->is_allowed);
    ckpt_line_put_if(out, object, "denied", finding->is_denied);
    ckpt_line_put_text(out, object, "allow", ckpt_finding_allowance(finding));
    ckpt_line_put_text(out, object, "file", finding->file);
    ckpt_line_put_text(out, object, "item", finding->item);
    ckpt_line_put_number(out, object, "offset", finding->offset);
    ckpt_line_put_number(out, object, "length", finding->length);
    ckpt_line_put_text(out, object, "cause", ckpt_finding_cause(finding));
    ckpt_line_put_text(out, object, "message", finding->message);
    ckpt_line_put_text(out, object, "next", finding->next);
    return object;
}

static void write_artifact(ckpt_json_lines *out, const ckpt_artifact *artifact)
{
    json_object *line = ckpt_line_new(out, "artifact");
    ckpt_line_put_text(out, line, "path", ckpt_artifact_path(artifact));
    ckpt_line_put_text(out, line, "format", artifact->format);
    ckpt_line_put_text(out, line, "status", ckpt_status_name(artifact->status));
    ckpt_line_put_number(out, line, "size", artifact->size);
    ckpt_line_put_text(out, line, "written_by", artifact->written_by);
    ckpt_line_put_number(out, line, "step", artifact->step);
    ckpt_line_put_text(out, line, "description", ckpt_artifact_description(artifact));
    ckpt_line_put_text(out, line, "reason", artifact->reason);
    ckpt_line_put_number(out, line, "last_read", ckpt_artifact_last_read(artifact));
    ckpt_line_put_text(out, line, "values", values_names[artifact->values]);
    ckpt_line_put(out, line, "usable", json_object_new_boolean(ckpt_artifact_is_usable(artifact)));
    ckpt_line_put_text(out, line, "verdict",
                       ckpt_usability_name(ckpt_artifact_usability(artifact)));
    json_object *findings = json_object_new_array();
    CKPT_EACH (finding, &artifact->findings)
        ckpt_line_put(out, findings, NULL, finding_object(out, finding));
    ckpt_line_put(out, line, "findings", findings);
    ckpt_line_write(out, line);
}

static void put_stats(ckpt_json_lines *out, json_object *line, const ckpt_value_stats *stats)
{
    static const char *const names[] = {[CKPT_MINIMUM] = "min",
                                        [CKPT_MAXIMUM] = "max",
                                        [CKPT_RMS] = "rms",
                                        [CKPT_ZERO_SHARE] = "zero_share"};
    for (ckpt_statistic which = 0; which < CKPT_COUNT(names); which++)
        ckpt_line_put(out, line, names[which],
                      json_object_new_double(ckpt_value_stats_get(stats, which)));
}

void ckpt_line_put_listing(ckpt_json_lines *out, json_object *into, const ckpt_listing *listing)
{
    ckpt_line_put_text(out, into, "name", listing->name);
    ckpt_line_put_text(out, into, "dtype", listing->type);
    if (listing->shape) {
        json_object *shape = json_object_new_array();
        for (size_t i = 0; i < listing->rank; i++)
            ckpt_line_put(out, shape, NULL, json_object_new_uint64(listing->shape[i]));
        ckpt_line_put(out, into, "shape", shape);
    }
    ckpt_line_put_number(out, into, "size", listing->size);
}

static void write_listing(ckpt_json_lines *out, const ckpt_artifact *artifact,
                          const ckpt_listing *listing)
{
    json_object *line = ckpt_line_new(out, listing->shape ? "tensor" : "member");
    ckpt_line_put_text(out, line, "artifact", ckpt_artifact_path(artifact));
    ckpt_line_put_listing(out, line, listing);
    ckpt_line_put_text(out, line, "status", ckpt_status_name(listing->status));
    ckpt_line_put_count(out, line, "nan", listing->nan_count);
    ckpt_line_put_count(out, line, "inf", listing->inf_count);
    if (listing->stats && listing->stats->finite_count)
        put_stats(out, line, listing->stats);
    ckpt_line_write(out, line);
}

static size_t count_unusable(const ckpt_report *report)
{
    size_t count = 0;
    CKPT_EACH (artifact, &report->artifacts)
        count += ckpt_artifact_usability(artifact) == CKPT_UNUSABLE;
    return count;
}

static size_t count_skipped(const ckpt_report *report)
{
    size_t count = 0;
    CKPT_EACH (artifact, &report->artifacts)
        count += artifact->last_read != 0;
    return count;
}

static void write_summary(ckpt_json_lines *out, const ckpt_report *report)
{
    json_object *line = ckpt_line_new(out, "summary");
    for (ckpt_status status = 0; ckpt_status_name(status); status++)
        ckpt_line_put_number(out, line, ckpt_status_name(status),
                             ckpt_report_count(report, status));
    ckpt_line_put_number(out, line, "unrecognised", report->unrecognised.count);
    ckpt_line_put_count(out, line, "unrecognised_bytes", ckpt_report_unrecognised_size(report));
    ckpt_line_put_count(out, line, "unusable", count_unusable(report));
    ckpt_line_put_count(out, line, "skipped", count_skipped(report));
    ckpt_line_put_number(out, line, "bytes_read", report->bytes_read);
    ckpt_line_put_text(out, line, "values", values_names[ckpt_report_values(report)]);
    ckpt_line_put_count(out, line, "hashes_matched", report->hashes_matched);
    ckpt_line_put_text(out, line, "save", report->save);
    ckpt_line_put_text(out, line, "verdict", ckpt_usability_name(ckpt_report_usability(report)));
    ckpt_line_put_if(out, line, "repeat", report->is_repeat);
    ckpt_line_put_texts(out, line, "complaints", &report->complaints);
    ckpt_line_put_texts(out, line, "notices", &report->notices);
    ckpt_line_put_text(out, line, "next", ckpt_report_advice(report));
    ckpt_line_write(out, line);
}

ckpt_error ckpt_report_write_json(const ckpt_report *report, ckpt_writer *write, void *context)
{
    if (report->part.count)
        return ckpt_part_write(report, write, context);
    ckpt_json_lines out = ckpt_json_lines_to(write, context);
    CKPT_EACH (artifact, &report->artifacts) {
        write_artifact(&out, artifact);
        CKPT_EACH (listing, &artifact->listings)
            write_listing(&out, artifact, listing);
    }
    write_summary(&out, report);
    return out.error;
}
