#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"

enum { STREAMS = 3, READ_SIZE = 32 * 1024, KEPT_ERROR_SIZE = 4096, SIGNALLED = 128 };

typedef struct {
    int ours[STREAMS], theirs[STREAMS]; /* ends of pipes, by the number of the stream */
    uint8_t error_output[KEPT_ERROR_SIZE];
    size_t error_size;
} streams;

static void close_all(int descriptors[STREAMS])
{
    for (int i = 0; i < STREAMS; i++) {
        if (descriptors[i] >= 0)
            close(descriptors[i]);
        descriptors[i] = -1;
    }
}

/* The input fits the pipe, so it is written before the program starts, and no SIGPIPE can come. */
static int open_streams(streams *pipes, ckpt_bytes input)
{
    for (int i = 0; i < STREAMS; i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0)
            return errno;
        pipes->ours[i] = ends[i == STDIN_FILENO];
        pipes->theirs[i] = ends[i != STDIN_FILENO];
    }
    if (input.size > PIPE_BUF)
        return E2BIG;
    if (input.size && write(pipes->ours[STDIN_FILENO], input.data, input.size) < 0)
        return errno;
    close(pipes->ours[STDIN_FILENO]);
    pipes->ours[STDIN_FILENO] = -1;
    return 0;
}

static bool is_overridden(const char *setting, const char *const *variables)
{
    size_t size = strcspn(setting, "=");
    for (; *variables; variables++)
        if (strcspn(*variables, "=") == size && memcmp(*variables, setting, size) == 0)
            return true;
    return false;
}

/* NULL if memory is short. */
static char *const *environment_with(ckpt_arena *arena, const char *const *variables)
{
    ckpt_strings all = {0};
    bool is_whole = true;
    for (char **setting = environ; setting && *setting; setting++)
        if (!is_overridden(*setting, variables))
            is_whole &= CKPT_PUSH(arena, &all, *setting);
    for (; *variables; variables++)
        if (strchr(*variables, '='))
            is_whole &= CKPT_PUSH(arena, &all, *variables);
    return is_whole && CKPT_PUSH(arena, &all, NULL) ? (char *const *)all.items : NULL;
}

static int start(ckpt_arena *arena, const ckpt_program *program, const int theirs[STREAMS],
                 const posix_spawnattr_t *attributes, pid_t *child)
{
    static const char *const none[] = {NULL};
    char *const *variables =
        environment_with(arena, program->variables ? program->variables : none);
    posix_spawn_file_actions_t actions;
    int error = variables ? posix_spawn_file_actions_init(&actions) : ENOMEM;
    if (error)
        return error;
    for (int i = 0; !error && i < STREAMS; i++)
        error = posix_spawn_file_actions_adddup2(&actions, theirs[i], i);
    if (!error)
        error = posix_spawnp(child, program->words[0], &actions, attributes,
                             (char *const *)program->words, variables);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static int drain(const ckpt_program *program, streams *pipes)
{
    struct pollfd waits[] = {{pipes->ours[STDOUT_FILENO], POLLIN},
                             {pipes->ours[STDERR_FILENO], POLLIN}};
    uint8_t buffer[READ_SIZE];
    while (waits[0].fd >= 0 || waits[1].fd >= 0) {
        int ready = poll(waits, CKPT_COUNT(waits), -1);
        if (ready < 0 && errno != EINTR)
            return errno;
        for (size_t i = 0; ready > 0 && i < CKPT_COUNT(waits); i++) {
            if (!waits[i].revents)
                continue;
            ssize_t count = read(waits[i].fd, buffer, sizeof buffer);
            if (count < 0 && errno != EINTR)
                return errno;
            if (count == 0)
                waits[i].fd = -1;
            else if (count > 0 && i == 1)
                ckpt_bytes_keep_last(pipes->error_output, KEPT_ERROR_SIZE, &pipes->error_size,
                                     (ckpt_bytes){buffer, (size_t)count});
            else if (count > 0 && program->sink &&
                     !program->sink(program->context, (ckpt_bytes){buffer, (size_t)count}))
                return ECANCELED;
        }
    }
    return 0;
}

static int status_of(pid_t child)
{
    int status;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            return -1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status);
}

