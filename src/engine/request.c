#include "engine/mount.h"
#include "engine/survey.h"
#include "engine/urls.h"
#include "store/local/pipe.h"

static void flag_unmet_requirements(ckpt_run *run)
{
    const ckpt_strings *globs = &run->options->rules[CKPT_RULE_REQUIRE];
    for (size_t i = 0; i < globs->count && !run->error; i++) {
        if (run->required_seen[i])
            continue;
        ckpt_finding missing = ckpt_finding_make(
            CKPT_MISSING, globs->items[i], "nothing in the targets matches this --require pattern");
        ckpt_report_add(run->report, run->options,
                        ckpt_artifact_make(globs->items[i], "required", "required file"), &missing,
                        1);
    }
}

static void check_targets(ckpt_run *run, const char *const *targets, size_t target_count)
{
    ckpt_survey survey;
    if (ckpt_survey_init(&survey, run, run->request->store, 0)) {
        bool has_pipe = false;
        for (size_t i = 0; i < target_count; i++) {
            if (ckpt_text_is(targets[i], CKPT_PIPE_NAME))
                has_pipe = true;
            else if (!ckpt_is_url(targets[i]))
                ckpt_survey_add_target(&survey, targets[i], true);
        }
        if (has_pipe)
            ckpt_survey_pipe(run);
        CKPT_NOTIFY(&survey, aim, &survey);
        ckpt_survey_check(&survey);
        ckpt_survey_urls(run, targets, target_count);
        flag_unmet_requirements(run);
    }
    ckpt_survey_release(&survey);
}

static bool start_listeners(ckpt_run *run, const ckpt_listener *listener)
{
    if (!listener)
        return true;
    if (!start_listeners(run, listener->next) ||
        !CKPT_PUSH(&run->report->arena, &run->listeners, *listener))
        return false;
    ckpt_listener *own = &run->listeners.items[run->listeners.count - 1];
    return !own->start || own->start(own, run);
}

ckpt_error ckpt_request_run(const ckpt_request *request, const char *const *targets,
                            size_t target_count, ckpt_report **report)
{
    *report = NULL;
    if (target_count == 0 && request->options.rules[CKPT_RULE_PYTHON].count == 0)
        return CKPT_ERROR_ARGUMENT;
    ckpt_run *run = ckpt_run_new(request);
    if (!run)
        return CKPT_ERROR_MEMORY;
    run->shared.mount = ckpt_survey_mount;
    if (start_listeners(run, request->listeners))
        check_targets(run, targets, target_count);
    ckpt_report_sort(run->report);
    CKPT_EACH (listener, &run->listeners)
        if (listener->finish)
            listener->finish(listener->context, run);
    return ckpt_run_finish(run, report);
}
