#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/signals.h"
#include "cli/transfer.h"

enum { USUAL_SETTLE_MS = 2 * 60 * 1000 };

/*
 * In a process group of its own, so that a signal reaches all that the script has started. There,
 * reading the terminal would stop it.
 */
static int spawn_shell(const char *script, char **variables, int output, pid_t *child)
{
    char *const words[] = {"sh", "-c", (char *)script, NULL};
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_init(&attributes);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    int error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    error = error ? error : posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    error = error ? error : posix_spawn(child, "/bin/sh", &actions, &attributes, words, variables);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}

/*
 * The path travels in the environment, so no file name can become a command. setenv would keep
 * every value for good.
 */
static int start_hook(const char *script, const char *path, const char *verdict, int output,
                      pid_t *child)
{
    char own[2][PATH_MAX + 64];
    (void)snprintf(own[0], sizeof own[0], "CKPTCHECK_PATH=%s", path);
    (void)snprintf(own[1], sizeof own[1], "CKPTCHECK_VERDICT=%s", verdict);
    size_t count = 0;
    while (environ[count])
        count++;
    char **variables = calloc(count + 3, sizeof *variables);
    if (!variables)
        return ENOMEM;
    /* Of two with one name, a shell takes the last. */
    memcpy(variables, environ, count * sizeof *variables);
    variables[count] = own[0];
    variables[count + 1] = own[1];
    int error = spawn_shell(script, variables, output, child);
    free(variables);
    return error;
}

/* False if a signal kept it from running to its end. */
static bool run_hook(const cli *command, const char *option, const char *path, const char *verdict)
{
    const char *script = cli_value(command, option);
    if (!script || cli_caught_signal)
        return !script;
    pid_t child = 0;
    int output = cli_value(command, "json") ? STDERR_FILENO : STDOUT_FILENO;
    int error = start_hook(script, path, verdict, output, &child);
    if (error) {
        cli_complain("--%s could not be started: %s", option, strerror(error));
        return true;
    }
    cli_running_group = child;
    if (cli_caught_signal)
        kill(-child, cli_caught_signal);
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    cli_running_group = 0;
    if (status != 0 && !cli_caught_signal)
        cli_complain("--%s failed for %s with status %d", option, path, cli_status_of(status));
    return status == 0 || !cli_caught_signal;
}

static void print_save(const cli *command, const char *path, const ckpt_report *report)
{
    ckpt_usability usability = ckpt_report_usability(report);
    bool is_usable = usability == CKPT_USABLE;
    if (cli_value(command, "json")) {
        ckpt_report_write_json(report, cli_write, stdout);
        return;
    }
    if (is_usable && cli_value(command, "quiet"))
        return;
    const ckpt_artifact *artifact;
    for (size_t i = 0; (artifact = ckpt_report_artifact(report, i)); i++)
        if (ckpt_artifact_finding(artifact, 0) || strcmp(ckpt_artifact_path(artifact), path) == 0 ||
            cli_value(command, "verbose"))
            cli_print_artifact(command, artifact);
    cli_print_verdict(command, usability);
    char text[CLI_READING_SIZE];
    const char *reading = cli_spell_reading(report, text);
    cli_print(stdout, "%s%s%s\n", path, reading ? "  " : "", reading ? reading : "");
}

static bool on_push(void *context, const char *path, const ckpt_report *report,
                    const ckpt_transfer *transfer)
{
    const cli *command = context;
    if (!path) {
        cli_complain("%s", ckpt_report_complaint(report, 0));
        return true;
    }
    if (!report) {
        cli_complain("skipped %s: it was deleted before its turn came", path);
        return true;
    }
    for (size_t i = 0; !cli_value(command, "quiet") && ckpt_report_notice(report, i); i++)
        cli_complain("%s", ckpt_report_notice(report, i));
    for (size_t i = 0; ckpt_report_complaint(report, i); i++)
        cli_complain("%s", ckpt_report_complaint(report, i));
    if (!transfer || !cli_value(command, "json"))
        print_save(command, path, report);
    if (transfer)
        cli_print_files(command, transfer, true);
    bool has_failed = transfer && cli_end_transfer(command, transfer) != EXIT_SOUND;
    if (fflush(stdout) != 0)
        return false;
    if (has_failed || ckpt_report_is_repeat(report))
        return true;
    /* After a signal, the progress callback ends the watch, which has then noted this save. */
    ckpt_usability usability = ckpt_report_usability(report);
    return run_hook(command, usability == CKPT_USABLE ? "on-usable" : "on-unusable", path,
                    ckpt_usability_name(usability));
}

static bool on_save(void *context, const char *path, const ckpt_report *report)
{
    return on_push(context, path, report, NULL);
}

/* A watch with other commands or another destination has its own work to do. */
static ckpt_error name_watch(const cli *command)
{
    static const char *const parts[] = {"on-usable", "on-unusable", "push"};
    ckpt_error error = CKPT_OK;
    for (size_t i = 0; !error && i < sizeof parts / sizeof *parts; i++) {
        const char *value = cli_value(command, parts[i]);
        error = ckpt_options_add_rule(command->options, CKPT_RULE_WATCH_NAME, value ? value : "");
    }
    return error;
}

static int run(cli *command)
{
    if (command->operand_count != 1)
        return cli_misuse(command, "name one folder");
    const char *folder = command->operands[0], *url = cli_value(command, "push");
    unsigned flags = cli_value(command, "force") ? CKPT_PUSH_FORCE : 0;
    if (url ? ckpt_is_url(folder) : flags)
        return cli_misuse(command, url ? "--push takes a local folder" : "--force needs --push");
    if (url && !cli_suits_gate(command))
        return EXIT_TROUBLE;
    if (cli_failed(name_watch(command)))
        return EXIT_TROUBLE;
    cli_catch_signals(0);
    if (!cli_value(command, "settle"))
        ckpt_options_set_number(command->options, CKPT_NUMBER_SETTLE_MS, USUAL_SETTLE_MS);
    ckpt_options_set_progress(command->options, cli_goes_on, NULL);
    ckpt_error error =
        url ? ckpt_watch_and_push(command->options, folder, url, flags, on_push, command)
            : ckpt_watch(command->options, folder, on_save, command);
    if (error == CKPT_ERROR_MEMORY)
        cli_complain("%s", ckpt_error_text(error));
    return error == CKPT_OK || error == CKPT_ERROR_CANCELLED ? EXIT_SOUND : EXIT_TROUBLE;
}

static const cli_option options[] = {
    {"on-usable", "CMD", "run a shell command, with the save in $CKPTCHECK_PATH"},
    {"on-unusable", "CMD", "the same for a save that is not usable"},
    {"push", "URL", "upload each usable save, as the verb push does"},
    {"force", NULL, "with --push, replace objects that differ"},
    {"interval", "TIME", "look this often where no event comes (default: 2s)", cli_set_time,
     CKPT_NUMBER_INTERVAL_MS},
    {"older-than", "TIME", "read again what was last read this long ago", cli_set_time,
     CKPT_NUMBER_OLDER_THAN_MS},
    {NULL},
};

const cli_verb cli_verb_watch = {"watch", "DIR", "check each save as it lands", options, run};
