/* What a receipt holds, and how it stands in for a scan. */
#include "receipts/receipt.h"

#include <time.h>

#include "engine/artifact_copy.h"
#include "saves/verdict.h"
#include "wire/fields.h"

static void finding_fields(ckpt_fields *fields, ckpt_finding *finding)
{
    CKPT_FIELD(fields, finding->code, UINT8_MAX);
    CKPT_FIELD(fields, finding->severity, CKPT_WARNING);
    CKPT_FIELD(fields, finding->is_allowed, 1);
    CKPT_FIELD(fields, finding->offset, UINT64_MAX);
    CKPT_FIELD(fields, finding->length, UINT64_MAX);
    ckpt_field_text(fields, &finding->file);
    ckpt_field_text(fields, &finding->item);
    ckpt_field_text(fields, &finding->message);
    ckpt_field_text(fields, &finding->next);
    fields->has_failed |= !ckpt_code_name(finding->code) || !finding->message;
}

static void artifact_fields(ckpt_fields *fields, ckpt_artifact *artifact)
{
    ckpt_field_text(fields, &artifact->path);
    ckpt_field_text(fields, &artifact->format);
    ckpt_field_text(fields, &artifact->description);
    ckpt_field_text(fields, &artifact->written_by);
    ckpt_field_text(fields, &artifact->advice);
    CKPT_FIELD(fields, artifact->size, UINT64_MAX);
    CKPT_FIELD(fields, artifact->step, UINT64_MAX);
    CKPT_FIELD(fields, artifact->hashes_matched, UINT64_MAX);
    CKPT_FIELD(fields, artifact->element_count, UINT64_MAX);
    CKPT_FIELD(fields, artifact->values, CKPT_VALUES_UNSCANNED);
    CKPT_FIELD(fields, artifact->is_proven, 1);
    CKPT_FIELD(fields, artifact->is_folder, 1);
    CKPT_FIELD(fields, artifact->has_tensors, 1);
    CKPT_FIELD(fields, artifact->save.is_committed, 1);
    ckpt_field_texts(fields, &artifact->blank_matrices);
    ckpt_field_texts(fields, &artifact->tensor_names);
    CKPT_FIELD_COUNT(fields, &artifact->findings);
    CKPT_EACH (finding, &artifact->findings)
        finding_fields(fields, finding);
    fields->has_failed |= !artifact->path || !artifact->format || !artifact->description;
}

static void digests_fields(ckpt_fields *fields, ckpt_digests *digests)
{
    CKPT_FIELD(fields, digests->size, INT64_MAX);
    CKPT_FIELD(fields, digests->part_size, INT64_MAX);
    CKPT_LIST(ckpt_sums) parts = {digests->parts, digests->part_count};
    digests->parts = CKPT_FIELD_COUNT(fields, &parts);
    digests->part_count = parts.count;
    CKPT_EACH (part, &parts) {
        CKPT_FIELD(fields, part->crc32, UINT32_MAX);
        CKPT_FIELD(fields, part->crc32c, UINT32_MAX);
        CKPT_FIELD(fields, part->crc64, UINT64_MAX);
    }
    fields->has_failed |= !digests->size || !digests->part_size ||
                          parts.count != (digests->size - 1) / digests->part_size + 1;
}

static void receipt_fields(ckpt_fields *fields, ckpt_receipt *receipt)
{
    CKPT_FIELD(fields, receipt->fingerprint, UINT64_MAX);
    CKPT_FIELD(fields, receipt->read_time, INT64_MAX);
    ckpt_field_text(fields, &receipt->path);
    CKPT_FIELD_COUNT(fields, &receipt->artifacts);
    CKPT_EACH (artifact, &receipt->artifacts)
        artifact_fields(fields, artifact);
    CKPT_FIELD_COUNT(fields, &receipt->unrecognised);
    CKPT_EACH (member, &receipt->unrecognised) {
        ckpt_field_text(fields, &member->path);
        CKPT_FIELD(fields, member->size, UINT64_MAX);
        fields->has_failed |= !member->path;
    }
    CKPT_FIELD_COUNT(fields, &receipt->digests);
    CKPT_EACH (digests, &receipt->digests) {
        if (ckpt_field_number(fields, *digests != NULL, 1) && fields->is_reading)
            *digests = CKPT_NEW(fields->arena, ckpt_digests);
        if (*digests)
            digests_fields(fields, *digests);
    }
    fields->has_failed |= !receipt->path;
}

