/* Which tensors differ between two targets. Each is checked once, for its tensors' fingerprints. */
#ifndef CKPT_TRANSFER_DIFF_H
#define CKPT_TRANSFER_DIFF_H

#include "engine/report.h"
#include "engine/request.h"

enum { CKPT_SIDE_COUNT = CKPT_SIDE_B + 1 };

struct ckpt_difference {
    ckpt_difference_kind kind;
    const ckpt_listing *tensors[CKPT_SIDE_COUNT]; /* NULL on a side that lacks it */
};

struct ckpt_diff {
    ckpt_arena arena;
    ckpt_report *reports[CKPT_SIDE_COUNT];
    CKPT_LIST(ckpt_difference) differences; /* A's tensors by name, then those that only B has */
    uint64_t same_count;
    int exit_status;
    const char *failure;
};

/* As ckpt_diff_run. */
ckpt_error ckpt_diff_targets(ckpt_request request, const char *const targets[CKPT_SIDE_COUNT],
                             ckpt_diff **result);

#endif
