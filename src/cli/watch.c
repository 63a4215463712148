#include <string.h>
#include <time.h>

#include "cli/hook.h"
#include "cli/metrics.h"
#include "cli/signals.h"
#include "cli/transfer.h"

enum { USUAL_SETTLE_MS = 2 * 60 * 1000 };

/* In seconds. A file of metrics that is older tells of a watch that has died or hangs. */
static const double heartbeat = 15;

typedef struct {
    const cli *command;
    cli_watch_counts counts;
    double patience;     /* --stale, or 0 */
    double last_usable;  /* or the start of the watch */
    double last_written; /* the metrics */
} watch;

static bool write_metrics(watch *self)
{
    self->last_written = cli_seconds();
    return cli_write_watch_metrics(self->command, &self->counts);
}

/* Once for each spell without a usable save. */
static void raise_stale(watch *self)
{
    const cli *command = self->command;
    char folder[CKPT_TARGET_SIZE], message[CLI_REASON_SIZE];
    ckpt_spell_target(command->operands[0], folder);
    (void)snprintf(message, sizeof message, "no usable save has landed in %s within %s", folder,
                   cli_value(command, "stale"));
    self->counts.is_stale = true;
    cli_complain("%s", message);
    write_metrics(self);
    cli_run_hook(command, cli_value(command, "on-stale") ? "on-stale" : "on-unusable",
                 &(cli_event){folder, "stale", message});
}

/* The progress callback, which also comes while nothing happens. */
static bool tick(void *context, uint64_t done, uint64_t total)
{
    (void)done, (void)total;
    watch *self = context;
    double now = cli_seconds();
    if (self->patience > 0 && !self->counts.is_stale && now - self->last_usable >= self->patience)
        raise_stale(self);
    else if (now - self->last_written >= heartbeat)
        write_metrics(self);
    return !cli_caught_signal;
}

/* Returns what cli_run_hook does. */
static bool announce(watch *self, const char *path, const ckpt_report *report)
{
    ckpt_usability usability = ckpt_report_usability(report);
    bool is_usable = usability == CKPT_USABLE;
    char reason[CLI_REASON_SIZE], message[2 * CLI_REASON_SIZE];
    (void)snprintf(message, sizeof message, "%s is %s%s%s", path, ckpt_usability_name(usability),
                   is_usable ? "" : ": ", is_usable ? "" : cli_spell_reason(path, report, reason));
    if (ckpt_report_is_repeat(report))
        return true;
    cli_count_save(&self->counts, report);
    if (is_usable) {
        self->counts.last_usable = (uint64_t)time(NULL);
        self->counts.is_stale = false;
        self->last_usable = cli_seconds();
    }
    write_metrics(self);
    return cli_run_hook(self->command, is_usable ? "on-usable" : "on-unusable",
                        &(cli_event){path, ckpt_usability_name(usability), message, report});
}

static void print_save(const cli *command, const char *path, const ckpt_report *report)
{
    ckpt_usability usability = ckpt_report_usability(report);
    bool is_usable = usability == CKPT_USABLE;
    if (cli_value(command, "json")) {
        ckpt_report_write_json(report, cli_write, stdout);
        return;
    }
    if (is_usable && cli_value(command, "quiet"))
        return;
    const ckpt_artifact *artifact;
    for (size_t i = 0; (artifact = ckpt_report_artifact(report, i)); i++)
        if (ckpt_artifact_finding(artifact, 0) || strcmp(ckpt_artifact_path(artifact), path) == 0 ||
            cli_value(command, "verbose"))
            cli_print_artifact(command, artifact);
    cli_print_verdict(command, usability);
    char text[CLI_READING_SIZE];
    const char *reading = cli_spell_reading(report, text);
    cli_print(stdout, "%s%s%s\n", path, reading ? "  " : "", reading ? reading : "");
}

