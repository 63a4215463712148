/* Tensors that hold nothing but zeros and denormals. */
#ifndef CKPT_ENGINE_SCAN_BLANK_H
#define CKPT_ENGINE_SCAN_BLANK_H

#include "engine/scan/use.h"

/* The tensors of one use. Those of the parts of a split check differ only in `blank_size`. */
typedef struct {
    uint64_t size; /* in stored bytes; CKPT_UNKNOWN if the values of some cannot be seen */
    uint64_t blank_size, count;
    const char *first; /* the name of the first that says anything by being blank, or NULL */
} ckpt_blank_total;

typedef struct {
    ckpt_blank_total weights, adapter;
} ckpt_blank_totals;

ckpt_blank_totals ckpt_blank_totals_of(ckpt_job *job);

/* `zeros` if all weights are blank, or `blank` if an adapter is. */
void ckpt_flag_blank_totals(ckpt_job *job, const ckpt_blank_totals *totals);

/* Both of these, for a job that was scanned. */
void ckpt_flag_blank_model(ckpt_job *job);

/* Whether it is a matrix of weights, of which every value was seen and is blank. */
bool ckpt_is_blank_matrix(ckpt_job *job, const ckpt_tensor_state *tensor_state);

/* The names of all such, in `arena`. */
ckpt_strings ckpt_blank_matrices(ckpt_job *job, ckpt_arena *arena);

#endif
