/* Ending long work cleanly on SIGINT, SIGTERM and SIGHUP. */
#ifndef CLI_SIGNALS_H
#define CLI_SIGNALS_H

#include <sys/types.h>

/* As a shell reports the end of a command by a signal. */
enum { EXIT_SIGNALLED = 128 };

/* The last one caught, or 0. The library's threads read it too. */
extern _Atomic int cli_caught_signal;

/* A process group that gets the signal too, or 0. If it holds out, the next one kills it. */
extern _Atomic pid_t cli_running_group;

/* `flags` are those of sigaction. */
void cli_catch_signals(int flags);

/* The exit status of a shell for what waitpid gave. */
int cli_status_of(int wait_status);

#endif
