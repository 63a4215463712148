#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

static const struct {
    const char *option;
    ckpt_repair_flag flag;
} switches[] = {
    {"force", CKPT_REPAIR_FORCE},       {"recompile", CKPT_REPAIR_RECOMPILE},
    {"no-undo", CKPT_REPAIR_NO_UNDO},   {"undo", CKPT_REPAIR_UNDO},
    {"rollback", CKPT_REPAIR_ROLLBACK}, {"download", CKPT_REPAIR_DOWNLOAD},
};

/* Options that do not go together. */
static const char *const conflicts[][2] = {
    {"undo", "from"},       {"undo", "recompile"}, {"undo", "no-undo"},
    {"undo", "rollback"},   {"undo", "salvage"},   {"salvage", "recompile"},
    {"salvage", "python"},  {"salvage", "force"},  {"salvage", "rollback"},
    {"rollback", "python"}, {"undo", "download"},  {"salvage", "download"},
};

typedef struct {
    size_t changes, removals, refusals;
} tally;

static bool is_text_wanted(const cli *command)
{
    return !cli_value(command, "json") && !cli_value(command, "quiet");
}

static tally print_plan(const cli *command, const ckpt_repair *repair)
{
    tally steps = {0};
    const ckpt_repair_step *step;
    for (size_t i = 0; (step = ckpt_repair_step_at(repair, i)); i++) {
        ckpt_action action = ckpt_repair_step_action(step);
        bool is_refusal = action == CKPT_ACTION_HOLD || action == CKPT_ACTION_LEAVE;
        ++*(is_refusal ? &steps.refusals : &steps.changes);
        steps.removals += action == CKPT_ACTION_REMOVE;
        if (cli_value(command, "json") || (cli_value(command, "quiet") && !is_refusal))
            continue;
        cli_print_label(command, ckpt_action_name(action), CLI_STATUS_WIDTH,
                        is_refusal ? CKPT_ERROR : CKPT_NOTE);
        cli_print(stdout, "%s  %s\n", ckpt_repair_step_file(step), ckpt_repair_step_message(step));
    }
    if (cli_value(command, "json") &&
        ckpt_repair_write_json(repair, cli_write, stdout) == CKPT_ERROR_MEMORY)
        cli_complain("%s", ckpt_error_text(CKPT_ERROR_MEMORY));
    (void)fflush(stdout);
    return steps;
}

static void print_outcome(const cli *command, const ckpt_repair *repair, size_t changes)
{
    char count[CKPT_SPELLING_SIZE];
    const char *record = ckpt_repair_undo_record(repair);
    if (!is_text_wanted(command))
        return;
    printf("%s file%s ", ckpt_spell_count(changes, count), changes == 1 ? "" : "s");
    if (cli_value(command, "dry-run"))
        printf("would be changed\n");
    else if (record)
        cli_print(stdout, "changed; --undo puts back what %s holds\n", record);
    else
        printf("changed\n");
}

/* The verdict is that of a check of the files as they now are. */
static int check_again(cli *command, const ckpt_repair *repair, tally steps)
{
    ckpt_report *second = NULL;
    if (steps.changes && !cli_value(command, "dry-run")) {
        ckpt_options_set_flag(command->options, CKPT_FLAG_QUICK, false);
        second = cli_check(command, command->operands, command->operand_count);
        if (!second)
            return EXIT_TROUBLE;
    }
    /* With its broken caches, the last thing to check may have gone. */
    bool is_emptied = second && steps.removals == steps.changes && !ckpt_report_artifact(second, 0);
    int status = EXIT_SOUND;
    if (!is_emptied)
        status = cli_print_report(command, second ? second : ckpt_repair_report(repair));
    else if (cli_value(command, "json") && ckpt_report_write_json(second, cli_write, stdout))
        status = EXIT_TROUBLE;
    ckpt_report_free(second);
    return steps.refusals ? EXIT_DAMAGED : status;
}

static int carry_out(cli *command, ckpt_repair *repair)
{
    tally steps = print_plan(command, repair);
    if (ckpt_repair_trouble(repair) ||
        (!cli_value(command, "dry-run") && !ckpt_repair_apply(repair))) {
        cli_complain("%s", ckpt_repair_trouble(repair));
        if (steps.changes)
            cli_complain("nothing is worse than it was, and the same command finishes the job");
        return EXIT_TROUBLE;
    }
    if (steps.changes || cli_value(command, "undo"))
        print_outcome(command, repair, steps.changes);
    if (cli_value(command, "undo"))
        return steps.refusals ? EXIT_DAMAGED : EXIT_SOUND;
    if (steps.changes && cli_value(command, "dry-run") && !cli_value(command, "json"))
        return steps.refusals ? EXIT_DAMAGED : ckpt_report_exit_status(ckpt_repair_report(repair));
    return check_again(command, repair, steps);
}

