/* Runs another program to its end, without a shell. */
#ifndef CKPT_BASE_PROCESS_H
#define CKPT_BASE_PROCESS_H

#include "base/list.h"

typedef struct {
    const char *const *words;     /* end with NULL; the first is looked for on PATH */
    const char *const *variables; /* NULL, or NAME=VALUE to set and NAME to unset, up to a NULL */
    const char *folder;           /* to run in, or NULL */
    ckpt_bytes input;             /* at most PIPE_BUF bytes */

    /* Gets the output, and returns false to have the program killed. NULL discards it. */
    bool (*sink)(void *context, ckpt_bytes bytes);
    void *context;
} ckpt_program;

typedef struct {
    int error;  /* an errno value if it did not start; ECANCELED if the sink said stop */
    int status; /* as a shell gives it: 128 and the number for a signal */
    const char *error_output; /* the last few KiB of its standard error, in the arena */
} ckpt_program_end;

ckpt_program_end ckpt_program_run(ckpt_arena *arena, const ckpt_program *program);

static inline bool ckpt_program_succeeded(ckpt_program_end end)
{
    return !end.error && end.status == 0;
}

#endif
