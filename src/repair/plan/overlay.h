/* A store as it would be: it shows other bytes in place of some files, and may hide others. */
#ifndef CKPT_REPAIR_PLAN_OVERLAY_H
#define CKPT_REPAIR_PLAN_OVERLAY_H

#include "repair/plan/plan.h"

typedef struct {
    ckpt_store store;
    const ckpt_store *inner;
    ckpt_map nodes; /* by path */

    /* Whether to leave out what the inner store has at a path; on any thread. May be NULL. */
    bool (*hides)(const void *context, const char *path, bool is_folder);
    const void *context;
} ckpt_overlay;

/* It shows the inner store as it is, until files are added. */
ckpt_overlay ckpt_overlay_over(const ckpt_store *inner);

/* The path and the bytes are borrowed. The arena holds the rest, and shows a failure. */
void ckpt_overlay_add(ckpt_overlay *overlay, ckpt_arena *arena, const char *path,
                      const ckpt_source *bytes, int64_t mtime);

/* Shows the draft of each damaged file that there is now. */
void ckpt_overlay_init(ckpt_overlay *overlay, ckpt_arena *arena, const ckpt_repair *repair);

#endif
