/* check --part: which share this process has, and its report. */
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

typedef struct {
    size_t index, count; /* a count of 0 is not known */
} place;

/*
 * The innermost first: torchrun runs under any of the others, and mpiexec within a Slurm job, whose
 * variables its ranks inherit. Kubernetes exports no count unless the manifest does.
 */
static const struct launcher {
    const char *rank, *counts[3];
    const char *first, *stride; /* of the ranks, if they are not 0 and 1 */
} launchers[] = {
    {"RANK", {"WORLD_SIZE"}},
    {"OMPI_COMM_WORLD_RANK", {"OMPI_COMM_WORLD_SIZE"}},
    {"PMI_RANK", {"PMI_SIZE"}},
    {"SLURM_PROCID", {"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS", "SLURM_NPROCS"}},
    {"SLURM_ARRAY_TASK_ID",
     {"SLURM_ARRAY_TASK_COUNT"},
     "SLURM_ARRAY_TASK_MIN",
     "SLURM_ARRAY_TASK_STEP"},
    {"JOB_COMPLETION_INDEX", {"JOB_COMPLETIONS", "WORLD_SIZE"}},
};

static bool parse_number(const char *text, size_t size, size_t *number)
{
    if (size == 0 || size > 9 || strspn(text, "0123456789") < size)
        return false;
    *number = strtoul(text, NULL, 10);
    return true;
}

/* Leaves `number` alone if the variable is not set. False after saying that it is no number. */
static bool read_variable(const cli *command, const char *name, size_t *number)
{
    const char *text = name ? getenv(name) : NULL;
    if (!text || !text[0] || parse_number(text, strlen(text), number))
        return true;
    cli_misuse(command, "--part auto: %s is '%s', which is not a number", name, text);
    return false;
}

static bool read_launcher(const cli *command, const struct launcher *launcher, place *found)
{
    size_t first = 0;
    size_t stride = 1;
    *found = (place){0};
    bool is_valid = read_variable(command, launcher->rank, &found->index) &&
                    read_variable(command, launcher->first, &first) &&
                    read_variable(command, launcher->stride, &stride);
    for (size_t i = 0; is_valid && !found->count && i < 3; i++)
        is_valid = read_variable(command, launcher->counts[i], &found->count);
    found->index = (found->index - first) / (stride ? stride : 1);
    return is_valid;
}

/* A launcher of a single process splits nothing, so the one around it is asked next. */
static bool find_place(const cli *command, place *ours)
{
    const char *source = NULL;
    place found = {0};
    for (size_t i = 0; i < sizeof launchers / sizeof *launchers && found.count <= 1; i++) {
        const char *rank = getenv(launchers[i].rank);
        place next;
        if (!rank || !rank[0])
            continue;
        if (!read_launcher(command, &launchers[i], &next))
            return false;
        if (!source || next.count > 1 || (found.index == 0 && (next.index || !next.count))) {
            found = next;
            source = launchers[i].rank;
        }
    }
    if (!source)
        cli_misuse(command, "--part auto finds no rank: run it under srun, mpiexec or torchrun, or "
                            "in an indexed Kubernetes job");
    else if (!found.count && !ours->count)
        cli_misuse(command, "%s gives a rank but nothing gives the count: say --part auto/N",
                   source);
    else if (found.count && ours->count && found.count != ours->count)
        cli_misuse(command, "--part asks for %zu parts, but %s is one of %zu ranks", ours->count,
                   source, found.count);
    else {
        *ours = (place){found.index, found.count ? found.count : ours->count};
        return true;
    }
    return false;
}

static bool parse_place(const cli *command, const char *text, place *ours)
{
    size_t size = strcspn(text, "/");
    bool is_automatic = size == strlen("auto") && strncmp(text, "auto", size) == 0;
    bool has_count = text[size] &&
                     parse_number(text + size + 1, strlen(text + size + 1), &ours->count) &&
                     ours->count;
    if (is_automatic ? text[size] && !has_count
                     : !has_count || !parse_number(text, size, &ours->index)) {
        cli_misuse(command, "'%s' is not I/N, auto or auto/N for --part", text);
        return false;
    }
    if (is_automatic && !find_place(command, ours))
        return false;
    if (ours->index < ours->count && ours->count <= CKPT_MOST_PARTS)
        return true;
    cli_misuse(command, "there is no part %zu of %zu: parts count from 0, and are at most %d",
               ours->index, ours->count, CKPT_MOST_PARTS);
    return false;
}

int cli_check_part(cli *command, const char *which)
{
    place ours = {0};
    if (!parse_place(command, which, &ours))
        return EXIT_TROUBLE;
    for (size_t i = 0; i < command->operand_count; i++)
        if (strcmp(command->operands[i], "-") == 0)
            return cli_misuse(command, "standard input cannot be split with --part");
    /* A line to a write, so that those of other parts on the same pipe come between lines. */
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    ckpt_report *report;
    ckpt_error error = ckpt_check_part(command->options, command->operands, command->operand_count,
                                       ours.index, ours.count, &report);
    if (!error)
        error = ckpt_report_write_json(report, cli_write, stdout);
    for (size_t i = 0; report && ckpt_report_complaint(report, i); i++)
        cli_complain("%s", ckpt_report_complaint(report, i));
    if (error && error != CKPT_ERROR_OUTPUT)
        cli_complain("%s", ckpt_error_text(error));
    int status = error ? EXIT_TROUBLE : ckpt_report_exit_status(report);
    ckpt_report_free(report);
    return status;
}
