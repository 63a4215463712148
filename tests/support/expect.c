/* Assertions about reports. A failure shows the whole report. */
#include "base/list.h"
#include "support/support.h"

static bool append(void *context, const char *text, size_t size)
{
    return ckpt_buffer_append(test_arena(), context, (ckpt_bytes){(const uint8_t *)text, size});
}

const char *json_of(const ckpt_report *report)
{
    ckpt_buffer text = {0};
    REQUIRE(ckpt_report_write_json(report, append, &text) == CKPT_OK, "cannot write the report");
    return ckpt_arena_text(test_arena(), ckpt_buffer_bytes(&text));
}

const ckpt_artifact *expect_artifact(const ckpt_report *report, const char *path,
                                     const char *format, ckpt_status status)
{
    const ckpt_artifact *artifact;
    for (size_t i = 0; (artifact = ckpt_report_artifact(report, i)); i++)
        if (ckpt_text_is(ckpt_artifact_path(artifact), path) &&
            ckpt_text_is(ckpt_artifact_format(artifact), format))
            break;
    REQUIRE(artifact && ckpt_artifact_status(artifact) == status, "no %s %s at %s in\n%s",
            ckpt_status_name(status), format, path, json_of(report));
    return artifact;
}

void expect_sound(const ckpt_report *report, ckpt_status status)
{
    bool sound = ckpt_report_exit_status(report) == 0;
    const ckpt_artifact *artifact;
    for (size_t i = 0; (artifact = ckpt_report_artifact(report, i)); i++) {
        const ckpt_finding *gravest = ckpt_artifact_finding(artifact, 0);
        sound &= ckpt_artifact_status(artifact) == status &&
                 (!gravest || ckpt_finding_severity(gravest) == CKPT_NOTE);
    }
    REQUIRE(sound, "not all %s:\n%s", ckpt_status_name(status), json_of(report));
}

void expect_unrecognised(const ckpt_report *report)
{
    REQUIRE(!ckpt_report_artifact(report, 0), "something was recognised:\n%s", json_of(report));
}

static bool holds(const char *text, const char *part)
{
    return !part || (text && strstr(text, part));
}

static bool is_as_wanted(const ckpt_finding *finding, const wanted_finding *wanted)
{
    return ckpt_finding_code(finding) == wanted->code &&
           (wanted->file ? ckpt_text_is(ckpt_finding_file(finding), wanted->file)
                         : !ckpt_finding_file(finding)) &&
           (!wanted->item || ckpt_text_is(ckpt_finding_item(finding), wanted->item)) &&
           (!wanted->offset || ckpt_finding_offset(finding) == wanted->offset - 1) &&
           (!wanted->cause || ckpt_text_is(ckpt_finding_cause(finding), wanted->cause)) &&
           holds(ckpt_finding_message(finding), wanted->says) &&
           holds(ckpt_finding_next(finding), wanted->next);
}

const ckpt_finding *expect_finding(const ckpt_report *report, ckpt_severity severity,
                                   wanted_finding wanted)
{
    const ckpt_finding *found = NULL;
    const ckpt_finding *finding;
    for (size_t i = 0; !found && ckpt_report_artifact(report, i); i++)
        for (size_t j = 0; (finding = ckpt_artifact_finding(ckpt_report_artifact(report, i), j));
             j++)
            if (!found && ckpt_finding_severity(finding) == severity &&
                is_as_wanted(finding, &wanted))
                found = finding;
    REQUIRE(found, "no %s %s in %s as wanted:\n%s", ckpt_severity_name(severity),
            ckpt_code_name(wanted.code), wanted.file ? wanted.file : "no file", json_of(report));
    bool damaged = ckpt_report_count(report, CKPT_DAMAGED) > 0;
    REQUIRE(severity == CKPT_ERROR ? ckpt_report_exit_status(report) == 1
                                   : severity == CKPT_TROUBLE || !damaged,
            "the verdict does not fit the finding:\n%s", json_of(report));
    return found;
}
