#include <signal.h>

#include "cli/signals.h"
#include "cli/transfer.h"

/* As `latest` does: nothing but the path goes to stdout. */
static void print_latest(const cli *command, const ckpt_transfer *transfer)
{
    const ckpt_report *report;
    const ckpt_transfer_file *file;
    const char *path;
    bool is_quiet = cli_value(command, "quiet");
    for (size_t i = 0; !is_quiet && (report = ckpt_transfer_passed_over(transfer, i, &path)); i++)
        cli_explain_save("passed over", path, report);
    for (size_t i = 0; !is_quiet && (file = ckpt_transfer_file_at(transfer, i)); i++)
        if (ckpt_transfer_file_message(file) && ckpt_transfer_file_destination(file))
            cli_complain("%s: %s", ckpt_transfer_file_destination(file),
                         ckpt_transfer_file_message(file));
    report = ckpt_transfer_report(transfer);
    if (ckpt_report_artifact(report, 0) && ckpt_report_usability(report) != CKPT_USABLE)
        cli_explain_save("cannot judge", ckpt_artifact_path(ckpt_report_artifact(report, 0)),
                         report);
    if (!is_quiet)
        cli_print_remarks(report, 0);
    if (ckpt_transfer_path(transfer) && !cli_value(command, "json"))
        cli_print_path(ckpt_transfer_path(transfer), '\n');
}

static int run(cli *command)
{
    unsigned flags = (cli_value(command, "force") ? CKPT_PULL_FORCE : 0) |
                     (cli_value(command, "latest") ? CKPT_PULL_LATEST : 0) |
                     (cli_value(command, "allow-none") ? CKPT_PULL_ALLOW_NONE : 0);
    if (command->operand_count != 2)
        return cli_misuse(command, "name a URL or a path, and then a local folder");
    if (cli_value(command, "quick"))
        return cli_misuse(command, "a pull reads every byte, so --quick does not apply");
    if (flags & CKPT_PULL_ALLOW_NONE && !(flags & CKPT_PULL_LATEST))
        return cli_misuse(command, "--allow-none goes with --latest");
    ckpt_transfer *transfer;
    cli_catch_signals((int)SA_RESETHAND);
    cli_progress_start(command);
    ckpt_error error =
        ckpt_pull(command->options, command->operands[0], command->operands[1], flags, &transfer);
    return cli_finish_copy(command, error, transfer, "another pull goes on from here",
                           flags & CKPT_PULL_LATEST ? print_latest : cli_print_copy);
}

static const cli_option options[] = {
    {"latest", NULL, "bring a run's newest usable save, and print its local path"},
    {"allow-none", NULL, "with that, succeed without a path if the run has never saved"},
    {"force", NULL, "set aside sound files that differ, and let a pointer move back"},
    {"deep", NULL, "compare the files that are here byte by byte", cli_set_flag, CKPT_FLAG_DEEP},
    {NULL},
};

const cli_verb cli_verb_pull = {"pull", "URL DIR", "download, checked, and named only once usable",
                                options, run};
