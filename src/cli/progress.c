#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/signals.h"

enum { BAR_WIDTH = 20 };

/* Shorter work is over before anyone could read a bar. */
static const double patience = 0.5;

static int terminal_width(void)
{
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

static bool show_progress(void *context, uint64_t done, uint64_t total)
{
    cli *command = context;
    if (done < command->stage_done)
        command->stage_started = cli_seconds();
    command->stage_done = done;
    double elapsed = cli_seconds() - command->stage_started;
    if (elapsed < patience || done == 0)
        return !cli_caught_signal;
    double rate = (double)done / elapsed;
    double share = (double)done / (double)total;
    unsigned long left = (unsigned long)((double)(total - done) / rate + 0.5);
    char spelled[3][CKPT_SPELLING_SIZE];
    char line[160];
    (void)snprintf(line, sizeof line, "[%-*.*s] %3.0f%%  %s of %s  %s/s  %lu:%02lu left", BAR_WIDTH,
                   (int)(share * BAR_WIDTH), "####################", 100 * share,
                   ckpt_spell_size(done, spelled[0]), ckpt_spell_size(total, spelled[1]),
                   ckpt_spell_size((uint64_t)rate, spelled[2]), left / 60, left % 60);
    (void)fprintf(stderr, "\r%.*s\033[K", terminal_width() - 1, line);
    command->progress_is_shown = true;
    return !cli_caught_signal;
}

bool cli_goes_on(void *context, uint64_t done, uint64_t total)
{
    (void)context, (void)done, (void)total;
    return !cli_caught_signal;
}

void cli_progress_start(cli *command)
{
    const char *terminal = getenv("TERM");
    command->started = command->stage_started = cli_seconds();
    bool has_bar = isatty(STDERR_FILENO) && !cli_value(command, "quiet") &&
                   !(terminal && strcmp(terminal, "dumb") == 0);
    ckpt_options_set_progress(command->options, has_bar ? show_progress : cli_goes_on, command);
}

void cli_progress_clear(cli *command)
{
    if (command->progress_is_shown)
        (void)fputs("\r\033[K", stderr);
    command->progress_is_shown = false;
}
