/* What a verb asks of the engine. The user's options are only one part of that. */
#ifndef CKPT_ENGINE_REQUEST_H
#define CKPT_ENGINE_REQUEST_H

#include "engine/options.h"

typedef struct ckpt_run ckpt_run;
typedef struct ckpt_survey ckpt_survey;
typedef struct ckpt_scheduler ckpt_scheduler;
typedef struct ckpt_manifest ckpt_manifest;
typedef struct ckpt_salvage_request ckpt_salvage_request;

/* Takes part in a check, though not in what lies within archives. Any function may be NULL. */
typedef struct ckpt_listener {
    void *context;

    /* Each run has its own copy, whose context this may set. False, after a complaint, ends it. */
    bool (*start)(struct ckpt_listener *self, ckpt_run *run);
    /* May add local targets. */
    void (*aim)(void *context, ckpt_survey *survey);
    /* For each store: after the walk and before any bid, and after all artifacts. */
    void (*walked)(void *context, ckpt_survey *survey);
    void (*surveyed)(void *context, ckpt_survey *survey);
    /* Once the report is complete and sorted, however `start` went. */
    void (*finish)(void *context, ckpt_run *run);

    const struct ckpt_listener *next;
} ckpt_listener;

/* Limits the scan to some files, and to the artifacts whose index or marker is among them. */
typedef struct {
    bool (*selects)(const void *context, const char *source); /* on any thread; NULL for all */
    const void *context;
    bool takes_artifacts;    /* a data file brings in its whole artifact too */
    const ckpt_map *tensors; /* if not NULL, nothing is read but the tensors of these names */
} ckpt_scan_filter;

/* What the names of a file and of the folders around it say of the arrays in it. */
typedef enum {
    CKPT_HOLDS_ANYTHING,
    CKPT_HOLDS_DATA,
    CKPT_HOLDS_WEIGHTS,
    CKPT_HOLDS_STATE, /* of training, such as an optimizer's */
} ckpt_holding;

/*
 * Verbs copy the one that they are given, and change the copy. All that it points to is borrowed.
 */
typedef struct {
    ckpt_options options;
    const ckpt_store *store;        /* of the targets that are no URLs */
    const ckpt_listener *listeners; /* a chain, whose last is called first */
    ckpt_manifest *manifest;        /* to be filled; may be NULL */
    ckpt_scan_filter filter;
    ckpt_holding (*holding_of)(const ckpt_entry *file); /* on any thread; may be NULL */
    ckpt_salvage_request *salvage;                      /* may be NULL */
    ckpt_scheduler *scheduler; /* NULL for all artifacts to be checked here */
    ckpt_scheduler *receipts;  /* in its place, with `check` alone: spares reads; may be NULL */
    ckpt_shortlist shortlist;
    const char *run_url; /* as given, while the targets are paths that a report shows below it */
    bool (*keeps_tensor_names)(const char *path); /* of which artifacts; NULL for none */
    bool only_walks;     /* for the report's stamp and the manifest's files alone */
    bool lists_at_once;  /* all below a URL, by one listing where its store can */
    bool is_side_look;   /* at another save than the user asked about */
    bool may_stop_early; /* if it is cancelled, there is a report of what was checked until then */
    bool wants_prints;   /* of tensors, in their listings */
} ckpt_request;

/* Fails, and hands over the report, as ckpt_check does. */
ckpt_error ckpt_request_run(const ckpt_request *request, const char *const *targets,
                            size_t target_count, ckpt_report **report);

#endif
