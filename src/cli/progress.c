/* One line on a terminal during long work: the phase, a bar, the rate and the time that is left. */
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/signals.h"

enum { BAR_WIDTH = 16, LINE_SIZE = 160 };

/* In seconds. Shorter work is over before anyone could read a bar. */
static const double patience = 0.5;

/* Of the two spans whose rates are compared: a tenth of the time so far, within these bounds. */
static const double shortest_span = 1, longest_span = 30;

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

/* Work often begins with headers, or with what is cached, so one span alone would mislead. */
static void measure(cli_stage *stage, uint64_t done, double now)
{
    double span = now - stage->span_started;
    if (span < shortest_span || (span < longest_span && span < (now - stage->started) / 10))
        return;
    double rate = (double)(done - stage->span_done) / span;
    stage->is_steady |= rate > 0 && rate < 2 * stage->rate && stage->rate < 2 * rate;
    stage->rate = stage->is_steady ? (2 * stage->rate + rate) / 3 : rate;
    stage->span_started = now;
    stage->span_done = done;
}

/* A steady trickle of headers is no guide either, until some of the whole is done. */
static void add_pace(char line[LINE_SIZE], const cli_stage *stage, uint64_t done, uint64_t total)
{
    if (!stage->is_steady || stage->rate < 1)
        return;
    char rate[CKPT_SPELLING_SIZE];
    size_t used = strlen(line);
    used += (size_t)snprintf(line + used, LINE_SIZE - used, "  %s/s",
                             ckpt_spell_size((uint64_t)stage->rate, rate));
    unsigned long left = (unsigned long)((double)(total - done) / stage->rate + 0.5);
    if (done >= total / 50)
        (void)snprintf(line + used, LINE_SIZE - used, "  %lu:%02lu left", left / 60, left % 60);
}

/* A phase's bar fills once, and never falls back when an archive adds to the total. */
static void describe(char line[LINE_SIZE], cli_progress *state, uint64_t done, uint64_t total)
{
    cli_stage *stage = &state->stage;
    char bar[BAR_WIDTH + 16] = "", spelled[2][CKPT_SPELLING_SIZE];
    if (!stage->is_repeat) {
        double share = (double)done / (double)total;
        stage->share = share > stage->share ? share : stage->share;
        (void)snprintf(bar, sizeof bar, " [%-*.*s] %3d%%", BAR_WIDTH,
                       (int)(stage->share * BAR_WIDTH), "################",
                       (int)(100 * stage->share));
        state->barred_phases |= 1U << state->phase;
    }
    (void)snprintf(line, LINE_SIZE, "%s%s  %s of %s", ckpt_phase_name(state->phase), bar,
                   ckpt_spell_size(done, spelled[0]), ckpt_spell_size(total, spelled[1]));
    add_pace(line, stage, done, total);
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
    measure(&state->stage, done, now);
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
