/* The grammar of JSON lines, and how to tell them. */
#ifndef CKPT_DATA_LINES_H
#define CKPT_DATA_LINES_H

#include "data/reading.h"

extern const ckpt_grammar ckpt_line_grammar;

/* Whether a file of this name could hold JSON lines, which is worth asking before reading it. */
bool ckpt_lines_may_be_named(const char *name);

/* Whether the name and the head promise JSON lines. The recipe is filled in either way. */
bool ckpt_lines_recipe(const char *name, ckpt_bytes head, ckpt_recipe *recipe);

/* For a stream without a name: whether it begins with an object that stays on its line. */
bool ckpt_lines_begin(ckpt_bytes head);

#endif
