#include "check/conclude.h"
#include "check/environment.h"
#include "check/mount.h"
#include "check/signed.h"
#include "check/urls.h"
#include "store/pipe.h"

static void add_environment(ckpt_survey *survey, const char *python)
{
    ckpt_run *run = survey->run;
    ckpt_environment found = {0};
    const char *refusal = ckpt_environment_find(&survey->arena, survey->tree.store, python, &found);
    if (refusal) {
        ckpt_run_say(run, &run->report->complaints, "%s", refusal);
        return;
    }
    run->commons.settings.python = found.executable;
    run->commons.settings.pycache_prefix = found.pycache_prefix;
    CKPT_EACH (target, &found.targets)
        ckpt_survey_add_target(survey, *target, false);
}

static void flag_unmet_requirements(ckpt_survey *survey)
{
    static const ckpt_format requirement = {
        .name = "required", .title = "required file", .remedy = "copy or download what is missing"};
    const ckpt_strings *globs = &survey->run->options->rules[CKPT_RULE_REQUIRE];
    for (size_t i = 0; i < globs->count; i++) {
        if (survey->run->required_seen[i])
            continue;
        ckpt_job job;
        ckpt_survey_start_job(survey, &job);
        job.format = &requirement;
        job.subject.name = globs->items[i];
        ckpt_flag(&job, CKPT_MISSING, ckpt_absent(NULL, globs->items[i]),
                  "nothing in the targets matches this --require pattern");
        ckpt_publish(&job);
        ckpt_job_release(&job);
    }
}

static void check_targets(ckpt_run *run, const char *const *targets, size_t target_count)
{
    ckpt_survey survey;
    if (ckpt_survey_init(&survey, run, run->options->store, 0)) {
        bool has_pipe = false;
        for (size_t i = 0; i < target_count; i++) {
            if (ckpt_text_is(targets[i], CKPT_PIPE_NAME))
                has_pipe = true;
            else if (!ckpt_is_url(targets[i]))
                ckpt_survey_add_target(&survey, targets[i], true);
        }
        if (has_pipe)
            ckpt_survey_pipe(run);
        CKPT_EACH (python, &run->options->rules[CKPT_RULE_PYTHON])
            add_environment(&survey, *python);
        ckpt_survey_check(&survey);
        ckpt_survey_urls(run, targets, target_count);
        flag_unmet_requirements(&survey);
    }
    ckpt_survey_release(&survey);
}

ckpt_error ckpt_check(const ckpt_options *options, const char *const *targets, size_t target_count,
                      ckpt_report **report)
{
    ckpt_options defaults;
    ckpt_options_init(&defaults);
    options = options ? options : &defaults;
    *report = NULL;
    if (target_count == 0 && options->rules[CKPT_RULE_PYTHON].count == 0)
        return CKPT_ERROR_ARGUMENT;
    ckpt_run *run = ckpt_run_new(options);
    if (!run)
        return CKPT_ERROR_MEMORY;
    ckpt_verifier verifier;
    if (ckpt_verifier_init(&verifier, run))
        check_targets(run, targets, target_count);
    ckpt_verifier_release(&verifier);
    ckpt_report_sort(run->report);
    if (!options->split)
        ckpt_relate_saves(run);
    return ckpt_run_finish(run, report);
}
