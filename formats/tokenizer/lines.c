#include "tokenizer/lines.h"

/* From one LF to the next. The largest rank files fit, should all their lines end in CR. */
#define LONGEST_RUN (16 * CKPT_MIB)

/* Whether `rest`, which is no whole character, is the beginning of one. */
static bool begins_character(ckpt_bytes rest)
{
    static const uint8_t fillers[] = {0x80, 0xbf};
    uint8_t padded[4];
    for (size_t i = 0; i < CKPT_COUNT(fillers) && rest.size < sizeof padded; i++) {
        memset(padded, fillers[i], sizeof padded);
        memcpy(padded, rest.data, rest.size);
        if (ckpt_utf8_character((ckpt_bytes){padded, sizeof padded}))
            return true;
    }
    return false;
}

static bool take_run(ckpt_cursor *cursor, ckpt_line *line)
{
    ckpt_cursor near = *cursor;
    near.end = ckpt_min(cursor->end, cursor->offset + LONGEST_RUN + 1);
    line->offset = cursor->offset;
    if (!ckpt_cursor_line(&near, &line->rest))
        return false;
    if (line->rest.size > LONGEST_RUN)
        return ckpt_cursor_fail(cursor, CKPT_FAULT_LIMIT, "a line is longer than 16 MiB");
    line->lacks_feed = near.offset - cursor->offset == line->rest.size;
    cursor->offset = near.offset;
    return true;
}

bool ckpt_line_next_bytes(ckpt_cursor *cursor, ckpt_line *line)
{
    line->offset += line->text.size + 1;
    if (ckpt_cursor_failed(cursor) || (line->rest.size == 0 && !take_run(cursor, line)))
        return false;
    size_t size = line->rest.size;
    line->text = ckpt_bytes_split(&line->rest, line->ends_at_cr ? '\r' : '\n');
    line->number++;
    line->is_open = line->lacks_feed && line->text.size == size;
    if (!line->is_open && ckpt_bytes_ends(line->text, CKPT_LITERAL("\r")))
        line->text.size--;
    return true;
}

bool ckpt_line_next(ckpt_cursor *cursor, ckpt_line *line)
{
    if (!ckpt_line_next_bytes(cursor, line))
        return false;
    size_t valid = ckpt_utf8_valid_size(line->text);
    if (valid == line->text.size)
        return true;
    if (line->is_open && begins_character(ckpt_bytes_after(line->text, valid)))
        return ckpt_cursor_fail(cursor, CKPT_FAULT_CUT, "the last character is not whole");
    return ckpt_fault_set(cursor->fault, CKPT_FAULT_MALFORMED, line->offset + valid,
                          "the text is not valid UTF-8");
}

bool ckpt_lines_end_in_cr(ckpt_bytes head)
{
    return !ckpt_bytes_contain(head, "\n") && ckpt_bytes_contain(ckpt_bytes_trim(head), "\r");
}

void ckpt_lines_flag_cr(ckpt_job *job, ckpt_entry *file)
{
    size_t offset = ckpt_bytes_find(ckpt_head(job, file), CKPT_LITERAL("\r"));
    ckpt_advise(job,
                ckpt_flag(job, CKPT_MALFORMED, ckpt_at(file, offset),
                          "its lines end in CR alone, so the loader takes them all for one"),
                "save it with LF line ends");
}

void ckpt_line_flag(ckpt_job *job, ckpt_entry *file, const ckpt_line *line, bool is_cut,
                    const char *reason)
{
    ckpt_flag(job, is_cut ? CKPT_TRUNCATED : CKPT_MALFORMED, ckpt_at(file, line->offset),
              "%s %" PRIu64 "%s %s", is_cut ? "ends within line" : "line", line->number,
              is_cut ? ", which" : "", reason);
}

bool ckpt_line_lacks_zeros(const ckpt_cursor *cursor, const ckpt_line *line)
{
    const uint8_t *zero = memchr(line->text.data, 0, line->text.size);
    return !zero || ckpt_fault_set(cursor->fault, CKPT_FAULT_MALFORMED,
                                   line->offset + (zero - line->text.data),
                                   "zero bytes stand where text was expected");
}
