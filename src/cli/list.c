#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"

enum { WIDEST_NAME = 72 };

#define ROW "  %-*s  %-*s  %-*s  %11s"
#define STATS_ROW "  %10s  %10s  %10s  %6s"

typedef struct {
    int name, type, shape; /* widths */
    bool has_stats, has_histograms;
} layout;

const char *cli_spell_shape(const ckpt_listing *listing, char text[CLI_SHAPE_SIZE])
{
    enum { ROOM_FOR_ONE = 32 };
    size_t rank;
    const uint64_t *shape = ckpt_listing_shape(listing, &rank);
    if (!shape)
        return "";
    size_t at = 0;
    size_t shown = 0;
    text[at++] = '[';
    for (; shown < rank && at < CLI_SHAPE_SIZE - ROOM_FOR_ONE; shown++)
        at += snprintf(text + at, ROOM_FOR_ONE, "%s%" PRIu64, shown ? ", " : "", shape[shown]);
    (void)snprintf(text + at, CLI_SHAPE_SIZE - at, "%s]", shown < rank ? ", ..." : "");
    return text;
}

static const char *type_of(const ckpt_listing *listing)
{
    return ckpt_listing_type(listing) ? ckpt_listing_type(listing) : "";
}

static void widen(int *width, const char *text)
{
    size_t length = strlen(text);
    if (length > (size_t)*width)
        *width = length > WIDEST_NAME ? WIDEST_NAME : (int)length;
}

static void print_oddity(uint64_t count, const char *what)
{
    char spelled[CKPT_SPELLING_SIZE];
    if (count)
        printf(", %s %s", ckpt_spell_count(count, spelled), what);
}

/* A bar for each power of four, scaled to the highest. */
static void print_histogram(const ckpt_listing *listing)
{
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    enum { HIGHEST_BAR = 8 };
    double most = 1;
    for (size_t bin = 0; bin < CKPT_MAGNITUDE_BINS; bin++)
        most = fmax(most, (double)ckpt_listing_magnitude_count(listing, bin));
    printf("  ");
    for (size_t bin = 0; bin < CKPT_MAGNITUDE_BINS; bin++)
        printf("%s", bars[(size_t)ceil((double)ckpt_listing_magnitude_count(listing, bin) / most *
                                       HIGHEST_BAR)]);
}

static void print_stats(const ckpt_listing *listing, const layout *table)
{
    if (isnan(ckpt_listing_statistic(listing, CKPT_RMS)))
        printf(STATS_ROW, "-", "-", "-", "-");
    else
        printf("  %10.4g  %10.4g  %10.4g  %5.1f%%", ckpt_listing_statistic(listing, CKPT_MINIMUM),
               ckpt_listing_statistic(listing, CKPT_MAXIMUM),
               ckpt_listing_statistic(listing, CKPT_RMS),
               100 * ckpt_listing_statistic(listing, CKPT_ZERO_SHARE));
    if (table->has_histograms)
        print_histogram(listing);
}

static void print_heading(const layout *table)
{
    printf(ROW, table->name, "NAME", table->type, "TYPE", table->shape, "SHAPE", "SIZE");
    if (table->has_stats)
        printf(STATS_ROW, "MIN", "MAX", "RMS", "ZEROS");
    if (table->has_histograms)
        printf("  %-*s", CKPT_MAGNITUDE_BINS, "1e-7  1e-3  1");
    printf("  VERDICT\n");
}

static void print_table(const ckpt_artifact *artifact, bool has_stats)
{
    const ckpt_listing *listing;
    char shape[CLI_SHAPE_SIZE];
    char size[CKPT_SPELLING_SIZE];
    layout table = {4, 4, 5, has_stats, has_stats && isatty(STDOUT_FILENO)};
    for (size_t i = 0; (listing = ckpt_artifact_listing(artifact, i)); i++) {
        widen(&table.name, ckpt_listing_name(listing));
        widen(&table.type, type_of(listing));
        widen(&table.shape, cli_spell_shape(listing, shape));
    }
    for (size_t i = 0; (listing = ckpt_artifact_listing(artifact, i)); i++) {
        if (i == 0)
            print_heading(&table);
        cli_print(stdout, ROW, table.name, ckpt_listing_name(listing), table.type, type_of(listing),
                  table.shape, cli_spell_shape(listing, shape),
                  ckpt_spell_size(ckpt_listing_size(listing), size));
        if (has_stats)
            print_stats(listing, &table);
        printf("  %s", ckpt_status_name(ckpt_listing_status(listing)));
        print_oddity(ckpt_listing_nan_count(listing), "NaN");
        print_oddity(ckpt_listing_inf_count(listing), "infinite");
        printf("\n");
    }
}

static int run(cli *command)
{
    if (command->operand_count == 0)
        return cli_misuse(command, "name something to list");
    ckpt_options_set_flag(command->options, CKPT_FLAG_LISTINGS, true);
    ckpt_report *report = cli_check(command, command->operands, command->operand_count);
    if (!report)
        return EXIT_TROUBLE;
    const ckpt_artifact *artifact;
    for (size_t i = 0; !cli_value(command, "json") && (artifact = ckpt_report_artifact(report, i));
         i++) {
        cli_print(stdout, "%s\n", ckpt_artifact_path(artifact));
        print_table(artifact, cli_value(command, "stats") != NULL);
    }
    int status = cli_print_report(command, report);
    ckpt_report_free(report);
    return status;
}

static const cli_option options[] = {
    {"stats", NULL, "add each tensor's minimum, maximum, RMS and share of zeros", cli_set_flag,
     CKPT_FLAG_STATS},
    {NULL},
};

const cli_verb cli_verb_list = {
    "list", "TARGET...", "show each tensor or member: type, shape, size, verdict", options, run};
