/* What the tests of split checks share. All of it uses test_options(). */
#ifndef TESTS_SPLIT_SPLITTING_H
#define TESTS_SPLIT_SPLITTING_H

#include "base/list.h"
#include "support/tensors.h"

/* The JSON of one part, and of each. */
const char *part_of(const char *target, size_t index, size_t count);
ckpt_strings parts_of(const char *target, size_t count);

uint64_t bytes_read_by(const char *part);

/* With no options of its own, unless `options` are given. Valid until the next merge. */
const ckpt_report *merged(ckpt_strings parts, const ckpt_options *options);

/* The same JSON, but for the bytes read. */
void expect_same_report(const ckpt_report *report, const ckpt_report *single, const char *context);

/*
 * The merge of `count` parts gives the report of a single run. With the target gone it still gives
 * the statuses, the codes and the exit status.
 */
void expect_parts_add_up(const char *target, size_t count);

/* Exit status 2, no artifact, and a complaint with these words. */
void expect_unmerged(const ckpt_report *report, const char *words);

#endif