ckpt_bytes ckpt_receipt_encode(ckpt_arena *arena, ckpt_receipt *receipt)
{
    ckpt_fields fields = {arena};
    receipt_fields(&fields, receipt);
    return ckpt_fields_end(&fields) ? ckpt_buffer_bytes(&fields.written) : (ckpt_bytes){0};
}

bool ckpt_receipt_decode(ckpt_arena *arena, ckpt_bytes bytes, ckpt_receipt *receipt)
{
    ckpt_fields fields = ckpt_fields_to_read(arena, bytes);
    *receipt = (ckpt_receipt){0};
    receipt_fields(&fields, receipt);
    return ckpt_fields_end(&fields);
}

ckpt_report_mark ckpt_mark_report(ckpt_run *run)
{
    pthread_mutex_lock(&run->lock);
    ckpt_report_mark mark = {run->report->artifacts.count, run->report->unrecognised.count};
    pthread_mutex_unlock(&run->lock);
    return mark;
}

/* Damage that --allow forgives is damage all the same. */
static bool is_sound(const ckpt_artifact *artifact)
{
    CKPT_EACH (finding, &artifact->findings)
        if (finding->is_allowed && ckpt_code_severity(finding->code) >= CKPT_TROUBLE)
            return false;
    return ckpt_artifact_is_usable(artifact);
}

/* Paths are kept without the artifact's own, which the next check may spell otherwise. */
static void take_own(ckpt_receipt *receipt, ckpt_arena *arena, const ckpt_report *report,
                     const char *format, size_t first)
{
    for (size_t i = first; i < report->artifacts.count && !receipt->artifacts.count; i++) {
        ckpt_artifact own = report->artifacts.items[i];
        if (!ckpt_text_is(own.path, receipt->path) || !ckpt_text_is(own.format, format))
            continue;
        own.path = "";
        own.tensor_names.count = 0; /* its description gives them */
        (void)CKPT_PUSH(arena, &receipt->artifacts, ckpt_artifact_copy(arena, &own));
    }
}

static const char *inner_part(const char *path, const char *archive)
{
    const char *rest = ckpt_text_starts(path, archive) ? path + strlen(archive) : "";
    return ckpt_text_starts(rest, "!/") ? rest : NULL;
}

static void take_inner(ckpt_receipt *receipt, ckpt_arena *arena, const ckpt_report *report,
                       ckpt_report_mark since)
{
    for (size_t i = since.artifact_count; i < report->artifacts.count; i++) {
        ckpt_artifact inner = report->artifacts.items[i];
        if ((inner.path = inner_part(inner.path, receipt->path)))
            (void)CKPT_PUSH(arena, &receipt->artifacts, ckpt_artifact_copy(arena, &inner));
    }
    for (size_t i = since.unrecognised_count; i < report->unrecognised.count; i++) {
        const char *path = report->unrecognised.items[i];
        ckpt_unknown_member member = {ckpt_arena_string(arena, inner_part(path, receipt->path)),
                                      ckpt_unrecognised_size(report, path)};
        if (member.path)
            (void)CKPT_PUSH(arena, &receipt->unrecognised, member);
    }
}

