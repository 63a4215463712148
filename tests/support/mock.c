#include "support/mock.h"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

/* Nothing listens there, so a test that forgets its endpoint fails without leaving the machine. */
#define NOWHERE "http://127.0.0.1:1"

static bool concerns_services(const char *variable)
{
    static const char *const patterns[] = {
        "AWS_*",       "GOOGLE_*",   "GCE_*",          "CLOUDSDK_*", "HF_*",
        "HUGGING*",    "RCLONE_*",   "TRANSFORMERS_*", "XDG_*",      "*_[Pp][Rr][Oo][Xx][Yy]",
        "*_CA_BUNDLE", "SSL_CERT_*", "CKPTCHECK_*",    NULL};
    return ckpt_text_matches_any(variable, patterns);
}

void mock_isolate(void)
{
    static const char *const settings[][2] = {
        {"AWS_ENDPOINT_URL", NOWHERE},
        {"AWS_EC2_METADATA_DISABLED", "true"},
        {"AWS_EC2_METADATA_SERVICE_ENDPOINT", NOWHERE},
        {"STORAGE_EMULATOR_HOST", NOWHERE},
        {"NO_GCE_CHECK", "true"},
        {"GCE_METADATA_HOST", "127.0.0.1:1"},
        {"HF_ENDPOINT", NOWHERE},
        {"HOME", "/nonexistent"},
        {"CKPTCHECK_HTTP_ATTEMPTS", "4"},
        {"CKPTCHECK_HTTP_BACKOFF_MS", "1"},
    };
    static bool is_isolated;
    if (is_isolated)
        return;
    is_isolated = true;
    for (size_t i = 0; environ[i];) {
        const char *name = text_of("%.*s", (int)strcspn(environ[i], "="), environ[i]);
        if (!concerns_services(name) || unsetenv(name) != 0)
            i++;
    }
    for (size_t i = 0; i < CKPT_COUNT(settings); i++)
        REQUIRE(setenv(settings[i][0], settings[i][1], 1) == 0, "no memory for a variable");
}

/* An answer is its size on a line, then its bytes. */
static const char *next_answer(mock *server)
{
    char line[32];
    REQUIRE(fgets(line, sizeof line, server->answers), "the mock has ended");
    size_t size = strtoull(line, NULL, 10);
    char *answer = ckpt_arena_array(test_arena(), size + 1, 1);
    REQUIRE(answer && fread(answer, 1, size, server->answers) == size, "the mock has ended");
    return answer;
}

mock *mock_start(const char *name, const char *settings)
{
    mock_isolate();
    int commands[2];
    int answers[2];
    REQUIRE(pipe2(commands, O_CLOEXEC) == 0 && pipe2(answers, O_CLOEXEC) == 0, "no pipes");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, commands[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, answers[1], STDOUT_FILENO);
    const char *script = text_of("%s/tests/mocks/%s.py", SOURCE_ROOT, name);
    const char *command =
        text_of("exec python3 -BES %s %s", ckpt_shell_quote(test_arena(), script), settings);
    pid_t child;
    int error = posix_spawn(&child, "/bin/sh", &actions, NULL,
                            (char *const[]){"sh", "-c", (char *)command, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(commands[0]);
    close(answers[1]);
    mock *server = CKPT_NEW(test_arena(), mock);
    REQUIRE(server && !error, "%s could not be started", script);
    server->commands = fdopen(commands[1], "w");
    server->answers = fdopen(answers[0], "r");
    server->url = next_answer(server);
    return server;
}

const char *mock_ask(mock *server, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *command = ckpt_arena_vprintf(test_arena(), format, arguments);
    va_end(arguments);
    REQUIRE(fprintf(server->commands, "%s\n", command) > 0 && fflush(server->commands) == 0,
            "the mock has ended");
    return next_answer(server);
}

void mock_fault(mock *server, const char *fault)
{
    mock_ask(server, "fault %s", fault);
}

const char *mock_log(mock *server)
{
    return mock_ask(server, "log");
}

uint64_t mock_count(mock *server, const char *pattern)
{
    return strtoull(mock_ask(server, "count %s", ckpt_shell_quote(test_arena(), pattern)), NULL,
                    10);
}

uint64_t mock_traffic(mock *server)
{
    return strtoull(mock_ask(server, "traffic"), NULL, 10);
}

void mock_reset(mock *server)
{
    mock_ask(server, "reset");
}