ckpt_program_end ckpt_program_run(ckpt_arena *arena, const ckpt_program *program)
{
    streams pipes = {{-1, -1, -1}, {-1, -1, -1}};
    ckpt_program_end end = {open_streams(&pipes, program->input), -1};
    pid_t child = -1;
    if (!end.error)
        end.error = start(arena, program, pipes.theirs, NULL, &child);
    close_all(pipes.theirs);
    bool has_started = !end.error;
    if (has_started)
        end.error = drain(program, &pipes);
    if (has_started && end.error)
        kill(child, SIGKILL);
    close_all(pipes.ours);
    if (has_started)
        end.status = status_of(child);
    end.error_output = ckpt_arena_text(arena, (ckpt_bytes){pipes.error_output, pipes.error_size});
    return end;
}

/*
 * The kernel's signal for a parent's death comes when the thread ends that started the child, and
 * misses that child's children. So a shell keeps watch, in a session of its own, until its input
 * ends: this process alone holds the other end of that.
 */
static const char keeper_script[] = "\"$@\" </dev/null & exec >/dev/null 2>&1; trap '' TERM; "
                                    "read -r _; kill -TERM 0; wait; kill -KILL 0";

static int start_keeper(ckpt_arena *arena, const ckpt_program *program, const int theirs[STREAMS],
                        pid_t *keeper)
{
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    int error = posix_spawnattr_init(&attributes);
    if (error)
        return error;
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    /* Without a session of its own, the keeper's signals would reach the caller. */
    error = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK |
                                                      POSIX_SPAWN_SETSIGDEF);
    if (!error)
        error = start(arena, program, theirs, &attributes, keeper);
    posix_spawnattr_destroy(&attributes);
    return error;
}

/* The log is a file, so the program never waits for somebody to read it. */
static int open_companion_streams(streams *ends)
{
    for (int i = STDIN_FILENO; i <= STDOUT_FILENO; i++) {
        int pair[2];
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
            return errno;
        ends->ours[i] = pair[0];
        ends->theirs[i] = pair[1];
    }
    ends->ours[STDERR_FILENO] = ckpt_open_in_memory();
    if (ends->ours[STDERR_FILENO] < 0)
        return errno;
    ends->theirs[STDERR_FILENO] = fcntl(ends->ours[STDERR_FILENO], F_DUPFD_CLOEXEC, STREAMS);
    return ends->theirs[STDERR_FILENO] < 0 ? errno : 0;
}

int ckpt_companion_start(ckpt_companion *companion, ckpt_arena *arena, const char *const *words,
                         const char *const *variables)
{
    const char *const shell[] = {"/bin/sh", "-c", keeper_script, "ckptcheck"};
    ckpt_strings all = {0};
    for (size_t i = 0; i < CKPT_COUNT(shell); i++)
        (void)CKPT_PUSH(arena, &all, shell[i]);
    for (; *words; words++)
        (void)CKPT_PUSH(arena, &all, *words);
    if (!CKPT_PUSH(arena, &all, NULL) || arena->state != CKPT_ARENA_OK)
        return ENOMEM;
    streams ends = {{-1, -1, -1}, {-1, -1, -1}};
    pid_t keeper = 0;
    int error = open_companion_streams(&ends);
    if (!error)
        error = start_keeper(arena, &(ckpt_program){all.items, variables}, ends.theirs, &keeper);
    close_all(ends.theirs);
    if (error)
        close_all(ends.ours);
    else
        *companion = (ckpt_companion){keeper, ends.ours[STDIN_FILENO], ends.ours[STDOUT_FILENO],
                                      ends.ours[STDERR_FILENO]};
    return error;
}

static bool is_hung_up(int socket, int64_t wait)
{
    struct pollfd end = {socket, POLLRDHUP};
    return poll(&end, 1, (int)(wait / CKPT_MILLISECOND)) > 0;
}

bool ckpt_companion_has_ended(const ckpt_companion *companion, int64_t wait)
{
    return is_hung_up(companion->output, wait);
}

ckpt_bytes ckpt_companion_log(const ckpt_companion *companion, uint8_t *buffer, size_t capacity)
{
    ssize_t size = pread(companion->log, buffer, capacity, 0);
    return (ckpt_bytes){buffer, size > 0 ? (size_t)size : 0};
}

void ckpt_companion_stop(ckpt_companion *companion)
{
    if (!companion->keeper)
        return;
    /* Unlike closing, this also reaches the copies that forks of this process have. */
    shutdown(companion->lifeline, SHUT_WR);
    if (!is_hung_up(companion->lifeline, CKPT_SECOND))
        kill(-companion->keeper, SIGKILL);
    status_of(companion->keeper);
    close_all((int[]){companion->lifeline, companion->output, companion->log});
    *companion = (ckpt_companion){0};
}
