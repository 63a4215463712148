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

#endif
