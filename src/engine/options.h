/* The inside of ckpt_options. */
#ifndef CKPT_ENGINE_OPTIONS_H
#define CKPT_ENGINE_OPTIONS_H

#include "reader/job.h"

enum {
    CKPT_FLAG_COUNT = CKPT_FLAG_STATS + 1,
    CKPT_NUMBER_COUNT = CKPT_NUMBER_OLDER_THAN_MS + 1,
    CKPT_RULE_COUNT = CKPT_RULE_WATCH_NAME + 1,
};

struct ckpt_options {
    bool flags[CKPT_FLAG_COUNT];
    uint64_t numbers[CKPT_NUMBER_COUNT];
    ckpt_strings rules[CKPT_RULE_COUNT];
    uint64_t denied_warnings; /* a verb's own: 1 << code for each warning that it denies */
    ckpt_progress *progress;
    void *progress_context;
    ckpt_phase_observer *phase_observer;
    void *phase_context;
    ckpt_arena arena;

    /* Tests replace these to make allocation and I/O fail. */
    const ckpt_heap *heap;
    const ckpt_store *file_system;
};

/* The defaults. Until a rule is added, there is nothing to release. */
void ckpt_options_init(ckpt_options *options);

ckpt_settings ckpt_options_settings(const ckpt_options *options);

/* A glob matches a path as shown, or any end of it that starts after a '/'. */
bool ckpt_path_matches(const char *path, const char *glob);

bool ckpt_options_exclude(const ckpt_options *options, const char *path);

/* The same for the path `below` a folder, or any folder on the way to it, as the walk decides. */
bool ckpt_options_exclude_below(const ckpt_options *options, ckpt_arena *arena, const char *folder,
                                const char *below);

/* Applies --allow, --deny and --strict. `path` is that of the artifact. */
void ckpt_options_grade(const ckpt_options *options, ckpt_finding *finding, const char *path);

#endif