bool ckpt_receipt_take(ckpt_receipt *receipt, ckpt_arena *arena, const ckpt_job *job,
                       ckpt_report_mark since, bool is_archive)
{
    ckpt_run *run = ckpt_run_of(job);
    receipt->path = ckpt_job_path(job, arena);
    pthread_mutex_lock(&run->lock);
    take_own(receipt, arena, run->report, job->format->name, since.artifact_count);
    bool deserves = receipt->artifacts.count && run->report->arena.state == CKPT_ARENA_OK;
    if (is_archive)
        take_inner(receipt, arena, run->report, since);
    pthread_mutex_unlock(&run->lock);
    CKPT_EACH (artifact, &receipt->artifacts)
        deserves &= is_sound(artifact);
    return deserves && !run->error && !ckpt_interrupted(job) && arena->state == CKPT_ARENA_OK;
}

static void mark_skipped(ckpt_arena *arena, ckpt_artifact *artifact, int64_t read_time)
{
    struct tm parts = {0};
    gmtime_r(&(time_t){read_time / CKPT_SECOND}, &parts);
    artifact->last_read = read_time;
    artifact->reason = ckpt_arena_printf(
        arena, "its payload was not read: it passed on %d-%02d-%02d at %02d:%02d UTC, and %s",
        parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min,
        "has not been written to since");
}

typedef struct {
    ckpt_scanner scanner;
    const ckpt_receipt *receipt;
} replay;

static void annotate(ckpt_scanner *scanner, ckpt_arena *arena, ckpt_artifact *artifact)
{
    const ckpt_receipt *receipt = ((replay *)scanner)->receipt;
    ckpt_artifact kept = ckpt_artifact_copy(arena, receipt->artifacts.items);
    artifact->description = kept.description;
    artifact->written_by = kept.written_by;
    artifact->hashes_matched = kept.hashes_matched;
    artifact->values = kept.values;
    artifact->is_proven = kept.is_proven;
    artifact->save.is_committed = kept.save.is_committed;
    artifact->blank_matrices = kept.blank_matrices;
    artifact->findings = kept.findings;
    mark_skipped(arena, artifact, receipt->read_time);
}

static void publish_inner(const ckpt_receipt *receipt, ckpt_job *job)
{
    ckpt_run *run = ckpt_run_of(job);
    ckpt_report *report = run->report;
    const char *archive = ckpt_job_path(job, &job->lasting);
    pthread_mutex_lock(&run->lock);
    for (size_t i = 1; i < receipt->artifacts.count; i++) {
        ckpt_artifact inner = ckpt_artifact_copy(&report->arena, &receipt->artifacts.items[i]);
        inner.path = ckpt_arena_printf(&report->arena, "%s%s", archive, inner.path);
        mark_skipped(&report->arena, &inner, receipt->read_time);
        ckpt_artifact_settle(&inner);
        report->hashes_matched += inner.hashes_matched;
        (void)CKPT_PUSH(&report->arena, &report->artifacts, inner);
    }
    CKPT_EACH (member, &receipt->unrecognised)
        ckpt_report_add_unrecognised(
            report, ckpt_arena_printf(&job->lasting, "%s%s", archive, member->path), member->size);
    pthread_mutex_unlock(&run->lock);
}

static bool is_any(const ckpt_finding *finding, const void *context)
{
    (void)finding, (void)context;
    return true;
}

void ckpt_receipt_replay(const ckpt_receipt *receipt, ckpt_job *job)
{
    ckpt_manifest_conclude(job);
    /* The receipt has those of the description too, but not a failure of the step above. */
    bool has_failed = ckpt_interrupted(job);
    if (!has_failed)
        ckpt_job_drop_findings(job, is_any, NULL);
    ckpt_publish(job, has_failed ? NULL : &(replay){{.annotate = annotate}, receipt}.scanner);
    publish_inner(receipt, job);
    ckpt_job_close_files(job);
}

void ckpt_digests_restore(ckpt_digests *digests, const ckpt_digests *kept, ckpt_arena *arena)
{
    digests->parts = ckpt_arena_array(arena, kept->part_count, sizeof *digests->parts);
    if (!digests->parts)
        return;
    memcpy(digests->parts, kept->parts, kept->part_count * sizeof *digests->parts);
    digests->part_size = kept->part_size;
    digests->part_count = kept->part_count;
    digests->bytes_seen = digests->size = kept->size;
}
