/* What the tests of runs share. */
#ifndef TESTS_SAVES_RUNS_H
#define TESTS_SAVES_RUNS_H

#include "support/support.h"

#define TORCH_FILE "torch/good-state.pt"
#define NAN_FILE "torch/good-nan/zip.pt"

/*
 * A copy of a sample at each of the paths, which spaces separate, each newer than the one before.
 */
void copy_in_turn(const char *sample, const char *paths);

void cut_in_half(const char *path);

/* What `ckptcheck latest` gives. `complaint` is a part of stderr; NULL wants none at all. */
void expect_latest(const char *arguments, int status, const char *output, const char *complaint);

#endif
