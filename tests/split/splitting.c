#include "split/splitting.h"

static ckpt_report *last_merged;

__attribute__((destructor)) static void forget_merge(void)
{
    ckpt_report_free(last_merged);
    last_merged = NULL;
}

const char *part_of(const char *target, size_t index, size_t count)
{
    ckpt_report *report;
    ckpt_error error = ckpt_check_part(test_options(), &target, 1, index, count, &report);
    REQUIRE(error == CKPT_OK, "part %zu of %s: %s", index, target, ckpt_error_text(error));
    const char *json = json_of(report);
    ckpt_report_free(report);
    return json;
}

ckpt_strings parts_of(const char *target, size_t count)
{
    ckpt_strings parts = {0};
    for (size_t i = 0; i < count; i++)
        REQUIRE(CKPT_PUSH(test_arena(), &parts, part_of(target, i, count)), "no memory");
    return parts;
}

uint64_t bytes_read_by(const char *part)
{
    return strtoull(strchr(strstr(part, "\"bytes_read\""), ':') + 1, NULL, 10);
}

const ckpt_report *merged(ckpt_strings parts, const ckpt_options *options)
{
    size_t *sizes = ckpt_arena_array(test_arena(), parts.count, sizeof *sizes);
    for (size_t i = 0; i < parts.count; i++)
        sizes[i] = strlen(parts.items[i]);
    forget_merge();
    ckpt_error error = ckpt_merge(options, parts.items, sizes, parts.count, &last_merged);
    REQUIRE(error == CKPT_OK, "merging: %s", ckpt_error_text(error));
    return last_merged;
}

static const char *without_bytes_read(const char *json)
{
    const char *member = strstr(json, "\"bytes_read\"");
    return text_of("%.*s%s", (int)(member - json), json, member + strcspn(member, ",}"));
}

void expect_same_report(const ckpt_report *report, const ckpt_report *single, const char *context)
{
    const char *got = without_bytes_read(json_of(report));
    const char *wanted = without_bytes_read(json_of(single));
    size_t line = 0;
    for (size_t at = 0; got[at] && got[at] == wanted[at]; at++)
        line = got[at] == '\n' ? at + 1 : line;
    REQUIRE(ckpt_text_is(got, wanted), "%s:\nmerged: %.*s\nsingle: %.*s", context,
            (int)strcspn(got + line, "\n"), got + line, (int)strcspn(wanted + line, "\n"),
            wanted + line);
    REQUIRE(ckpt_report_exit_status(report) == ckpt_report_exit_status(single), "%s", context);
}

/* Each artifact's status, and the set of its codes. */
static const char *outline_of(const ckpt_report *report)
{
    const char *outline = text_of("exit %d", ckpt_report_exit_status(report));
    const ckpt_artifact *artifact;
    for (size_t i = 0; (artifact = ckpt_report_artifact(report, i)); i++) {
        unsigned codes = 0;
        for (size_t k = 0; ckpt_artifact_finding(artifact, k); k++)
            codes |= 1U << ckpt_finding_code(ckpt_artifact_finding(artifact, k));
        if (codes || !ckpt_text_is(ckpt_artifact_format(artifact), "seal"))
            outline = text_of("%s\n%s %s %#x", outline, ckpt_artifact_path(artifact),
                              ckpt_status_name(ckpt_artifact_status(artifact)), codes);
    }
    return outline;
}

void expect_parts_add_up(const char *target, size_t count)
{
    const ckpt_report *single = check(target);
    ckpt_strings parts = parts_of(target, count);
    expect_same_report(merged(parts, NULL), single, text_of("%s in %zu parts", target, count));
    move_path(target, "out-of-reach");
    const char *outline = outline_of(merged(parts, NULL));
    move_path("out-of-reach", target);
    REQUIRE(ckpt_text_is(outline, outline_of(single)), "%s in %zu parts, out of reach:\n%s\n%s",
            target, count, json_of(last_merged), json_of(single));
}

void expect_unmerged(const ckpt_report *report, const char *words)
{
    const char *json = json_of(report);
    REQUIRE(ckpt_report_exit_status(report) == 2 && !ckpt_report_artifact(report, 0) &&
                strstr(json, words),
            "not refused with '%s':\n%s", words, json);
}
