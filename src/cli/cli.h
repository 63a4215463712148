/* What the verbs of the command share. The command uses the library's public API only. */
#ifndef CLI_H
#define CLI_H

#include <stdio.h>

#include "ckptcheck.h"

enum { EXIT_SOUND, EXIT_DAMAGED, EXIT_TROUBLE };

enum { CLI_STATUS_WIDTH = 11 };

typedef struct cli cli;
typedef struct cli_option cli_option;

struct cli_option {
    const char *name;  /* NULL ends a table */
    const char *value; /* what --help calls it; NULL if the option takes none */
    const char *help;
    /* False if the value is invalid. NULL keeps the option for cli_value. */
    bool (*apply)(cli *command, const cli_option *option, const char *value);
    int id; /* for `apply` */
    char letter;
    bool value_is_optional;
};

typedef struct {
    const char *name;
    const char *operands; /* as in "TARGET..." */
    const char *summary;
    const cli_option *options; /* beside the common ones; may be NULL */
    int (*run)(cli *command);  /* returns the exit status */
} cli_verb;

typedef struct {
    const cli_option *option;
    const char *value;
} cli_setting;

/* Work whose count of bytes started from zero. Times are those of cli_seconds. */
typedef struct {
    double started, span_started;
    uint64_t done, span_done;
    double share, rate;
    bool is_steady; /* two spans in a row have had much the same rate */
    bool is_repeat; /* its phase has had a bar before */
} cli_stage;

typedef struct {
    ckpt_phase phase;
    cli_stage stage;
    unsigned barred_phases; /* a bit for each */
    bool has_moved_on, is_shown;
} cli_progress;

struct cli {
    const cli_verb *verb;
    ckpt_options *options;
    const char **operands;
    size_t operand_count;
    size_t operands_before_dashes; /* all of them if there is no "--" */
    cli_setting *settings;         /* every option given, in order */
    size_t setting_count;
    bool colour;
    double started;
    cli_progress progress;
};

/* Ends with NULL; the first is the default. */
extern const cli_verb *const cli_verbs[];
extern const cli_option cli_common_options[];

/* arguments.c */

/* Fills the operands, the settings and the options. False after saying what is wrong. */
bool cli_parse(cli *command, int count, char **words);

/* The last value given for an option, "" for one without a value, NULL if it was not given. */
const char *cli_value(const cli *command, const char *name);

/* Says what is wrong and where to find help. Returns EXIT_TROUBLE. */
int cli_misuse(const cli *command, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* options.c */

/* For a table's `apply`, with the library's id. */
bool cli_set_flag(cli *command, const cli_option *option, const char *value);
bool cli_set_time(cli *command, const cli_option *option, const char *value);
bool cli_add_rule(cli *command, const cli_option *option, const char *value);

/* Negative unless it is a valid TIME. */
double cli_seconds_of(const char *time);

/* help.c */

/* The verb that a word is a slip of the fingers for; NULL if there is none. */
const cli_verb *cli_verb_like(const char *word);

void cli_print_help(const cli_verb *verb);

/* list.c */

/* "[3, 4]", cut short if it is long; "" for a member. */
enum { CLI_SHAPE_SIZE = 256 };
const char *cli_spell_shape(const ckpt_listing *listing, char text[CLI_SHAPE_SIZE]);

/* output.c */

/* A ckpt_writer whose context is a FILE. */
bool cli_write(void *stream, const char *text, size_t size);

/* As fprintf, but what the format gives is escaped, apart from a newline that ends the format. */
void cli_print(FILE *stream, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The same as one line of stderr, after "ckptcheck: ". */
void cli_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints a path and then `end`. A script gets it exactly as it is, and a terminal escaped. */
void cli_print_path(const char *path, char end);

/* Says why a call of the library failed, if it did. */
bool cli_failed(ckpt_error error);

/* Prints a word in a column, in the colour of a severity; a note is green. */
void cli_print_label(const cli *command, const char *word, int width, ckpt_severity severity);

double cli_seconds(void);

/* part.c */

/* Runs `check --part WHICH`, and returns its exit status. */
int cli_check_part(cli *command, const char *which);

/* progress.c */

/* Shows a bar on stderr during long work, if that is a terminal. A caught signal cancels it. */
void cli_progress_start(cli *command);
void cli_progress_clear(cli *command);

/* reading.c */

/* "12 KiB read; values were not scanned". NULL unless an artifact is remote or skipped. */
enum { CLI_READING_SIZE = 128 };
const char *cli_spell_reading(const ckpt_report *report, char text[CLI_READING_SIZE]);

/* report.c */

/* Runs the check with a progress bar. NULL after saying why it could not. */
ckpt_report *cli_check(cli *command, const char *const *targets, size_t count);

void cli_print_verdict(const cli *command, ckpt_usability verdict);
void cli_print_artifact(const cli *command, const ckpt_artifact *artifact);

/* "3 verified" after the separator, which then becomes a comma; nothing for 0. */
void cli_print_tally(uint64_t count, const char *what, const char **separator);

/* The notices from that one on, and the complaints, on stderr. */
void cli_print_remarks(const ckpt_report *report, size_t first_notice);

/* Whether it is more than a note, or a note that is denied. */
bool cli_is_of_note(const ckpt_finding *finding);

/* Why a save is not usable, in one line that is not yet escaped. Returns `text`. */
enum { CLI_REASON_SIZE = 8192 };
const char *cli_spell_reason(const char *path, const ckpt_report *report,
                             char text[CLI_REASON_SIZE]);

/* The same on stderr. */
void cli_explain_save(const char *action, const char *path, const ckpt_report *report);

/* Prints the report as the options say, and returns its exit status. */
int cli_print_report(const cli *command, const ckpt_report *report);

#endif
