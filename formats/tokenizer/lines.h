/* The lines of a vocabulary or a list of merges: UTF-8, each ended by LF or CRLF. */
#ifndef CKPT_TOKENIZER_LINES_H
#define CKPT_TOKENIZER_LINES_H

#include "wire/cursor.h"

typedef struct {
    ckpt_bytes text; /* without its ending; lasts as long as bytes taken from the cursor do */
    uint64_t offset;
    uint64_t number; /* from 1 */
    bool is_open;    /* no line feed ends it, so it may be cut */
} ckpt_line;

/* `line` starts zeroed. False at the end and on a fault, which bad UTF-8 is. */
CKPT_MUST_USE bool ckpt_line_next(ckpt_cursor *cursor, ckpt_line *line);

/* Records a fault if the line holds a NUL, which loads but is the mark of a lost block. */
CKPT_MUST_USE bool ckpt_line_lacks_zeros(const ckpt_cursor *cursor, const ckpt_line *line);

#endif
