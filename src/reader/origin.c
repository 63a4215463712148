#include "reader/origin.h"

#include "reader/job.h"

ckpt_origin ckpt_trace_origin(ckpt_job *job, ckpt_entry *file, ckpt_arena *arena)
{
    ckpt_origin origin = {0};
    for (const ckpt_format *const *format = job->shared->formats; *format && !origin.kind; format++)
        if ((*format)->trace)
            origin = (*format)->trace(job, file);
    const char **texts[] = {&origin.error_text, &origin.name,   &origin.version, &origin.path,
                            &origin.guess,      &origin.python, &origin.tag};
    for (size_t i = 0; i < CKPT_COUNT(texts); i++)
        *texts[i] = ckpt_arena_string(arena, *texts[i]);
    return origin;
}

const ckpt_expectation *ckpt_judged_by(const ckpt_expectation *expected,
                                       void (*judge)(ckpt_job *, const ckpt_comparison *))
{
    while (expected && expected->record->format->judge != judge)
        expected = expected->next;
    return expected;
}

const char *ckpt_download_step(ckpt_job *job, ckpt_entry *target, const char *step)
{
    ckpt_arena *arena = ckpt_scratch(job);
    if (!ckpt_is_local(target))
        return step;
    const char *path = ckpt_path_of(job, target);
    return ckpt_arena_printf(arena, "ckptcheck repair --download %s || %s",
                             ckpt_shell_path(arena, path), step);
}