static int mend(cli *command, const char *const *copies, size_t copy_count)
{
    unsigned flags = 0;
    for (size_t i = 0; i < sizeof switches / sizeof switches[0]; i++)
        flags |= cli_value(command, switches[i].option) ? switches[i].flag : 0;
    ckpt_repair *repair;
    cli_progress_start(command);
    ckpt_error error =
        ckpt_repair_plan(command->options, command->operand_count ? command->operands[0] : NULL,
                         copies, copy_count, flags, &repair);
    cli_progress_clear(command);
    int status = cli_failed(error) ? EXIT_TROUBLE : carry_out(command, repair);
    ckpt_repair_free(repair);
    return status;
}

static int print_salvage(const cli *command, const ckpt_salvage *salvage)
{
    int status = ckpt_salvage_exit_status(salvage);
    if (cli_value(command, "json"))
        return ckpt_salvage_write_json(salvage, cli_write, stdout) ? EXIT_TROUBLE : status;
    const char *item, *reason;
    for (size_t i = 0; (item = ckpt_salvage_loss(salvage, i, &reason)); i++) {
        cli_print_label(command, "lost", CLI_STATUS_WIDTH, CKPT_ERROR);
        cli_print(stdout, "%s  %s\n", item, reason);
    }
    if (status == EXIT_TROUBLE)
        cli_complain("%s", ckpt_salvage_summary(salvage));
    else
        cli_print(stdout, "%s\n", ckpt_salvage_summary(salvage));
    return status;
}

static int salvage(cli *command, const char *const *copies, size_t copy_count)
{
    ckpt_salvage *result;
    cli_progress_start(command);
    ckpt_error error =
        ckpt_salvage_run(command->options, command->operands[0], cli_value(command, "salvage"),
                         copies, copy_count, cli_value(command, "dry-run") != NULL, &result);
    cli_progress_clear(command);
    int status = cli_failed(error) ? EXIT_TROUBLE : print_salvage(command, result);
    ckpt_salvage_free(result);
    return status;
}

static int run(cli *command)
{
    if (command->operand_count != (cli_value(command, "python") ? 0 : 1))
        return cli_misuse(command, "name one target, or use --python[=EXE]");
    for (size_t i = 0; i < sizeof conflicts / sizeof conflicts[0]; i++)
        if (cli_value(command, conflicts[i][0]) && cli_value(command, conflicts[i][1]))
            return cli_misuse(command, "--%s does not go with --%s", conflicts[i][0],
                              conflicts[i][1]);
    const char *out = cli_value(command, "salvage");
    if (out && (!out[0] || out[strlen(out) - 1] == '/'))
        return cli_misuse(command, "--salvage takes the name of a new file or prefix");
    const char **copies = calloc(command->setting_count + 1, sizeof *copies);
    if (!copies) {
        cli_complain("%s", ckpt_error_text(CKPT_ERROR_MEMORY));
        return EXIT_TROUBLE;
    }
    size_t count = 0;
    for (size_t i = 0; i < command->setting_count; i++)
        if (strcmp(command->settings[i].option->name, "from") == 0)
            copies[count++] = command->settings[i].value;
    int status = (out ? salvage : mend)(command, copies, count);
    free((void *)copies);
    return status;
}

static const cli_option options[] = {
    {"dry-run", NULL, "print the plan and change nothing", .letter = 'n'},
    {"from", "DIR", "take good bytes from a copy, a URL or wheels; repeatable"},
    {"download", NULL, "fetch good bytes from the origin: the Hub, Git LFS or the package index"},
    {"force", NULL, "also change files that may be a newer save, and take unproven copies"},
    {"python", "EXE", "repair all that this interpreter would import", cli_add_rule,
     CKPT_RULE_PYTHON, .value_is_optional = true},
    {"recompile", NULL, "rebuild broken .pyc caches instead of removing them"},
    {"rollback", NULL, "point the run's pointer at its newest usable save"},
    {"salvage", "OUT", "write what is intact to a new artifact, and list what is lost"},
    {"undo", NULL, "put back what earlier repairs replaced"},
    {"no-undo", NULL, "leave no undo record behind"},
    {NULL},
};

const cli_verb cli_verb_repair = {"repair", "TARGET",
                                  "mend from parity, other copies or the origin", options, run};
