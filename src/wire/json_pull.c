#include "wire/json_pull.h"

#include "wire/json_scan.h"

/* What may come next. A reader starts at zero. */
enum { VALUE, FIRST_VALUE, KEY, FIRST_KEY, COLON, COMMA, NOTHING };

/* What one step of the grammar consumed. */
typedef enum { PUNCTUATION, TOKEN, CLOSING } step_kind;

CKPT_JSON_HOT const uint8_t *pass_space(const uint8_t *at, const uint8_t *end)
{
    while (at < end && *at <= ' ' && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        at++;
    return at;
}

CKPT_JSON_HOT bool in_object(const ckpt_json_reader *reader)
{
    unsigned level = reader->depth - 1;
    return reader->is_object[level / 64] >> level % 64 & 1;
}

CKPT_JSON_HOT void end_value(ckpt_json_reader *reader)
{
    reader->expected = reader->depth ? COMMA : NOTHING;
}

CKPT_JSON_HOT const uint8_t *open_container(ckpt_json_reader *reader, ckpt_json_scan *scan,
                                            const uint8_t *at)
{
    if (reader->depth == CKPT_JSON_MAX_DEPTH) {
        ckpt_json_stop(scan, at, "JSON is nested more than 1,024 levels deep");
        scan->fault = CKPT_FAULT_LIMIT;
        return NULL;
    }
    uint64_t *word = &reader->is_object[reader->depth / 64];
    uint64_t bit = UINT64_C(1) << reader->depth++ % 64;
    *word = *at == '{' ? *word | bit : *word & ~bit;
    reader->expected = *at == '{' ? FIRST_KEY : FIRST_VALUE;
    return at + 1;
}

CKPT_JSON_HOT const uint8_t *close_container(ckpt_json_reader *reader, const uint8_t *at,
                                             step_kind *kind)
{
    reader->depth--;
    end_value(reader);
    *kind = CLOSING;
    return at + 1;
}

CKPT_JSON_HOT const uint8_t *take_value(ckpt_json_reader *reader, ckpt_json_scan *scan,
                                        const uint8_t *at, ckpt_json_type *type)
{
    const uint8_t *digits = at + (*at == '-');
    if (*at == '"') {
        *type = CKPT_JSON_STRING;
        at = ckpt_json_scan_string(scan, at);
    } else if (digits < scan->end && ckpt_json_is_digit(*digits)) {
        *type = CKPT_JSON_NUMBER;
        at = ckpt_json_scan_number(scan, digits);
    } else if (*at == '{' || *at == '[') {
        *type = *at == '{' ? CKPT_JSON_OBJECT : CKPT_JSON_ARRAY;
        return open_container(reader, scan, at);
    } else {
        at = ckpt_json_scan_word(scan, at, type);
    }
    if (at)
        end_value(reader);
    return at;
}

CKPT_JSON_HOT const uint8_t *take_key(ckpt_json_reader *reader, ckpt_json_scan *scan,
                                      const uint8_t *at, ckpt_json_type *type)
{
    if (*at != '"')
        return ckpt_json_stop(scan, at, "a JSON key in double quotes was expected");
    *type = CKPT_JSON_STRING;
    at = ckpt_json_scan_string(scan, at);
    if (at)
        reader->expected = COLON;
    return at;
}

CKPT_JSON_HOT const uint8_t *take_comma(ckpt_json_reader *reader, ckpt_json_scan *scan,
                                        const uint8_t *at, step_kind *kind)
{
    bool is_object = in_object(reader);
    if (*at == ',') {
        reader->expected = is_object ? KEY : VALUE;
        *kind = PUNCTUATION;
        return at + 1;
    }
    if (*at == (is_object ? '}' : ']'))
        return close_container(reader, at, kind);
    return ckpt_json_stop(scan, at,
                          is_object ? "a comma or '}' was expected in a JSON object"
                                    : "a comma or ']' was expected in a JSON array");
}

/* From a byte that is no white space. A failure changes nothing, so more input can be tried. */
CKPT_JSON_HOT const uint8_t *step(ckpt_json_reader *reader, ckpt_json_scan *scan, const uint8_t *at,
                                  step_kind *kind, ckpt_json_type *type)
{
    unsigned expected = reader->expected;
    *kind = TOKEN;
    if (expected == COMMA)
        return take_comma(reader, scan, at, kind);
    if (expected <= FIRST_VALUE)
        return expected == FIRST_VALUE && *at == ']' ? close_container(reader, at, kind)
                                                     : take_value(reader, scan, at, type);
    if (expected <= FIRST_KEY)
        return expected == FIRST_KEY && *at == '}' ? close_container(reader, at, kind)
                                                   : take_key(reader, scan, at, type);
    if (expected == NOTHING)
        return ckpt_json_stop(scan, at, "more follows the end of the JSON value");
    if (*at != ':')
        return ckpt_json_stop(scan, at, "a colon was expected after a JSON key");
    reader->expected = VALUE;
    *kind = PUNCTUATION;
    return at + 1;
}

/* Input ran out at the cursor's end. */
static bool fail_at_end(ckpt_cursor *cursor)
{
    cursor->offset = cursor->end;
    return cursor->nested ? ckpt_cursor_malformed(cursor, "the JSON value is not complete")
                          : ckpt_cursor_overrun(cursor);
}

/* `start` is the byte at the cursor. */
static bool fail(ckpt_cursor *cursor, const ckpt_json_scan *scan, const uint8_t *start)
{
    if (scan->fault == CKPT_FAULT_CUT)
        return fail_at_end(cursor);
    return ckpt_fault_set(cursor->fault, scan->fault, cursor->offset + (scan->stop - start),
                          scan->reason);
}

/* At least `size` bytes if as many are left, and whatever else is at hand. */
CKPT_JSON_HOT ckpt_bytes look(const ckpt_cursor *cursor, uint64_t size)
{
    if (!ckpt_cursor_peek(cursor, ckpt_min(size, ckpt_cursor_left(cursor))))
        return CKPT_LITERAL("");
    return ckpt_cursor_available(cursor);
}

static void fill_token(ckpt_json_token *token, const ckpt_json_scan *scan, const uint8_t *at,
                       const uint8_t *after)
{
    bool quoted = token->type == CKPT_JSON_STRING;
    token->has_escapes = quoted && scan->has_escapes;
    token->spelling = (ckpt_bytes){at + quoted, (size_t)(after - at) - 2 * (size_t)quoted};
}

bool ckpt_json_next(ckpt_json_reader *reader, ckpt_json_token *token)
{
    enum { LEAST_LOOK = 16 };
    ckpt_cursor *cursor = reader->cursor;
    for (uint64_t wanted = LEAST_LOOK; !ckpt_cursor_failed(cursor);) {
        ckpt_bytes seen = look(cursor, wanted);
        if (seen.size == 0)
            return reader->expected != NOTHING && fail_at_end(cursor);
        ckpt_json_scan scan = {.end = seen.data + seen.size,
                               .is_final = seen.size == ckpt_cursor_left(cursor),
                               .dialect = reader->dialect};
        const uint8_t *at = pass_space(seen.data, scan.end);
        while (at < scan.end) {
            step_kind kind;
            const uint8_t *after = step(reader, &scan, at, &kind, &token->type);
            if (!after)
                break;
            if (kind != PUNCTUATION) {
                token->offset = cursor->offset + (at - seen.data);
                cursor->offset += after - seen.data;
                if (kind == TOKEN)
                    fill_token(token, &scan, at, after);
                return kind == TOKEN;
            }
            at = pass_space(after, scan.end);
        }
        if (scan.fault != CKPT_FAULT_NONE && (scan.fault != CKPT_FAULT_CUT || scan.is_final))
            return fail(cursor, &scan, seen.data);
        cursor->offset += at - seen.data;
        wanted = LEAST_LOOK + 2 * (uint64_t)(scan.end - at);
    }
    return false;
}

void ckpt_json_skip(ckpt_json_reader *reader, const ckpt_json_token *token)
{
    if (token->type != CKPT_JSON_ARRAY && token->type != CKPT_JSON_OBJECT)
        return;
    ckpt_json_token inner;
    for (unsigned depth = reader->depth; reader->depth >= depth;)
        if (!ckpt_json_next(reader, &inner) && ckpt_cursor_failed(reader->cursor))
            return;
}

bool ckpt_json_finish(ckpt_json_reader *reader)
{
    ckpt_json_token token;
    for (bool ended = false; !ended && !ckpt_cursor_failed(reader->cursor);) {
        bool was_whole = reader->expected == NOTHING;
        ended = !ckpt_json_next(reader, &token) && was_whole;
    }
    return !ckpt_cursor_failed(reader->cursor);
}

bool ckpt_json_validate(ckpt_bytes bytes, uint64_t origin, ckpt_json_dialect dialect,
                        ckpt_fault *fault)
{
    ckpt_cursor cursor = ckpt_cursor_over(bytes, origin, fault);
    ckpt_json_reader reader = ckpt_json_begin(&cursor, dialect);
    const uint8_t *end = cursor.memory + bytes.size;
    ckpt_json_scan scan = {.end = end, .is_final = true, .dialect = dialect};
    for (const uint8_t *at = pass_space(cursor.memory, end); at < end; at = pass_space(at, end)) {
        step_kind kind;
        ckpt_json_type type;
        at = step(&reader, &scan, at, &kind, &type);
        if (!at)
            return fail(&cursor, &scan, cursor.memory);
    }
    return reader.expected == NOTHING || fail_at_end(&cursor);
}
