#include "cli/cli.h"

typedef struct {
    cli *command;
    size_t told_count;
    bool has_usable, is_undecided;
} search;

static void print_usable(const cli *command, const char *path, const ckpt_report *report)
{
    if (cli_value(command, "json")) {
        ckpt_report_write_json(report, cli_write, stdout);
        return;
    }
    cli_print_path(path, cli_value(command, "null") ? '\0' : '\n');
    char reading[CLI_READING_SIZE];
    if (!cli_value(command, "quiet") && cli_spell_reading(report, reading))
        cli_complain("%s is %s; %s", path,
                     ckpt_status_name(ckpt_report_count(report, CKPT_WELLFORMED) ? CKPT_WELLFORMED
                                                                                 : CKPT_VERIFIED),
                     reading);
}

static bool tell(void *context, const char *path, const ckpt_report *report)
{
    search *self = context;
    cli *command = self->command;
    cli_progress_clear(command);
    for (size_t i = 0; !cli_value(command, "quiet") && ckpt_report_notice(report, i); i++)
        cli_complain("%s", ckpt_report_notice(report, i));
    ckpt_usability usability = ckpt_report_usability(report);
    bool ends_search = usability == CKPT_UNDECIDED && !self->has_usable;
    if (usability == CKPT_USABLE)
        print_usable(command, path, report);
    else if (ends_search || !cli_value(command, "quiet"))
        cli_explain_save(ends_search ? "cannot judge" : "passed over", path, report);
    self->has_usable |= usability == CKPT_USABLE;
    self->is_undecided = ends_search;
    self->told_count++;
    command->started = cli_seconds();
    return true;
}

static int choose(cli *command, const ckpt_saves *saves)
{
    const char *folder = command->operands[0];
    if (ckpt_saves_doubt(saves)) {
        cli_complain("%s", ckpt_saves_doubt(saves));
        return EXIT_TROUBLE;
    }
    search self = {command};
    ckpt_usability outcome;
    command->started = cli_seconds();
    ckpt_error error = ckpt_saves_choose(saves, tell, &self, &outcome);
    while (!error && self.has_usable && cli_value(command, "all") &&
           ckpt_saves_path(saves, self.told_count)) {
        ckpt_report *report;
        if (!(error = ckpt_saves_check(saves, self.told_count, &report)))
            tell(&self, ckpt_saves_path(saves, self.told_count), report);
        ckpt_report_free(report);
    }
    cli_progress_clear(command);
    if (error)
        cli_complain("%s: %s", ckpt_saves_path(saves, self.told_count), ckpt_error_text(error));
    else if (ckpt_saves_doubt(saves))
        cli_complain("%s", ckpt_saves_doubt(saves));
    if (error || self.is_undecided || ckpt_saves_doubt(saves))
        return EXIT_TROUBLE;
    if (outcome == CKPT_USABLE || (self.told_count == 0 && cli_value(command, "allow-none")))
        return EXIT_SOUND;
    char shown[CKPT_TARGET_SIZE];
    cli_complain("%s holds no %s", ckpt_spell_target(folder, shown),
                 self.told_count ? "usable save" : "save");
    return outcome == CKPT_UNUSABLE ? EXIT_DAMAGED : EXIT_TROUBLE;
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