static bool on_push(void *context, const char *path, const ckpt_report *report,
                    const ckpt_transfer *transfer)
{
    watch *self = context;
    const cli *command = self->command;
    if (!path) {
        cli_complain("%s", ckpt_report_complaint(report, 0));
        return true;
    }
    if (!report) {
        cli_complain("skipped %s: it was deleted before its turn came", path);
        return true;
    }
    for (size_t i = 0; !cli_value(command, "quiet") && ckpt_report_notice(report, i); i++)
        cli_complain("%s", ckpt_report_notice(report, i));
    for (size_t i = 0; ckpt_report_complaint(report, i); i++)
        cli_complain("%s", ckpt_report_complaint(report, i));
    if (!transfer || !cli_value(command, "json"))
        print_save(command, path, report);
    if (transfer)
        cli_print_files(command, transfer, true);
    bool has_failed = transfer && cli_end_transfer(command, transfer) != EXIT_SOUND;
    if (fflush(stdout) != 0)
        return false;
    self->counts.failed_uploads += has_failed;
    if (has_failed)
        write_metrics(self);
    /* After a signal, the progress callback ends the watch, which has then noted this save. */
    return has_failed || announce(self, path, report);
}

static bool on_save(void *context, const char *path, const ckpt_report *report)
{
    return on_push(context, path, report, NULL);
}

/* A watch with other commands or another destination has its own work to do. */
static ckpt_error name_watch(const cli *command)
{
    static const char *const parts[] = {"on-usable", "on-unusable", "push"};
    ckpt_error error = CKPT_OK;
    for (size_t i = 0; !error && i < sizeof parts / sizeof *parts; i++) {
        const char *value = cli_value(command, parts[i]);
        error = ckpt_options_add_rule(command->options, CKPT_RULE_WATCH_NAME, value ? value : "");
    }
    return error;
}

static int run(cli *command)
{
    if (command->operand_count != 1)
        return cli_misuse(command, "name one folder");
    const char *folder = command->operands[0], *url = cli_value(command, "push");
    unsigned flags = cli_value(command, "force") ? CKPT_PUSH_FORCE : 0;
    if (url ? ckpt_is_url(folder) : flags)
        return cli_misuse(command, url ? "--push takes a local folder" : "--force needs --push");
    if (url && !cli_suits_gate(command))
        return EXIT_TROUBLE;
    if (cli_value(command, "on-stale") && !cli_value(command, "stale"))
        return cli_misuse(command, "--on-stale needs --stale");
    const char *stale = cli_value(command, "stale");
    watch self = {command, .patience = stale ? cli_seconds_of(stale) : 0,
                  .last_usable = cli_seconds()};
    if (cli_failed(name_watch(command)) || !write_metrics(&self))
        return EXIT_TROUBLE;
    cli_catch_signals(0);
    if (!cli_value(command, "settle"))
        ckpt_options_set_number(command->options, CKPT_NUMBER_SETTLE_MS, USUAL_SETTLE_MS);
    ckpt_options_set_progress(command->options, tick, &self);
    ckpt_error error =
        url ? ckpt_watch_and_push(command->options, folder, url, flags, on_push, &self)
            : ckpt_watch(command->options, folder, on_save, &self);
    if (error == CKPT_ERROR_MEMORY)
        cli_complain("%s", ckpt_error_text(error));
    return error == CKPT_OK || error == CKPT_ERROR_CANCELLED ? EXIT_SOUND : EXIT_TROUBLE;
}

static bool check_time(cli *command, const cli_option *option, const char *value)
{
    (void)command, (void)option;
    return cli_seconds_of(value) > 0;
}

static const cli_option options[] = {
    {"on-usable", "CMD", "run a shell command, with the save in $CKPTCHECK_PATH"},
    {"on-unusable", "CMD", "the same for a save that is not usable"},
    {"stale", "TIME", "raise an alarm when no usable save has landed for this long", check_time},
    {"on-stale", "CMD", "run this for that alarm, and not --on-unusable"},
    {"metrics", "FILE", "keep counts of the saves there, for Prometheus"},
    {"push", "URL", "upload each usable save, as the verb push does"},
    {"force", NULL, "with --push, replace objects that differ"},
    {"interval", "TIME", "look this often where no event comes (default: 2s)", cli_set_time,
     CKPT_NUMBER_INTERVAL_MS},
    {"older-than", "TIME", "read again what was last read this long ago", cli_set_time,
     CKPT_NUMBER_OLDER_THAN_MS},
    {NULL},
};

const cli_verb cli_verb_watch = {"watch", "DIR", "check each save as it lands", options, run};
