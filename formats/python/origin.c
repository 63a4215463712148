/* Which wheel an installed file came from. */
#include "python/installed.h"
#include "python/reinstall.h"

/* Any of a wheel's tags leads to it. */
static const char *first_tag(ckpt_job *job, ckpt_entry *info)
{
    ckpt_entry *file = ckpt_child(job, info, "WHEEL");
    for (ckpt_bytes lines = ckpt_is_file(file) ? ckpt_head(job, file) : (ckpt_bytes){0};
         lines.size;) {
        ckpt_bytes line = ckpt_bytes_split(&lines, '\n');
        if (ckpt_bytes_is(ckpt_bytes_split(&line, ':'), "Tag"))
            return ckpt_arena_text(ckpt_scratch(job), ckpt_bytes_trim(line));
    }
    return NULL;
}

ckpt_origin ckpt_installed_trace(ckpt_job *job, ckpt_entry *file)
{
    ckpt_arena *arena = ckpt_scratch(job);
    const ckpt_install *install = NULL;
    for (const ckpt_expectation *expected = ckpt_judged_by(file->expected, ckpt_installed_judge);
         expected; expected = ckpt_judged_by(expected->next, ckpt_installed_judge)) {
        /* Several records may list a file, and they come in any order. */
        const ckpt_install *rival = expected->context;
        if (!install || rival->trust < install->trust ||
            (rival->trust == install->trust && strcmp(rival->project, install->project) < 0))
            install = rival;
    }
    if (!install)
        return (ckpt_origin){0};
    ckpt_entry *info = install->wheel_info;
    ckpt_project project;
    if (!info || !ckpt_project_of(ckpt_bytes_of(info->name), &project))
        return (ckpt_origin){CKPT_ORIGIN_WHEEL,
                             ckpt_arena_printf(arena,
                                               "it did not come as a wheel from an index: %s",
                                               install->reinstall)};
    return (ckpt_origin){CKPT_ORIGIN_WHEEL, .name = ckpt_arena_text(arena, project.name),
                         .version = ckpt_arena_text(arena, project.version),
                         .python = ckpt_interpreter_of(job, info->parent),
                         .tag = first_tag(job, info)};
}
