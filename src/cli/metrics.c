#include "cli/metrics.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

typedef struct {
    const char *path;
    char target[CKPT_TARGET_SIZE], draft[PATH_MAX];
    FILE *file;
    const char *name; /* of the metric whose samples are being written */
} sheet;

/* The collector reads only names that end in .prom, so it never sees the draft. */
static bool open_sheet(sheet *out, const cli *command)
{
    *out = (sheet){cli_value(command, "metrics")};
    if (!out->path)
        return false;
    ckpt_spell_target(command->operand_count ? command->operands[0] : "python", out->target);
    (void)snprintf(out->draft, sizeof out->draft, "%s.%d-%.0f.tmp", out->path, getpid(),
                   cli_seconds() * 1e6);
    out->file = fopen(out->draft, "wxe");
    if (!out->file)
        cli_complain("%s could not be written: %s", out->path, strerror(errno));
    return out->file != NULL;
}

static void declare(sheet *out, const char *name, const char *help)
{
    out->name = name;
    (void)fprintf(out->file, "# HELP ckptcheck_%s %s\n# TYPE ckptcheck_%s %s\n", name, help, name,
                  strstr(name, "_total") ? "counter" : "gauge");
}

static bool write_quoted(void *file, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        (void)fprintf(file, "%s%c", text[i] == '"' || text[i] == '\\' ? "\\" : "", text[i]);
    return true;
}

/* `label` may be NULL. */
static void sample(sheet *out, const char *label, const char *word, double value)
{
    (void)fprintf(out->file, "ckptcheck_%s{target=\"", out->name);
    ckpt_write_escaped(out->target, write_quoted, out->file);
    if (label)
        (void)fprintf(out->file, "\",%s=\"%s", label, word);
    (void)fprintf(out->file, "\"} %.15g\n", value);
}

static void single(sheet *out, const char *name, const char *help, double value)
{
    declare(out, name, help);
    sample(out, NULL, NULL, value);
}

static bool close_sheet(sheet *out)
{
    single(out, "updated_timestamp_seconds", "When this file was written.", (double)time(NULL));
    bool has_failed = ferror(out->file);
    if (fclose(out->file) == 0 && !has_failed && rename(out->draft, out->path) == 0)
        return true;
    cli_complain("%s could not be written: %s", out->path, strerror(errno));
    (void)unlink(out->draft);
    return false;
}

/* Every code has a sample, since a series that only appears with its first event shows no rise. */
static void sample_codes(sheet *out, const uint64_t counts[CLI_MOST_CODES])
{
    for (ckpt_code code = 0; ckpt_code_name(code); code++)
        sample(out, "code", ckpt_code_name(code), (double)counts[code]);
}

static void count_findings(const ckpt_report *report, uint64_t counts[CLI_MOST_CODES])
{
    const ckpt_artifact *artifact;
    const ckpt_finding *finding;
    for (size_t i = 0; (artifact = ckpt_report_artifact(report, i)); i++)
        for (size_t j = 0; (finding = ckpt_artifact_finding(artifact, j)); j++)
            counts[ckpt_finding_code(finding)] += cli_is_of_note(finding);
}

void cli_count_save(cli_watch_counts *counts, const ckpt_report *report)
{
    ckpt_usability verdict = ckpt_report_usability(report);
    counts->saves[verdict == CKPT_IN_PROGRESS ? CKPT_UNDECIDED : verdict]++;
    count_findings(report, counts->findings);
}

static void sample_verdicts(sheet *out, const uint64_t counts[CKPT_UNDECIDED + 1])
{
    for (ckpt_usability verdict = 0; verdict <= CKPT_UNDECIDED; verdict++)
        if (verdict != CKPT_IN_PROGRESS)
            sample(out, "verdict", ckpt_usability_name(verdict), (double)counts[verdict]);
}

bool cli_write_watch_metrics(const cli *command, const cli_watch_counts *counts)
{
    sheet out;
    if (!open_sheet(&out, command))
        return !out.path;
    declare(&out, "saves_total", "Saves that the watch has checked.");
    sample_verdicts(&out, counts->saves);
    declare(&out, "save_findings_total", "Their findings, without notes.");
    sample_codes(&out, counts->findings);
    single(&out, "failed_uploads_total", "Uploads of a usable save that did not finish.",
           (double)counts->failed_uploads);
    if (counts->last_usable)
        single(&out, "last_usable_timestamp_seconds", "When a save was last found usable.",
               (double)counts->last_usable);
    single(&out, "stale", "1 while no usable save has landed within --stale.", counts->is_stale);
    return close_sheet(&out);
}

static void sample_report(sheet *out, const ckpt_report *report)
{
    cli_watch_counts counts = {0};
    const ckpt_artifact *artifact;
    for (size_t i = 0; (artifact = ckpt_report_artifact(report, i)); i++)
        counts.saves[ckpt_artifact_usability(artifact)] += ckpt_artifact_counts(artifact);
    counts.saves[CKPT_UNDECIDED] += counts.saves[CKPT_IN_PROGRESS];
    count_findings(report, counts.findings);
    declare(out, "artifacts", "Artifacts in the last check.");
    sample_verdicts(out, counts.saves);
    declare(out, "findings", "Their findings, without notes.");
    sample_codes(out, counts.findings);
    single(out, "read_bytes", "What the last check read.", (double)ckpt_report_bytes_read(report));
}

bool cli_write_check_metrics(const cli *command, const ckpt_report *report)
{
    sheet out;
    if (!open_sheet(&out, command))
        return !out.path;
    single(&out, "exit_status", "Of the last check: 0 usable, 1 unusable, 2 undecided.",
           report ? ckpt_report_exit_status(report) : EXIT_TROUBLE);
    if (report)
        sample_report(&out, report);
    single(&out, "duration_seconds", "How long the last check took.",
           cli_seconds() - command->started);
    return close_sheet(&out);
}
