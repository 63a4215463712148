/* What a run's pointers must hold to name its newest usable save. Planning writes nothing. */
#ifndef CKPT_REPAIR_PLAN_ROLLBACK_H
#define CKPT_REPAIR_PLAN_ROLLBACK_H

#include "engine/request.h"

/* A small file to be replaced as a whole, or created. */
typedef struct {
    const char *path;  /* in the store; it may be a link */
    const char *shown; /* as reports spell it */
    const char *save;  /* the one that it will name, as reports spell it */
    ckpt_bytes contents;
    bool exists;
    ckpt_stat stat; /* if it exists: as it was when the contents were worked out */
} ckpt_new_pointer;

typedef struct {
    CKPT_LIST(ckpt_new_pointer) pointers; /* none that names the save already */
    const char *save;                     /* the newest usable one; NULL after an error */
    ckpt_strings passed_over;             /* newer saves that are not usable; they stay */
    const char *error_text;               /* a sentence: why no pointer can be made right */
    bool is_undecided;                    /* the error is for want of a finished check */
} ckpt_rollback;

/*
 * `target` is a run's folder or its pointer. Saves are checked in full, from the newest back to the
 * first usable one. All of `plan` is in the arena. Fails as ckpt_check does.
 */
CKPT_MUST_USE ckpt_error ckpt_rollback_plan(ckpt_request request, const char *target,
                                            ckpt_arena *arena, ckpt_rollback *plan);

#endif
