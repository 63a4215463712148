/* The grammars of Riegeli and ArrayRecord files, and how to tell them. */
#ifndef CKPT_DATA_RIEGELI_CHUNKS_H
#define CKPT_DATA_RIEGELI_CHUNKS_H

#include "data/reading.h"

/* The second demands the postscript that the first only checks where it finds one. */
extern const ckpt_grammar ckpt_riegeli_grammar, ckpt_array_record_grammar;

bool ckpt_is_array_record_name(const char *name);

/* Whether `head` begins a Riegeli file. The recipe is filled in either way, by the name. */
bool ckpt_riegeli_recipe(const char *name, ckpt_bytes head, ckpt_recipe *recipe);

#endif
