/* What a name says of a file or folder in a run. */
#ifndef CKPT_SAVES_NAMES_H
#define CKPT_SAVES_NAMES_H

#include "base/text.h"

/* The rows of the table in names.c. */
typedef enum {
    CKPT_NAME_TEMPORARY,
    CKPT_NAME_SAVE, /* "checkpoint", "ckpt", "step" and the like */
    CKPT_NAME_LAST, /* a copy of the newest save: "last.ckpt" */
    CKPT_NAME_FINAL,
    CKPT_NAME_SELECTED,     /* weights that are no step of the run: "best.pt", "pretrained.pt" */
    CKPT_NAME_WEIGHTS,      /* has an ending that weights have */
    CKPT_NAME_MARKER,       /* lies in or beside a save */
    CKPT_NAME_STATE,        /* of training, and never weights: "optimizer_9.pt" */
    CKPT_NAME_SETTINGS,     /* read to resume, unlike a result or a log: "progress.json" */
    CKPT_NAME_EXTRA,        /* goes with weights, or stands for them: "opt_9.pt", "ema_9.pt" */
    CKPT_NAME_BYPRODUCT,    /* "samples_900.npy", "eval" */
    CKPT_NAME_MODEL,        /* "params.npz" */
    CKPT_NAME_MODEL_FOLDER, /* "checkpoints" */
    CKPT_NAME_DATA,         /* whatever else it says: "model_outputs.h5" */
    CKPT_NAME_DOCUMENT,
    CKPT_NAME_EXPENDABLE, /* its damage is no sign of a lost save */
    CKPT_NAME_RUN,        /* a numbered folder that is no step: "exp_2" */
    CKPT_NAME_RESTART,    /* Lightning starts a new folder each time that a run is resumed */
    CKPT_NAME_DATED,

    /* Of the word before a number. */
    CKPT_WORD_COUNTER,  /* the number counts saves: "ckpt9" */
    CKPT_WORD_PROGRESS, /* it changes as the run goes on: "epoch3", "ppl12" */
    CKPT_WORD_SIBLING,  /* it tells one series from another: "rank_1" */
    CKPT_WORD_NO_STEP,  /* it is anything but a step: "fp16" */
} ckpt_convention;

bool ckpt_name_is(const char *name, ckpt_convention convention);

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

/* Negative if the first is the earlier: by epoch if both have one, then by number and fraction. */
int ckpt_step_order(ckpt_save_step first, ckpt_save_step second);

/* What the saves of a series share: the path, with '#' for each number that changes in the name. */
const char *ckpt_series_key(ckpt_arena *arena, const char *path);

/* Sets `order` as ckpt_step_order would. False if the two names alone do not tell. */
bool ckpt_name_order(ckpt_arena *arena, const char *first, const char *second, int *order);

/* "a.pt" for "a.pt.tmp". Other names are returned as they are. */
const char *ckpt_name_once_committed(ckpt_arena *arena, const char *name);

bool ckpt_name_is_companion(const char *name);   /* state, an extra, or a rank's but the first */
bool ckpt_name_is_step_folder(const char *name); /* "step_900", "900", not "version_0" */
bool ckpt_name_suggests_save(const char *name);  /* more generously than CKPT_NAME_SAVE */

/* Whether a word shows that the number in its name is a step. */
bool ckpt_path_is_in_series(const char *path);

/* False if neither it nor a folder above it can be, whatever its files record. */
bool ckpt_path_may_be_in_series(const char *path);

/* What the Python package names a save that it writes aside, refuses or replaces. */
typedef enum {
    CKPT_REMAINS_NONE,
    CKPT_REMAINS_ASIDE,
    CKPT_REMAINS_UNUSABLE,
    CKPT_REMAINS_REPLACED,
} ckpt_remains_kind;

typedef struct {
    ckpt_remains_kind kind;
    const char *name; /* the rest of the path, from the topmost such name on */
} ckpt_remains;

ckpt_remains ckpt_remains_in(const char *path);

/* `is_whole` says that it is a folder, or a file that its reader declares a save. */
bool ckpt_name_is_numbered_save(const char *name, bool is_whole);

/*
 * What the files of one save share, by the topmost part of `path` that names a save; "" if none
 * does. Neighbours of one step share it, as weights and their optimizer must.
 */
const char *ckpt_save_key(ckpt_arena *arena, const char *path, bool is_whole, ckpt_save_step *step);

#endif
