/* The options that every verb takes, and the kinds of values they have. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/cli.h"

typedef struct {
    const char *suffix; /* NULL ends a table */
    double factor;
} unit;

static const unit milliseconds[] = {{"", 1e3},    {"ms", 1},   {"s", 1e3},   {"m", 6e4},
                                    {"min", 6e4}, {"h", 36e5}, {"d", 864e5}, {NULL}};

/* Negative if the text is none. */
static double amount_of(const char *text, const unit *units)
{
    char *suffix;
    double number = strtod(text, &suffix);
    if (suffix == text || strspn(text, "0123456789.") != (size_t)(suffix - text))
        return -1;
    for (; units->suffix; units++)
        if (strcasecmp(suffix, units->suffix) == 0 && number * units->factor < 0x1p63)
            return number * units->factor;
    return -1;
}

double cli_seconds_of(const char *time)
{
    return amount_of(time, milliseconds) / 1e3;
}

static bool set_amount(cli *command, const cli_option *option, const char *text, const unit *units)
{
    double amount = amount_of(text, units);
    return amount >= 0 &&
           ckpt_options_set_number(command->options, option->id, (uint64_t)amount) == CKPT_OK;
}

static bool set_count(cli *command, const cli_option *option, const char *value)
{
    static const unit none[] = {{"", 1}, {NULL}};
    return !strchr(value, '.') && set_amount(command, option, value, none);
}

static bool set_size(cli *command, const cli_option *option, const char *value)
{
    static const unit units[] = {
        {"", 1},       {"B", 1},        {"K", 0x1p10},   {"KiB", 0x1p10}, {"KB", 1e3},
        {"M", 0x1p20}, {"MiB", 0x1p20}, {"MB", 1e6},     {"G", 0x1p30},   {"GiB", 0x1p30},
        {"GB", 1e9},   {"T", 0x1p40},   {"TiB", 0x1p40}, {"TB", 1e12},    {NULL},
    };
    return set_amount(command, option, value, units);
}

bool cli_set_time(cli *command, const cli_option *option, const char *value)
{
    return set_amount(command, option, value, milliseconds);
}

bool cli_set_flag(cli *command, const cli_option *option, const char *value)
{
    (void)value;
    return ckpt_options_set_flag(command->options, option->id, true) == CKPT_OK;
}

bool cli_add_rule(cli *command, const cli_option *option, const char *value)
{
    return ckpt_options_add_rule(command->options, option->id, value) == CKPT_OK;
}

/* Commas separate rules, but belong to the glob once one has begun. */
static bool add_rules(cli *command, const cli_option *option, const char *value)
{
    for (;;) {
        size_t size = strcspn(value, ",:");
        if (value[size] != ',')
            return cli_add_rule(command, option, value);
        char first[64];
        (void)snprintf(first, sizeof first, "%.*s", (int)size, value);
        if (!cli_add_rule(command, option, first))
            return false;
        value += size + 1;
    }
}

static bool check_colour(cli *command, const cli_option *option, const char *value)
{
    (void)command, (void)option;
    return !value[0] || strcmp(value, "always") == 0 || strcmp(value, "never") == 0 ||
           strcmp(value, "auto") == 0;
}

const cli_option cli_common_options[] = {
    {"json", NULL, "report in JSON Lines"},
    {"verbose", NULL, "also show sound artifacts, notes and unrecognised files", .letter = 'v'},
    {"quiet", NULL, "show only what makes the check fail", .letter = 'q'},
    {"jobs", "N", "use N threads (default: the CPUs at hand)", set_count, CKPT_NUMBER_THREADS, 'j'},
    {"quick", NULL, "check structure and lengths only", cli_set_flag, CKPT_FLAG_QUICK},
    {"no-values", NULL, "do not look for NaN, infinity and zeros", cli_set_flag,
     CKPT_FLAG_NO_VALUES},
    {"direct", NULL, "flush, then read past the page cache", cli_set_flag, CKPT_FLAG_DIRECT},
    {"deep", NULL, "read all of a URL; check a seal's SHA-256", cli_set_flag, CKPT_FLAG_DEEP},
    {"instance-credentials", NULL, "ask this cloud machine for a bucket's credentials",
     cli_set_flag, CKPT_FLAG_INSTANCE_CREDENTIALS},
    {"key", "PUB.pem", "fail unless this key has signed every file", cli_add_rule, CKPT_RULE_KEY},
    {"only", "FORMAT,...", "check only these formats", add_rules, CKPT_RULE_ONLY},
    {"exclude", "GLOB", "skip matching files and folders", cli_add_rule, CKPT_RULE_EXCLUDE},
    {"require", "GLOB", "fail unless some file matches", cli_add_rule, CKPT_RULE_REQUIRE},
    {"allow", "CODE[:GLOB]", "forgive a code, or only for matching files and tensors", add_rules,
     CKPT_RULE_ALLOW},
    {"deny", "CODE[:GLOB]", "fail on a warning or a note", add_rules, CKPT_RULE_DENY},
    {"strict", NULL, "fail on every warning", cli_set_flag, CKPT_FLAG_STRICT},
    {"settle", "TIME", "take a faulty save this young to be in progress", cli_set_time,
     CKPT_NUMBER_SETTLE_MS},
    {"max-rate", "SIZE", "read at most this much a second", set_size, CKPT_NUMBER_MAX_RATE},
    {"max-memory", "SIZE", "memory for one artifact's metadata", set_size, CKPT_NUMBER_MAX_MEMORY},
    {"max-depth", "N", "archives within archives", set_count, CKPT_NUMBER_MAX_DEPTH},
    {"max-unpacked", "SIZE", "what one compressed stream may give", set_size,
     CKPT_NUMBER_MAX_UNPACKED},
    {"max-window", "SIZE", "the window of a zstd frame", set_size, CKPT_NUMBER_MAX_WINDOW},
    {"max-spool", "SIZE", "temporary space for one archive", set_size, CKPT_NUMBER_MAX_SPOOL},
    {"color", "WHEN", "always, never or auto", check_colour, .value_is_optional = true},
    {"help", NULL, "show this help", .letter = 'h'},
    {"version", NULL, "show the version"},
    {NULL},
};
