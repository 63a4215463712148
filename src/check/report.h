/* The inside of a report: what outlives the jobs. */
#ifndef CKPT_CHECK_REPORT_H
#define CKPT_CHECK_REPORT_H

#include "reader/job.h"

struct ckpt_listing {
    const char *name, *type;
    const uint64_t *shape; /* NULL for a file */
    size_t rank;
    uint64_t size, nan_count, inf_count;
    ckpt_status status;
};

/* Where a save stands among others. */
typedef struct {
    const char *series;      /* its folder and its name without numbers; NULL if this is no save */
    int64_t mtime;           /* of its newest file */
    uint64_t stamp;          /* changes when one of its files does */
    const char *load_suffix; /* what its loader wants after the path; may be NULL */
    bool is_committed;
    bool is_abandoned; /* uncommitted, and overtaken by a later save */
} ckpt_save;

struct ckpt_artifact {
    const char *path, *format, *description, *written_by, *advice;
    const char *reason;
    uint64_t size, step, hashes_matched;
    struct ckpt_share *share; /* if this is only one part's view of it */
    ckpt_status status;
    ckpt_values values;
    ckpt_save save;
    CKPT_LIST(ckpt_finding) findings;
    CKPT_LIST(ckpt_listing) listings;
    ckpt_strings files; /* their paths; only kept with the listings */
    bool is_target, is_usable, is_folder;
    bool has_tensors, has_pointer, is_record;
    bool is_proven;     /* checksums matched all of its payload */
    bool is_incomplete; /* not all of it was looked at */
};

struct ckpt_report {
    ckpt_arena arena;
    CKPT_LIST(ckpt_artifact) artifacts;
    ckpt_strings unrecognised, complaints, notices;
    ckpt_strings empty;            /* unrecognised files without a byte */
    ckpt_strings barren, dangling; /* folders without an artifact, and unrecognised dead links */
    const char *save;              /* the path that a loader takes, if this is about one save */
    bool has_absent_target;
    bool misses_target; /* a complaint is about more than finding nothing in one */
    uint64_t bytes_read, hashes_matched;
    uint64_t stamp; /* changes when anything in the targets does */
    struct {
        size_t index, count; /* the count is 0 unless this is the report of a part */
        ckpt_bytes payload;
    } part;
};

/* NULL if memory is short. */
ckpt_report *ckpt_report_new(const ckpt_heap *heap);

/* Derives the status, and whether it is usable, from the findings. */
void ckpt_artifact_settle(ckpt_artifact *artifact);

/* Grades and adds a finding about the artifact as a whole, and settles it again. */
void ckpt_artifact_amend(ckpt_report *report, ckpt_artifact *artifact, const ckpt_options *options,
                         ckpt_code code, const char *item, const char *message);

/* The same for any finding, whose strings last as long as the report. */
void ckpt_artifact_add_finding(ckpt_report *report, ckpt_artifact *artifact,
                               const ckpt_options *options, ckpt_finding finding);

/* The gravest finding that rules out using it, or NULL. */
const ckpt_finding *ckpt_artifact_bar(const ckpt_artifact *artifact);

/* Puts what threads added in any order into the one that reports have. */
void ckpt_report_sort(ckpt_report *report);

#endif
