#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/signals.h"
#include "cli/transfer.h"

/* As in a shell. */
enum { EXIT_NOT_EXECUTABLE = 126, EXIT_NOT_FOUND = 127 };

/* In our own process group, so that it can ask for a password at the terminal. */
static int spawn(const char *const *words, int output, const sigset_t *mask, pid_t *child)
{
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_init(&attributes);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, mask);
    int error = output == STDOUT_FILENO
                    ? 0
                    : posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!error)
        error = posix_spawnp(child, words[0], &actions, &attributes, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static int wait_and_relay(pid_t child, const sigset_t *awaited)
{
    int status = 0;
    for (pid_t ended; (ended = waitpid(child, &status, WNOHANG)) != child;) {
        siginfo_t caught;
        if (ended < 0)
            return EXIT_TROUBLE;
        int number = sigwaitinfo(awaited, &caught);
        /* A key at the terminal has reached the child already, and twice means more than once. */
        bool is_typed = (number == SIGINT || number == SIGQUIT) && caught.si_code == SI_KERNEL;
        if (number > 0 && number != SIGCHLD && !is_typed)
            kill(child, number);
    }
    return cli_status_of(status);
}

static int run_uploader(const cli *command, const char *const *words)
{
    static const int relayed[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                  SIGUSR1, SIGUSR2, SIGALRM, SIGCHLD};
    sigset_t awaited, before;
    sigemptyset(&awaited);
    for (size_t i = 0; i < sizeof relayed / sizeof *relayed; i++)
        sigaddset(&awaited, relayed[i]);
    (void)signal(SIGCHLD, SIG_DFL); /* if it were ignored, the child's status would be lost */
    (void)fflush(stdout);
    sigprocmask(SIG_BLOCK, &awaited, &before);
    pid_t child = 0;
    int error =
        spawn(words, cli_value(command, "json") ? STDERR_FILENO : STDOUT_FILENO, &before, &child);
    int status = error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
    if (error)
        cli_complain("%s could not be started: %s", words[0], strerror(error));
    else
        status = wait_and_relay(child, &awaited);
    /* What came while the child was ending was meant for it. */
    while (sigtimedwait(&awaited, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}

static ckpt_error confirm(cli *command, ckpt_transfer *transfer)
{
    const ckpt_report *report = ckpt_transfer_report(transfer);
    size_t notices = 0;
    while (ckpt_report_notice(report, notices))
        notices++;
    cli_progress_start(command);
    ckpt_error error = ckpt_gate_confirm(transfer);
    cli_progress_clear(command);
    if (error)
        return error;
    cli_print_files(command, transfer, false);
    const ckpt_artifact *copy = ckpt_transfer_copy(transfer);
    if (copy && !cli_value(command, "json") &&
        (ckpt_transfer_failure(transfer) || !cli_value(command, "quiet")))
        cli_print_artifact(command, copy);
    cli_print_remarks(report, notices);
    return CKPT_OK;
}

static int pass_through(cli *command, ckpt_transfer *transfer)
{
    int status = EXIT_SOUND;
    cli_print_gate(command, transfer);
    cli_print_files(command, transfer, false);
    if (!ckpt_transfer_failure(transfer)) {
        status = run_uploader(command, command->operands + 1);
        ckpt_error error = status == EXIT_SOUND ? confirm(command, transfer) : CKPT_OK;
        if (cli_failed(error))
            return EXIT_TROUBLE;
    }
    int own = cli_end_transfer(command, transfer);
    return status == EXIT_SOUND ? own : status;
}

static int run(cli *command)
{
    if (command->operands_before_dashes != 1 || command->operand_count < 2)
        return cli_misuse(command, "name one file, prefix or folder, then --, then the command");
    if (!cli_suits_gate(command))
        return EXIT_TROUBLE;
    ckpt_options_set_flag(command->options, CKPT_FLAG_MOSTLY_RECOGNISED, true);
    ckpt_transfer *transfer;
    cli_progress_start(command);
    ckpt_error error =
        ckpt_gate(command->options, command->operands[0], cli_value(command, "confirm"), &transfer);
    cli_progress_clear(command);
    int status = cli_failed(error) ? EXIT_TROUBLE : pass_through(command, transfer);
    ckpt_transfer_free(transfer);
    return status;
}

static const cli_option options[] = {
    {"confirm", "URL", "afterwards, compare what arrived at this URL or path"},
    {"deep", NULL, "with --confirm, read all of the copy back", cli_set_flag, CKPT_FLAG_DEEP},
    {NULL},
};

const cli_verb cli_verb_gate = {"gate", "TARGET -- CMD...",
                                "run an upload command only if the target is sound", options, run};
