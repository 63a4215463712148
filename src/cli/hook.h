/* The shell commands that `watch` runs. */
#ifndef CLI_HOOK_H
#define CLI_HOOK_H

#include "cli/cli.h"

typedef struct {
    const char *path, *verdict;
    const char *message;       /* one line, not yet escaped */
    const ckpt_report *report; /* may be NULL */
} cli_event;

/*
 * Runs the value of that option, if it was given, and waits. A failure is only reported. False if a
 * signal kept it from running to its end.
 */
bool cli_run_hook(const cli *command, const char *option, const cli_event *event);

#endif
