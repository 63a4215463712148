/* Transfers, for people. */
#include "cli/transfer.h"

#include "cli/signals.h"

/* Without -v, so many files of one kind are named. */
enum { MOST_NAMED = 20, LABEL_WIDTH = 13, OUTCOME_COUNT = CKPT_OUTCOME_MENDED + 1 };

bool cli_suits_gate(const cli *command)
{
    if (cli_value(command, "quick"))
        cli_misuse(command, "--quick does not pass the gate, which reads every byte");
    return !cli_value(command, "quick");
}

static bool names_another(const cli *command, size_t *named, const char *label)
{
    if (++*named == MOST_NAMED + 1 && !cli_value(command, "verbose"))
        printf("%-*sand more, which -v lists\n", LABEL_WIDTH, label);
    return *named <= MOST_NAMED || cli_value(command, "verbose");
}

void cli_print_gate(const cli *command, const ckpt_transfer *transfer)
{
    const ckpt_report *report = ckpt_transfer_report(transfer);
    if (cli_value(command, "json")) {
        cli_print_remarks(report, 0);
        return;
    }
    bool lists = !cli_value(command, "verbose") && !cli_value(command, "quiet");
    const char *path;
    for (size_t i = 0, named = 0; lists && (path = ckpt_report_unrecognised(report, i)); i++)
        if (names_another(command, &named, "unrecognised"))
            cli_print(stdout, "unrecognised %s\n", path);
    cli_print_report(command, report);
}

static void print_file(const cli *command, const ckpt_transfer_file *file, size_t *named)
{
    static const ckpt_severity severities[] = {
        [CKPT_OUTCOME_UNCONFIRMED] = CKPT_WARNING, [CKPT_OUTCOME_LEFT] = CKPT_WARNING,
        [CKPT_OUTCOME_MISSING] = CKPT_ERROR,       [CKPT_OUTCOME_DIFFERENT] = CKPT_ERROR,
        [CKPT_OUTCOME_CHANGED] = CKPT_TROUBLE,     [CKPT_OUTCOME_FAILED] = CKPT_TROUBLE,
        [CKPT_OUTCOME_MENDED] = CKPT_WARNING};
    ckpt_transfer_outcome outcome = ckpt_transfer_file_outcome(file);
    bool lists_all = cli_value(command, "verbose") || cli_value(command, "dry-run");
    ckpt_severity least = lists_all ? CKPT_NOTE : CKPT_WARNING;
    if (severities[outcome] < (cli_value(command, "quiet") ? CKPT_TROUBLE : least) ||
        !names_another(command, &named[outcome], ckpt_outcome_name(outcome)))
        return;
    const char *place = ckpt_transfer_file_destination(file);
    const char *message = ckpt_transfer_file_message(file);
    if (!place || outcome == CKPT_OUTCOME_CHANGED)
        place = ckpt_transfer_file_path(file);
    cli_print_label(command, ckpt_outcome_name(outcome), LABEL_WIDTH, severities[outcome]);
    cli_print(stdout, "%s%s%s\n", place, message ? ": " : "", message ? message : "");
}

void cli_print_files(const cli *command, const ckpt_transfer *transfer, bool sums_up)
{
    size_t named[OUTCOME_COUNT] = {0}, counts[OUTCOME_COUNT] = {0}, count = 0;
    uint64_t size = 0;
    bool is_addressed = false;
    const ckpt_transfer_file *file;
    if (cli_value(command, "json"))
        return;
    for (size_t i = 0; (file = ckpt_transfer_file_at(transfer, i)); i++)
        is_addressed |= ckpt_transfer_file_destination(file) != NULL;
    for (; (file = ckpt_transfer_file_at(transfer, count)); count++) {
        ckpt_transfer_outcome outcome = ckpt_transfer_file_outcome(file);
        if (outcome == CKPT_OUTCOME_CHANGED || (sums_up && is_addressed))
            print_file(command, file, named);
        counts[outcome]++;
        size += ckpt_transfer_file_size(file);
    }
    if (!sums_up || !is_addressed || cli_value(command, "quiet"))
        return;
    char spelled[2][CKPT_SPELLING_SIZE];
    printf("%s file%s, %s", ckpt_spell_count(count, spelled[0]), count == 1 ? "" : "s",
           ckpt_spell_size(size, spelled[1]));
    const char *separator = ": ";
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        cli_print_tally(counts[i], ckpt_outcome_name((ckpt_transfer_outcome)i), &separator);
    printf("\n");
}

int cli_end_transfer(const cli *command, const ckpt_transfer *transfer)
{
    int status = ckpt_transfer_exit_status(transfer);
    if (cli_value(command, "json") &&
        ckpt_transfer_write_json(transfer, cli_write, stdout) == CKPT_ERROR_MEMORY) {
        cli_complain("%s", ckpt_error_text(CKPT_ERROR_MEMORY));
        status = status == EXIT_SOUND ? EXIT_TROUBLE : status;
    }
    if (ckpt_transfer_failure(transfer))
        cli_complain("%s", ckpt_transfer_failure(transfer));
    return status;
}

void cli_print_copy(const cli *command, const ckpt_transfer *transfer)
{
    cli_print_gate(command, transfer);
    cli_print_files(command, transfer, true);
}

int cli_finish_copy(cli *command, ckpt_error error, ckpt_transfer *transfer, const char *advice,
                    void (*print)(const cli *, const ckpt_transfer *))
{
    cli_progress_clear(command);
    if (error == CKPT_ERROR_CANCELLED) {
        cli_complain("interrupted; %s", advice);
        return EXIT_SIGNALLED + cli_caught_signal;
    }
    if (cli_failed(error))
        return EXIT_TROUBLE;
    print(command, transfer);
    int status = cli_end_transfer(command, transfer);
    ckpt_transfer_free(transfer);
    return status;
}

int cli_compare(cli *command, const char *original)
{
    if (command->operand_count != 1 || cli_value(command, "python"))
        return cli_misuse(command, "with --against, name one copy");
    if (cli_value(command, "quick"))
        return cli_misuse(command, "--against compares every byte, so --quick does not apply");
    ckpt_transfer *transfer;
    cli_progress_start(command);
    ckpt_error error = ckpt_compare(command->options, command->operands[0], original, &transfer);
    cli_progress_clear(command);
    if (cli_failed(error))
        return EXIT_TROUBLE;
    int shown = cli_print_report(command, ckpt_transfer_report(transfer));
    int status = ckpt_transfer_exit_status(transfer);
    if (ckpt_transfer_failure(transfer))
        cli_complain("%s", ckpt_transfer_failure(transfer));
    ckpt_transfer_free(transfer);
    return status == EXIT_SOUND ? shown : status;
}
