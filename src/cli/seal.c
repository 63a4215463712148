#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

enum { MOST_PERCENT = 100 };

/* 0 unless it is "5" or "5%" within range. */
static unsigned parse_percent(const char *text)
{
    char *end;
    unsigned long percent = strtoul(text, &end, 10);
    bool is_valid = text[0] >= '0' && text[0] <= '9' && (!end[0] || strcmp(end, "%") == 0);
    return is_valid && percent <= MOST_PERCENT ? (unsigned)percent : 0;
}

static ckpt_error configure(const cli *command, ckpt_seal_options *how)
{
    static const char *const flags[] = {[CKPT_SEAL_FAST] = "fast",
                                        [CKPT_SEAL_SUMS] = "sums",
                                        [CKPT_SEAL_FORCE] = "force",
                                        [CKPT_SEAL_NO_PARITY] = "no-parity"};
    const char *parity = cli_value(command, "parity"), *key = cli_value(command, "key");
    ckpt_error error = ckpt_seal_options_set_parity(how, parity ? parse_percent(parity) : 0);
    for (ckpt_seal_flag_id id = 0; !error && id < sizeof flags / sizeof *flags; id++)
        error = ckpt_seal_options_set_flag(how, id, cli_value(command, flags[id]) != NULL);
    return error || !key ? error
                         : ckpt_seal_options_set_key(how, key, getenv("CKPTCHECK_KEY_PASSWORD"));
}

static void print_outputs(const cli *command, const ckpt_sealing *sealing)
{
    size_t count = 0;
    while (ckpt_sealing_file(sealing, count))
        count++;
    char spelled[2][CKPT_SPELLING_SIZE];
    cli_print_label(command, "sealed", CLI_STATUS_WIDTH, CKPT_NOTE);
    printf("%s file%s, %s:", ckpt_spell_count(count, spelled[0]), count == 1 ? "" : "s",
           ckpt_spell_size(ckpt_sealing_size(sealing), spelled[1]));
    for (size_t i = 0; ckpt_sealing_output(sealing, i); i++)
        cli_print(stdout, "%s %s", i ? "," : "", ckpt_sealing_output(sealing, i));
    printf("\n");
}

static int print_sealing(const cli *command, const ckpt_sealing *sealing)
{
    cli_print_report(command, ckpt_sealing_report(sealing));
    if (ckpt_sealing_output(sealing, 0) && !cli_value(command, "json") &&
        !cli_value(command, "quiet"))
        print_outputs(command, sealing);
    if (ckpt_sealing_failure(sealing))
        cli_complain("%s", ckpt_sealing_failure(sealing));
    return ckpt_sealing_exit_status(sealing);
}

static int seal(cli *command, const ckpt_seal_options *how, const char *target)
{
    ckpt_sealing *sealing = NULL;
    cli_progress_start(command);
    ckpt_error error = ckpt_write_seal(command->options, how, target, &sealing);
    cli_progress_clear(command);
    int status = cli_failed(error) ? EXIT_TROUBLE : print_sealing(command, sealing);
    ckpt_sealing_free(sealing);
    return status;
}

/* One target that fails does not keep the others from their seals. Damage outranks trouble. */
static int seal_each(cli *command, const ckpt_seal_options *how)
{
    int worst = EXIT_SOUND;
    for (size_t i = 0; i < command->operand_count; i++) {
        int status = seal(command, how, command->operands[i]);
        worst = worst == EXIT_DAMAGED || status == EXIT_SOUND ? worst : status;
    }
    return worst;
}

static int run(cli *command)
{
    const char *parity = cli_value(command, "parity");
    if (command->operand_count == 0)
        return cli_misuse(command, "name a file, prefix or folder");
    if (parity && !parse_percent(parity))
        return cli_misuse(command, "--parity takes a whole percentage from 1 to 100, such as 5%%");
    if (parity && cli_value(command, "no-parity"))
        return cli_misuse(command, "--parity and --no-parity contradict each other");
    if (cli_value(command, "quick"))
        return cli_misuse(command, "sealing reads every byte, so --quick does not apply");
    if (cli_value(command, "fast") && (cli_value(command, "sums") || cli_value(command, "key")))
        return cli_misuse(command, "--sums and --key need the SHA-256 that --fast leaves out");
    ckpt_seal_options *how = ckpt_seal_options_new();
    ckpt_error error = how ? configure(command, how) : CKPT_ERROR_MEMORY;
    int status = cli_failed(error) ? EXIT_TROUBLE : seal_each(command, how);
    ckpt_seal_options_free(how);
    return status;
}

static const cli_option options[] = {
    {"parity", "PERCENT", "also write parity, from which about that share can be rebuilt"},
    {"no-parity", NULL, "drop the parity of the seal that is being replaced"},
    {"fast", NULL, "record CRCs only, and no SHA-256"},
    {"sums", NULL, "also write a SHA256SUMS for sha256sum -c"},
    {"key", "KEY.pem", "also sign, with this private key"},
    {"force", NULL, "accept files that differ from the seal that is being replaced"},
    {NULL},
};

const cli_verb cli_verb_seal = {
    "seal", "TARGET...", "record checksums; optionally parity and a signature", options, run};
