#include <signal.h>

#include "cli/signals.h"
#include "cli/transfer.h"

static int run(cli *command)
{
    if (command->operand_count != 2)
        return cli_misuse(command, "name one file, prefix or folder, and then a URL or a folder");
    if (!cli_suits_gate(command))
        return EXIT_TROUBLE;
    ckpt_options_set_flag(command->options, CKPT_FLAG_MOSTLY_RECOGNISED, true);
    ckpt_transfer *transfer;
    /* The first signal lets unfinished uploads be aborted; a second one does not wait for that. */
    cli_catch_signals((int)SA_RESETHAND);
    cli_progress_start(command);
    unsigned flags = (cli_value(command, "force") ? CKPT_PUSH_FORCE : 0) |
                     (cli_value(command, "dry-run") ? CKPT_PUSH_DRY_RUN : 0);
    ckpt_error error =
        ckpt_push(command->options, command->operands[0], command->operands[1], flags, &transfer);
    return cli_finish_copy(command, error, transfer,
                           "another push skips the files that have arrived", cli_print_copy);
}

static const cli_option options[] = {
    {"force", NULL, "replace saves that differ, and let a pointer move back"},
    {"dry-run", NULL, "say what would be sent, skipped or refused, and write nothing",
     .letter = 'n'},
    {"deep", NULL, "read back what is in the bucket", cli_set_flag, CKPT_FLAG_DEEP},
    {"older-than", "TIME", "read again what was last read this long ago", cli_set_time,
     CKPT_NUMBER_OLDER_THAN_MS},
    {NULL},
};

const cli_verb cli_verb_push = {"push", "TARGET URL", "upload, gated, and confirmed by the bucket",
                                options, run};
