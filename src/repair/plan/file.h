/* A file that the check found damaged or absent, and what the repair makes of it. */
#ifndef CKPT_REPAIR_PLAN_FILE_H
#define CKPT_REPAIR_PLAN_FILE_H

#include "engine/manifest/outcomes.h"
#include "repair/repair.h"
#include "seal/seal.h"

/* The artifact that a damaged file belongs to, in one check. */
typedef struct {
    const ckpt_artifact_outcome *outcome;
    bool is_held; /* it is a newer save than its checksums */

    /* After a trial. */
    bool is_judged, is_unproven;
    const char *error_text;
} ckpt_artifact_state;

/* A seal's entry for a file, and where the file's blocks may be wrong. */
typedef struct {
    const ckpt_sealed_file *file;
    const char *folder; /* the seal's */
    ckpt_ranges suspects;
} ckpt_seal_entry;

/* What one check says of a file: the sum of its outcomes, by whichever path and artifact. */
typedef struct {
    ckpt_artifact_state *artifact; /* NULL if only records know the file */
    ckpt_role role;
    unsigned found; /* ckpt_found */
    ckpt_range_sums failed, passed;
    ckpt_ranges tensors;
    uint64_t restart; /* of a doubled download, or 0 */

    CKPT_LIST(ckpt_seal_entry) seals;
    const ckpt_manifest_record *any_record; /* NULL if none has its checksum */
    const ckpt_manifest_record *record;     /* the newest of those that are files, or NULL */
    const ckpt_expected *sized;             /* one that has its size, or NULL */
    bool is_written_later, is_source_code;
} ckpt_diagnosis;

typedef enum {
    CKPT_STATE_DAMAGED, /* nothing in its draft is proven yet */
    CKPT_STATE_MENDED,  /* the draft's changes are proven; until it is settled it may need more */
    CKPT_STATE_REGENERATED, /* the draft needs no checksum: a cache, a pointer, or an undo */
    CKPT_STATE_REMOVED,
    /* In these it stays as it is. */
    CKPT_STATE_UNMENDED,
    CKPT_STATE_UNTOUCHED, /* it is held, or needs nothing */
} ckpt_file_state;

/* Where a file came from. */
typedef struct {
    ckpt_origin origin;
    ckpt_range_sum pointee; /* if it is a pointer to its contents: their hash */
    ckpt_origin_kind pointee_kind;
    ckpt_cache cache;
    bool is_installed;
} ckpt_provenance;

/* The search for a file's bytes. */
typedef struct {
    CKPT_LIST(struct ckpt_mend_candidate) candidates;
    /* The last that gave bytes. A new file takes its mode. */
    const struct ckpt_mend_candidate *chosen;
    struct ckpt_trial *trial;
    unsigned download_tries;
    const char *download_failure;
    bool was_checked, has_candidates, has_tried_inverting;
    bool is_unproven; /* a copy fits, but no surviving checksum covers what it would give */
} ckpt_source_search;

struct ckpt_damaged_file {
    const char *path;     /* in the store, as it was first seen */
    const char *real;     /* free of links: this is what gets written */
    const char *shown;    /* as reports spell it */
    ckpt_stat stat;       /* zero if it is absent */
    ckpt_file_source old; /* its bytes as they are */
    bool is_absent;

    ckpt_file_state state;
    ckpt_draft draft;
    int64_t mtime;     /* that it is to have */
    bool is_rewritten; /* its bytes move, so it cannot be mended in place */

    ckpt_diagnosis diagnosis, initial; /* from the last check, and from the first */
    bool has_initial;
    ckpt_provenance from;
    ckpt_source_search search;
    const struct ckpt_change *removal;     /* that is being undone, or NULL */
    const struct ckpt_change *interrupted; /* by an earlier repair that was stopped */

    const char *summary;    /* for the plan, if the patches do not tell */
    const char *hold;       /* why changing it takes --force */
    const char *error_text; /* why the last source was of no use */
};

ckpt_damaged_file *ckpt_damaged_at(const ckpt_repair *repair, const char *path);

/* Finds or adds the file at a path, and borrows the strings. NULL if no file can be there. */
ckpt_damaged_file *ckpt_damaged_add(ckpt_repair *repair, const char *path, const char *shown);

/* Drops the draft's changes. */
void ckpt_damaged_reset(ckpt_damaged_file *damaged, ckpt_file_state state);

/* Makes the patch, which starts at 0, all of the draft. */
void ckpt_damaged_replace(ckpt_repair *repair, ckpt_damaged_file *damaged, ckpt_patch patch);

/* The merged runs in which the draft has other bytes than the file, or more. */
ckpt_ranges ckpt_differences_of(ckpt_repair *repair, const ckpt_damaged_file *damaged);

static inline bool ckpt_damaged_stays(const ckpt_damaged_file *damaged)
{
    return damaged->state >= CKPT_STATE_UNMENDED;
}

/* An absent file is shown as an empty one, which may pass without being right. */
static inline bool ckpt_damaged_is_sound(const ckpt_damaged_file *damaged)
{
    return !(damaged->diagnosis.found & CKPT_FOUND_FAULT) &&
           (!damaged->is_absent || damaged->state == CKPT_STATE_MENDED);
}

/* Whether its bytes are still to be mended. */
static inline bool ckpt_damaged_is_pending(const ckpt_damaged_file *damaged)
{
    return !ckpt_damaged_is_sound(damaged) &&
           (!damaged->from.cache.source || damaged->diagnosis.any_record) &&
           (!damaged->hold || damaged->interrupted);
}

#endif
