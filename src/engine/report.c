#include "engine/report.h"

ckpt_report *ckpt_report_new(const ckpt_heap *heap)
{
    ckpt_report *report = heap && heap->refuses(heap->context) ? NULL : calloc(1, sizeof *report);
    if (report)
        ckpt_arena_init(&report->arena, heap, CKPT_UNKNOWN);
    return report;
}

void ckpt_report_free(ckpt_report *report)
{
    if (report)
        ckpt_arena_release(&report->arena);
    free(report);
}

void ckpt_report_note_size(ckpt_arena *arena, ckpt_report *report, const char *path, uint64_t size)
{
    ckpt_map_value *known = ckpt_map_put(arena, &report->sizes, ckpt_bytes_of(path), NULL);
    if (known)
        known->number = size;
}

uint64_t ckpt_unrecognised_size(const ckpt_report *report, const char *path)
{
    const ckpt_map_value *known = ckpt_map_get(&report->sizes, ckpt_bytes_of(path));
    return known ? known->number : 0;
}

uint64_t ckpt_report_unrecognised_size(const ckpt_report *report)
{
    uint64_t size = 0;
    CKPT_EACH (path, &report->unrecognised)
        size += ckpt_unrecognised_size(report, *path);
    return size;
}

void ckpt_artifact_settle(ckpt_artifact *artifact)
{
    bool damaged = false;
    CKPT_EACH (finding, &artifact->findings)
        damaged |= finding->severity == CKPT_ERROR;
    if (damaged)
        artifact->status = CKPT_DAMAGED;
    else if (artifact->is_incomplete)
        artifact->status = CKPT_UNCHECKED;
    else
        artifact->status = artifact->is_proven ? CKPT_VERIFIED : CKPT_WELLFORMED;
}

void ckpt_artifact_amend(ckpt_report *report, ckpt_artifact *artifact, const ckpt_options *options,
                         ckpt_finding finding)
{
    finding = ckpt_finding_copy(&report->arena, &finding);
    ckpt_options_grade(options, &finding, artifact->path);
    if (!CKPT_PUSH(&report->arena, &artifact->findings, finding))
        return;
    ckpt_finding *at = &artifact->findings.items[artifact->findings.count - 1];
    for (; at > artifact->findings.items && at[-1].severity < finding.severity; at--)
        *at = at[-1];
    *at = finding;
    ckpt_artifact_settle(artifact);
}

ckpt_artifact *ckpt_report_add(ckpt_report *report, const ckpt_options *options,
                               ckpt_artifact artifact, ckpt_finding *findings, size_t count)
{
    ckpt_arena *arena = &report->arena;
    ckpt_findings graded = {0};
    artifact.path = ckpt_arena_string(arena, artifact.path);
    for (size_t i = 0; i < count && CKPT_PUSH(arena, &graded, &findings[i]); i++) {
        artifact.is_incomplete |= ckpt_finding_leaves_unchecked(&findings[i]);
        artifact.is_proven &= findings[i].severity != CKPT_ERROR;
        ckpt_options_grade(options, &findings[i], artifact.path);
    }
    ckpt_artifact_copy_findings(&artifact, arena, graded);
    ckpt_artifact_settle(&artifact);
    return CKPT_PUSH(arena, &report->artifacts, artifact)
               ? &report->artifacts.items[report->artifacts.count - 1]
               : NULL;
}

static int compare_artifacts(const void *a, const void *b)
{
    const ckpt_artifact *first = a;
    const ckpt_artifact *second = b;
    int order = strcmp(first->path, second->path);
    return order ? order : strcmp(first->format, second->format);
}

void ckpt_report_sort(ckpt_report *report)
{
    CKPT_SORT(&report->artifacts, compare_artifacts);
    ckpt_strings_sort(&report->unrecognised);
}

size_t ckpt_report_count(const ckpt_report *report, ckpt_status status)
{
    size_t count = 0;
    CKPT_EACH (artifact, &report->artifacts)
        count += artifact->status == status;
    return count;
}

ckpt_values ckpt_report_values(const ckpt_report *report)
{
    ckpt_values least_known = CKPT_VALUES_UNSTATED;
    CKPT_EACH (artifact, &report->artifacts)
        least_known = artifact->values > least_known ? artifact->values : least_known;
    return least_known;
}
