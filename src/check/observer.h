/*
 * How another verb takes part in a check: it sets an observer in its copy of the options. Any of
 * the functions may be NULL. They are called for the surveys of archives too, whose `depth` is not
 * 0.
 */
#ifndef CKPT_CHECK_OBSERVER_H
#define CKPT_CHECK_OBSERVER_H

#include "reader/job.h"

struct ckpt_survey;

typedef struct {
    void *context;

    /* After the walk, before any bid. */
    void (*walked)(void *context, struct ckpt_survey *survey);

    /* For each artifact, on any thread, before its scan. It may add extents. */
    void (*described)(void *context, ckpt_job *job);

    /* The same after its diagnosis, before --allow and --deny. It may add findings. */
    void (*concluded)(void *context, ckpt_job *job);

    /* After all artifacts, while the tree and the records still exist. */
    void (*surveyed)(void *context, struct ckpt_survey *survey);

    /*
     * In a watch, before a verdict is told. It may add findings. A save is the newest if no later
     * one of the run has been usable. False has it checked and told again after a pause.
     */
    bool (*judged)(void *context, ckpt_report *report, bool is_newest);
} ckpt_observer;

#endif
