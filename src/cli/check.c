#include <signal.h>

#include "cli/metrics.h"
#include "cli/signals.h"
#include "cli/transfer.h"

static int run(cli *command)
{
    if (cli_value(command, "against") && cli_value(command, "part"))
        return cli_misuse(command, "--against cannot be split with --part");
    static const char *const always_reading[] = {"against", "part", "quick", "key"};
    for (size_t i = 0; i < sizeof always_reading / sizeof *always_reading; i++)
        if (cli_value(command, "older-than") && cli_value(command, always_reading[i]))
            return cli_misuse(command, "--older-than cannot be combined with --%s",
                              always_reading[i]);
    if (cli_value(command, "metrics") &&
        (cli_value(command, "against") || cli_value(command, "part")))
        return cli_misuse(command, "--metrics goes with neither --against nor --part");
    if (cli_value(command, "against"))
        return cli_compare(command, cli_value(command, "against"));
    if (command->operand_count == 0 && !cli_value(command, "python"))
        return cli_misuse(command, "name something to check");
    if (cli_value(command, "part"))
        return cli_check_part(command, cli_value(command, "part"));
    if (cli_value(command, "older-than"))
        cli_catch_signals((int)SA_RESETHAND);
    ckpt_report *report = cli_check(command, command->operands, command->operand_count);
    int status = report ? cli_print_report(command, report) : EXIT_TROUBLE;
    if (!cli_write_check_metrics(command, report) && status == EXIT_SOUND)
        status = EXIT_TROUBLE;
    ckpt_report_free(report);
    return status;
}

static const cli_option options[] = {
    {"python", "EXE", "check all that this interpreter would import", cli_add_rule,
     CKPT_RULE_PYTHON, .value_is_optional = true},
    {"older-than", "TIME", "read only what has not passed within this time", cli_set_time,
     CKPT_NUMBER_OLDER_THAN_MS},
    {"against", "DIR", "compare the target with these local files, of which it is a copy"},
    {"part", "I/N", "read share I of N, or auto, and report in JSON for merge"},
    {"metrics", "FILE", "also write the outcome there, for Prometheus"},
    {NULL},
};

const cli_verb cli_verb_check = {"check", "TARGET...",
                                 "verify files, checkpoint prefixes, folders, archives and URLs",
                                 options, run};
