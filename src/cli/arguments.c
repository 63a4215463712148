/* The command line, read by getopt_long from the tables of options. */
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

/* getopt_long gives OPERAND for a word that is no option, and FIRST_LONG plus its index for one. */
enum { MOST_OPTIONS = 64, OPERAND = 1, FIRST_LONG = 256 };

typedef struct {
    const cli_option *known[MOST_OPTIONS];
    size_t count;
    struct option long_options[MOST_OPTIONS + 1];
    char letters[2 * MOST_OPTIONS + 3];
} grammar;

static void add_options(grammar *rules, const cli_option *table)
{
    for (; table && table->name && rules->count < MOST_OPTIONS; table++) {
        int takes = table->value_is_optional ? optional_argument : table->value != NULL;
        rules->long_options[rules->count] =
            (struct option){table->name, takes, NULL, FIRST_LONG + (int)rules->count};
        rules->known[rules->count++] = table;
        size_t end = strlen(rules->letters);
        rules->letters[end] = table->letter;
        rules->letters[end + 1] = table->letter && table->value ? ':' : '\0';
    }
}

static const cli_option *option_for(const grammar *rules, int found)
{
    for (size_t i = 0; i < rules->count; i++)
        if (found == FIRST_LONG + (int)i || found == rules->known[i]->letter)
            return rules->known[i];
    return NULL;
}

int cli_misuse(const cli *command, const char *format, ...)
{
    char problem[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    cli_complain("%s; see 'ckptcheck %s --help'", problem, command->verb->name);
    return EXIT_TROUBLE;
}

static bool take_option(cli *command, const cli_option *option, const char *value)
{
    cli_setting *grown = reallocarray(command->settings, command->setting_count + 1, sizeof *grown);
    if (!grown) {
        cli_complain("%s", ckpt_error_text(CKPT_ERROR_MEMORY));
        return false;
    }
    command->settings = grown;
    grown[command->setting_count++] = (cli_setting){option, value};
    if (!option->apply || option->apply(command, option, value))
        return true;
    cli_misuse(command, "'%s' is not a valid %s for --%s", value, option->value, option->name);
    return false;
}

static void refuse(const cli *command, int found, const char *word)
{
    int size = (int)strcspn(word, "="); /* a value may be a URL with a secret */
    if (found == ':')
        cli_misuse(command, "%s needs a value", word);
    else if (optopt >= FIRST_LONG)
        cli_misuse(command, "%.*s takes no value", size, word);
    else if (optopt > 0)
        cli_misuse(command, "there is no option -%c", optopt);
    else
        cli_misuse(command, "there is no option %.*s", size, word);
}

bool cli_parse(cli *command, int count, char **words)
{
    grammar rules = {.letters = "-:"};
    add_options(&rules, command->verb->options);
    add_options(&rules, cli_common_options);
    command->operands = calloc(count + 2, sizeof *command->operands);
    if (!command->operands) {
        cli_complain("%s", ckpt_error_text(CKPT_ERROR_MEMORY));
        return false;
    }
    /* getopt_long skips the first word, which here is the program's name or the verb. */
    count++;
    words--;
    for (int found;
         (found = getopt_long(count, words, rules.letters, rules.long_options, NULL)) >= 0;) {
        const cli_option *option = option_for(&rules, found);
        if (found == OPERAND) {
            command->operands[command->operand_count++] = optarg;
        } else if (!option) {
            refuse(command, found, words[optind - 1]);
            return false;
        } else if (!take_option(command, option, optarg ? optarg : "")) {
            return false;
        }
    }
    command->operands_before_dashes = command->operand_count;
    while (optind < count)
        command->operands[command->operand_count++] = words[optind++];
    return true;
}

const char *cli_value(const cli *command, const char *name)
{
    for (size_t i = command->setting_count; i-- > 0;)
        if (strcmp(command->settings[i].option->name, name) == 0)
            return command->settings[i].value;
    return NULL;
}
