/* The actions of a check in parts. */
#include "base/text.h"
#include "fuzz/actions.h"
#include "split/part.h"

enum { PART_COUNT = 2 };

typedef struct {
    ckpt_arena *arena;
    ckpt_buffer text;
} transcript;

static bool append(void *context, const char *text, size_t size)
{
    transcript *out = context;
    return ckpt_buffer_append(out->arena, &out->text, (ckpt_bytes){(const uint8_t *)text, size});
}

/* Returns the exit status. */
static int merge(const fuzz_run *run, ckpt_bytes text)
{
    ckpt_report *report;
    const char *start = text.size ? (const char *)text.data : "";
    if (!fuzz_succeeds(run, ckpt_merge(run->options, &start, &text.size, 1, &report)))
        return 2;
    fuzz_succeeds(run, ckpt_report_write_json(report, fuzz_require_utf8, NULL));
    int status = ckpt_report_exit_status(report);
    ckpt_report_free(report);
    return status;
}

/* Without merging, which could read a key that the lines name. */
static void part_lines(const fuzz_run *run)
{
    ckpt_report *report = ckpt_report_new(NULL);
    FUZZ_REQUIRE(report);
    FUZZ_REQUIRE(ckpt_parts_read(report, &run->bytes, 1).count || report->complaints.count);
    ckpt_report_free(report);
}

/* The first files are payloads, which get valid lines around them. The rest are the target. */
static void part_payloads(const fuzz_run *run)
{
    transcript out = {run->arena};
    for (size_t i = 0; i < ckpt_min(run->input->files.count, PART_COUNT); i++) {
        ckpt_report report = {.part = {i, PART_COUNT, run->input->files.items[i].content}};
        ckpt_arena scratch;
        ckpt_arena_init_child(&scratch, run->arena);
        ckpt_part part;
        /* A key would be read from the real disk. */
        bool names_key =
            ckpt_part_decode(&scratch, report.part.payload, CKPT_PART_VERSION, &part) &&
            part.options.rules[CKPT_RULE_KEY].count;
        ckpt_arena_release(&scratch);
        FUZZ_REQUIRE(names_key || ckpt_part_write(&report, append, &out) == CKPT_OK);
    }
    merge(run, ckpt_buffer_bytes(&out.text));
}

/* Whatever the files hold, the parts must come to the verdict of a single run. */
static void split(const fuzz_run *run)
{
    transcript out = {run->arena};
    for (size_t i = 0; i < PART_COUNT; i++) {
        ckpt_report *report;
        if (fuzz_succeeds(run, ckpt_check_part(run->options, &(const char *){"."}, 1, i, PART_COUNT,
                                               &report)))
            fuzz_succeeds(run, ckpt_report_write_json(report, append, &out));
        ckpt_report_free(report);
    }
    int merged = merge(run, ckpt_buffer_bytes(&out.text));
    if (run->store->failing)
        return;
    fuzz_check(run, ".");
    FUZZ_REQUIRE(merged == run->outcome->exit_status);
}

const fuzz_action fuzz_reports[] = {
    {"part-lines", part_lines}, {"part-payloads", part_payloads}, {"split", split}, {NULL}};
