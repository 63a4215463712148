#include <string.h>
#include <unistd.h>

#include "cli/cli.h"

typedef struct {
    size_t usable, unusable;
    bool is_undecided;
} tally;

static void print_usable(const cli *command, const char *path, const ckpt_report *report)
{
    if (cli_value(command, "json")) {
        ckpt_report_write_json(report, cli_write, stdout);
        return;
    }
    /* A script needs it exactly as it is, but it must not act on a terminal. */
    if (isatty(STDOUT_FILENO))
        cli_print(stdout, "%s", path);
    else
        printf("%s", path);
    printf("%c", cli_value(command, "null") ? '\0' : '\n');
    char reading[CLI_READING_SIZE];
    if (!cli_value(command, "quiet") && cli_spell_reading(command, report, reading))
        cli_complain("%s is %s; %s", path,
                     ckpt_status_name(ckpt_report_count(report, CKPT_WELLFORMED) ? CKPT_WELLFORMED
                                                                                 : CKPT_VERIFIED),
                     reading);
}

static void consider(cli *command, const ckpt_saves *saves, size_t index, tally *seen)
{
    const char *path = ckpt_saves_path(saves, index);
    ckpt_report *report;
    command->started = cli_seconds();
    ckpt_error error = ckpt_saves_check(saves, index, &report);
    cli_progress_clear(command);
    if (error) {
        cli_complain("%s: %s", path, ckpt_error_text(error));
        seen->is_undecided = true;
        return;
    }
    for (size_t i = 0; !cli_value(command, "quiet") && ckpt_report_notice(report, i); i++)
        cli_complain("%s", ckpt_report_notice(report, i));
    ckpt_usability usability = ckpt_report_usability(report);
    /* Falling back past a save that may be good would throw its training away. */
    seen->is_undecided = usability == CKPT_UNDECIDED && seen->usable == 0;
    seen->usable += usability == CKPT_USABLE;
    seen->unusable += usability == CKPT_UNUSABLE;
    if (usability == CKPT_USABLE)
        print_usable(command, path, report);
    else if (seen->is_undecided || !cli_value(command, "quiet"))
        cli_explain_save(seen->is_undecided ? "cannot judge" : "passed over", path, report);
    ckpt_report_free(report);
}

static int choose(cli *command, const ckpt_saves *saves)
{
    const char *folder = command->operands[0];
    if (ckpt_saves_doubt(saves)) {
        cli_complain("%s", ckpt_saves_doubt(saves));
        return EXIT_TROUBLE;
    }
    tally seen = {0};
    size_t count = 0;
    for (; ckpt_saves_path(saves, count) && !seen.is_undecided; count++)
        if (seen.usable == 0 || cli_value(command, "all"))
            consider(command, saves, count, &seen);
    if (seen.is_undecided)
        return EXIT_TROUBLE;
    if (seen.usable || (count == 0 && cli_value(command, "allow-none")))
        return EXIT_SOUND;
    bool may_hold_secrets = strstr(folder, "http") == folder && strpbrk(folder, "?@");
    cli_complain("%s holds no %s", may_hold_secrets ? "the URL" : folder,
                 count ? "usable save" : "save");
    return seen.unusable ? EXIT_DAMAGED : EXIT_TROUBLE;
}

static int run(cli *command)
{
    if (command->operand_count != 1)
        return cli_misuse(command, "name one folder");
    ckpt_saves *saves;
    cli_progress_start(command);
    ckpt_error error = ckpt_saves_find(command->options, command->operands[0], &saves);
    cli_progress_clear(command);
    int status = cli_failed(error) ? EXIT_TROUBLE : choose(command, saves);
    ckpt_saves_free(saves);
    return status;
}

static const cli_option options[] = {
    {"all", NULL, "print every usable save, the newest first"},
    {"allow-none", NULL, "succeed, printing nothing, if the run has never saved"},
    {"null", NULL, "end each path with a NUL, not a newline", .letter = '0'},
    {NULL},
};

const cli_verb cli_verb_latest = {"latest", "DIR", "print the newest usable checkpoint", options,
                                  run};
