#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"

extern const cli_verb cli_verb_check, cli_verb_list, cli_verb_latest, cli_verb_watch, cli_verb_seal,
    cli_verb_repair, cli_verb_gate, cli_verb_push, cli_verb_pull, cli_verb_merge, cli_verb_diff;

const cli_verb *const cli_verbs[] = {&cli_verb_check,  &cli_verb_list,  &cli_verb_diff,
                                     &cli_verb_latest, &cli_verb_watch, &cli_verb_seal,
                                     &cli_verb_repair, &cli_verb_gate,  &cli_verb_push,
                                     &cli_verb_pull,   &cli_verb_merge, NULL};

static const cli_verb *verb_named(const char *word)
{
    for (const cli_verb *const *verb = cli_verbs; word && *verb; verb++)
        if (strcmp(word, (*verb)->name) == 0)
            return *verb;
    return NULL;
}

static bool wants_colour(const cli *command)
{
    const char *when = cli_value(command, "color");
    if (when && strcmp(when, "auto") != 0)
        return strcmp(when, "never") != 0;
    const char *no_colour = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(no_colour && no_colour[0]) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

/* "help" and "help VERB". */
static int help(int count, char **words)
{
    const cli_verb *verb = count > 0 ? verb_named(words[0]) : NULL;
    if (verb || count == 0 || words[0][0] == '-' || strcmp(words[0], "help") == 0) {
        cli_print_help(verb);
        return EXIT_SOUND;
    }
    verb = cli_verb_like(words[0]);
    char shown[CKPT_TARGET_SIZE];
    cli_complain("there is no verb '%s'; see 'ckptcheck help%s%s'",
                 ckpt_spell_target(words[0], shown), verb ? " " : "", verb ? verb->name : "");
    return EXIT_TROUBLE;
}

/* The word may also be a file, or a prefix such as that of "sea.index". */
static bool names_nothing(const char *word)
{
    char pattern[NAME_MAX + 2];
    glob_t found;
    (void)snprintf(pattern, sizeof pattern, "%s.*", word);
    struct stat status;
    if (lstat(word, &status) == 0)
        return false;
    bool is_prefix = glob(pattern, GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    return !is_prefix;
}

static int run(cli *command, int count, char **words)
{
    if (count > 0 && strcmp(words[0], "help") == 0)
        return help(count - 1, words + 1);
    const cli_verb *named = count > 0 ? verb_named(words[0]) : NULL;
    const cli_verb *meant = count > 0 && !named ? cli_verb_like(words[0]) : NULL;
    if (meant && names_nothing(words[0])) {
        cli_complain("'%s' is neither a verb nor a file; did you mean '%s'?", words[0],
                     meant->name);
        return EXIT_TROUBLE;
    }
    command->verb = named ? named : cli_verbs[0];
    if (!cli_parse(command, count - (named != NULL), words + (named != NULL)))
        return EXIT_TROUBLE;
    if (cli_value(command, "help")) {
        cli_print_help(named);
        return EXIT_SOUND;
    }
    if (cli_value(command, "version")) {
        printf("ckptcheck %s\n", ckpt_version());
        return EXIT_SOUND;
    }
    command->colour = wants_colour(command);
    return command->verb->run(command);
}

/*
 * A file that is being written would get the number of a closed stream, and then the messages.
 * Each stand-in is opened the wrong way round, so that using it still fails.
 */
static void reserve_closed_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            (void)open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int main(int argc, char **argv)
{
    reserve_closed_streams();
    cli command = {.options = ckpt_options_new(), .started = cli_seconds()};
    int status = EXIT_TROUBLE;
    if (command.options)
        status = run(&command, argc - 1, argv + 1);
    else
        cli_complain("%s", ckpt_error_text(CKPT_ERROR_MEMORY));
    if (fflush(stdout) != 0 || ferror(stdout)) {
        cli_complain("the report could not be written: %s", strerror(errno));
        status = status == EXIT_SOUND ? EXIT_TROUBLE : status;
    }
    free(command.settings);
    free(command.operands);
    ckpt_options_free(command.options);
    return status;
}
