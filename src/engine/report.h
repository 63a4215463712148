/* The inside of a report: what outlives the jobs. */
#ifndef CKPT_ENGINE_REPORT_H
#define CKPT_ENGINE_REPORT_H

#include "engine/options.h"

struct ckpt_listing {
    const char *name, *type;
    const uint64_t *shape; /* NULL for a file */
    size_t rank;
    uint64_t size, nan_count, inf_count;
    ckpt_status status;
    const ckpt_value_stats *stats; /* NULL unless they were asked for, and all values were seen */
    ckpt_print print;              /* these two only if the request wants prints */
    const char *file;
};

/* Where a save stands among others. */
typedef struct {
    const char *name;        /* its path once it is committed; NULL if this is no save */
    const char *own_name;    /* what it is called at present */
    const char *series;      /* see ckpt_series_key */
    int64_t mtime;           /* of its newest file */
    uint64_t stamp;          /* changes when one of its files does */
    const char *load_suffix; /* what its loader wants after the path; may be NULL */
    uint64_t touch_stamp;    /* see ckpt_touch_stamp */
    ckpt_save_kind kind;
    bool has_recorded_step;
    bool is_committed;
    bool is_abandoned; /* uncommitted, and overtaken by a later save */
} ckpt_save_info;

struct ckpt_artifact {
    const char *path, *format, *description, *written_by, *advice;
    const char *reason;        /* for the verdict on one that is remote or was not read */
    const char *absent_marker; /* see ckpt_declare_gcs_marker */
    uint64_t size, step, hashes_matched;
    int64_t last_read;        /* 0 unless a receipt of that time spared its payload */
    struct ckpt_share *share; /* the scheduler's, if this is only one part's view of it */
    ckpt_status status;
    ckpt_values values;
    ckpt_save_info save;
    CKPT_LIST(ckpt_finding) findings;
    CKPT_LIST(ckpt_listing) listings;
    ckpt_strings blank_matrices; /* the names of weights with nothing but zeros and denormals */
    /* Of the tensors that a save cannot do without, if the request keeps their names. */
    ckpt_strings tensor_names;
    uint64_t element_count;
    bool is_target, is_folder;
    bool has_tensors, has_pointer, is_record;
    bool is_cache;      /* its loader rebuilds it */
    bool is_proven;     /* checksums matched all of its payload */
    bool awaits_merge;  /* whose rules may name a tensor, so findings on values stay apart */
    bool is_incomplete; /* not all of it was looked at */
};

struct ckpt_report {
    ckpt_arena arena;
    CKPT_LIST(ckpt_artifact) artifacts;
    ckpt_strings unrecognised, complaints, notices;
    ckpt_map sizes; /* of the unrecognised files, by path */
    ckpt_strings bare_folders,
        dangling;            /* folders without an artifact, and unrecognised dead links */
    const char *save;        /* the path that a loader takes, if this is about one save */
    const char *fuller_save; /* against which that one is shrunk, or NULL */
    bool is_repeat;          /* see ckpt_report_is_repeat */
    bool has_absent_target;
    bool is_partial;         /* see `may_stop_early` */
    bool has_allowed_target; /* a file of no known format was named, and that is allowed */
    bool misses_target;      /* a complaint is about more than finding nothing in one */
    uint64_t bytes_read, hashes_matched;
    uint64_t stamp; /* changes when anything in the targets does */
    struct {
        size_t index, count; /* the count is 0 unless this is the report of a part */
        ckpt_bytes payload;
    } part;
};

/* NULL if memory is short. */
ckpt_report *ckpt_report_new(const ckpt_heap *heap);

/* Of an unrecognised file. `path` must last as long as the report. */
void ckpt_report_note_size(ckpt_arena *arena, ckpt_report *report, const char *path, uint64_t size);
uint64_t ckpt_unrecognised_size(const ckpt_report *report, const char *path);

/* Derives the status from the findings. */
void ckpt_artifact_settle(ckpt_artifact *artifact);

/* One with the code's usual severity and next step. `file` may be NULL. */
ckpt_finding ckpt_finding_make(ckpt_code code, const char *file, const char *message);

/* A copy that outlives the job. */
ckpt_finding ckpt_finding_copy(ckpt_arena *arena, const ckpt_finding *finding);

/* Gives the artifact copies of graded findings, the gravest first, with floods summed up. */
void ckpt_artifact_copy_findings(ckpt_artifact *artifact, ckpt_arena *arena,
                                 ckpt_findings findings);

/* Grades a finding, adds a copy, and settles the artifact again. */
void ckpt_artifact_amend(ckpt_report *report, ckpt_artifact *artifact, const ckpt_options *options,
                         ckpt_finding finding);

/* For something that no format describes, such as a copy or a file that --require names. */
static inline ckpt_artifact ckpt_artifact_make(const char *path, const char *format,
                                               const char *description)
{
    return (ckpt_artifact){path, format, description, .step = CKPT_UNKNOWN};
}

/*
 * Adds such an artifact with findings, which it grades. It copies the path and the findings, and
 * leaves the report unsorted. NULL on failure; otherwise valid until the next is added.
 */
ckpt_artifact *ckpt_report_add(ckpt_report *report, const ckpt_options *options,
                               ckpt_artifact artifact, ckpt_finding *findings, size_t count);

/* Whether the finding means that some of the artifact was not looked at. */
bool ckpt_finding_leaves_unchecked(const ckpt_finding *finding);

/* Puts what threads added in any order into the one that reports have. */
void ckpt_report_sort(ckpt_report *report);

#endif
