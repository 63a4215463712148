/* What the verbs that transfer files share. */
#ifndef CLI_TRANSFER_H
#define CLI_TRANSFER_H

#include "cli/cli.h"

/* False after saying why the options cannot open the gate. */
bool cli_suits_gate(const cli *command);

/* The report for people, with the unrecognised files that pass without a check. */
void cli_print_gate(const cli *command, const ckpt_transfer *transfer);

/* For people: the files that need a word, and with `sums_up` what became of all. */
void cli_print_files(const cli *command, const ckpt_transfer *transfer, bool sums_up);

/* Writes the JSON if that was asked for, and the failure. Returns the exit status. */
int cli_end_transfer(const cli *command, const ckpt_transfer *transfer);

/* For people: the gate's report, and what became of the files. */
void cli_print_copy(const cli *command, const ckpt_transfer *transfer);

/*
 * Ends a push or a pull: says what the library returned, frees `transfer`, and gives the exit
 * status. `advice` follows the news of an interruption.
 */
int cli_finish_copy(cli *command, ckpt_error error, ckpt_transfer *transfer, const char *advice,
                    void (*print)(const cli *, const ckpt_transfer *));

/* check --against */
int cli_compare(cli *command, const char *original);

#endif
