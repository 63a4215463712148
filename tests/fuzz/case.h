/*
 * One input of the fuzzer: what to do, and the files to do it to. It is text wherever they are:
 *
 *     ACTION
 *     --8<-- file PATH
 *     CONTENT
 *     --8<-- link PATH
 *     TEXT
 *
 * The line break before a mark belongs to the mark. Any bytes parse as some case.
 */
#ifndef TESTS_FUZZ_CASE_H
#define TESTS_FUZZ_CASE_H

#include "base/list.h"

typedef struct {
    const char *path;
    ckpt_bytes content;
    bool is_link;
} fuzz_file;

typedef struct {
    const char *action;
    CKPT_LIST(fuzz_file) files;
} fuzz_case;

/* Contents are borrowed from `bytes`. */
fuzz_case fuzz_case_parse(ckpt_arena *arena, ckpt_bytes bytes);
ckpt_bytes fuzz_case_encode(ckpt_arena *arena, const fuzz_case *input);

/* What a folder holds, or one file, in order of their paths. */
fuzz_case fuzz_case_gather(ckpt_arena *arena, const char *action, const char *path);

/* The case that a file spells out. */
fuzz_case fuzz_case_load(ckpt_arena *arena, const char *path);

/* Aborts, which both the fuzzer and the tests take as a failure. */
#define FUZZ_REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

#endif
