/* What a repair needs to know of Triton's cache. */
#ifndef CKPT_PYTHON_TRITON_H
#define CKPT_PYTHON_TRITON_H

#include "reader/format.h"

/* Fills in `cache`, with strings in `arena`, if the file lies in an entry. */
void ckpt_triton_note_cache(ckpt_job *job, ckpt_entry *file, ckpt_arena *arena, ckpt_cache *cache);

#endif
