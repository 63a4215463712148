#include "engine/artifact_copy.h"

static ckpt_strings copy_texts(ckpt_arena *arena, ckpt_strings original)
{
    ckpt_strings copy = {0};
    CKPT_EACH (text, &original)
        (void)CKPT_PUSH(arena, &copy, ckpt_arena_string(arena, *text));
    return copy;
}

ckpt_artifact ckpt_artifact_copy(ckpt_arena *arena, const ckpt_artifact *original)
{
    ckpt_artifact copy = *original;
    const char **texts[] = {&copy.path,          &copy.format,          &copy.description,
                            &copy.written_by,    &copy.advice,          &copy.reason,
                            &copy.absent_marker, &copy.save.name,       &copy.save.own_name,
                            &copy.save.series,   &copy.save.load_suffix};
    for (size_t i = 0; i < CKPT_COUNT(texts); i++)
        *texts[i] = ckpt_arena_string(arena, *texts[i]);
    copy.blank_matrices = copy_texts(arena, original->blank_matrices);
    copy.tensor_names = copy_texts(arena, original->tensor_names);
    copy.share = NULL;
    memset(&copy.listings, 0, sizeof copy.listings);
    memset(&copy.findings, 0, sizeof copy.findings);
    CKPT_EACH (finding, &original->findings)
        (void)CKPT_PUSH(arena, &copy.findings, ckpt_finding_copy(arena, finding));
    return copy;
}

void ckpt_report_add_unrecognised(ckpt_report *report, const char *path, uint64_t size)
{
    path = ckpt_arena_string(&report->arena, path);
    if (CKPT_PUSH(&report->arena, &report->unrecognised, path))
        ckpt_report_note_size(&report->arena, report, path, size);
}
