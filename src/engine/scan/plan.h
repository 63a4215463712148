/* Cuts a job's extents into tasks: big ones into pieces, and small neighbours together. */
#ifndef CKPT_ENGINE_SCAN_PLAN_H
#define CKPT_ENGINE_SCAN_PLAN_H

#include "engine/scan/pass.h"

/* A range of one file with the slots that reach into it, in order; or slots that need no file. */
typedef struct {
    ckpt_entry *file; /* NULL for slots that are empty or in memory */
    uint64_t start, end;
    size_t first, count; /* in the plan's `slots` */
} ckpt_task;

typedef struct {
    CKPT_LIST(ckpt_task) tasks;
    CKPT_LIST(ckpt_slot *) slots;
} ckpt_plan;

/* Tasks end at multiples of this, unless an extent that must stay whole goes on. */
uint64_t ckpt_task_stride(const ckpt_entry *file);

/* Plans the slots that are waiting, and marks them as read until a pass says otherwise. */
ckpt_plan ckpt_plan_scan(ckpt_job *job, ckpt_arena *arena);

/* Narrows a plan to some of its ranges. */
typedef ckpt_plan ckpt_plan_filter(const void *context, ckpt_plan whole, ckpt_arena *arena);

/* Reads the payload once, on all threads. `filter` may be NULL. */
void ckpt_scan(ckpt_job *job, ckpt_zero_runs *zeros, ckpt_plan_filter *filter, const void *context);

#endif
