#include "engine/conclude.h"

bool ckpt_survey_init(ckpt_survey *survey, ckpt_run *run, const ckpt_store *store, unsigned depth)
{
    *survey = (ckpt_survey){.run = run, .depth = depth};
    ckpt_arena_init(&survey->arena, run->shared.heap, CKPT_UNKNOWN);
    pthread_mutex_init(&survey->lock, NULL);
    pthread_mutex_init(&survey->manifest_lock, NULL);
    pthread_cond_init(&survey->hash_done, NULL);
    if (depth == 0)
        survey->tree.shortlist = run->request->shortlist;
    return ckpt_tree_init(&survey->tree, store, run->shared.heap);
}

void ckpt_survey_release(ckpt_survey *survey)
{
    if (survey->arena.state != CKPT_ARENA_OK || survey->tree.arena.state != CKPT_ARENA_OK)
        ckpt_run_stop(survey->run, CKPT_ERROR_MEMORY);
    CKPT_EACH (claim, &survey->records)
        ckpt_job_release(claim->record);
    ckpt_tree_release(&survey->tree);
    pthread_cond_destroy(&survey->hash_done);
    pthread_mutex_destroy(&survey->manifest_lock);
    pthread_mutex_destroy(&survey->lock);
    ckpt_arena_release(&survey->arena);
}

void ckpt_survey_start_job(ckpt_survey *survey, ckpt_job *job)
{
    ckpt_job_init(job, &survey->run->shared);
    job->survey = survey;
    job->depth = survey->depth;
}

void ckpt_survey_give_up(ckpt_job *job, ckpt_entry *entry)
{
    static const ckpt_format unknown = {.name = "unknown", .title = "not examined"};
    if (job->findings.count == 0 && job->lasting.state == CKPT_ARENA_OK)
        return;
    job->format = &unknown;
    job->subject = (ckpt_subject){entry, entry->parent, entry->name};
    job->is_outside = false;
    ckpt_take(job, entry, CKPT_ROLE_DATA);
    ckpt_mark_entry(entry, CKPT_MARK_TAKEN);
    ckpt_look_again(job);
    ckpt_publish(job, NULL);
}

void ckpt_survey_inspect(ckpt_survey *survey, ckpt_entry *entry, ckpt_inspector *inspect,
                         void *context)
{
    ckpt_job job;
    ckpt_frame frame;
    ckpt_survey_start_job(survey, &job);
    ckpt_frame_enter(&job, &frame);
    inspect(&job, context);
    ckpt_frame_leave(&job);
    if (ckpt_interrupted(&job)) {
        ckpt_job_drop_findings(&job, ckpt_finding_is_error_in, NULL);
        ckpt_survey_give_up(&job, entry);
    } else if (job.format) {
        ckpt_publish(&job, NULL);
    }
    ckpt_job_release(&job);
}

void ckpt_survey_report_failure(ckpt_survey *survey, ckpt_entry *entry, int error)
{
    ckpt_job job;
    ckpt_survey_start_job(survey, &job);
    ckpt_job_fail(&job, entry, error);
    ckpt_survey_give_up(&job, entry);
    ckpt_job_release(&job);
}
