/* --help. The shell completions read it too, so its headings and indents are theirs to rely on. */
#include <ctype.h>
#include <string.h>

#include "cli/cli.h"

enum { WIDTH = 80 };

static bool has_option(const cli_option *table, const char *name)
{
    for (; table && table->name; table++)
        if (strcmp(table->name, name) == 0)
            return true;
    return false;
}

/* A verb's own option hides a common one of the same name. */
static void print_options(const cli_option *option, const cli_option *hiding)
{
    for (; option && option->name; option++) {
        if (has_option(hiding, option->name))
            continue;
        char spelling[64];
        const char *value = option->value ? option->value : "";
        if (option->value_is_optional)
            (void)snprintf(spelling, sizeof spelling, "--%s[=%s]", option->name, value);
        else
            (void)snprintf(spelling, sizeof spelling, "--%s%s%s", option->name, value[0] ? " " : "",
                           value);
        if (option->letter)
            printf("  -%c, %-22s  %s\n", option->letter, spelling, option->help);
        else
            printf("      %-22s  %s\n", spelling, option->help);
    }
}

static const char *code_name(size_t index)
{
    return ckpt_code_name((ckpt_code)index);
}

static void print_names(const char *heading, const char *(*name_at)(size_t))
{
    printf("\n%s:\n ", heading);
    size_t column = 1;
    for (size_t i = 0; name_at(i); i++) {
        if (column + strlen(name_at(i)) >= WIDTH) {
            printf("\n ");
            column = 1;
        }
        column += printf(" %s", name_at(i));
    }
    printf("\n");
}

static void print_verbs(void)
{
    printf("Usage: ckptcheck [VERB] [OPTION]... TARGET...\n"
           "Says whether machine-learning artifacts are whole, and names what is not.\n\nVerbs:\n");
    for (const cli_verb *const *verb = cli_verbs; *verb; verb++)
        printf("  %-8s %s\n", (*verb)->name, (*verb)->summary);
    printf("  %-8s %s\n", "help", "show this, or with a verb its own options");
}

/* Whether at most `most` letters must be added, dropped, changed or swapped. */
static bool is_near(const char *word, const char *name, unsigned most)
{
    for (; *word && tolower(*word) == *name; word++)
        name++;
    if (!*word || !*name || most == 0)
        return strlen(word) + strlen(name) <= most;
    bool is_swapped = word[0] == name[1] && word[1] == name[0];
    return is_near(word + 1, name, most - 1) || is_near(word, name + 1, most - 1) ||
           is_near(word + 1 + is_swapped, name + 1 + is_swapped, most - 1);
}

const cli_verb *cli_verb_like(const char *word)
{
    enum { LONG_NAME = 6 };
    for (const char *at = word; *at; at++)
        if (!isalpha((unsigned char)*at))
            return NULL;
    for (const cli_verb *const *verb = cli_verbs; *verb; verb++)
        if (is_near(word, (*verb)->name, strlen((*verb)->name) < LONG_NAME ? 1 : 2))
            return *verb;
    return NULL;
}

void cli_print_help(const cli_verb *verb)
{
    if (verb)
        printf("Usage: ckptcheck %s [OPTION]... %s\n%c%s.\n", verb->name, verb->operands,
               toupper(verb->summary[0]), verb->summary + 1);
    else
        print_verbs();
    printf("\nOptions:\n");
    const cli_option *own = (verb ? verb : cli_verbs[0])->options;
    print_options(own, NULL);
    print_options(cli_common_options, own);
    print_names("Formats", ckpt_format_name);
    print_names("Codes", code_name);
    printf("\nExit status: 0 usable, 1 unusable, 2 undecided. See ckptcheck(1).\n");
}
