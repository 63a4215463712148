/*
 * What must be downloaded is known only once all artifacts are described, but each is scanned as
 * soon as it is. So targets that could pass the limit first get a dry run, which adds up the sizes.
 */
#include "engine/remote/limit.h"

#include "reader/remote.h"

/* Adds the survey's targets to another survey of the same store. */
static void copy_targets(ckpt_survey *to, const ckpt_survey *from)
{
    char path[PATH_MAX];
    to->tree.root->shown = from->tree.root->shown;
    CKPT_EACH (target, &from->targets)
        CKPT_EACH (entry, &target->entries)
            if (ckpt_entry_store_path(*entry, NULL, path) == 0)
                (void)ckpt_survey_add_path(to, path, target->spelling, true);
}

static uint64_t dry_run(const ckpt_survey *survey)
{
    ckpt_request request = {*survey->run->options, survey->tree.store};
    request.options.progress = NULL;
    ckpt_run *run = ckpt_run_new(&request);
    if (!run) {
        ckpt_run_stop(survey->run, CKPT_ERROR_MEMORY);
        return 0;
    }
    ckpt_pool_grow(&run->pool, ckpt_most_in_flight());
    run->shared.mount = survey->run->shared.mount;
    run->shared.downloads = CKPT_DOWNLOADS_COUNTED;
    ckpt_survey dry;
    if (ckpt_survey_init(&dry, run, survey->tree.store, 0)) {
        copy_targets(&dry, survey);
        ckpt_survey_check(&dry);
    }
    ckpt_survey_release(&dry);
    uint64_t size = run->shared.download_size;
    ckpt_report *report;
    ckpt_run_stop(survey->run, ckpt_run_finish(run, &report));
    ckpt_report_free(report);
    return size;
}

void ckpt_limit_downloads(ckpt_survey *survey)
{
    ckpt_run *run = survey->run;
    ckpt_shared *shared = &run->shared;
    bool has_chosen = shared->settings.deep || shared->settings.trust || shared->settings.quick ||
                      run->options->flags[CKPT_FLAG_NO_VALUES] || run->request->scheduler;
    if (!survey->tree.store->is_remote || has_chosen || shared->downloads == CKPT_DOWNLOADS_COUNTED)
        return;
    shared->downloads = CKPT_DOWNLOADS_LIMITED;
    uint64_t most = shared->download_size;
    CKPT_EACH (entry, &survey->wanted)
        if (ckpt_is_file(*entry))
            most += ckpt_min((*entry)->stat.size, CKPT_DOWNLOAD_LIMIT + 1);
    if (most > CKPT_DOWNLOAD_LIMIT && shared->download_size <= CKPT_DOWNLOAD_LIMIT &&
        shared->download_size + dry_run(survey) > CKPT_DOWNLOAD_LIMIT)
        shared->download_size = CKPT_DOWNLOAD_LIMIT;
}
