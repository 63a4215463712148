#include "cli/signals.h"

#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <sys/wait.h>

_Atomic int cli_caught_signal;
_Atomic pid_t cli_running_group;

static void catch_signal(int number)
{
    int saved = errno;
    pid_t group = cli_running_group;
    if (group > 0)
        kill(-group, cli_caught_signal ? SIGKILL : number);
    cli_caught_signal = number;
    errno = saved;
}

void cli_catch_signals(int flags)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = catch_signal, .sa_flags = SA_RESTART | flags};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        struct sigaction before;
        sigaction(endings[i], NULL, &before);
        if (endings[i] != SIGHUP || before.sa_handler != SIG_IGN) /* as under nohup */
            sigaction(endings[i], &action, NULL);
    }
}

int cli_status_of(int wait_status)
{
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status)
                                  : EXIT_SIGNALLED + WTERMSIG(wait_status);
}
