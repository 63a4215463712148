#include <string.h>

#include "cli/cli.h"

enum { LABEL_WIDTH = 12, KIND_COUNT = CKPT_DIFFERENCE_UNCOMPARED + 1 };

static const struct {
    const char *label, *counted;
} words[KIND_COUNT] = {
    [CKPT_DIFFERENCE_VALUES] = {"values", "with other values"},
    [CKPT_DIFFERENCE_DTYPE] = {"dtype", "of another type"},
    [CKPT_DIFFERENCE_SHAPE] = {"shape", "of another shape"},
    [CKPT_DIFFERENCE_RENAMED] = {"renamed", "renamed"},
    [CKPT_DIFFERENCE_REMOVED] = {"only in A", "only in A"},
    [CKPT_DIFFERENCE_ADDED] = {"only in B", "only in B"},
    [CKPT_DIFFERENCE_UNCOMPARED] = {"uncompared", "not compared"},
};

static void print_contrast(ckpt_difference_kind kind, const ckpt_listing *a, const ckpt_listing *b)
{
    char shapes[2][CLI_SHAPE_SIZE];
    if (kind == CKPT_DIFFERENCE_DTYPE)
        cli_print(stdout, ": %s -> %s", ckpt_listing_type(a), ckpt_listing_type(b));
    else if (kind == CKPT_DIFFERENCE_SHAPE)
        printf(": %s -> %s", cli_spell_shape(a, shapes[0]), cli_spell_shape(b, shapes[1]));
    else if (kind == CKPT_DIFFERENCE_RENAMED)
        cli_print(stdout, " -> %s", ckpt_listing_name(b));
}

static void print_difference(const cli *command, const ckpt_difference *difference)
{
    ckpt_difference_kind kind = ckpt_difference_kind_of(difference);
    ckpt_side side = kind == CKPT_DIFFERENCE_ADDED ? CKPT_SIDE_B : CKPT_SIDE_A;
    const ckpt_listing *tensor = ckpt_difference_tensor(difference, side);
    cli_print_label(command, words[kind].label, LABEL_WIDTH,
                    kind == CKPT_DIFFERENCE_UNCOMPARED ? CKPT_TROUBLE : CKPT_ERROR);
    cli_print(stdout, "%s", ckpt_listing_name(tensor));
    print_contrast(kind, tensor, ckpt_difference_tensor(difference, CKPT_SIDE_B));
    const char *file = ckpt_difference_file(difference, side);
    if (strcmp(file, command->operands[side]) != 0)
        cli_print(stdout, " (%s)", file);
    printf("\n");
}

/* What keeps a side from being compared whole. */
static void print_damage(const cli *command, const ckpt_report *report)
{
    const ckpt_artifact *artifact;
    for (size_t i = 0; (artifact = ckpt_report_artifact(report, i)); i++)
        if (ckpt_artifact_status(artifact) == CKPT_DAMAGED ||
            ckpt_artifact_status(artifact) == CKPT_UNCHECKED)
            cli_print_artifact(command, artifact);
}

static void print_text(const cli *command, const ckpt_diff *diff)
{
    uint64_t counts[KIND_COUNT] = {0};
    const ckpt_difference *difference;
    print_damage(command, ckpt_diff_report(diff, CKPT_SIDE_A));
    print_damage(command, ckpt_diff_report(diff, CKPT_SIDE_B));
    for (size_t i = 0; (difference = ckpt_diff_difference(diff, i)); i++) {
        print_difference(command, difference);
        counts[ckpt_difference_kind_of(difference)]++;
    }
    if (cli_value(command, "quiet"))
        return;
    const char *separator = "tensors: ";
    cli_print_tally(ckpt_diff_same_count(diff), "the same", &separator);
    for (size_t i = 0; i < KIND_COUNT; i++)
        cli_print_tally(counts[i], words[i].counted, &separator);
    if (separator[0] == ',')
        printf("\n");
}

static int run(cli *command)
{
    if (command->operand_count != 2 || cli_value(command, "python"))
        return cli_misuse(command, "name two things to compare");
    if (cli_value(command, "quick"))
        return cli_misuse(command, "diff compares every byte, so --quick does not apply");
    ckpt_diff *diff;
    cli_progress_start(command);
    ckpt_error error =
        ckpt_diff_run(command->options, command->operands[0], command->operands[1], &diff);
    cli_progress_clear(command);
    if (cli_failed(error))
        return EXIT_TROUBLE;
    int status = ckpt_diff_exit_status(diff);
    if (!cli_value(command, "json"))
        print_text(command, diff);
    else if (cli_failed(ckpt_diff_write_json(diff, cli_write, stdout)))
        status = EXIT_TROUBLE;
    cli_print_remarks(ckpt_diff_report(diff, CKPT_SIDE_A), 0);
    cli_print_remarks(ckpt_diff_report(diff, CKPT_SIDE_B), 0);
    if (ckpt_diff_failure(diff))
        cli_complain("%s", ckpt_diff_failure(diff));
    ckpt_diff_free(diff);
    return status;
}

const cli_verb cli_verb_diff = {"diff", "A B", "name the tensors that differ, across formats", NULL,
                                run};
