/* The report for people: problems first, then one summary line. */
#include <inttypes.h>
#include <string.h>

#include "cli/cli.h"

enum { CODE_WIDTH = 13 };

ckpt_report *cli_check(cli *command, const char *const *targets, size_t count)
{
    ckpt_report *report;
    cli_progress_start(command);
    ckpt_error error = ckpt_check(command->options, targets, count, &report);
    cli_progress_clear(command);
    return cli_failed(error) ? NULL : report;
}

bool cli_is_of_note(const ckpt_finding *finding)
{
    return ckpt_finding_severity(finding) > CKPT_NOTE || ckpt_finding_is_denied(finding);
}

static bool is_shown(const cli *command, const ckpt_finding *finding)
{
    ckpt_severity least = cli_value(command, "verbose") ? CKPT_NOTE : CKPT_WARNING;
    if (cli_value(command, "quiet"))
        least = CKPT_TROUBLE;
    return ckpt_finding_severity(finding) >= least || ckpt_finding_rules_out_use(finding) ||
           ckpt_finding_allowance(finding);
}

/* The finding's file without what the artifact's line has said already; "" if that is all. */
static const char *short_name(const char *file, const char *artifact)
{
    size_t size = strlen(artifact);
    if (!file || strcmp(file, artifact) == 0)
        return "";
    if (strncmp(file, artifact, size) == 0 && file[size] == '/')
        return file + size + 1;
    if (strncmp(file, artifact, size) == 0 && strncmp(file + size, "!/", 2) == 0)
        return file + size + 2;
    const char *slash = strrchr(artifact, '/');
    size = slash ? (size_t)(slash - artifact) + 1 : 0;
    return strncmp(file, artifact, size) == 0 ? file + size : file;
}

/* "" if there is none, or the message names it, as that of a cut does. */
static const char *item_of(const ckpt_finding *finding)
{
    const char *item = ckpt_finding_item(finding);
    bool is_cut = ckpt_finding_code(finding) == CKPT_TRUNCATED;
    return !item || (is_cut && strstr(ckpt_finding_message(finding), item)) ? "" : item;
}

static void print_finding(const cli *command, const ckpt_artifact *artifact,
                          const ckpt_finding *finding)
{
    const char *file = short_name(ckpt_finding_file(finding), ckpt_artifact_path(artifact));
    const char *item = item_of(finding);
    const char *message = ckpt_finding_message(finding);
    ckpt_code code = ckpt_finding_code(finding);
    bool denied = ckpt_finding_is_denied(finding);
    printf("  ");
    cli_print_label(command, ckpt_code_name(code), CODE_WIDTH,
                    denied ? CKPT_ERROR : ckpt_finding_severity(finding));
    cli_print(stdout, "%s%s%s", file, file[0] && item[0] ? ", " : "", item);
    bool placed = file[0] || item[0];
    if (ckpt_finding_offset(finding) != CKPT_NO_NUMBER && code == CKPT_MALFORMED) {
        printf("%sat byte %" PRIu64, placed ? ", " : "", ckpt_finding_offset(finding));
        placed = true;
    }
    cli_print(stdout, "%s%s%s\n", placed ? ": " : "", message, denied ? " (denied)" : "");
}

/* Each different next step once. */
static void print_next_steps(const cli *command, const ckpt_artifact *artifact)
{
    const ckpt_finding *finding;
    for (size_t i = 0; (finding = ckpt_artifact_finding(artifact, i)); i++) {
        const char *next = is_shown(command, finding) ? ckpt_finding_next(finding) : NULL;
        for (size_t before = 0; next && before < i; before++) {
            const char *earlier = ckpt_finding_next(ckpt_artifact_finding(artifact, before));
            next = earlier && strcmp(earlier, next) == 0 ? NULL : next;
        }
        if (next)
            cli_print(stdout, "  %-*s%s\n", CODE_WIDTH, "next", next);
    }
}

/* Each code once, and only if allowing them all would make the artifact usable. */
static void print_allowances(const ckpt_artifact *artifact)
{
    uint64_t codes = 0;
    const ckpt_finding *finding;
    for (size_t i = 0; (finding = ckpt_artifact_finding(artifact, i)); i++) {
        if (ckpt_finding_allowance(finding))
            codes |= UINT64_C(1) << ckpt_finding_code(finding);
        else if (ckpt_finding_rules_out_use(finding))
            return;
    }
    if (!codes || !ckpt_artifact_counts(artifact))
        return;
    printf("  %-*s--allow ", CODE_WIDTH, "overrule");
    for (ckpt_code code = 0; codes; code++, codes >>= 1)
        if (codes & 1)
            printf("%s%c", ckpt_code_name(code), codes > 1 ? ',' : '\n');
}

