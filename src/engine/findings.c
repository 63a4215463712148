/* Findings on their way into a report. */
#include "engine/report.h"

/* More findings than this with one code and severity are summed up. */
enum { MOST_ALIKE = 10, CODE_COUNT = CKPT_BLANK + 1, GRADE_COUNT = 2 * (CKPT_ERROR + 1) };

/* What befalls a whole model at once. If more tensors than `most` have it, one line tells all. */
static const struct {
    size_t most;
    const char *what;
} epidemics[CODE_COUNT] = {
    [CKPT_NAN] = {2, "NaN"},
    [CKPT_INF] = {2, "infinite values"},
    [CKPT_OUTLIER] = {4, "values far above the rest"},
    [CKPT_BLANK] = {2, "zeros that may be meant"},
};

ckpt_finding ckpt_finding_make(ckpt_code code, const char *file, const char *message)
{
    return (ckpt_finding){.code = code,
                          .severity = ckpt_code_severity(code),
                          .file = file,
                          .message = message,
                          .next = ckpt_code_remedy(code),
                          .offset = CKPT_UNKNOWN,
                          .length = CKPT_UNKNOWN};
}

bool ckpt_finding_leaves_unchecked(const ckpt_finding *finding)
{
    return finding->severity == CKPT_TROUBLE || finding->code == CKPT_ROTATED ||
           (finding->code == CKPT_UNSUPPORTED && finding->severity == CKPT_WARNING);
}

static size_t grade_of(const ckpt_finding *finding)
{
    return 2 * (size_t)finding->severity + finding->is_denied;
}

ckpt_finding ckpt_finding_copy(ckpt_arena *arena, const ckpt_finding *finding)
{
    ckpt_finding copy = *finding;
    copy.file = ckpt_arena_string(arena, finding->file);
    copy.item = ckpt_arena_string(arena, finding->item);
    copy.message = ckpt_arena_string(arena, finding->message);
    copy.next = ckpt_arena_string(arena, finding->next);
    copy.job = NULL;
    copy.entry = NULL;
    copy.absent = NULL;
    copy.slot = NULL;
    return copy;
}

typedef struct {
    size_t count, shown, tensor_count;
    ckpt_finding *first_left_out;
    bool in_many_files;
    bool is_in_weights; /* any that is left out, on which the verdict may rest */
} flood;

static ckpt_finding sum_of(ckpt_arena *arena, const flood *alike)
{
    ckpt_finding sum = ckpt_finding_copy(arena, alike->first_left_out);
    if (alike->count == alike->shown + 1)
        return sum;
    const char *first = alike->in_many_files || !sum.item ? sum.file : sum.item;
    if (alike->shown == 0)
        sum.message = ckpt_arena_printf(arena, "%s hold %s, from %s on",
                                        ckpt_count_text(alike->count, "tensor").text,
                                        epidemics[sum.code].what, sum.item);
    else
        sum.message =
            ckpt_arena_printf(arena, "%s more like these%s%s%s",
                              ckpt_count_text(alike->count - alike->shown, "").text,
                              first ? ", from " : "", first ? first : "", first ? " on" : "");
    sum.file = alike->in_many_files ? NULL : sum.file;
    sum.is_in_weights = alike->is_in_weights;
    sum.item = NULL;
    sum.cause = CKPT_CAUSE_NONE;
    sum.offset = sum.length = CKPT_UNKNOWN;
    return sum;
}

/* How many of a flood keep a line of their own. */
static size_t most_shown(const ckpt_artifact *artifact, ckpt_code code, const flood *alike)
{
    if (!epidemics[code].what)
        return MOST_ALIKE;
    if (artifact->awaits_merge)
        return SIZE_MAX;
    bool is_epidemic = alike->tensor_count == alike->count && alike->count > epidemics[code].most;
    return is_epidemic ? 0 : MOST_ALIKE;
}

static bool is_same_file(const ckpt_finding *a, const ckpt_finding *b)
{
    return b->file ? ckpt_text_is(a->file, b->file) : !a->file;
}

static void leave_out(flood *alike, ckpt_finding *finding)
{
    if (!alike->first_left_out)
        alike->first_left_out = finding;
    alike->in_many_files |= !is_same_file(finding, alike->first_left_out);
    alike->is_in_weights |= finding->is_in_weights;
}

static void copy_findings_of_grade(ckpt_findings findings, size_t grade, ckpt_arena *arena,
                                   ckpt_artifact *artifact)
{
    flood floods[CODE_COUNT] = {0};
    CKPT_EACH (each, &findings)
        if (grade_of(*each) == grade) {
            floods[(*each)->code].count++;
            floods[(*each)->code].tensor_count += (*each)->item != NULL;
        }
    CKPT_EACH (each, &findings) {
        flood *alike = &floods[(*each)->code];
        if (grade_of(*each) != grade)
            continue;
        if (alike->shown < most_shown(artifact, (*each)->code, alike))
            alike->shown += CKPT_PUSH(arena, &artifact->findings, ckpt_finding_copy(arena, *each));
        else
            leave_out(alike, *each);
    }
    for (const flood *alike = floods; alike < floods + CODE_COUNT; alike++)
        if (alike->first_left_out)
            (void)CKPT_PUSH(arena, &artifact->findings, sum_of(arena, alike));
}

void ckpt_artifact_copy_findings(ckpt_artifact *artifact, ckpt_arena *arena, ckpt_findings findings)
{
    for (size_t grade = GRADE_COUNT; findings.count && grade-- > 0;)
        copy_findings_of_grade(findings, grade, arena, artifact);
}
