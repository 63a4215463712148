#include "cli/hook.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/signals.h"

enum { OWN_VARIABLES = 5 };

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

/* In memory, since a full disk is a common reason for a bad save. NULL with errno. */
static FILE *report_file(const ckpt_report *report)
{
    int descriptor = memfd_create("report.jsonl", MFD_CLOEXEC);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (!file && descriptor >= 0)
        close(descriptor);
    if (file && report) {
        ckpt_report_write_json(report, cli_write, file);
        (void)fflush(file);
    }
    return file;
}

static void write_codes(FILE *stream, const ckpt_report *report)
{
    uint64_t seen = 0;
    const ckpt_artifact *artifact;
    const ckpt_finding *finding;
    for (size_t i = 0; report && (artifact = ckpt_report_artifact(report, i)); i++)
        for (size_t j = 0; (finding = ckpt_artifact_finding(artifact, j)); j++) {
            uint64_t bit = UINT64_C(1) << ckpt_finding_code(finding);
            if (!cli_is_of_note(finding) || (seen & bit))
                continue;
            (void)fprintf(stream, "%s%s", seen ? "," : "",
                          ckpt_code_name(ckpt_finding_code(finding)));
            seen |= bit;
        }
}

/* Our variables, each ended by a NUL. NULL if memory is short. */
static char *own_variables(const cli_event *event, FILE *report)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return NULL;
    (void)fprintf(stream, "CKPTCHECK_PATH=%s%cCKPTCHECK_VERDICT=%s%c", event->path, 0,
                  event->verdict, 0);
    (void)fprintf(stream, "CKPTCHECK_REPORT=/proc/%d/fd/%d%cCKPTCHECK_CODES=", getpid(),
                  fileno(report), 0);
    write_codes(stream, event->report);
    (void)fprintf(stream, "%cCKPTCHECK_MESSAGE=", 0);
    cli_print(stream, "%s", event->message);
    bool has_failed = ferror(stream);
    if (fclose(stream) == 0 && !has_failed)
        return text;
    free(text);
    return NULL;
}

/* Text travels in the environment, so that none can become a command. setenv would keep it all. */
static int start(const char *script, const cli_event *event, FILE *report, int output, pid_t *child)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **variables = calloc(count + OWN_VARIABLES + 1, sizeof *variables);
    char *own = own_variables(event, report), *next = own;
    int error = ENOMEM;
    if (variables && own) {
        /* Of two with one name, a shell takes the last. */
        memcpy(variables, environ, count * sizeof *variables);
        for (size_t i = 0; i < OWN_VARIABLES; i++, next += strlen(next) + 1)
            variables[count + i] = next;
        error = spawn_shell(script, variables, output, child);
    }
    free(own);
    free(variables);
    return error;
}

static int wait_for(pid_t child)
{
    cli_running_group = child;
    if (cli_caught_signal)
        kill(-child, cli_caught_signal);
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    cli_running_group = 0;
    return cli_status_of(status);
}

bool cli_run_hook(const cli *command, const char *option, const cli_event *event)
{
    const char *script = cli_value(command, option);
    if (!script || cli_caught_signal)
        return !script;
    pid_t child = 0;
    int output = cli_value(command, "json") ? STDERR_FILENO : STDOUT_FILENO;
    FILE *report = report_file(event->report);
    int error = report ? start(script, event, report, output, &child) : errno;
    int status = error ? 0 : wait_for(child);
    if (report)
        (void)fclose(report);
    if (error)
        cli_complain("--%s could not be started: %s", option, strerror(error));
    else if (status != 0 && !cli_caught_signal)
        cli_complain("--%s failed for %s with status %d", option, event->path, status);
    return status == 0 || !cli_caught_signal;
}
