/* One line on a terminal during long work: the phase, a bar, the rate and the time that is left. */
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/pace.h"
#include "cli/signals.h"

enum { BAR_WIDTH = 16, LINE_SIZE = 160 };

/* In seconds. Shorter work is over before anyone could read a bar. */
static const double patience = 0.5;

static int terminal_width(void)
{
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

static void begin_stage(cli_progress *state, uint64_t done)
{
    state->stage = (cli_stage){.started = cli_seconds(), .span_done = done, .done = done};
    state->stage.span_started = state->stage.started;
    state->stage.is_repeat = state->barred_phases & (1U << state->phase);
}

static void note_phase(void *context, ckpt_phase phase)
{
    cli_progress *state = &((cli *)context)->progress;
    state->has_moved_on |= phase != state->phase;
    state->phase = phase;
}

/* A phase's bar fills once, and never falls back when an archive adds to the total. */
static void describe(char line[LINE_SIZE], cli_progress *state, uint64_t done, uint64_t total)
{
    cli_stage *stage = &state->stage;
    char bar[BAR_WIDTH + 16] = "", spelled[2][CKPT_SPELLING_SIZE], pace[CLI_PACE_SIZE];
    if (!stage->is_repeat) {
        double share = (double)done / (double)total;
        stage->share = share > stage->share ? share : stage->share;
        (void)snprintf(bar, sizeof bar, " [%-*.*s] %3d%%", BAR_WIDTH,
                       (int)(stage->share * BAR_WIDTH), "################",
                       (int)(100 * stage->share));
        state->barred_phases |= 1U << state->phase;
    }
    (void)snprintf(line, LINE_SIZE, "%s%s  %s of %s%s", ckpt_phase_name(state->phase), bar,
                   ckpt_spell_size(done, spelled[0]), ckpt_spell_size(total, spelled[1]),
                   cli_spell_pace(stage, done, total, pace));
}

static bool show_progress(void *context, uint64_t done, uint64_t total)
{
    cli *command = context;
    cli_progress *state = &command->progress;
    if (state->has_moved_on || done < state->stage.done)
        begin_stage(state, done);
    state->has_moved_on = false;
    state->stage.done = done;
    double now = cli_seconds();
    cli_pace_measure(&state->stage, done, now);
    if (now - command->started < patience)
        return !cli_caught_signal;
    char line[LINE_SIZE];
    if (state->phase >= CKPT_PHASE_CHECKING && done > 0)
        describe(line, state, done, total);
    else
        (void)snprintf(line, sizeof line, "%s", ckpt_phase_name(state->phase));
    (void)fprintf(stderr, "\r%.*s\033[K", terminal_width() - 1, line);
    state->is_shown = true;
    return !cli_caught_signal;
}

static bool goes_on(void *context, uint64_t done, uint64_t total)
{
    (void)context, (void)done, (void)total;
    return !cli_caught_signal;
}

void cli_progress_start(cli *command)
{
    const char *terminal = getenv("TERM");
    command->started = cli_seconds();
    command->progress = (cli_progress){.has_moved_on = true};
    bool has_bar = isatty(STDERR_FILENO) && !cli_value(command, "quiet") &&
                   !(terminal && strcmp(terminal, "dumb") == 0);
    ckpt_options_set_progress(command->options, has_bar ? show_progress : goes_on, command);
    ckpt_options_set_phase_observer(command->options, note_phase, command);
}

void cli_progress_clear(cli *command)
{
    if (command->progress.is_shown)
        (void)fputs("\r\033[K", stderr);
    command->progress.is_shown = false;
}
