/* The rate and the time that is left, once they can be trusted. The caller has the clock. */
#ifndef CLI_PACE_H
#define CLI_PACE_H

#include "cli/cli.h"

enum { CLI_PACE_SIZE = 80 };

/* Work often begins with headers, or with what is cached, so one span alone would mislead. */
static inline void cli_pace_measure(cli_stage *stage, uint64_t done, double now)
{
    /* A span lasts a tenth of the time so far, but between these many seconds. */
    const double shortest_span = 1, longest_span = 30;
    double span = now - stage->span_started;
    if (span < shortest_span || (span < longest_span && span < (now - stage->started) / 10))
        return;
    double rate = (double)(done - stage->span_done) / span;
    stage->is_steady |= rate > 0 && rate < 2 * stage->rate && stage->rate < 2 * rate;
    stage->rate = stage->is_steady ? (2 * stage->rate + rate) / 3 : rate;
    stage->span_started = now;
    stage->span_done = done;
}

/* A steady trickle of headers is no guide to the end either, until some of the whole is done. */
static inline const char *cli_spell_pace(const cli_stage *stage, uint64_t done, uint64_t total,
                                         char text[CLI_PACE_SIZE])
{
    if (!stage->is_steady || stage->rate < 1)
        return "";
    char rate[CKPT_SPELLING_SIZE];
    size_t used = (size_t)snprintf(text, CLI_PACE_SIZE, "  %s/s",
                                   ckpt_spell_size((uint64_t)stage->rate, rate));
    unsigned long left = (unsigned long)((double)(total - done) / stage->rate + 0.5);
    if (done >= total / 50)
        (void)snprintf(text + used, CLI_PACE_SIZE - used, "  %lu:%02lu left", left / 60, left % 60);
    return text;
}

#endif
