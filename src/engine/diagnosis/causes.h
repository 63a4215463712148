/*
 * The causes that can be told from the bytes. A cause is only named on good evidence, and a read
 * that fails here just leaves it unnamed.
 */
#ifndef CKPT_ENGINE_DIAGNOSIS_CAUSES_H
#define CKPT_ENGINE_DIAGNOSIS_CAUSES_H

#include "engine/conclude.h"

typedef struct {
    const char *name;        /* in JSON and in part reports, so it never changes; NULL for none */
    bool moves_bytes;        /* so that no offset in the file can be trusted */
    bool explains_many_sums; /* so that many failed checksums do not point to another save */
} ckpt_cause_row;

extern const ckpt_cause_row ckpt_causes[CKPT_CAUSE_COUNT];

/* Strings are constants or in the job's lasting memory. */
typedef struct {
    ckpt_cause cause; /* CKPT_CAUSE_NONE if none was found */
    const char *clause;
    const char *next; /* may be NULL */
} ckpt_explanation;

/* Of a whole stored file: `line-endings` or `text-encoding`. */
ckpt_explanation ckpt_cause_conversion(ckpt_job *job, ckpt_entry *file);

/* `doubled`. `surplus` is by how much the file may be too long, or CKPT_UNKNOWN. */
ckpt_explanation ckpt_cause_doubling(ckpt_job *job, ckpt_entry *file, uint64_t surplus);

/* The same search: where the file starts over, or CKPT_UNKNOWN. Needs a frame. */
uint64_t ckpt_find_restart(ckpt_job *job, ckpt_entry *file, uint64_t surplus);

/* Of one finding: `hardware`, `bit-flip` or `zero-filled`. It may turn out to be no damage. */
ckpt_explanation ckpt_cause_in_bytes(ckpt_job *job, ckpt_finding *finding);

/* Follows runs of zeros through bytes that arrive in order, and keeps the most suspect. */
typedef struct {
    const ckpt_slot *slot;       /* the tensor that the bytes are, or NULL */
    uint64_t fault;              /* where a parser stopped, or CKPT_UNKNOWN */
    uint64_t first, last, limit; /* of the bytes looked at, and the file's size */
    uint64_t position, start;    /* `start` is that of the current run */
    bool is_cut, after_text;
    uint64_t best_start, best_end;
} ckpt_zero_search;

void ckpt_zero_search_feed(ckpt_zero_search *search, ckpt_bytes bytes);
ckpt_explanation ckpt_zero_search_finish(ckpt_job *job, ckpt_zero_search *search);

/* Feeds a range of a stored file to `sink` until that says stop. False if it could not be read. */
bool ckpt_reread(ckpt_job *job, ckpt_entry *file, uint64_t offset, uint64_t size,
                 ckpt_read_mode mode, ckpt_sink *sink, void *context);

/* Up to `size` bytes in scratch memory; fewer at the end of the file, and none on failure. */
ckpt_bytes ckpt_sample(ckpt_job *job, ckpt_entry *file, uint64_t offset, size_t size);

#endif
