#include "data/lines.h"

#include <strings.h>

#include "wire/json_pull.h"

/* A line is tested whenever it doubles from this size on, so garbage is never held for long. */
#define FIRST_TRIAL_SIZE CKPT_MIB

/* What may be one whole document, and no line, is held up to this size. */
#define DOCUMENT_SIZE_MAX (32 * CKPT_MIB)

typedef struct {
    ckpt_buffer held;    /* the current line, if it spans pieces */
    uint64_t start;      /* of that line */
    uint64_t tried_size; /* of its beginning, which is sound */
    bool is_skipping;    /* it is flagged already */
    bool is_document;    /* the first value spans lines, so all of the file is taken as one */
} line_state;

static ckpt_fault fault_in(ckpt_bytes line, uint64_t start)
{
    ckpt_fault fault = {0};
    size_t skipped = ckpt_bytes_starts(line, CKPT_UTF8_BOM) ? CKPT_UTF8_BOM.size : 0;
    bool sound = ckpt_json_validate(ckpt_bytes_after(line, skipped), start + skipped,
                                    CKPT_JSON_PYTHON, &fault);
    return sound ? (ckpt_fault){0} : fault;
}

static bool is_blank(ckpt_bytes line)
{
    return ckpt_bytes_trim(line).size == 0 ||
           ckpt_bytes_equal(ckpt_bytes_trim(line), CKPT_UTF8_BOM);
}

static bool is_first_value(const ckpt_reading *reading)
{
    return reading->outcome.count == 0 && reading->outcome.flaw_count == 0;
}

/* Whether a line breaks off where a program that indents JSON would break it. */
static bool opens_document(ckpt_bytes line)
{
    ckpt_bytes text = ckpt_bytes_trim(line);
    uint8_t last = text.data[text.size - 1];
    return last == '{' || last == '[' || last == ',';
}

/* Returns whether to read on. */
static bool note_fault(ckpt_reading *reading, const ckpt_fault *fault, ckpt_bytes line,
                       bool is_last)
{
    const line_state *state = reading->state;
    if (reading->outcome.recipe.is_loose && is_first_value(reading)) {
        ckpt_reading_flaw(reading, CKPT_REMARK, state->start, CKPT_UNKNOWN,
                          "does not hold JSON lines, so only its compression was checked");
        return false;
    }
    if (state->is_document)
        ckpt_reading_flaw(reading, fault->kind == CKPT_FAULT_CUT ? CKPT_TRUNCATED : CKPT_MALFORMED,
                          state->start, CKPT_UNKNOWN,
                          "holds only the start of a JSON value, and the file is not one JSON "
                          "document either");
    else if (fault->kind == CKPT_FAULT_CUT)
        ckpt_reading_flaw(reading, is_last ? CKPT_TRUNCATED : CKPT_MALFORMED, state->start,
                          line.size, "the %s ends inside a JSON value", is_last ? "data" : "line");
    else
        ckpt_reading_flaw(reading, fault->kind == CKPT_FAULT_LIMIT ? CKPT_LIMIT : CKPT_MALFORMED,
                          fault->offset, CKPT_UNKNOWN, "%s", fault->reason);
    return !state->is_document;
}

static bool note_utf16(ckpt_reading *reading, ckpt_bytes start)
{
    if (!ckpt_bytes_starts(start, CKPT_LITERAL("\xff\xfe")) &&
        !ckpt_bytes_starts(start, CKPT_LITERAL("\xfe\xff")))
        return false;
    ckpt_reading_flaw(reading, CKPT_MALFORMED, 0, CKPT_UNKNOWN,
                      "the text is UTF-16, but JSON lines are read as UTF-8");
    return true;
}

