/* A test's folder, memory and options, and its calls of the checker. */
#include <limits.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/list.h"
#include "support/support.h"

/* Criterion gives each test a process, so these belong to one test. */
static ckpt_arena arena = {.budget = SIZE_MAX / 2};
static CKPT_LIST(ckpt_report *) reports;
static ckpt_options *options;
static const char *folder;
static uint64_t random_state = 1;

/* The tests sync and truncate thousands of times, which on a disk takes minutes. */
static bool roomy_memory_folder(void)
{
    struct statvfs space;
    return statvfs("/dev/shm", &space) == 0 && !(space.f_flag & ST_NOEXEC) &&
           (uint64_t)space.f_bavail * space.f_frsize > CKPT_GIB && access("/dev/shm", W_OK) == 0;
}

void sandbox_enter(void)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/ckptcheck-test-XXXXXX",
                   roomy_memory_folder() ? "/dev/shm" : "/tmp");
    cr_assert(mkdtemp(path) && chdir(path) == 0);
    folder = text_of("%s", path);
    umask(022);
    /* No test must write into the real one, and none has receipts unless it asks for them. */
    setenv("XDG_STATE_HOME", "/dev/null/state", 1);
}

void sandbox_leave(void)
{
    CKPT_EACH (report, &reports)
        ckpt_report_free(*report);
    ckpt_options_free(options);
    if (folder && chdir("/") == 0)
        remove_path(folder);
    ckpt_arena_release(&arena);
}

ckpt_arena *test_arena(void)
{
    return &arena;
}

const char *text_of(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = ckpt_arena_vprintf(&arena, format, arguments);
    va_end(arguments);
    return text;
}

uint64_t random_below(uint64_t bound)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (uint64_t)((__uint128_t)random_state * bound >> 64);
}

ckpt_options *test_options(void)
{
    options = options ? options : ckpt_options_new();
    REQUIRE(options, "no memory for options");
    return options;
}

const ckpt_report *check(const char *target)
{
    ckpt_report *report;
    ckpt_error error = ckpt_check(test_options(), &target, target != NULL, &report);
    REQUIRE(error == CKPT_OK, "checking %s: %s", target, ckpt_error_text(error));
    REQUIRE(CKPT_PUSH(&arena, &reports, report), "no memory for the report");
    return report;
}

bool failed_starts_are_reported(void)
{
    pid_t child;
    char *words[] = {"/dev/null", NULL};
    return posix_spawn(&child, words[0], NULL, NULL, words, environ) != 0 ||
           waitpid(child, NULL, 0) != child;
}

int run_shell(const char *script, const char **output, const char **errors)
{
    /* Beside the test's folder, so that checking "." does not see them. */
    const char *paths[] = {text_of("%s.out", folder), text_of("%s.err", folder)};
    const char **texts[] = {output, errors};
    int status = system(text_of("PATH=%s:$PATH; exec >%s 2>%s; %s",
                                ckpt_shell_quote(&arena, BUILD_ROOT), paths[0], paths[1], script));
    for (size_t i = 0; i < CKPT_COUNT(paths); i++) {
        if (texts[i])
            *texts[i] = (const char *)read_file(paths[i]).data;
        remove_path(paths[i]);
    }
    REQUIRE(WIFEXITED(status), "%s was killed", script);
    return WEXITSTATUS(status);
}

int run_command(const char *arguments, const char **output, const char **errors)
{
    return run_shell(text_of("ckptcheck %s", arguments), output, errors);
}
