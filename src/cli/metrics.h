/* --metrics: Prometheus's text format, as node_exporter's textfile collector reads it. */
#ifndef CLI_METRICS_H
#define CLI_METRICS_H

#include "cli/cli.h"

enum { CLI_MOST_CODES = 64 };

/* What a watch has seen so far. */
typedef struct {
    uint64_t saves[CKPT_UNDECIDED + 1];
    uint64_t findings[CLI_MOST_CODES];
    uint64_t failed_uploads;
    uint64_t last_usable; /* seconds since 1970; 0 before the first */
    bool is_stale;
} cli_watch_counts;

void cli_count_save(cli_watch_counts *counts, const ckpt_report *report);

/* Without the option these do nothing. False after saying why the file could not be written. */
bool cli_write_watch_metrics(const cli *command, const cli_watch_counts *counts);

/* `report` is NULL if the check could not finish. */
bool cli_write_check_metrics(const cli *command, const ckpt_report *report);

#endif
