/* The numbers in a save's name. */
#include <limits.h>
#include <strings.h>

#include "base/list.h"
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

/* Whether the word before the digits at `at`, with at most one separator, is of that kind. */
static bool follows(const char *name, const char *at, ckpt_convention convention)
{
    const char *end = at - (at > name && strchr("=_-", at[-1])), *start = end;
    while (start > name && ckpt_is_letter(start[-1]))
        start--;
    char word[NAME_MAX + 1];
    (void)snprintf(word, sizeof word, "%.*s", (int)(end - start), start);
    return ckpt_name_is(word, convention);
}

/* What the digits at `at` count. */
static ckpt_step_kind kind_at(const char *name, const char *at)
{
    const char *end = at + strspn(at, digits);
    bool is_glued = at > name && ckpt_is_letter(at[-1]);
    if (follows(name, at, CKPT_WORD_NO_STEP) || ckpt_text_starts(end, "-of-"))
        return CKPT_STEP_NONE;
    if (ckpt_is_letter(*end) && !starts_thousands(end)) /* "7b", or a hash */
        return strncasecmp(end, "step", 4) == 0 || strncasecmp(end, "it", 2) == 0 ? CKPT_STEP_COUNT
               : strncasecmp(end, "ep", 2) == 0                                   ? CKPT_STEP_EPOCH
                                                                                  : CKPT_STEP_NONE;
    return !is_glued || *at == '0' || follows(name, at, CKPT_WORD_COUNTER) ? CKPT_STEP_COUNT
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
    ckpt_save_step epoch = step_after(name, "epoch", CKPT_STEP_EPOCH);
    epoch.epoch = epoch.number;
    for (size_t i = 0; i < CKPT_COUNT(words); i++) {
        ckpt_save_step step = step_after(name, words[i], CKPT_STEP_COUNT);
        step.epoch = epoch.number;
        if (step.kind)
            return step;
    }
    return epoch.kind || ckpt_name_is(name, CKPT_NAME_DATED) ? epoch : last_number(name);
}

int ckpt_step_order(ckpt_save_step first, ckpt_save_step second)
{
    bool have_epochs = first.epoch != CKPT_UNKNOWN && second.epoch != CKPT_UNKNOWN;
    int order = have_epochs ? ckpt_order(first.epoch, second.epoch) : 0;
    order = order ? order : ckpt_order(first.number, second.number);
    return order ? order : (first.fraction > second.fraction) - (first.fraction < second.fraction);
}

/* "resnet_50" in "resnet_50_epoch_9", where a word marks another number as the step. */
static bool names_a_model(const char *name, const char *at)
{
    bool has_marked_step = step_after(name, "step", CKPT_STEP_COUNT).kind ||
                           step_after(name, "iter", CKPT_STEP_COUNT).kind ||
                           step_after(name, "epoch", CKPT_STEP_COUNT).kind;
    return has_marked_step && at - name > 1 && strchr("_-", at[-1]) && ckpt_is_letter(at[-2]) &&
           !follows(name, at, CKPT_WORD_COUNTER);
}

/* Whether the digits at `at` are the same throughout a series: "rank_1", "resnet50_step_9". */
static bool is_constant(const char *name, const char *at, bool has_step)
{
    const char *end = at + strspn(at, digits);
    return follows(name, at, CKPT_WORD_SIBLING) || ckpt_text_starts(end, "-of-") ||
           (has_step && !starts_fraction(end) &&
            (kind_at(name, at) == CKPT_STEP_VAGUE || names_a_model(name, at)) &&
            !follows(name, at, CKPT_WORD_PROGRESS));
}

const char *ckpt_series_key(ckpt_arena *arena, const char *path)
{
    const char *name = ckpt_path_name(path);
    bool has_step = ckpt_step_in_name(name).kind > CKPT_STEP_VAGUE;
    ckpt_buffer key = {0};
    for (const char *at = name, *end; *(at += strcspn(at, digits)); at = end) {
        end = at + strspn(at, digits);
        if (starts_fraction(end))
            end += 1 + strspn(end + 1, digits);
        if (is_constant(name, at, has_step))
            continue;
        ckpt_buffer_append(arena, &key, (ckpt_bytes){(const uint8_t *)path, (size_t)(at - path)});
        ckpt_buffer_append(arena, &key, CKPT_LITERAL("#"));
        path = end;
    }
    ckpt_buffer_append(arena, &key, ckpt_bytes_of(path));
    return ckpt_arena_text(arena, ckpt_buffer_bytes(&key));
}

bool ckpt_name_order(ckpt_arena *arena, const char *first, const char *second, int *order)
{
    ckpt_save_step one = ckpt_step_in_name(first), other = ckpt_step_in_name(second);
    *order = ckpt_step_order(one, other);
    return one.kind && one.kind == other.kind &&
           (one.kind > CKPT_STEP_VAGUE ||
            ckpt_text_is(ckpt_series_key(arena, first), ckpt_series_key(arena, second)));
}
