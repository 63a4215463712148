#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

/* So that a device or a checkpoint, named by mistake, does not fill the memory. */
#define LARGEST_REPORT ((size_t)1 << 30)

/* Returns 0 or an errno value. The caller frees `*text` either way. */
static int read_all(FILE *stream, char **text, size_t *size)
{
    for (size_t capacity = 4096; capacity <= LARGEST_REPORT; capacity *= 2) {
        char *grown = realloc(*text, capacity);
        if (!grown)
            return ENOMEM;
        *text = grown;
        *size += fread(grown + *size, 1, capacity - *size, stream);
        if (*size < capacity)
            return ferror(stream) ? errno : 0;
    }
    return EFBIG;
}

static bool load(const char *path, char **text, size_t *size)
{
    bool is_input = strcmp(path, "-") == 0;
    FILE *stream = is_input ? stdin : fopen(path, "re");
    int error = stream ? read_all(stream, text, size) : errno;
    if (stream && !is_input)
        (void)fclose(stream);
    if (error && ckpt_is_url(path)) /* which may hold a secret */
        cli_complain("reports are read from local files, not from URLs");
    else if (error)
        cli_complain("%s: %s", path, strerror(error));
    return !error;
}

static int merge(cli *command, char **texts, size_t *sizes)
{
    for (size_t i = 0; i < command->operand_count; i++)
        if (!load(command->operands[i], &texts[i], &sizes[i]))
            return EXIT_TROUBLE;
    ckpt_report *report;
    ckpt_error error = ckpt_merge(command->options, (const char *const *)texts, sizes,
                                  command->operand_count, &report);
    int status = cli_failed(error) ? EXIT_TROUBLE : cli_print_report(command, report);
    ckpt_report_free(report);
    return status;
}

static int run(cli *command)
{
    if (command->operand_count == 0)
        return cli_misuse(command, "name the reports to merge, or - for standard input");
    char **texts = calloc(command->operand_count, sizeof *texts);
    size_t *sizes = calloc(command->operand_count, sizeof *sizes);
    if (!texts || !sizes)
        cli_complain("%s", ckpt_error_text(CKPT_ERROR_MEMORY));
    int status = texts && sizes ? merge(command, texts, sizes) : EXIT_TROUBLE;
    for (size_t i = 0; texts && i < command->operand_count; i++)
        free(texts[i]);
    free(sizes);
    free(texts);
    return status;
}

const cli_verb cli_verb_merge = {
    "merge", "REPORT...", "join the reports of a check that was split with --part", NULL, run};
