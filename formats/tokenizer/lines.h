/* The lines of a vocabulary, a list of merges or a rank file. */
#ifndef CKPT_TOKENIZER_LINES_H
#define CKPT_TOKENIZER_LINES_H

#include "reader/format.h"

/* It starts zeroed but for `ends_at_cr`. */
typedef struct {
    bool ends_at_cr; /* a lone CR ends a line too, as in Python; otherwise only LF or CRLF does */
    ckpt_bytes text; /* without its ending; lasts as long as bytes taken from the cursor do */
    uint64_t offset;
    uint64_t number; /* from 1 */
    bool is_open;    /* nothing ends it, so it may be cut */

    ckpt_bytes rest; /* the lines that follow it before the next LF */
    bool lacks_feed; /* the file ends in place of that LF */
} ckpt_line;

/* False at the end and on a fault. */
CKPT_MUST_USE bool ckpt_line_next_bytes(ckpt_cursor *cursor, ckpt_line *line);

/* The same for text, in which bad UTF-8 is a fault. */
CKPT_MUST_USE bool ckpt_line_next(ckpt_cursor *cursor, ckpt_line *line);

/* Whether a file's first bytes have several lines and no LF. */
bool ckpt_lines_end_in_cr(ckpt_bytes head);

/* For such a file that the tokenizers library is to load. */
void ckpt_lines_flag_cr(ckpt_job *job, ckpt_entry *file);

/* `reason` goes on from "line 7". */
void ckpt_line_flag(ckpt_job *job, ckpt_entry *file, const ckpt_line *line, bool is_cut,
                    const char *reason);

/* Records a fault if the line holds a NUL, which loads but is the mark of a lost block. */
CKPT_MUST_USE bool ckpt_line_lacks_zeros(const ckpt_cursor *cursor, const ckpt_line *line);

#endif
