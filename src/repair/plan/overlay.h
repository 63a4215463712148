/* The target as it would be: a store that shows each damaged file's draft in place of its file. */
#ifndef CKPT_REPAIR_PLAN_OVERLAY_H
#define CKPT_REPAIR_PLAN_OVERLAY_H

#include "repair/plan/plan.h"

typedef struct {
    ckpt_store store;
    const ckpt_store *inner;
    ckpt_map nodes; /* by path */
} ckpt_overlay;

/* Shows the damaged files that there are now. The arena holds all of it, and shows a failure. */
void ckpt_overlay_init(ckpt_overlay *overlay, ckpt_arena *arena, const ckpt_repair *repair);

#endif
