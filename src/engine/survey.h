/*
 * The check of one store: targets --walk--> entries --claim--> jobs.
 * A run has one survey for each store, and one more for each archive that it opens.
 */
#ifndef CKPT_ENGINE_SURVEY_H
#define CKPT_ENGINE_SURVEY_H

#include "engine/run.h"

typedef struct {
    const char *spelling;
    ckpt_entries entries; /* one, or the files of a prefix */
} ckpt_target;

/* The entries of one folder that were given to one format under one name. */
typedef struct {
    const ckpt_format *format;
    ckpt_subject subject;
    ckpt_entries entries;
    uint64_t size;
    ckpt_job *record; /* a record's job, which lasts until the survey ends */
} ckpt_claim;

typedef CKPT_LIST(ckpt_claim) ckpt_claims;

struct ckpt_survey {
    ckpt_run *run;
    unsigned depth; /* of archives around it */
    ckpt_tree tree;
    ckpt_arena arena; /* for the thread that leads the survey, and others under the lock */
    pthread_mutex_t lock, manifest_lock;
    pthread_cond_t hash_done;

    CKPT_LIST(ckpt_target) targets; /* those that must yield something */
    ckpt_entries wanted;            /* the targets, then what the walk finds, level by level */
    ckpt_entries around; /* folders above the targets, and records beside those that are files */
    ckpt_claims records;
    ckpt_map shared_hashes; /* see shared_hash.c */
};

/* False if memory is short. Release the survey either way; that stops the run after a failure. */
CKPT_MUST_USE bool ckpt_survey_init(ckpt_survey *survey, ckpt_run *run, const ckpt_store *store,
                                    unsigned depth);
void ckpt_survey_release(ckpt_survey *survey);

/* Adds a file, folder or prefix as a user spells it. One that is not `named` may yield nothing. */
void ckpt_survey_add_target(ckpt_survey *survey, const char *spelling, bool named);

/* The same for a path that is shown as `spelling`. Returns an errno value for a complaint, or 0. */
int ckpt_survey_add_path(ckpt_survey *survey, const char *path, const char *spelling, bool named);

/* Adds an entry of the survey's tree, such as the root of an archive. */
void ckpt_survey_add_entry(ckpt_survey *survey, ckpt_entry *entry);

/* Checks all that was added, into the run's report. */
void ckpt_survey_check(ckpt_survey *survey);

/* Its steps. */

void ckpt_survey_walk(ckpt_survey *survey);

/* Those that the untaken `entries` make with `formats` of one stage, largest first. */
ckpt_claims ckpt_survey_claim(ckpt_survey *survey, ckpt_entries entries,
                              const ckpt_format *const *formats, ckpt_stage stage);

/* What its job takes of the run's `remote_jobs`; 0 for a local one. */
uint64_t ckpt_claim_weight(const ckpt_survey *survey, const ckpt_claim *claim);

/* False if it turns out to be no artifact. */
bool ckpt_describe_claim(ckpt_job *job, const ckpt_claim *claim);

/* Takes over what records expect of the job's files. */
void ckpt_adopt_expectations(ckpt_job *job);

/* A record scans the files that no artifact has adopted. False if it is not to be concluded. */
bool ckpt_adopt_unclaimed_files(ckpt_job *record);

/* NULL if the target gave an artifact. */
const char *ckpt_why_no_artifact(const ckpt_survey *survey, const ckpt_target *target);

/* Complains of each named target that gave no artifact. */
void ckpt_survey_account(ckpt_survey *survey);

/* Starts a job within the survey; it has no format until it is given a claim. */
void ckpt_survey_start_job(ckpt_survey *survey, ckpt_job *job);

/* Reports an entry that could not even be listed or bid for, as the job's findings say. */
void ckpt_survey_give_up(ckpt_job *job, ckpt_entry *entry);

/* The same for an errno value, without a job. */
void ckpt_survey_report_failure(ckpt_survey *survey, ckpt_entry *entry, int error);

/*
 * For a look at files outside any artifact: `inspect` reads through a job as a reader does. A
 * failed read is reported at `entry`. Its findings are dropped, unless it gives the job a format
 * and a name.
 */
typedef void ckpt_inspector(ckpt_job *job, void *context);
void ckpt_survey_inspect(ckpt_survey *survey, ckpt_entry *entry, ckpt_inspector *inspect,
                         void *context);

/* Calls that function of each of the run's listeners. */
#define CKPT_NOTIFY(survey, function, argument)                                                    \
    CKPT_EACH (listener, &(survey)->run->listeners)                                                \
        if (listener->function && (survey)->depth == 0)                                            \
    listener->function(listener->context, argument)

/* Loops over entries or jobs run at the first level, and those within a job at the second. */
static inline void ckpt_survey_loop(ckpt_survey *survey, size_t count, ckpt_step *step,
                                    void *context)
{
    ckpt_pool_run(&survey->run->pool, 2 * survey->depth, count, step, context);
}

static inline void ckpt_job_loop(ckpt_job *job, size_t count, ckpt_step *step, void *context)
{
    ckpt_pool_run(&job->survey->run->pool, 2 * job->survey->depth + 1, count, step, context);
}

static inline ckpt_run *ckpt_run_of(const ckpt_job *job)
{
    return job->survey->run;
}

static inline bool ckpt_job_has_flag(const ckpt_job *job, ckpt_flag_id flag)
{
    return ckpt_run_of(job)->options->flags[flag];
}

#endif
