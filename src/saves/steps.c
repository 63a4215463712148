/* The numbers in a save's name. */
#include <limits.h>
#include <strings.h>

#include "saves/names.h"

static const char digits[] = "0123456789";
static const char separators[] = "=_-. ";

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static bool starts_fraction(const char *text)
{
    return text[0] == '.' && is_digit(text[1]);
}

static bool starts_thousands(const char *text)
{
    return (text[0] | 0x20) == 'k' && !ckpt_is_letter(text[1]);
}

static ckpt_save_step step_at(const char *text, ckpt_step_kind kind)
{
    ckpt_save_step step = {kind, .epoch = CKPT_UNKNOWN};
    ckpt_bytes run = {(const uint8_t *)text, strspn(text, digits)};
    if (!ckpt_bytes_decimal(run, &step.number) || step.number == CKPT_UNKNOWN)
        return (ckpt_save_step){CKPT_STEP_NONE, CKPT_UNKNOWN, .epoch = CKPT_UNKNOWN};
    const char *end = text + run.size;
    double place = 1;
    if (starts_fraction(end))
        while (is_digit(*++end))
            step.fraction += (*end - '0') / (place *= 10);
    if (starts_thousands(end) && step.number < UINT32_MAX) {
        step.number = 1000 * step.number + (uint64_t)(1000 * step.fraction + 0.5);
        step.fraction = 0;
    }
    return step;
}

static ckpt_save_step step_after(const char *name, const char *word, ckpt_step_kind kind)
{
    for (const char *at = name; (at = strcasestr(at, word)); at++) {
        const char *rest = at + strlen(word);
        rest += *rest == 's';
        ckpt_save_step step = step_at(rest + strspn(rest, separators), kind);
        if (step.kind)
            return step;
    }
    return step_at("", kind);
}

/* Whether the word that ends at `end` is one of `words`. */
static bool follows(const char *name, const char *end, const char *const *words)
{
    const char *start = end;
    while (start > name && ckpt_is_letter(start[-1]))
        start--;
    for (size_t size = (size_t)(end - start); *words; words++)
        if (strlen(*words) == size && strncasecmp(start, *words, size) == 0)
            return true;
    return false;
}

/* What the digits at `at` count. */
static ckpt_step_kind kind_at(const char *name, const char *at)
{
    static const char *const others[] = {"h",     "hdf",     "pt",   "fp",   "bf",   "int",  "v",
                                         "rank",  "shard",   "part", "of",   "seed", "fold", "run",
                                         "trial", "version", "acc",  "loss", "lr",   "bs",   NULL};
    static const char *const counters[] = {"checkpoint", "ckpt",  "chkpt", "model", "weights",
                                           "snapshot",   "state", "save",  "it",    NULL};
    const char *end = at + strspn(at, digits);
    bool is_glued = at > name && ckpt_is_letter(at[-1]);
    if (follows(name, at - (at > name && strchr("=_-", at[-1])), others) ||
        ckpt_text_starts(end, "-of-"))
        return CKPT_STEP_NONE;
    if (ckpt_is_letter(*end) && !starts_thousands(end)) /* "7b", or a hash */
        return strncasecmp(end, "step", 4) == 0 || strncasecmp(end, "it", 2) == 0 ? CKPT_STEP_COUNT
               : strncasecmp(end, "ep", 2) == 0                                   ? CKPT_STEP_EPOCH
                                                                                  : CKPT_STEP_NONE;
    return !is_glued || *at == '0' || follows(name, at, counters) ? CKPT_STEP_COUNT
                                                                  : CKPT_STEP_VAGUE;
}

/* A decimal is a score, unless it ends a name that has no other number, as Flax allows. */
static ckpt_save_step last_number(const char *name)
{
    ckpt_save_step last = step_at("", CKPT_STEP_NONE);
    for (const char *at = name, *end; *(at += strcspn(at, digits)); at = end) {
        end = at + strspn(at, digits);
        bool is_decimal = starts_fraction(end);
        while (starts_fraction(end))
            end += 1 + strspn(end + 1, digits);
        ckpt_step_kind kind =
            is_decimal && (*end || last.kind) ? CKPT_STEP_NONE : kind_at(name, at);
        if (kind && kind >= last.kind)
            last = step_at(at, kind);
    }
    return last;
}

ckpt_save_step ckpt_step_in_name(const char *name)
{
    static const char *const words[] = {"step", "iteration", "iter"};
    static const char *const dates[] = {"*20[0-9][0-9][-_][01][0-9][-_][0-3][0-9]*",
                                        "*20[0-9][0-9][01][0-9][0-3][0-9][-_T][0-2][0-9][0-5]*",
                                        NULL};
    ckpt_save_step epoch = step_after(name, "epoch", CKPT_STEP_EPOCH);
    epoch.epoch = epoch.number;
    for (size_t i = 0; i < CKPT_COUNT(words); i++) {
        ckpt_save_step step = step_after(name, words[i], CKPT_STEP_COUNT);
        step.epoch = epoch.number;
        if (step.kind)
            return step;
    }
    return epoch.kind || ckpt_text_matches_any(name, dates) ? epoch : last_number(name);
}

int ckpt_step_order(ckpt_save_step first, ckpt_save_step second)
{
    int order = ckpt_order(first.number, second.number);
    return order ? order : (first.fraction > second.fraction) - (first.fraction < second.fraction);
}

const char *ckpt_name_pattern(ckpt_arena *arena, const char *name)
{
    char pattern[PATH_MAX];
    size_t size = 0;
    while (*name && size < sizeof pattern) {
        size_t number = strspn(name, digits);
        if (number && starts_fraction(name + number))
            number += 1 + strspn(name + number + 1, digits);
        pattern[size++] = (char)(number ? '#' : *name);
        name += ckpt_max(number, 1);
    }
    return ckpt_arena_text(arena, (ckpt_bytes){(const uint8_t *)pattern, size});
}
