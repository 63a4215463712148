/* What a case can ask for. Each action holds the library to its promises with FUZZ_REQUIRE. */
#ifndef TESTS_FUZZ_ACTIONS_H
#define TESTS_FUZZ_ACTIONS_H

#include "engine/options.h"
#include "fuzz/memory_store.h"

typedef struct {
    int exit_status; /* of a check; -1 for other actions */
    bool has_findings;
    uint64_t operations; /* allocations and calls of the store */
    ckpt_map formats;    /* the names of those that gave an artifact */
} fuzz_outcome;

typedef struct {
    ckpt_arena *arena;
    const fuzz_case *input;
    const char *home;
    memory_store *store;
    ckpt_options *options; /* with that store, which has the files at "." */
    ckpt_bytes bytes;      /* of the first file, in memory of exactly their size */
    fuzz_outcome *outcome;
} fuzz_run;

typedef struct {
    const char *name; /* NULL ends a list */
    void (*perform)(const fuzz_run *run);
} fuzz_action;

extern const fuzz_action fuzz_verbs[], fuzz_parsers[], fuzz_services[], fuzz_reports[];

/* NULL if there is none. */
const fuzz_action *fuzz_action_named(const char *name);

/* `home` is a real folder, since a repair locks it. Nothing is written there. */
fuzz_outcome fuzz_perform(ckpt_arena *arena, const fuzz_case *input, const char *home);

/*
 * Again, with one of the operations failing, counted from 1. A check must then neither pass nor
 * find damage where it had found none.
 */
void fuzz_perform_failing(const fuzz_case *input, const char *home, const fuzz_outcome *undisturbed,
                          uint64_t operation);

/* For actions */

/* Nothing in the files may make a call itself fail. */
bool fuzz_succeeds(const fuzz_run *run, ckpt_error error);
ckpt_writer fuzz_require_utf8;

/* Checks a target, and fills in the outcome. */
void fuzz_check(const fuzz_run *run, const char *target);

#endif
