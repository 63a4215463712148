/*
 * How a job's extents get their outcomes: by reading them all, from the checksums of a remote
 * store, or from one share of a split check.
 */
#ifndef CKPT_ENGINE_SCANNER_H
#define CKPT_ENGINE_SCANNER_H

#include "engine/report.h"

/* A run of whole pages of zeros in an extent that has no checksum. */
typedef struct {
    const ckpt_slot *slot;
    uint64_t start, end;
} ckpt_zero_run;

typedef CKPT_LIST(ckpt_zero_run) ckpt_zero_runs;

/* An implementation embeds this as its first member. */
typedef struct ckpt_scanner ckpt_scanner;
struct ckpt_scanner {
    /* Not with --quick, nor for a job that was interrupted. */
    void (*scan)(ckpt_scanner *self, ckpt_job *job, ckpt_zero_runs *zeros);

    /* These may be NULL. */

    /* After the checksums were compared and the records have judged. */
    void (*judge)(ckpt_scanner *self, ckpt_job *job);
    /* Adds what only the scanner knows to the artifact, with its strings in `arena`. */
    void (*annotate)(ckpt_scanner *self, ckpt_arena *arena, ckpt_artifact *artifact);
};

#endif
