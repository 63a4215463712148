/* What a name says of a file or folder in a run. */
#ifndef CKPT_SAVES_NAMES_H
#define CKPT_SAVES_NAMES_H

#include "base/text.h"

static inline bool ckpt_is_letter(char letter)
{
    return (letter | 0x20) >= 'a' && (letter | 0x20) <= 'z';
}

/* What a number counts, from the vaguest up. Only numbers of one kind can be compared. */
typedef enum {
    CKPT_STEP_NONE,
    CKPT_STEP_VAGUE, /* the end of a word: "net9", but also "resnet50" */
    CKPT_STEP_EPOCH,
    CKPT_STEP_COUNT,
} ckpt_step_kind;

typedef struct {
    ckpt_step_kind kind;
    uint64_t number; /* CKPT_UNKNOWN if there is none */
    double fraction; /* of "ema_0.5" */
    uint64_t epoch;  /* or CKPT_UNKNOWN; some trainers count steps within it */
} ckpt_save_step;

/* The number after "step" or "iter", else after "epoch", else the last that is no score or rank. */
ckpt_save_step ckpt_step_in_name(const char *name);

/* Negative if the first is the earlier; by number and fraction alone. */
int ckpt_step_order(ckpt_save_step first, ckpt_save_step second);

/* The name with each number replaced by '#'. */
const char *ckpt_name_pattern(ckpt_arena *arena, const char *name);

/* "a.pt" for "a.pt.tmp". Other names are returned as they are. */
const char *ckpt_name_once_committed(ckpt_arena *arena, const char *name);

bool ckpt_name_is_temporary(const char *name);
bool ckpt_name_is_companion(const char *name);     /* goes with weights: "opt_9.pt", "ema_9.pt" */
bool ckpt_name_is_never_weights(const char *name); /* of companions: "optimizer_9.pt" */
bool ckpt_name_is_byproduct(const char *name);     /* "samples_900.npy", "eval" */
bool ckpt_name_is_step_folder(const char *name);   /* "step_900", "900", not "version_0" */
bool ckpt_name_is_last(const char *name);          /* a copy of the newest save: "last.ckpt" */
bool ckpt_name_is_final(const char *name);
bool ckpt_name_is_chosen(const char *name);     /* "best.pt", "pretrained.pt" */
bool ckpt_name_says_save(const char *name);     /* "checkpoint", "ckpt", "step" and the like */
bool ckpt_name_suggests_save(const char *name); /* more generously */

#endif
