/* One request while it runs: its threads, its progress and the report that it fills. */
#ifndef CKPT_ENGINE_RUN_H
#define CKPT_ENGINE_RUN_H

#include "base/pool.h"
#include "engine/report.h"
#include "engine/request.h"

struct ckpt_run {
    ckpt_shared shared; /* first, so that a job's leads here */
    const ckpt_request *request;
    const ckpt_options *options; /* the request's */
    CKPT_LIST(ckpt_listener) listeners;
    const ckpt_format *const *formats; /* those that --only leaves; ends with NULL */
    const ckpt_format *auditor;        /* see ckpt_run_demand */
    ckpt_pool pool;
    /*
     * In bytes. Many threads wait on a remote store, but only a few may have large things in hand.
     */
    ckpt_semaphore remote_jobs, remote_tasks;

    ckpt_report *report;
    pthread_mutex_t lock; /* over the report */
    _Atomic ckpt_error error;
    bool *required_seen; /* one for each --require */

    int64_t started;
    _Atomic ckpt_phase phase;
    _Atomic uint64_t bytes_total;
    _Atomic int64_t next_progress; /* INT64_MAX while the callback runs */
};

/* What one job or task counts for there at the most. */
#define CKPT_HEAVIEST (4 * CKPT_MIB)

/* NULL if memory is short. `request` outlives the run. */
ckpt_run *ckpt_run_new(const ckpt_request *request);

/* Has a record's format audit every artifact, and take part whatever --only says. */
void ckpt_run_demand(ckpt_run *run, const ckpt_format *record);

/* Frees the run, and hands over the report unless it returns an error. */
ckpt_error ckpt_run_finish(ckpt_run *run, ckpt_report **report);

/* Ends the run early; the first reason stays. */
void ckpt_run_stop(ckpt_run *run, ckpt_error error);

/* Reports progress and keeps to --max-rate. False once the run has been stopped. */
bool ckpt_run_goes_on(ckpt_run *run);

/* Adds a sentence to a list of the report's, unless it repeats the last one. */
void ckpt_run_say(ckpt_run *run, ckpt_strings *list, const char *format, ...) CKPT_PRINTF(3, 4);

#endif