/* Judges the start of a long line. Returns whether to read on. */
static bool try_held(ckpt_reading *reading, line_state *state)
{
    ckpt_bytes held = ckpt_buffer_bytes(&state->held);
    ckpt_fault fault = fault_in(held, state->start);
    state->tried_size = held.size;
    if (fault.kind != CKPT_FAULT_NONE && fault.kind != CKPT_FAULT_CUT) {
        state->is_skipping = true;
        return note_fault(reading, &fault, held, false);
    }
    bool may_be_document =
        state->is_document || (reading->outcome.recipe.is_loose && is_first_value(reading));
    if (!may_be_document || held.size < DOCUMENT_SIZE_MAX)
        return true;
    bool is_plain = reading->outcome.recipe.codec == CKPT_CODEC_NONE;
    ckpt_reading_flaw(reading, is_plain ? CKPT_UNSUPPORTED : CKPT_REMARK, state->start,
                      CKPT_UNKNOWN, "begins one large JSON document, of which only %s were parsed",
                      ckpt_size_text(held.size).text);
    return false;
}

static bool hold(ckpt_reading *reading, line_state *state, ckpt_bytes part)
{
    if (state->is_skipping)
        return true;
    return ckpt_buffer_append(reading->arena, &state->held, part) &&
           (state->held.count < ckpt_max(FIRST_TRIAL_SIZE, 2 * state->tried_size) ||
            try_held(reading, state));
}

/* Returns whether to read on. */
static bool judge(ckpt_reading *reading, line_state *state, ckpt_bytes line, bool is_last)
{
    ckpt_fault fault = fault_in(line, state->start);
    if (fault.kind == CKPT_FAULT_NONE) {
        reading->outcome.count++;
        return true;
    }
    if (is_blank(line))
        return true;
    if (fault.kind == CKPT_FAULT_CUT && !is_last && is_first_value(reading) &&
        opens_document(line)) {
        state->is_document = true;
        return state->held.count || hold(reading, state, line);
    }
    return note_fault(reading, &fault, line, is_last);
}

/* `part` is the rest of the current line, without its terminator. */
static bool end_line(ckpt_reading *reading, line_state *state, ckpt_bytes part)
{
    bool is_held = state->held.count > 0;
    if (is_held && !hold(reading, state, part))
        return false;
    return state->is_skipping ||
           judge(reading, state, is_held ? ckpt_buffer_bytes(&state->held) : part, false);
}

static bool feed(ckpt_reading *reading, ckpt_bytes bytes)
{
    line_state *state = reading->state;
    if (reading->position == 0 && note_utf16(reading, bytes))
        return false;
    ckpt_bytes rest = bytes;
    while (rest.size && !state->is_document) {
        const uint8_t *line_end = memchr(rest.data, reading->outcome.recipe.line_end, rest.size);
        if (!line_end)
            break;
        ckpt_bytes part = {rest.data, line_end - rest.data};
        if (!end_line(reading, state, part))
            return false;
        rest = ckpt_bytes_after(rest, part.size + !state->is_document);
        if (!state->is_document) {
            state->held.count = state->tried_size = 0;
            state->is_skipping = false;
            state->start = reading->position + bytes.size - rest.size;
            reading->number++;
        }
    }
    return hold(reading, state, rest);
}

static void end(ckpt_reading *reading)
{
    line_state *state = reading->state;
    if (!state->is_skipping)
        judge(reading, state, ckpt_buffer_bytes(&state->held), true);
    if (state->is_document && reading->outcome.count && !reading->outcome.recipe.is_loose)
        ckpt_reading_flaw(reading, CKPT_REMARK, state->start, CKPT_UNKNOWN,
                          "begins one JSON document that fills the file, and not JSON lines");
}