/* Its bytes are whole, but to call it verified would be false comfort. */
static bool is_spoiled(const ckpt_artifact *artifact)
{
    return ckpt_artifact_status(artifact) <= CKPT_WELLFORMED && !ckpt_artifact_is_usable(artifact);
}

void cli_print_verdict(const cli *command, ckpt_usability verdict)
{
    static const ckpt_severity colours[] = {[CKPT_UNUSABLE] = CKPT_ERROR,
                                            [CKPT_IN_PROGRESS] = CKPT_TROUBLE,
                                            [CKPT_UNDECIDED] = CKPT_TROUBLE};
    cli_print_label(command, ckpt_usability_name(verdict), CLI_STATUS_WIDTH, colours[verdict]);
}

void cli_print_artifact(const cli *command, const ckpt_artifact *artifact)
{
    ckpt_status status = ckpt_artifact_status(artifact);
    const char *writer = ckpt_artifact_written_by(artifact);
    if (ckpt_artifact_counts(artifact))
        cli_print_verdict(command, ckpt_artifact_usability(artifact));
    else
        cli_print_label(command, "ignored", CLI_STATUS_WIDTH, CKPT_WARNING);
    cli_print(stdout, "%s  %s%s%s%s%s\n", ckpt_artifact_path(artifact),
              ckpt_artifact_description(artifact), writer ? ", written by " : "",
              writer ? writer : "", is_spoiled(artifact) ? "" : "; ",
              is_spoiled(artifact) ? "" : ckpt_status_name(status));
    const ckpt_finding *finding;
    for (size_t i = 0; (finding = ckpt_artifact_finding(artifact, i)); i++)
        if (is_shown(command, finding))
            print_finding(command, artifact, finding);
    if (ckpt_artifact_reason(artifact) && status <= CKPT_WELLFORMED)
        cli_print(stdout, "  %-*s%s\n", CODE_WIDTH, "reason", ckpt_artifact_reason(artifact));
    print_next_steps(command, artifact);
    print_allowances(artifact);
}

enum { RANK_UNUSABLE, RANK_DOUBTFUL, RANK_SOUND, RANK_UNSHOWN };

static int rank_of(const cli *command, const ckpt_artifact *artifact)
{
    const ckpt_finding *finding;
    if (ckpt_artifact_usability(artifact) == CKPT_UNUSABLE)
        return RANK_UNUSABLE;
    if (!ckpt_artifact_counts(artifact) && cli_value(command, "quiet"))
        return RANK_UNSHOWN;
    for (size_t i = 0; (finding = ckpt_artifact_finding(artifact, i)); i++)
        if (is_shown(command, finding) && cli_is_of_note(finding))
            return RANK_DOUBTFUL;
    bool asked = cli_value(command, "verbose") || ckpt_artifact_is_target(artifact);
    return asked && !cli_value(command, "quiet") ? RANK_SOUND : RANK_UNSHOWN;
}

void cli_print_tally(uint64_t count, const char *what, const char **separator)
{
    char spelled[CKPT_SPELLING_SIZE];
    if (count == 0)
        return;
    printf("%s%s %s", *separator, ckpt_spell_count(count, spelled), what);
    *separator = ", ";
}

static void print_summary(const cli *command, const ckpt_report *report)
{
    uint64_t size = 0;
    size_t count = 0;
    size_t unrecognised = 0;
    size_t counts[CKPT_UNCHECKED + 1] = {0}, spoiled = 0;
    for (const ckpt_artifact *artifact; (artifact = ckpt_report_artifact(report, count)); count++) {
        size += ckpt_artifact_size(artifact);
        ++*(is_spoiled(artifact) ? &spoiled : &counts[ckpt_artifact_status(artifact)]);
    }
    while (ckpt_report_unrecognised(report, unrecognised))
        unrecognised++;
    if (count + unrecognised == 0)
        return;
    char spelled[2][CKPT_SPELLING_SIZE];
    cli_print_verdict(command, ckpt_report_usability(report));
    printf("%s artifact%s, %s in %.1f s", ckpt_spell_count(count, spelled[0]),
           count == 1 ? "" : "s", ckpt_spell_size(size, spelled[1]),
           cli_seconds() - command->started);
    const char *separator = ": ";
    for (ckpt_status status = 0; ckpt_status_name(status); status++)
        cli_print_tally(counts[status], ckpt_status_name(status), &separator);
    cli_print_tally(spoiled, "unusable", &separator);
    separator = count ? "; " : ": ";
    uint64_t matched = ckpt_report_hashes_matched(report);
    cli_print_tally(matched, matched == 1 ? "file matched its hash" : "files matched their hashes",
                    &separator);
    cli_print_tally(unrecognised, unrecognised == 1 ? "file unrecognised" : "files unrecognised",
                    &separator);
    if (unrecognised)
        printf(" (%s)", ckpt_spell_size(ckpt_report_unrecognised_size(report), spelled[0]));
    char reading[CLI_READING_SIZE];
    if (cli_spell_reading(report, reading))
        printf("; %s", reading);
    const char *advice = ckpt_report_advice(report);
    cli_print(stdout, "%s%s\n", advice ? "; next: " : "", advice ? advice : "");
}

