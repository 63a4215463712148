#include <inttypes.h>
#include <string.h>

#include "cli/cli.h"

enum { WIDEST_NAME = 72, SHAPE_SIZE = 256 };

typedef struct {
    int name, type, shape;
} widths;

static const char *spell_shape(const ckpt_listing *listing, char text[SHAPE_SIZE])
{
    enum { ROOM_FOR_ONE = 32 };
    size_t rank;
    const uint64_t *shape = ckpt_listing_shape(listing, &rank);
    if (!shape)
        return "";
    size_t at = 0;
    size_t shown = 0;
    text[at++] = '[';
    for (; shown < rank && at < SHAPE_SIZE - ROOM_FOR_ONE; shown++)
        at += snprintf(text + at, ROOM_FOR_ONE, "%s%" PRIu64, shown ? ", " : "", shape[shown]);
    (void)snprintf(text + at, SHAPE_SIZE - at, "%s]", shown < rank ? ", ..." : "");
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

static void print_table(const ckpt_artifact *artifact)
{
    const ckpt_listing *listing;
    char shape[SHAPE_SIZE];
    char size[CKPT_SPELLING_SIZE];
    widths width = {4, 4, 5};
    for (size_t i = 0; (listing = ckpt_artifact_listing(artifact, i)); i++) {
        widen(&width.name, ckpt_listing_name(listing));
        widen(&width.type, type_of(listing));
        widen(&width.shape, spell_shape(listing, shape));
    }
    for (size_t i = 0; (listing = ckpt_artifact_listing(artifact, i)); i++) {
        static const char row[] = "  %-*s  %-*s  %-*s  %11s  %s";
        if (i == 0) {
            printf(row, width.name, "NAME", width.type, "TYPE", width.shape, "SHAPE", "SIZE",
                   "VERDICT\n");
        }
        cli_print(stdout, row, width.name, ckpt_listing_name(listing), width.type, type_of(listing),
                  width.shape, spell_shape(listing, shape),
                  ckpt_spell_size(ckpt_listing_size(listing), size),
                  ckpt_status_name(ckpt_listing_status(listing)));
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
        print_table(artifact);
    }
    int status = cli_print_report(command, report);
    ckpt_report_free(report);
    return status;
}

const cli_verb cli_verb_list = {
    "list", "TARGET...", "show each tensor or member: type, shape, size, verdict", NULL, run};