/* A cut shows in the last line, whose number is not known without reading all others. */
static void skim(ckpt_reading *reading, ckpt_cursor *plain)
{
    line_state *state = reading->state;
    uint64_t size = ckpt_min(plain->end, 64 * CKPT_KIB);
    ckpt_bytes tail;
    if (!ckpt_cursor_seek(plain, plain->end - size) || !ckpt_cursor_take(plain, size, &tail))
        return;
    const uint8_t *line_end = memrchr(tail.data, reading->outcome.recipe.line_end, tail.size);
    if (!line_end && size < plain->end)
        return;
    ckpt_bytes line = ckpt_bytes_after(tail, line_end ? line_end + 1 - tail.data : 0);
    ckpt_bytes text = ckpt_bytes_trim(line);
    state->start = plain->end - line.size;
    reading->number = 0;
    bool closes_document = text.size && (text.data[0] == '}' || text.data[0] == ']');
    if (!closes_document)
        judge(reading, state, line, true);
    reading->outcome.count = 0;
}

const ckpt_grammar ckpt_line_grammar = {
    .unit = "line",
    .state_size = sizeof(line_state),
    .feed = feed,
    .end = end,
    .skim = skim,
};

static bool has_extension(const char *name, const char *extension)
{
    ckpt_bytes stem = ckpt_bytes_of(name);
    if (ckpt_codec_named(name) != CKPT_CODEC_NONE)
        stem.size = strrchr(name, '.') - name;
    size_t size = strlen(extension);
    return stem.size >= size && strncasecmp(name + stem.size - size, extension, size) == 0;
}

static bool promises_lines(const char *name)
{
    return has_extension(name, ".jsonl") || has_extension(name, ".ndjson") ||
           has_extension(name, ".jsonlines");
}

bool ckpt_lines_may_be_named(const char *name)
{
    /* macOS keeps a file's attributes under its name with this prefix. */
    return strcasestr(name, "json") && !ckpt_text_starts(name, "._") &&
           (promises_lines(name) || has_extension(name, ".json"));
}

/* Whether one whole object on a line is followed by the start of another. */
static bool shows_lines(ckpt_bytes head)
{
    ckpt_bytes first = ckpt_bytes_split(&head, '\n');
    return ckpt_bytes_starts(first, CKPT_LITERAL("{")) &&
           ckpt_bytes_starts(head, CKPT_LITERAL("{")) && fault_in(first, 0).kind == CKPT_FAULT_NONE;
}

static bool begins_as_json(ckpt_bytes head)
{
    ckpt_bytes first = ckpt_bytes_split(&head, '\n');
    ckpt_fault_kind kind = fault_in(first, 0).kind;
    return !is_blank(first) && (kind == CKPT_FAULT_NONE || kind == CKPT_FAULT_CUT);
}

bool ckpt_lines_begin(ckpt_bytes head)
{
    ckpt_bytes rest = head;
    ckpt_bytes first = ckpt_bytes_split(&rest, '\n');
    ckpt_fault_kind kind = fault_in(first, 0).kind;
    return ckpt_bytes_starts(first, CKPT_LITERAL("{")) &&
           kind == (first.size == CKPT_HEAD_SIZE ? CKPT_FAULT_CUT : CKPT_FAULT_NONE);
}

bool ckpt_lines_recipe(const char *name, ckpt_bytes head, ckpt_recipe *recipe)
{
    *recipe = (ckpt_recipe){
        .grammar = &ckpt_line_grammar, .codec = ckpt_codec_shown(head), .line_end = '\n'};
    /* Browsers and buckets unpack a download and keep its name. */
    if (recipe->codec == CKPT_CODEC_NONE && !begins_as_json(head))
        recipe->codec = ckpt_codec_named(name);
    if (recipe->codec == CKPT_CODEC_NONE && ckpt_bytes_contain(head, "\r") &&
        !ckpt_bytes_contain(head, "\n"))
        recipe->line_end = '\r';
    recipe->is_loose = !promises_lines(name) && recipe->codec != CKPT_CODEC_NONE;
    return ckpt_lines_may_be_named(name) &&
           (promises_lines(name) || recipe->codec != CKPT_CODEC_NONE || shows_lines(head));
}
