/* What the tests of repair share. */
#ifndef TESTS_REPAIRING_H
#define TESTS_REPAIRING_H

#include "ckptcheck.h"
#include "seal/sealed.h"

typedef struct {
    const char *from[3];
    unsigned flags;
    bool is_dry;
} repair_request;

typedef struct {
    const char *plan;    /* a line "ACTION FILE: MESSAGE" for each step */
    const char *trouble; /* or NULL */
    size_t changes, refusals;
} repair_outcome;

/* REPAIR("run", .from = {"backup"}) */
#define REPAIR(target, ...) run_repair(target, (repair_request){__VA_ARGS__})
repair_outcome run_repair(const char *target, repair_request request);

/* No trouble and no refusal, and the plan says so much. */
void expect_mended(repair_outcome outcome, const char *says);

/* No trouble and no change, and the plan says so much. */
void expect_refused(repair_outcome outcome, const char *says);

typedef enum {
    STATE_OF_CONTENTS = 0, /* names, links, modes and bytes */
    STATE_WITH_TIMES = 1 << 0,
    STATE_WITH_RECORDS = 1 << 1,
} state_detail;

/* A line for each thing at or below the path. */
const char *state_of(const char *path, unsigned detail);
void expect_state(const char *path, unsigned detail, const char *wanted);

/* Inverts every byte of the range, and leaves the mtime alone. */
void garble(const char *path, uint64_t offset, uint64_t size);

/* Of "t". An `error` of 0 kills. False once the repair gets through before that call. */
bool stop_repair_at(uint64_t call, int error, unsigned flags);

/* Empty if the file is absent. */
ckpt_bytes contents_of(const char *folder, const char *name);

/* Each byte of the file in "t" is as in "start", or as in the folder of good files. */
void expect_old_or_good(const char *name, const char *good_folder);

/* A file that was just written to is watched for a while, which only costs a test time. */
void do_not_linger(void);

#endif
