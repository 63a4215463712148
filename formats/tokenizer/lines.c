#include "tokenizer/lines.h"

#include "base/text.h"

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

bool ckpt_line_next(ckpt_cursor *cursor, ckpt_line *line)
{
    line->offset = cursor->offset;
    if (ckpt_cursor_failed(cursor) || !ckpt_cursor_line(cursor, &line->text))
        return false;
    line->number++;
    line->is_open = cursor->offset - line->offset == line->text.size;
    if (!line->is_open && ckpt_bytes_ends(line->text, CKPT_LITERAL("\r")))
        line->text.size--;
    size_t valid = ckpt_utf8_valid_size(line->text);
    if (valid == line->text.size)
        return true;
    if (line->is_open && begins_character(ckpt_bytes_after(line->text, valid)))
        return ckpt_cursor_fail(cursor, CKPT_FAULT_CUT, "the last character is not whole");
    return ckpt_fault_set(cursor->fault, CKPT_FAULT_MALFORMED, line->offset + valid,
                          "the text is not valid UTF-8");
}

bool ckpt_line_lacks_zeros(const ckpt_cursor *cursor, const ckpt_line *line)
{
    const uint8_t *zero = memchr(line->text.data, 0, line->text.size);
    return !zero || ckpt_fault_set(cursor->fault, CKPT_FAULT_MALFORMED,
                                   line->offset + (zero - line->text.data),
                                   "zero bytes stand where text was expected");
}
