/* Runs other programs. No shell ever reads their words. */
#ifndef CKPT_BASE_PROCESS_H
#define CKPT_BASE_PROCESS_H

#include <sys/types.h>

#include "base/list.h"

typedef struct {
    const char *const *words;     /* end with NULL; the first is looked for on PATH */
    const char *const *variables; /* NULL, or NAME=VALUE to set and NAME to unset, up to a NULL */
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

/*
 * A program that runs beside this process, without a terminal, and ends when this process does,
 * however that happens. Which thread started it does not matter. It starts zeroed.
 */
typedef struct {
    pid_t keeper; /* 0 unless it was started */
    int lifeline, output, log;
} ckpt_companion;

/* `words` and `variables` are as for ckpt_program. Returns 0 or an errno value. */
int ckpt_companion_start(ckpt_companion *companion, ckpt_arena *arena, const char *const *words,
                         const char *const *variables);

/* Waits for that, up to so many nanoseconds. A program that was not found has ended. */
bool ckpt_companion_has_ended(const ckpt_companion *companion, int64_t wait);

/* The start of its standard error. */
ckpt_bytes ckpt_companion_log(const ckpt_companion *companion, uint8_t *buffer, size_t capacity);

/* Ends it, and all that it has started. */
void ckpt_companion_stop(ckpt_companion *companion);

#endif