static void print_text(const cli *command, const ckpt_report *report)
{
    const ckpt_artifact *artifact;
    for (int rank = 0; rank < RANK_UNSHOWN; rank++)
        for (size_t i = 0; (artifact = ckpt_report_artifact(report, i)); i++)
            if (rank_of(command, artifact) == rank)
                cli_print_artifact(command, artifact);
    if (cli_value(command, "quiet"))
        return;
    for (size_t i = 0; cli_value(command, "verbose") && ckpt_report_unrecognised(report, i); i++)
        cli_print(stdout, "unrecognised %s\n", ckpt_report_unrecognised(report, i));
    print_summary(command, report);
}

/* The one that the verdict rests on. */
static const ckpt_finding *gravest_finding(const ckpt_report *report)
{
    const ckpt_finding *gravest = NULL, *finding;
    const ckpt_artifact *artifact;
    bool is_unusable = ckpt_report_usability(report) == CKPT_UNUSABLE;
    for (size_t i = 0; (artifact = ckpt_report_artifact(report, i)); i++) {
        if (ckpt_artifact_is_usable(artifact))
            continue;
        for (size_t j = 0; (finding = ckpt_artifact_finding(artifact, j)); j++)
            if ((!is_unusable || ckpt_finding_rules_out_use(finding)) &&
                (!gravest || ckpt_finding_severity(finding) > ckpt_finding_severity(gravest)))
                gravest = finding;
    }
    return gravest;
}

const char *cli_spell_reason(const char *path, const ckpt_report *report,
                             char text[CLI_REASON_SIZE])
{
    const ckpt_finding *finding = gravest_finding(report);
    const char *complaint = ckpt_report_complaint(report, 0);
    if (!finding) {
        (void)snprintf(text, CLI_REASON_SIZE, "%s",
                       complaint ? complaint : "nothing could be checked");
        return text;
    }
    const char *file = short_name(ckpt_finding_file(finding), path);
    const char *item = item_of(finding);
    const char *allowance = ckpt_finding_allowance(finding);
    (void)snprintf(text, CLI_REASON_SIZE, "%s: %s%s%s%s%s%s%s",
                   ckpt_code_name(ckpt_finding_code(finding)), file, file[0] ? ": " : "", item,
                   item[0] ? ": " : "", ckpt_finding_message(finding),
                   allowance ? "; to overrule: --allow " : "", allowance ? allowance : "");
    return text;
}

void cli_explain_save(const char *action, const char *path, const ckpt_report *report)
{
    char reason[CLI_REASON_SIZE];
    cli_complain("%s %s: %s", action, path, cli_spell_reason(path, report, reason));
}

void cli_print_remarks(const ckpt_report *report, size_t first_notice)
{
    for (size_t i = first_notice; ckpt_report_notice(report, i); i++)
        cli_complain("%s", ckpt_report_notice(report, i));
    for (size_t i = 0; ckpt_report_complaint(report, i); i++)
        cli_complain("%s", ckpt_report_complaint(report, i));
}

int cli_print_report(const cli *command, const ckpt_report *report)
{
    int status = ckpt_report_exit_status(report);
    if (!cli_value(command, "json")) {
        print_text(command, report);
    } else if (ckpt_report_write_json(report, cli_write, stdout) == CKPT_ERROR_MEMORY) {
        cli_complain("%s", ckpt_error_text(CKPT_ERROR_MEMORY));
        status = status == EXIT_SOUND ? EXIT_TROUBLE : status;
    }
    cli_print_remarks(report, 0);
    return status;
}
