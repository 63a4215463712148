/* A target is a family of inputs that share their parsers. Its lists are words between spaces. */
#ifndef TESTS_FUZZ_TARGETS_H
#define TESTS_FUZZ_TARGETS_H

#include "fuzz/case.h"

typedef struct {
    const char *name;    /* NULL ends the table */
    const char *formats; /* that its seeds reach */
    const char *samples; /* [ACTION=]PATTERN below tests/samples: each match is a seed to check */
    const char *actions; /* that a case may change to */
} fuzz_target;

extern const fuzz_target fuzz_targets[];

typedef CKPT_LIST(fuzz_case) fuzz_cases;

/* Its samples, and the cases in tests/fuzz/seeds/NAME. */
fuzz_cases fuzz_seeds(ckpt_arena *arena, const fuzz_target *target);

/* The paths that match a pattern below tests. */
ckpt_strings fuzz_paths(ckpt_arena *arena, const char *pattern);

ckpt_strings fuzz_words(ckpt_arena *arena, const char *list);

#endif
