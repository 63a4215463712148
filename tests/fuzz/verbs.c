/* The actions that put a case's files through a verb. */
#include "api/request.h"
#include "engine/manifest/manifest.h"
#include "fuzz/actions.h"
#include "fuzz/signing.h"

bool fuzz_require_utf8(void *context, const char *text, size_t size)
{
    (void)context;
    FUZZ_REQUIRE(ckpt_utf8_valid_size((ckpt_bytes){(const uint8_t *)text, size}) == size);
    return true;
}

bool fuzz_succeeds(const fuzz_run *run, ckpt_error error)
{
    FUZZ_REQUIRE(!error || (error == CKPT_ERROR_MEMORY && run->store->failing));
    return !error;
}

static void note_artifact(const fuzz_run *run, const ckpt_artifact *artifact)
{
    ckpt_bytes format = ckpt_arena_copy(run->arena, ckpt_bytes_of(ckpt_artifact_format(artifact)));
    FUZZ_REQUIRE(ckpt_map_put(run->arena, &run->outcome->formats, format, NULL));
    run->outcome->has_findings |= ckpt_artifact_finding(artifact, 0) != NULL;
}

void fuzz_check(const fuzz_run *run, const char *target)
{
    ckpt_report *report;
    ckpt_request request = ckpt_request_of(run->options);
    ckpt_outcomes outcomes = {0};
    request.manifest = &(ckpt_manifest){run->arena, .outcomes = &outcomes};
    run->outcome->exit_status = 2;
    ckpt_error error = ckpt_request_run(&request, &target, 1, &report);
    /* Findings that concern files outside the target never reach the report. */
    run->outcome->has_findings |= outcomes.has_findings;
    if (!fuzz_succeeds(run, error))
        return;
    run->outcome->exit_status = ckpt_report_exit_status(report);
    FUZZ_REQUIRE(!ckpt_report_count(report, CKPT_DAMAGED) || run->outcome->exit_status == 1);
    for (size_t i = 0; ckpt_report_artifact(report, i); i++)
        note_artifact(run, ckpt_report_artifact(report, i));
    if (run->options->flags[CKPT_FLAG_LISTINGS] &&
        !fuzz_succeeds(run, ckpt_report_write_json(report, fuzz_require_utf8, NULL)))
        run->outcome->exit_status = 2;
    ckpt_report_free(report);
}

static void check_all(const fuzz_run *run)
{
    fuzz_check(run, ".");
}

/* A file that the user names is judged more strictly than one that a walk finds. */
static void check_first(const fuzz_run *run)
{
    fuzz_check(run, ckpt_path_join(run->arena, ".", run->input->files.items[0].path));
}

static void check_quickly(const fuzz_run *run)
{
    run->options->flags[CKPT_FLAG_QUICK] = true;
    check_all(run);
}

static void list(const fuzz_run *run)
{
    run->options->flags[CKPT_FLAG_LISTINGS] = run->options->flags[CKPT_FLAG_DEEP] = true;
    check_all(run);
}

static void check_bundle(const fuzz_run *run)
{
    FUZZ_REQUIRE(ckpt_options_add_rule(run->options, CKPT_RULE_KEY, fuzz_public_key()) == CKPT_OK);
    check_all(run);
}

/* The first file is a statement, and becomes a signature. */
static void check_signed(const fuzz_run *run)
{
    fuzz_case input = {0};
    CKPT_EACH (file, &run->input->files)
        FUZZ_REQUIRE(CKPT_PUSH(run->arena, &input.files, *file));
    FUZZ_REQUIRE(input.files.items);
    input.files.items[0].content = fuzz_sign(run->arena, run->bytes);
    uint64_t failing = run->store->failing;
    memory_store_init(run->store, run->arena, run->home, &input);
    run->store->failing = failing;
    check_bundle(run);
}

static void latest(const fuzz_run *run)
{
    ckpt_saves *saves;
    ckpt_report *report = NULL;
    if (fuzz_succeeds(run, ckpt_saves_find(run->options, ".", &saves)) && ckpt_saves_path(saves, 0))
        fuzz_succeeds(run, ckpt_saves_check(saves, 0, &report));
    ckpt_report_free(report);
    ckpt_saves_free(saves);
}

static void plan(const fuzz_run *run, unsigned flags)
{
    ckpt_repair *planned;
    if (fuzz_succeeds(run, ckpt_repair_plan(run->options, ".", NULL, 0, flags, &planned)))
        fuzz_succeeds(run, ckpt_repair_write_json(planned, fuzz_require_utf8, NULL));
    ckpt_repair_free(planned);
}

static void repair(const fuzz_run *run)
{
    plan(run, CKPT_REPAIR_ROLLBACK);
}

static void undo(const fuzz_run *run)
{
    plan(run, CKPT_REPAIR_UNDO);
}

static void salvage(const fuzz_run *run)
{
    ckpt_salvage *result;
    if (fuzz_succeeds(run, ckpt_salvage_run(run->options, ".", "salvaged", NULL, 0, true, &result)))
        fuzz_succeeds(run, ckpt_salvage_write_json(result, fuzz_require_utf8, NULL));
    ckpt_salvage_free(result);
}

/* Nothing differs from itself, whatever fails on the way. */
static void diff(const fuzz_run *run)
{
    ckpt_diff *result;
    if (!fuzz_succeeds(run, ckpt_diff_run(run->options, ".", ".", &result)))
        return;
    FUZZ_REQUIRE(ckpt_diff_exit_status(result) != 1);
    fuzz_succeeds(run, ckpt_diff_write_json(result, fuzz_require_utf8, NULL));
    ckpt_diff_free(result);
}

const fuzz_action fuzz_verbs[] = {
    {"check", check_all}, {"named", check_first},   {"quick", check_quickly}, {"list", list},
    {"diff", diff},       {"latest", latest},       {"repair", repair},       {"undo", undo},
    {"salvage", salvage}, {"bundle", check_bundle}, {"signed", check_signed}, {NULL},
};
